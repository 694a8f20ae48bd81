"""Where the files that ship with bwhy are."""

from importlib.resources import files
from pathlib import Path

DATA = Path(__file__).parents[1] / "data"


def bundled_folder(name: str) -> Path:
    """Return `skills`, `prompts`, `cases` or `demos` from the data package."""
    return Path(str(files("bwhy_data") / name))
