"""What a job looks like once a command has really worked."""

from collections.abc import Sequence

from bwhy_tools.facts.job import SUSPENDED, WAITING, Job, Phase
from bwhy_tools.schedulers.slurm import values


def took_effect(argv: Sequence[str], before: Job, now: Job) -> bool | None:
    match list(argv):
        case ["scancel", _]:
            # A job's processes get 30 s to end, and a hung one may never do so.
            is_ending = now.state == "COMPLETING" and before.state != "COMPLETING"
            return is_ending or now.state == "CANCELLED"
        case ["scancel", "--signal=CONT", *_] if before.state == "STOPPED":
            return now.phase is Phase.RUNNING
        case ["scontrol", "hold" | "uhold", _]:
            return now.phase is Phase.HELD or any("Held" in reason for reason in now.reasons)
        case ["scontrol", "requeuehold", _]:
            return now.phase is Phase.HELD
        case ["scontrol", "release", _]:
            return before.phase is Phase.HELD and now.phase is not Phase.HELD
        case ["scontrol", "suspend", _]:
            return now.phase in SUSPENDED
        case ["scontrol", "resume", _]:
            return before.phase in SUSPENDED and now.phase not in SUSPENDED
        case ["scontrol", "requeue", _]:
            is_back = now.phase in WAITING and before.phase not in WAITING
            return is_back or (now.started_at is not None and now.started_at != before.started_at)
        case ["scontrol", "update", _, *fields]:
            shown = [_shows(now, *field.split("=", 1)) for field in fields]
            return None if set(shown) == {None} else False not in shown
        case _:
            return None


def _shows(job: Job, name: str, value: str) -> bool | None:
    match name:
        case "Partition":
            return job.queue in (value, *value.split(","))
        case "ReqNodeList":
            return set(job.asked_hosts) == set(values.host_list(value))
        case "Dependency" if not value:
            return job.dependency is None
        case "StartTime" if value == "now":
            return job.begin_at is None
        case "TimeLimit" if value.isdecimal():
            return job.run_limit_seconds == int(value) * 60
        case "TimeLimit" if value.count(":") == 2:
            return job.run_limit_seconds == values.seconds(value)
        case "MinMemoryNode" if value.isdecimal():
            return job.requested_mem_mb == int(value)
        case "NumCPUs" if value.isdecimal():
            return job.slots == int(value)
        case _:
            return None
