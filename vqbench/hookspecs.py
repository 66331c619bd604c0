"""The hooks through which a plugin registers components.

A plugin is a module that implements one or more of these hooks::

    from vqbench import hookimpl

    @hookimpl
    def vqbench_distances():
        return {"manhattan": Manhattan}

Each hook takes no arguments and returns `{name: factory}`. The name selects the component in a
flag. The factory, usually a dataclass, builds the component; its keyword parameters, each with a
type annotation and a default, can be set as `name[key=value]`. Components are called directly, so
no computation passes through pluggy.

Every form of `@hookimpl` is accepted. `tryfirst` and `trylast` order the registrations, a wrapper
sees the results of all plugins, and `specname` allows any function name.
"""

from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import pluggy

hookimpl = pluggy.HookimplMarker("vqbench")
"""Marks a function as the implementation of the hook of the same name."""
hookspec = pluggy.HookspecMarker("vqbench")

Factories: TypeAlias = Mapping[str, Callable[..., Any]]
"""The result of a hook: each component's name, and the callable that builds it."""


@hookspec
def vqbench_features() -> Factories:
    """Register features (`--feature`), which turn audio into the vectors of a codebook.

    A component is a `vqbench.Feature`, usually a subclass of `vqbench.SpectralFeature`. Its tags
    declare which mixing models, distances and reconstructions apply to its vectors.
    """
    raise NotImplementedError


@hookspec
def vqbench_trainers() -> Factories:
    """Register trainers (`--trainer`), which learn a codebook from one source's vectors.

    A component is a `vqbench.Trainer`. It returns the codevectors, (size, dimensions), or a
    `vqbench.Codebook` that also holds priors, variances or factor loadings.
    """
    raise NotImplementedError


@hookspec
def vqbench_mixing_models() -> Factories:
    """Register mixing models (`--mixing`), which predict a mixture's vector from two sources'.

    A component is a `vqbench.Mixing`. A declared `structure` selects a fast exact search.
    """
    raise NotImplementedError


@hookspec
def vqbench_distances() -> Factories:
    """Register distances (`--distance`), the cost of a predicted vector for an observed frame.

    A component is a `vqbench.Distance`. Declaring that it is quadratic, or that it factors into
    a dot product, selects a fast exact search.
    """
    raise NotImplementedError


@hookspec
def vqbench_decoders() -> Factories:
    """Register decoders (`--decoder`), which choose the pairs of codevectors for each frame.

    A component is a `vqbench.Decoder`. It queries the pair search and returns a
    `vqbench.Decoding`.
    """
    raise NotImplementedError


@hookspec
def vqbench_reconstructions() -> Factories:
    """Register reconstructions (`--reconstruction`), which turn decoded vectors into audio.

    A component is a `vqbench.Reconstruction`. It returns one waveform for each source.
    """
    raise NotImplementedError


@hookspec
def vqbench_methods() -> Factories:
    """Register complete separation methods (`--method`).

    A component is a `vqbench.Combination` of the six slots above, or any `vqbench.Method`: an
    object with `separate(mixture, models)` and, if it is trained, `fit` or `fit_joint`.
    """
    raise NotImplementedError


@hookspec
def vqbench_scores() -> Factories:
    """Register scores (`--score`), which evaluate an estimate against its reference.

    A component is a `vqbench.Score`, called as `score(references, source, estimate)`. It returns
    one number for each of its columns, or raises `vqbench.Unscorable`.
    """
    raise NotImplementedError


@hookspec
def vqbench_corpora() -> Factories:
    """Register corpus loaders, which recognise a directory layout or provide a named corpus.

    A component's `load` returns a `vqbench.Corpus` of clips, or of premixed mixtures. vqbench
    validates, deduplicates and splits it.
    """
    raise NotImplementedError


@hookspec
def vqbench_reproductions() -> Factories:
    """Register reproductions (`vqbench reproduce`): a paper's experiments, and its claims.

    A component is a `vqbench.Reproduction`. Each claim is evaluated on the results of the run.
    """
    raise NotImplementedError
