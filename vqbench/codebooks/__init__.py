"""Codebook methods: training a codebook per source, and separating with six slots."""
