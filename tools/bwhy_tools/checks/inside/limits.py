"""Limits that hold a job back: its cgroup's memory and CPU quota, and its open files."""

from collections.abc import Iterator

from bwhy_tools.checks.finding import LIKELY, POSSIBLE
from bwhy_tools.checks.inside import observations
from bwhy_tools.checks.inside.kinds import Verdict
from bwhy_tools.checks.inside.look import Task
from bwhy_tools.checks.inside.seen import Observation, Seen, seen
from bwhy_tools.checks.inside.situation import Situation
from bwhy_tools.checks.inside.wording import amount, number, who
from bwhy_tools.facts.kinds import Kind
from bwhy_tools.node.inspection import Inspection

MIN_PAGE_INS = 5  # a second
REREAD_BYTES_A_FAULT = 400  # a tenth of a page
OWN_SHARE = 0.5
WAITING_SHARE = 0.5
THROTTLED_SHARE = 0.5
# A job that wants little more than its quota loses little.
QUOTAS_WANTED = 1.5
NEAR_FILE_LIMIT = 0.9
# A pipe, or a child that is started, needs several at once.
SPARE_FILES = 3


def binding(situation: Situation) -> Iterator[Verdict]:
    for inspection in situation.look.inspections:
        tasks = [task for task in situation.look.own if task.inspection is inspection]
        if tasks:
            yield from filter(None, (_thrashing(inspection, tasks), _throttled(inspection, tasks)))


def _thrashing(inspection: Inspection, tasks: list[Task]) -> Verdict | None:
    """Any job that reads much fills its limit with cached files. This one needs them back."""
    limit, task = inspection.memory_limit, max(tasks, key=lambda each: each.process.major_faults)
    faults = sum(each.process.major_faults for each in tasks)
    page_ins = task.per_second(faults)
    if limit is None or not limit.hits or page_ins < MIN_PAGE_INS:
        return None
    if limit.reread is not None and limit.reread < REREAD_BYTES_A_FAULT * faults:
        return None
    # If the job itself holds little of that memory, the limit is one that it shares with others.
    if sum(each.process.rss for each in tasks) < OWN_SHARE * limit.limit:
        return None
    if task.process.storage_share < WAITING_SHARE and not _is_mostly_in_the_kernel(task):
        return None
    reread = amount(task.per_second(limit.reread)) if limit.reread else None
    proofs = [
        seen(Seen.LIMIT_HITS, task, limit=amount(limit.limit), count=limit.hits, rate=reread),
        seen(Seen.PAGES_IN, task, count=round(page_ins), cores=task.cores),
        observations.command(task),
    ]
    # To read a large mapped file once looks the same, but for the count of what is read again.
    confidence = POSSIBLE if limit.reread is None else LIKELY
    values = {"who": who(task), "limit": amount(limit.limit)}
    return Verdict(Kind.THRASHING, confidence, proofs, values)


def _is_mostly_in_the_kernel(task: Task) -> bool:
    """From a fast disk, pages come back without a wait, and dropping them takes the time."""
    return task.process.kernel_cpu > task.process.cpu / 2 > 0


def _throttled(inspection: Inspection, tasks: list[Task]) -> Verdict | None:
    limit, task = inspection.cpu_limit, max(tasks, key=lambda each: each.demand)
    if limit is None or not limit.hits or limit.hits < THROTTLED_SHARE * limit.periods:
        return None
    wanted = sum(each.demand for each in tasks)
    if wanted < QUOTAS_WANTED * limit.limit:
        return None
    proofs = [
        seen(Seen.THROTTLED, task, count=limit.hits, periods=limit.periods),
        observations.cpu_use(task),
        observations.command(task),
    ]
    values = {"quota": number(limit.limit), "wanted": number(round(wanted, 1))}
    return Verdict(Kind.THROTTLED, LIKELY, proofs, values)


def out_of_files(situation: Situation) -> Iterator[Verdict]:
    for task in _near_their_file_limit(situation):
        is_full = task.process.file_count > (task.process.file_limit or 0) - SPARE_FILES
        if not is_full or situation.work:
            continue
        is_told = any(each.error == "EMFILE" for each in task.process.attempts) or any(
            "too many open files" in line.lower()
            for log in situation.own_logs
            for line in log.lines[-3:]
        )
        if is_told or not situation.computing:
            confidence = LIKELY if is_told else POSSIBLE
            yield Verdict(Kind.FILE_LIMIT, confidence, [_open_files(task)], _values(task))


def many_files(situation: Situation) -> Iterator[Verdict]:
    for task in _near_their_file_limit(situation)[:1]:
        yield Verdict(Kind.MANY_FILES, POSSIBLE, [_open_files(task)], _values(task))


def _near_their_file_limit(situation: Situation) -> list[Task]:
    limited = ((task, task.process.file_limit) for task in situation.look.own)
    return [t for t, limit in limited if limit and t.process.file_count >= NEAR_FILE_LIMIT * limit]


def _open_files(task: Task) -> Observation:
    sockets = sum(each.target.startswith("socket:") for each in task.process.files)
    percent = round(100 * sockets / max(1, len(task.process.files))) or None
    return seen(
        Seen.OPEN_FILES,
        task,
        percent=percent,
        count=task.process.file_count,
        limit=task.process.file_limit,
    )


def _values(task: Task) -> dict[str, object]:
    return {"who": who(task), "count": task.process.file_count, "limit": task.process.file_limit}
