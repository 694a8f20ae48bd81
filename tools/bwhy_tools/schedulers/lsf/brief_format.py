"""Reading `bjobs -UF` for a whole cluster: only the fields that a sweep needs, and quickly."""

import re
from datetime import datetime
from functools import cache

from bwhy_tools.facts.job import WAITING, Job, Phase
from bwhy_tools.schedulers.lsf import long_format
from bwhy_tools.schedulers.lsf.long_format import Reading, field_value
from bwhy_tools.schedulers.lsf.long_layout import DATE, split_blocks
from bwhy_tools.schedulers.lsf.reasons import is_heading, read_pending_reasons
from bwhy_tools.schedulers.lsf.resources import read_request, reserves
from bwhy_tools.schedulers.lsf.values import NUMBER, PHASES, hosts_and_slots, seconds

_HEADER = re.compile(
    r" ?Job (?:Id )?<[^>]+>, (?:Job Name <(?P<name>.*?)>, )?User <(?P<user>[^<>]*)>, .*?"
    r"Status <(?P<state>\w+)>, Queue <(?P<queue>[^<>]*)>, (?>(?P<mode>.*?)Command <)"
    r"(?P<command>.*)>"
)
_SUBMITTED = re.compile(rf"({DATE}): (Submitted .*)")
_STARTED = re.compile(rf"\n({DATE}): (?:\[\d+\] )?[Ss]tarted [^<\n]*((?:<[^<>\n]+> ?)+)(.*)")
_USAGE = re.compile(rf"\n({DATE}): Resource usage collected\.(.*(?:\n {{21}}.*)*)")
_CPU = re.compile(rf"time used is (\d+:\d\d:\d\d|{NUMBER})")
_PIDS = re.compile(r"PIDs: *([0-9 ]+)")
_REASONS = re.compile(r"\n ?(?:PENDING|SUSPENDING) REASONS:(?:\n.+|\n(?=\n ?(?:Non-c|C)andidate))+")


class BriefReader:
    """Thousands of jobs share their dates, hosts and reasons, so each is read once."""

    def __init__(self, reading: Reading):
        self._reading = reading
        self._readings = cache(reading.calendar.readings)
        self._placement = cache(_placement)
        self._reasons = cache(_reasons)
        self._pending_reasons = cache(read_pending_reasons)
        self._reserves = cache(reserves)
        self.unclear: list[str] = []  # the ids of jobs that need the full reader

    def read(self, text: str) -> list[Job]:
        jobs = []
        for job_id, block in split_blocks(text):
            if job := self._job(job_id, block):
                jobs.append(job)
            else:
                self.unclear.append(job_id)
        return jobs

    def _date(self, text: str, before: datetime | None = None) -> datetime | None:
        return self._reading.calendar.latest(self._readings(text), before)

    def _job(self, job_id: str, block: str) -> Job | None:
        first_line, _, events = block.partition("\n")
        # A name or a command may imitate the header's own fields.
        if first_line.count("Status <") > 1 or first_line.count("User <") > 1:
            return None
        header, submitted = _HEADER.match(first_line), _SUBMITTED.match(events)
        if header is None or submitted is None:
            return None
        phase = PHASES.get(header["state"], Phase.UNKNOWN)
        submission = submitted[2]
        resources = None
        if "Requested Resources" in submission:
            resources = field_value("Requested Resources", submission)
        stated = _REASONS.search(events) if phase is not Phase.RUNNING else None
        reasons = self._reasons(stated[0]) if stated else ()
        job = Job(
            id=job_id,
            user=header["user"],
            state=header["state"],
            phase=phase,
            queue=header["queue"],
            source=self._reading.source,
            seen_at=self._reading.calendar.now,
            name=header["name"] or header["command"],
            command=header["command"],
            interactive="Interactive" in header["mode"],
            submitted_at=self._date(submitted[1]),
            resources=resources,
            reserves=self._reserves(resources),
            reasons=reasons,
        )
        if phase in WAITING:
            return self._waiting(job, submission, events)
        return self._running(job, events, submitted[1])

    def _waiting(self, job: Job, submission: str, events: str) -> Job:
        slots = long_format.requested_slots(submission)
        combined = long_format.combined_request(events) if "Combined:" in events else None
        request = read_request(combined or job.resources, self._reading.memory_unit, slots)
        return job._replace(
            slots=slots,
            asked_hosts=long_format.asked_hosts(submission),
            request=request,
            requested_mem_mb=request.total_memory(slots),
            reserves=self._reserves(request.text, None, slots),
            pending_reasons=self._pending_reasons(job.reasons, job.source),
            reasons=tuple(line for line in job.reasons if not is_heading(line)),
        )

    def _running(self, job: Job, events: str, submitted: str) -> Job | None:
        starts = list(_STARTED.finditer(events))
        if len(starts) != 1:
            return None
        hosts, slots = self._placement(starts[0][2])
        folder = starts[0][3].partition("Execution CWD <")[2].partition(">")[0]
        usage = _USAGE.search(events, starts[0].end())
        usage_at = self._date(usage[1]) if usage else None
        if not (started_at := self._date(starts[0][1], usage_at)):
            return None
        figures = usage[2] if usage else ""
        cpu = _CPU.search(figures)
        run_seconds = max(0.0, (job.seen_at - started_at).total_seconds())
        return job._replace(
            reserves=reserves(job.resources, run_seconds) if job.reserves else job.reserves,
            hosts=hosts,
            slots=slots or 1,
            cwd=folder or None,
            submitted_at=self._date(submitted, started_at),
            started_at=started_at,
            run_seconds=run_seconds,
            usage_at=usage_at,
            # Under one second of CPU, LSF leaves the sentence out.
            cpu_seconds=seconds(cpu[1]) if cpu else 0.0,
            pids=tuple(int(pid) for run in _PIDS.findall(figures) for pid in run.split()),
        )


def _placement(text: str) -> tuple[tuple[str, ...], int]:
    return hosts_and_slots(re.findall(r"<([^<>]+)>", text))


def _reasons(text: str) -> tuple[str, ...]:
    return long_format.stated_reasons([line.strip() for line in text.split("\n")])
