"""Who may see or change what."""

from collections.abc import Sequence

from bwhy_tools.base.errors import Refused
from bwhy_tools.base.names import checked_name
from bwhy_tools.base.settings import Settings
from bwhy_tools.base.wording import say
from bwhy_tools.facts.caller import Caller
from bwhy_tools.facts.change import Runner
from bwhy_tools.facts.job import Job
from bwhy_tools.schedulers.registry import Schedulers
from bwhy_tools.site import Site
from bwhy_tools.sources.read_rule import ReadRule


class Access:
    def __init__(
        self, site: Site, settings: Settings, schedulers: Schedulers, caller: Caller | None
    ):
        """`caller` is a shared server's. Elsewhere, the system and the scheduler know the user."""
        self._site = site
        self._settings = settings
        self._schedulers = schedulers
        self.caller = caller

    @property
    def is_operator(self) -> bool:
        if self.caller:
            return self.caller.role == "operator"
        return self._site.user in self._settings.operators

    @property
    def own_name(self) -> str:
        """Whose jobs are meant when none is named."""
        return self.caller.name if self.caller else self._schedulers.default.caller

    def may_see(self, user: str | None) -> bool:
        return self.caller is None or self.is_operator or user == self.caller.name

    def require_visible(self, job: Job) -> Job:
        if not self.may_see(job.user):
            raise Refused(say("refusal.not_your_job", job=job.id))
        return job

    def whose_jobs(self, typed: str | None, everyones: bool = False) -> str | None:
        """None means everyone. `everyones` says what no name means, if the caller may see all."""
        if not typed:
            return None if everyones and self.may_see(None) else self.own_name
        user = None if typed.strip() == "all" else checked_name(typed)
        if not self.may_see(user):
            raise Refused(say("refusal.own_jobs_only"))
        return user

    def may_change(self, job: Job, kind: str, runner: Runner) -> bool:
        if job.is_part:
            return False
        is_allowed = self._schedulers.of(job.id).changes.allows(job, kind)
        if self.caller is None:
            return self.is_operator or is_allowed
        if not self._settings.server_actions or runner is Runner.NOBODY:
            return False
        # The account is an administrator's, which the limits of queues and sites do not bind.
        held_by_admin = kind == "resume" and "admin" in " ".join(job.reasons).lower()
        is_owners = runner is Runner.OWNER and self.may_see(job.user) and not held_by_admin
        return self.is_operator or (is_owners and is_allowed)

    def read_rule(self, jobs: Sequence[Job]) -> ReadRule:
        return ReadRule(self._site, self._settings, jobs)
