"""A few neighbouring numbers as one value in a kernel, which LLVM keeps in a vector register."""

from typing import Any

import numba
from llvmlite import binding, ir
from numba.core import cgutils
from numba.extending import models, register_model

from replication.training.compiled.jit import intrinsic

# A register of AVX-512 or of AVX2, or two of NEON.
BYTES = 64 if binding.get_host_cpu_features().get("avx512f") else 32
FUSED = ("contract",)  # lets a product and a sum become one instruction


class Vector(numba.types.Type):
    def __init__(self, dtype: Any):
        self.dtype, self.lanes = dtype, 8 * BYTES // dtype.bitwidth
        super().__init__(f"Vector({dtype})")


@register_model(Vector)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector):
        number = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(number, vector.lanes))


@intrinsic
def lanes_for(typing_context: Any, array: Any) -> Any:
    """How many of `array`'s numbers make a vector, as a constant that the compiler knows."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return context.get_constant(numba.intp, Vector(array.dtype).lanes)

    return numba.intp(array), generate


@intrinsic
def repeat(typing_context: Any, number: Any) -> Any:
    """A vector with `number` in every lane."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        empty = context.get_constant_undef(signature.return_type)
        first = builder.insert_element(empty, values[0], cgutils.int32_t(0))
        return _pick(builder, first, first, [0] * first.type.count)

    return Vector(number)(number), generate


@intrinsic
def load(typing_context: Any, array: Any, row: Any, column: Any) -> Any:
    """array[row, column : column + lanes]."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, array, *values), align=1)

    return Vector(array.dtype)(array, numba.intp, numba.intp), generate


@intrinsic
def store(typing_context: Any, array: Any, row: Any, column: Any, vector: Any) -> Any:
    """array[row, column : column + lanes] = vector."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[3], _address(context, builder, array, *values[:3]), align=1)
        return context.get_dummy_value()

    return numba.void(array, numba.intp, numba.intp, vector), generate


@intrinsic
def multiply_add(typing_context: Any, factors: Any, vector: Any, totals: Any) -> Any:
    """factor · vector + total, for each pair from the tuples of vectors `factors` and `totals`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(*(cgutils.unpack_tuple(builder, values[n]) for n in (0, 2)), strict=True)
        sums = [
            builder.fadd(builder.fmul(factor, values[1], flags=FUSED), total, flags=FUSED)
            for factor, total in pairs
        ]
        return context.make_tuple(builder, totals, sums)

    return totals(factors, vector, totals), generate


@intrinsic
def sum_each(typing_context: Any, vectors: Any) -> Any:
    """The sum over the lanes of each of four vectors. They share their shuffles and additions."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes = vectors.dtype.lanes

        def fold(u: Any, v: Any, pattern: tuple[int, ...]) -> Any:
            """In each four lanes, `pattern` picks from the lower halves; the upper are added."""
            lower = [n + place for n in range(0, lanes, 4) for place in pattern]
            upper = [n + 2 for n in lower]
            return builder.fadd(_pick(builder, u, v, lower), _pick(builder, u, v, upper))

        a, b, c, d = cgutils.unpack_tuple(builder, values[0])
        in_turn, in_pairs = (0, lanes, 1, lanes + 1), (0, 1, lanes, lanes + 1)
        sums = fold(fold(a, b, in_turn), fold(c, d, in_turn), in_pairs)
        while (half := sums.type.count // 2) >= 4:
            halves = (_pick(builder, sums, sums, range(n, n + half)) for n in (0, half))
            sums = builder.fadd(*halves)
        numbers = [builder.extract_element(sums, cgutils.int32_t(n)) for n in range(4)]
        return context.make_tuple(builder, signature.return_type, numbers)

    return numba.types.UniTuple(vectors.dtype.dtype, 4)(vectors), generate


@intrinsic
def transpose(typing_context: Any, source: Any, rows: Any, out: Any, i: Any, j: Any) -> Any:
    """out[i : i + lanes, j : j + lanes] = source[rows[j : j + lanes], i : i + lanes]ᵀ."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes, (numbers, order, target, top, left) = Vector(out.dtype).lanes, values
        order, square = context.make_array(rows)(context, builder, order), []
        for n in range(lanes):
            row = builder.load(builder.gep(order.data, [builder.add(left, left.type(n))]))
            square.append(
                builder.load(_address(context, builder, source, numbers, row, top), align=1)
            )
        for size in (2**power for power in range(lanes.bit_length() - 1)):
            # In each block of twice `size`, the two blocks off its diagonal change places.
            upper = [n + lanes - size if n & size else n for n in range(lanes)]
            lower = [n + size for n in upper]
            square = [
                _pick(builder, square[n & ~size], square[n | size], lower if n & size else upper)
                for n in range(lanes)
            ]
        for n, vector in enumerate(square):
            row = builder.add(top, top.type(n))
            builder.store(vector, _address(context, builder, out, target, row, left), align=1)
        return context.get_dummy_value()

    return numba.void(source, rows, out, numba.intp, numba.intp), generate


@intrinsic
def prefetch(typing_context: Any, array: Any, row: Any, column: Any) -> Any:
    """Ask for array[row, column] to be brought into the cache."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = builder.bitcast(_address(context, builder, array, *values), cgutils.voidptr_t)
        flags = [cgutils.int32_t(n) for n in (0, 2, 1)]  # to be read; for the second level; data
        kind = ir.FunctionType(ir.VoidType(), [each.type for each in (address, *flags)])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, *flags])
        return context.get_dummy_value()

    return numba.void(array, numba.intp, numba.intp), generate


def _pick(builder: Any, u: Any, v: Any, places: Any) -> Any:
    """The vector of the numbers at `places` in u followed by v."""
    mask = ir.Constant(ir.VectorType(cgutils.int32_t, len(places)), list(places))
    return builder.shuffle_vector(u, v, mask)


def _address(context: Any, builder: Any, kind: Any, array: Any, *index: Any) -> Any:
    array = context.make_array(kind)(context, builder, array)
    address = cgutils.get_item_pointer(context, builder, kind, array, index)
    return builder.bitcast(address, context.get_value_type(Vector(kind.dtype)).as_pointer())
