"""A triage as text, for a terminal and for a model."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text as Styled

from bwhy_tools.base.wording import Wording, first_few, in_a_row, one_line, say
from bwhy_tools.facts.job_sets import as_ranges
from bwhy_tools.report import markdown, terminal
from bwhy_tools.report.wrapping import Prose
from bwhy_tools.results.triage import FailureGroupInfo, FixedInfo, OtherGroupInfo, TestInfo, Triage

# With so many, a report still fits one screen.
GROUPS_SHOWN = 10
OTHERS_SHOWN = 4
TESTS_SHOWN = 3
PARTS = ("new", "farm", "setup", "design", "unknown")
# By blame. A license counts as the farm's where a rerun helps.
_SECTIONS = {"farm": "farm", "program": "design", None: "unknown"}


class Entry(NamedTuple):
    number: int | None  # of its jobs
    head: str
    lines: list[str]
    is_a_quote: bool = False


class Section(NamedTuple):
    name: str
    title: str
    entries: list[Entry]


class Detail(NamedTuple):
    """How much to show. None: all."""

    groups: int | None
    id_chars: int | None


BRIEF, FULL = Detail(GROUPS_SHOWN, 32), Detail(None, None)


def headline(triage: Triage, wording: Wording) -> str:
    return wording(say("triage.headline", **dict(triage)))


def section_of(group: FailureGroupInfo) -> str:
    if group.rerun == "helps" and group.blame in ("license", "environment"):
        return "farm"
    return _SECTIONS.get(group.blame, "setup")


def part_of(group: FailureGroupInfo) -> str:
    """New failures come first, whoever is to blame."""
    return "new" if group.status == "new" else section_of(group)


def title_of(part: str, groups: list[FailureGroupInfo], triage: Triage, wording: Wording) -> str:
    count, against = sum(each.count for each in groups), one_line(triage.against or "", 60)
    title = wording(say(f"triage.of_{part}", count=count, against=against))
    is_known = groups and groups[0].status == "known"
    return wording(say("changes.known", title=title)) if is_known else title


def fixed_title(triage: Triage, wording: Wording) -> str:
    count, against = sum(each.count for each in triage.fixed), one_line(triage.against or "", 60)
    return wording(say("changes.fixed", count=count, against=against))


def name_of(test: TestInfo, wording: Wording) -> str:
    return wording(say("triage.test", test=test.test, seed=test.seed)).strip()


def tests_of(group: FailureGroupInfo, limit: int | None, wording: Wording) -> str:
    names = [name_of(each, wording) for each in group.tests[:limit]]
    return wording(say("unit.list", items=first_few(names, len(names), len(group.tests))))


def members(jobs: Sequence[str], count: int, limit: int | None, wording: Wording) -> str:
    """Write ids as ranges, and paths without the folder that they share."""
    if not any("/" in each or "." in each for each in jobs):
        return as_ranges(jobs, limit) + " …" * (count > len(jobs))
    shared = posixpath.dirname(jobs[0])
    while shared.strip("/") and not all(each.startswith(f"{shared}/") for each in jobs):
        shared = posixpath.dirname(shared)
    names = [each.removeprefix(f"{shared}/") for each in jobs]
    shown = len(names) if limit is None else max(1, limit // 22)
    return wording(say("unit.list", items=first_few(names, shown, count)))


def liability(group: FailureGroupInfo, wording: Wording) -> str:
    blame, rerun = (say(f"triage.blame-{group.blame}"), say(f"triage.rerun-{group.rerun}"))
    return wording(say("triage.liability", blame=blame, rerun=rerun)) if group.blame else ""


def example(group: FailureGroupInfo, folder: str = "") -> str:
    """`folder` is where the reader is."""
    path = (group.path or "").removeprefix(f"{folder}/") if folder else group.path or ""
    return f"{path}:{group.line_number}" if group.line_number else path


def _failure(
    group: FailureGroupInfo, whose: str, detail: Detail, folder: str, wording: Wording
) -> Entry:
    """`whose` is empty where the section's title has said it."""
    jobs = members(group.jobs, group.count, detail.id_chars, wording)
    jobs = "" if group.jobs == [group.path] else jobs
    place = in_a_row([whose, example(group, folder), "·" if group.path and jobs else "", jobs])
    # A seed alone is not worth a line of the short report.
    is_named = any(each.test or detail.groups is None for each in group.tests)
    tests = [tests_of(group, detail.groups and TESTS_SHOWN, wording)] if is_named else []
    if detail.groups is None:
        lines = [place, *tests, group.fix]
        return Entry(group.count, group.line or group.summary, lines, bool(group.line))
    # A shell names its script by a long path, which says nothing.
    head = re.sub(r"^/\S*/", "…/", group.line) if group.line else group.summary
    return Entry(group.count, head, [place, *tests], bool(group.line))


def _others(groups: list[OtherGroupInfo], detail: Detail, wording: Wording) -> list[Entry]:
    shown = groups[: None if detail.groups is None else OTHERS_SHOWN]
    entries = [
        Entry(each.count, each.summary, [members(each.jobs, each.count, detail.id_chars, wording)])
        for each in shown
    ]
    return entries + _rest(groups[len(shown) :], wording)


