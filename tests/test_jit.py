import importlib
import sys

import pytest
from numba.core import caching

from vqbench.jit import compile_kernel, track_kernel_dependencies

KERNEL = """
import numba
import jit_helper
from vqbench.jit import compile_kernel

@{decorator}
def apply_gain(value):
    return jit_helper.scale(value) + jit_helper.OFFSET
"""
HELPER = """
import numba
OFFSET = {offset}

@numba.njit
def scale(value):
    return {gain} * value
"""


@pytest.mark.parametrize("decorator", ["compile_kernel", "numba.njit(cache=True)"])
def test_kernel_cache_follows_functions_and_constants_in_other_files(
    tmp_path, monkeypatch, decorator
):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    track_kernel_dependencies()
    (tmp_path / "jit_kernel.py").write_text(KERNEL.format(decorator=decorator))

    def call_kernel(gain, offset):
        (tmp_path / "jit_helper.py").write_text(HELPER.format(gain=gain, offset=offset))
        importlib.invalidate_caches()
        kernel = importlib.import_module("jit_kernel").apply_gain
        result = kernel(10)
        del sys.modules["jit_kernel"], sys.modules["jit_helper"]
        return result, sum(kernel.stats.cache_hits.values())

    assert call_kernel(2, 0) == (20, 0)
    assert call_kernel(2, 0) == (20, 1)
    assert call_kernel(3, 0) == (30, 0)
    assert call_kernel(3, 1) == (31, 0)
    (index_file,) = tmp_path.rglob("*.nbi")
    index_file.write_bytes(index_file.read_bytes().replace(b"numba.core", b"gone_.core"))
    assert call_kernel(3, 1) == (31, 0)


def test_compile_kernel_works_without_a_writable_directory(monkeypatch):
    monkeypatch.setattr(caching.CacheImpl, "_locator_classes", [])

    @compile_kernel(fastmath=True)
    def double(value):
        return 2 * value

    assert double(4) == 8
    assert double.targetoptions["nogil"]
