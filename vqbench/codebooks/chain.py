"""Decoders that run in sequence."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np

from vqbench.arrays import Model
from vqbench.codebooks.decoding import CodebookSearch, Decoding, create_search

MAX_ADAPTED_PAIRS = 16  # per frame; each holds two vectors, so this bounds the memory


@runtime_checkable
class AdaptsModels(Protocol):
    """A link of a chain that adapts the models to the mixture.

    After each adaptation, the chain repeats the earlier links with the adapted models.
    """

    @property
    def passes(self) -> int:
        """The maximum number of adaptations."""

    def adapt_models(
        self, search: CodebookSearch, models: Sequence[Model], decoding: Decoding
    ) -> Sequence[Model]:
        """Return both sources' models, adapted to the frames that `decoding` assigns to them.

        Returning `models` itself ends the adaptation.
        """


class _ChainState(NamedTuple):
    search: CodebookSearch
    models: Sequence[Model]
    decoding: Decoding


@dataclass(frozen=True)
class DecoderChain:
    """A decoder followed by `RefiningDecoder` or `AdaptsModels` links."""

    links: tuple[Any, ...]

    def __call__(self, search: CodebookSearch, models: Sequence[Model]) -> Decoding:
        state = _run_links(self.links, search, models)
        if state.models is models or state.decoding.vectors is not None:
            return state.decoding
        return _attach_vectors(state)


def get_links(component: Any) -> tuple[Any, ...]:
    """Return the decoders of a chain, or any other component as a tuple of one."""
    return component.links if isinstance(component, DecoderChain) else (component,)


def _run_links(
    links: Sequence[Any], search: CodebookSearch, models: Sequence[Model]
) -> _ChainState:
    *earlier_links, last_link = links
    if not earlier_links:
        return _ChainState(search, models, last_link(search, models))
    state = _run_links(earlier_links, search, models)
    if not isinstance(last_link, AdaptsModels):
        return state._replace(decoding=last_link.refine(*state))
    for _ in range(last_link.passes):
        models = last_link.adapt_models(*state)
        if models is state.models:
            break
        state = _run_links(earlier_links, create_search(search.context, models), models)
    return state


def _attach_vectors(state: _ChainState) -> Decoding:
    """Store the adapted codevectors in the decoding, since its indices refer to the originals."""
    decoding, context = state.decoding.select_top(MAX_ADAPTED_PAIRS), state.search.context
    if state.search.sub_codebooks:
        entries = state.search.select_entries(decoding.first, decoding.second)
        return replace(decoding, vectors=entries)
    first, second = context.scale_codebooks(state.models)
    vectors = np.stack([first.vectors[decoding.first], second.vectors[decoding.second]])
    if context.observation.offsets is not None:
        vectors = vectors + context.observation.offsets[:, :, None]
    return replace(decoding, vectors=vectors)
