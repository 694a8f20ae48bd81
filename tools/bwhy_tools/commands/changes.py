"""Telling a command that changes something from one that reads, without running either."""

from contextlib import suppress

from bwhy_tools.base.errors import BwhyError, Refused
from bwhy_tools.commands.rules import Rules
from bwhy_tools.commands.syntax import parse_line
from bwhy_tools.schedulers import Submission
from bwhy_tools.schedulers.registry import read_request


def changes_a_job(line: str) -> bool:
    """True also of a form that is never offered, such as `bkill 0`. A probe changes none."""
    words = line.split()
    try:
        request = read_request(words) if words else None
    except BwhyError:
        return words[0] != "srun"
    return request is not None and not (isinstance(request, Submission) and request.interactive)


def only_reads(line: str, rules: Rules) -> bool:
    with suppress(Refused):
        return all(rules.check(stage.words) for stage in parse_line(line, {"USER": "user"}))
    return False
