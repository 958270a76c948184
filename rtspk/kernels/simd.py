"""A vector of float32 for numba, so that kernels can keep sums in registers.

LLVM splits a vector of any width over the registers that the CPU has, so one source serves
AVX-512, AVX2, SSE and NEON. Each lane gets the same result at every width. Offsets count
elements from the start of a C-contiguous array, whatever its shape, and are not checked.
"""

import operator
import os
from collections.abc import Callable
from typing import Any

from llvmlite import binding, ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, overload, register_model

LANES = 16  # arrays that kernels read as vectors are padded to a multiple of this
_FEATURES = os.environ.get("NUMBA_CPU_FEATURES", binding.get_host_cpu_features().flatten())
WIDEST = 32 if "+avx512f" in _FEATURES else LANES  # four such sums keep the CPU busy

_INT = ir.IntType(32)
intrinsic: Any = extending.intrinsic  # callers leave out the first argument, which mypy cannot see


class Vector(types.Type):
    def __init__(self, width: int) -> None:
        self.width = width
        super().__init__(f"Vector{width}")


@register_model(Vector)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(ir.FloatType(), vector.width))


def _address(context: Any, builder: Any, signature: Any, args: Any, element: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    return builder.bitcast(builder.gep(data, [args[1]]), element.as_pointer())


def _widen(context: Any, builder: Any, value: Any, kind: Any, vector: Vector) -> Any:
    """A vector as it is, or a number in every lane."""
    if isinstance(kind, Vector):
        return value
    empty = context.get_value_type(vector)(ir.Undefined)
    one = builder.insert_element(empty, context.cast(builder, value, kind, types.float32), _INT(0))
    return builder.shuffle_vector(one, empty, ir.VectorType(_INT, vector.width)(None))


def _call(builder: Any, name: str, result: Any, *args: Any, flags: tuple[str, ...] = ()) -> Any:
    kind = ir.FunctionType(result, [arg.type for arg in args])
    name = f"llvm.{name}.v{args[-1].type.count}f32"
    function = cgutils.get_or_insert_function(builder.module, kind, name)
    return builder.call(function, args, fastmath=flags)


@intrinsic(prefer_literal=True)
def load(typing: Any, array: Any, offset: Any, width: Any) -> Any:
    """`width` elements from `offset` on. The width must be a constant."""
    vector = Vector(width.literal_value)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        element = context.get_value_type(vector)
        return builder.load(_address(context, builder, signature, args, element), align=4)

    return vector(array, types.intp, width), emit


@intrinsic
def store(typing: Any, array: Any, offset: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args, args[2].type), align=4)

    return types.void(array, types.intp, vector), emit


@intrinsic
def peek(typing: Any, array: Any, offset: Any) -> Any:
    """One element, without numba's handling of negative indices."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        element = context.get_data_type(array.dtype)
        return builder.load(_address(context, builder, signature, args, element))

    return array.dtype(array, types.intp), emit


@intrinsic
def poke(typing: Any, array: Any, offset: Any, value: Any) -> Any:
    """Set one element in the same way."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args, args[2].type))

    return types.void(array, types.intp, array.dtype), emit


def _lanewise(build: Callable[..., Any], *kinds: Any) -> Any:
    """Signature and code of an operation on vectors, where numbers stand for every lane."""
    vector = next(kind for kind in kinds if isinstance(kind, Vector))

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pairs = zip(args, kinds, strict=True)
        return build(builder, *(_widen(context, builder, *pair, vector) for pair in pairs))

    return vector(*kinds), emit


@intrinsic
def fma(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c, fused where the CPU can."""
    return _lanewise(lambda ir, *abc: _call(ir, "fmuladd", abc[0].type, *abc), a, b, c)


@intrinsic
def choose(typing: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """`then` in the lanes where a < b, and `otherwise` in the rest."""

    def build(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", a, b), then, otherwise)

    return _lanewise(build, a, b, then, otherwise)


@intrinsic
def bits(typing: Any, vector: Any, shift: Any, mask: Any) -> Any:
    """A field of each lane's binary form, as a number."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        whole = ir.VectorType(_INT, vector.width)
        shifted = builder.lshr(builder.bitcast(args[0], whole), whole(shift.literal_value))
        return builder.sitofp(builder.and_(shifted, whole(mask.literal_value)), args[0].type)

    if isinstance(shift, types.IntegerLiteral) and isinstance(mask, types.IntegerLiteral):
        return vector(vector, shift, mask), emit
    return None


@intrinsic(prefer_literal=True)
def swap(typing: Any, vector: Any, distance: Any) -> Any:
    """Lane i gets lane i xor `distance`, which must be a constant."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        order = [lane ^ distance.literal_value for lane in range(vector.width)]
        return builder.shuffle_vector(args[0], args[0], ir.VectorType(_INT, vector.width)(order))

    return vector(vector, distance), emit


@intrinsic
def total(typing: Any, vector: Any) -> Any:
    """The sum of the lanes."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        zero = ir.FloatType()(-0.0)
        return _call(builder, "vector.reduce.fadd", zero.type, zero, args[0], flags=("reassoc",))

    return types.float32(vector), emit


@intrinsic
def least(typing: Any, vector: Any) -> Any:
    """The smallest lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _call(builder, "vector.reduce.fmin", ir.FloatType(), args[0], flags=("nnan",))

    return types.float32(vector), emit


def _define(symbol: Callable[..., Any], instruction: str) -> None:
    @intrinsic
    def apply(typing: Any, a: Any, b: Any) -> Any:
        return _lanewise(lambda builder, *ab: getattr(builder, instruction)(*ab), a, b)

    def operate(a: Any, b: Any) -> Any:
        return apply(a, b)

    @overload(symbol, jit_options={"forceinline": True})
    def on_vectors(a: Any, b: Any) -> Any:
        if isinstance(a, Vector) or isinstance(b, Vector):
            return operate
        return None


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
