"""Reports as Markdown, in which outside text stays text."""

import re
from functools import cache

from jinja2 import Environment

from bwhy_tools.base.masking import mask_secrets
from bwhy_tools.base.templates import environment
from bwhy_tools.base.wording import Wording, command_line, printable, say
from bwhy_tools.report import TEMPLATES
from bwhy_tools.report.outline import (
    BRIEF,
    Note,
    Outline,
    by_cause,
    failed_lately,
    list_line,
    outline,
    short_outlines,
    shown_commands,
    unsaid,
)
from bwhy_tools.results.actions import Action
from bwhy_tools.results.diagnosis import Diagnoses, Diagnosis

MAX_TOOL_TEXT = 3000
# The person who is asked to approve is shown the whole list.
MAX_LIST_CHARS = 300

# Only what would take effect is escaped, so that "DC_Ultra" and "8[2]" read as they are.
_MARKUP = re.compile(r"[\\`*<|~$]|(?<![^\W_])_|_(?![^\W_])|\](?=[(\[:])|&(?=#?\w+;)|^[#>+=-]")


def _shareable(text: str) -> str:
    """Markdown is made to be passed on, and escaping would hide a secret's label."""
    return printable(mask_secrets(text))


def escape(text: str) -> str:
    return _MARKUP.sub(lambda match: "\\" + match[0], " ".join(_shareable(text).split()))


def _fence(text: str, shortest: int) -> str:
    longest_run = max(map(len, re.findall("`+", text)), default=0)
    return "`" * max(shortest, longest_run + 1)


def code(text: str) -> str:
    line = _shareable(text).replace("\n", " ")
    fence = _fence(line, 1)
    return f"{fence} {line} {fence}" if "`" in line else f"{fence}{line}{fence}"


def code_block(text: str) -> str:
    fence = _fence(text, 3)
    return f"{fence}\n{_shareable(text).rstrip()}\n{fence}"


@cache
def _templates() -> Environment:
    environment(TEMPLATES).filters |= {
        "text": escape,
        "code": code,
        "code_block": code_block,
        "command_line": command_line,
        "shown_commands": shown_commands,
    }
    return environment(TEMPLATES)


def report(diagnosis: Diagnosis, wording: Wording, verbose: bool = False) -> str:
    if verbose:
        return _rendered(outline(diagnosis, wording, None), wording)
    return _rendered(next(short_outlines(diagnosis, wording)), wording)


def _rendered(shown: Outline, wording: Wording) -> str:
    template = _templates().get_template("report.md.j2")
    return template.render(report=shown, label=wording.label).strip()


def _with_observations(diagnosis: Diagnosis, wording: Wording, room: int) -> str:
    """What was seen comes before advice, which rests on a verdict that may be wrong."""
    closing = f"\n\n{wording.label('report.not_proven')}"

    def text(items: int, seen: int) -> str:
        shown = outline(diagnosis.model_copy(update={"observations": []}), wording, items)
        rest = [each.text for each in unsaid(diagnosis.observations, shown.evidence)][:seen]
        notes = [Note(wording.label("report.seen"), rest)] * bool(rest) + shown.notes
        return _rendered(shown._replace(notes=notes, prevention=[]), wording) + closing

    count = len(diagnosis.observations)
    tries = [(BRIEF, count), *((3, seen) for seen in range(count, 0, -1)), (1, 3), (1, 1)]
    texts = (text(*each) for each in tries)
    return next((each for each in texts if len(each) <= room), cut(text(1, 1), room))


def menu(menu_id: str | None, actions: list[Action], wording: Wording) -> str:
    template = _templates().get_template("menu.md.j2")
    return template.render(
        menu=menu_id,
        actions=actions,
        verbose=False,
        label=wording.label,
        list_line=lambda action: list_line(action, wording, MAX_LIST_CHARS),
    ).strip()


def report_for_model(result: Diagnoses, wording: Wording, room: int = MAX_TOOL_TEXT) -> str:
    """Fit the result into a small part of a model's context. The structured result has it all."""
    if result.failed_lately:
        note = escape(failed_lately(result, wording))
        rest = result.model_copy(update={"failed_lately": None})
        return f"{report_for_model(rest, wording, room - len(note) - 2)}\n\n{note}"
    if result.total != 1 or not result.diagnoses:
        return cut(overview(result, wording), room)
    if result.diagnoses[0].observations and result.diagnoses[0].confidence != "confirmed":
        return _with_observations(result.diagnoses[0], wording, room)
    for items in (BRIEF, 4, 2, 1):
        text = _rendered(outline(result.diagnoses[0], wording, items), wording)
        if len(text) <= room:
            break
    return cut(text, room)


def overview(result: Diagnoses, wording: Wording) -> str:
    if not result.diagnoses:
        return wording(say("report.no_jobs"))
    lines = [wording(say("report.overview", shown=len(result.diagnoses), total=result.total)), ""]
    causes = len({each.likeness for each in result.diagnoses})
    width = max(40, min(200, (MAX_TOOL_TEXT - 300) // causes - 110))
    lines += [f"- {escape(line)}" for line in by_cause(result, wording, width)]
    return "\n".join(lines + [f"- {escape(error)}" for error in result.errors])


def cut(text: str, room: int) -> str:
    return text if len(text) <= room else text[: room - 2].rpartition("\n")[0] + "\n…"
