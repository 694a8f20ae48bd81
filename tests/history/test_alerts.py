"""The alerts that `bwhy watch` posts to a webhook."""

import base64
import hmac
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, urlsplit

import anyio
import pytest

from bwhy_tools.base.errors import BwhyError
from bwhy_tools.history import database
from bwhy_tools.service.watch.watcher import Watcher
from bwhy_tools.service.watch.webhook import payload
from farm import Farm
from support.incident import SERVER, Incident, lmstat
from support.timeline import Timeline

HOSTILE = "<!channel> <at user_id=all></at> [a](http://b) &"
TAKEN = b'{"code": 0, "errcode": 0}'


@pytest.fixture
def webhook(monkeypatch):
    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            status, answer = server.answers.pop(0) if server.answers else (200, TAKEN)
            server.queries.append(dict(parse_qsl(urlsplit(self.path).query)))
            if answer == TAKEN:
                server.taken.append(body)
            self.send_response(status)
            self.end_headers()
            self.wfile.write(answer)

        def log_message(self, *_):
            pass

    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Receiver) as server:
        server.taken, server.answers, server.queries = [], [], []
        server.url = f"http://127.0.0.1:{server.server_port}/secret-path?key=secret-key"
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        yield server
        server.shutdown()


def watch_once(tmp_path, webhook, is_waiting, shape="json", daemon=None):
    """Each call is a new watcher, as after a restart."""
    timeline = Timeline(tmp_path / "history.db", webhook_url=webhook.url, webhook_shape=shape)
    farm = Farm().running(1, "al", "cmp1", idle=1 - is_waiting, name=HOSTILE)
    farm.daemon = daemon or farm.daemon
    if not daemon:
        farm.feature("Solver", 1, 1, [farm.holder("bo ws1")], ["al cmp1"] * is_waiting)
    timeline.sample(farm)
    anyio.run(Watcher(timeline).deliver)
    return [each.get("event") for each in webhook.taken]


def test_a_group_and_its_recovery_are_posted_once_each(tmp_path, webhook):
    assert watch_once(tmp_path, webhook, True) == ["stuck"]
    assert watch_once(tmp_path, webhook, True) == ["stuck"]
    # While the daemon is down, the empty queue proves nothing.
    assert watch_once(tmp_path, webhook, False, daemon="DOWN (-97,121)") == ["stuck"]
    assert watch_once(tmp_path, webhook, False) == ["stuck", "recovered"]
    assert watch_once(tmp_path, webhook, False) == ["stuck", "recovered"]
    assert (webhook.taken[0]["subject"], webhook.taken[0]["diagnose_name"]) == ("Solver", HOSTILE)


@pytest.mark.parametrize(
    ("shape", "refusals"), [("slack", [(503, b"")] * 3), ("feishu", [(200, b'{"code": 19024}')])]
)
def test_a_refused_alert_is_kept_and_names_stay_text(tmp_path, webhook, shape, refusals):
    webhook.answers = list(refusals)
    with pytest.raises(BwhyError, match="kept for the next") as failure:
        watch_once(tmp_path, webhook, True, shape)
    assert "secret-path" not in str(failure.value)
    watch_once(tmp_path, webhook, True, shape)
    [body] = webhook.taken
    text = body["text"] if shape == "slack" else body["content"]["text"]
    assert ("!channel" in text, "<" in text) == (True, False)
    assert body.get("mrkdwn") is False or "](" not in text


@pytest.mark.parametrize("shape", ["wecom", "dingtalk", "json", "slack"])
def test_an_errcode_that_comes_with_http_200_is_a_refusal(tmp_path, webhook, shape):
    webhook.answers = [(200, b'{"errcode": 93000, "errmsg": "invalid key secret-key"}')]
    with pytest.raises(BwhyError, match="errcode 93000 invalid key") as failure:
        watch_once(tmp_path, webhook, True, shape)
    assert "secret-key" not in str(failure.value)
    assert len(watch_once(tmp_path, webhook, True, shape)) == 1


