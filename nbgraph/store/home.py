"""Where the cache and the journal live: in the user's own folders, never beside a notebook."""

import os
from pathlib import Path


def cache_folder() -> Path:
    return _folder("cache", "user_cache_path")


def journal_folder() -> Path:
    return _folder("journal", "user_data_path")


def _folder(name: str, standard: str) -> Path:
    if home := os.environ.get("NBGRAPH_HOME"):
        return Path(home).expanduser().absolute() / name
    import platformdirs

    return Path(getattr(platformdirs, standard)("nbgraph", appauthor=False), name)


def make_private(folder: Path) -> None:
    folder.parent.mkdir(0o700, parents=True, exist_ok=True)
    folder.mkdir(0o700, exist_ok=True)
