"""Where a job's output goes: names such as `slurm-%A_%a.out`."""

import posixpath
import re
from collections.abc import Mapping
from functools import lru_cache

_SYMBOL = re.compile(r"%([0-9]*)([%AabJjNnrstux])")
_DEFAULT_NAMES = r"slurm-\d+(?:_\d+)?\.out"


def output_path(pattern: str, cwd: str, symbols: Mapping[str, str]) -> str | None:
    """Fill in `%j` and its like. None: the name depends on something that is not known."""
    if "\\" in pattern:
        return posixpath.join(cwd, pattern.replace("\\", ""))
    if any(letter not in symbols for _, letter in _SYMBOL.findall(pattern)):
        return None

    def filled(match: re.Match[str]) -> str:
        value, width = symbols[match[2]], min(int(match[1][:3] or 0), 10)
        return value.zfill(width) if match[2] not in "Nux%" else value

    return posixpath.normpath(posixpath.join(cwd, _SYMBOL.sub(filled, pattern)))


def names_one_job(pattern: str, is_element: bool) -> bool:
    letters = {letter for _, letter in _SYMBOL.findall(pattern)}
    return bool(letters & {"j", "J"}) or letters >= ({"A", "a"} if is_element else {"A"})


@lru_cache(maxsize=1024)
def name_pattern(pattern: str) -> str:
    """Match the names that other jobs get by default, or from the same submission."""
    parts = _SYMBOL.split(posixpath.basename(pattern))[::3]
    if not any(parts) or len(parts) not in range(2, 5):
        return _DEFAULT_NAMES
    first, *middle, last = map(re.escape, parts)
    # The first place that fits a middle part is as good as any, so no other is tried.
    return f"{_DEFAULT_NAMES}|{first}{''.join(f'(?>.+?{part})' for part in middle)}.+{last}"
