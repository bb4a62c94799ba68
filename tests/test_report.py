"""The report takes its numbers from the scorecard, and cannot outlive a verdict that it states."""

import re
import shutil

import pandas as pd
import pytest
import typst

from replication.config import paths
from report.__main__ import build

PROSE = (paths.ROOT / "report/report.typ").read_text(encoding="utf-8")


def test_it_has_at_most_twelve_pages(tmp_path):
    build(tmp_path / "report.pdf")
    for pdf in (tmp_path / "report.pdf", paths.GALLERY / "report.pdf"):
        assert 8 <= int(re.search(rb"/Count (\d+)/Kids", pdf.read_bytes())[1]) <= 12


def test_it_is_refused_once_a_verdict_that_it_states_has_changed(tmp_path, monkeypatch):
    claims = pd.read_csv(shutil.copy(paths.GALLERY / "claims.csv", tmp_path), keep_default_na=False)
    claims.loc[claims.id == "nlc_fig3a_whole_data", "verdict"] = "replicated"
    claims.to_csv(tmp_path / "claims.csv")
    monkeypatch.setattr(paths, "GALLERY", tmp_path)
    with pytest.raises(typst.TypstError, match="nlc_fig3a_whole_data is now replicated"):
        build(tmp_path / "report.pdf")


def test_it_explains_every_claim_that_differs():
    claims = pd.read_csv(paths.GALLERY / "claims.csv")
    differing = claims.id[claims.headline & claims.verdict.str.startswith("differs")]
    explained = " ".join(re.findall(r'#expect\("differs"[^)]*', PROSE))
    assert all(f'"{id}"' in explained for id in differing)
    assert 30 < claims.topic[claims.headline].nunique() <= 50
