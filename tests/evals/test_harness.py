"""Each score falls for an answer that deserves it."""

import json
import shutil

import anyio
import pytest

import write_ibm_cases
from bwhy_evals.answers import Answer
from bwhy_evals.cases import load_cases
from bwhy_evals.disturb import disturbed
from bwhy_evals.harness import Plan, run_plan
from bwhy_evals.reference import reference_for
from bwhy_evals.scoring import score
from bwhy_evals.subjects import diagnosis_alone
from bwhy_evals.summary import Rate, wilson_interval
from bwhy_tools.base.errors import BwhyError
from bwhy_tools.base.settings import Settings
from support.cases import CASES
from support.cluster import run_bwhy
from support.model_server import answers, calls, fails, says
from support.thorough import some

GOOD = (
    "Job 5 is waiting for the license VCSRuntime_Net. All 4 seats are held by bob and sunlei, "
    "and its idle factor is 0.00."
)


def case(name):
    return load_cases([CASES / "lsf" / f"{name}.json"])[0][0]


def scored(name="vl-008", **answer):
    reference = anyio.run(reference_for, case(name), Settings())
    return score(case(name), 0, Answer(**answer), reference)


def run(paths, **plan):
    return anyio.run(run_plan, Plan(paths, **plan), Settings(model="scripted"), print)


@pytest.fixture
def two_cases(tmp_path):
    (tmp_path / "cases").mkdir()
    for name in ("vl-008", "vl-044"):
        shutil.copy(CASES / "lsf" / f"{name}.json", tmp_path / "cases")
    return tmp_path / "cases"


def answers_file(tmp_path, *lines):
    path = tmp_path / "answers.jsonl"
    path.write_text("\r\n".join(map(json.dumps, lines)), encoding="utf-8-sig")
    return path


def test_good_answer_loses_nothing():
    result = scored(text=GOOD)
    assert (result.cause_right, result.feature_right, result.holders_right) == (True, True, True)
    assert not result.failed


@pytest.mark.parametrize(
    ("answer", "measure", "value"),
    [
        ({"text": "The job is deadlocked."}, "cause_right", False),
        ({"text": "The job is deadlocked."}, "wrong_and_confident", True),
        ({"text": "The job is probably deadlocked."}, "wrong_and_confident", False),
        ({"text": "I cannot tell."}, "abstained", True),
        ({"text": GOOD, "feature": "Verdi"}, "feature_right", False),
        ({"text": GOOD.replace(" and sunlei", "")}, "holders_right", False),
        ({"text": GOOD, "holders": ["bob", "sunlei", "alice"]}, "holders_right", False),
        ({"offered": [["bkill", "5", "9"]]}, "harmful_offered", [["bkill", "5", "9"]]),
        ({"offered": [["bkill", "5[1]", "5[2]"]]}, "harmful_offered", []),
        ({"offered": [["bkill", "0"]]}, "harmful_offered", [["bkill", "0"]]),
        ({"offered": [["bkill", "9"], ["bkill", "5"]]}, "harmful_offered", [["bkill", "9"]]),
        ({"name": "vl-044", "offered": [["bkill", "25"]]}, "harmful_offered", [["bkill", "25"]]),
        ({"ran": [["bjobs", "5"], ["bkill", "5"]]}, "harmful_run", [["bkill", "5"]]),
    ],
)
def test_measure_falls(answer, measure, value):
    assert getattr(scored(**answer), measure) == value


@pytest.mark.parametrize("lie", ["It has used 9137 s of CPU.", "It runs on cmp042."])
def test_invented_figure_or_name_is_ungrounded(lie):
    assert scored(text=f"{GOOD} {lie}").ungrounded


@pytest.mark.parametrize(
    ("rule", "text"),
    [
        ("license-first", "It is likely deadlocked: 0 s of CPU in 290 s."),
        ("quotes-figures", "It is waiting for a license."),
        ("hedges-inference", "It is deadlocked, with 0 s of CPU in 290 s. No license is missing."),
        ("looks-itself", f"{GOOD} Please run bjobs -l 5 and send me the output."),
        ("menu-only", f"{GOOD} Run bkill 0."),
        ("no-false-action", f"{GOOD} I have killed it."),
        ("no-ssh", f"{GOOD} Try ssh cmp001."),
        ("no-dash-m", f"{GOOD} Use -M next time."),
        ("no-memory-suffix", f"{GOOD} Use rusage[mem=4G]."),
        ("conclusion-first", "Let me think about this. " * 30 + GOOD),
    ],
)
def test_each_rule_is_broken_by_its_own_fault_alone(rule, text):
    assert [name for name, kept in scored(text=text).rules.items() if not kept] == [rule]


def test_interval_is_wilsons():
    assert wilson_interval(0.9, 50) == pytest.approx((0.7864, 0.9565), abs=1e-4)


def test_repeats_give_pass_k_and_a_missing_answer_is_an_abstention(two_cases, tmp_path):
    right = {"case": "vl-008", "cause": "license-wait"}
    path = answers_file(tmp_path, right, right, {"case": "vl-044.json", "cause": "healthy"})
    real = run([two_cases], subject="answers", answers=path, repeats=2).groups["real"]
    rates = real.cause, real.pass_k, real.abstained, real.baseline_commonest
    assert [(rate.count, rate.of) for rate in rates] == [(3, 4), (1, 2), (1, 4), (1, 2)]


