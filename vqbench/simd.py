"""A numba type for a SIMD vector of `LANES` or `HALF_LANES` values, and its operations.

The kernels' inner loops are short and exit early, so LLVM does not vectorise them reliably.
With this type they are vectorised explicitly, and LLVM splits each vector over the registers that
the processor has. Floating-point vectors support + - * /. In every operation, each operand after
the first may be a scalar, which is broadcast to all lanes.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, overload, register_model
from numpy.typing import DTypeLike

from vqbench.arrays import Array

LANES, HALF_LANES = 32, 16
CACHE_LINE_BYTES = 64
BYTE_ZERO = 128  # an unsigned byte b stands for the signed value b - BYTE_ZERO
as_unsigned: Any = np.uint64  # an unsigned index omits numba's check for negative indices
as_signed: Any = np.int64
intrinsic: Callable[..., Any] = extending.intrinsic

_FUSABLE = ("contract",)  # allows fused multiply-add
_INT8, _INT32, _INT64 = ir.IntType(8), ir.IntType(32), ir.IntType(64)


def allocate_aligned(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """Return an uninitialised array that starts on a cache line, so that no load straddles two."""
    byte_count = math.prod(shape) * np.dtype(dtype).itemsize
    buffer = np.empty(byte_count + CACHE_LINE_BYTES, np.uint8)
    start = -buffer.ctypes.data % CACHE_LINE_BYTES
    return buffer[start : start + byte_count].view(dtype).reshape(shape)


def copy_aligned(array: Array) -> Array:
    """Return a C-contiguous copy that starts on a cache line."""
    aligned = allocate_aligned(array.shape, array.dtype)
    aligned[...] = array
    return aligned


class Vector(types.Type):
    """The numba type of `lane_count` values of `dtype`."""

    def __init__(self, dtype: Any, lane_count: int = LANES) -> None:
        self.dtype, self.lane_count = dtype, lane_count
        super().__init__(f"Vector({dtype}, {lane_count})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.lane_count))  # type: ignore[no-untyped-call]


def emit_address(context: Any, builder: Any, array_type: Any, array: Any, start: Any) -> Any:
    """Return an opaque pointer to element `start`, whichever pointer type numba uses."""
    data = context.make_array(array_type)(context, builder, array).data
    pointer = builder.inttoptr(builder.ptrtoint(data, _INT64), ir.PointerType())
    return builder.gep(pointer, [start], source_etype=context.get_data_type(array_type.dtype))


def emit_call(builder: Any, name: str, result_type: Any, *arguments: Any) -> Any:
    """Call the LLVM intrinsic `name`."""
    function_type = ir.FunctionType(result_type, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, function_type, name)
    return builder.call(function, arguments)


def emit_math(builder: Any, name: str, *vectors: Any) -> Any:
    """Call the elementwise intrinsic `llvm.NAME` on vectors of one type."""
    suffix = f"v{vectors[0].type.count}{vectors[0].type.element.intrinsic_name}"
    return emit_call(builder, f"llvm.{name}.{suffix}", vectors[0].type, *vectors)


def emit_broadcast(builder: Any, scalar: Any, lane_count: int) -> Any:
    """Return a vector with `scalar` in each of `lane_count` lanes."""
    vector = builder.insert_element(ir.VectorType(scalar.type, lane_count)(None), scalar, _INT32(0))
    return builder.shuffle_vector(vector, vector, ir.VectorType(_INT32, lane_count)(None))


def emit_horizontal_sum(builder: Any, vector: Any, add: Callable[..., Any]) -> Any:
    """Reduce the lanes of `vector` with the instruction `add`."""
    while (half := vector.type.count // 2) > 0:
        indices = ir.VectorType(_INT32, half)
        lower, upper = (
            builder.shuffle_vector(vector, vector, indices(list(range(start, start + half))))
            for start in (0, half)
        )
        vector = add(lower, upper)
    return builder.extract_element(vector, _INT32(0))


def _emit_comparison(builder: Any, symbol: str, left: Any, right: Any) -> Any:
    if isinstance(left.type.element, ir.IntType):
        return builder.icmp_unsigned(symbol, left, right)
    return builder.fcmp_ordered(symbol, left, right)


def _define_load(lane_count: int) -> Any:
    def resolve_types(_: Any, array: Any, start: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            address = emit_address(context, builder, array, *values)
            return builder.load(address, align=1, typ=context.get_value_type(signature.return_type))

        signature = Vector(array.dtype, lane_count)(array, types.intp)
        return (signature, emit) if array.layout == "C" else None

    return intrinsic(resolve_types)


load = _define_load(LANES)
"""Load a vector from flat index `start` of a C-contiguous array, with no bounds check."""
load_half = _define_load(HALF_LANES)
"""Load a vector of `HALF_LANES`. It supports `store`, arithmetic, `minimum` and `maximum`."""


@intrinsic
def store(_: Any, array: Any, start: Any, vector: Any) -> Any:
    """Store a vector at flat index `start` of a C-contiguous array, with no bounds check."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> None:
        builder.store(values[2], emit_address(context, builder, array, *values[:2]), align=1)

    is_supported = array.layout == "C" and array.dtype == vector.dtype
    return (types.none(array, types.intp, vector), emit) if is_supported else None


