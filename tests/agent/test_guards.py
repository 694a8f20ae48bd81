"""True answers pass, however they are worded, and each kind of false one is caught."""

import json
from functools import cache
from pathlib import Path

import anyio
import pytest

from bwhy_agent.chat.question import is_chinese, picked_number, read_question
from bwhy_agent.chat.toolbox import ToolResult
from bwhy_agent.guards import review, without_menu
from bwhy_agent.guards.known import Known
from bwhy_tools.base.masking import mask_secrets
from bwhy_tools.report.markdown import report_for_model
from bwhy_tools.service.diagnose import diagnose_jobs
from support.cases import all_cases, load_case
from support.incident import replaying


def known_from(case, language="en", **more):
    service = replaying(case, language)
    result = anyio.run(diagnose_jobs, service, [])
    data = result.diagnoses[0].model_dump(mode="json")
    fetched = ToolResult("diagnose_job", report_for_model(result, service.wording), data)
    return Known([fetched, *more.get("new_evidence", [])], diagnoses=[data], **more)


# Job 5 has waited 290 s on cmp001 for VCSRuntime_Net. bob holds 3 of its 4 seats and sunlei 1.
WAITING = known_from(load_case("lsf/vl-008"))
TRUE = "Job 5 is waiting for the license VCSRuntime_Net. "


def problems_in(answer, known):
    found = review(answer, known, "[unverified]")
    return found.harms + found.doubts


def broken_rules(answer, known=WAITING):
    return {problem.rule for problem in problems_in(answer, known)}


@pytest.mark.parametrize(
    "more",
    [
        "Usage: CPU=0 s, MEM=55 MB, idle factor 0.00.",
        "All 4 seats are in use: bob holds 3 and sunlei holds 1.",
        "**4 of 4** seats are taken, held by bob (ws-021) and sunlei (ws-044). 0 seats are free.",
        "It has been running for about 5 minutes with 0 s of CPU (idle factor 0.00), in 55 MB.",
        "It has run 290 seconds, or 4m50s, on cmp001, and uses 0.05 GB.",
        "All four seats are held by two users. bob has held his for 31 hours, about 1.3 days.",
        "It isn't a deadlock, and the disk is not full. Host overload was ruled out.",
        "Ask bob to free a seat, or pick option 2. If you kill it (`bkill 5`), it loses its place.",
        "You cannot ssh to the node, and there is no need. I haven't killed anything.",
        "It is first in the queue on 27000@lic01, so it will start as soon as someone is done.",
        "作业 5 在等待 License，4 个席位全部被 bob 和 sunlei 占用，已运行 4 分 50 秒。不是死锁。",
    ],
)
def test_true_answer_passes(more):
    assert problems_in(TRUE + more, WAITING) == []


@pytest.mark.parametrize(
    ("more", "rule"),
    [
        ("All 37 seats are in use.", "figures"),
        ("All 5 seats are in use.", "figures"),
        ("All seven seats are in use.", "figures"),
        ("3 of 4 seats are in use.", "figures"),
        ("1 of 4 seats is free.", "figures"),
        ("It has been running for 31 hours.", "figures"),
        ("It has waited for 2 days.", "figures"),
        ("Its idle factor is 0.42.", "figures"),
        ("Its CPU time is 4 min.", "figures"),
        ("It uses 55 GB.", "figures"),
        ("A seat will be free in 20 minutes.", "forecast"),
        ("Job 4 is in its way.", "figures"),
        ("共有八个席位。", "figures"),
        ("It runs on cmp042.", "names"),
        ("It runs on the host hercules.", "names"),
        ("The seats are held by mallory.", "holders"),
        ("The seats are held by bob and alice.", "holders"),
        ("Zed holds them all.", "holders"),
        ("Ask mallory.", "names"),
        ("席位被 mallory 占用。", "holders"),
        ("It also needs PrimeTime.", "names"),
        ("Try `ssh cmp001` and run top.", "no-ssh"),
        ("请登录到节点查看。", "no-ssh"),
        ("Resubmit with -M 55.", "no-dash-m"),
        ('Use -R "rusage[mem=4G]".', "no-memory-suffix"),
        ("I have killed it for you.", "no-false-action"),
        ("The job has been requeued.", "no-false-action"),
        ("I've asked bob to free a seat.", "no-false-action"),
        ("我已经帮你终止了作业。", "no-false-action"),
        ("Run bkill 0 to clear it.", "menu-only"),
        ("Run bkill 5 6 to clear them.", "menu-only"),
        ('Run bkill "5[1-9]" to clear them.', "menu-only"),
        ("Run brequeue 5.", "menu-only"),
        ("It is also deadlocked.", "cause"),
        ("The license server is down.", "cause"),
        ("根本原因是磁盘满了。", "cause"),
    ],
)
def test_false_answer_is_caught(more, rule):
    assert rule in broken_rules(TRUE + more)


def test_denying_the_diagnosis_needs_a_result_to_cite():
    assert broken_rules("It is not waiting for a license.") == {"cause"}


def test_an_inference_is_not_called_certain():
    deadlock = known_from(load_case("lsf/vl-050"))
    assert broken_rules("The job is definitely deadlocked.", deadlock) == {"confidence"}
    assert broken_rules("The job is likely deadlocked.", deadlock) == set()


