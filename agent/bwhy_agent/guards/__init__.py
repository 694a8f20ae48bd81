"""Checking a model's answer against what the tools said, before anyone sees it."""

import re

from bwhy_agent.guards.causes import cause_problems
from bwhy_agent.guards.conduct import conduct_problems
from bwhy_agent.guards.figures import figure_problems
from bwhy_agent.guards.known import Known, Problem
from bwhy_agent.guards.names import name_problems

__all__ = ["Problem", "problems_in", "without_menu"]

_MENU_HEADING = re.compile(
    r"(?im)^[^\w\n]*(?:(?:your |available )?options|menu|可选操作|可选项)[^\w\n]*$"
)


def without_menu(answer: str) -> str:
    """Only the menu that code prints may have numbers, since a typed number means that one."""
    before_menu, *menu = _MENU_HEADING.split(answer, maxsplit=1)
    lines = before_menu.split("\n")
    # A rule above the heading goes with it.
    while menu and lines and not re.search(r"\w", lines[-1]):
        lines.pop()
    return re.sub(r"(?m)^([^\S\n]*)\d{1,2}[.)、](?!\d) ?", r"\1- ", "\n".join(lines)).strip()


def problems_in(answer: str, known: Known) -> list[Problem]:
    # Emphasis must not hide a figure from its unit, or a name from its verb.
    plain = re.sub(r"(?<![\d*])\*++|\*++(?!\d)|`|\\(?=\W|_)", "", answer)
    guards = (cause_problems, conduct_problems, figure_problems, name_problems)
    return list(dict.fromkeys(problem for guard in guards for problem in guard(plain, known)))
