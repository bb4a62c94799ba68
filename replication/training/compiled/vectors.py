"""A few neighbouring numbers as one value in a kernel, which LLVM keeps in vector registers."""

from typing import Any

import numba
from llvmlite import binding, ir
from numba.core import cgutils
from numba.extending import models, register_model

from replication.training.compiled.jit import intrinsic

# Two registers of AVX-512 or of AVX2, or four of NEON.
BYTES = 128 if binding.get_host_cpu_features().get("avx512f") else 64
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
def zeros(typing_context: Any, array: Any) -> Any:
    """A vector of zeros, of `array`'s dtype."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return context.get_constant_null(signature.return_type)

    return Vector(array.dtype)(array), generate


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
def multiply_add(typing_context: Any, factor: Any, vector: Any, total: Any) -> Any:
    """factor · vector + total, for a number `factor`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        number, left, right = values
        first = builder.insert_element(ir.Constant(left.type, None), number, cgutils.int32_t(0))
        lane_zero = ir.Constant(ir.VectorType(cgutils.int32_t, vector.lanes), None)
        product = builder.fmul(builder.shuffle_vector(first, first, lane_zero), left, flags=FUSED)
        return builder.fadd(product, right, flags=FUSED)

    return vector(vector.dtype, vector, total), generate


def _address(context: Any, builder: Any, kind: Any, array: Any, *index: Any) -> Any:
    array = context.make_array(kind)(context, builder, array)
    address = cgutils.get_item_pointer(context, builder, kind, array, index)
    return builder.bitcast(address, context.get_value_type(Vector(kind.dtype)).as_pointer())
