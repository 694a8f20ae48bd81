"""The mail that `bwhy watch` sends to owners, against a mail server on loopback."""

import asyncio
import email
import email.policy
import socket
import ssl
import subprocess
import threading
from contextlib import contextmanager
from datetime import timedelta
from functools import partial

import anyio
import pytest
from aiosmtpd.smtp import SMTP, AuthResult
from pydantic import ValidationError

from bwhy_tools.base.errors import BwhyError
from bwhy_tools.base.settings import Settings
from bwhy_tools.base.wording import Wording
from bwhy_tools.service.core import Service
from bwhy_tools.service.watch.watcher import Watcher
from bwhy_tools.site.recording import Recording
from farm import MORNING, Farm
from support.incident import Incident


class Mailbox:
    def __init__(self):
        self.mails, self.recipients = [], []
        self.unknown, self.is_full = set(), False

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address in self.unknown:
            return "550 No such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        if self.is_full:
            return "452 Out of room"
        assert envelope.content.isascii()
        self.recipients += envelope.rcpt_tos
        self.mails.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return "250 OK"

    @property
    def bodies(self):
        return [each.get_content() for each in self.mails]


@contextmanager
def mail_server(tls=None, **options):
    box, loop = Mailbox(), asyncio.new_event_loop()
    session = partial(SMTP, box, hostname="localhost", loop=loop, **options)
    server = loop.run_until_complete(loop.create_server(session, "127.0.0.1", 0, ssl=tls))
    box.port = server.sockets[0].getsockname()[1]
    thread = threading.Thread(target=loop.run_forever)
    thread.start()

    async def finish():
        server.close()
        sessions = asyncio.all_tasks() - {asyncio.current_task()}
        await asyncio.gather(*sessions, return_exceptions=True)

    try:
        yield box
    finally:
        asyncio.run_coroutine_threadsafe(finish(), loop).result(30)
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


@pytest.fixture
def box():
    with mail_server() as box:
        yield box


@pytest.fixture
def watch(tmp_path):
    def one_round(box, farm, language="en", **changes):
        """Each call is a new watcher, as after a restart."""
        settings = {
            "history_file": tmp_path / "history.db",
            "mail_to": "{user}@example.com",
            "mail_server": "127.0.0.1",
            "mail_port": box.port,
            "mail_after": 0,
            "mail_interval": 0,
        }
        recording = Recording.model_validate(Incident(now=farm.now).on(farm).document())
        watcher = Watcher(Service(Settings(**settings | changes), Wording(language), recording))
        for step in (watcher.prepare, watcher.sample, watcher.deliver):
            anyio.run(step)

    return one_round


def waiting(*users, minutes=0, name="run"):
    """Each of these has a job that is queued for a license. The first is job 1."""
    farm = Farm(MORNING + timedelta(minutes=minutes)).running(99, "zoe", "big", idle=1)
    for job, user in enumerate(users, 1):
        farm.running(job, user, f"cmp{job}", name=name)
    queued = [f"{user} cmp{job}" for job, user in enumerate(users, 1)]
    return farm.feature("Solver", 1, 1, [farm.holder("cy ws1")], queued)


def test_the_command_mails_once_and_only_when_it_is_turned_on(cluster, farm, box):
    farm.running(1, "al", "cmp1", name="usb3")
    farm.feature("Solver", 1, 1, [farm.holder("bo ws1")], ["al cmp1"])
    cluster.variables |= {
        "BWHY_MAIL_SERVER": "127.0.0.1",
        "BWHY_MAIL_PORT": str(box.port),
        "BWHY_MAIL_AFTER": "0",
        "BWHY_MAIL_INTERVAL": "0",
    }
    cluster.json("watch", "--once")
    assert box.mails == []
    cluster.variables["BWHY_MAIL_TO"] = "{user}@example.com"
    for _ in range(2):
        cluster.json("watch", "--once")
    [mail] = box.mails
    assert (box.recipients, mail["From"]) == (["al@example.com"], "bwhy@example.com")
    assert mail["Subject"] == "Your jobs are stuck on farm (1)"
    assert mail.get_content().splitlines() == [
        "Hello al,",
        "",
        'Job 1 "usb3" is stuck. License wait: Solver.',
        "To see why, and what you can do, run: bwhy 1",
        "",
        "Nothing has been done to your jobs, and this mail will not be repeated.",
    ]


def test_a_job_must_stay_stuck_for_a_while(watch, box):
    for minutes, users in ((0, ["al"]), (20, []), (25, ["al"]), (50, ["al"])):
        watch(box, waiting(*users, minutes=minutes), mail_after=1800)
    assert box.mails == []
    watch(box, waiting("al", minutes=56), mail_after=1800)
    assert len(box.mails) == 1


