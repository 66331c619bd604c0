"""The search kernels. Each fills the heaps of `top_k` for one class of `SearchProblem`."""
