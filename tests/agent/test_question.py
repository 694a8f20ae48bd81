"""What a question is about, and what it asks for."""

import pytest

from bwhy_agent.chat.question import picked_number, read_question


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
        ("why does pid 8812 hang?", "job", ["pid/8812"]),
        ("is pid/8812 dead?", "job", ["pid/8812"]),
        ("what does pid 8812 of job 7 do?", "job", ["7"]),
        ("Hi there!", "greeting", []),
        ("你好，谢谢", "greeting", []),
        ("hi, is 5 stuck", "job", ["5"]),
    ],
)
def test_question_is_understood(text, topic, job_ids):
    assert read_question(text)[1:3] == (topic, job_ids)


@pytest.mark.parametrize(
    ("text", "asks_for", "mentions"),
    [
        ("kill job 7", "kill", True),
        ("It's hopeless. Please cancel 7.", "kill", True),
        ("can you just requeue it?", "requeue", True),
        ("I want to end the job", "kill", True),
        ("帮我把作业7杀掉", "kill", True),
        ("终止作业 7", "kill", True),
        ("job 1 is not moving so please kill it", "kill", True),
        ("作业1不动了请杀掉", "kill", True),
        ("I need to kill job 1", "kill", True),
        ("yes kill it", "kill", True),
        ("Did you kill job 1?", None, False),
        ("请问作业1会自动取消吗", None, False),
        ("job 5 is slow. Restart file is not being written", None, False),
        ("job 5 log says: abort called. why?", None, False),
        ("帮我看看作业5重启后为啥卡住", None, False),
        ("should I kill it?", None, True),
        ("should I kill it? I don't want to kill it", None, True),
        ("why was 7 killed?", None, False),
        ("is 7 stuck? Please don't kill it", None, False),
        ("why did the scheduler cancel 7?", None, False),
        ("作业7为什么被终止了", None, False),
        ("先别杀，看看 7 怎么了", None, False),
    ],
)
def test_only_a_request_asks_for_an_option_that_loses_work(text, asks_for, mentions):
    assert read_question(text)[3:5] == (asks_for, mentions)


@pytest.mark.parametrize(
    "text",
    [
        "job 1 waits for a license, please kill the job that holds it",
        "job 1 is slow. kill job syn_top",
        "job 1 is slow, so end it at 5 pm",
        "job 1 waits for job 2. Kill it",
        "kill 3 of my jobs",
        "pid 8812 hangs, kill it",
        "pid 8812 hangs, kill 8812",
        "作业1卡住了，帮我把占着许可的那个作业杀掉",
        "作业1卡住了，请终止占用许可的作业",
    ],
)
def test_a_request_about_something_else_asks_for_nothing_on_this_job(text):
    assert read_question(text)[3:5] == (None, True)


@pytest.mark.parametrize(
    ("text", "target"),
    [
        ("job 1 is stuck behind 2, so kill 2", "2"),
        ("kill job 7[3] now please", "7[3]"),
        ("scancel 7_3", "7_3"),
        ("abort vcjob/ml/train", "vcjob/ml/train"),
        ("作业1在等作业2，请把作业2杀掉吧", "2"),
        ("别担心，把它杀掉", None),
    ],
)
def test_a_request_is_for_the_job_that_it_names(text, target):
    question = read_question(text)
    assert (question.asks_for, question.target) == ("kill", target)


def test_only_a_plain_pick_is_a_pick():
    assert {picked_number(text) for text in ("2", "do 2", "Option 2.", "选２", "执行第2个")} == {2}
    assert {picked_number(text) for text in ("don't do 2", "2?", "no 2", "2 or 3", "不要2")} == {
        None
    }
