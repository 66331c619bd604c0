"""One step of forward-backward over two independent Markov chains."""

import numpy as np

from vqbench import Array, compile_kernel


@compile_kernel(fastmath={"reassoc", "contract"})
def propagate_weights(
    weights: Array, origins: Array, targets: Array, first: Array, second: Array, output: Array
) -> None:
    """output[m] = sum over n of weights[n] * first[i_n, i_m] * second[j_n, j_m].

    `origins` holds the pairs (i_n, j_n) and `targets` the pairs (i_m, j_m), each as (2, count).
    The two transition matrices are applied in turn, so the cost is proportional to the number of
    distinct j_n instead of the number of origins.
    """
    # Number the distinct states of the second chain.
    rows = np.full(len(second), -1, np.int32)
    states = np.empty(len(second), np.int32)
    state_count = 0
    for n in range(len(weights)):
        if weights[n] > 0 and rows[origins[1, n]] < 0:
            rows[origins[1, n]], states[state_count] = state_count, origins[1, n]
            state_count += 1
    # Apply the first chain's transitions.
    partial_sums = np.zeros((state_count, len(first)), np.float32)
    for n in range(len(weights)):
        if weights[n] > 0:
            sums, transitions = partial_sums[rows[origins[1, n]]], first[origins[0, n]]
            weight = weights[n]
            for state in range(len(transitions)):
                sums[state] += weight * transitions[state]
    # Apply the second chain's transitions, at the targets only.
    for m in range(len(output)):
        output[m] = 0
    for row in range(state_count):
        sums, transitions = partial_sums[row], second[states[row]]
        for m in range(len(output)):
            output[m] += sums[targets[0, m]] * transitions[targets[1, m]]
