"""Starting a notebook's kernel in this environment, whatever kernelspecs the machine has."""

import json
import os
import signal
import sys
import tempfile
import threading
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from subprocess import PIPE, Popen
from typing import Any

import psutil
from jupyter_client.kernelspec import KernelSpec
from jupyter_client.manager import AsyncKernelManager
from jupyter_client.provisioning import LocalProvisioner

from replication.errors import ReplicationError

Manager = type[AsyncKernelManager]

LONGEST_SOCKET_FOLDER = 60  # a socket's whole path may have 103 bytes on macOS, and 107 on Linux
# The garbage collector would walk PyTorch's objects again and again: during imports, and at exit.
COLLECT_RARELY = "import atexit, gc; gc.set_threshold(100_000); atexit.register(gc.freeze)"
LAUNCHER = [sys.executable, "-m", "ipykernel_launcher"]
INLINE = "module://matplotlib_inline.backend_inline"  # a kernel's own choice would come too late


@contextmanager
def kernel_manager(environment: Mapping[str, str]) -> Iterator[Manager]:
    """A class for papermill or nbclient. Its kernels have `environment` added to this process's."""
    posix = sys.platform != "win32"
    too_long = posix and len(tempfile.gettempdir().encode()) > LONGEST_SOCKET_FOLDER
    with (
        tempfile.TemporaryDirectory(dir="/tmp" if too_long else None) as folder,
        _provisioner(environment) as provisioner,
    ):

        class ThisInterpreter(AsyncKernelManager):
            def __init__(self, **options: Any):
                if posix:  # local sockets, where TCP ports would be open to other users
                    options |= {"transport": "ipc", "ip": f"{folder}/{uuid.uuid4().hex[:8]}"}
                super().__init__(**options)
                self.provisioner = provisioner(kernel_spec=self.kernel_spec, parent=self)

            async def shutdown_kernel(self, now: bool = False, restart: bool = False) -> None:  # type: ignore[override]
                """Without Jupyter's interrupt, which a kernel that has just finished may log."""
                await self.request_shutdown()
                await self.finish_shutdown()
                await self.cleanup_resources()

            @property
            def kernel_spec(self) -> KernelSpec:
                argv = [*LAUNCHER, "-f", "{connection_file}"]
                argv.append(f"--IPKernelApp.exec_lines={COLLECT_RARELY}")
                return KernelSpec(argv=argv, env=dict(environment), language="python")

        yield ThisInterpreter


@contextmanager
def _provisioner(environment: Mapping[str, str]) -> Iterator[type[LocalProvisioner]]:
    """On Linux, kernels are forks of `kernel_server`. macOS's libraries do not survive a fork."""
    if sys.platform != "linux":
        yield LocalProvisioner
        return
    command = [sys.executable, "-m", f"{__package__}.kernel_server"]
    variables = {"MPLBACKEND": INLINE, **os.environ, **environment}
    server = Popen(command, stdin=PIPE, stdout=PIPE, env=variables, text=True, process_group=0)
    one_at_a_time = threading.Lock()

    class Forking(LocalProvisioner):
        async def launch_kernel(self, cmd: list[str], **options: Any) -> Any:
            assert server.stdout is not None
            with one_at_a_time:
                print(json.dumps(cmd[len(LAUNCHER) :]), file=server.stdin, flush=True)
                if not (answer := server.stdout.readline()):
                    raise ReplicationError("the process that starts the kernels has died")
            self.pid = self.pgid = int(answer)
            self.process = _Kernel(self.pid)
            return self.connection_info

    with server:
        try:
            yield Forking
        finally:
            server.kill()


class _Kernel(psutil.Process):
    """With the rest of what Jupyter asks of a `Popen`."""

    stdin = stdout = stderr = None

    def poll(self) -> int | None:
        with suppress(psutil.NoSuchProcess):
            return 0 if self.status() == psutil.STATUS_ZOMBIE else None
        return 0

    def send_signal(self, sig: int) -> None:
        """A kernel that is slow to end may end just before Jupyter's signal."""
        with suppress(psutil.NoSuchProcess):
            super().send_signal(sig)

    def terminate(self) -> None:
        self.send_signal(signal.SIGTERM)

    def kill(self) -> None:
        self.send_signal(signal.SIGKILL)
