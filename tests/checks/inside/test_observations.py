"""What is shown of a running job, whatever the verdict."""

import json

import pytest

from bwhy_tools.base.wording import Wording
from bwhy_tools.checks.since_last import change_between, sketch_of
from bwhy_tools.report.markdown import escape, report
from support.cases import ROOT, all_cases
from support.cluster import run_bwhy
from support.incident import Incident, diagnose
from support.inspections import NOW, OUTPUT, analysed, host, process, stack

POLL = {"name": "poll", "timed": True}
INSPECTED = {name: case for name, case in all_cases().items() if name.startswith("scenarios/")}


def seen(analysis):
    return [Wording()(each.text) for each in analysis.observations]


def test_wait_that_no_rule_knows_is_shown_with_its_line_and_every_logs_last_words():
    frames = ("recv_loop", "/usr/lib/python3/site-packages/q.py", 7), ("main", "/proj/a.py", 12)
    waiter = process(1, call=POLL, files=[OUTPUT], stacks=[stack(*frames, language="python")])
    side = {"path": "/proj/side.log", "age": 300, "size": 90}
    tail = {"path": "/proj/side.log", "text": "ERROR: no route\n" + "later\n" * 40}
    inspection = host(waiter, log="loading\n", files=[side])
    inspection = inspection.model_copy(
        update={"tails": [*inspection.tails, type(inspection.tails[0])(**tail)]}
    )
    texts = "\n".join(seen(analysed(inspection)))
    assert "main at a.py:12, calling recv_loop" in texts
    assert "run.out was last written 9 min 59 s ago, and ends in `loading`" in texts
    assert "side.log, last written 5 min 0 s ago, has the error `ERROR: no route`" in texts


def test_what_is_seen_of_many_processes_is_said_once():
    place = [stack(("work", "/proj/a.py", 3), language="python")]
    workers = [process(pid, "worker", POLL, parent=1, stacks=place) for pid in range(2, 42)]
    texts = seen(analysed(host(process(1, "bash", {"name": "wait"}), *workers)))
    [said] = [text for text in texts if "a.py:3" in text]
    assert "The same holds for 39 more" in said


@pytest.mark.parametrize("case", INSPECTED.values(), ids=INSPECTED)
def test_running_job_has_observations_within_their_limit(case):
    diagnosis = diagnose(case)
    observations = [each.model_dump() for each in diagnosis.observations]
    assert observations or diagnosis.details.phase != "running"
    assert len(json.dumps(observations, ensure_ascii=False)) <= 4000


def test_observations_are_the_body_of_a_report_only_where_nothing_is_proven():
    unproven = Incident().output("reading the library\n").process("S", "0").diagnose()
    assert unproven.cause == "undetermined"
    shown = report(unproven, Wording())
    assert all(each.text.partition("`")[0] in shown for each in unproven.observations)
    proven = diagnose(INSPECTED["scenarios/subprocess-pipe-full"])
    assert "Also seen" not in report(proven, Wording())
    in_full = report(proven, Wording(), verbose=True)
    assert all(escape(each.text) in in_full for each in proven.observations)


def test_inspect_replays_a_recording():
    path = ROOT / "evals/cases/scenarios/pthread-lock-order.json"
    done = run_bwhy("inspect", "1", "--show", "stacks", "--show", "logs", "--replay", path)
    assert (done.returncode, "#0 " in done.stdout, "last written" in done.stdout) == (0, True, True)


def sketch(text, minutes, cpu=0.0, **facts):
    waiter = process(1, call=POLL, files=[OUTPUT], cpu_total=cpu)
    seen_at = NOW.replace(minute=minutes)
    return sketch_of(analysed(host(waiter, log=text), seen_at=seen_at, **facts).readings)


@pytest.mark.parametrize(
    ("later", "cpu", "has_moved", "words"),
    [
        ("", 0, False, "Since the look 5 min 0 s ago: nothing was seen to move; it waits at the"),
        ("step 3 of 9\n", 0, True, "its counter went from 2 to 3; run.out grew by 12 B"),
        ("still here\n" * 5, 0, False, "run.out has only repeated itself"),
        ("", 200, True, "it used 3 min 20 s of CPU"),
    ],
)
def test_change_since_the_last_look(later, cpu, has_moved, words):
    text = "step 1 of 9\nstep 2 of 9\n"
    change = change_between(sketch(text, 0), sketch(text + later, 5, cpu))
    assert change.has_moved == has_moved
    assert words in Wording()(change.text)


def test_look_at_an_earlier_run_is_not_compared():
    again = sketch("a\n", 30, started_at=NOW.replace(minute=20))
    assert change_between(sketch("a\n", 0, started_at=NOW), again) is None


@pytest.mark.parametrize(
    ("offset", "read", "words"),
    [
        (2 << 20, 0, "has in.db open (8.0 MB), and stands at 25% of it"),
        (8 << 20, 0, "has read in.db to the end of the file"),
        (0, 900 << 20, "reads 300 MB a second, and in.db has only 8.0 MB"),
    ],
)
def test_place_in_an_input_is_shown(offset, read, words):
    opened = {"fd": 3, "target": "/proj/in.db", "inode": 3, "reads": True, "offset": offset}
    reader = process(1, files=[opened], io={"read": read})
    found = analysed(host(reader, files=[{"path": "/proj/in.db", "size": 8 << 20, "age": 9000}]))
    assert words in "\n".join(seen(found))


def test_line_is_shown_with_the_loop_around_it_and_its_callers():
    before = "for a in b:\n    pass\nwhile not done():\n    if late:\n        warn()"
    inner = {"function": "f", "file": "/proj/a.py", "line": 6, "indent": 4, "before": before}
    frames = [inner, {"function": "main", "file": "/proj/a.py", "line": 20}]
    waiter = process(1, call=POLL, stacks=[{"language": "python", "frames": frames}])
    texts = "\n".join(seen(analysed(host(waiter))))
    assert "in the loop `while not done():`" in texts
    assert "came there from main (a.py:20)" in texts
