"""How far the job has come, and whether a limit comes before its end."""

from collections.abc import Iterator

from bwhy_tools.base.wording import duration, say
from bwhy_tools.checks.finding import LIKELY, POSSIBLE, Finding, Proof
from bwhy_tools.checks.running.inside import describe, motion
from bwhy_tools.checks.running.inside.counters import Series
from bwhy_tools.checks.running.inside.describe import amount, number, quote
from bwhy_tools.checks.running.inside.kinds import verdict
from bwhy_tools.checks.running.inside.picture import Picture
from bwhy_tools.checks.running.inside.result import JobProgress

MARGIN = 1.1
A_DAY = 86_400.0
MIN_CPUS_TO_WASTE = 4


def find_progress(picture: Picture) -> JobProgress | None:
    rising = [series for series in picture.series if _is_current(series)]
    series = min(rising, key=lambda each: each.last.total is None, default=None)
    if series is None:
        return None
    done, total, left = series.last.done, series.last.total, _seconds_left(picture, series)
    key = "count" if total is None else "share" if left is None else "estimate"
    text = say(
        f"inside.progress.{key}",
        done=number(done),
        total=number(total or 0),
        left=duration(left),
        line=quote(series.line),
    )
    return JobProgress(done, total, left, text)


def _is_current(series: Series) -> bool:
    return series.is_rising or (series.last.seconds_left is not None and series.steps[-1] > 0)


def _seconds_left(picture: Picture, series: Series) -> float | None:
    """Take the faster of two rates, so that a slow start raises no alarm."""
    last, age = series.last, series.log.age or 0.0
    if last.total is None or not picture.worked_lately:
        return None
    if last.seconds_left is not None:
        return last.seconds_left
    if series.steps[-1] <= 0 or age > max(60.0, 5 * (series.log.interval(picture.scene.age) or 0)):
        return None
    mean_rate = last.done / max(1.0, picture.scene.age - age)
    rate = max(mean_rate, series.present_rate or 0.0)
    return (last.total - last.done) / rate if rate > 0 else None


def find_warnings(picture: Picture, progress: JobProgress | None) -> Iterator[Finding]:
    """Yield what a working job's owner should still know, the most pressing first."""
    needed, left = progress.seconds_left if progress else None, picture.view.seconds_left
    yield from _memory_limit(picture, min(filter(None, (needed, left)), default=A_DAY))
    if progress and needed is not None and left is not None and needed > MARGIN * left:
        proofs = [Proof(progress.text, picture.scene.tops[0].host)]
        values = {"needed": duration(needed), "left": duration(left)}
        yield verdict("run-limit", LIKELY, proofs, **values)


def _memory_limit(picture: Picture, horizon: float) -> Iterator[Finding]:
    if not picture.view.memory_limit_mb:
        return
    limit = picture.view.memory_limit_mb * 2**20
    for inspection in picture.view.inspections:
        if not (growth := motion.memory_growth(inspection)):
            continue
        used = inspection.memory_series[-1]
        # Growth far above the mean of the job's life is a burst, and will not last.
        rate = min(growth, 2 * used / max(1.0, picture.scene.age))
        if used < limit and (seconds := (limit - used) / rate) < horizon:
            text = say("inside.proof.memory", used=amount(used), rate=amount(growth))
            values = {"limit": amount(limit), "time": duration(seconds)}
            yield verdict("memory-limit", POSSIBLE, [Proof(text, inspection.host)], **values)
            return


def find_idle_cpus(picture: Picture) -> Iterator[Finding]:
    cpus, job = picture.view.cpus or 0, picture.scene.job
    has_gpu = any(inspection.gpus for inspection in picture.view.inspections)
    if (
        cpus < MIN_CPUS_TO_WASTE
        or not picture.computing
        or has_gpu
        or not picture.scene.is_complete
    ):
        return
    now = sum(task.demand + task.per_second(task.process.child_cpu) for task in job)
    # A serial phase of a parallel job is no waste.
    ever = sum(t.process.cpu_total + t.process.child_cpu_total for t in job) / picture.scene.age
    used = max(1, round(now), round(ever))
    if used * MIN_CPUS_TO_WASTE <= cpus:
        task = picture.computing[0]
        proofs = [describe.cpu_use(task), describe.command(task)]
        yield verdict("idle-cpus", LIKELY, proofs, used=used, cpus=cpus)
