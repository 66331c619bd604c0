"""Codebooks of one speaker's log spectra, against scikit-learn and faiss at their defaults."""

import faiss
import numpy as np
from harness import RATE, create_method, load_utterances, measure_call, print_header, print_row
from sklearn.cluster import KMeans

import vqbench

MAX_SCIKIT_LEARN_SIZE = 1024  # a larger codebook takes minutes


def train_with_faiss(vectors, size):
    kmeans = faiss.Kmeans(vectors.shape[1], size)
    kmeans.train(vectors)
    return kmeans.centroids


TRAINERS = {
    "lbg": lambda vectors, size: vqbench.train_codebook(vectors, size, "lbg").vectors,
    "kmeans": lambda vectors, size: vqbench.train_codebook(vectors, size, "kmeans").vectors,
    "faiss": train_with_faiss,
    "scikit-learn": lambda vectors, size: (
        KMeans(size, random_state=0).fit(vectors).cluster_centers_
    ),
}


def main(context):
    encode = create_method("radfar-log-spectrum").feature.encode
    utterances = load_utterances(context.speaker_pairs[0][0])
    vectors = np.float32(np.concatenate([encode(audio, RATE) for audio in utterances]))
    training_set = vqbench.TrainingSet(vectors)
    TRAINERS["lbg"](vectors[:999], 8)  # compiles the kernels
    print_header("Trainer", "K", "CPU (s)", "MB", "Mean squared error")
    for size in (64,) if context.quick else (64, 1024, 4096):
        for name, train in TRAINERS.items():
            if name == "scikit-learn" and size > MAX_SCIKIT_LEARN_SIZE:
                continue
            codebook, cpu_seconds, megabytes = measure_call(train, vectors, size)
            errors = training_set.errors(codebook, training_set.nearest(codebook)[:, 0])
            print_row(name, size, cpu_seconds, megabytes, f"{errors.mean():.2f}")
