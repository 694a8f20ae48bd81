"""The seats that a job or a user holds, and who waits for them."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from bwhy_tools.base.wording import Text, duration, first_few, say
from bwhy_tools.checks import blocking
from bwhy_tools.checks.blocking import Holding
from bwhy_tools.checks.evidence import Evidence
from bwhy_tools.checks.finding import Finding
from bwhy_tools.checks.license_figures import held_seats
from bwhy_tools.checks.listed_seats import server_features
from bwhy_tools.facts.causes import Cause
from bwhy_tools.facts.job import FINISHED, WAITING
from bwhy_tools.facts.job_sets import first_few_sets
from bwhy_tools.licenses.claims import Claim, Contest, reservation_contest

MAX_WAITERS_NAMED = 4
# Less than this is a pause between two commands.
WORTH_TELLING_SECONDS = 60


class Block(NamedTuple):
    contest: Contest
    holding: Holding

    @property
    def waiters(self) -> list[Claim]:
        """A request that the free seats would cover is kept waiting by something else."""
        feature, job = self.contest.feature, self.holding.claim.job
        short = (each for each in self.contest.waiters if each.seat.seats > (feature.free or 0))
        return [each for each in short if job is None or each.job is not job]

    @property
    def text(self) -> Text:
        holds = say(
            "seat.of",
            whose=self.contest.feature.name,
            holds=holder_line(self.holding, self.contest),
        )
        if not self.waiters:
            return say("seat.unwanted", holds=holds)
        return say("seat.wanted", holds=holds, count=len(self.waiters), who=waiting(self.waiters))


def holder_line(holding: Holding, contest: Contest) -> Text:
    """Say where the seats are held, and for how long nothing has been done with them."""
    claim, idle = holding.claim, holding.idle_seconds or 0
    if claim.job:
        who = say("seat.job", job=claim.job.id, host=claim.seat.host)
    elif claim.jobs:
        jobs = first_few_sets([job.id for job in claim.jobs], 4)
        who = say("seat.some_job", jobs=jobs, host=claim.seat.host)
    else:
        who = say("seat.session", host=claim.seat.host, session=blocking.session_of(claim))
    # A tool can work with little CPU, so the words say what was measured.
    key = "seat.untouched" if claim.seat.terminal and claim.clients else "seat.no_cpu"
    return say(
        "seat.holds",
        who=who,
        count=holding.seats,
        issued=contest.feature.issued,
        held=duration(holding.held_seconds),
        idle=say(key, time=duration(idle)) if idle >= WORTH_TELLING_SECONDS else None,
    )


def waiting(claims: list[Claim]) -> list[Text | str]:
    counts = Counter((x.seat.user, x.seat.host, x.job.id if x.job else None) for x in claims)
    named = [
        say(
            "seat.waiter", user=user, host=host or None, job=job, count=count if count > 1 else None
        )
        for (user, host, job), count in counts.items()
    ]
    return first_few(named, MAX_WAITERS_NAMED)


def seats_of(evidence: Evidence) -> list[Block]:
    """List the seats that the job holds, or may. Those that others wait for come first."""
    if evidence.job.phase in FINISHED | WAITING:
        return []
    found = [*_served(evidence), *_reserved(evidence)]
    return sorted(found, key=lambda each: (-len(each.waiters), not each.holding.claim.is_certain))


def blocks_of(evidence: Evidence) -> list[Block]:
    return [each for each in seats_of(evidence) if each.waiters]


def with_the_seat(summary: Text, fix: Text, finding: Finding, block: Block) -> tuple[Text, Text]:
    """Add to a summary and its fix that others wait for what the job has."""
    values = {"feature": block.contest.feature.name, "count": len(block.waiters)}
    key = "seat.summary" if block.holding.claim.is_certain else "seat.summary_unsure"
    summary = say(key, summary=summary, **values)
    # Any other fault has a fix of its own, which frees the seat too.
    is_left_idle = finding.cause in (Cause.UNDETERMINED, Cause.INPUT_WAIT)
    if is_left_idle and block.holding.idle_seconds:
        return summary, say("seat.fix", **values)
    return summary, fix


def _served(evidence: Evidence) -> Iterator[Block]:
    if evidence.holders_jobs is None:
        return
    is_unconnected = evidence.inside and evidence.inside.has_license_socket is False
    for feature in (each for each in server_features(evidence) if held_seats(evidence, each)):
        for block in _blocks(evidence, evidence.job_index.contest(feature)):
            if not (is_unconnected and block.holding.claim.is_ambiguous):
                yield block


def _reserved(evidence: Evidence) -> Iterator[Block]:
    for name in evidence.job.reserves_beside_memory:
        kept = [x for x in evidence.kept_pending if name in (r.resource for r in x.pending_reasons)]
        yield from (
            _blocks(evidence, reservation_contest(name, kept, [evidence.job])) if kept else ()
        )


def _blocks(evidence: Evidence, contest: Contest) -> Iterator[Block]:
    job, inside = evidence.job, evidence.inside
    # The scheduler's figures cannot tell a job that works with little CPU from an idle one.
    is_at_work = evidence.busy or evidence.fresh_log or (inside and inside.situation.work)
    for holding in blocking.holdings(contest, evidence.past.trails, job.seen_at):
        if any(each.id == job.id for each in holding.claim.jobs):
            busy = holding._replace(idle_seconds=None, is_idle=False)
            yield Block(contest, busy if is_at_work else holding)
