"""Starting a notebook's kernel in this environment, whatever kernelspecs the machine has."""

import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from jupyter_client.kernelspec import KernelSpec
from jupyter_client.manager import AsyncKernelManager

LONGEST_SOCKET_FOLDER = 60  # a socket's whole path may have 103 bytes on macOS, and 107 on Linux
# The garbage collector would walk PyTorch's objects again and again: during imports, and at exit.
COLLECT_RARELY = "import atexit, gc; gc.set_threshold(100_000); atexit.register(gc.freeze)"


@contextmanager
def kernel_manager(environment: Mapping[str, str]) -> Iterator[type[AsyncKernelManager]]:
    """A class for papermill or nbclient. Its kernel has `environment` added to this process's."""
    posix = sys.platform != "win32"
    too_long = posix and len(tempfile.gettempdir().encode()) > LONGEST_SOCKET_FOLDER
    with tempfile.TemporaryDirectory(dir="/tmp" if too_long else None) as folder:

        class ThisInterpreter(AsyncKernelManager):
            def __init__(self, **options: Any):
                if posix:  # local sockets, where TCP ports would be open to other users
                    options |= {"transport": "ipc", "ip": f"{folder}/kernel"}
                super().__init__(**options)

            async def shutdown_kernel(self, now: bool = False, restart: bool = False) -> None:  # type: ignore[override]
                """Without Jupyter's interrupt, which a kernel that has just finished may log."""
                await self.request_shutdown()
                await self.finish_shutdown()
                await self.cleanup_resources()

            @property
            def kernel_spec(self) -> KernelSpec:
                argv = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
                argv.append(f"--IPKernelApp.exec_lines={COLLECT_RARELY}")
                return KernelSpec(argv=argv, env=dict(environment), language="python")

        yield ThisInterpreter
