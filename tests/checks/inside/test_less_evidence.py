"""Takes fields, sources and hosts out of every recorded look. Less must never say more."""

import json
import os
import random
from pathlib import Path

import pytest

from bwhy_tools.facts.causes import WORKING, Cause
from bwhy_tools.node.inspector import MARKER
from bwhy_tools.remediation.actions import ACTIONS
from support.incident import diagnose
from support.thorough import some

CASES = Path(__file__).parents[3] / "evals" / "cases"
LOOKS = [path for path in sorted(CASES.glob("**/*.json")) if MARKER in path.read_text()]
ROUNDS = int(os.environ.get("LESS_EVIDENCE_ROUNDS", "2"))
WARNINGS = ("memory-limit", "many-files")
RANK = {"possible": 0, "likely": 1, "confirmed": 2}


def drop(parts, *keys):
    for part in parts:
        for key in keys:
            part.pop(key, None)


def threads(look):
    return [each for process in look["processes"] for each in process.get("threads", ())]


def name_gap(look, source, reason):
    look.setdefault("gaps", []).append({"source": source, "reason": reason})


def no_stacks(look, chance):
    drop(look["processes"], "stacks", "attempts")
    name_gap(look, "stacks", "off")


def no_ptrace(look, chance):
    drop(threads(look), "call", "longest_timer")
    drop(look["processes"], "stacks", "attempts", "time_spent")
    name_gap(look, "ptrace", "denied")


def no_channels(look, chance):
    drop(threads(look), "channel")


def no_inodes(look, chance):
    drop([each for process in look["processes"] for each in process.get("files", ())], "inode")


def no_scheduler_statistics(look, chance):
    drop([*threads(look), *look["processes"]], "wakeups", "queued")


def no_sockets(look, chance):
    drop([look], "sockets")
    name_gap(look, "sockets", "failed")


def no_locks(look, chance):
    drop([look], "locks")


def no_tails(look, chance):
    drop([look], "tails", "license_tails", "waveforms")


def no_scripts(look, chance):
    drop(look["processes"], "script", "script_file")


def no_figures_of_limits_and_mounts(look, chance):
    drop([look], "nfs", "memory_limit", "cpu_limit")


def no_outsiders(look, chance):
    look["processes"] = [each for each in look["processes"] if each.get("in_job")]


def one_unreadable(look, chance):
    for process in chance.sample(look["processes"], min(1, len(look["processes"]))):
        drop([process], "io", "io_total", "files", "stacks", "attempts", "time_spent", "script")
        drop([process], "folder", "variables", "labels", "licenses")
        drop(process.get("threads", ()), "call", "longest_timer", "channel")


def one_left_out(look, chance):
    if own := [each for each in look["processes"] if each.get("in_job")][1:]:
        look["processes"].remove(chance.choice(own))
        look["left_out"] = look.get("left_out", 0) + 1


def no_host(look, chance):
    look["is_gone"] = chance.random() < 0.5


LOSSES = [
    *(no_stacks, no_ptrace, no_channels, no_inodes, no_scheduler_statistics, no_sockets, no_locks),
    *(no_tails, no_scripts, no_figures_of_limits_and_mounts, no_outsiders, one_unreadable),
    *(one_left_out, no_host),
]


def with_less(text, losses, seed):
    """Each host loses the same in all its looks."""
    recording = json.loads(text)
    for command in recording["commands"]:
        before, marker, printed = command.get("stdout", "").partition(f"{MARKER} ")
        if marker:
            look = {"processes": []} | json.loads(printed)
            for lose in losses:
                lose(look, random.Random(f"{seed} {look['host']}"))
            command["stdout"] = f"{before}{marker}{json.dumps(look)}\n"
            if look.get("is_gone") and not recording["job"].startswith("pid/"):
                command |= {"stdout": "", "stderr": "no such host", "exit": 1}
    return recording


def losing_options(found):
    return {each.kind for each in found.actions if ACTIONS[each.kind].loses_work}


def faults_of(whole, less):
    is_fault = less.cause not in (*WORKING, Cause.UNDETERMINED)
    if whole.cause in WORKING and is_fault:
        yield "a working job got a fault"
    # A warning's confidence is that of its forecast, and says nothing on whether the job works.
    has_lost_a_warning = whole.kind in WARNINGS and less.kind != whole.kind and not is_fault
    if RANK[less.confidence] > RANK[whole.confidence] and not has_lost_a_warning:
        yield "the confidence rose"
    if losing_options(less) - losing_options(whole):
        yield "an option that loses work was added"


@pytest.mark.parametrize("path", some(LOOKS, lambda path: path.stem), ids=lambda path: path.stem)
def test_less_evidence_never_says_more(path):
    text = path.read_text()
    whole, problems = diagnose(json.loads(text)), []
    for number in range(ROUNDS):
        chance = random.Random(seed := f"{path.stem} {number}")
        losses = chance.sample(LOSSES, chance.randint(1, 4))
        less = diagnose(with_less(text, losses, seed))
        said = [f"{each.kind or each.cause} ({each.confidence})" for each in (whole, less)]
        names = [lose.__name__ for lose in losses]
        problems += [f"{fault}: {said}, by {names}" for fault in faults_of(whole, less)]
    assert problems == []
