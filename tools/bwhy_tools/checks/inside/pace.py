"""Jobs that work: how far they have come, what slows them, and which limit comes first."""

from collections.abc import Iterator
from statistics import median
from typing import NamedTuple

from bwhy_tools.base.wording import Text, duration, first_few, say
from bwhy_tools.checks.finding import LIKELY, POSSIBLE
from bwhy_tools.checks.inside import limits, mounts, observations, progress
from bwhy_tools.checks.inside.counters import Series
from bwhy_tools.checks.inside.kinds import Verdict
from bwhy_tools.checks.inside.look import Task
from bwhy_tools.checks.inside.process_waits import A_DAY
from bwhy_tools.checks.inside.seen import Observation, Seen, seen
from bwhy_tools.checks.inside.situation import Situation
from bwhy_tools.checks.inside.waits import On
from bwhy_tools.checks.inside.wording import amount, number, quote, who
from bwhy_tools.facts.kinds import Kind
from bwhy_tools.node.inspector import JVM_COLLECTORS

MARGIN = 1.1
MIN_CPUS_TO_WASTE = 4
GC_SHARE = 0.85
SYNC_SHARE = 0.5
STORAGE_SHARE = 0.6
MIN_SYNCS = 20
MIN_CPU_SECONDS = 0.3
THREADS_PER_CPU = 4
MIN_CROWD = 8
COLLAPSE = 100


class JobProgress(NamedTuple):
    done: float
    total: float | None
    seconds_left: float | None
    text: Text


def find_progress(situation: Situation) -> JobProgress | None:
    is_working = bool(situation.work or situation.computing)
    return progress_in(situation.series, situation.look.age, is_working)


def progress_in(found: list[Series], lifetime: float, is_working: bool) -> JobProgress | None:
    rising = [series for series in found if _is_current(series)]
    series = min(rising, key=lambda each: each.last.total is None, default=None)
    if series is None:
        return None
    done, total = series.last.done, series.last.total
    left = _seconds_left(series, lifetime) if is_working else None
    text = say(
        "inside.progress."
        + ("count" if total is None else "share" if left is None else "estimate"),
        done=number(done),
        total=number(total or 0),
        left=duration(left),
        line=quote(series.line),
    )
    return JobProgress(done, total, left, text)


def _is_current(series: Series) -> bool:
    return series.is_rising or (series.last.seconds_left is not None and series.steps[-1] > 0)


def _seconds_left(series: Series, lifetime: float) -> float | None:
    """Take the faster of two rates, so that a slow start raises no alarm."""
    last, age = series.last, series.log.age or 0.0
    if last.total is None:
        return None
    if last.seconds_left is not None:
        return last.seconds_left
    if series.steps[-1] <= 0 or age > max(60.0, 5 * (series.log.interval(lifetime) or 0)):
        return None
    rate = max(last.done / max(1.0, lifetime - age), series.present_rate or 0.0)
    return (last.total - last.done) / rate if rate > 0 else None


def limits_ahead(situation: Situation, so_far: JobProgress | None) -> Iterator[Verdict]:
    """Yield what a working job's owner should still know, the most pressing first."""
    job, needed = situation.look.job, so_far.seconds_left if so_far else None
    is_limited = job.run_limit_seconds is not None and job.run_seconds is not None
    left = max(0.0, (job.run_limit_seconds or 0) - (job.run_seconds or 0)) if is_limited else None
    yield from _memory_limit(situation, min(filter(None, (needed, left)), default=A_DAY))
    if needed is not None and left is not None and needed > MARGIN * left:
        yield Verdict(
            Kind.RUN_LIMIT, LIKELY, [], {"needed": duration(needed), "left": duration(left)}
        )


def _memory_limit(situation: Situation, horizon: float) -> Iterator[Verdict]:
    limit = (situation.look.job.memory_ceiling_mb or 0) * 2**20
    for inspection in situation.look.inspections if limit else ():
        if not (growth := progress.memory_growth(inspection)):
            continue
        used = inspection.memory_series[-1]
        # Growth far above the mean of the job's life is a burst, and will not last.
        rate = min(growth, 2 * used / max(1.0, situation.look.age))
        if used < limit and (seconds := (limit - used) / rate) < horizon:
            figures = {"used": amount(used), "rate": amount(growth)}
            values: dict[str, object] = {"limit": amount(limit), "time": duration(seconds)}
            proof = Observation(Seen.MEMORY, inspection.source, figures)
            yield Verdict(Kind.MEMORY_LIMIT, POSSIBLE, [proof], values)


def idle_cpus(situation: Situation) -> Iterator[Verdict]:
    look = situation.look
    cpus, has_gpu = look.job.slots, any(each.gpus for each in look.inspections)
    if cpus < MIN_CPUS_TO_WASTE or not situation.computing or has_gpu or not look.is_complete:
        return
    now = sum(task.demand + task.per_second(task.process.child_cpu) for task in look.own)
    # A serial phase of a parallel job is no waste.
    ever = (
        sum(task.process.cpu_total + task.process.child_cpu_total for task in look.own) / look.age
    )
    used = max(1, round(now), round(ever))
    if used * MIN_CPUS_TO_WASTE <= cpus:
        task = situation.computing[0]
        proofs = [observations.cpu_use(task), observations.command(task)]
        yield Verdict(Kind.IDLE_CPUS, LIKELY, proofs, {"used": used, "cpus": cpus})


