"""A triage of a scheduler's jobs."""

from collections import Counter

from bwhy_tools.base.concurrency import both, in_turns, off_the_loop
from bwhy_tools.base.errors import Gap
from bwhy_tools.base.progress import Progress
from bwhy_tools.base.wording import Text, say
from bwhy_tools.facts.history import shape_of
from bwhy_tools.facts.job import FINISHED, Job, Phase
from bwhy_tools.facts.job_sets import as_ranges, has_ended_unseen, name_of_set
from bwhy_tools.logs.failure.run_names import named_by_path
from bwhy_tools.regression.comparison import compared
from bwhy_tools.regression.files import AT_ONCE, Files
from bwhy_tools.regression.finding_logs import Found, add_spooled, runs_of
from bwhy_tools.regression.findings import Regression
from bwhy_tools.regression.groups import grouped
from bwhy_tools.regression.judge import JobJudge
from bwhy_tools.regression.loose_logs import sure_pairs, with_stand_ins
from bwhy_tools.regression.named_logs import Wanted, logs_of_jobs
from bwhy_tools.regression.nights import night_of
from bwhy_tools.regression.outcomes import Outcome, of_a_dropped_job, of_a_log, with_its_name
from bwhy_tools.regression.reading import Readings, RunReader
from bwhy_tools.regression.runs import Run
from bwhy_tools.regression.selection import Chosen
from bwhy_tools.regression.sizing import sizing_of
from bwhy_tools.regression.unfinished import unfinished_groups
from bwhy_tools.regression.walk import notes_on
from bwhy_tools.sources.cache import Sources

# Where fewer of the jobs share a name, they are no one regression.
MOST_JOBS = 0.8


async def examine_jobs(
    chosen: Chosen, sources: Sources, progress: Progress, wanted: Wanted | None = None
) -> Regression:
    found, comparison = await both(
        _examined(chosen, sources, progress, wanted or Wanted()), compared(chosen.jobs, sources)
    )
    times = [job.ended_at or job.seen_at for job in chosen.jobs if job.started_at]
    names = Counter((job.user, shape_of(name_of_set(job.name))) for job in chosen.jobs)
    if not times:
        return found._replace(comparison=comparison)
    [((user, name), count)] = names.most_common(1)
    name = name if count >= MOST_JOBS * len(chosen.jobs) else chosen.glob or ""
    source = as_ranges({job.id_numbers[0] for job in chosen.jobs})
    return found._replace(
        comparison=comparison,
        night=night_of(source, times, found.outcomes, found.groups),
        name=name and f"{user} {name}",
        is_whole=len(chosen.jobs) == len(chosen.siblings),
    )


async def _examined(
    chosen: Chosen, sources: Sources, progress: Progress, wanted: Wanted
) -> Regression:
    await progress(say("triage.finding_logs", count=len(chosen.jobs)))
    files = Files(sources, await sources.access.read_rule(chosen.siblings).for_many())
    named, unlisted = await logs_of_jobs(chosen.siblings, wanted, sources, files)
    found = await runs_of(chosen.jobs, chosen.siblings, files, named)
    await _open_spools(found.runs, sources, files)
    runs = [*found.runs, *(each.run for each in found.loose)]
    readings = await RunReader(runs, sources, files, progress).read()

    async def add_notices(run: Run) -> None:
        if run.job and run.job.phase is Phase.FAILED and run.id in readings.logs:
            run.job = await sources.batch.with_notices(run.job)

    await in_turns(add_notices, found.runs, AT_ONCE)
    outcomes, by_job, notes = await off_the_loop(_outcomes, found, readings, JobJudge(sources))
    unfinished = [each.job for each in outcomes if each.job and each.state == "unfinished"]
    open_groups, gaps = await unfinished_groups(unfinished, readings.logs, sources)
    unlogged = [
        each
        for each in outcomes
        if each.state == "passed"
        and not any(log.text.strip() or not each.job for log in readings.logs.get(each.id, ()))
    ]
    if unlogged:
        gaps.append(Gap(unlogged[0].id, say("triage.no_log_at_all", count=len(unlogged))))
    groups, bad_hosts = await off_the_loop(grouped, outcomes)
    return Regression(
        outcomes,
        groups,
        bad_hosts,
        readings.noise,
        open_groups,
        sizing_of(by_job),
        gaps=[*chosen.gaps, *unlisted[:3], *gaps],
        notes=[*found.notes, *notes],
    )


def _outcomes(
    found: Found, readings: Readings, judge: JobJudge
) -> tuple[list[Outcome], list[Outcome], list[Text]]:
    """Give the outcomes, those with a job for each log that stands for one, and notes on that."""
    logs, loose = readings.logs, {each.run.id: each for each in found.loose}
    for run, _ in found.loose:
        run.name = run.name.filled_from(named_by_path(run.id))
    lacking = [run for run in found.runs if run.missing]
    for run, of_the_log in sure_pairs(found.loose, lacking):
        logs.setdefault(run.id, {}).update(logs.get(of_the_log.id, {}))
        run.nearby += of_the_log.named
        run.gaps += of_the_log.gaps
        run.name, run.missing = of_the_log.name.filled_from(run.name), None
        del loose[of_the_log.id]

    def outcome(run: Run) -> Outcome:
        verdicts = logs.get(run.id, {})
        if run.job is None:
            return of_a_log(run, verdicts)
        if has_ended_unseen(run.job):
            return of_a_dropped_job(run, verdicts)
        if run.job.phase not in FINISHED:
            return Outcome(run.id, run.job, "unfinished")
        return judge.outcome(run, run.job, verdicts)

    of_jobs = {run.id: with_its_name(outcome(run), run) for run in found.runs}
    replaced, over = with_stand_ins(
        [of_jobs[run.id] for run in lacking if run.missing],
        [with_its_name(outcome(each.run), each.run) for each in loose.values()],
        {name: each.written for name, each in loose.items()},
    )
    outcomes = [replaced.get(name, each) for name, each in of_jobs.items()]
    by_job = [
        new._replace(id=old.id, job=old.job)
        for old, new in zip(of_jobs.values(), outcomes, strict=True)
    ]
    notes = [say("triage.stand_ins", count=len(replaced))] if replaced else []
    counted = [each for each in over if each.state != "unfinished"]
    notes += [say("triage.more_logs", count=len(counted))] if counted else []
    notes += notes_on({"no_verdict": [each.id for each in over if each.state == "unfinished"]})
    return outcomes + counted, by_job, notes


async def _open_spools(runs: list[Run], sources: Sources, files: Files) -> None:
    """Spooled output may be read wherever the scheduler's own command may show it."""
    rule = files.may_read
    if rule is None or (sources.access.caller and not sources.settings.server_peeks):
        return

    def may_peek(job: Job) -> bool:
        return all(rule(path, path) for path in (job.output_file, job.error_file) if path)

    spooled = await add_spooled([run for run in runs if run.job and may_peek(run.job)], files)

    def may_read(path: str, real: str) -> bool:
        is_no_link = real.split("/")[-2:] == path.split("/")[-2:]
        return (path in spooled and is_no_link) or rule(path, real)

    files.may_read = may_read
