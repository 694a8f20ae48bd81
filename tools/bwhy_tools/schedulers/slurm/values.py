"""Times, sizes, lists and states as Slurm prints them."""

import re
from datetime import datetime, tzinfo
from functools import lru_cache
from itertools import product
from typing import NamedTuple

from bwhy_tools.facts.job import Phase

PHASES = {
    "PENDING": Phase.PENDING,
    "REQUEUED": Phase.PENDING,
    "REQUEUE_FED": Phase.PENDING,
    "EXPEDITING": Phase.PENDING,
    "REQUEUE_HOLD": Phase.HELD,
    "RESV_DEL_HOLD": Phase.HELD,
    "SPECIAL_EXIT": Phase.HELD,
    "RUNNING": Phase.RUNNING,
    "RESIZING": Phase.RUNNING,
    "SIGNALING": Phase.RUNNING,
    "STOPPED": Phase.SUSPENDED_BY_USER,
    "SUSPENDED": Phase.SUSPENDED_BY_SYSTEM,
    # The job has nodes, and none of its work is running on them.
    "CONFIGURING": Phase.UNKNOWN,
    "COMPLETING": Phase.UNKNOWN,
    "STAGE_OUT": Phase.UNKNOWN,
    "COMPLETED": Phase.DONE,
    "FAILED": Phase.FAILED,
    "CANCELLED": Phase.FAILED,
    "TIMEOUT": Phase.FAILED,
    "OUT_OF_MEMORY": Phase.FAILED,
    "NODE_FAIL": Phase.FAILED,
    "BOOT_FAIL": Phase.FAILED,
    "PREEMPTED": Phase.FAILED,
    "DEADLINE": Phase.FAILED,
}
_NOTHING = frozenset({"", "(null)", "N/A", "n/a", "None", "NONE", "None assigned", "Unknown"})
_MB_PER_UNIT = {"": 2**-20, "K": 2**-10, "M": 1, "G": 2**10, "T": 2**20, "P": 2**30}
_CLOCK = re.compile(r"(?:(\d{1,7})-)?(?:(\d{1,7}):)?(\d{1,2}):(\d\d(?:\.\d+)?)")
_SIZE = re.compile(r"(\d{1,18}(?:\.\d+)?)([KMGTP]?)")
# Thousands of jobs share their figures.
_remembered = lru_cache(maxsize=4096)


def given(text: str) -> str | None:
    return None if text in _NOTHING else text


@_remembered
def count(text: str) -> int | None:
    return int(text) if re.fullmatch(r"[0-9]{1,18}", text) else None


@_remembered
def seconds(text: str) -> float | None:
    """Read `4:50`, `00:00.012`, `1:02:03` or `2-00:00:00`. `UNLIMITED` and the like are None."""
    match = _CLOCK.fullmatch(text)
    if match is None:
        return None
    days, hours, minutes, rest = (float(part or 0) for part in match.groups())
    return ((days * 24 + hours) * 60 + minutes) * 60 + rest


@_remembered
def megabytes(text: str) -> float | None:
    """Read `200M` or `1.50G`. A bare number is bytes."""
    match = _SIZE.fullmatch(text)
    return float(match[1]) * _MB_PER_UNIT[match[2]] if match else None


def date(text: str, zone: tzinfo | None) -> datetime | None:
    if not (text.isdecimal() and 9 <= len(text) <= 10):
        return None
    return datetime.fromtimestamp(int(text), zone).astimezone(zone)


def amounts(text: str) -> dict[str, str]:
    """Read a list of resources, such as `cpu=2,mem=200M,gres/gpu=1`."""
    pairs = (part.partition("=") for part in text.split(","))
    return {name: amount for name, _, amount in pairs}


def devices(text: str) -> dict[str, int]:
    """Read `gpu:a100:2(S:0)`, or `gres/gpu:2`. A model also counts as its kind."""
    counts: dict[str, int] = {}
    for entry in re.sub(r"\([^()]*\)", "", given(text) or "").split(","):
        parts = re.split("[:=]", re.sub("^gres[:/]", "", entry))
        amount = re.fullmatch(r"(\d{1,18})([KMGT]?)", parts[-1])
        names = [part for part in (parts[:-1] if amount else parts) if part != "no_consume"]
        if not any(names) or "/" in names[0]:
            continue
        number = int(amount[1]) * 1024 ** " KMGT".index(amount[2] or " ") if amount else 1
        # The model comes first, since the scarcer one is what a report should name.
        for name in dict.fromkeys([":".join(names), names[0]]):
            counts[name] = counts.get(name, 0) + number
    return counts


class Exit(NamedTuple):
    code: int | None  # as a shell would give it
    signal: int = 0


def exit_status(text: str) -> Exit:
    """Read `134:0` or `0:11`. An older squeue prints the wait status."""
    if match := re.fullmatch(r"([0-9]{1,3}):([0-9]{1,3})", text):
        code, signal = int(match[1]), int(match[2])
    elif (status := count(text)) is not None and status < 2**16:
        code, signal = status >> 8, status & 0x7F
    else:
        return Exit(None)
    return Exit(128 + signal if signal else code, signal)


@_remembered
def host_list(text: str) -> tuple[str, ...]:
    """Expand `n[01-03,07],gpu1`."""
    names: list[str] = []
    for entry in re.findall(r"(?:[^,\[]|\[[^\[\]]*\])+", given(text) or ""):
        parts = re.split(r"\[([^\[\]]*)\]", entry)
        # What stood in brackets is at the odd places.
        choices = [_numbers(part) if at % 2 else [part] for at, part in enumerate(parts)]
        names += map("".join, product(*choices))
    return tuple(dict.fromkeys(names))


def _numbers(ranges: str) -> list[str]:
    numbers = []
    for first, last in re.findall(r"([0-9]+)(?:-([0-9]+))?", ranges):
        numbers += [
            str(each).zfill(len(first)) for each in range(int(first), int(last or first) + 1)
        ]
    return numbers


def records(text: str, key: str) -> list[dict[str, str]]:
    """Read the lines of `scontrol --oneliner show` that start with this key."""
    lines = [line for line in text.splitlines() if line.startswith(f"{key}=")]
    return [dict(re.findall(r"\b(\w+)=(\S*)", line)) for line in lines]