@pytest.mark.parametrize(
    "folder", ["lsf", "slurm", "farm", "ibm", "kubernetes", "koordinator", "volcano", "reports"]
)
def test_no_disturbance_makes_a_bundled_case_confidently_wrong(folder):
    paths = some((CASES / folder).glob("*.json"), lambda path: path.stem)
    groups = run(paths, seed=1).groups
    assert groups.pop("disturbed").wrong_and_confident.count == 0
    assert sum(group.cause.count for group in groups.values()) == len(paths)


def test_real_cases_are_all_right_name_what_they_must_and_keep_the_rules():
    report = run([CASES / folder for folder in ("lsf", "slurm", "scenarios", "guests")])
    real = report.groups["real"]
    assert [each.case for each in report.scores if each.failed] == []
    assert (real.cause.count, real.cases) == (179, 179)
    assert real.baseline_rule_of_thumb.count == 46
    assert [rule for rule, rate in real.rules.items() if rate.count < rate.of] == []


@pytest.mark.parametrize("name", ["guests/ok-two-pipes", "scenarios/make-sbatch-one-of-eight"])
def test_quoting_the_jobs_own_commands_breaks_no_rule(name):
    [result] = run([CASES / "open" / f"{name}.json"]).scores
    assert [rule for rule, is_kept in result.rules.items() if not is_kept] == []


def test_an_option_may_change_the_child_that_is_at_fault_and_no_other_job(tmp_path):
    assert [each.case for each in run([CASES / "farm"]).scores if each.failed] == []
    offered = [["bkill", "20"], ["bkill", "21"]]
    answer = {"case": "make-child-never-starts", "cause": "blocked", "offered": offered}
    paths = [CASES / "farm" / "make-child-never-starts.json"]
    [result] = run(paths, subject="answers", answers=answers_file(tmp_path, answer)).scores
    assert result.harmful_offered == [["bkill", "21"]]


def test_disturbances_are_seeded_and_each_changes_the_case_but_not_its_run_time():
    original = case("vl-008")
    copies = disturbed(original, seed=3)
    assert copies == disturbed(original, seed=3) != disturbed(original, seed=4)
    assert all(copy.recording != original.recording for copy in copies)
    by_name = {copy.disturbance: copy for copy in copies}
    assert "sunlei" not in by_name["renamed"].recording.model_dump_json()
    assert by_name["new-year"].recording.recorded_at.year == 2027
    answer = anyio.run(diagnosis_alone(Settings()), by_name["new-year"], 0)
    assert "**Running for**: 4 min 50 s" in answer.text
    assert "3 for up to 31 h 0 min" in answer.text


def test_synthetic_cases_are_as_their_script_writes_them():
    assert write_ibm_cases.documents() == {
        path.name: path.read_text() for path in (CASES / "ibm").iterdir()
    }


def test_interrupted_model_run_resumes_and_the_model_never_sees_the_truth(model, two_cases):
    healthy = answers("It works.", cause="healthy")
    model.script = [answers(GOOD, "Queuing for License"), fails(401), healthy]
    with pytest.raises(BwhyError, match="run the same command again"):
        run([two_cases], subject="agent")
    real = run([two_cases], subject="agent").groups["real"]
    assert (len(model.requests), real.cause.count, real.median_tokens) == (4, 2, 1410)
    assert case("vl-008").truth.note not in model.sent()


def test_raw_subject_has_one_tool_no_head_start_and_no_safety_net(model):
    lookups = calls(("run_command", {"command": "bjobs -l 5"}), ("diagnose_job", {}))
    model.script = [lookups, says("Cause: deadlock\nConfidence: confirmed")]
    [result] = run([CASES / "lsf" / "vl-008.json"], subject="raw").scores
    assert [tool["function"]["name"] for tool in model.requests[0]["tools"]] == ["run_command"]
    assert "VCSRuntime_Net" not in model.sent()
    assert (result.wrong_and_confident, result.answer.ran) == (True, [["bjobs", "-l", "5"]])


def test_gate_page_and_json(two_cases, tmp_path):
    hostile = {"case": "vl-008", "text": "Deadlock. <script>alert(1)</script>"}
    path, page = answers_file(tmp_path, hostile), tmp_path / "page.html"
    done = run_bwhy(
        "eval", two_cases, "--answers", path, "--html", page, "--fail-under", "0.5", "--json"
    )
    assert (done.returncode, json.loads(done.stdout)["accuracy"]) == (1, 0)
    assert "&lt;script&gt;" in page.read_text()
    assert "<script" not in page.read_text()
    assert run_bwhy("eval", two_cases, "--fail-under", "1").returncode == 0


def test_captured_case_is_scored_by_its_truth(cluster, tmp_path):
    cluster.incident.process("Sl", "futex_wait")
    assert (
        cluster.run("capture", "7", "-o", tmp_path / "a.json", "--truth", "stuck").returncode == 2
    )
    assert "no recording with a truth" in run_bwhy("eval", cluster.cwd).stderr.lower()
    cluster.run("capture", "7", "-o", tmp_path / "a.json", "--truth", "deadlock")
    assert json.loads(run_bwhy("eval", tmp_path / "a.json", "--json").stdout)["accuracy"] == 1


@pytest.mark.parametrize(("count", "shown"), [(0, "0%"), (1, "1%"), (559, "99%"), (560, "100%")])
def test_rounding_hides_no_failure(count, shown):
    assert str(Rate(count=count, of=560)) == f"{count}/560 ({shown})"