def test_a_job_that_goes_missing_or_stays_for_weeks_is_not_mailed_again(watch, box):
    watch(box, waiting("al"))
    watch(box, waiting(minutes=1))
    for days in range(1, 20, 2):
        watch(box, waiting("al", minutes=days * 24 * 60))
    assert len(box.mails) == 1


def test_an_id_that_is_used_again_weeks_later_is_another_job(watch, box):
    for days in range(0, 17, 2):
        watch(box, waiting(*["al"] * (days in (0, 16)), minutes=days * 24 * 60))
    assert len(box.mails) == 2


def test_an_owners_later_jobs_wait_for_one_mail_together(watch, box):
    for minutes, jobs in ((0, 1), (10, 2), (20, 26), (61, 26)):
        watch(box, waiting(*["al"] * jobs, minutes=minutes), mail_interval=3600)
    assert [each["Subject"][-4:] for each in box.mails] == [" (1)", "(25)"]
    assert (box.bodies[1].count("\nJob "), "More of the same: 5." in box.bodies[1]) == (20, True)


def test_a_job_that_is_only_suspected_is_not_mailed_beside_one_that_is_certain(watch, box):
    farm = waiting("al").running(2, "bo", "cmp2").running(3, "bo", "cmp2", idle=0.01)
    watch(box, farm.feature("Solver", 1, 1, [farm.holder("cy ws1")], ["al cmp1", "bo cmp2"]))
    assert box.recipients == ["al@example.com"]


def test_an_idle_holder_is_asked_once_and_not_told_again_when_the_queue_has_gone(watch, box):
    for queued in (["al cmp1"], []):
        farm = Farm().running(1, "al", "cmp1").running(2, "bo", "cmp2", hours=9)
        watch(box, farm.feature("Solver", 1, 1, [farm.holder("bo cmp2", 8)], queued))
    assert box.recipients == ["bo@example.com", "al@example.com"]
    assert (
        "Solver: job 2 on cmp2 has held 1 of the 1 seats for 8 h 0 min, and its CPU has been idle "
        "for 8 h 0 min. Requests that wait for it: 1, from al (job 1)."
    ) in box.bodies[0]


@pytest.mark.parametrize(
    ("idle_factors", "holder", "told"),
    [
        ([0, 0], ("bo cmp2", 1), "some job among 2, 3 on cmp2"),
        ([0, 1], ("bo cmp2", 1), None),
        ([1], ("bo cmp2", 1), None),
        ([], ("bo ws1 /dev/pts/3", 30), "outside any job on ws1 (at /dev/pts/3)"),
        ([], ("bo ws1 /dev/pts/3", 1), None),
    ],
)
def test_a_holder_is_mailed_wherever_the_seat_is(watch, box, idle_factors, holder, told):
    farm = Farm().running(1, "al", "cmp1")
    for job, idle in enumerate(idle_factors, 2):
        farm.running(job, "bo", "cmp2", idle=idle)
    watch(box, farm.feature("Solver", 1, 1, [farm.holder(*holder)], ["al cmp1"]))
    body = dict(zip(box.recipients, box.bodies, strict=True)).get("bo@example.com")
    assert told in body if told else body is None


def test_a_mail_about_lesser_news_does_not_hold_back_the_one_to_a_holder(watch, box):
    for minutes, queued in ((0, []), (1, ["al cmp1"])):
        farm = Farm(MORNING + timedelta(minutes=minutes)).running(2, "bo", "cmp2")
        farm.running(3, "bo", "cmp3", state="SSUSP")
        farm.feature("Solver", 1, 1, [farm.holder("bo cmp2")], queued)
        watch(box, farm, mail_interval=3600)
    assert [each["Subject"] for each in box.mails] == [
        "Your jobs are stuck on farm (1)",
        "Others wait for a license that you hold on farm",
    ]


def test_neither_what_an_owner_chose_nor_an_unexplained_idle_job_is_mailed(watch, box):
    farm = Farm().running(1, "al", "cmp1", state="USUSP").running(2, "bo", "cmp2")
    watch(box, farm.pending(4, "di", "Job slot limit reached: 12 hosts"))
    assert box.recipients == []


def test_a_cycle_and_a_cause_with_no_subject_are_worded_for_one_job(watch, box):
    farm = Farm().running(1, "al", "cmp1").running(2, "bo", "cmp2")
    farm.feature("Mesh", 1, 1, [farm.holder("al cmp1")], ["bo cmp2"])
    farm.feature("Solver", 1, 1, [farm.holder("bo cmp2")], ["al cmp1"])
    watch(box, farm.running(3, "cy", "cmp3", state="SSUSP"))
    bodies = dict(zip(box.recipients, box.bodies, strict=True))
    assert "Mesh: job 1 on cmp1 has held" in bodies["al@example.com"]
    assert "is stuck. Suspended by the system.\r\n" in bodies["cy@example.com"]


