"""Where the files that ship with bwhy are."""

import tomllib
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

DATA = Path(__file__).parents[1] / "data"


def bundled_folder(name: str) -> Path:
    """Return `skills`, `prompts`, `cases` or `demos` from the data package."""
    return Path(str(files("bwhy_data") / name))


@cache
def cause_records() -> dict[str, dict[str, Any]]:
    """Read data/causes. Both the checks and the wording draw on it."""
    families = ("running", "pending", "failed", "gang")
    texts = ((DATA / "causes" / f"{name}.toml").read_text(encoding="utf-8") for name in families)
    return tomllib.loads("\n".join(texts))