@pytest.mark.parametrize("answer", [b"<html>Please log in</html>", b"{}"])
def test_an_answer_that_is_not_wecoms_is_no_delivery(tmp_path, webhook, answer):
    webhook.answers = [(200, answer)]
    with pytest.raises(BwhyError, match="kept for the next"):
        watch_once(tmp_path, webhook, True, "wecom")


@pytest.mark.parametrize(("shape", "answer"), [("slack", b"ok"), ("json", b'{"errcode": null}')])
def test_other_receivers_need_not_answer_with_a_code(tmp_path, webhook, shape, answer):
    webhook.answers = [(200, answer)]
    for _ in range(2):
        watch_once(tmp_path, webhook, True, shape)
    assert len(webhook.queries) == 1


@pytest.mark.parametrize(("shape", "limit"), [("wecom", 2048), ("dingtalk", 10_000)])
def test_a_chat_message_mentions_nobody_and_fits(shape, limit):
    short = payload({"text": "@all <@al> [a](b)"}, shape)
    assert short == {"msgtype": "text", "text": {"content": "＠all ＜＠al＞ [a] (b)"}}
    long = payload({"text": f"start {'@仿' * 9000} end"}, shape)["text"]["content"]
    assert (long[:5], long[-3:], len(long.encode()) <= limit) == ("start", "end", True)


def test_dingtalk_gets_a_signature_and_a_burst_is_spread_over_rounds(tmp_path, webhook):
    settings = {"webhook_url": webhook.url, "webhook_shape": "dingtalk", "webhook_secret": "SECx"}
    timeline, farm = Timeline(tmp_path / "history.db", **settings), Farm()
    for job in range(1, 13):
        farm.running(job, "al", f"cmp{job}").host(f"cmp{job}", -1)
    timeline.sample(farm)
    for posted in (10, 12):
        anyio.run(Watcher(timeline).deliver)
        assert len(webhook.taken) == posted
    query = webhook.queries[0]
    signed = hmac.new(b"SECx", f"{query['timestamp']}\nSECx".encode(), "sha256").digest()
    assert (base64.b64decode(query["sign"]), query["key"]) == (signed, "secret-key")
    assert len(query["timestamp"]) == len("1800000000000")


def test_an_alert_names_its_users_the_one_with_most_jobs_first(tmp_path, webhook):
    timeline, farm = Timeline(tmp_path / "history.db", webhook_url=webhook.url), Farm()
    for job, user in enumerate("abcdefgg", 1):
        farm.running(job, user, "cmp1")
    timeline.sample(farm.host("cmp1", -1))
    anyio.run(Watcher(timeline).deliver)
    [alert] = webhook.taken
    assert (alert["users"], alert["user_count"]) == (list("gabcdef"), 7)
    assert alert["text"].endswith("Users: g, a, b, c, d, 2 more.")


def test_an_alert_that_an_older_bwhy_stored_without_users_recovers(tmp_path, webhook):
    watch_once(tmp_path, webhook, True)
    with database.writing(tmp_path / "history.db") as db:
        db.execute("UPDATE alerts SET event = json_remove(event, '$.users', '$.user_count')")
    assert watch_once(tmp_path, webhook, False) == ["stuck", "recovered"]


def test_an_alert_that_is_always_declined_does_not_hold_back_the_others(tmp_path, webhook):
    timeline = Timeline(tmp_path / "history.db", webhook_url=webhook.url)
    farm = Farm().running(1, "al", "cmp1", 9).running(2, "bo", "cmp2")
    timeline.sample(farm.host("cmp1", -1).host("cmp2", -1))
    webhook.answers = [(400, b"")]
    with pytest.raises(BwhyError, match="HTTP 400"):
        anyio.run(Watcher(timeline).deliver)
    assert [each["subject"] for each in webhook.taken] == ["cmp2"]


def test_a_suspicion_that_fades_while_its_jobs_still_idle_is_no_recovery(tmp_path, webhook):
    timeline = Timeline(tmp_path / "history.db", webhook_url=webhook.url)
    for load, idle in ((50, 0), (5, 0), (50, 0), (5, 1)):
        timeline.sample(Farm().running(1, "al", "cmp1", idle=idle).host("cmp1", load))
        anyio.run(Watcher(timeline).deliver)
    assert [each["event"] for each in webhook.taken] == ["stuck", "recovered"]


