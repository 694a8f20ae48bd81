"""Telling a command that changes something from one that reads, without running either."""

from contextlib import suppress
from functools import cache

from bwhy_tools.base.errors import BwhyError, Refused
from bwhy_tools.commands.rules import Rules
from bwhy_tools.commands.syntax import parse_line
from bwhy_tools.remediation.actions import ACTIONS
from bwhy_tools.schedulers import JobChange, SetChange, Submission
from bwhy_tools.schedulers.registry import read_request


def changes_a_job(line: str) -> bool:
    """True also of a form that is never offered, such as `bkill 0`. A probe changes none."""
    words = line.split()
    try:
        request = read_request(words) if words else None
    except BwhyError:
        return words[0] != "srun"
    return request is not None and not (isinstance(request, Submission) and request.interactive)


def loses_work(line: str) -> bool:
    with suppress(BwhyError):
        request = read_request(parse_line(line, {"USER": "user", "HOME": "/"})[0].argv)
        changes = request.changes if isinstance(request, SetChange) else [request]
        return any(
            isinstance(each, JobChange) and ACTIONS[each.kind].loses_work for each in changes
        )
    return False


def only_reads(line: str) -> bool:
    with suppress(Refused):
        return all(_rules().check(stage.words) for stage in parse_line(line, {"USER": "user"}))
    return False


@cache
def _rules() -> Rules:
    return Rules()
