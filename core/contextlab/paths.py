"""Where things live on disk."""

import os
from functools import cache as cache_result
from pathlib import Path

import platformdirs

PACKAGE = Path(__file__).parent
DATA = PACKAGE / "data"
_INSTALLED = (PACKAGE / "_app").is_dir()
APP = PACKAGE / "_app" if _INSTALLED else PACKAGE.parents[1]


@cache_result
def asset(name: str) -> str:
    return (APP / "assets" / name).read_text(encoding="utf-8")


def home() -> Path:
    """The folder of runs and labels: everything that cannot be recomputed."""
    return Path(os.environ.get("CONTEXTLAB_HOME") or platformdirs.user_data_dir("contextlab"))


def cache() -> Path:
    """The folder that is safe to delete."""
    default = platformdirs.user_cache_dir("contextlab") if _INSTALLED else APP / "cache"
    return Path(os.environ.get("CONTEXTLAB_CACHE") or default)
