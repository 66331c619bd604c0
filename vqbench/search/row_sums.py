"""SIMD intrinsics that compare one row of a byte table with four consecutive rows.

Each is called as `f(table, single_row, first_group_row)`, where `table` is a C-contiguous uint8
matrix. Bits 16 k to 16 k + 15 of the result hold the sum for `single_row` and
`first_group_row + k`. The term count is a multiple of `LANES`. Each sum must be below 2^16.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from vqbench.simd import (
    BYTE_ZERO,
    LANES,
    emit_address,
    emit_broadcast,
    emit_call,
    emit_horizontal_sum,
    emit_math,
    intrinsic,
)

_INT32, _INT64 = ir.IntType(32), ir.IntType(64)
_BYTES, _WORDS = ir.VectorType(ir.IntType(8), LANES), ir.VectorType(_INT64, LANES // 8)
# Row m starts with the indices of the set bits of m, in increasing order.
_SET_BIT_INDICES = np.argsort(~np.arange(16)[:, None] >> np.arange(4) & 1, kind="stable").astype(
    np.int64
)


def _emit_absolute_differences(builder: Any, left: Any, right: Any, use_avx2: bool) -> Any:
    """Sum |left - right| over each 8 lanes of unsigned bytes, into four 64-bit words."""
    if use_avx2:
        return emit_call(builder, "llvm.x86.avx2.psad.bw", _WORDS, left, right)
    differences = builder.sub(*(emit_math(builder, name, left, right) for name in ("umax", "umin")))
    words = builder.bitcast(differences, _WORDS)
    for shift, mask in ((8, 0x00FF00FF00FF00FF), (16, 0x0000FFFF0000FFFF), (32, 0xFFFFFFFF)):
        upper = builder.lshr(words, _WORDS([shift] * _WORDS.count))
        masks = _WORDS([mask] * _WORDS.count)
        words = builder.add(builder.and_(words, masks), builder.and_(upper, masks))
    return words


def _define_row_sums(
    emit_terms: Callable[..., tuple[Any, Any]], plane_count: int, allow_avx2: bool
) -> Any:
    """Define an intrinsic for rows of `plane_count` equal parts.

    `emit_terms(builder, first, second)` gets one vector from each plane of two rows. It returns
    two vectors, whose absolute differences are summed.
    """

    def resolve_types(_: Any, table: Any, single_row: Any, first_group_row: Any) -> Any:
        def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
            array, single_row, first_group_row = values
            use_avx2 = allow_avx2 and "+avx2" in context.codegen().magic_tuple()[2]
            shape = context.make_array(table)(context, builder, array).shape
            row_width = builder.extract_value(shape, 1)
            plane_width = builder.udiv(row_width, _INT64(plane_count))

            def load_planes(row: Any, column: Any) -> list[Any]:
                start, planes = builder.add(builder.mul(row, row_width), column), []
                for _ in range(plane_count):
                    address = emit_address(context, builder, table, array, start)
                    planes.append(builder.load(address, align=1, typ=_BYTES))
                    start = builder.add(start, plane_width)
                return planes

            totals = [cgutils.alloca_once_value(builder, _WORDS(None)) for _ in range(4)]
            columns = cgutils.for_range_slice(builder, _INT64(0), plane_width, _INT64(LANES))
            with columns as (column, _):
                single = load_planes(single_row, column)
                for index, total in enumerate(totals):
                    other = load_planes(builder.add(first_group_row, _INT64(index)), column)
                    terms = emit_terms(builder, single, other)
                    sums = _emit_absolute_differences(builder, *terms, use_avx2)
                    builder.store(builder.add(builder.load(total), sums), total)
            packed = _WORDS(None)
            for index, total in enumerate(totals):
                field = builder.shl(builder.load(total), _WORDS([16 * index] * _WORDS.count))
                packed = builder.or_(packed, field)
            return emit_horizontal_sum(builder, packed, builder.add)

        return types.int64(table, types.intp, types.intp), emit

    return intrinsic(resolve_types)


def _emit_maximum_terms(builder: Any, first: list[Any], second: list[Any]) -> tuple[Any, Any]:
    return emit_math(builder, "umax", first[0], second[0]), _BYTES([-BYTE_ZERO] * LANES)


def _emit_selected_terms(builder: Any, first: list[Any], second: list[Any]) -> tuple[Any, Any]:
    def mask_if_below(row: list[Any], other: list[Any]) -> Any:
        (terms, _, highest_levels), (_, other_lowest_levels, _) = row, other
        is_below = builder.icmp_signed(">", other_lowest_levels, highest_levels)
        return builder.or_(terms, builder.sext(is_below, _BYTES))

    masked = mask_if_below(first, second), mask_if_below(second, first)
    return emit_math(builder, "umin", *masked), _BYTES(None)


@intrinsic
def append_within_limit(
    _: Any, output: Any, count: Any, first_value: Any, sums: Any, addends: Any, row: Any, limit: Any
) -> Any:
    """Append `first_value + k` to `output[:count]` if sums[k] + addends[row + k] <= limit.

    `sums` is the result of a row sum, `output` is int64 and `addends` is int32. Four elements are
    always written, so no branch depends on the data. Returns the new count.
    """

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        output_array, count, first_value, sums, addend_array, row, limit = values
        integers = ir.VectorType(_INT32, 4)
        address = emit_address(context, builder, addends, addend_array, row)
        totals = builder.add(
            builder.zext(builder.bitcast(sums, ir.VectorType(ir.IntType(16), 4)), integers),
            builder.load(address, align=1, typ=integers),
        )
        limits = emit_broadcast(builder, builder.trunc(limit, _INT32), 4)
        is_within = builder.bitcast(builder.icmp_signed("<=", totals, limits), ir.IntType(4))
        mask = builder.zext(is_within, _INT64)
        table_type = types.Array(types.int64, 2, "C")
        table = context.make_constant_array(builder, table_type, _SET_BIT_INDICES)
        address = emit_address(context, builder, table_type, table, builder.shl(mask, _INT64(2)))
        indices = builder.load(address, align=1, typ=_WORDS)
        appended = builder.add(emit_broadcast(builder, first_value, 4), indices)
        builder.store(
            appended, emit_address(context, builder, output, output_array, count), align=1
        )
        return builder.add(count, builder.ctpop(mask))

    index = types.int64
    return index(output, index, index, index, addends, index, index), emit


def define_intrinsics(allow_avx2: bool = True) -> tuple[Any, Any]:
    """Return `sum_maxima` and `sum_selected`. `allow_avx2=False` selects the portable code."""
    return (
        _define_row_sums(_emit_maximum_terms, 1, allow_avx2),
        _define_row_sums(_emit_selected_terms, 3, allow_avx2),
    )


# sum_maxima: the sum of |max(first, second) - BYTE_ZERO|.
# sum_selected: a row holds terms, then lowest levels, then highest levels, with levels below 128.
# It sums the smaller of the two terms, but ignores a row whose levels are all below the other's.
sum_maxima, sum_selected = define_intrinsics()