@pytest.mark.parametrize("program", ["bjobs", "lmstat"])
def test_half_an_answer_is_no_recovery(tmp_path, webhook, program):
    watch_once(tmp_path, webhook, True)
    timeline = Timeline(tmp_path / "history.db", webhook_url=webhook.url)
    farm = Farm().running(2, "bo", "cmp2", idle=1)
    timeline.incident = incident = Incident(now=farm.now).on(farm)
    if program == "bjobs":
        incident.answer("bjobs -UF -u all", farm.records["2"], exit=255, stderr="Connection reset")
    else:
        incident.answer(f"lmstat -a -c {SERVER}", lmstat() + "Error getting status: (-16,287)\n")
    watcher = Watcher(timeline)
    assert anyio.run(watcher.sample).gaps
    anyio.run(watcher.deliver)
    assert [each["event"] for each in webhook.taken] == ["stuck"]


@pytest.mark.parametrize("shape", ["json", "slack", "feishu", "wecom", "dingtalk"])
def test_a_secret_in_a_jobs_name_is_not_posted(tmp_path, webhook, shape):
    timeline = Timeline(tmp_path / "history.db", webhook_url=webhook.url, webhook_shape=shape)
    farm = Farm().running(1, "al", "cmp1", name="up redis://:hunter2@h")
    timeline.sample(farm.feature("Solver", 1, 1, [farm.holder("bo ws1")], ["al cmp1"]))
    anyio.run(Watcher(timeline).deliver)
    [body] = map(json.dumps, webhook.taken)
    assert "redis://:[masked]" in body
    assert "hunter2" not in body


def test_an_alert_that_was_queued_unmasked_is_masked_before_its_at_sign_is_changed():
    body = payload({"text": "up redis://:hunter2@h"}, "wecom")
    assert body["text"]["content"] == "up redis://:[masked]＠h"


@pytest.mark.parametrize("is_a_cycle", [False, True])
def test_nothing_is_recovered_because_a_second_job_makes_the_match_unsure(
    tmp_path, webhook, is_a_cycle
):
    timeline = Timeline(tmp_path / "history.db", webhook_url=webhook.url)
    for others, is_over in ((False, False), (True, False), (True, True)):
        farm = Farm().running(1, "al", "cmp1", idle=is_over).running(2, "bo", "cmp2", idle=is_over)
        if others:
            farm.running(3, "al", "cmp1", idle=1).running(4, "bo", "cmp2", idle=1)
        farm.feature("Solver", 1, 1, [farm.holder("bo cmp2")], ["al cmp1"] * (not is_over))
        farm.feature(
            "Mesh", 1, 1, [farm.holder("al cmp1")], ["bo cmp2"] * (is_a_cycle and not is_over)
        )
        timeline.sample(farm)
        anyio.run(Watcher(timeline).deliver)
        events = [each["event"] for each in webhook.taken]
        assert events.count("recovered") == events.count("stuck") * is_over


def test_a_cycle_among_jobs_that_the_lists_cannot_tell_apart_is_posted(tmp_path, webhook):
    farm = Farm()
    for job, who in enumerate(("al cmp1", "bo cmp2"), 1):
        farm.running(job, *who.split()).running(job + 10, *who.split(), idle=1)
        still = {"pid": 100, "name": "tool", "age": 7200, "ancestors": [job]}
        farm.processes(who, still, still | {"pid": 101, "cpu": 0.5, "ancestors": [job + 10]})
    farm.feature("Solver", 1, 1, [farm.holder("bo cmp2")], ["al cmp1"])
    farm.feature("Mesh", 1, 1, [farm.holder("al cmp1")], ["bo cmp2"])
    timeline = Timeline(tmp_path / "history.db", webhook_url=webhook.url)
    timeline.sample(farm)
    anyio.run(Watcher(timeline).deliver)
    assert [(x["cause"], sorted(x["jobs"])) for x in webhook.taken] == [
        ("license-cycle", ["1", "2"])
    ]
