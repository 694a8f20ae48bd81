"""Reading a job from a row of `squeue --Format`, the one view in which no name can pass as a field.

JobArrayID JobID State   Reason exit_code tres-alloc                      STDOUT
6_2        9     RUNNING None   0:0       cpu=1,mem=100M,node=1,billing=1 /run/a_%A_%a.out
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime, timedelta, tzinfo
from functools import lru_cache
from operator import itemgetter

from bwhy_tools.facts.job import FINISHED, WAITING, Ending, Job, PendingReason, Phase, ReasonKind
from bwhy_tools.facts.request import Per, Request, Term, read_selection
from bwhy_tools.schedulers.slurm import output, reasons, values
from bwhy_tools.schedulers.slurm.rows import Row
from bwhy_tools.schedulers.slurm.values import given

COLUMNS = (
    "JobArrayID", "JobID", "ArrayJobId", "ArrayTaskId", "UserName", "State", "Reason", "Partition",
    "PriorityLong", "SubmitTime", "EligibleTime", "StartTime", "EndTime", "TimeUsed", "TimeLimit",
    "RestartCnt", "exit_code", "BatchFlag", "Requeue", "BatchHost", "NodeList", "ReqNodes",
    "NumNodes", "NumCPUs", "MinMemory", "tres-alloc", "Feature", "Licenses", "Dependency",
    "WorkDir", "STDOUT", "STDERR", "Command", "Name", "QOS", "Account", "Reservation",
    "tres-per-node", "tres-per-job", "AllocNodes", "AllocSID",
)  # fmt: skip
_ALL_BUT_IDS = itemgetter(*set(COLUMNS) - {"JobArrayID", "JobID", "ArrayTaskId"})
_REQUEST = itemgetter("tres-alloc", "MinMemory", "tres-per-node", "tres-per-job", "Feature")
_FEATURE = re.compile(r"[\w.:=-]+")
# Slurm makes a requeued job wait for its old credential to expire, and calls that a begin time.
_PAUSE_AFTER_REQUEUE = timedelta(seconds=125)


def read_jobs(
    rows: Iterable[Row], source: str, seen_at: datetime, zone: tzinfo | None
) -> Iterator[Job]:
    """An array's 100,000 waiting elements are read as one."""
    job, last_look = None, None
    for row in rows:
        look = _ALL_BUT_IDS(row) if "_" in row["JobArrayID"] else None
        # With aftercorr, each element waits for a job of its own.
        is_alike = look and look == last_look and "aftercorr" not in row["Dependency"]
        if job and job.phase in WAITING and is_alike:
            yield job._replace(id=row["JobArrayID"], raw_id=row["JobID"])
        else:
            job, last_look = _read_job(row, source, seen_at, zone), look
            yield job


def _read_job(row: Row, source: str, seen_at: datetime, zone: tzinfo | None) -> Job:
    state, reason = row["State"], given(row["Reason"])
    licenses, pending_reasons = _licenses_and_reasons(row["Licenses"], reason)
    phase = _phase(row, pending_reasons)
    nodes = values.count(row["NumNodes"].partition("-")[0]) or 1
    if phase in WAITING and row["RestartCnt"] != "0":
        row = _with_current_memory(row, nodes)
    asked = values.host_list(row["ReqNodes"])
    request = _request(*_REQUEST(row), nodes)
    job = Job(
        id=row["JobArrayID"],
        raw_id=row["JobID"],
        user=row["UserName"],
        state=state,
        phase=phase,
        queue=row["Partition"],
        source=source,
        seen_at=seen_at,
        name=row["Name"],
        command=given(row["Command"]) or "",
        interactive=row["BatchFlag"] == "0",
        may_requeue=row["Requeue"] == "1",
        is_part="+" in row["JobArrayID"],
        slots=values.count(row["NumCPUs"].partition("-")[0]) or 1,
        cwd=given(row["WorkDir"]),
        submitted_at=values.date(row["SubmitTime"], zone),
        run_limit_seconds=values.seconds(row["TimeLimit"]),
        resources=request.text,
        # Slurm adds other hosts to those that are named, if the job needs more.
        asked_hosts=asked if len(asked) >= nodes else (),
        request=request,
        submit_host=given(row["AllocNodes"]),
        submit_session=values.count(row["AllocSID"]),
        account=given(row["Account"]),
        qos=given(row["QOS"]),
        booking=given(row["Reservation"]),
        requested_mem_mb=_memory_per_host(row["tres-alloc"], row["MinMemory"], nodes, phase),
        request_may_be_limit=True,
        reserves=licenses,
        reasons=(reason,) if reason and phase not in FINISHED else (),
    )
    if phase in WAITING:
        return _waiting(job, row, pending_reasons, zone)
    job = with_output(_started(job, row, zone), row)
    if phase not in FINISHED:
        return job
    ended_at = values.date(row["EndTime"], zone)
    return ended(job._replace(ended_at=ended_at), reason, values.exit_status(row["exit_code"]))