def slowness(situation: Situation) -> Iterator[Verdict]:
    """Yield what slows the job down, apart from a crowded host."""
    look = situation.look
    if not look.is_full:
        return
    yield from limits.binding(situation)
    yield from _slow_storage(situation)
    yield from filter(None, map(_gc_thrash, situation.computing))
    for inspection in look.inspections:
        busy = [task for task in look.own if task.inspection is inspection and task.is_busy]
        if busy and (found := _too_many_threads(busy) or _shared_core(situation, busy)):
            yield found
    for task in situation.computing[:1]:
        yield from filter(None, (_crawl(task, series) for series in situation.series))
    for task in situation.graph.path if situation.work or situation.computing else ():
        if task.in_job and (found := _time_goes_elsewhere(situation, task)):
            yield found


def _slow_storage(situation: Situation) -> Iterator[Verdict]:
    for task in situation.graph.path:
        share, mount = task.process.storage_share, mounts.slow_one(task)
        if task.in_job and mount and share >= STORAGE_SHARE and not situation.computing:
            proofs = [
                seen(Seen.IN_STORAGE, task, percent=round(100 * share)),
                mounts.figures(task, mount),
                observations.command(task),
            ]
            place = {"mount": quote(mount.mount), "server": mounts.server_of(task, mount.mount)}
            values = {"who": who(task), "host": task.host, **place}
            yield Verdict(Kind.SLOW_STORAGE, LIKELY, proofs, values)
            return


def _time_goes_elsewhere(situation: Situation, task: Task) -> Verdict | None:
    lead = task.threads.get(task.process.pid)
    syncing = sum(each.share for each in task.process.time_spent if each.call == "sync")
    if syncing >= SYNC_SHARE and lead and (lead.wakeups or 0) >= MIN_SYNCS:
        proofs = [*observations.time_spent(situation.look, task), *observations.standing(task)]
        return Verdict(
            Kind.SYNC_BOUND, LIKELY, proofs, {"who": who(task), "percent": round(100 * syncing)}
        )
    if situation.graph.waits[task].on is On.NAME and not situation.computing:
        return Verdict(Kind.SLOW_NAMES, POSSIBLE, observations.standing(task), {"who": who(task)})
    return None


def _gc_thrash(task: Task) -> Verdict | None:
    threads = task.process.threads
    collecting = sum(thread.cpu for thread in threads if thread.name.startswith(JVM_COLLECTORS))
    total = sum(thread.cpu for thread in threads)
    if total < MIN_CPU_SECONDS or collecting < GC_SHARE * total:
        return None
    proof = seen(
        Seen.GC, task, percent=round(100 * collecting / total), rss=amount(task.process.rss)
    )
    # One long collection of a large heap can fill a look. Thrashing fills the process's life.
    confidence = POSSIBLE if task.process.rss > 4 << 30 else LIKELY
    return Verdict(
        Kind.GC_THRASH, confidence, [proof, observations.command(task)], {"who": who(task)}
    )


def _allowed(tasks: list[Task]) -> list[int]:
    return sorted({cpu for task in tasks for cpu in task.process.allowed_cpus})


def _run_queue(busy: list[Task]) -> Observation:
    running, demand = sum(task.cores for task in busy), sum(task.demand for task in busy)
    return seen(Seen.RUN_QUEUE, busy[0], running=running, queued=demand - running)


def _too_many_threads(busy: list[Task]) -> Verdict | None:
    cpus, count = len(_allowed(busy)), sum(task.process.active_threads for task in busy)
    if not cpus or count < max(MIN_CROWD, THREADS_PER_CPU * cpus):
        return None
    if sum(task.demand for task in busy) < THREADS_PER_CPU * cpus:
        return None
    task = max(busy, key=lambda task: task.process.active_threads)
    variables = [
        seen(Seen.VARIABLE, task, name=name, value=value)
        for name, value in task.process.variables.items()
        if name.endswith("_NUM_THREADS")
    ]
    proofs = [_run_queue(busy), *variables, observations.command(task)]
    return Verdict(
        Kind.TOO_MANY_THREADS, LIKELY, proofs, {"count": count, "cpus": cpus, "host": task.host}
    )


def _shared_core(situation: Situation, busy: list[Task]) -> Verdict | None:
    """The job was given CPUs that its own binding keeps it from using."""
    allowed, task, job = _allowed(busy), busy[0], situation.look.job
    given = task.inspection.cpus
    if job.queue:
        given = min(given, job.slots // max(1, len(set(job.hosts))))
    count, demand = (
        sum(each.process.active_threads for each in busy),
        sum(each.demand for each in busy),
    )
    if not allowed or min(given, count) < 2 * len(allowed) or demand < 1.7 * len(allowed):
        return None
    cpus = first_few([str(cpu) for cpu in allowed])
    proofs = [*(seen(Seen.AFFINITY, each, cpus=cpus) for each in busy[:2]), _run_queue(busy)]
    return Verdict(
        Kind.SHARED_CORE, LIKELY, proofs, {"count": count, "cpus": cpus, "host": task.host}
    )


def _crawl(task: Task, series: Series) -> Verdict | None:
    """Simulated time advances far more slowly than it did: the time step has collapsed."""
    rate = series.present_rate
    if not series.counter.clock or rate is None or not series.is_rising:
        return None
    if series.counter.from_zero:
        before = series.last.done / max(1.0, task.process.age)
    else:
        # A single leap is a long delay in a test bench, and no rate.
        step = max(median(series.steps[-series.new_count :]), 0.0)
        leaps = [each for each in series.steps if each > COLLAPSE * step > 0]
        before = rate * median(leaps) / step if len(leaps) >= 3 else 0.0
    if before <= COLLAPSE * rate * task.demand / max(task.cores, 0.01):
        return None
    proof = seen(Seen.RATES, task, now=number(rate), before=number(before), line=quote(series.line))
    confidence = LIKELY if series.counter.from_zero else POSSIBLE
    return Verdict(Kind.CRAWL, confidence, [proof, observations.cpu_use(task)], {"who": who(task)})
