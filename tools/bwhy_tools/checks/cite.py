"""Proofs that several checks cite."""

import posixpath
import re

from bwhy_tools.base.wording import duration, say, size
from bwhy_tools.checks.activity import Activity
from bwhy_tools.checks.finding import Proof
from bwhy_tools.checks.readings import Readings
from bwhy_tools.facts.host import Host
from bwhy_tools.facts.job import Job
from bwhy_tools.logs.reading import LogReading
from bwhy_tools.node.ps import Disk


def usage(job: Job) -> Proof:
    text = say(
        "fact.usage_unknown" if job.cpu_seconds is None else "fact.usage",
        cpu=duration(job.cpu_seconds),
        run=duration(job.run_seconds),
        idle=job.idle_factor,
    )
    return Proof(text, job.usage_source or job.source, is_detail=True)


def peak_memory(job: Job) -> list[Proof]:
    asked = job.memory_ceiling_mb or job.requested_mem_mb
    if not (job.max_mem_mb and asked):
        return []
    key = "failure.peak_with_cache" if job.peak_may_be_cache else "failure.peak"
    text = say(key, used=size(job.max_mem_mb), asked=size(asked))
    return [Proof(text, job.usage_source or job.source)]


def cpu(job: Job, activity: Activity) -> list[Proof]:
    return [activity.proof, usage(job)] if activity.proof else [usage(job)]


def log_line(reading: LogReading, line: str, repeats: int = 1) -> Proof:
    key = "fact.log_repeats" if repeats > 1 else "fact.log_says"
    text = say(key, log=reading.log.name, line=line, times=repeats)
    if reading.age_seconds is not None:
        text = say("fact.with_age", fact=text, age=duration(reading.age_seconds))
    return Proof(text, reading.log.source)


def last_output(readings: Readings) -> list[Proof]:
    written = [reading for reading in readings.logs if reading.lines]
    if not written and readings.output_is_missing:
        return []
    if not written:
        return [Proof(say("fact.no_output"), log.log.source) for log in readings.logs[:1]]
    newest = min(written, key=lambda log: (log.age_seconds is None, log.age_seconds))
    return [log_line(newest, newest.lines[-1])]


def host_load(host: Host, source: str) -> Proof:
    text = say(
        "fact.host_load_alone" if host.cpu_percent is None else "fact.host_load",
        host=host.name,
        load=None if host.load is None else f"{host.load:g}",
        cores=host.cores,
        cpu=None if host.cpu_percent is None else f"{host.cpu_percent:g}",
    )
    return Proof(text, source)


def host_memory(host: Host, source: str) -> Proof:
    text = say(
        "fact.host_memory_alone" if host.paging_rate is None else "fact.host_memory",
        host=host.name,
        free=size(host.free_mem_mb),
        total=size(host.total_mem_mb),
        paging=None if host.paging_rate is None else f"{host.paging_rate:g}",
    )
    return Proof(text, source)


def disk_space(disk: Disk) -> Proof:
    text = say(
        "fact.disk",
        mount=disk.mount,
        percent=disk.used_percent,
        free=size(disk.free_mb),
        total=size(disk.total_mb),
    )
    return Proof(text, disk.source)


def core_file(readings: Readings) -> list[Proof]:
    for entry in readings.files:
        if re.fullmatch(r"core(\.[\w.-]*\d)?", posixpath.basename(entry.path)):
            text = say("fact.core_file", path=entry.path, size=size(entry.size / 2**20))
            return [Proof(text, entry.path)]
    return []
