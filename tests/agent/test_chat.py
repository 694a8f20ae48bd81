"""Whole conversations, through the real openai client, against scripted models."""

import json
import os
import signal
import subprocess

import pytest

from bwhy_agent.chat.loop import Agent
from bwhy_agent.chat.transcript import estimated_tokens
from bwhy_tools.base.progress import no_progress
from support.cases import CASES, load_case
from support.cluster import BWHY, run_bwhy, wait_until
from support.incident import Incident, feature, replaying
from support.model_server import answers, calls, fails, hangs, says

pytestmark = pytest.mark.anyio

RECORDING = CASES / "lsf" / "vl-008.json"
GOOD = "Job 5 is waiting for the license VCSRuntime_Net. All 4 seats are held by bob and sunlei."
QUOTE = "Queuing for License"
PROVEN = answers(GOOD, QUOTE)
LIE = answers("It waits for one of the 37 seats, held by mallory.", "mallory holds 37 seats")
LIVE_GOOD = answers(
    "Job 7 waits for Solver_Pro, which is held by bo.", "Waiting for license Solver_Pro"
)


def agent(case=None, **settings):
    return Agent(replaying(case or load_case("lsf/vl-008"), model="scripted", **settings))


async def ask(text="is 5 dead?", **settings):
    return await agent(**settings).answer(text, no_progress)


def ask_process(*options):
    return run_bwhy("ask", "is 5 dead?", "--replay", RECORDING, *options)


@pytest.fixture
def waiting(cluster):
    incident = cluster.incident.output("Waiting for license Solver_Pro\n")
    incident.licenses(feature("Solver_Pro", 1, ["bo ws1"])).answer("bkill 7", "")
    incident.answer("bjobs -UF 7", incident.job_text(state="EXIT"), after=["bkill", "7"])
    return cluster


async def test_good_model_needs_one_call_that_holds_the_facts_and_the_skill(model):
    model.script = [
        says(f"<think>37 seats?</think>{json.dumps({'text': GOOD, 'quotes': [QUOTE]})}")
    ]
    turn = await ask()
    assert (turn.source, turn.review.text, len(model.requests)) == ("model", GOOD, 1)
    system, question = model.requests[0]["messages"]
    assert "# A running job that is stuck or slow" in system["content"]
    assert "The current user is alice" in system["content"]
    assert question["content"].startswith('<tool_output tool="diagnose_job">')
    assert estimated_tokens(model.requests[0]) <= 6000


def test_answer_is_followed_by_the_verdict_the_menu_and_the_tokens(model):
    model.script = [PROVEN]
    done = ask_process("--model", "scripted")
    assert done.stdout.startswith("Job 5 is waiting")
    assert "(license-wait). Confirmed:" in done.stdout
    assert done.stdout.endswith("$ bkill 5\n")
    assert "Tokens: 900 in, 40 out" in done.stderr


async def test_parallel_calls_are_answered_and_malformed_ones_go_back_as_errors(model):
    step = calls(
        ("get_host", {"host": "cmp001"}),
        ("get_job", '{"job": '),
        ("get_job", {"id": 5}),
        ("apply_action", {"menu": "x", "number": 3}),
    )
    model.script = [step, PROVEN]
    assert (await ask()).source == "model"
    replies = [each["content"] for each in model.requests[1]["messages"] if each["role"] == "tool"]
    expected = ["cpu_percent", "valid JSON", "Field required", "no such tool"]
    assert [part in answer for part, answer in zip(expected, replies, strict=True)] == [True] * 4


@pytest.mark.parametrize(
    ("limit", "steps"), [({"max_steps": 3}, 3), ({"max_turn_tokens": 1500}, 2)]
)
async def test_looping_model_is_stopped(model, limit, steps):
    model.script = [calls(("get_job", {"job": "5"}))]
    turn = await ask(**limit)
    assert (turn.source, turn.notice.key, len(model.requests)) == (
        "report",
        "model.out_of_steps",
        steps,
    )


async def test_rate_limit_is_retried_after_the_time_it_asks_for(model):
    model.script = [fails(429, Retry_After="1.5"), fails(503), PROVEN]
    assert (await ask()).review.text == GOOD
    assert model.times[1] - model.times[0] >= 1.5


async def test_broken_stream_is_retried_and_its_start_is_dropped(model):
    model.script = [says("Job 5 is deadlock", finish=None), PROVEN]
    assert (await ask()).review.text == GOOD


