"""The part of a sweep that concerns one user or one queue."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from typing import NamedTuple

from bwhy_tools.base.wording import Text, say
from bwhy_tools.checks.blocking import Holding
from bwhy_tools.facts.job import Job
from bwhy_tools.facts.licenses import Feature
from bwhy_tools.licenses.claims import Claim, Contest

Held = tuple[Contest, list[Holding]]


class Scope(NamedTuple):
    user: str | None = None
    queue: str | None = None

    @classmethod
    def asked(cls, user: str | None, queue: str | None) -> "Scope":
        """`all` is every user, as in the other commands."""
        user, queue = (user or "").strip(), (queue or "").strip()
        return cls(None if user in ("", "all") else user, queue or None)

    def has(self, job: Job) -> bool:
        return self.user in (None, job.user) and (not self.queue or self.queue in _queues(job))

    def has_claim(self, claim: Claim) -> bool:
        """A seat outside any job has a user, but no queue."""
        if claim.jobs:
            return any(map(self.has, claim.jobs))
        return self.queue is None and self.user in (None, claim.seat.user)

    def split(self, jobs: Sequence[Job]) -> tuple[list[Job], list[Job]]:
        """Return the jobs inside it, and those outside."""
        if self == WHOLE_CLUSTER:
            return list(jobs), []
        return [job for job in jobs if self.has(job)], [job for job in jobs if not self.has(job)]

    def mismatches(self, jobs: Sequence[Job]) -> Iterator[Text]:
        """Without this, a mistyped name would read as a clean bill of health."""
        if self == WHOLE_CLUSTER or any(map(self.has, jobs)):
            return
        known = {
            "sweep.no_such_user": (self.user, {job.user for job in jobs}),
            "sweep.no_such_queue": (self.queue, {name for job in jobs for name in _queues(job)}),
        }
        unknown = [
            say(key, name=name, nearest=get_close_matches(name, names) or None)
            for key, (name, names) in known.items()
            if name and name not in names
        ]
        yield from unknown or [say("sweep.not_in_queue", user=self.user, queue=self.queue)]


WHOLE_CLUSTER = Scope()


def _queues(job: Job) -> list[str]:
    """A pending job may have been submitted to several."""
    return job.queue.split(",")


class Stakes:
    """The contested features that a scope's jobs wait for, or hold."""

    def __init__(self, scope: Scope, held: Sequence[Held]):
        self._scope = scope
        self._held = held
        self._awaited = _awaited(scope, held) if scope != WHOLE_CLUSTER else {}

    def awaits(self, feature: Feature) -> bool:
        return self._scope == WHOLE_CLUSTER or id(feature) in self._awaited

    def concern(self, holder: Job, feature: Feature) -> bool:
        return self.awaits(feature) or self._scope.has(holder)

    def contests(self) -> list[Held]:
        """Reports cut long lists, so the scope's own entries go first."""
        if self._scope == WHOLE_CLUSTER:
            return list(self._held)
        is_ours, found = self._scope.has_claim, []
        for contest, holdings in self._awaited.values():
            waiters = sorted(contest.waiters, key=lambda claim: not is_ours(claim))
            found.append((contest._replace(waiters=waiters), holdings))
        for contest, holdings in self._held:
            if not self.awaits(contest.feature) and any(map(is_ours, contest.holders)):
                found.append((contest, sorted(holdings, key=lambda each: not is_ours(each.claim))))
        return found


def _awaited(scope: Scope, held: Sequence[Held]) -> dict[int, Held]:
    """Follow the queues: a holder that waits in turn is freed by the holders of its own feature.

    Two servers may serve one name, so the features go by identity.
    """
    wanted_by: dict[str, list[Held]] = defaultdict(list)
    for each in held:
        for claim in each[0].waiters:
            if claim.job:
                wanted_by[claim.job.id].append(each)
    awaited: dict[int, Held] = {}
    chain = [each for each in held if any(map(scope.has_claim, each[0].waiters))]
    for contest, holdings in chain:
        if id(contest.feature) not in awaited:
            awaited[id(contest.feature)] = contest, holdings
            for holder in filter(None, (claim.job for claim in contest.holders)):
                chain.extend(wanted_by.pop(holder.id, ()))
    return awaited
