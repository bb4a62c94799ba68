"""A process that imports the package once, and forks a kernel for each notebook.

The imports take a kernel several seconds. A fork has them for nothing, and still starts clean.
Each line of its input has a kernel's arguments, and it answers with that kernel's process id.
"""

import gc
import json
import os
import signal
import sys
from importlib import import_module

from ipykernel.kernelapp import IPKernelApp

from replication.memory import keep_freed_memory

# With what Matplotlib and PyTorch import only for a first PDF, or a first optimiser.
PRELOADED = ("replication.course", "matplotlib.backends.backend_pdf", "torch._dynamo")


def serve() -> None:
    gc.set_threshold(100_000)
    for name in PRELOADED:
        import_module(name)
    keep_freed_memory()  # a bootstrap otherwise spends most of its time on fresh pages
    gc.freeze()  # a collection in a kernel would walk, and so copy, all that was imported
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # so that a kernel that ends leaves no zombie
    server = os.getpid()
    for line in sys.stdin:
        if kernel := os.fork():
            print(kernel, flush=True)
            continue
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        os.dup2(os.open(os.devnull, os.O_RDONLY), sys.stdin.fileno())
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
        os.setsid()
        IPKernelApp.launch_instance(json.loads(line), parent_handle=server)
        return


if __name__ == "__main__":
    serve()