def ended(job: Job, reason: str | None, status: values.Exit) -> Job:
    if job.phase is Phase.DONE:
        return job._replace(exit_code=status.code)
    ending = reasons.read_ending(job.state, reason, status.signal)
    # A job that was cancelled while it waited still has the reason for that wait.
    is_about_the_end = reason and (job.started_at or reason == "DependencyNeverSatisfied")
    return job._replace(
        exit_code=None if ending is Ending.COULD_NOT_WRITE else status.code or None,
        limits_are_stated=True,
        ending=ending,
        end_reason=f"{job.state} ({reason})" if is_about_the_end else job.state,
    )


@lru_cache(maxsize=4096)
def _licenses_and_reasons(
    text: str, reason: str | None
) -> tuple[Mapping[str, float], tuple[PendingReason, ...]]:
    licenses = reasons.read_licenses(given(text) or "")
    return licenses, reasons.read_pending_reasons(reason, tuple(licenses)) if reason else ()


def _phase(row: Row, pending_reasons: tuple[PendingReason, ...]) -> Phase:
    phase = values.PHASES.get(row["State"], Phase.UNKNOWN)
    if phase is Phase.PENDING and any(each.kind is ReasonKind.HOLD for each in pending_reasons):
        return Phase.HELD
    # `scontrol suspend` sets the priority to 0. Preemption and time slicing do not.
    if row["State"] == "SUSPENDED" and row["PriorityLong"] == "0":
        return Phase.SUSPENDED_BY_USER
    return phase


def _with_current_memory(row: Row, nodes: int) -> Row:
    """After a requeue, tres-alloc still shows what the last run was given."""
    request = values.amounts(row["tres-alloc"])
    least, total = values.megabytes(row["MinMemory"]), values.megabytes(request.get("mem", ""))
    cpus = values.count(request.get("cpu", "")) or 1
    if not least or total in (least * nodes, least * cpus):
        return row
    request["mem"] = f"{least * nodes:.0f}M"
    return Row(row | {"tres-alloc": ",".join(map("=".join, request.items()))})


@lru_cache(maxsize=4096)
def _request(
    allocated: str, least: str, per_node: str, per_job: str, features: str, nodes: int
) -> Request:
    # GRES are among the totals only where the site accounts for them.
    totals = values.amounts(allocated)
    counted = {name: values.count(amount) for name, amount in totals.items()}
    total_mb, least_mb = values.megabytes(totals.get("mem", "")), values.megabytes(least)
    is_per_cpu = bool(total_mb and least_mb and least_mb < total_mb / nodes)
    parts = (given(allocated) or "").split(",")
    parts = [part for part in parts if part and not part.startswith("billing=")]
    if "gres" not in allocated:
        parts += filter(given, (per_node, per_job))
    if constraint := given(features):
        parts.append(f"constraint={constraint}")
    return Request(
        text=",".join(parts) or None,
        selection=read_selection(constraint, _FEATURE, lambda name: Term(name[0], name[0]))
        if constraint
        else None,
        mem_mb=least_mb if is_per_cpu else total_mb / nodes if total_mb else None,
        mem_per=Per.CPU if is_per_cpu else Per.HOST,
        least_hosts=nodes,
        is_spread_unsaid=True,
        devices=values.devices(per_node),
        devices_in_all=values.devices(per_job)
        | {name[5:]: amount for name, amount in counted.items() if name[:5] == "gres/" and amount},
    )


