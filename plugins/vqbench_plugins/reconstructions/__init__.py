"""Built-in reconstructions."""

from vqbench import Factories, hookimpl
from vqbench_plugins.reconstructions.consistent_wiener import ConsistentWiener
from vqbench_plugins.reconstructions.masks import BinaryMask, WienerMask
from vqbench_plugins.reconstructions.synthesis import Synthesis


@hookimpl
def vqbench_reconstructions() -> Factories:
    return {
        "binary-mask": BinaryMask,
        "wiener-mask": WienerMask,
        "synthesis": Synthesis,
        "consistent-wiener": ConsistentWiener,
    }
