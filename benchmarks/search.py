"""The exact pair search against tiled BLAS, set-up included, over several speaker pairs.

In quick mode, the time of BLAS is extrapolated from a sixteenth of the first codebook, and that of
both searches from at most 1,000 frames.
"""

from dataclasses import replace

import numpy as np
import peers
from harness import RATE, create_method, format_range, measure_call, print_header, print_row

import vqbench
from vqbench.search.dispatch import solve
from vqbench.search.factors import has_factors
from vqbench.search.problem import SearchProblem

SHORT_FRAME_COUNT, LONG_FRAME_COUNT = 400, 10_000
QUICK_FRAME_COUNT, QUICK_ROW_STRIDE = 1000, 16
QUICK_RUN_LENGTH = 50  # consecutive frames; each frame seeds the search of the next
SIZE = 1024
SCIKIT_LEARN = "MIXMAX, MiniBatchKMeans, log(magnitude + 0.001)"
# Label: the method whose search is measured, and the target ratios for 400 and 10,000 frames
CASES = {
    "MIXMAX, lbg": ("radfar-log-spectrum", "8x, 20x"),
    "MIXMAX, kmeans, -50 dB floor": ("radfar-log-spectrum[trainer=kmeans,floor_db=-50]", "5x, 14x"),
    SCIKIT_LEARN: ("radfar-log-spectrum", "5x, 14x"),
    "Fisher": ("sinusoidal-fisher[trainer=lbg,codebook_size=1024,gain=equal]", "-, 10x"),
    "Itakura-Saito": ("wiener[codebook_size=1024,gain=equal]", "-, 10x"),
    "likelihood": ("radfar-log-spectrum[trainer=gmm,distance=likelihood]", "-, 10x"),
    "power sum": ("stft-vq[codebook_size=1024,gain=equal]", ""),
    "linear": ("radfar-mlt", ""),
}


def main(context):
    print_header(
        "Search, K = 1024", "400 frames", "10,000 frames", "Targets", "Frames worse than BLAS"
    )
    for label, (spec_text, targets) in CASES.items():
        method, ratios, worse_count = create_method(spec_text), [], 0
        for pair_index in range(len(context.speaker_pairs)):
            create = create_scikit_learn_problem if label == SCIKIT_LEARN else create_problem
            problem = create(method, *context.split_pair(pair_index))
            pair_ratios, pair_worse_count = compare_with_blas(problem, context.quick)
            ratios.append(pair_ratios)
            worse_count += pair_worse_count
        print_row(label, *map(format_range, np.transpose(ratios)), targets, worse_count)


def create_problem(method, trainings, sources):
    """Return the search of `LONG_FRAME_COUNT` frames that a codebook method performs."""
    # A second mixture of the same speech at an offset gives a long hop enough frames.
    sources = np.hstack([sources, [sources[0], np.roll(sources[1], 7 * RATE)]])
    sources = sources[:, : round((LONG_FRAME_COUNT + 1) * method.feature.hop_ms * RATE / 1000)]
    mixture = vqbench.Mixture(sources.sum(axis=0), RATE)
    search = method.prepare(mixture, list(map(method.fit, trainings))).search
    return SearchProblem.copy_from(search).slice_frames(slice(LONG_FRAME_COUNT))


def create_scikit_learn_problem(method, trainings, sources):
    """Return a MIXMAX search whose features and codebooks are made without vqbench."""
    from scipy.signal import ShortTimeFFT, get_window
    from sklearn.cluster import MiniBatchKMeans

    stft = ShortTimeFFT(get_window("hamming", 256), 80, RATE, mfft=512)

    def encode(audio):
        return np.float32(np.log(np.abs(stft.stft(0.05 * audio)).T + 0.001))

    first, second = (
        MiniBatchKMeans(SIZE, n_init=1, max_iter=5, random_state=0)
        .fit(encode(np.concatenate(training.utterances)))
        .cluster_centers_
        for training in trainings
    )
    frames = encode(sources.sum(axis=0))[:LONG_FRAME_COUNT]
    return SearchProblem(frames, first, second, method.mixing, method.distance)


def search_with_blas(problem):
    arguments = problem.first, problem.second, problem.mixing
    if has_factors(problem.distance):
        frame_factors = problem.distance.factor_frames(problem.frames)
        return peers.search_products(frame_factors, problem.distance.factor_mixed, *arguments)
    return peers.search_squared_error(problem.frames, *arguments, problem.weights)


def compare_with_blas(problem, quick):
    """Return the two speed ratios, and the number of frames in which BLAS found a cheaper pair."""
    runs = np.arange(LONG_FRAME_COUNT).reshape(-1, QUICK_RUN_LENGTH)
    long_problem = problem.slice_frames(runs[:: LONG_FRAME_COUNT // QUICK_FRAME_COUNT].ravel())
    problems = problem.slice_frames(slice(SHORT_FRAME_COUNT)), long_problem if quick else problem
    row_stride, seconds, worse_count = QUICK_ROW_STRIDE if quick else 1, [], 0
    for frame_scale in (1, 1e20):  # compiles the kernels for float32, and then for float64
        sample = problem.restrict_candidates(np.arange(16), np.arange(16)).slice_frames(slice(2))
        solve(replace(sample, frames=frame_scale * sample.frames), 1)
    for subset in problems:
        measurement = measure_call(solve, subset, 1)
        peer_problem = replace(subset, first=subset.first[::row_stride])
        peer = measure_call(search_with_blas, peer_problem)
        peer_costs = peer_problem.cost(*np.divmod(peer.result[:, None], SIZE))
        worse_count += int((measurement.result.costs > peer_costs + 1e-9 * abs(peer_costs)).sum())
        seconds.append([measurement.cpu_seconds, peer.cpu_seconds * row_stride])
    short_seconds, long_seconds = np.array(seconds)
    if quick:
        setup_seconds = [
            measure_call(solve, problem.slice_frames(slice(1)), 1).cpu_seconds,
            measure_call(search_with_blas, peer_problem.slice_frames(slice(2))).cpu_seconds
            * row_stride,
        ]
        frame_ratio = LONG_FRAME_COUNT / QUICK_FRAME_COUNT
        long_seconds = setup_seconds + (long_seconds - setup_seconds) * frame_ratio
    return [
        blas_seconds / vqbench_seconds
        for vqbench_seconds, blas_seconds in (short_seconds, long_seconds)
    ], worse_count
