"""Reading `sacct`, which knows ended steps, who cancelled a job, and jobs that squeue has lost.

JobID   JobIDRaw State             ExitCode TotalCPU  MaxRSS
7       7        CANCELLED by 1000 0:0      00:03.120
7.batch 7.batch  CANCELLED         0:15     00:03.120 10862592
"""

import re
from datetime import datetime, tzinfo

from bwhy_tools.facts.job import FINISHED, Job, Phase
from bwhy_tools.facts.job_sets import read_spans
from bwhy_tools.schedulers.slurm import output, usage, values
from bwhy_tools.schedulers.slurm.job_rows import ended, with_output
from bwhy_tools.schedulers.slurm.rows import Row

COLUMNS = (
    "JobID", "JobIDRaw", "User", "UID", "State", "Partition", "Submit", "Start", "End", "Elapsed",
    "Timelimit", "ExitCode", "NodeList", "NCPUS", "ReqTRES", "TotalCPU", "MaxRSS", "WorkDir",
    "JobName",
)  # fmt: skip
# sacct has these from Slurm 24.05.
FILE_COLUMNS = ("StdOut", "StdErr")


def with_records(jobs: list[Job], rows: list[Row]) -> list[Job]:
    steps = usage.ended_steps(rows)
    cancellers = {row["JobIDRaw"]: _canceller(row) for row in rows}
    measured = [usage.with_usage(job, [], steps.get(job.raw_id, [])) for job in jobs]
    return [job._replace(killed_by=cancellers.get(job.raw_id)) for job in measured]


def ids_in(job_id: str) -> list[str]:
    """Elements that never started share one record, such as 7_[2-9,12%4] or 7_[1-9:2]."""
    shared = re.fullmatch(r"([0-9]+)_\[([0-9,:-]+)(?:%[0-9]+)?\]", job_id)
    if shared is None:
        return [job_id]
    return [f"{shared[1]}_{index}" for span in read_spans(shared[2]) for index in span]


def _canceller(row: Row) -> str | None:
    match = re.fullmatch(r"CANCELLED by ([0-9]+)", row["State"])
    if match is None:
        return None
    return {"0": "root", row["UID"]: row["User"]}.get(match[1], f"uid {match[1]}")


def _as_squeue_has_it(row: Row) -> Row:
    """Give the columns that the names of its files depend on."""
    array, _, index = row["JobID"].partition("_")
    return Row(
        JobID=row["JobIDRaw"],
        ArrayJobId=array if index else row["JobIDRaw"],
        ArrayTaskId=index,
        STDOUT=row["StdOut"],
        STDERR=row["StdErr"],
    )


def forgotten_job(row: Row, source: str, seen_at: datetime, zone: tzinfo | None) -> Job:
    state = row["State"].partition(" ")[0]
    phase = values.PHASES.get(state, Phase.UNKNOWN)
    hosts, cwd = values.host_list(row["NodeList"]), values.given(row["WorkDir"])
    asked = values.amounts(row["ReqTRES"])
    memory = values.megabytes(asked.get("mem", ""))
    licenses = {
        name[8:]: values.count(n) or 1 for name, n in asked.items() if name[:8] == "license/"
    }
    job = Job(
        id=row["JobID"],
        raw_id=row["JobIDRaw"],
        user=row["User"],
        state=state,
        # The controller has lost this job, so a record that says it still runs is stale.
        phase=phase if phase in FINISHED else Phase.UNKNOWN,
        queue=row["Partition"],
        source=source,
        seen_at=seen_at,
        name=row["JobName"],
        hosts=hosts,
        slots=values.count(row["NCPUS"]) or 1,
        cwd=cwd,
        # Older records have no file names. A file with the default one can only be this job's.
        output_file=cwd and output.output_path("slurm-%j.out", cwd, {"j": row["JobID"]}),
        output_is_own=True,
        # Which jobs ran beside it is no longer known.
        shares_folder=True,
        output_name_pattern=output.name_pattern(""),
        submitted_at=values.date(row["Submit"], zone),
        started_at=values.date(row["Start"], zone) if hosts else None,
        ended_at=values.date(row["End"], zone),
        run_seconds=values.seconds(row["Elapsed"]) if hosts else None,
        run_limit_seconds=values.seconds(row["Timelimit"]),
        resources=values.given(re.sub(r"billing=\d+,?", "", row["ReqTRES"])),
        requested_mem_mb=memory and memory / max(1, len(hosts)),
        reserves=licenses,
        forgotten=True,
    )
    if values.given(row["StdOut"]) or values.given(row["StdErr"]):
        job = with_output(job, _as_squeue_has_it(row))
    if phase not in FINISHED:
        return job
    status = values.exit_status(row["ExitCode"])
    # sacct 22.05 takes 128 off a higher code, so a script's 139 reads as 11.
    other_code = status.code + 128 if status.code and status.code < 128 else None
    return ended(job._replace(other_exit_code=other_code), None, status)
