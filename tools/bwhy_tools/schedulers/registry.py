"""Every back end, and choosing among them. Shared code reaches one only from here."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import cast

from bwhy_tools.base.errors import BwhyError
from bwhy_tools.base.settings import Settings
from bwhy_tools.base.wording import say
from bwhy_tools.schedulers import (
    BackEnd,
    BatchScheduler,
    Request,
    Scheduler,
)
from bwhy_tools.schedulers.kubernetes.back_end import KUBERNETES
from bwhy_tools.schedulers.lsf.back_end import LSF
from bwhy_tools.schedulers.slurm.back_end import SLURM
from bwhy_tools.site import Site

# Where several are installed, the first is used.
BACK_ENDS = (LSF, SLURM, KUBERNETES)
BATCH_BACK_ENDS = tuple(each for each in BACK_ENDS if each.shown_by)
LAUNCHERS = {each.launcher.program: each.launcher for each in BACK_ENDS if each.launcher}
QUERY_ENV = {name: value for each in BACK_ENDS for name, value in each.query_env.items()}


JOB_VARIABLES = [name for each in BACK_ENDS for name in each.job_variables]


def _owner_of(job_id: str) -> BackEnd:
    return next((each for each in BACK_ENDS if each.is_own_id(job_id)), BACK_ENDS[0])


def parse_job_id(typed: str) -> str:
    """Return the id in its plain form. Raises `UsageError`."""
    return _owner_of(typed).parse_id(typed)


def job_with(variables: Mapping[str, str]) -> str | None:
    """Name the job of a process that has these variables."""
    return next(filter(None, (each.job_with(variables) for each in BACK_ENDS)), None)


def read_request(argv: Sequence[str]) -> Request | None:
    """Read any scheduler's command that is no plain query. Raises `Refused` or `UsageError`."""
    readings = (each.read_request(argv) for each in BACK_ENDS if each.read_request)
    return next(filter(None, readings), None)


def public_files(env: Mapping[str, str]) -> set[str]:
    return {each.public_file(env) for each in BACK_ENDS if each.public_file}


class Schedulers:
    """A login host may reach a batch scheduler and Kubernetes both. A job's id says which."""

    def __init__(self, site: Site, settings: Settings):
        self._site = site
        self._settings = settings
        self._named = next((each for each in BACK_ENDS if each.name == settings.scheduler), None)
        self._connected: dict[str, Scheduler] = {}

    @cached_property
    def installed(self) -> list[BackEnd]:
        """List the batch schedulers that could be meant, the one that is used first."""
        wanted = [self._named] if self._named and self._named.shown_by else BATCH_BACK_ENDS
        found = [each for each in wanted if self._site.has_program(each.shown_by or "")]
        return [each for each in found if self._site.has_program(each.proved_by or "")] or found

    @property
    def default(self) -> Scheduler:
        """The one that is meant when no job is named."""
        if self._named and not self._named.shown_by:
            return self._connect(self._named)
        is_alone = self._named is None and not self.installed and self._site.has_api()
        return self._connect(KUBERNETES) if is_alone else self.batch

    def of(self, job_id: str) -> Scheduler:
        owner = _owner_of(job_id)
        return self.batch if owner.shown_by else self._connect(owner)

    @property
    def batch(self) -> BatchScheduler:
        if self.installed:
            return cast(BatchScheduler, self._connect(self.installed[0]))
        if self._named and self._named.shown_by:
            raise BwhyError(say("error.named_scheduler_missing", program=self._named.shown_by))
        raise BwhyError(say("error.no_scheduler"))

    def _connect(self, back_end: BackEnd) -> Scheduler:
        if back_end.name not in self._connected:
            self._connected[back_end.name] = back_end.connect(self._site, self._settings)
        return self._connected[back_end.name]
