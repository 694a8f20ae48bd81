"""Reading jobs out of `bjobs -UF`, `bjobs -l` and `bhist -l`."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cache

from bwhy_tools.facts.job import FINISHED, SUSPENDED, WAITING, Job, Phase
from bwhy_tools.schedulers.lsf.job_ids import split_job_id
from bwhy_tools.schedulers.lsf.long_layout import DATE, Event, Record, split_records
from bwhy_tools.schedulers.lsf.reasons import (
    ENDINGS_BY_CODE,
    is_heading,
    read_conditions,
    read_ending,
    read_pending_reasons,
)
from bwhy_tools.schedulers.lsf.resources import read_request, reserves
from bwhy_tools.schedulers.lsf.run_events import Run
from bwhy_tools.schedulers.lsf.values import NUMBER, PHASES, Calendar, megabytes, parse_limits

_OWNER = re.compile(r", ?User ?<([^<>]*)>,(?= ?(?:Project|User ?Group|Status) ?<)")
_COMMAND = re.compile(r", ?Command ?<")
_AFTER_COMMAND = re.compile(r"(?<=>), ?(?:Share ?group ?charged|Job ?Description|Esub) ?<")
# A value may hold ">", so it ends only where another field or the line does.
_FIELD_END = re.compile(r">(?=, ?[A-Za-z0-9]|;|[,.]? ?$)")
_ESTIMATE = re.compile(r"Job ?will ?start ?no ?sooner")
_REASON_TITLES = ("PENDING REASONS:", "SUSPENDING REASONS:")
_SIZE = rf"({NUMBER} ?[KMGTP]bytes)"


@dataclass(frozen=True)
class Reading:
    """What the text does not say itself."""

    source: str
    calendar: Calendar
    memory_unit: str = "MB"  # of a bare number in rusage[mem=]
    homes: Mapping[str, str] = field(default_factory=dict)
    # The same jobs from a table, where no name or command can imitate a field.
    listed: Mapping[str, Job] = field(default_factory=dict)


def imitated_headers(text: str) -> list[str]:
    """List the jobs whose name or command holds text that reads like the header's own fields."""
    return [
        record.job_id for record in split_records(text) if len(_OWNER.findall(record.header)) > 1
    ]


def parse_jobs(text: str, reading: Reading) -> list[Job]:
    return [job for record in split_records(text) for job in _parse_record(record, reading)]


@cache
def _field_pattern(label: str) -> re.Pattern[str]:
    return re.compile(label.replace(" ", " ?") + " ?<")


def field_value(label: str, text: str) -> str | None:
    start = _field_pattern(label).search(text)
    end = _FIELD_END.search(text, start.end()) if start else None
    return text[start.end() : end.start()] if start and end else None


def _split_header(record: Record, listed: Job | None) -> tuple[str, str, str, str] | None:
    """Return the name, the user, the fields between user and command, and the command."""
    owners = list(_OWNER.finditer(record.header))
    if listed:
        owners = [owner for owner in owners if owner[1] == listed.user] or owners
    if not owners:
        return None
    name = field_value("Job Name", record.header[: owners[0].start()]) or ""
    middle, *rest = _COMMAND.split(record.header[owners[0].end() - 1 :], maxsplit=1)
    command = _AFTER_COMMAND.split(rest[0])[0] if rest else ""
    return name, owners[0][1], middle, command.removesuffix(">")


def _parse_record(record: Record, reading: Reading) -> Iterator[Job]:
    listed = reading.listed.get(record.job_id)
    header = _split_header(record, listed)
    if header is None:
        return
    name, user, middle, command = header
    # This one event is dated ahead.
    estimates = [event for event in record.events if _ESTIMATE.match(event.text)]
    run = Run([event for event in record.events if event not in estimates], reading.calendar)
    state = listed.state if listed else field_value("Status", middle) or run.state()
    phase = PHASES.get(state, Phase.UNKNOWN)
    submission = record.events[0].text if record.events else ""
    stated_home = re.search(r"execution ?home ?<([^<>,]+)", run.text, re.I)
    home = stated_home[1] if stated_home else reading.homes.get(user)
    cwd = _working_folder(run.text, submission, home)
    output = field_value(r"Output File(?: \(overwrite\))?", submission)
    error = field_value(r"Error File(?: \(overwrite\))?", submission)
    resources = field_value("Requested Resources", submission)
    limits = parse_limits(record.other_lines)
    hosts, slots = run.hosts_and_slots()
    tables = "\n".join(record.other_lines)
    ended_at = run.ended_at if phase in FINISHED else None
    end_reason = run.end_reason() if phase in FINISHED else None
    exit_code = run.exit_code() if phase in FINISHED else None
    dependency = field_value("Dependency Condition", submission)
    reasons = stated_reasons(record.other_lines)
    run_seconds = run.seconds(record, until=ended_at or reading.calendar.now)
    slots = slots or requested_slots(submission)
    request = read_request(combined_request(tables) or resources, reading.memory_unit, slots)
    job = Job(
        id=record.job_id,
        user=listed.user if listed else user,
        state=state,
        phase=phase,
        queue=listed.queue if listed else _queue(middle, record.events),
        source=reading.source,
        seen_at=reading.calendar.now,
        name=name or command,
        command=command,
        interactive="Interactive" in middle,
        hosts=hosts,
        slots=slots,
        cwd=cwd,
        home=home,
        spool_folder=home and posixpath.join(home, ".lsbatch"),
        output_name_pattern=_name_pattern(output, error),
        submitted_at=run.submitted_at,
        started_at=run.started_at,
        suspended_at=run.date_of("Suspended") if phase in SUSPENDED else None,
        ended_at=ended_at,
        run_seconds=run_seconds,
        usage_at=run.date_of("Resource usage collected"),
        cpu_seconds=run.cpu_seconds(phase),
        mem_mb=_size_after(r"(?<![A-Z] )\bMEM: *", run.text),
        max_mem_mb=_size_after("MAX MEM: *", tables),
        pids=run.numbers_after("PIDs"),
        process_groups=run.numbers_after("PGID"),
        resources=resources,
        asked_hosts=asked_hosts(submission),
        requested_mem_mb=request.total_memory(slots),
        mem_limit_mb=limits.get("MEMLIMIT"),
        run_limit_seconds=limits.get("RUNLIMIT"),
        cpu_limit_seconds=limits.get("CPULIMIT"),
        request=request,
        reserves=reserves(request.text, run_seconds, slots),
        submit_host=field_value("Submitted from host", submission),
        begin_at=_ahead(field_value("Specified Start Time", submission), reading.calendar),
        estimated_start=_estimated_start(record, estimates, reading.calendar),
        dependency=dependency,
        conditions=read_conditions(dependency),
        pending_reasons=read_pending_reasons(reasons, reading.source) if phase in WAITING else (),
        reasons=tuple(line for line in reasons if not is_heading(line)),
        exit_code=exit_code,
        suggested_ending=ENDINGS_BY_CODE.get(exit_code),
        end_reason=end_reason,
        ending=read_ending(end_reason),
        killed_by=run.killed_by() if phase is Phase.FAILED else None,
    )
    for job_id, own_name in [(record.job_id, None), *record.alike]:
        number, index = split_job_id(job_id)
        yield job._replace(
            id=job_id,
            name=own_name or job.name,
            command_variables={"LSB_JOBID": number, "LSB_JOBINDEX": index or "0"},
            output_file=_output_path(output, cwd, number, index, ".out"),
            error_file=_output_path(error, cwd, number, index, ".err"),
        )