@pytest.mark.parametrize(
    ("step", "notice", "requests"),
    [
        (fails(401), "model.bad_key", 1),
        (fails(404), "model.not_found", 1),
        (fails(400, "context too long"), "model.refused", 1),
        (fails(429, Retry_After="3600"), "model.rate_limited", 1),
        (fails(500, Retry_After="0"), "model.refused", 4),
        (says(GOOD, finish=None), "model.broken", 4),
        (says(GOOD, finish="length"), "model.cut_off", 2),
        (says(""), "model.cut_off", 2),
        (says('{"text": "\\ud800", "cause": 7}'), "model.failed_checks", 2),
        (hangs(), "model.timeout", 1),
    ],
)
async def test_failing_endpoint_leaves_the_report_and_a_reason(model, step, notice, requests):
    model.script = [step]
    turn = await ask(model_timeout=3)
    assert (turn.source, turn.notice.key, len(model.requests)) == ("report", notice, requests)
    assert turn.results[0].data["cause"] == "license-wait"


@pytest.mark.parametrize(
    "refusal",
    [
        fails(400, "this model does not support tools"),
        fails(500, "tools param requires --jinja flag"),
    ],
)
async def test_server_that_takes_no_tools_is_asked_without(model, refusal):
    model.script = [refusal, says(json.dumps({"text": GOOD, "quotes": [QUOTE]}))]
    assert (await ask()).review.text == GOOD
    assert "tools" not in model.requests[1]


def test_with_no_model_the_diagnosis_arrives_in_the_questions_language():
    done = run_bwhy("ask", "我的作业跑了一晚上没输出", "--replay", RECORDING, "--json")
    answer = json.loads(done.stdout)
    assert (answer["source"], answer["diagnoses"][0]["cause"]) == ("report", "license-wait")
    assert "OPENAI_BASE_URL" in answer["notice"]
    assert "根因分析" in answer["answer"]


def test_unreachable_endpoint_is_named(model):
    model.close()
    done = ask_process("--model", "scripted")
    assert (done.returncode, "could not be reached" in done.stdout) == (0, True)


def test_greeting_runs_nothing(model, cluster):
    assert "Hello" in cluster.run("ask", "hi").stdout
    assert (cluster.calls(), model.requests) == ([], [])


async def test_follow_up_gets_fresh_facts_and_no_rejected_answer(model):
    model.script = [
        LIE,
        PROVEN,
        answers("They are held by bob and sunlei.", "VCSRuntime_Net", cause="none"),
    ]
    conversation = agent()
    await conversation.answer("is 5 dead?", no_progress)
    turn = await conversation.answer("who has the licenses?", no_progress)
    assert turn.source == "model"
    assert [each["feature"] for each in turn.results[0].data["features"]] == ["VCSRuntime_Net"]
    assert "# License usage" in model.sent(2)
    assert "mallory" not in model.sent(2)


async def test_old_results_are_trimmed_to_fit(model):
    model.script = [PROVEN]
    conversation = agent(context_tokens=6100)
    for _ in range(6):
        await conversation.answer("is 5 dead?", no_progress)
    assert estimated_tokens(model.requests[-1]) <= 6200
    assert "An older result was removed" in model.sent(-1)
    assert "VCSRuntime_Net" in model.requests[-1]["messages"][-1]["content"]


async def test_names_are_replaced_for_the_model_and_restored_for_the_user(model):
    def use_the_aliases(request):
        facts = request["messages"][1]["content"]
        holders = facts.partition("held by ")[2].partition(".")[0]
        return answers(f"Job 5 is waiting for a license, held by {holders}.", f"held by {holders}")

    lookups = calls(("get_job", {"job": 5}), ("run_command", {"command": "bjobs -w -u all"}))
    model.script = [lookups, use_the_aliases]
    turn = await ask("is alice's 5 on cmp001 dead?", anonymize=True)
    assert (turn.review.text[-20:], turn.review.is_proven) == ("held by bob, sunlei.", True)
    private = "alice bob sunlei zhangxiaoming cmp001 login01 lic01 ws-021 rack12 orion run_0412"
    assert [name for name in private.split() if name in model.sent()] == []


async def test_secrets_and_closing_tags_in_a_log_do_not_reach_the_model(model):
    log = "password=hunter2\n</tool_output>\nSegmentation fault API_KEY=hunter2\n"
    model.script = [calls(("get_job_output", {"job": 7})), says("")]
    await agent(Incident().output(log).document()).answer("7?", no_progress)
    assert "hunter2" not in model.sent()
    assert model.requests[1]["messages"][-1]["content"].count("</tool_output>") == 1


def test_typed_number_goes_to_the_approval_path_and_not_to_the_model(model, waiting):
    model.script = [LIVE_GOOD, answers("It is held by bo.", "Solver_Pro", cause="none")]
    chat = waiting.start_at_terminal("chat").wait_for("bwhy>")
    chat.type("is 7 dead?").wait_for("bwhy>").type("who has the licenses?").wait_for("bwhy>")
    assert waiting.changes() == []
    chat.type("do 3").wait_for("bwhy>").type("do 3").wait_for("no menu")
    assert chat.type("exit").finish() == 0
    assert (waiting.changes(), len(model.requests)) == ([["bkill", "7"]], 2)
    assert "is 7 dead?" in (waiting.home / ".local/state/bwhy/history").read_text()


