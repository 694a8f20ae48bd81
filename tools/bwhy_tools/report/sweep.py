"""A sweep as text, for a terminal and for a model."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rich.console import Group
from rich.text import Text as Styled

from bwhy_tools.base.wording import Text, Wording, command_line, first_few, say
from bwhy_tools.facts.job_sets import first_few_sets
from bwhy_tools.report import markdown
from bwhy_tools.report.outline import cache_note
from bwhy_tools.report.terminal import hanging
from bwhy_tools.report.wrapping import Prose
from bwhy_tools.results.lookups import HoldingInfo
from bwhy_tools.results.sweep import GroupInfo, Suggestion, Sweep, WaiterInfo

MAX_CONTESTS = 6
MAX_HOLDERS = 3
MAX_WAITERS = 4


class Item(NamedTuple):
    mark: str
    head: str
    lines: list[str]


class Queued(NamedTuple):
    """Requests that the server's list does not tell apart."""

    user: str
    host: str
    jobs: tuple[str, ...]  # those to name
    ambiguous: bool
    requests: int


def headline(sweep: Sweep, wording: Wording) -> str:
    is_filtered = bool(sweep.user or sweep.queue)
    text = say(
        "sweep.filtered_headline" if is_filtered else "sweep.headline",
        whose=say("sweep.whose", user=sweep.user, queue=sweep.queue),
        total=sweep.cluster_job_count,
        cluster=sweep.cluster,
        at=sweep.at,
        count=sweep.job_count,
        stuck=sweep.stuck,
        in_turn=sum(sweep.in_turn.values()),
        others=sweep.others,
    )
    return wording(text)


def remarks(sweep: Sweep, wording: Wording) -> list[str]:
    """Say what a filter did not match, and what it does not narrow."""
    has_more = sweep.groups or sweep.blocking or sweep.bad_hosts
    is_mixed = (sweep.user or sweep.queue) and has_more
    return [*sweep.notes, wording.label("sweep.not_filtered")] if is_mixed else sweep.notes


def ids(group: GroupInfo, limit: int, wording: Wording) -> str:
    return wording(say("sweep.jobs", jobs=first_few_sets(group.jobs, limit, group.job_count)))


def cost_line(group: GroupInfo, wording: Wording) -> str:
    is_waiting = group.waiting_slot_hours > group.wasted_slot_hours
    hours = group.waiting_slot_hours if is_waiting else group.wasted_slot_hours
    text = say(
        "sweep.cost_waiting" if is_waiting else "sweep.cost",
        cause=group.cause,
        count=group.job_count,
        hours=f"{hours:,.1f}",
    )
    return wording(say("sweep.suspected", cost=text) if group.suspected else text)


def next_step(group: GroupInfo, wording: Wording) -> str:
    key = "sweep.confirm" if group.suspected else "sweep.details"
    return wording(say(key, command=command_line(["bwhy", group.diagnose])))


def owners(group: GroupInfo, wording: Wording) -> str:
    return wording(say("sweep.users", users=first_few(group.users, 5, group.user_count)))


def _group(rank: int, group: GroupInfo, wording: Wording) -> Item:
    lines = [group.summary, *(proof.text for proof in group.evidence[:2])]
    sentences = owners(group, wording), ids(group, 6, wording), next_step(group, wording)
    # A Chinese full stop brings its own space.
    lines.append(("" if wording.language == "zh" else " ").join(sentences))
    return Item(f"{rank}.", cost_line(group, wording), lines)


def _suggestion(found: Suggestion, wording: Wording, how: str) -> Item:
    key = "sweep.may_be_idle" if found.in_doubt else "sweep.frees"
    head = wording(say(key, job=found.job, user=found.user, seats=found.seats))
    step = [wording(say(how, menu=found.menu))] if found.menu else []
    return Item("-", head, [found.summary, *step])


def queued(waiters: Sequence[WaiterInfo], shown_holders: Sequence[HoldingInfo]) -> list[Queued]:
    """Count equal requests together. Jobs that a holder's line names are not named again."""
    unsure = [each for each in shown_holders if each.ambiguous]
    named = {(each.user, job) for each in unsure for job in each.jobs}
    counts = Counter((each.user, each.host, tuple(each.jobs), each.ambiguous) for each in waiters)
    found = []
    for (user, host, jobs, ambiguous), count in counts.items():
        is_named = len(jobs) > 1 and any((user, job) in named for job in jobs)
        found.append(Queued(user, host, () if is_named else jobs, ambiguous, count))
    return found


