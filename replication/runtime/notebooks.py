"""Running the notebooks under papermill, and checking the parameters that they are given."""

import ast
import inspect
import sys
import tempfile
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import nbformat
import papermill
from jupyter_client.kernelspec import KernelSpec
from jupyter_client.manager import AsyncKernelManager
from nbclient.exceptions import DeadKernelError

from replication.errors import ReplicationError, require_one_of
from replication.runtime import files
from replication.runtime.run import Run

PARAMETERS = tuple(inspect.signature(Run).parameters)


def start_run(namespace: Mapping[str, Any]) -> Run:
    """The `Run` for a notebook's `globals()`.

    Papermill only warns of a misspelt parameter, and then runs with the default. So this reads
    the cell that papermill injected, and refuses any name that it does not know.
    """
    for cell in namespace.get("In", []):
        if cell.startswith("# Parameters\n"):
            for node in ast.walk(ast.parse(cell)):
                if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                    require_one_of("parameter", node.id, PARAMETERS)
    return Run(**{name: namespace[name] for name in PARAMETERS})


def exhibits_by_notebook() -> dict[Path, list[str]]:
    """The notebooks in order, each with the `exhibits` that its metadata says it writes."""
    paths = sorted(files.NOTEBOOKS.glob("*.ipynb"))
    return {path: nbformat.read(path, 4).metadata.get("exhibits", []) for path in paths}


def notebooks_for(exhibits: list[str]) -> list[Path]:
    """The notebooks that write `exhibits`; all of them if none is named."""
    catalogue = exhibits_by_notebook()
    for name in exhibits:
        require_one_of("exhibit", name, [each for names in catalogue.values() for each in names])
    return [path for path, names in catalogue.items() if not exhibits or set(names) & set(exhibits)]


class _ThisInterpreter(AsyncKernelManager):
    """Starts the kernel in this environment, whatever kernelspecs the machine has."""

    def __init__(self, **options: Any):
        if sys.platform != "win32":  # local sockets, where TCP ports would be open to other users
            options |= {
                "transport": "ipc",
                "ip": f"{tempfile.gettempdir()}/kernel-{uuid.uuid4().hex}",
            }
        super().__init__(**options)

    @property
    def kernel_spec(self) -> KernelSpec:
        argv = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
        return KernelSpec(argv=argv, display_name="replication", language="python")


def run_notebook(path: Path, parameters: dict[str, Any], executed: Path) -> None:
    """Execute `path` into `executed`, passing on what it prints as it goes."""
    for name in parameters:
        require_one_of("parameter", name, PARAMETERS)
    executed.parent.mkdir(parents=True, exist_ok=True)
    try:
        papermill.execute_notebook(
            path,
            executed,
            parameters,
            kernel_name="python3",
            kernel_manager_class=_ThisInterpreter,
            progress_bar=False,
            stdout_file=sys.stdout,
            stderr_file=sys.stderr,
        )
    except papermill.PapermillExecutionError as error:
        cause = f"{error.ename}: {error.evalue}\nThe traceback is in {executed}"
        raise ReplicationError(f"{path.name} failed in cell {error.exec_count}. {cause}") from error
    except DeadKernelError as error:
        raise ReplicationError(f"{path.name}: its kernel died; is memory short?") from error