def _rest(
    groups: Sequence[FailureGroupInfo | OtherGroupInfo | FixedInfo], wording: Wording
) -> list[Entry]:
    text = wording(say("triage.more_groups", count=len(groups)))
    return [Entry(sum(each.count for each in groups), text, [])] if groups else []


def _largest(groups: list[FailureGroupInfo], limit: int | None) -> list[FailureGroupInfo]:
    """Pick the largest of each section first, so that no section goes without an example."""
    by_size = sorted(groups, key=lambda group: (group.status != "new", -group.count))
    firsts = {part_of(group): group for group in reversed(by_size)}.values()
    return sorted(by_size, key=lambda group: not any(group is each for each in firsts))[:limit]


def sections(
    triage: Triage, wording: Wording, detail: Detail, folder: str = ""
) -> Iterator[Section]:
    shown = set(map(id, _largest(triage.groups, detail.groups)))
    for name in PARTS:
        groups = [group for group in triage.groups if part_of(group) == name]
        liabilities = {liability(group, wording) for group in groups}
        shared = liabilities.pop() if len(liabilities) == 1 else ""
        entries = [
            _failure(each, "" if shared else liability(each, wording), detail, folder, wording)
            for each in groups
            if id(each) in shown
        ]
        entries += _rest([each for each in groups if id(each) not in shown], wording)
        if name == "farm":
            entries[:0] = [Entry(None, host.text, []) for host in triage.bad_hosts]
        if entries:
            yield Section(
                name, in_a_row([title_of(name, groups, triage, wording), shared]), entries
            )
    if triage.fixed:
        fixed = triage.fixed[: detail.groups and OTHERS_SHOWN]
        entries = [Entry(each.count, each.line or each.signature, [], True) for each in fixed]
        entries += _rest(triage.fixed[len(fixed) :], wording)
        yield Section("fixed", fixed_title(triage, wording), entries)
    for name, count, others in (
        ("unfinished", triage.unfinished, triage.unfinished_groups),
        ("unread", triage.unread, triage.unread_groups),
    ):
        if others:
            title = wording(say(f"triage.of_{name}", count=count))
            yield Section(name, title, _others(others, detail, wording))


def remarks(triage: Triage, wording: Wording, detail: Detail) -> list[str]:
    noise = [
        wording(say("triage.noise", line=one_line(each.signature, 80), count=each.count))
        for each in triage.noise[: None if detail.groups is None else 1]
    ]
    figures = [each.text for each in (triage.comparison, triage.sizing) if each]
    gaps = [f"{wording.label('report.gaps')} {gap}" for gap in triage.gaps[: detail.groups]]
    is_unchanged = (
        triage.against and triage.groups and all(g.status == "known" for g in triage.groups)
    )
    same = [wording(say("changes.none_new", against=one_line(triage.against or "", 60)))]
    return [*same * bool(is_unchanged), *triage.notes, *noise, *figures, *gaps]


def for_terminal(triage: Triage, wording: Wording, verbose: bool, folder: str = "") -> Group:
    detail = FULL if verbose else BRIEF
    parts: list[RenderableType] = [Prose(headline(triage, wording), "bold")]
    for section in sections(triage, wording, detail, folder):
        table = Table.grid(padding=(0, 1))
        table.add_column(justify="right", min_width=4, no_wrap=True)
        table.add_column(overflow="fold")
        for count, head, lines, is_a_quote in section.entries:
            head = one_line(head, 148) if is_a_quote and not verbose else head
            text = Prose("\n").join([Prose(head), *(Prose(line, "dim") for line in lines)])
            table.add_row(
                Styled("!" if count is None else str(count), "bold"), Prose().append_text(text)
            )
        parts += [Styled(f"\n{section.title}", "bold cyan"), table]
    if lines := remarks(triage, wording, detail):
        parts += [Styled(), *map(Prose, lines)]
    if triage.actions:
        heading = Styled(f"\n{wording.label('report.options')}", "bold cyan")
        parts += [heading, terminal.menu(triage.actions, wording, verbose)]
    return Group(*parts)


def as_markdown(triage: Triage, wording: Wording, detail: Detail) -> str:
    lines = [markdown.escape(headline(triage, wording))]
    for section in sections(triage, wording, detail):
        lines += ["", f"### {markdown.escape(section.title)}"]
        for count, head, more, is_a_quote in section.entries:
            head = one_line(head, 160 if is_a_quote and detail.groups else 600)
            text = markdown.code(head) if is_a_quote else markdown.escape(head)
            text = text if count is None else f"{count} × {text}"
            lines.append(" ".join([f"- {text}", *map(markdown.escape, more)]))
    lines += [f"\n{markdown.escape(line)}" for line in remarks(triage, wording, detail)]
    if triage.actions:
        lines += ["", f"### {wording.label('report.options')}"]
        lines.append(markdown.menu(triage.menu, triage.actions, wording))
    return "\n".join(lines)


def one_group(group: FailureGroupInfo, offset: int, wording: Wording) -> str:
    """`group` holds one page of its jobs, which starts at `offset`."""
    page = say("triage.page", first=offset + 1, last=offset + len(group.jobs), count=group.count)
    parts = [group.summary, group.line, example(group), liability(group, wording), group.fix]
    parts += [wording(page), members(group.jobs, len(group.jobs), 1500, wording)]
    parts += [tests_of(group, None, wording)] if group.tests else []
    return "\n\n".join(markdown.escape(part) for part in parts if part)
