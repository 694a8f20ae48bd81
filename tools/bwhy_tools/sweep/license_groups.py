"""Jobs that are held up by a license: a cycle, an exhausted feature, or a dead server."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache

from bwhy_tools.base.wording import Text, first_few, say
from bwhy_tools.checks import blocking
from bwhy_tools.checks.evidence import programs_in
from bwhy_tools.checks.finding import Proof
from bwhy_tools.facts.job import Job
from bwhy_tools.facts.licenses import Feature, Licenses, ServerStatus
from bwhy_tools.licenses.claims import Contest, JobIndex
from bwhy_tools.licenses.messages import Messages
from bwhy_tools.sweep.groups import Group, Pool


def cycle_groups(pool: Pool, cycles: Sequence[blocking.Cycle]) -> Iterator[Group]:
    for cycle in cycles:
        if not cycle.is_closed:
            continue
        features = sorted({held.name for _, held, _ in cycle.links})
        servers = "\n".join(sorted({held.server or "" for _, held, _ in cycle.links}))
        summary = say("sweep.cycle", features=features)
        proofs = [Proof(blocking.describe_cycle(cycle), servers)]
        jobs = pool.take(job for job, _, _ in cycle.links)
        # A tool may give up its seat, or time out, so even a closed cycle is an inference.
        yield Group("license-cycle", ", ".join(features), summary, jobs, True, proofs, servers)


class LicenseWaits:
    def __init__(self, pool: Pool, licenses: Licenses, index: JobIndex, messages: Messages):
        self._pool = pool
        self._licenses = licenses
        self._index = index
        self._messages = messages
        self._tool = cache(self._known_tool)

    def queued(self, contests: Sequence[Contest]) -> Iterator[Group]:
        """The server itself lists these as waiting."""
        for contest in contests:
            sure = self._pool.take(
                claim.job
                for claim in contest.waiters
                if claim.job and not self._pool.has_just_worked(claim.job)
            )
            guessed = []
            for claim in contest.waiters:
                if not claim.is_certain:
                    guessed += self._take_idlest(claim.jobs)
            notes = [say("sweep.ambiguous", count=len(guessed))] if guessed else []
            # With much CPU behind it, a job may work on one seat while it queues for another.
            is_proven = any(map(self._pool.is_idle, sure))
            sure.sort(key=self._pool.is_idle, reverse=True)
            yield self._group(contest.feature, sure + guessed, not is_proven, notes)

    def unqueued(self) -> Iterator[Group]:
        """Many tools poll for a seat and never queue. Their name and idleness are all there is."""
        by_tool = defaultdict(list)
        for job in self._pool.idle():
            if tool := self._tool(job.command):
                by_tool[tool].append(job)
        for tool, jobs in by_tool.items():
            used = self._features_of(tool)
            claims = [claim for each in used for claim in self._index.contest(each).holders]
            seated = {job.id for claim in claims for job in claim.jobs}
            to_be_had = {each.name for each in used if each.free}
            for feature in [each for each in used if each.full and each.name not in to_be_had][:1]:
                waiting = self._pool.take(job for job in jobs if job.id not in seated)
                note = say("sweep.unqueued", count=len(waiting), tool=tool)
                yield self._group(feature, waiting, True, [note])

    def server_down(self) -> Iterator[Group]:
        troubled = [each for each in self._licenses.servers if _trouble(each)]
        if not troubled:
            return
        idle = [job for job in self._pool.idle() if not job.interactive]
        tools = {self._tool(job.command) for job in idle}
        served = {tool for tool in tools if tool and self._is_served(tool)}
        idle = [job for job in idle if self._tool(job.command) not in served]
        licensed = [job for job in idle if self._tool(job.command)]
        # One dead entry in a list of servers is common, and must not take in every idle job.
        is_grave = not self._licenses.answered or any(each.daemons_down for each in troubled)
        jobs = self._pool.take(licensed or (idle if is_grave else ()))
        subject = ", ".join(each.address for each in troubled)
        proofs = [Proof(text, each.source) for each in troubled for text in _trouble(each)]
        summary = say("sweep.server_down", servers=first_few([each.address for each in troubled]))
        yield Group(
            "license-server-down", subject, summary, jobs, True, proofs, troubled[0].address
        )

    def _is_served(self, tool: str) -> bool:
        return any(each.issued and not each.problem for each in self._features_of(tool))

    def _features_of(self, tool: str) -> list[Feature]:
        features = self._licenses.features
        return [each for each in features if self._messages.asks_for([tool], each.name)]

    def _known_tool(self, command: str) -> str | None:
        return next(filter(None, map(self._messages.known_program, programs_in(command))), None)

    def _take_idlest(self, jobs: Sequence[Job]) -> list[Job]:
        for job in sorted(jobs, key=lambda job: job.idle_factor or 0):
            if not self._pool.has_just_worked(job) and self._pool.take([job]):
                return [job]
        return []

    def _group(
        self, feature: Feature, jobs: list[Job], is_suspected: bool, notes: list[Text]
    ) -> Group:
        summary = say(
            "sweep.license_wait",
            feature=feature.name,
            server=feature.server,
            used=feature.in_use,
            issued=feature.issued,
            queued=len(feature.waiters),
        )
        server = feature.server or ""
        proofs = [Proof(note, server) for note in notes]
        return Group("license-wait", feature.name, summary, jobs, is_suspected, proofs, server)


def _trouble(server: ServerStatus) -> list[Text]:
    if not server.answered:
        return [say("fact.server_down", server=server.address, said=server.error)]
    return [
        say("fact.daemon_down", server=server.address, daemon=daemon, said=said)
        for daemon, said in server.daemons_down.items()
    ]
