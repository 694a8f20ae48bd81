"""Triaging a regression: from what a person names to the finished result."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from bwhy_tools.base.concurrency import off_the_loop, or_gap
from bwhy_tools.base.errors import BwhyError, Gap, Refused
from bwhy_tools.base.masking import mask_values
from bwhy_tools.base.progress import Progress, no_progress
from bwhy_tools.base.wording import Wording, one_line, printable, say
from bwhy_tools.facts.job import Phase
from bwhy_tools.facts.job_sets import in_order
from bwhy_tools.regression.findings import Regression
from bwhy_tools.regression.folders import examine_logs
from bwhy_tools.regression.groups import FailureGroup
from bwhy_tools.regression.nights import Changes
from bwhy_tools.regression.outcomes import Outcome
from bwhy_tools.regression.selection import choose, read_since, read_words
from bwhy_tools.regression.template import LogTemplate
from bwhy_tools.results.triage import (
    FailureGroupInfo,
    FixedInfo,
    NoiseInfo,
    OtherGroupInfo,
    TestInfo,
    Triage,
)
from bwhy_tools.service.core import Service
from bwhy_tools.service.triage_changes import since_earlier
from bwhy_tools.site import MayRead
from bwhy_tools.sources.cache import Sources
from bwhy_tools.sources.jobs import own_jobs

MAX_NOISE = 10


class TriageQuestion(NamedTuple):
    what: Sequence[str] = ()
    name: str | None = None
    since: str | None = None
    # A model may name only folders that the rule for its reading opens.
    is_a_models: bool = False
    logs: str | None = None
    against: Sequence[str] = ()


class Triaged(NamedTuple):
    result: Triage
    passed: list[str]  # not masked yet
    seconds: dict[str, float]  # how long each job ran


async def triage(
    service: Service,
    asked: TriageQuestion,
    progress: Progress = no_progress,
    with_menu: bool = True,
) -> Triaged:
    sources = service.sources()
    found = await examine(service, sources, asked, progress)

    async def examine_earlier(what: Sequence[str]) -> Regression:
        earlier = TriageQuestion(what, is_a_models=asked.is_a_models, logs=asked.logs)
        # The template may name tonight's folder, and then fits no other night.
        with suppress(BwhyError):
            found = await examine(service, sources, earlier, progress)
            if not asked.logs or (found.night and found.night.unknown < found.night.total / 2):
                return found
        return await examine(service, sources, earlier._replace(logs=None), progress)

    changes, notes = await since_earlier(
        service, found, asked.against, examine_earlier, asked.is_a_models
    )
    found = found._replace(notes=[*found.notes, *notes])
    result = _present(found, changes, service.wording)
    if any(each.job for each in found.outcomes) or found.sizing or found.comparison:
        # What only jobs need is imported only for them, which a folder's triage would feel.
        from bwhy_tools.service.triage_options import add_figures_and_options

        await add_figures_and_options(result, found, service, sources, with_menu)
    # A triage is made to be passed on, and the names of jobs and files can hold secrets too.
    result = Triage.model_validate(await off_the_loop(mask_values, result.model_dump()))
    passed = [each.id for each in found.outcomes if each.state == "passed"]
    seconds = {each.id: each.job.run_seconds or 0 for each in found.outcomes if each.job}
    return Triaged(result, passed, seconds)


async def examine(
    service: Service, sources: Sources, asked: TriageQuestion, progress: Progress
) -> Regression:
    is_open = not (asked.what or asked.name or asked.since)
    named = read_words([service.recording.job] if service.recording and is_open else asked.what)
    since = read_since(asked.since, sources.site.now()) if asked.since else None
    # With no scheduler, a number can only be a folder's name, as that of a night's logs is.
    paths = asked.what if named.numbers and not sources.batch_names else named.paths
    template = LogTemplate(asked.logs) if asked.logs else None
    may_read = await _rule_for(paths, sources) if asked.is_a_models and paths else None
    names_jobs = len(paths) < len(asked.what) or asked.name or asked.since
    if not names_jobs and (paths or (template and not sources.batch_names)):
        if not paths and asked.is_a_models:
            may_read = await _rule_for(["."], sources)
        return await examine_logs(paths or ["."], sources, may_read, progress, template)
    from bwhy_tools.regression.examine import examine_jobs
    from bwhy_tools.regression.named_logs import Wanted

    chosen = await choose(sources, named, asked.name or None, since)
    wanted = Wanted(paths, template, not (asked.is_a_models or sources.access.caller))
    return await examine_jobs(chosen, sources, progress, wanted)


async def _rule_for(paths: Sequence[str], sources: Sources) -> MayRead:
    if sources.access.caller:
        raise Refused(say("triage.no_folders_here"))
    jobs = await or_gap(own_jobs(sources)) if sources.batch_names else []
    rule = sources.access.read_rule([] if isinstance(jobs, Gap) else jobs)
    for path in paths:
        await rule.allowed(path)
    return await rule.for_many()


def _counts(found: Regression) -> dict[str, int]:
    states = Counter(each.state for each in found.outcomes)
    counts = {state: states[state] for state in ("passed", "failed", "unfinished", "unread")}
    return {"total": len(found.outcomes), **counts}


def _present(found: Regression, changes: Changes | None, wording: Wording) -> Triage:
    groups = [_failure_group(group, wording) for group in found.groups]
    for group, status in zip(groups, changes.statuses if changes else (), strict=False):
        group.status = status
    return Triage(
        **_counts(found),
        group_count=len(found.groups),
        groups=sorted(groups, key=lambda group: group.status != "new"),
        against=changes and printable(changes.earlier.source),
        fixed=[FixedInfo(**each.model_dump(exclude={"keys", "tests"})) for each in changes.fixed]
        if changes
        else [],
        bad_hosts=[],
        unfinished_groups=list(_unfinished_groups(found, wording)),
        unread_groups=list(_unread_groups(found.outcomes, wording)),
        noise=[NoiseInfo(signature=text, count=count) for text, count in found.noise[:MAX_NOISE]],
        sizing=None,
        comparison=None,
        notes=list(map(wording, found.notes)),
        gaps=[wording(gap.text) for gap in found.gaps],
        actions=[],
        menu=None,
    )


def _failure_group(group: FailureGroup, wording: Wording) -> FailureGroupInfo:
    fault = group.fault
    hosts = Counter(host for job in group.jobs for host in job.hosts[:1])
    return FailureGroupInfo(
        signature=fault.signature,
        kind=fault.kind,
        blame=fault.liability.blame,
        rerun=fault.liability.rerun,
        count=len(group.members),
        jobs=[printable(each.id) for each in group.members],
        hosts=[host for host, _ in hosts.most_common()],
        summary=wording(fault.summary),
        line=fault.line and fault.line.line,
        path=fault.path and printable(fault.path),
        line_number=fault.line and fault.line.number,
        fix=wording(fault.fix),
        tool=fault.line and fault.line.tool,
        message_id=fault.line and fault.line.message_id,
        tests=[
            TestInfo(
                job=printable(each.id),
                test=each.name.test and printable(each.name.test),
                seed=each.name.seed,
            )
            for each in group.members
            if any(each.name)
        ],
    )


def _other_group(cause: str | None, summary: str, ids: list[str]) -> OtherGroupInfo:
    jobs = sorted(map(printable, ids), key=in_order)
    return OtherGroupInfo(cause=cause, summary=summary, count=len(jobs), jobs=jobs)


def _unfinished_groups(found: Regression, wording: Wording) -> Iterator[OtherGroupInfo]:
    for group in found.open_groups:
        yield _other_group(group.cause, wording(group.summary), [job.id for job in group.jobs])
    if logs := [each.id for each in found.outcomes if each.state == "unfinished" and not each.job]:
        yield _other_group(None, wording.label("triage.no_verdict"), logs)


def _unread_groups(outcomes: list[Outcome], wording: Wording) -> Iterator[OtherGroupInfo]:
    by_reason = defaultdict(list)
    for each in outcomes:
        if each.state == "unread" and each.gap:
            has_failed = each.job is not None and each.job.phase is Phase.FAILED
            by_reason[wording(each.gap.why), has_failed].append(each)
    for (why, has_failed), alike in by_reason.items():
        assert alike[0].gap
        key = "triage.unread_failed" if has_failed else "triage.unread"
        summary = wording(say(key, path=one_line(alike[0].gap.source, 100), why=why))
        yield _other_group(None, summary, [each.id for each in alike])
