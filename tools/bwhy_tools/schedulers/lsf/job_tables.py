"""Reading lists of jobs: `bjobs -w`, and IBM's `bjobs -o FIELDS -json`."""

import json
import re

from bwhy_tools.facts.job import WAITING, Job, Phase
from bwhy_tools.schedulers.lsf.values import PHASES, Calendar, hosts_and_slots, megabytes, seconds

JSON_FIELDS = (
    "jobid jobindex user stat queue from_host exec_host job_name submit_time start_time "
    "run_time cpu_used mem max_mem"
)

# JOBID USER  STAT QUEUE   FROM_HOST EXEC_HOST     JOB_NAME      SUBMIT_TIME
# 16    bob   RUN  normal  login01   cmp001:cmp001 cosim run[2]  Dec 26 00:42
_ROW = re.compile(r" ?(\d{1,18})(\[\d+\])? +(\S+) +([A-Z]+) +(\S+) +(\S+)( .*)")
_INDEX = re.compile(r"\[[1-9]\d*\]$")
_SUBMIT_TIME = re.compile(r" ([A-Z][a-z]{2} +\d\d? \d\d:\d\d(?::\d\d)?(?: \d{4})?)$")
# Wider than any padding after a host name, so the EXEC_HOST column is blank.
_BLANK_COLUMN = " " * 13


def parse_job_table(text: str, source: str, calendar: Calendar) -> list[Job]:
    rows = (_ROW.fullmatch(line.rstrip()) for line in text.split("\n"))
    return [_job_from_row(row, source, calendar) for row in rows if row]


def _job_from_row(row: re.Match[str], source: str, calendar: Calendar) -> Job:
    number, index, user, state, queue, submit_host, rest = row.groups("")
    phase = PHASES.get(state, Phase.UNKNOWN)
    rest, *submitted = _SUBMIT_TIME.split(rest)
    exec_host, _, name = rest.strip().partition(" ")
    if exec_host != "-" and (phase in WAITING or rest.startswith(_BLANK_COLUMN)):
        exec_host, name = "-", rest
    name = name.strip()
    hosts, slots = hosts_and_slots(exec_host)
    # A table gives an element's index only at the end of its name.
    if not index and (in_name := _INDEX.search(name)):
        index = in_name[0]
    return Job(
        id=number + index,
        user=user,
        state=state,
        phase=phase,
        queue=queue,
        source=source,
        seen_at=calendar.now,
        name=name,
        hosts=hosts,
        slots=slots or 1,
        submit_host=submit_host,
        submitted_at=calendar.read(submitted[0]) if submitted else None,
    )


def parse_job_json(text: str, source: str, calendar: Calendar) -> list[Job] | None:
    """Return None if the text is not LSF's JSON. Notices may stand before and after it."""
    try:
        document, _ = json.JSONDecoder(strict=False).raw_decode(text, text.index("{"))
        records = [
            {name: str(value) for name, value in record.items()} for record in document["RECORDS"]
        ]
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        return None
    return [_job_from_json(record, source, calendar) for record in records if "STAT" in record]


def _job_from_json(record: dict[str, str], source: str, calendar: Calendar) -> Job:
    index = record.get("JOBINDEX", "0")
    phase = PHASES.get(record["STAT"], Phase.UNKNOWN)
    hosts, slots = hosts_and_slots(record.get("EXEC_HOST", ""))
    cpu_seconds = seconds(record.get("CPU_USED"))
    mem_mb, max_mem_mb = megabytes(record.get("MEM")), megabytes(record.get("MAX_MEM"))
    if not cpu_seconds and "CPU_USED" in record and phase is Phase.RUNNING:
        # A job with no memory either has not been measured, as on another cluster.
        cpu_seconds = 0.0 if mem_mb or max_mem_mb else None
    started_at = calendar.read(record.get("START_TIME", ""))
    return Job(
        id=record.get("JOBID", "") + ("" if index in ("0", "") else f"[{index}]"),
        user=record.get("USER", ""),
        state=record["STAT"],
        phase=phase,
        queue=record.get("QUEUE", ""),
        source=source,
        seen_at=calendar.now,
        name=record.get("JOB_NAME", ""),
        hosts=hosts,
        slots=slots or 1,
        submitted_at=calendar.read(record.get("SUBMIT_TIME", ""), started_at),
        submit_host=record.get("FROM_HOST"),
        started_at=started_at,
        run_seconds=None if phase in WAITING else seconds(record.get("RUN_TIME")),
        cpu_seconds=cpu_seconds,
        mem_mb=mem_mb,
        max_mem_mb=max_mem_mb,
    )
