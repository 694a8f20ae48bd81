"""Deciding which owners to tell about which jobs. The history remembers who has been told."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from sqlite3 import Connection
from typing import Literal, NamedTuple

from bwhy_tools.base.settings import Settings
from bwhy_tools.base.wording import Text, say
from bwhy_tools.checks.blocking import IDLE_AFTER_SECONDS, Holding
from bwhy_tools.checks.causes import CAUSES
from bwhy_tools.checks.holder_side import Block
from bwhy_tools.facts.causes import Cause
from bwhy_tools.facts.history import stamp
from bwhy_tools.facts.job import Job, Phase
from bwhy_tools.history import writer
from bwhy_tools.sweep.groups import Group
from bwhy_tools.sweep.ranking import Ranking

# A job can be missing from a list and come back, and much later its id is used again.
REMEMBERED_SECONDS = 7 * writer.DAY_SECONDS
A_WORKING_DAY = 8 * 3600


class Notice(NamedTuple):
    """What an owner should know about one job, or about a seat whose job is not known."""

    user: str
    subject: str  # the job's id, or what stands for the seat
    topic: Literal["stuck", "seat"]
    why: Text
    at: datetime
    job: Job | None = None

    @property
    def key(self) -> tuple[str, str, str]:
        return self.user, self.subject, self.topic


def due_notices(db: Connection, found: Ranking, settings: Settings) -> dict[str, list[Notice]]:
    """Note what is stuck now, and list by owner what it is time to mail."""
    now = stamp(found.snapshot.at)
    notices: dict[tuple[str, str, str], Notice] = {}
    for notice in _notices(found):
        notices.setdefault(notice.key, notice)
    _follow(db, found, notices)
    query = "SELECT user, job, topic FROM notices WHERE mailed_at IS NULL AND since <= ?"
    ripe = set(db.execute(query, [now - settings.mail_after]))
    query = "SELECT user, max(mailed_at) FROM notices WHERE topic LIKE ? GROUP BY user"
    # A mail about lesser things must not hold back the news that others are kept waiting.
    last_mailed = {
        "seat": dict(db.execute(query, ["seat"])),
        "stuck": dict(db.execute(query, ["%"])),
    }

    def is_due(notice: Notice) -> bool:
        last = last_mailed[notice.topic].get(notice.user)
        # A clock that was far ahead for one mail must not hold back all later ones.
        return last is None or abs(now - last) >= settings.mail_interval

    by_owner = defaultdict(list)
    for key, notice in notices.items():
        if key in ripe and is_due(notice):
            by_owner[notice.user].append(notice)
    return by_owner


def mark_mailed(db: Connection, notices: list[Notice]) -> None:
    rows = [(*each.key, stamp(each.at)) for each in notices]
    db.executemany("INSERT OR REPLACE INTO notices VALUES (?1, ?2, ?3, ?4, ?4, ?4)", rows)


def postpone(db: Connection, notices: list[Notice]) -> None:
    """Start their wait anew, so that an address that does not exist is not tried every minute."""
    db.executemany(
        "UPDATE notices SET since = ? WHERE user = ? AND job = ? AND topic = ?",
        [(stamp(each.at), *each.key) for each in notices],
    )


def _follow(db: Connection, found: Ranking, notices: dict[tuple[str, str, str], Notice]) -> None:
    """Forget unmailed jobs that have recovered, and mailed ones that have long been gone."""
    now = stamp(found.snapshot.at)
    unmailed = set(db.execute("SELECT user, job, topic FROM notices WHERE mailed_at IS NULL"))
    # One that is only suspected for a while has not recovered.
    stuck = {(job.user, job.id, "stuck") for group, _ in found.groups for job in group.jobs}
    db.executemany(
        "DELETE FROM notices WHERE user = ? AND job = ? AND topic = ?",
        unmailed - notices.keys() - stuck,
    )
    db.executemany(
        "INSERT OR IGNORE INTO notices VALUES (?, ?, ?, ?, ?, NULL)",
        [(*key, now, now) for key in notices.keys() - unmailed],
    )
    mailed = set(db.execute("SELECT user, job FROM notices WHERE mailed_at IS NOT NULL"))
    db.executemany(
        "UPDATE notices SET listed_at = ? WHERE user = ? AND job = ?",
        [(now, job.user, job.id) for job in found.snapshot.jobs if (job.user, job.id) in mailed],
    )
    # A seat outside any job is in no list of jobs.
    db.executemany(
        "UPDATE notices SET listed_at = ? WHERE user = ? AND job = ? AND topic = ?",
        [(now, *key) for key in notices if key[:2] in mailed],
    )
    too_old = writer.expiry(db, found.snapshot.at, REMEMBERED_SECONDS)
    db.execute("DELETE FROM notices WHERE mailed_at IS NOT NULL AND listed_at < ?", [too_old])


def _notices(found: Ranking) -> Iterator[Notice]:
    """Yield only what is certain. The seats come first, since other people wait for them."""
    now = found.snapshot.at
    for block in _blocks(found):
        claim = block.holding.claim
        seat = f"{block.contest.feature.name} {claim.seat.host} {claim.seat.terminal or ''}"
        subject = claim.job.id if claim.job else seat
        yield Notice(claim.seat.user, subject, "seat", block.text, now, claim.job)
    for group, _ in found.groups:
        is_news = group.cause in CAUSES and CAUSES[group.cause].is_news
        for job in (each for each in group.jobs if is_news and _is_sure(each, group)):
            yield Notice(job.user, job.id, "stuck", _why(job, group), now, job)


def _blocks(found: Ranking) -> Iterator[Block]:
    """That a user holds a seat, and that others are queued for it, the server says itself."""
    queued = (claim for contest, _ in found.contests for claim in contest.waiters)
    # One that waits for a license in turn, or for its children, can do nothing about it.
    excused = {claim.job.id for claim in queued if claim.job} | found.possible_drivers
    in_cycles = {job.id for each in found.cycles if each.is_closed for job, _, _ in each.links}
    for contest, holdings in found.contests:
        # Without a queue at the server or the scheduler, the waiters are only suspected.
        is_queued = contest.feature.waiters or contest.feature.server is None
        for block in (Block(contest, each) for each in holdings if is_queued):
            holding, jobs = block.holding, block.holding.claim.jobs
            is_long = not jobs and _seems_forgotten(holding)
            is_excused = bool(jobs) and all(job.id in excused - in_cycles for job in jobs)
            has_victims = any(x.seat.user != holding.claim.seat.user for x in block.waiters)
            if (holding.is_idle or is_long) and has_victims and not is_excused:
                yield block


def _seems_forgotten(holding: Holding) -> bool:
    """Outside any job, a holder is seen only on this host. Elsewhere its age must tell."""
    if holding.claim.clients and (holding.claim.seat.terminal or holding.claim.is_seen_busy):
        return (holding.idle_seconds or 0) >= IDLE_AFTER_SECONDS
    return (holding.held_seconds or 0) >= A_WORKING_DAY


def _is_sure(job: Job, group: Group) -> bool:
    """A confirmed group vouches for its first job, and may hold suspected ones behind it."""
    first = group.jobs[0]
    is_stated_alike = job.phase is not Phase.RUNNING and (
        (job.phase, job.reasons, job.slots, job.request)
        == (first.phase, first.reasons, first.slots, first.request)
    )
    # Those suspected of a license wait have a group of their own.
    is_queued = group.cause == Cause.LICENSE_WAIT
    return not group.is_suspected and (job is first or is_stated_alike or is_queued)


def _why(job: Job, group: Group) -> Text:
    """Not the group's summary, which speaks of many jobs, or of someone else's."""
    subject = None if group.subject == job.queue else group.subject
    return say("mail.cause", name=say(f"cause.{group.cause}"), subject=subject)
