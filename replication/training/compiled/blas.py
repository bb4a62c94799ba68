"""Matrix products inside a kernel, by the BLAS that SciPy ships."""

from typing import Any

import numba
import numpy as np
from llvmlite import binding, ir
from numba.core import cgutils
from numba.extending import get_cython_function_address, intrinsic

from replication.training.compiled.jit import kernel

# Kernels call these by name. An address would differ in the next process that loads them.
for _real, _routine in (("float32", "sgemm"), ("float64", "dgemm")):
    _address = get_cython_function_address("scipy.linalg.cython_blas", _routine)
    binding.add_symbol(f"replication_gemm_{_real}", _address)

AS_IS, TRANSPOSED = np.uint8(ord("N")), np.uint8(ord("T"))


@kernel
def product(
    alpha: float, a: np.ndarray, a_is: int, b: np.ndarray, b_is: int, beta: float, c: np.ndarray
) -> None:
    """c ← α·a·b + β·c, with a and b each `AS_IS` or `TRANSPOSED`. All three are C-contiguous.

    c's shape and a's decide the sizes, so b may have rows to spare, and aᵀ too.
    """
    real, (rows, columns) = c.dtype.type, c.shape
    inner = a.shape[1] if a_is == AS_IS else a.shape[0]
    # Fortran sees the transpose of each matrix, so it is asked for cᵀ = bᵀ·aᵀ.
    sizes = (b_is, a_is, columns, rows, inner)
    _gemm((*sizes, real(alpha), b, b.shape[1], a, a.shape[1], real(beta), c, columns))


@intrinsic
def _gemm(typing_context: Any, arguments: Any) -> Any:
    """Call BLAS as Fortran would, with the address of each argument.

    Sizes have 64 bits, of which a 32-bit BLAS reads the low half.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        addresses = []
        for kind, value in zip(arguments, cgutils.unpack_tuple(builder, values[0]), strict=True):
            if isinstance(kind, numba.types.Array):
                address = context.make_array(kind)(context, builder, value).data
            else:
                address = cgutils.alloca_once_value(builder, value)
            addresses.append(builder.bitcast(address, cgutils.voidptr_t))
        prototype = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t] * len(addresses))
        name = f"replication_gemm_{arguments[-2].dtype}"
        builder.call(cgutils.get_or_insert_function(builder.module, prototype, name), addresses)
        return context.get_dummy_value()

    return numba.void(arguments), generate
