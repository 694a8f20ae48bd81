"""Moving a recording in time, with the dates that its commands printed."""

import json
import re
from datetime import datetime, timedelta

from bwhy_tools.facts.licenses import parse_expiry
from bwhy_tools.schedulers.lsf.values import Calendar
from bwhy_tools.site.recording import Recording

_MONTH = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
_DATE = re.compile(
    rf"(?P<long>\b[A-Z][a-z]{{2}} {_MONTH} +\d+ \d\d:\d\d:\d\d)(?P<year> \d{{4}})?"
    rf"|(?P<short>\b{_MONTH} +\d+ \d\d:\d\d)"
    r"|start \w{3} (?P<seat>\d+/\d+ \d+:\d\d)"
    r"|(?P<expiry>\b\d+-[a-z]{3}-\d{4})"
)
_EPOCH = re.compile(r"(?<=\|)[12]\d{9}(?=\|)")
_TIME_STAMP = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d")


def shift_dates(recording: Recording, shift: timedelta) -> Recording:
    # A job's begin time lies ahead of the recording.
    calendar = Calendar(recording.recorded_at + timedelta(days=30), recording.recorded_at.tzinfo)

    def shifted(match: re.Match[str]) -> str:
        if match["expiry"]:
            day = parse_expiry(match["expiry"])
            return f"{day + shift:%d-%b-%Y}".lower() if day else match[0]
        date = calendar.read(re.sub(r"\b(\d)/", r"0\1/", match[0]))
        return _written_like(match, date + shift) if date else match[0]

    moved = recording.model_copy(deep=True, update={"recorded_at": recording.recorded_at + shift})
    for command in moved.commands:
        command.stdout = _DATE.sub(shifted, command.stdout)
        if command.argv[0] in ("squeue", "sacct"):
            command.stdout = _EPOCH.sub(
                lambda match: str(int(match[0]) + int(shift.total_seconds())), command.stdout
            )
    for file in moved.files:
        file.mtime += shift

    def shifted_stamp(match: re.Match[str]) -> str:
        return (datetime.fromisoformat(match[0]) + shift).isoformat(timespec="seconds")

    moved.objects = json.loads(_TIME_STAMP.sub(shifted_stamp, json.dumps(moved.objects)))
    return moved


def _written_like(match: re.Match[str], date: datetime) -> str:
    if match["seat"]:
        return f"start {date:%a} {date.month}/{date.day} {date.hour}:{date:%M}"
    if match["short"]:
        return f"{date:%b %e %H:%M}"
    return f"{date:%a %b %e %H:%M:%S}" + (f" {date.year}" if match["year"] else "")