def _waiter(waiter: Queued) -> Text:
    if not waiter.jobs:
        who = say("sweep.place", user=waiter.user, host=waiter.host)
    else:
        key = "sweep.some_of" if waiter.jobs[1:] else "sweep.waiter"
        who = say(key, jobs=first_few_sets(waiter.jobs, 3))
    return say("sweep.requests", who=who, count=waiter.requests) if waiter.requests > 1 else who


def _blocking(sweep: Sweep, wording: Wording) -> Iterator[Item]:
    told = {each.summary for each in sweep.suggestions}
    for cycle in sweep.cycles[:MAX_CONTESTS]:
        if cycle.text not in told:
            yield Item("-", cycle.text, [])
    yield from _left_out(
        "sweep.more_cycles", sweep.cycle_count - len(sweep.cycles[:MAX_CONTESTS]), wording
    )
    for contest in sweep.blocking[:MAX_CONTESTS]:
        queue = queued(contest.waiters, contest.holders[:MAX_HOLDERS])
        waiters = [_waiter(each) for each in queue[:MAX_WAITERS]]
        if rest := contest.waiter_count - sum(each.requests for each in queue[:MAX_WAITERS]):
            waiters.append(say("unit.more", count=rest))
        name = f"{contest.feature} ({contest.server})" if contest.server else contest.feature
        head = say("sweep.contest", feature=name, waiters=waiters)
        lines = [each.text for each in contest.holders[:MAX_HOLDERS]]
        if rest := contest.holder_count - len(lines):
            lines.append(wording(say("unit.more", count=rest)))
        yield Item("-", wording(head), lines)
    yield from _left_out(
        "sweep.more_features", sweep.blocking_count - len(sweep.blocking[:MAX_CONTESTS]), wording
    )


def _left_out(key: str, count: int, wording: Wording) -> list[Item]:
    return [Item("", wording(say(key, count=count)), [])] if count else []


def _sections(sweep: Sweep, wording: Wording, how: str) -> Iterator[tuple[str, list[Item]]]:
    groups = [_group(rank, each, wording) for rank, each in enumerate(sweep.groups, start=1)]
    groups += _left_out("unit.more", sweep.group_count - len(groups), wording)
    suggestions = [_suggestion(each, wording, how) for each in sweep.suggestions]
    suggestions += _left_out("sweep.more_holders", sweep.suggestions_left_out, wording)
    expiring = [Item("-", each, []) for each in sweep.expiring[:MAX_CONTESTS]]
    expiring += _left_out("unit.more", len(sweep.expiring) - len(expiring), wording)
    sections = {
        "sweep.suggestions": suggestions,
        "sweep.groups": groups,
        "sweep.bad_hosts": [Item("-", host.text, []) for host in sweep.bad_hosts],
        "sweep.expiring": expiring,
        "report.gaps": [Item("-", gap, []) for gap in sweep.gaps],
        "sweep.blocking": list(_blocking(sweep, wording)),
    }
    return ((wording.label(key), items) for key, items in sections.items() if items)


def for_terminal(sweep: Sweep, wording: Wording) -> Group:
    parts = Group(Prose(headline(sweep, wording), "bold"), *map(Prose, remarks(sweep, wording)))
    for title, items in _sections(sweep, wording, "sweep.how_at_terminal"):
        parts.renderables.append(Styled(f"\n{title}", "bold cyan"))
        rows = [
            (
                Styled(f"{each.mark:>3}"),
                Styled("\n").join([Styled(each.head, "bold"), *map(Styled, each.lines)]),
            )
            for each in items
        ]
        parts.renderables.append(hanging(rows))
    return parts


def for_model(sweep: Sweep, wording: Wording) -> str:
    lines = [
        markdown.escape(headline(sweep, wording)),
        *map(markdown.escape, remarks(sweep, wording)),
        *cache_note(sweep.cache_age_seconds, wording),
    ]
    for title, items in _sections(sweep, wording, "sweep.how_for_model"):
        lines += ["", f"### {title}"]
        for each in items:
            lines.append(f"{each.mark} {markdown.escape(each.head)}")
            lines += [f"   - {markdown.escape(line)}" for line in each.lines]
    return markdown.cut("\n".join(lines), 2 * markdown.MAX_TOOL_TEXT)
