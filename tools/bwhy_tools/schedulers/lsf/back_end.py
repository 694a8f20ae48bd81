"""LSF's entry in the registry. What is large is imported on use, to keep the start quick."""

from collections.abc import Sequence

from bwhy_tools.base.settings import Settings
from bwhy_tools.schedulers import (
    BackEnd,
    Launcher,
    Request,
    Scheduler,
)
from bwhy_tools.schedulers.lsf.environment import LSF_ENV
from bwhy_tools.schedulers.lsf.job_ids import JOB_VARIABLES, job_with, parse_job_id
from bwhy_tools.schedulers.lsf.probe import withdraw
from bwhy_tools.site import Site


def _connect(site: Site, settings: Settings) -> Scheduler:
    from bwhy_tools.schedulers.lsf.scheduler import LsfScheduler

    return LsfScheduler(site, settings)


def _read_request(argv: Sequence[str]) -> Request | None:
    from bwhy_tools.schedulers.lsf.requests import read_request

    return read_request(argv)


LSF = BackEnd(
    name="lsf",
    connect=_connect,
    id_pattern=r"[0-9]{1,10}(?:\[[0-9]+\])?",
    is_own_id=lambda typed: False,
    parse_id=parse_job_id,
    shown_by="bjobs",
    # Slurm can be installed with imitations of bjobs and bsub.
    proved_by="bqueues",
    read_request=_read_request,
    launcher=Launcher("bsub", withdraw),
    job_variables=JOB_VARIABLES,
    job_with=job_with,
    query_env=LSF_ENV,
    public_file=lambda env: f"{env.get('LSF_ENVDIR', '/etc')}/lsf.conf",
)
