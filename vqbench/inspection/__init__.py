"""Arrays, statistics and figures of a trained codebook, and of its decoding of a mixture."""