@intrinsic
def create_zeros(_: Any, array: Any) -> Any:
    """Return a vector of zeros with the dtype of `array`."""

    def emit(context: Any, _builder: Any, signature: Any, _values: Any) -> Any:
        return context.get_value_type(signature.return_type)(None)

    return Vector(array.dtype)(array), emit


def _define_unary(emit_operation: Callable[..., Any], get_result_type: Any = None) -> Any:
    def resolve_types(_: Any, vector: Any) -> Any:
        result_type = get_result_type(vector) if get_result_type else vector
        return result_type(vector), lambda _, builder, __, values: emit_operation(builder, *values)

    return intrinsic(resolve_types)


def _define_binary(emit_operation: Callable[..., Any], result_type: Any = None) -> Any:
    def resolve_types(_: Any, vector: Any, other: Any) -> Any:
        def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
            left, right = values
            if not isinstance(other, Vector):
                scalar = context.cast(builder, right, other, vector.dtype)
                right = emit_broadcast(builder, scalar, vector.lane_count)
            return emit_operation(builder, left, right)

        return (result_type or vector)(vector, other), emit

    return intrinsic(resolve_types)


def _overload_arithmetic(operators: list[Any], instruction: str) -> None:
    operation = _define_binary(
        lambda builder, left, right: getattr(builder, instruction)(left, right, flags=_FUSABLE)
    )

    def select_implementation(vector, other):  # type: ignore[no-untyped-def]
        if isinstance(vector, Vector):
            return lambda vector, other: operation(vector, other)
        return None

    for python_operator in operators:
        overload(python_operator)(select_implementation)


def _emit_log_upper_bound(builder: Any, vector: Any) -> Any:
    """The bits of a positive float are a piecewise linear approximation of its logarithm."""
    is_single = isinstance(vector.type.element, ir.FloatType)
    width, mantissa_bits, bias = (32, 23, 127) if is_single else (64, 52, 1023)
    bits = builder.bitcast(vector, ir.VectorType(ir.IntType(width), LANES))
    slope = vector.type([math.log(2) / 2**mantissa_bits] * LANES)
    # log2(1 + m) - m is at most 0.0861 for m in [0, 1].
    intercept = vector.type([(0.0862 - bias) * math.log(2)] * LANES)
    product = builder.fmul(builder.sitofp(bits, vector.type), slope, flags=_FUSABLE)
    return builder.fadd(product, intercept, flags=_FUSABLE)


