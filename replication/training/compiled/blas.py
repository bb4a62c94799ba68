"""Matrix products inside a kernel, by the BLAS that SciPy ships."""

from typing import Any

import numba
import numpy as np
from llvmlite import binding, ir
from numba.core import cgutils
from numba.extending import get_cython_function_address

from replication.training.compiled.jit import intrinsic, kernel

# Kernels call these by name. An address would differ in the next process that loads them.
for _real, _routine in (("float32", "sgemm"), ("float64", "dgemm")):
    _address = get_cython_function_address("scipy.linalg.cython_blas", _routine)
    binding.add_symbol(f"replication_gemm_{_real}", _address)

AS_IS, TRANSPOSED = np.uint8(ord("N")), np.uint8(ord("T"))


@kernel
def add_product_with_transpose(alpha: float, a: np.ndarray, b: np.ndarray, c: np.ndarray) -> None:
    """c ← c + α·a·bᵀ. All three are C-contiguous, and b may have rows to spare."""
    real, (rows, columns), inner = c.dtype.type, c.shape, a.shape[1]
    # Fortran sees the transpose of each matrix, so it is asked for cᵀ = b·aᵀ.
    sizes = (TRANSPOSED, AS_IS, columns, rows, inner)
    _gemm((*sizes, real(alpha), b, inner, a, inner, real(1), c, columns))


@kernel
def transpose_times(a: np.ndarray, b: np.ndarray, c: np.ndarray) -> None:
    """c ← aᵀ·b. All three are C-contiguous, and aᵀ and b may have rows to spare."""
    real, (rows, columns), (inner, stride) = c.dtype.type, c.shape, a.shape
    sizes = (AS_IS, TRANSPOSED, columns, rows, inner)  # of cᵀ = bᵀ·a
    _gemm((*sizes, real(1), b, columns, a, stride, real(0), c, columns))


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
