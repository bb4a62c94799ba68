"""Linux forks its kernels from a server. Other systems start each one afresh."""

import os
import signal
import subprocess
import sys
from types import SimpleNamespace

import nbformat
from nbclient import NotebookClient

from replication.publishing import kernels

REPORT = """
import os, sys
print(sys.executable, os.getppid(), os.environ["GREETING"], sep="\\n")
"""


def test_a_kernel_on_macos_is_a_new_process_of_this_interpreter(monkeypatch):
    monkeypatch.setattr(kernels, "sys", SimpleNamespace(platform="darwin"))
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(REPORT)])
    with kernels.kernel_manager({"GREETING": "hello"}) as manager:
        NotebookClient(notebook, kernel_manager_class=manager).execute()
    printed = "".join(output.text for output in notebook.cells[0].outputs)
    assert printed.splitlines() == [sys.executable, str(os.getpid()), "hello"]


def test_a_kernel_that_has_just_ended_may_still_be_signalled():
    with subprocess.Popen([sys.executable, "-S", "-c", "input()"], stdin=subprocess.PIPE) as child:
        kernel = kernels._Kernel(child.pid)
        assert kernel.poll() is None
        child.communicate(b"\n")
    kernel.send_signal(signal.SIGTERM)
    kernel.terminate()
    assert kernel.poll() == 0
