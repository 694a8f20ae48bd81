"""`bwhy skills`."""

import json as json_module
from pathlib import Path
from typing import Annotated

import typer
from rich.text import Text as Styled

from bwhy_agent.cli.common import JsonOption, LangOption, started
from bwhy_agent.cli.output import print_json, show
from bwhy_tools.base.wording import one_line
from bwhy_tools.report.terminal import hanging


def skills(
    install: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="Copy them there, such as to ~/.claude/skills."),
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace copies that differ.")] = False,
    json: JsonOption = False,
    lang: LangOption = None,
) -> None:
    """List the skills, or install them for another agent."""
    from bwhy_tools.service.skills import SkillPack

    with started(lang) as service:
        pack = SkillPack(service.settings)
        if install:
            for path in pack.install(install.expanduser(), force):
                print(json_module.dumps({"path": str(path)}) if json else path)
        elif json:
            for skill in pack.skills():
                print_json(skill)
        else:
            rows = [(each.name, one_line(each.description, 1024)) for each in pack.skills()]
            show(hanging((Styled(name, style="bold"), Styled(text)) for name, text in rows))
