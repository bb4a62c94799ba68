"""What a user of `figures` and `compute` sees, on notebooks that take no time."""

import os
import signal
import subprocess
import sys
import tempfile
import time

import nbformat
import psutil
import pytest

from replication.cli import main
from replication.config import paths
from replication.publishing import backlog
from replication.studies.registry import all_settings


@pytest.fixture
def notebooks(tmp_path, monkeypatch):
    """Writes a notebook for each exhibit, from the code of its one cell."""
    monkeypatch.setattr(paths, "NOTEBOOKS", tmp_path)

    def write(**cells):
        for name, code in cells.items():
            parameters = nbformat.v4.new_code_cell(
                f"{'depth' if name == 'good' else 'width'} = None"
            )
            parameters.metadata.tags = ["parameters"]
            metadata = {"language_info": {"name": "python"}, "exhibits": {name: ["", ""]}}
            cells = [parameters, nbformat.v4.new_code_cell(code)]
            notebook = nbformat.v4.new_notebook(cells=cells, metadata=metadata)
            nbformat.write(notebook, tmp_path / f"{name}.ipynb")

    return write


def refusal(*arguments):
    with pytest.raises(SystemExit) as stopped:
        main(list(arguments))
    return stopped.value.code


def test_a_failing_notebook_stops_no_other_and_leaves_no_old_exhibit(
    notebooks, tmp_path, monkeypatch
):
    (long := tmp_path / ("t" * 100)).mkdir()  # too long for a socket's path
    monkeypatch.setattr(tempfile, "tempdir", str(long))
    notebooks(bad="raise KeyError('the cause')", good="open(out + '/good.csv', 'w').write(depth)")
    (out := tmp_path / "out").mkdir()
    for name in ("bad.csv", "good.csv", "good.png", "mine.txt"):
        (out / name).write_text("old")

    message = refusal("figures", "--profile=smoke", f"--out={out}", "--set", "depth=7 width=9")
    assert "1 of 2 notebooks failed" in message
    assert "bad.ipynb failed in cell 3. KeyError: 'the cause'" in message
    left = {str(path.relative_to(out)): path.read_text() for path in out.rglob("*.???")}
    assert left == {"good.csv": "7", "mine.txt": "old", "previous/bad.csv": "old"}


def test_each_notebook_starts_clean_and_a_dead_kernel_stops_no_other(notebooks, tmp_path):
    notebooks(
        a="import torch; torch.set_default_dtype(torch.float64)",
        b="import os; os._exit(1)",
        c="import pylab, torch; pylab.plot([1, 2]); assert torch.ones(1).itemsize == 4",
    )
    message = refusal("figures", "--profile=smoke", "--jobs=1", f"--out={tmp_path}/out")
    assert "1 of 3 notebooks failed" in message
    assert "b.ipynb: its kernel died" in message
    assert "image/png" in (tmp_path / "out/notebooks/c.ipynb").read_text()


def test_ctrl_c_prints_one_line_and_leaves_no_kernel(notebooks, tmp_path):
    notebooks(slow="import os, time; open('pid', 'w').write(str(os.getpid())); time.sleep(200)")
    script = (
        "import pathlib, signal; signal.signal(signal.SIGINT, signal.default_int_handler);"
        "from replication import cli; from replication.config import paths;"
        "paths.NOTEBOOKS = pathlib.Path();"
        "cli.main(['figures', '--profile=smoke', '--out=out'])"
    )
    options = {"cwd": tmp_path, "stderr": subprocess.PIPE, "text": True, "start_new_session": True}
    with subprocess.Popen([sys.executable, "-c", script], **options) as command:
        while not ((tmp_path / "pid").exists() and (tmp_path / "pid").read_text()):
            assert command.poll() is None
            time.sleep(0.1)
        os.killpg(command.pid, signal.SIGINT)
        printed = command.communicate(timeout=100)[1]
    assert printed.strip() == "Stopped. Finished results are kept for the next run."
    assert command.returncode == 130
    assert not psutil.pid_exists(int((tmp_path / "pid").read_text()))


def test_unknown_names_list_the_valid_ones():
    assert "nlc_table1, " in refusal("figures", "nlc_fig99")
    assert "choose from: datasets, architectures" in refusal(
        "figures", "nlc_fig2", "--set=models=x"
    )
    offered = refusal("compute", "--set=seed=1").partition("choose from: ")[2].strip().split(", ")
    assert "datasets" in offered
    assert offered == list(all_settings())
    assert "training" in refusal("compute", "--study=trainin")
    assert "sampled, Adam" in refusal("compute", "--study=training:adam")


def test_compute_keeps_to_its_study_and_its_time_and_goes_on(command, tmp_path):
    options = ["--profile=smoke", f"--store={tmp_path}", "--jobs=1", "--study=transfer"]
    options += ["--set=datasets=waveform"]
    assert "time is up, with 3 tasks left" in command("compute", *options, "--hours=1e-9")
    assert "3 more results" in command("compute", *options)
    assert "All 3 results are there" in command("compute", *options)
    assert [path.name for path in tmp_path.iterdir()] == ["transfer"]
    assert "3 tasks done and 0 left" in command("plan", *options)


def test_the_machine_is_not_timed_when_every_result_is_there(command, tmp_path, monkeypatch):
    """Timing it for a long search would compile the kernels."""
    timed = []
    monkeypatch.setattr(backlog, "seconds", lambda run, task: timed.append(task) or 1.0)
    options = ["--profile=standard", f"--store={tmp_path}", "--study=whole_data:sampled"]
    assert "All 500 results are there" in command("compute", *options)
    assert not timed
