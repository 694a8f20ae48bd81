"""Filling in Jinja templates."""

from functools import cache
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from bwhy_tools.base.bundled import bundled_folder


@cache
def environment(folder: Path) -> Environment:
    return Environment(
        loader=FileSystemLoader(folder),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def render(prompt: str, **values: object) -> str:
    return environment(bundled_folder("prompts")).get_template(prompt).render(**values).strip()
