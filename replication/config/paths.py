"""Where the project keeps its files."""

from pathlib import Path

import platformdirs

PACKAGE = Path(__file__).resolve().parents[1]
INSTALLED = (PACKAGE / "notebooks").is_dir()  # a wheel carries the notebooks and the records
ROOT = Path() if INSTALLED else PACKAGE.parent
_CACHE = platformdirs.user_cache_path("nonlinearity-replication") if INSTALLED else ROOT / "data"

NOTEBOOKS = (PACKAGE if INSTALLED else ROOT) / "notebooks"
RECORDED = PACKAGE / "recorded" if INSTALLED else ROOT / "data" / "recorded"
DOWNLOADS = _CACHE / "downloads"
STORE = _CACHE / "store"
FIGURES = ROOT / "figures"
GALLERY = FIGURES / "standard"  # committed
TRIALS = FIGURES / "standard-changed"
BUILD = ROOT / "build"
