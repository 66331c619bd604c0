"""The compatibility rule: each tag that a component `needs`, another component `provides`.

Tags are arbitrary strings. The constants are the ones that the built-in components use.
"""

from collections.abc import Mapping, Set

SPECTRAL = "spectral"  # vectors convert to STFT magnitudes; every SpectralFeature provides it
MAGNITUDE = "magnitude"  # each value increases with one magnitude, so that MIXMAX holds
LOG_MAGNITUDE = "log-magnitude"  # each value is the natural logarithm of a magnitude
POSITIVE = "positive"  # every value is above zero
LINEAR = "linear"  # the feature of a sum is the sum of the features
FISHER_INFORMATION = "fisher-information"  # the feature defines `information`
CARRIED = "carried-coordinates"  # each level has a second coordinate, such as its frequency
PER_FRAME_CANDIDATES = "per-frame-candidates"  # the observation has offsets
SQUARED_ERROR = "squared-error"  # the distance is the unweighted squared error
VARIANCES = "variances"  # the trainer fills `Codebook.variances`
LOG_LIKELIHOOD = "log-likelihood"  # the distance is a negative log likelihood, in nats

# The runner provides these. A method that needs one is an oracle.
CLEAN_SOURCES = "clean-sources"
TRUE_PITCH = "true-pitch"
TRUE_LEVELS = "true-levels"
ORACLE = frozenset({CLEAN_SOURCES, TRUE_PITCH, TRUE_LEVELS})


def get_needed_tags(component: object) -> set[str]:
    """Return the tags in the component's optional attribute `needs`."""
    return _read_tags(component, "needs")


def get_provided_tags(component: object) -> set[str]:
    """Return the tags in the component's optional attributes `provides` and `implied_tags`.

    A base class sets `implied_tags`, so that a subclass's `provides` does not replace them.
    """
    return _read_tags(component, "provides") | _read_tags(component, "implied_tags")


def is_oracle(method: object) -> bool:
    """Return whether the method needs the clean sources, their pitch or their levels."""
    return bool(get_needed_tags(method) & ORACLE)


def find_unmet_needs(needs_by_label: Mapping[str, Set[str]], provided: Set[str]) -> list[str]:
    """Return "LABEL needs TAG" for each needed tag that is neither provided nor an oracle input."""
    return [
        f"{label} needs {tag}"
        for label, needed in needs_by_label.items()
        for tag in sorted(needed - provided - ORACLE)
    ]


def _read_tags(component: object, attribute: str) -> set[str]:
    tags = getattr(component, attribute, None) or ()
    return {tags} if isinstance(tags, str) else set(tags)
