"""`python -m website EXHIBITS SITE`, where EXHIBITS is a folder that `make figures` wrote."""

import tempfile
from pathlib import Path

from plotly.offline import get_plotlyjs
from sphinx.cmd.build import build_main

from replication.errors import ReplicationError
from replication.store.files import write_atomically
from website.command import run_command
from website.pages import write_pages


def build(exhibits: Path, site: Path) -> None:
    """Build SITE from the exhibits and executed notebooks in EXHIBITS. A broken link fails it."""
    write_atomically(site / "_static" / "plotly.min.js", get_plotlyjs())
    with tempfile.TemporaryDirectory() as scratch:
        write_pages(exhibits, source := Path(scratch, "source"), site)
        options = ["--conf-dir", Path(__file__).parent, "--doctree-dir", Path(scratch, "doctrees")]
        if build_main([*map(str, [source, site, *options]), "--fail-on-warning", "--quiet"]):
            raise ReplicationError("the site did not build; Sphinx gives the cause above")
    print(f"Open {(site / 'index.html').resolve()}")


if __name__ == "__main__":
    run_command(build)
