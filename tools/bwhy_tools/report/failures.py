"""What a log says of its run, for a terminal."""

from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.text import Text

from bwhy_tools.base.wording import Wording, say
from bwhy_tools.report.outline import blame_lines
from bwhy_tools.report.terminal import hanging
from bwhy_tools.report.wrapping import Prose
from bwhy_tools.results.failure import Failure

_STYLES = {"failed": "bold red", "passed": "bold green", "unknown": "bold"}


def report(failure: Failure, wording: Wording, verbose: bool = False) -> Group:
    parts: list[RenderableType] = [
        Prose.assemble((f"{failure.path}: ", "bold"), (failure.summary, _STYLES[failure.outcome]))
    ]
    if failure.line is not None:
        place = say("failure.line_of", number=failure.line_number, path=failure.found_in)
        parts += [Text(wording(place)), Padding(_excerpt(failure), (0, 0, 0, 2))]
        lines = blame_lines(failure.blame, failure.rerun, wording)
        if failure.tool:
            said = " ".join(filter(None, [failure.tool, failure.message_id]))
            lines.insert(0, (wording.label("failure.tool"), said))
        lines.append((wording.label("header.fix"), failure.fix or ""))
        parts.append(hanging((Text(name, style="dim"), Text(value)) for name, value in lines))
    if verbose and failure.runners_up:
        others = (
            (Text(str(each.line_number), "dim"), Text(each.line)) for each in failure.runners_up
        )
        parts += [Text(wording.label("failure.runners_up")), Padding(hanging(others), (0, 0, 0, 2))]
    return Group(*parts)


def _excerpt(failure: Failure) -> RenderableType:
    stripped = [line.strip() for line in failure.excerpt]
    cause = stripped.index(failure.line or "")
    return hanging(
        (Text(">", "bold red"), Text(line, "bold"))
        if at == cause
        else (Text(" "), Text(line, "dim"))
        for at, line in enumerate(failure.excerpt)
    )
