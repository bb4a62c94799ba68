import os
import subprocess
import sys

import pytest

from replication.config import paths


def make(*arguments, **variables):
    inherited = ("VIRTUAL_ENV", "CONDA_PREFIX", "CONDA_DEFAULT_ENV", "MAKEFLAGS", "MFLAGS")
    environment = {k: v for k, v in os.environ.items() if k not in inherited} | variables
    command = ["make", "--dry-run", "--no-print-directory", *arguments]
    return subprocess.run(command, cwd=paths.ROOT, env=environment, capture_output=True, text=True)


def test_make_passes_its_variables_on_and_refuses_others():
    finished = make("nlc_fig2", "DATA=my  data", "FRESH=1", "TF32=off", "SET=a=1 b=2,3", JOBS="9")
    expected = "figures --data 'my  data' --fresh --set 'a=1 b=2,3' nlc_fig2"
    assert finished.stdout.splitlines()[-1].split("replication ")[-1].split() == expected.split()
    assert "'my  data'" in finished.stdout
    assert not finished.stderr
    assert "--hours '8' --study 'training'" in " ".join(
        make("compute", "HOURS=8", "STUDY=training").stdout.split()
    )
    assert "unknown variable PROFIL; choose from: PROFILE" in make("figures", "PROFIL=x").stderr
    assert "TF32 must be 1 or 0" in make("figures", "TF32=perhaps").stderr


@pytest.mark.parametrize(
    ("target", "name"), [("record", "SEED"), ("test", "JOBS"), ("plan", "OUT")]
)
def test_a_variable_that_a_target_does_not_use_gets_a_warning(target, name):
    assert f"make {target} does not use {name}" in make(target, f"{name}=1").stderr


def test_make_uses_an_active_environment():
    assert f'"{paths.ROOT}/.venv/bin/python" -m pytest' in make("test").stdout
    assert '"/envs/a/bin/python" -m pytest' in make("test", CONDA_PREFIX="/envs/a").stdout
    assert '"/envs/b/bin/python" -m pytest' in make("test", VIRTUAL_ENV="/envs/b").stdout


def test_set_up_gives_its_size_first_and_the_way_out_if_the_lock_cannot_be_met(tmp_path):
    (python := tmp_path / "bin" / "python").parent.mkdir()
    python.write_text('#!/bin/sh\n[ "$3" != install ]\n')
    python.chmod(0o755)
    environment = {"PATH": os.environ["PATH"]}
    (tmp_path / "project").mkdir()
    (tmp_path / "project" / ".venv").symlink_to(tmp_path)
    command = ["make", "-f", paths.ROOT / "Makefile", "setup"]
    finished = subprocess.run(
        command, cwd=tmp_path / "project", env=environment, capture_output=True, text=True
    )
    assert finished.returncode
    assert "about 6 GB" in finished.stdout
    assert "Intel Macs" in finished.stderr


PRETENDER = """#!{python}
import os, pathlib, shutil, sys
sys.version_info, (option, *rest) = {version}, sys.argv[1:]
if option == "-V":
    print(sys.version_info)
elif option == "-c":
    exec(rest[0])
elif rest[0] == "venv":
    if "--clear" in rest and os.path.exists(rest[-1]):
        shutil.rmtree(rest[-1])
    pathlib.Path(rest[-1], "bin").mkdir(parents=True)
    shutil.copy(__file__, pathlib.Path(rest[-1], "bin", "python"))
"""


def test_set_up_refuses_a_python_out_of_range_and_replaces_a_wrong_one(tmp_path):
    def python(minor, path):
        path.write_text(PRETENDER.format(python=sys.executable, version=(3, minor, 0)))
        path.chmod(0o755)
        return path

    def set_up(*arguments):
        command = ["make", "-f", paths.ROOT / "Makefile", "setup", *arguments]
        path = {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
        done = subprocess.run(command, cwd=tmp_path, env=path, capture_output=True, text=True)
        return done.stdout + done.stderr

    python(12, tmp_path / "python3")
    made = tmp_path / ".venv/bin/python"
    assert "Installing" in set_up()
    for minor in (10, 15):
        assert f"This is Python 3.{minor}" in set_up(f"PYTHON={python(minor, tmp_path / 'other')}")
        assert "(3, 12, 0)" in made.read_text()

    assert "Installing" in set_up(f"PYTHON={python(13, tmp_path / 'other')}")
    assert "Installing" not in set_up() + set_up(f"PYTHON={tmp_path / 'other'}")
    assert "(3, 13, 0)" in made.read_text()

    python(15, made)
    assert "Installing" in set_up()
    assert "(3, 12, 0)" in made.read_text()
