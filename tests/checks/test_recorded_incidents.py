"""The bundled cases, whole and with sources taken out."""

from contextlib import suppress
from functools import cache
from itertools import combinations

import pytest

from bwhy_tools.base.errors import BwhyError
from bwhy_tools.base.wording import Wording
from bwhy_tools.remediation.actions import ACTIONS
from bwhy_tools.report.markdown import report, report_for_model
from bwhy_tools.results.diagnosis import Diagnoses
from support.cases import all_cases
from support.incident import diagnose
from support.thorough import some

CASES = all_cases()
RANK = {"possible": 0, "likely": 1, "confirmed": 2}


def diagnosed(case, language="en"):
    """Several tests read the same diagnosis, and none changes it."""
    return _diagnosed(next(name for name, each in CASES.items() if each is case), language)


@cache
def _diagnosed(name, language):
    return diagnose(CASES[name], language)


def each_of(names):
    """One worker takes all of a case's tests, which share its diagnosis."""
    cases = [pytest.param(CASES[x], id=x, marks=pytest.mark.xdist_group(x)) for x in names]
    return pytest.mark.parametrize("case", cases)


each_case = each_of(CASES)


@each_case
def test_cause_feature_and_holders_are_right(case):
    truth, diagnosis = case["truth"], diagnosed(case)
    assert diagnosis.cause == truth["cause"]
    feature = diagnosis.license
    assert (feature.feature if feature else None) == truth.get("feature")
    holders = sorted({each.user for each in feature.holders} if feature else [])
    assert holders == truth.get("holders", [])
    # A request for a feature that no server has is in no queue, so it cannot be confirmed.
    is_unlisted = feature and feature.server is None and "must_name" in truth
    if truth["cause"].startswith(("license-wait", "suspended")) and not is_unlisted:
        assert diagnosis.confidence == "confirmed"


@each_of(some(name for name, case in CASES.items() if not case.get("objects")))
def test_with_sources_taken_out_it_is_right_or_less_confident(case):
    whole = diagnosed(case)
    on_slurm = case["source"].startswith("Slurm")
    sources = ("lmstat", "files", *(("srun", "sstat") if on_slurm else ("bsub", "bpeek")))
    tried = []
    for missing in [chosen for n in (1, 2, 3, 4) for chosen in combinations(sources, n)]:
        commands = [each for each in case["commands"] if each["argv"][0] not in missing]
        files = [] if "files" in missing else case["files"]
        if (commands, files) in tried:
            continue
        tried.append((commands, files))
        partial = diagnose(case | {"commands": commands, "files": files})
        if partial.cause not in (whole.cause, "undetermined"):
            assert partial.confidence != "confirmed", missing
            is_weaker = RANK[partial.confidence] < RANK[whole.confidence]
            has_ended = partial.details.phase in ("failed", "done")
            # While a job's log grows, only a look inside can show that something else is wrong.
            needs_the_look = whole.kind and "srun" in missing and partial.cause == "healthy"
            assert is_weaker or whole.confidence == "possible" or has_ended or needs_the_look, (
                missing
            )
            if whole.cause == "healthy":
                assert not any(ACTIONS[each.kind].loses_work for each in partial.actions), missing


@each_case
def test_every_running_job_is_told_what_the_license_check_found(case):
    diagnosis = diagnosed(case)
    said = [diagnosis.summary, *diagnosis.ruled_out, *diagnosis.gaps]
    assert diagnosis.state not in ("RUN", "RUNNING") or "license" in " ".join(said).lower()


def test_the_license_check_comes_first_only_at_a_site_that_has_licenses():
    with_servers = diagnosed(CASES["lsf/vl-044"])
    assert with_servers.ruled_out[0].startswith("License wait")
    without = diagnosed(CASES["scenarios/sqlite-locked"])
    assert [x for x in without.gaps + without.ruled_out if "icense" in x] == without.ruled_out[-1:]


@each_case
@pytest.mark.parametrize("language", ["en", "zh"])
def test_report_for_a_model_is_whole_and_short(case, language):
    diagnosis = diagnosed(case, language)
    text = report_for_model(Diagnoses(diagnoses=[diagnosis], total=1, errors=[]), Wording(language))
    assert len(text) <= 3000
    assert not text.endswith("…")


@each_case
def test_options_come_least_harmful_first_and_name_only_this_job(case):
    diagnosis = diagnosed(case)
    changes = [action for action in diagnosis.actions if action.kind != "trace"]
    commands = [argv for action in changes for argv in action.commands]
    named = {f"job={case['job']}", f"JobId={case['job']}"}
    target = case["truth"].get("culprit", case["job"].removeprefix("pid/"))
    assert all(argv[-1] == target or named & set(argv) for argv in commands)
    assert not any(action.commands for action in diagnosis.actions[:1])
    assert "kill" not in [action.kind for action in diagnosis.actions[:-1]]
    assert diagnosis.cause != "healthy" or not commands


@each_of(some(CASES))
def test_a_value_that_is_not_known_is_left_out_of_its_sentence(case, monkeypatch):
    label = Wording.label
    monkeypatch.setattr(
        Wording,
        "label",
        lambda self, key: "NOTKNOWN" if key == "unit.unknown" else label(self, key),
    )
    for program in ["", *{command["argv"][0] for command in case.get("commands", ())}]:
        commands = [each for each in case.get("commands", ()) if each["argv"][0] != program]
        with suppress(BwhyError):
            found = diagnose(case | {"commands": commands})
            assert "NOTKNOWN" not in report(found, Wording(), verbose=True), program