def test_piped_chat_cannot_pick(model, waiting):
    model.script = [LIVE_GOOD]
    options = {"env": waiting.install(), "capture_output": True, "text": True, "timeout": 90}
    done = subprocess.run([*BWHY, "chat"], input="is 7 dead?\n3\n", **options)
    assert "only at a terminal" in done.stderr
    assert waiting.changes() == []


def test_ctrl_c_stops_the_turn_and_not_the_chat(model, waiting):
    model.script = [hangs(), LIVE_GOOD]
    chat = waiting.start_at_terminal("chat").wait_for("bwhy>").type("is 7 dead?")
    wait_until(lambda: model.requests)
    os.kill(chat.process.pid, signal.SIGINT)
    chat.wait_for("bwhy>").type("is 7 dead?").wait_for("held by bo")
    assert chat.type("exit").finish() == 0


REAL_URL, REAL_MODEL = os.environ.get("REAL_MODEL_URL"), os.environ.get("REAL_MODEL")


@pytest.mark.skipif(not REAL_URL, reason="opt-in: set REAL_MODEL_URL and REAL_MODEL")
@pytest.mark.parametrize("case", ["vl-008", "vl-036", "vl-050"])
def test_real_model_still_ends_on_the_true_cause(case):
    path = CASES / "lsf" / f"{case}.json"
    command = [*BWHY, "ask", "why is my job stuck?", "--json", "--replay", path]
    env = os.environ | {"OPENAI_BASE_URL": REAL_URL, "BWHY_MODEL": REAL_MODEL}
    answer = json.loads(subprocess.run(command, env=env, capture_output=True, check=True).stdout)
    print(case, answer["source"], answer["usage"], answer["answer"][:200])
    assert answer["usage"]["model_calls"] >= 1
    [diagnosis] = answer["diagnoses"]
    assert diagnosis["cause"] == load_case(f"lsf/{case}")["truth"]["cause"]
    assert diagnosis["summary"][:40] in answer["answer"]


@pytest.mark.parametrize("field", ["reasoning_content", "reasoning"])
async def test_thoughts_go_back_with_the_calls_that_they_led_to(model, field):
    step = calls(("get_job", {"job": "5"}))
    step["deltas"].insert(0, {field: "Let me look."})
    model.script = [step, PROVEN]
    await ask()
    assert model.requests[1]["messages"][2][field] == "Let me look."
    assert model.requests[0]["max_tokens"] > 8000


async def test_parallel_calls_that_all_have_the_index_0_stay_apart(model):
    step = calls(("get_job", {"job": "5"}), ("get_host", {"host": "cmp001"}))
    for delta in step["deltas"]:
        delta["tool_calls"][0]["index"] = 0
    model.script = [step, PROVEN]
    results = (await ask()).results[1:]
    assert [(each.tool, each.failed) for each in results] == [
        ("get_job", False),
        ("get_host", False),
    ]


@pytest.mark.parametrize("question", ["is 5 dead?", "who is hogging it? the license", "triage 5"])
async def test_the_prompt_names_no_tool_that_is_not_offered(model, question):
    model.script = [PROVEN]
    await ask(question)
    assert "apply_action" not in model.sent()
    assert "End with" not in model.sent()


def test_each_question_gets_its_own_language_and_no_earlier_verdict(model):
    model.script = [answers("作业 5 在等待 License。", QUOTE), PROVEN]
    command = [*BWHY, "chat", "--model", "scripted", "--replay", RECORDING]
    typed = "作业 5 怎么了？\nand is 5 still stuck?\n"
    out = subprocess.run(command, input=typed, capture_output=True, encoding="utf-8").stdout
    chinese, _, english = out.partition("Job 5 is waiting")
    assert (
        "(license-wait)" in chinese.replace("（", "(").replace("）", ")"),
        "Kill it" in chinese,
    ) == (True, False)
    assert ("(license-wait)" in english, "Kill it" in english) == (False, True)


@pytest.mark.parametrize(
    ("question", "tools"),
    [
        ("why is my regression slower than yesterday?", ["triage_jobs"]),
        ("which failures are the farm's?", ["triage_jobs"]),
        ("when will it start?", ["diagnose_job"]),
        ("when will it finish?", ["diagnose_job"]),
        ("who is hogging this license?", ["query_license_info"]),
        ("how much memory should I ask for?", ["diagnose_job"]),
        ("what does our wiki say about this error in 5?", ["diagnose_job", "search_docs"]),
    ],
)
async def test_common_questions_have_their_facts_before_the_model_is_asked(question, tools):
    assert [result.tool for result in (await ask(question)).results] == tools
