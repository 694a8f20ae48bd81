"""Failures that people have reported, each as a small log or recording."""

import json
import re
import tomllib
from pathlib import Path

import anyio
import pytest

from bwhy_tools.base.settings import Settings
from bwhy_tools.base.wording import Wording
from bwhy_tools.service.core import Service
from bwhy_tools.service.logs import read_failure
from support.incident import diagnose

FOLDER = Path(__file__).with_name("reported")
TRUTH = tomllib.loads((FOLDER / "truth.toml").read_text(encoding="utf-8"))


def assert_says_it(truth, *texts):
    said = " ".join(filter(None, texts))
    assert [each for each in truth.get("names", []) if not re.search(each, said, re.I)] == []
    assert [each for each in truth.get("avoids", []) if re.search(each, said, re.I)] == []


def recording(name):
    return json.loads((FOLDER / f"{name}.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize("name", [name for name in TRUTH if name.endswith(".log")])
def test_log_meets_its_truth(name):
    truth = TRUTH[name]
    found = anyio.run(read_failure, Service(Settings(), Wording()), str(FOLDER / name))
    assert (found.outcome, found.blame) == (truth["outcome"], truth.get("blame", found.blame))
    assert_says_it(truth, found.summary, found.line, found.fix)


@pytest.mark.parametrize("name", [name for name in TRUTH if name.endswith(".json")])
def test_recording_meets_its_truth(name):
    found = diagnose(recording(name.removesuffix(".json")))
    assert found.cause == TRUTH[name]["cause"]
    assert_says_it(TRUTH[name], found.summary, found.fix)


def changed(name, old, new):
    text = json.dumps(recording(name))
    assert old in text
    return diagnose(json.loads(text.replace(old, new)))


def test_a_signal_long_before_the_limit_is_no_warning():
    found = changed("slurm-warning-signal-before-limit", "01:00:00", "09:00:00")
    assert found.cause == "exit-killed"


def test_an_outside_signal_to_a_job_that_has_worked_blames_nobody():
    found = changed("lsf-external-signal-at-start", "used is 0.0 seconds", "used is 2.5 seconds")
    assert (found.kind, found.blame) == ("external-signal", None)


@pytest.mark.parametrize(
    ("old", "new"), [('"Inqueue"', '"Completed"'), ('"cpu": "24"', '"cpu": "2"')]
)
def test_a_group_that_leaves_room_in_the_queue_is_not_named(old, new):
    assert "too-wide" not in changed("volcano-inqueue-group-blocks", old, new).summary
