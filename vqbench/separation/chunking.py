"""Separating audio of any length and sample rate, in overlapping chunks."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np

from vqbench.arrays import Array
from vqbench.audio import resample
from vqbench.separation.source_tracker import SourceTracker

CHUNK_SECONDS, OVERLAP_SECONDS = 10, 1
MIN_CHUNK_OVERLAPS = 4  # a shorter chunk is too short to estimate the sources' levels from
HIGH_BAND_WINDOW_SECONDS = 0.02
PADDING_SECONDS = 0.05  # covers rounding in resampling, and gives any chunk a whole frame

ChunkSeparator = Callable[[Array], Array]
"""Maps audio (samples,) to estimates (sources, samples)."""


def separate_in_chunks(
    blocks: Iterable[Array],
    overlap_length: int,
    separate_chunk: ChunkSeparator,
    thread_count: int,
    *,
    ordered: bool,
) -> Iterator[Array]:
    """Yield consecutive estimates (sources, samples) for consecutive `blocks`, each (samples,).

    Neighbouring chunks share `overlap_length` samples, and are cross-faded there. Unless the
    outputs are `ordered`, each chunk's are permuted to continue the earlier chunks' sources.
    """
    fade_in = np.sin(np.pi / 2 * (np.arange(overlap_length) + 0.5) / overlap_length) ** 2
    previous_tail, tracker = None, SourceTracker(overlap_length)
    chunks = _iterate_chunks(blocks, overlap_length)
    for estimates in _map_in_threads(separate_chunk, chunks, thread_count):
        if not ordered:
            estimates = tracker.order_estimates(estimates)
        if previous_tail is not None:
            head = estimates[:, :overlap_length]
            head[:] = previous_tail + fade_in * (head - previous_tail)
        yield estimates[:, :-overlap_length]
        previous_tail = estimates[:, -overlap_length:]
    if previous_tail is not None:
        yield previous_tail


def _iterate_chunks(blocks: Iterable[Array], overlap_length: int) -> Iterator[Array]:
    """Prefix each block with the end of the previous chunk, or append it if it is short."""
    chunk = None
    for block in blocks:
        if chunk is not None and len(block) >= MIN_CHUNK_OVERLAPS * overlap_length:
            yield chunk
            chunk = chunk[-overlap_length:]
        chunk = block if chunk is None else np.concatenate([chunk, block])
    if chunk is not None:
        yield chunk


def _map_in_threads(
    function: ChunkSeparator, chunks: Iterable[Array], thread_count: int
) -> Iterator[Array]:
    """Like `Executor.map`, but it reads only `thread_count` chunks ahead, to bound the memory."""
    pending_futures: deque[Future[Array]] = deque()
    with ThreadPoolExecutor(thread_count) as executor:
        for chunk in chunks:
            pending_futures.append(executor.submit(function, chunk))
            if len(pending_futures) > thread_count:
                yield pending_futures.popleft().result()
        yield from (future.result() for future in pending_futures)


def separate_resampled(
    separate_chunk: ChunkSeparator, model_rate: int, rate: int, chunk: Array
) -> Array:
    """Separate `chunk`, (samples,) at `rate` Hz, with a separator that works at `model_rate` Hz.

    The band above the models' Nyquist frequency is divided among the estimates in proportion to
    their short-time power at the top of the models' band, measured by a second difference.
    """
    from scipy.ndimage import uniform_filter1d

    model_input = resample(np.pad(chunk, (0, int(PADDING_SECONDS * rate))), rate, model_rate)
    model_estimates = separate_chunk(model_input).astype(float)
    *estimates, low_band = (
        resample(audio, model_rate, rate)[: len(chunk)] for audio in (*model_estimates, model_input)
    )
    high_pass_squares = np.diff(model_estimates, n=2, prepend=0, append=0) ** 2
    powers = np.abs(uniform_filter1d(high_pass_squares, int(HIGH_BAND_WINDOW_SECONDS * model_rate)))
    powers += 1e-12 * np.mean(model_input**2) + np.finfo(float).tiny
    positions = np.arange(len(chunk)) * (model_rate / rate)
    fractions = [
        np.interp(positions, np.arange(len(model_input)), fraction)
        for fraction in powers / powers.sum(axis=0)
    ]
    full_band_estimates: Array = np.stack(estimates) + np.stack(fractions) * (chunk - low_band)
    return full_band_estimates