@lru_cache(maxsize=4096)
def _memory_per_host(allocated: str, least: str, nodes: int, phase: Phase) -> float | None:
    total = values.megabytes(values.amounts(allocated).get("mem", ""))
    if not total:
        return None
    # A request for each CPU may yet be spread over more hosts than Slurm now guesses.
    is_per_host = values.megabytes(least) == total / nodes
    return total / nodes if is_per_host or phase not in WAITING else None


def _waiting(
    job: Job, row: Row, pending_reasons: tuple[PendingReason, ...], zone: tzinfo | None
) -> Job:
    eligible_at = values.date(row["EligibleTime"], zone)
    begin_at = eligible_at if eligible_at and eligible_at > job.seen_at else None
    was_requeued = row["RestartCnt"] != "0" and job.reasons == ("BeginTime",)
    if was_requeued and (begin_at is None or begin_at - job.seen_at <= _PAUSE_AFTER_REQUEUE):
        pending_reasons, begin_at = (PendingReason(ReasonKind.REQUEUED, "BeginTime"),), None
    dependency = given(row["Dependency"])
    index = given(row["ArrayTaskId"])
    return job._replace(
        pending_reasons=pending_reasons,
        begin_at=begin_at,
        priority=values.count(row["PriorityLong"]),
        estimated_start=values.date(row["StartTime"], zone),
        has_run_before=row["RestartCnt"] != "0",
        last_host=given(row["BatchHost"]),
        dependency=dependency,
        conditions=reasons.read_conditions(dependency, index, job.name) if dependency else (),
    )


def _started(job: Job, row: Row, zone: tzinfo | None) -> Job:
    hosts = values.host_list(row["NodeList"])
    # A job that was cancelled while it waited is given a start time all the same.
    if not hosts:
        return job
    if row["BatchHost"] in hosts[1:]:
        hosts = tuple(dict.fromkeys((row["BatchHost"], *hosts)))
    return job._replace(
        hosts=hosts,
        started_at=values.date(row["StartTime"], zone),
        run_seconds=values.seconds(row["TimeUsed"]),
    )


def with_output(job: Job, row: Row) -> Job:
    if job.interactive or job.cwd is None or not job.hosts:
        return job
    index = given(row["ArrayTaskId"])
    default = "slurm-%j.out" if index is None else "slurm-%A_%a.out"
    # For a job with no name of its own, Slurm 22.05 prints this one, even in an array.
    unnamed = f"{job.cwd.rstrip('/')}/slurm-{row['JobID']}.out"
    stdout, stderr = (
        None if row[column] == unnamed else given(row[column]) for column in ("STDOUT", "STDERR")
    )
    stdout = stdout or default
    symbols = {
        "%": "%",
        "A": row["ArrayJobId"],
        "j": row["JobID"],
        "J": row["JobID"],
        "N": job.hosts[0].partition(".")[0],
        "n": "0",
        "t": "0",
        "u": job.user,
        "x": job.name,
    }
    if row["RestartCnt"]:
        symbols["r"] = row["RestartCnt"]
    if index is not None:
        symbols |= {"a": index, "b": index[-1]}
    patterns = [stdout] if stderr in (None, stdout) else [stdout, stderr or ""]
    paths = [output.output_path(pattern, job.cwd, symbols) for pattern in patterns]
    output_file, error_file = (None if path == "/dev/null" else path for path in [*paths, None][:2])
    return job._replace(
        output_file=output_file,
        error_file=error_file,
        output_is_own=all(output.names_one_job(each, index is not None) for each in patterns),
        output_name_pattern=output.name_pattern(stdout),
    )
