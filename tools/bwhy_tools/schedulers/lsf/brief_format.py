"""Reading `bjobs -UF` for a whole cluster: only the fields that a sweep needs, and quickly."""

import re
from functools import cache

from bwhy_tools.facts.job import WAITING, Job, Phase
from bwhy_tools.schedulers.lsf import long_format
from bwhy_tools.schedulers.lsf.long_format import Reading, field_value
from bwhy_tools.schedulers.lsf.long_layout import DATE, split_blocks
from bwhy_tools.schedulers.lsf.reasons import is_heading, read_conditions, read_pending_reasons
from bwhy_tools.schedulers.lsf.resources import read_request, reserves
from bwhy_tools.schedulers.lsf.values import NUMBER, PHASES, hosts_and_slots, seconds

_HEADER = (
    r" ?Job (?:Id )?<[^>]+>, (?>(?:Job Name <(.*?)>, )?User <([^<>\n]*)>, )"
    r"(?>.*?Status <(\w+)>, Queue <([^<>\n]*)>, )(?>(.*?)Command <)(?>(.*)>).*+"
)
_SUBMITTED = rf"\n({DATE}): (Submitted .*+)"
_STARTED = rf"\n({DATE}): (?:\[\d+\] )?[Ss]tarted [^<\n]*((?>(?:<[^<>\n]+> ?)+))(.*+)"
_USAGE = rf"\n({DATE}): Resource usage collected\.(.*(?:\n {{21}}.*)*)"
_OTHER_LINES = r"(?:\n.*+)*?"
# One match is quicker than four. The header is atomic, so a record that is cut short fails at once.
_RECORD = re.compile(
    f"(?>{_HEADER}){_SUBMITTED}(?:(?>{_OTHER_LINES}{_STARTED})(?:{_OTHER_LINES}{_USAGE})?)?"
)
_START = re.compile(_STARTED)
_CPU = re.compile(rf"time used is (?:(\d+:\d\d:\d\d)|({NUMBER}))")
_PIDS = re.compile(r"PIDs: *([0-9 ]+)")
_REASONS = re.compile(r"\n ?(?:PENDING|SUSPENDING) REASONS:(?:\n.+|\n(?=\n ?(?:Non-c|C)andidate))+")
_NO_RUN = [""] * 5


class BriefReader:
    """Thousands of jobs share their requests and reasons, so each is read once."""

    def __init__(self, reading: Reading):
        self._source, self._memory_unit = reading.source, reading.memory_unit
        self._now, self._date = reading.calendar.now, reading.calendar.read
        self._reasons = cache(_reasons)
        self._pending_reasons = cache(read_pending_reasons)
        self._reserves = cache(reserves)
        self._request = cache(read_request)
        self.unclear: list[str] = []  # the ids of jobs that need the full reader

    def read(self, text: str) -> list[Job]:
        jobs = []
        for job_id, block, alike in split_blocks(text):
            if (job := self._job(job_id, block)) is None:
                self.unclear += [job_id, *(other for other, _ in alike)]
                continue
            jobs.append(job)
            for other, name in alike:
                jobs.append(job._replace(id=other, name=name or job.name))
        return jobs

    def _job(self, job_id: str, block: str) -> Job | None:
        # In this order, since the match would try every imitation against every other.
        if _has_imitated_fields(block) or (record := _RECORD.match(block)) is None:
            return None
        name, user, state, queue, mode, command, submit_date, submission, *run = record.groups("")
        phase = PHASES.get(state, Phase.UNKNOWN)
        is_waiting = phase in WAITING
        # A job that waits again may still show its last run.
        start_date, placement, details, usage_date, figures = _NO_RUN if is_waiting else run
        usage_at = self._date(usage_date)
        started_at = self._date(start_date, usage_at)
        if not is_waiting and (started_at is None or _has_several_starts(block)):
            return None
        hosts, slots = hosts_and_slots(placement)
        run_seconds = max(0.0, (self._now - started_at).total_seconds()) if started_at else None
        resources = None
        if "Requested Resources" in submission:
            resources = field_value("Requested Resources", submission)
        # Only a reservation with a duration depends on the run time.
        may_lapse = resources and "duration" in resources
        stated = _REASONS.search(block) if phase is not Phase.RUNNING else None
        # Built in one step, since a copy of a job costs half as much as reading it.
        job = Job(
            job_id,
            user,
            state,
            phase,
            queue,
            self._source,
            self._now,
            name=name or command,
            command=command,
            interactive="Interactive" in mode,
            hosts=hosts,
            slots=slots or 1,
            cwd=details.partition("Execution CWD <")[2].partition(">")[0] or None,
            submitted_at=self._date(submit_date, started_at),
            submit_host=submission.partition("<")[2].partition(">")[0],
            started_at=started_at,
            run_seconds=run_seconds,
            usage_at=usage_at,
            cpu_seconds=_cpu_seconds(figures) if usage_date else None,
            pids=tuple(map(int, " ".join(_PIDS.findall(figures)).split())),
            resources=resources,
            reserves=self._reserves(resources, run_seconds if may_lapse else None),
            reasons=self._reasons(stated[0]) if stated else (),
        )
        return self._waiting(job, submission, block.partition("\n")[2]) if is_waiting else job

    def _waiting(self, job: Job, submission: str, events: str) -> Job:
        slots = long_format.requested_slots(submission)
        combined = long_format.combined_request(events) if "Combined:" in events else None
        request = self._request(combined or job.resources, self._memory_unit, slots)
        dependency = (
            field_value("Dependency Condition", submission) if "Depend" in submission else None
        )
        folder = submission.partition("CWD <")[2].partition(">")[0]
        return job._replace(
            cwd=folder if folder.startswith("/") else None,
            dependency=dependency,
            conditions=read_conditions(dependency) if dependency else (),
            slots=slots,
            asked_hosts=long_format.asked_hosts(submission),
            request=request,
            requested_mem_mb=request.total_memory(slots),
            reserves=self._reserves(request.text, None, slots),
            pending_reasons=self._pending_reasons(job.reasons, job.source),
            reasons=tuple(line for line in job.reasons if not is_heading(line)),
        )


def _has_imitated_fields(block: str) -> bool:
    """A name or a command may imitate the header's own fields."""
    header = block[: block.find("\n")]
    return header.count("Status <") > 1 or header.count("User <") > 1


def _has_several_starts(block: str) -> bool:
    return block.count("tarted ") > 1 and len(_START.findall(block)) > 1


def _cpu_seconds(figures: str) -> float | None:
    # Under one second of CPU, LSF leaves the sentence out.
    if (cpu := _CPU.search(figures)) is None:
        return 0.0
    return seconds(cpu[1]) if cpu[1] else float(cpu[2])


def _reasons(text: str) -> tuple[str, ...]:
    return long_format.stated_reasons([line.strip() for line in text.split("\n")])
