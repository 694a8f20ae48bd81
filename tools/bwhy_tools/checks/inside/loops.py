"""What shows that a job computes in vain. From outside that is never more than possible."""

from collections.abc import Iterator

from bwhy_tools.base.patterns import Pattern
from bwhy_tools.base.wording import duration
from bwhy_tools.checks.finding import LIKELY, POSSIBLE
from bwhy_tools.checks.inside import observations, stacks
from bwhy_tools.checks.inside.counters import Series
from bwhy_tools.checks.inside.kinds import Verdict
from bwhy_tools.checks.inside.look import Task
from bwhy_tools.checks.inside.progress import busy_gpus
from bwhy_tools.checks.inside.seen import Seen, seen
from bwhy_tools.checks.inside.situation import Situation
from bwhy_tools.checks.inside.wording import number, quote, who
from bwhy_tools.facts.kinds import Kind
from bwhy_tools.node.inspected_process import Stack

MIN_SAMPLES = 5
MIN_CPU_SECONDS = 0.5
# A variable that is read while it changes can come out wrong now and then.
SAME_SHARE = 0.7
MIN_SILENCE_SECONDS = 10.0
MIN_EMPTY_READS = 20_000
MIN_BEATS = 5
MISSED_BEATS = 20
SPINNING_PERCENT = 95
BUFFER_BYTES = 4096
# A pause to validate or to save is shorter than this, or than the work before it.
LONG_PAUSE_SECONDS = 1800.0
_REGEX_CALL = Pattern(r"\.(?:match|fullmatch|search|findall|finditer|sub|subn)\(")
_NESTED_REPEAT = Pattern(r"[+*][^()\n]{0,40}\)[+*{]")
_REGEX_ENGINE = Pattern(r"regexec|regmatch|pcre2?_(?:match|exec)|__detail.{1,12}_Executor")


def in_vain(situation: Situation, task: Task | None) -> Verdict | None:
    return next(_told_by_a_log(situation, task), None) or next(_loops(situation), None)


def _told_by_a_log(situation: Situation, task: Task | None) -> Iterator[Verdict]:
    """These hold however much the job computes and writes."""
    for log in situation.own_logs:
        interval = log.interval(situation.look.age) or 0.0
        if not log.has_grown and (log.age is None or log.age > MIN_BEATS * interval):
            continue
        if first := log.first_nan:
            proof = seen(Seen.NAN, log, first=quote(first), last=quote(log.lines[-1]))
            yield Verdict(Kind.NAN, POSSIBLE, [proof], {"who": who(task), "log": quote(log.name)})
        # A loop over many inputs, of which each fails alike, writes other things besides.
        elif log.restarts and not any(move.seen.what in _RESULTS for move in situation.work):
            proofs = [*observations.errors([log], are_recent=True), *observations.last_words([log])]
            yield Verdict(Kind.RESTART_LOOP, LIKELY, proofs, {"log": quote(log.name)})


_RESULTS = (Seen.LOG_GROWS, Seen.LOG_LATELY, Seen.FILE_GROWS, Seen.FILE_WRITTEN, Seen.WRITES)


def _loops(situation: Situation) -> Iterator[Verdict]:
    if not situation.computing or not situation.look.is_complete:
        return
    main = situation.computing[0]
    present = [move for move in situation.work if not move.is_past]
    if all(move.seen.what is Seen.LOG_GROWS for move in present):
        yield from filter(
            None, (_stalled_count(situation, main, each) for each in situation.series)
        )
    if situation.work or situation.quiet_seconds < MIN_SILENCE_SECONDS:
        return
    loops = [
        _empty_reads(task) or _same_state(task) or _regex(task) for task in situation.computing
    ]
    if all(loops):
        yield from filter(None, loops)
    yield from filter(None, (_lost_beat(situation, main, each) for each in situation.series))
    yield from _standing_waveform(situation, main)
    yield from _spinning_gpus(situation)


def _spinning_gpus(situation: Situation) -> Iterator[Verdict]:
    """Ranks that wait in NCCL keep a core and a GPU busy each. One that works would show."""
    gpus = [(each.host, gpu) for each in situation.look.inspections for gpu in busy_gpus(each)]
    is_spinning = all(
        (gpu.busy_percent or 0) >= SPINNING_PERCENT and gpu.traffic_percent == 0 for _, gpu in gpus
    )
    if not is_spinning or situation.quiet_seconds < situation.readings.patience:
        return
    own = {(host, pid): gpu for host, gpu in gpus if not gpu.is_shared for pid in gpu.nccl_pids}
    tasks = situation.computing
    if all(task.rank is not None and (task.host, task.process.pid) in own for task in tasks):
        proofs = []
        for task in tasks[:2]:
            gpu = own[task.host, task.process.pid]
            proofs.append(seen(Seen.GPU_SPINS, task, index=gpu.index, percent=gpu.busy_percent))
        proofs += [each for rank in situation.graph.ranks for each in observations.standing(rank)]
        values = {"who": who(tasks[0]), "time": duration(situation.quiet_seconds)}
        yield Verdict(Kind.GPU_SPIN, POSSIBLE, proofs, values)


def _samples(task: Task) -> list[Stack]:
    """Return the stacks of a process with one busy thread, if there are enough to compare."""
    found = stacks.main_stacks(task, "python") or stacks.main_stacks(task, "native")
    is_alone = task.process.active_threads <= 1 and task.process.cpu >= MIN_CPU_SECONDS
    return found if is_alone and stacks.sample_count(found) >= MIN_SAMPLES else []


