"""What is said of the recordings of the real Koordinator and Volcano, beyond their cause."""

import re

import pytest

from support.cases import all_cases, load_case
from support.incident import diagnose

FIXED = {
    name: case
    for name, case in all_cases().items()
    if re.match(r"Koordinator (v1|main at 19c19e04).*real scheduler", case["source"])
}


@pytest.mark.parametrize(
    ("name", "confidence", "outlook", "words"),
    [
        ("koordinator/ko-001", "confirmed", None, "rounds seen: 10"),
        ("koordinator/ko-002", "likely", None, "rounds seen: 1)"),
        # The scheduler has not yet reached the quota, so it may not be enforcing it.
        ("koordinator/ko-004", "likely", "never", "has a maximum of 12: 4 short"),
        ("koordinator/ko-012", "confirmed", "never", "has a maximum of 12: 4 short"),
        ("koordinator/ko-013", "confirmed", "in-time", "maximum of 20, with 12 in use: 8 short"),
        ("koordinator/ko-014", "confirmed", "never", "minimum of the quota team-nlp, 8: 8 short"),
        ("koordinator/ko-018", "likely", "needs-action", 'name the scheduler "koordinator"'),
        ("volcano/vc-001", "confirmed", None, 'it sees "param-server" as "server"'),
        ("volcano/vc-011", "likely", "needs-action", 'usually answers to "volcano"'),
        ("volcano/vc-012", "confirmed", None, "v1.10.0 mends it"),
    ],
)
def test_the_summary_has_the_deciding_figures(name, confidence, outlook, words):
    diagnosis = diagnose(load_case(name))
    assert (diagnosis.confidence, diagnosis.outlook) == (confidence, outlook)
    assert words in diagnosis.summary


@pytest.mark.parametrize("name", FIXED)
def test_no_version_without_the_livelock_is_accused_of_it(name):
    assert "livelock" not in diagnose(FIXED[name]).model_dump_json(exclude={"ruled_out"}).lower()


def test_the_versions_without_the_livelock_include_the_first_and_the_newest():
    assert {"v1.5.0", "v1.8.0"} < {case["source"].split()[1] for case in FIXED.values()}


def test_a_loop_goes_on_through_a_cycle_that_is_valid_for_a_moment():
    case = load_case("koordinator/ko-001")
    [(pod, log)] = case["pod_logs"].items()
    lines = log.splitlines()
    releases = [index for index, line in enumerate(lines) if "rejected while waiting" in line]
    valid = "trySetScheduleCycleTrue, gangName: ml/gnn-worker, ScheduleCycle: 9"

    def with_valid_cycle_after(index):
        edited = "\n".join([*lines[: index + 1], valid, *lines[index + 1 :]])
        return diagnose(case | {"pod_logs": {pod: edited}})

    went_on = with_valid_cycle_after(releases[-2])
    assert (went_on.cause, went_on.confidence) == ("gang-livelock", "confirmed")
    assert with_valid_cycle_after(len(lines)).confidence != "confirmed"
