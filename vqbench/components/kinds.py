"""The kinds of component, and the hook that registers each kind."""

from vqbench.errors import make_unknown_name_error

HOOKS = {
    "feature": "vqbench_features",
    "trainer": "vqbench_trainers",
    "mixing": "vqbench_mixing_models",
    "distance": "vqbench_distances",
    "decoder": "vqbench_decoders",
    "reconstruction": "vqbench_reconstructions",
    "method": "vqbench_methods",
    "score": "vqbench_scores",
    "corpus": "vqbench_corpora",
    "reproduction": "vqbench_reproductions",
}
SLOTS = ("feature", "trainer", "mixing", "distance", "decoder", "reconstruction")
"""The kinds that make up a codebook method, in the order of a combination's name."""


def resolve_kind(text: str) -> str:
    """Return the kind that `text` names, in the singular or in the plural of its hook."""
    prefixed_name = f"vqbench_{text.lower().replace('-', '_')}"
    for kind, hook in HOOKS.items():
        if prefixed_name in (f"vqbench_{kind}", hook, hook.removesuffix("s")):
            return kind
    raise make_unknown_name_error("kind", text, HOOKS)