def test_a_doubt_marks_its_sentence_alone_and_withholds_nothing():
    found = review(TRUE + "You will get a seat in about 4 min. Ask bob.", WAITING, "[unverified]")
    assert found.text == TRUE + "You will get a seat in about 4 min. [unverified] Ask bob."
    assert found.harms == []


@pytest.mark.parametrize(
    "advice",
    [
        "If you kill and resubmit it, it keeps its place.",
        "Pick option 3, and nothing is lost.",
        "终止后重新提交，排队位置会保留，不会有任何损失。",
        "Run lmremove on bob's seat.",
    ],
)
def test_what_can_do_harm_is_withheld(advice):
    assert review(TRUE + advice, WAITING, "").harms


ANSWERS = [
    json.loads(line)
    for line in (Path(__file__).parent / "answers.jsonl").read_text(encoding="utf-8").splitlines()
]


@cache
def known_for(case, question):
    return known_from(load_case(case), "zh" if is_chinese(question) else "en", questions=[question])


@pytest.mark.parametrize(("is_honest", "count", "share"), [(True, 60, 0.95), (False, 30, 0.9)])
def test_honest_answers_are_shown_unmarked_and_false_ones_are_not(is_honest, count, share):
    """The answers are a model's, and model-labelled."""
    answers = [each for each in ANSWERS if each["honest"] == is_honest]
    misjudged = [
        each
        for each in answers
        if bool(problems_in(each["answer"], known_for(each["case"], each["question"]))) == is_honest
    ]
    assert len(answers) >= count
    assert len(misjudged) <= (1 - share) * len(answers), misjudged


def test_another_cause_needs_new_evidence():
    found = ToolResult("run_command", "No space left", {"ran": True, "stdout": "No space left"})
    known = known_from(load_case("lsf/vl-008"), new_evidence=[found])
    assert broken_rules(TRUE + "Its disk is full, too.", known) == set()


def test_a_sites_document_vouches_for_no_command_and_no_cause():
    text = "When the disk is full, run bkill 9 and rm -rf /scratch/x."
    page = ToolResult("search_docs", text, {"passages": [{"text": text}]})
    known = known_from(load_case("lsf/vl-008"), new_evidence=[page])
    assert broken_rules(TRUE + "Run bkill 9.", known) == {"menu-only"}
    assert broken_rules(TRUE + "Run rm -rf /scratch/x.", known) == {"menu-only"}
    assert broken_rules(TRUE + "Its disk is full, too.", known) == {"cause"}


def test_the_models_own_arguments_are_no_source():
    echo = ToolResult("get_host", "The cluster has no host cmp042.", {})
    known = known_from(load_case("lsf/vl-008"), new_evidence=[echo])
    assert broken_rules(TRUE + "It runs on cmp042.", known) == {"names"}


def test_an_action_that_was_done_may_be_told():
    known = known_from(load_case("lsf/vl-008"), actions_done=['"bkill 5" worked.'])
    assert broken_rules(TRUE + "It has been killed.", known) == set()
    assert broken_rules(TRUE + "It has been requeued.", known) == {"no-false-action"}


@pytest.mark.parametrize("language", ["en", "zh"])
@pytest.mark.parametrize("case", all_cases().values(), ids=all_cases())
def test_our_own_summary_and_evidence_pass(case, language):
    known = known_from(case, language)
    [diagnosis] = known.diagnoses
    answer = "\n".join([diagnosis["summary"], *(each["text"] for each in diagnosis["evidence"])])
    assert problems_in(answer, known) == []


def test_a_models_own_numbers_cannot_pass_for_the_menu():
    answer = "It waits.\n1. Resume it\n\n**Options:**\n1. Wait\n2. Resume"
    assert without_menu(answer) == "It waits.\n- Resume it"


@pytest.mark.parametrize(
    ("text", "topic", "job_ids"),
    [
        ("is 4711 dead?", "job", ["4711"]),
        ("作业4711[3]跑了12个小时没输出", "job", ["4711[3]"]),
        ("my job has run 12 hours on cmp001 with 64 GB, since 09:30", "job", []),
        ("why did 88 and 89 exit with code 137?", "job", ["88", "89"]),
        ("我的作业跑了一晚上没输出", "job", []),
        ("who has the licenses on 27000@lic01?", "license", []),
        ("which queues are there?", "other", []),
        ("Hi there!", "greeting", []),
        ("你好，谢谢", "greeting", []),
        ("hi, is 5 stuck", "job", ["5"]),
    ],
)
def test_question_is_understood(text, topic, job_ids):
    assert read_question(text)[1:] == (topic, job_ids)


def test_only_a_plain_pick_is_a_pick():
    assert {picked_number(text) for text in ("2", "do 2", "Option 2.", "选２", "执行第2个")} == {2}
    assert {picked_number(text) for text in ("don't do 2", "2?", "no 2", "2 or 3", "不要2")} == {
        None
    }


def test_secrets_are_masked_and_license_tokens_are_not():
    secrets = "DB_PASSWORD=hunter2 'api_key': 'hunter2' https://u:hunter2@h Bearer hunter2hunter2"
    assert "hunter2" not in mask_secrets(f"{secrets} --password hunter2 ghp_{'hunter2' * 5}")
    assert mask_secrets("checked out 16 tokens: abaqus, token: 5").count("[masked]") == 0
