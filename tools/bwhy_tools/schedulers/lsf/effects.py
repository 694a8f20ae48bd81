"""What a job looks like once a command has really worked."""

import re
from collections.abc import Sequence
from itertools import pairwise

from bwhy_tools.facts.job import WAITING, Job, Phase

_STOPPED = (Phase.SUSPENDED_BY_USER, Phase.HELD)


def took_effect(argv: Sequence[str], before: Job, now: Job) -> bool | None:
    match list(argv):
        case ["bkill", *_]:
            return now.phase is Phase.FAILED
        case ["bstop", *_]:
            return now.phase in _STOPPED
        case ["bresume", *_]:
            return before.phase in _STOPPED and now.phase not in _STOPPED
        case ["brequeue", *options] if "-H" in options:
            return now.phase is Phase.HELD
        case ["brequeue", *_]:
            # On its way back into the queue, a job shows as failed for some seconds.
            is_back = now.phase in WAITING and before.phase not in WAITING
            return is_back or (now.started_at is not None and now.started_at != before.started_at)
        case ["bswitch", queue, _]:
            return now.queue == queue
        case ["bmod", *options, _]:
            return _was_modified(options, now)
        case _:
            return None


def _was_modified(options: list[str], job: Job) -> bool | None:
    shown = []
    for option, value in pairwise([*options, ""]):
        match option:
            case "-q":
                shown.append(job.queue == value)
            case "-m":
                shown.append(set(value.split()) == set(job.asked_hosts))
            case "-mn":
                shown.append(not job.asked_hosts)
            case "-wn":
                shown.append(job.dependency is None)
            case "-bn":
                shown.append(job.begin_at is None)
            case "-c" if value.isdigit():
                shown.append(job.cpu_limit_seconds == int(value) * 60)
            case "-R":
                shown.append((job.resources or "").split() == value.split())
            case "-J":
                shown.append(job.name == value)
            case "-n" if value.isdigit():
                shown.append(job.slots == int(value))
            case "-W" if re.fullmatch(r"(\d+:)?\d+", value):
                hours, _, minutes = value.rpartition(":")
                shown.append(job.run_limit_seconds == int(hours or 0) * 3600 + int(minutes) * 60)
    return all(shown) if shown else None