def _emit_log(builder: Any, vector: Any) -> Any:
    """log(m 2^e) = e log(2) + 2 atanh((m - 1) / (m + 1)), for m from sqrt(1/2) to sqrt(2)."""
    if not isinstance(vector.type.element, ir.FloatType):
        return emit_math(builder, "log", vector)
    integers = ir.VectorType(_INT32, LANES)

    def multiply_add(left: Any, right: Any, addend: Any) -> Any:
        return builder.fadd(builder.fmul(left, right, flags=_FUSABLE), addend, flags=_FUSABLE)

    def broadcast(value: float) -> Any:
        return vector.type([float(value)] * LANES)

    bits, mantissa_bits = builder.bitcast(vector, integers), integers([23] * LANES)
    root_half_bits = integers([int(np.float32(0.5**0.5).view(np.int32))] * LANES)
    exponent = builder.ashr(builder.sub(bits, root_half_bits), mantissa_bits)
    mantissa = builder.bitcast(builder.sub(bits, builder.shl(exponent, mantissa_bits)), vector.type)
    ratio = builder.fdiv(builder.fsub(mantissa, broadcast(1)), builder.fadd(mantissa, broadcast(1)))
    square, series = builder.fmul(ratio, ratio), broadcast(2 / 7)
    for coefficient in (2 / 5, 2 / 3, 2):
        series = multiply_add(series, square, broadcast(coefficient))
    exponent = builder.sitofp(exponent, vector.type)
    return multiply_add(exponent, broadcast(math.log(2)), builder.fmul(series, ratio))


def _emit_quantisation(builder: Any, vector: Any) -> Any:
    integers = builder.fptosi(vector, ir.VectorType(_INT32, LANES))
    # With an explicit clamp, LLVM selects the saturating pack instructions.
    for name, limit in (("smin", 127), ("smax", -128)):
        integers = emit_math(builder, name, integers, integers.type([limit] * LANES))
    signed_bytes = builder.trunc(integers, ir.VectorType(_INT8, LANES))
    return builder.xor(signed_bytes, signed_bytes.type([-BYTE_ZERO] * LANES))


_overload_arithmetic([operator.add, operator.iadd], "fadd")
_overload_arithmetic([operator.sub, operator.isub], "fsub")
_overload_arithmetic([operator.mul, operator.imul], "fmul")
_overload_arithmetic([operator.truediv], "fdiv")
maximum = _define_binary(lambda b, x, y: b.select(_emit_comparison(b, ">", x, y), x, y))
minimum = _define_binary(lambda b, x, y: b.select(_emit_comparison(b, "<", x, y), x, y))
copysign = _define_binary(lambda builder, x, y: emit_math(builder, "copysign", x, y))
absolute = _define_unary(lambda builder, vector: emit_math(builder, "fabs", vector))
sqrt = _define_unary(lambda builder, vector: emit_math(builder, "sqrt", vector))
log = _define_unary(_emit_log)
"""The natural logarithm of positive normal numbers, to the precision of their dtype."""
bound_log = _define_unary(_emit_log_upper_bound)
"""An upper bound on the natural logarithm of positive normal numbers, at most 0.06 above it."""
sum_lanes = _define_unary(
    lambda builder, vector: emit_horizontal_sum(builder, vector, builder.fadd),
    lambda vector: vector.dtype,
)
quantise = _define_unary(_emit_quantisation, lambda _: Vector(types.uint8))
"""Round values in the range of int32 toward zero, saturate to int8, and add `BYTE_ZERO`."""
compare_at_most = _define_binary(
    lambda b, x, y: b.bitcast(_emit_comparison(b, "<=", x, y), ir.IntType(LANES)), types.uint32
)
"""A bit mask with bit k set where lane k of the first operand is at most that of the second."""


@intrinsic
def select_at_least(_: Any, left: Any, right: Any, if_true: Any, if_false: Any) -> Any:
    """Return `if_true` in the lanes where `left >= right`, and `if_false` in the others."""

    def emit(_context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.select(_emit_comparison(builder, ">=", *values[:2]), *values[2:])

    return if_true(left, right, if_true, if_false), emit


@intrinsic
def find_lowest_bit(_: Any, bits: Any) -> Any:
    """Return the index of the lowest set bit of a nonzero uint32."""

    def emit(_context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.cttz(values[0], ir.IntType(1)(0))

    return types.uint32(types.uint32), emit
