"""The numba decorators of the search kernels."""

from typing import Any

from vqbench.jit import Kernel, compile_kernel

# The fast-math flags that let LLVM vectorise a sum. Infinity remains valid.
_OPTIONS: dict[str, Any] = {
    "fastmath": {"reassoc", "contract", "nnan", "nsz"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}
# A Python entry point takes longer to compile than most kernels. The caller's cache holds the code.
_NESTED_OPTIONS = _OPTIONS | {"_nrt": False, "no_cpython_wrapper": True, "cache": False}


def compile_allocating_kernel(function: Kernel) -> Kernel:
    """Compile a function that may allocate arrays."""
    return compile_kernel(function, **_OPTIONS)


def compile_inner_kernel(function: Kernel) -> Kernel:
    """Compile a function that allocates nothing.

    Without numba's runtime, passing an array does not update an atomic reference count.
    """
    return compile_kernel(function, **_OPTIONS, _nrt=False)


def compile_nested_kernel(function: Kernel) -> Kernel:
    """Compile an inner kernel that only other kernels may call. A call from Python crashes."""
    return compile_kernel(function, **_NESTED_OPTIONS)


def compile_inlined_kernel(function: Kernel) -> Kernel:
    """Compile a nested kernel that LLVM inlines into every caller."""
    return compile_kernel(function, **_NESTED_OPTIONS, forceinline=True)
