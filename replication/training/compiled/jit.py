"""How the kernels are compiled, and how their machine code is kept between processes."""

import hashlib
import itertools
import warnings
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

import numba
from filelock import FileLock
from numba import extending

# No kernel allocates, so none needs reference counts. Fast-math's `nnan` and `ninf` stay off,
# or divergence would go unseen.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_INNER: dict[str, Any] = _OPTIONS | {"no_cpython_wrapper": True}  # only kernels can call these

intrinsic: Any = extending.intrinsic  # whose annotation keeps an argument that callers never pass

_SOURCES = b"".join(
    path.read_bytes() for path in sorted(Path(__file__).parent.glob("[a-zA-Z_]*.py"))
)
_DIGEST = hashlib.sha256(_SOURCES).hexdigest()[:12]
_NO_CACHE = "every process compiles the trainer anew: set NUMBA_CACHE_DIR to a writable folder"


def kernel(function: Callable[..., Any], fastmath: tuple[str, ...] = ("contract",)) -> Any:
    """A function that only other kernels call.

    Numba tells closures of one name apart by the order in which a process compiles them. Code
    that two processes cached would then call each other's, so each gets a number of its own.
    """
    function.__qualname__ += f"_{next(_numbers(function.__module__, function.__qualname__))}"
    return numba.njit(fastmath=set(fastmath), **_INNER)(function)


@cache
def _numbers(module: str, name: str) -> Iterator[int]:
    return itertools.count(1)


def summing_kernel(function: Callable[..., Any]) -> Any:
    """A sum vectorises only if its terms may be added in any order."""
    return kernel(function, ("contract", "reassoc"))


def entry_point(function: Callable[..., None]) -> Callable[..., None]:
    """A kernel that Python calls. One process compiles it for a dtype, and the others load that.

    The code is kept in `__pycache__`, or in the user's cache folder if the package is read-only.
    It freezes the globals that it reads, so a kernel takes any from outside this folder as
    arguments.
    """
    # Numba watches only the function's own file, but it names the cache after the function.
    function.__qualname__ += f"_{_DIGEST}"
    compiled = numba.njit(nogil=True, fastmath={"contract"}, **_OPTIONS)(function)
    try:
        compiled.enable_caching()
    except RuntimeError:
        warnings.warn(_NO_CACHE, stacklevel=1)
        return compiled
    lock, ready = FileLock(Path(compiled.stats.cache_path, "compiling.lock")), set()

    def call(*arguments: Any) -> None:
        if (dtype := arguments[-1].dtype) not in ready:
            with lock:
                compiled.compile(tuple(map(numba.typeof, arguments)))
            ready.add(dtype)
        compiled(*arguments)

    return call


@intrinsic
def use_widest_vectors(typing_context: Any) -> Any:
    """Let the calling kernel's loops use all 512 bits of AVX-512, where LLVM would use half."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        # llvmlite's own `add` refuses attributes that it has not heard of.
        set.add(builder.function.attributes, '"prefer-vector-width"="512"')
        return context.get_dummy_value()

    return numba.void(), generate
