"""Reading how the site is set up, as far as that decides where one job can run."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import TypeVar

from bwhy_tools.base.concurrency import or_else, or_gap
from bwhy_tools.base.errors import Gap
from bwhy_tools.checks.pending.selection import names_a_group, unlisted_features
from bwhy_tools.facts.host import Layout, Limit, Queue
from bwhy_tools.facts.job import Job
from bwhy_tools.sources.cache import Sources

T = TypeVar("T")


class LayoutReader:
    """Each method asks only if the job needs it, and while `queries` are left.

    What stays unread is None in the layout, and an outlook that rests on it says so.
    """

    def __init__(self, sources: Sources, job: Job, queries: int = 100):
        self._sources = sources
        self._job = job
        self.queries = queries
        self.layout = Layout()
        self.gaps: list[Gap] = []

    async def ask(self, query: Callable[[], Awaitable[T]], is_noted: bool = False) -> T | None:
        if self.queries <= 0:
            return None
        self.queries -= 1
        answer = await or_gap(query())
        if not isinstance(answer, Gap):
            return answer
        if is_noted:
            self.gaps.append(answer.shortened())
        return None

    async def read_hosts(self) -> None:
        if table := await or_else(self._sources.hosts(), None):
            self.layout = self.layout._replace(hosts=tuple(table.hosts.values()))

    async def read_groups(self, queues: Sequence[Queue]) -> None:
        names = [*self._job.asked_hosts, *(name for queue in queues for name in queue.hosts or ())]
        if self.layout.hosts and names_a_group(names, self.layout.hosts):
            groups = await self.ask(self._sources.host_groups)
            self.layout = self.layout._replace(groups=groups)

    async def read_features(self) -> None:
        if unlisted_features(self._job, self.layout.hosts):
            await self.read_kinds()

    async def read_kinds(self) -> None:
        if self.layout.kinds is None:
            kinds = await self.ask(self._sources.resource_kinds)
            self.layout = self.layout._replace(kinds=kinds)

    async def read_shared(self, is_awaited: bool = False) -> None:
        if is_awaited or self._job.reserves_beside_memory:
            shared = await self.ask(self._sources.shared_resources, is_awaited)
            self.layout = self.layout._replace(shared=shared)

    async def read_own_limits(self, queue: Queue | None, is_awaited: bool = False) -> None:
        if is_awaited or self._job.slots > 1 or self._job.qos:
            query = partial(self._sources.batch.own_limits, self._job, queue)
            self._add(await self.ask(query, is_awaited))

    async def read_general_limits(self) -> None:
        # A limit that one slot is over would bar the user altogether.
        if self._job.slots > 1 and self._sources.batch.has_general_limits:
            self._add(await self.ask(partial(self._sources.general_limits, self._job.user)))

    def _add(self, limits: list[Limit] | None) -> None:
        has_all = self.layout.has_all_limits and limits is not None
        every = (*self.layout.limits, *(limits or ()))
        self.layout = self.layout._replace(limits=every, has_all_limits=has_all)
