"""The code in the README and the docs runs as it stands. test_notebooks.py has experiments.md."""

import sys
from types import SimpleNamespace
from unittest.mock import MagicMock

import pytest
import transformers

from replication.config import paths
from replication.networks.text_models import tiny_text_model
from tests.lessons import fenced_code

PAGES = [paths.ROOT / "README.md", *sorted(paths.ROOT.glob("docs/*.md"))]
CODE = {page.name: fenced_code(page.read_text(encoding="utf-8")) for page in PAGES}


@pytest.mark.parametrize("page", [n for n in CODE if CODE[n] and n != "experiments.md"])
def test_its_code_runs(page, monkeypatch, tmp_path):
    """With a tiny language model for the Hub's, and neither SLURM nor TensorBoard."""
    tiny = tiny_text_model(0)
    for name, found in (
        ("AutoModel", tiny.module),
        ("AutoTokenizer", lambda texts, **_: tiny.tokenize(texts, 16)),
    ):
        monkeypatch.setattr(getattr(transformers, name), "from_pretrained", lambda _, x=found: x)
    monkeypatch.setitem(sys.modules, "dask_jobqueue", SimpleNamespace(SLURMCluster=MagicMock()))
    monkeypatch.setitem(sys.modules, "torch.utils.tensorboard", MagicMock())
    monkeypatch.chdir(tmp_path)
    printed = []
    texts = [f"sentence {n} " + "word " * (n % 5) for n in range(40)]
    namespace = {"__name__": "__main__", "texts": texts, "input": printed.append}
    namespace["print"] = lambda *values: printed.extend(values)
    for code in CODE[page]:
        exec(code, namespace)
    assert printed
    assert not any("nan" in str(each).split() for each in printed)