def test_a_refused_mail_is_tried_again_and_holds_back_no_other(watch, box):
    box.unknown = {"al@example.com"}
    with pytest.raises(BwhyError, match=r"al@example\.com was not sent \(550 No such user"):
        watch(box, waiting("al", "bo"))
    box.unknown, box.is_full = set(), True
    with pytest.raises(BwhyError, match="452"):
        watch(box, waiting("al", "bo"))
    box.is_full = False
    for _ in range(2):
        watch(box, waiting("al", "bo"))
    assert box.recipients == ["bo@example.com", "al@example.com"]


def test_a_refused_address_is_not_tried_at_every_sample(watch, box):
    box.unknown = {"al@example.com"}
    watch(box, waiting("al"), mail_after=1800)
    with pytest.raises(BwhyError, match="550"):
        watch(box, waiting("al", minutes=30), mail_after=1800)
    box.unknown = set()
    for minutes, mails in ((31, 0), (60, 1)):
        watch(box, waiting("al", minutes=minutes), mail_after=1800)
        assert len(box.mails) == mails


def test_after_an_outage_only_jobs_that_are_still_stuck_are_mailed(watch, box):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        with pytest.raises(BwhyError, match="tried again"):
            watch(box, waiting("al", "bo"), mail_port=not_listening.getsockname()[1])
    watch(box, waiting("al"))
    assert box.recipients == ["al@example.com"]


def test_a_webhook_that_fails_does_not_hold_back_the_mail(watch, box, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{not_listening.getsockname()[1]}/"
        with pytest.raises(BwhyError, match="webhook"):
            watch(box, waiting("al"), webhook_url=url)
    assert box.recipients == ["al@example.com"]


def test_names_stay_text(watch, box):
    name = "仿真\u2028Bcc: eve@example.org\x1b[2J =?utf-8?q?x?="
    farm = waiting("al", "eve@example.org", "eve%example.org", name=name)
    with pytest.raises(BwhyError, match=r'No mail goes to the user "eve@example\.org"'):
        watch(box, farm, "zh")
    watch(box, farm, "zh")
    [mail] = box.mails
    assert (box.recipients, mail["Bcc"]) == (["al@example.com"], None)
    assert mail["Subject"] == "你在 farm 上的作业卡住了（1 个）"
    assert mail.get_content_type() == "text/plain"
    assert "“仿真Bcc: eve@example.org =?utf-8?q?x?=”" in mail.get_content()


@pytest.mark.parametrize("address", ["{user}", "a@b.c, d@e.f", "a@{user}", "a@b.c\nBcc: d@e.f"])
def test_a_setting_that_is_not_one_address_is_refused(address):
    with pytest.raises(ValidationError, match="one bare address"):
        Settings(mail_to=address)


def test_a_password_is_never_sent_unencrypted(watch, box):
    with pytest.raises(BwhyError, match="unencrypted"):
        watch(box, waiting("al"), mail_login="bwhy", mail_password="hunter2")
    with pytest.raises(BwhyError, match="STARTTLS"):
        watch(box, waiting("al"), mail_login="bwhy", mail_security="starttls")
    assert box.mails == []


@pytest.mark.filterwarnings("ignore:Session.login_data is deprecated")
@pytest.mark.parametrize("security", ["starttls", "tls"])
def test_an_encrypted_login_needs_a_trusted_certificate(watch, tmp_path, monkeypatch, security):
    pem = tmp_path / "server.pem"
    make = (
        "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=a -addext subjectAltName=IP:127.0.0.1"
    )
    subprocess.run([*make.split(), "-keyout", pem, "-out", pem], check=True, capture_output=True)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(pem)
    logins = []

    def note(server, session, envelope, mechanism, login):
        logins.append(tuple(login))
        return AuthResult(success=True)

    options = {"tls_context" if security == "starttls" else "tls": context}
    login = {"mail_security": security, "mail_login": "bwhy", "mail_password": "hunter2"}
    with mail_server(authenticator=note, auth_require_tls=False, **options) as box:
        with pytest.raises(BwhyError, match="CERTIFICATE_VERIFY_FAILED"):
            watch(box, waiting("al"), **login)
        monkeypatch.setenv("SSL_CERT_FILE", str(pem))
        watch(box, waiting("al"), **login)
    assert (logins, box.recipients) == ([(b"bwhy", b"hunter2")], ["al@example.com"])


@pytest.mark.parametrize("before", ["", "long " * 30])
def test_a_secret_in_a_jobs_name_is_not_mailed(watch, box, before):
    watch(box, waiting("al", name=f"{before}up --api_key hunter2 now"))
    [body] = box.bodies
    assert "--api_key [masked] now" in body
    assert "hunter2" not in body
