"""A factorial HMM over two mixtures of factor analysers."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from vqbench import CodebookSize, Combination, Model
from vqbench_plugins import citations

# The feature of format 1, which also lacks the array that `regroup` learns.
FORMAT_1_PARAMETERS = {"knee_hz": "1000", "exponent": "0.5", "regrouping": "0"}
# A converted model gets today's defaults for these decoder parameters, unless its user set them.
FORMAT_1_DEFAULTS = {"shortlist": "512", "rescored": "48"}


@dataclass(frozen=True)
class FactorialHmm(Combination):
    """Two Markov chains over codebooks, whose most probable pairs are fitted to the mixture."""

    citation: ClassVar = citations.ROWEIS_2000

    feature: str = "band-spectrum"
    trainer: str = "mfa"
    mixing: str = "power-sum"
    distance: str = "mahalanobis"
    decoder: str = (
        "hmm[shortlist=256,sharpness=10,pairs=none]+equalise+rescore[rescored=64]+hmm+regroup+adapt"
    )
    reconstruction: str = "consistent-wiener"
    codebook_size: CodebookSize = 256

    @classmethod
    def upgrade_model(
        cls, parameters: dict[str, str], arrays: Model
    ) -> tuple[dict[str, str], Model]:
        """Format 1 modelled patches of 2 * context + 1 frames. Keep the centre frame's marginal."""
        parameters, arrays = super().upgrade_model(dict(parameters), dict(arrays))
        context, band_count = int(parameters.pop("context")), arrays["vectors"].shape[1]
        centre = slice(context * band_count, (context + 1) * band_count)
        loadings = arrays["loadings"][..., centre]
        # Format 1 stored 1.1 * variances, minus the part that the loadings explain.
        variances = (arrays["variances"][:, centre] + np.square(loadings).sum(axis=1)) / 1.1
        means, distortions = arrays.pop("means")[:, centre], arrays.pop("spreads")
        for name, default in FORMAT_1_DEFAULTS.items():
            if parameters.get(name) == default:
                del parameters[name]
        return parameters | FORMAT_1_PARAMETERS, arrays | {
            "vectors": means,
            "variances": variances,
            "loadings": loadings,
            "distortions": distortions,
        }
