"""The causes that a person can name: for a demo, or as a recording's truth."""

from pathlib import Path

from bwhy_tools.base.bundled import bundled_folder
from bwhy_tools.checks.causes import CAUSES


def cause_names() -> list[str]:
    return sorted(CAUSES)


def demos() -> dict[str, Path]:
    cases = bundled_folder("cases")
    return {name: cases / cause.demo for name, cause in CAUSES.items() if cause.demo}
