"""Choosing the scheduler that this site has. Shared code reaches a back end only from here."""

from collections.abc import Sequence
from functools import cached_property

from bwhy_tools.base.errors import BwhyError
from bwhy_tools.base.settings import Settings
from bwhy_tools.base.wording import say
from bwhy_tools.schedulers import BatchScheduler, JobChange, Scheduler, Submission
from bwhy_tools.schedulers.kubernetes.job_ids import is_reference, parse_reference
from bwhy_tools.schedulers.lsf import job_ids as lsf_ids
from bwhy_tools.schedulers.lsf.environment import LSF_ENV
from bwhy_tools.schedulers.slurm import job_ids as slurm_ids
from bwhy_tools.site import Site

QUERY_ENV = LSF_ENV

# Back ends are imported only where they are used, to keep the start quick.
_SHOWN_BY = {"lsf": "bjobs", "slurm": "squeue"}


def parse_job_id(typed: str) -> str:
    """Return the id in its plain form. Raises `UsageError`."""
    if is_reference(typed):
        return str(parse_reference(typed))
    if slurm_ids.is_slurms_alone(typed):
        return slurm_ids.parse_job_id(typed)
    return lsf_ids.parse_job_id(typed)


def read_request(argv: Sequence[str]) -> JobChange | Submission | None:
    """Read any scheduler's command that is no plain query. Raises `Refused` or `UsageError`."""
    from bwhy_tools.schedulers.lsf import requests as lsf
    from bwhy_tools.schedulers.slurm import requests as slurm

    return lsf.read_request(argv) or slurm.read_request(argv)


class Schedulers:
    """A login host may reach a batch scheduler and Kubernetes both. A job's id says which."""

    def __init__(self, site: Site, settings: Settings):
        self._site = site
        self._settings = settings

    @cached_property
    def batch_names(self) -> list[str]:
        """List the batch schedulers that could be meant, the one that is used first."""
        named = self._settings.scheduler
        wanted = [named] if named in _SHOWN_BY else list(_SHOWN_BY)
        found = [name for name in wanted if self._site.has_program(_SHOWN_BY[name])]
        # Slurm can be installed with imitations of bjobs and bsub, but has none of bqueues.
        if len(found) > 1 and not self._site.has_program("bqueues"):
            return ["slurm"]
        return found

    @property
    def default(self) -> Scheduler:
        named = self._settings.scheduler
        is_alone = named is None and not self.batch_names and self._site.has_api()
        return self._kubernetes if named == "kubernetes" or is_alone else self.batch

    def of(self, job_id: str) -> Scheduler:
        return self._kubernetes if is_reference(job_id) else self.batch

    @cached_property
    def batch(self) -> BatchScheduler:
        match self.batch_names:
            case ["lsf", *_]:
                from bwhy_tools.schedulers.lsf.scheduler import LsfScheduler

                return LsfScheduler(self._site, self._settings)
            case ["slurm", *_]:
                from bwhy_tools.schedulers.slurm.scheduler import SlurmScheduler

                return SlurmScheduler(self._site, self._settings)
        if program := _SHOWN_BY.get(self._settings.scheduler or ""):
            raise BwhyError(say("error.named_scheduler_missing", program=program))
        raise BwhyError(say("error.no_scheduler"))

    @cached_property
    def _kubernetes(self) -> Scheduler:
        from bwhy_tools.schedulers.kubernetes.scheduler import KubernetesScheduler

        return KubernetesScheduler(self._site, self._settings)