def _empty_reads(task: Task) -> Verdict | None:
    """It asks a file, pipe or socket that has ended for more, as fast as it can."""
    io = task.process.io
    if io is None or io.reads < MIN_EMPTY_READS or io.read or task.process.active_threads > 1:
        return None
    proof = seen(Seen.EMPTY_READS, task, count=io.reads)
    return Verdict(Kind.EMPTY_READS, POSSIBLE, [proof], {"who": who(task)})


def _same_state(task: Task) -> Verdict | None:
    found = _samples(task)
    states = [state for stack in found for state in stack.states]
    commonest = max(filter(None, states), key=states.count, default=None)
    if commonest is None:
        return None
    same = [stack for stack in found if commonest in stack.states]
    if found[0].language == "python":
        # One line with the same values is also what one long call into a library looks like.
        is_own = all(stacks.is_users(each.frames[0]) and each.plain_values for each in same)
        is_looping = len({each.frames[0].line for each in same}) > 1
        is_looping = is_looping and states.count(commonest) >= SAME_SHARE * len(states)
    else:
        # An interpreter keeps its program's values on the heap, where they are not compared.
        is_own = all(stacks.users_frame(each) for each in found)
        is_looping = 0 not in states and len(set(states)) <= len(states) // 2
    if not (is_own and is_looping):
        return None
    proof = seen(Seen.SAME_STATE, task, samples=len(states), states=len(set(states)))
    return Verdict(Kind.SAME_STATE, POSSIBLE, [proof], {"who": who(task)})


def _regex(task: Task) -> Verdict | None:
    found = _samples(task)
    if found and found[0].language == "python":
        frame = stacks.users_frame(found[0])
        is_one_call = len(found) == 1 and len(set(found[0].states)) == 1
        if not frame or not is_one_call or not _REGEX_CALL.search(frame.text):
            return None
        if not _NESTED_REPEAT.search(f"{frame.before}\n{frame.text}"):
            return None
    elif not found or not all(
        any(_REGEX_ENGINE.search(f.function) for f in s.frames) for s in found
    ):
        return None
    proof = seen(Seen.IN_REGEX, task, samples=stacks.sample_count(found))
    return Verdict(Kind.REGEX, POSSIBLE, [proof], {"who": who(task)})


def _has_stopped(task: Task, interval: float, silence: float) -> bool:
    """Tell whether something that came every `interval` has been away for too long."""
    beating = task.process.age - silence
    # A starved process is slower by as much.
    missed = MISSED_BEATS * interval * task.demand / max(task.cores, 0.01)
    return beating >= 0 and silence >= max(missed, min(beating, LONG_PAUSE_SECONDS))


def _lost_beat(situation: Situation, task: Task, series: Series) -> Verdict | None:
    log = series.log
    interval = log.interval(task.process.age)
    if interval is None or log.age is None or len(series.readings) < MIN_BEATS:
        return None
    is_last_word = series.last.line_index == len(log.lines) - 1
    # Output that is buffered comes in blocks, with long silences between.
    size, text = log.reading.log.size, log.reading.log.text
    is_buffered = size % BUFFER_BYTES == 0 or not text.endswith(("\n", "\r"))
    is_finished = any(other.is_finished for other in situation.series if other.log is log)
    if not is_last_word or is_buffered or is_finished or not series.is_rising:
        return None
    if not _has_stopped(task, interval, log.age):
        return None
    values = {"who": who(task), "time": duration(log.age)}
    proof = seen(Seen.RHYTHM, task, interval=number(interval), time=duration(log.age))
    return Verdict(Kind.HEARTBEAT_STOPPED, POSSIBLE, [proof], values)


def _standing_waveform(situation: Situation, task: Task) -> Iterator[Verdict]:
    """Each buffer of a waveform is a beat. A test that has turned dumping off looks the same."""
    for waveform in task.inspection.waveforms:
        file = situation.look.file(task.host, waveform.path)
        if file is None or file.size < MIN_BEATS * BUFFER_BYTES:
            continue
        interval = max(0.0, task.process.age - file.age) * BUFFER_BYTES / file.size
        if file.age >= MIN_SILENCE_SECONDS and _has_stopped(task, interval, file.age):
            path, time = quote(situation.look.short_path(file.path)), duration(file.age)
            now = f"{waveform.time} {waveform.unit}"
            proof = seen(Seen.WAVEFORM_STANDS, task, path=path, now=now, time=time)
            yield Verdict(
                Kind.HEARTBEAT_STOPPED, POSSIBLE, [proof], {"who": who(task), "time": time}
            )


def _stalled_count(situation: Situation, task: Task, series: Series) -> Verdict | None:
    """Simulated time runs on, and a count that used to rise with it stands still."""
    last, steps = series.last, series.steps
    clocks = [each for each in situation.series if each.counter.clock and each.log is series.log]
    if last.total is None or series.is_finished or min(steps) < 0 or not clocks:
        return None
    stalled = sum(reading.done == last.done for reading in series.readings) - 1
    if stalled < MIN_BEATS or not clocks[0].is_rising or not series.new_count:
        return None
    # A count that has paused before may be pausing again.
    if steps[:-stalled].count(0) * 4 > stalled:
        return None
    in_file = series.log.lines_in_file * len(series.readings) / len(series.log.lines)
    if last.done / max(1.0, in_file - stalled) * stalled < MISSED_BEATS:
        return None
    first = series.log.lines[series.readings[-stalled - 1].line_index]
    proof = seen(
        Seen.COUNT_STANDS, task, count=stalled, first=quote(first), last=quote(series.line)
    )
    values = {"who": who(task), "done": number(last.done), "total": number(last.total)}
    return Verdict(Kind.COUNT_STALLED, POSSIBLE, [proof], values)
