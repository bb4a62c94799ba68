"""When kernels are compiled. Real ones take too long, so a toy package uses the real `jit.py`."""

import os
import shutil
import subprocess
import sys

import numpy as np
import pytest

from replication.training.compiled import activations, jit

INLINED = "from toy.jit import kernel\n\n@kernel\ndef answer():\n    return {}\n"
ENTRY = """
from toy.inlined import answer
from toy.jit import entry_point

@entry_point
def fill(out):
    out[0] = answer()
"""
WORKER = """
import numpy
from numba.core import event
from toy.entry import fill

out = numpy.zeros(1)
with event.install_recorder("numba:compile") as recorder:
    fill(out)
print(int(out[0]), "compiled" if recorder.buffer else "loaded")
"""
CLOSURES = """
from toy.jit import entry_point, intrinsic, kernel, numba

@intrinsic
def never_inline(typing_context):  # as LLVM decides for a real kernel
    def generate(context, builder, *_):
        builder.function.attributes.add("noinline")
        return context.get_dummy_value()
    return numba.void(), generate

def writing(value):
    @kernel
    def write(out):
        never_inline()
        out[0] = value
    return write

write_1, write_2 = writing(1), writing(2)

@entry_point
def one(out):
    write_1(out)

@entry_point
def two(out):
    write_2(out)
"""
CALLER = """
import sys, numpy, toy.closures

for name in sys.argv[1:]:
    getattr(toy.closures, name)(out := numpy.zeros(1))
    print(int(out[0]))
"""


@pytest.fixture
def toy(tmp_path):
    package = tmp_path / "toy"
    package.mkdir()
    shutil.copy(jit.__file__, package)
    (package / "entry.py").write_text(ENTRY)
    (package / "inlined.py").write_text(INLINED.format(1))
    return package


def workers(package, count, home):
    environment = os.environ | {"HOME": str(home), "XDG_CACHE_HOME": str(home)}
    environment.pop("NUMBA_CACHE_DIR", None)
    options = {"cwd": package.parent, "env": environment, "stdout": subprocess.PIPE, "text": True}
    started = [subprocess.Popen([sys.executable, "-c", WORKER], **options) for _ in range(count)]
    return sorted(worker.communicate()[0].strip() for worker in started)


def test_one_worker_compiles_even_if_the_package_is_read_only(toy, tmp_path):
    (toy / "__pycache__").touch()  # which keeps out even root
    assert workers(toy, 3, tmp_path / "home") == ["1 compiled", "1 loaded", "1 loaded"]


def test_an_edit_of_an_inlined_file_is_compiled(toy, tmp_path):
    assert workers(toy, 1, tmp_path / "home") == ["1 compiled"]
    (toy / "inlined.py").write_text(INLINED.format(22))
    assert workers(toy, 1, tmp_path / "home") == ["22 compiled"]


def test_closures_that_two_processes_compiled_stay_apart_in_a_third(toy):
    (toy / "closures.py").write_text(CLOSURES)
    for names, expected in ((["one"], "1"), (["two"], "2"), (["one", "two"], "1 2")):
        printed = subprocess.check_output([sys.executable, "-c", CALLER, *names], cwd=toy.parent)
        assert printed.decode().split() == expected.split()


def test_with_nowhere_to_write_each_worker_compiles_and_warns(toy, tmp_path, capfd):
    (toy / "__pycache__").touch()
    (tmp_path / "home").touch()
    assert workers(toy, 1, tmp_path / "home") == ["1 compiled"]
    assert "NUMBA_CACHE_DIR" in capfd.readouterr().err


@pytest.mark.parametrize("real", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("formula", "exact"),
    [
        (activations.tanh, np.tanh),
        (activations.sigmoid, lambda s: 1 / (1 + np.exp(-s))),
    ],
)
def test_the_exponential_keeps_its_relative_accuracy_near_and_far(formula, exact, real):
    sizes = np.geomspace(1e-30, 80, 5000)
    s = np.concatenate([-sizes, sizes]).astype(real)[None]
    constants = map(real, (1, 0, 1, 0, 0))
    found, derivatives = np.empty_like(s), np.empty_like(s)
    activation = activations.Activation(activations.FORMULAS.index(formula), *constants)
    activations.tabulate(activation, s, found, derivatives)
    np.testing.assert_allclose(found, exact(s.astype(np.longdouble)), rtol=4 * np.finfo(real).eps)