def _queue(middle: str, events: list[Event]) -> str:
    """bhist names the queue only where the job was submitted or switched."""
    named = [re.search(r"to ?Queue ?<([^<>]+)>", event.text) for event in reversed(events)]
    return field_value("Queue", middle) or next((match[1] for match in named if match), "")


def requested_slots(submission: str) -> int:
    match = re.search(r", ?(\d{1,9})(?:-\d+)? ?(?:Processors ?Requested|Task\(s\))", submission)
    return int(match[1]) if match else 1


def asked_hosts(submission: str) -> tuple[str, ...]:
    match = re.search(r"Specified ?Hosts ?((?:<[^<>]+>(?:, ?)?)+)", submission)
    # "<big+2>" ranks a host, and "<first!>" puts it first.
    return tuple(re.findall(r"<([^<>+!]+)", match[1])) if match else ()


def _working_folder(run: str, submission: str, home: str | None) -> str | None:
    folder = (
        field_value("Execution CWD", run)
        or field_value("Specified CWD", submission)
        or field_value("CWD", submission)
    )
    if folder is None:
        return None
    if not folder.startswith("/"):
        if home is None:
            return None
        folder = posixpath.join(home, folder.removeprefix("$HOME").lstrip("/"))
    return posixpath.normpath(folder)


def _output_path(
    pattern: str | None, cwd: str | None, number: str, index: str | None, suffix: str
) -> str | None:
    if not pattern or pattern == "/dev/null":
        return None
    path = pattern.replace("%J", number).replace("%I", index or "0")
    if path.endswith("/"):
        path += (f"{number}.{index}" if index else number) + suffix
    if not path.startswith("/") and cwd is None:
        return None
    return posixpath.normpath(posixpath.join(cwd or "/", path))


def _name_pattern(*paths: str | None) -> str | None:
    names = [posixpath.basename(path) for path in paths if path and re.search("%[JI]", path)]
    # Numbers with only digits between them count as one, or matching would try every split.
    numbers = r"%[JI](?:\d*%[JI])*"
    return "|".join(re.sub(numbers, r"\\d+", re.escape(name)) for name in names) or None


def _size_after(label: str, text: str) -> float | None:
    match = re.search(label + _SIZE, text)
    return megabytes(match[1]) if match else None


def combined_request(tables: str) -> str | None:
    """Read the job's requirement as merged with its queue's and its application's."""
    found = re.search(r"^ ?Combined: *+(.*\S)", tables, re.M)
    return found[1] if found and found[1] != "-" else None


def _ahead(text: str | None, calendar: Calendar) -> datetime | None:
    if not text:
        return None
    # This date lies ahead, where every other lies behind.
    return Calendar(calendar.now + timedelta(days=300), calendar.zone).read(text)


def _estimated_start(record: Record, events: list[Event], calendar: Calendar) -> datetime | None:
    """The simulator's section may also date the simulation itself, and the job's end."""
    dates = [_ahead(date, calendar) for date in re.findall(DATE, "\n".join(record.estimation))]
    simulated = min((date for date in dates if date and date > calendar.now), default=None)
    return simulated or (_ahead(events[-1].date, calendar) if events else None)


def stated_reasons(lines: list[str]) -> tuple[str, ...]:
    """A blank line ends the list, unless another of its headings follows."""
    titles = (at for at, line in enumerate(lines) if line in _REASON_TITLES)
    reasons, is_after_blank = [], False
    for line in lines[next(titles, len(lines)) + 1 :]:
        if (
            line.isupper()
            or line.startswith("---")
            or (line and is_after_blank and not is_heading(line))
        ):
            break
        is_after_blank = not line
        if line:
            reasons.append(" ".join(line.rstrip(";").split()))
    return tuple(reasons)
