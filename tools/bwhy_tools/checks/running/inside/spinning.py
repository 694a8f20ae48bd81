"""Processes that compute and get nowhere. From outside that is rarely more than possible."""

from collections.abc import Iterator

from bwhy_tools.base.patterns import Pattern
from bwhy_tools.base.wording import duration
from bwhy_tools.checks.finding import POSSIBLE, Finding
from bwhy_tools.checks.running.inside import describe, frames
from bwhy_tools.checks.running.inside.counters import Series
from bwhy_tools.checks.running.inside.describe import number, proof, quote, standing, who
from bwhy_tools.checks.running.inside.kinds import verdict
from bwhy_tools.checks.running.inside.picture import Picture
from bwhy_tools.checks.running.inside.scene import Task
from bwhy_tools.node.inspection import Stack

MIN_SAMPLES = 5
MIN_CPU_SECONDS = 0.5
MIN_SILENCE_SECONDS = 10.0
MIN_BEATS = 5
MISSED_BEATS = 20
# A pause to validate or to save is shorter than this, or than the work before it.
LONG_PAUSE_SECONDS = 1800.0
_REGEX_CALL = Pattern(r"\.(?:match|fullmatch|search|findall|finditer|sub|subn)\(")
_NESTED_REPEAT = Pattern(r"[+*][^()\n]{0,40}\)[+*{]")
_REGEX_ENGINE = Pattern(r"regexec|regmatch|pcre2?_(?:match|exec)|__detail.{1,12}_Executor")


def find_busy_hangs(picture: Picture) -> Iterator[Finding]:
    if not picture.computing or not picture.scene.is_complete:
        return
    main = picture.computing[0]
    present = [sign for sign in picture.telling_signs if not sign.is_past]
    if all(sign.proof.text.key == "inside.move.log" for sign in present):
        yield from filter(None, (_stalled_count(picture, main, each) for each in picture.series))
    if picture.telling_signs or picture.quiet_seconds < MIN_SILENCE_SECONDS:
        return
    loops = [_same_state(task) or _regex(task) for task in picture.computing]
    if all(loops):
        yield from filter(None, loops[:1])
    elif found := next(
        filter(None, (_lost_beat(picture, main, each) for each in picture.series)), None
    ):
        yield found


def _is_well_sampled(task: Task, stacks: list[Stack]) -> bool:
    is_alone = task.process.active_threads <= 1
    has_run = task.process.cpu >= MIN_CPU_SECONDS
    return is_alone and has_run and frames.sample_count(stacks) >= MIN_SAMPLES


def _same_state(task: Task) -> Finding | None:
    python, native = frames.main_stacks(task, "python"), frames.main_stacks(task, "native")
    stacks = python or native
    states = [state for stack in stacks for state in stack.states]
    if not _is_well_sampled(task, stacks) or 0 in states:
        return None
    if python:
        # One line with the same values is also what one long call into a library looks like.
        lines = {stack.frames[0].line for stack in python}
        is_own = all(frames.is_users(stack.frames[0]) and stack.plain_values for stack in python)
        is_looping = is_own and len(lines) > 1 and len(set(states)) == 1
    else:
        # An interpreter keeps its program's values on the heap, where they are not compared.
        is_own = all(frames.users_frame(stack) for stack in native)
        is_looping = is_own and len(set(states)) <= len(states) // 2
    if not is_looping:
        return None
    same = proof(task, "same_state", samples=len(states), states=len(set(states)))
    proofs = [*standing(task), same, describe.cpu_use(task)]
    return verdict("same-state", POSSIBLE, proofs, who=who(task))


def _regex(task: Task) -> Finding | None:
    python, native = frames.main_stacks(task, "python"), frames.main_stacks(task, "native")
    stacks = python or native
    if not _is_well_sampled(task, stacks):
        return None
    if python:
        frame = frames.users_frame(python[0])
        is_one_call = len(python) == 1 and len(set(python[0].states)) == 1
        if not frame or not is_one_call or not _REGEX_CALL.search(frame.text):
            return None
        if not _NESTED_REPEAT.search(f"{frame.before}\n{frame.text}"):
            return None
    elif not all(any(_REGEX_ENGINE.search(f.function) for f in s.frames) for s in native):
        return None
    stays = proof(task, "in_regex", samples=frames.sample_count(stacks))
    proofs = [*standing(task), stays, describe.command(task), describe.cpu_use(task)]
    return verdict("regex", POSSIBLE, proofs, who=who(task))


def _lost_beat(picture: Picture, task: Task, series: Series) -> Finding | None:
    log = series.log
    interval = log.interval(task.process.age)
    if interval is None or log.age is None or len(series.readings) < MIN_BEATS:
        return None
    is_last_word = series.last.line_index == len(log.lines) - 1
    # Output that is buffered comes in blocks, with long silences between.
    is_buffered = log.size % 4096 == 0 or not log.text.endswith(("\n", "\r"))
    if not is_last_word or is_buffered or not series.is_rising:
        return None
    if any(other.is_finished for other in picture.series if other.log is log):
        return None
    beating = task.process.age - log.age
    # A starved process is slower by as much.
    missed = MISSED_BEATS * interval * task.demand / max(task.cores, 0.01)
    if beating < 0 or log.age < max(missed, min(beating, LONG_PAUSE_SECONDS)):
        return None
    rhythm = proof(task, "rhythm", interval=number(interval), time=duration(log.age))
    proofs = [rhythm, *picture.last_words(), describe.cpu_use(task), *standing(task)]
    return verdict("heartbeat-stopped", POSSIBLE, proofs, who=who(task), time=duration(log.age))


def _stalled_count(picture: Picture, task: Task, series: Series) -> Finding | None:
    """Simulated time runs on, and a count that used to rise with it stands still."""
    last, steps = series.last, series.steps
    clocks = [each for each in picture.series if each.counter.clock and each.log is series.log]
    if last.total is None or series.is_finished or min(steps) < 0 or not clocks:
        return None
    stalled = sum(reading.done == last.done for reading in series.readings) - 1
    if stalled < MIN_BEATS or not clocks[0].is_rising or not series.new_count:
        return None
    earlier = steps[:-stalled]
    # A count that has paused before may be pausing again.
    if earlier.count(0) * 4 > stalled:
        return None
    in_file = series.log.lines_in_file * len(series.readings) / len(series.log.lines)
    expected = last.done / max(1.0, in_file - stalled) * stalled
    if expected < MISSED_BEATS:
        return None
    first = series.log.lines[series.readings[-stalled - 1].line_index]
    stands = proof(task, "count_stands", count=stalled, first=quote(first), last=quote(series.line))
    values = {"who": who(task), "done": number(last.done), "total": number(last.total)}
    return verdict("count-stalled", POSSIBLE, [stands, describe.cpu_use(task)], **values)
