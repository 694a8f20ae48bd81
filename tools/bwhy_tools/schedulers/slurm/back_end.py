"""Slurm's entry in the registry. What is large is imported on use, to keep the start quick."""

from collections.abc import Sequence

from bwhy_tools.base.settings import Settings
from bwhy_tools.schedulers import (
    BackEnd,
    Launcher,
    Request,
    Scheduler,
)
from bwhy_tools.schedulers.slurm.job_ids import (
    JOB_VARIABLES,
    is_slurms_alone,
    job_with,
    parse_job_id,
)
from bwhy_tools.schedulers.slurm.probe import withdraw
from bwhy_tools.site import Site


def _connect(site: Site, settings: Settings) -> Scheduler:
    from bwhy_tools.schedulers.slurm.scheduler import SlurmScheduler

    return SlurmScheduler(site, settings)


def _read_request(argv: Sequence[str]) -> Request | None:
    from bwhy_tools.schedulers.slurm.requests import read_request

    return read_request(argv)


SLURM = BackEnd(
    name="slurm",
    connect=_connect,
    id_pattern=r"[0-9]{1,10}[_+][0-9]+",
    is_own_id=is_slurms_alone,
    parse_id=parse_job_id,
    shown_by="squeue",
    proved_by="squeue",
    read_request=_read_request,
    launcher=Launcher("srun", withdraw),
    job_variables=JOB_VARIABLES,
    job_with=job_with,
)
