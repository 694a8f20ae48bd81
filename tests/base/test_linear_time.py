"""Eight times the text may cost eight times the CPU, and not sixty-four."""

import gc
import re
import time
from datetime import UTC, datetime

import pytest
from hypothesis import Phase as Stage
from hypothesis import given, settings
from hypothesis import strategies as st

from bwhy_agent.guards import review
from bwhy_agent.guards.form import Form
from bwhy_agent.guards.known import Known
from bwhy_tools.base.masking import mask_secrets
from bwhy_tools.base.wording import Wording, one_line
from bwhy_tools.facts.job import Job, Phase
from bwhy_tools.licenses.flexnet import parse_lmstat
from bwhy_tools.licenses.messages import Messages
from bwhy_tools.licenses.rlm import parse_rlmstat
from bwhy_tools.logs.failure.catalogue import FailureCatalogue
from bwhy_tools.logs.failure.reader import FailureReader
from bwhy_tools.logs.find import named_logs
from bwhy_tools.logs.license_trail import find_trail
from bwhy_tools.logs.lines import last_lines
from bwhy_tools.logs.signs import dominant_line, find_signs
from bwhy_tools.report import markdown
from bwhy_tools.schedulers.kubernetes import messages, topology
from bwhy_tools.schedulers.lsf import long_format, output, reasons, resources
from bwhy_tools.schedulers.lsf.brief_format import BriefReader
from bwhy_tools.schedulers.lsf.values import Calendar
from bwhy_tools.schedulers.slurm import notices, values
from bwhy_tools.schedulers.slurm import reasons as slurm_reasons
from support.cases import ROOT

NOW = datetime(2026, 12, 26, tzinfo=UTC)
READING = long_format.Reading("bjobs", Calendar(NOW, UTC))
JOB = Job("7", "al", "CANCELLED", Phase.FAILED, "q", "squeue", NOW)
HEADER = "Job <7>, User <al>, Status <RUN>, Queue <q>, "
SUBMITTED = f"{HEADER}Command <a>\nSat Dec 26 00:42:19: Submitted from host <a>, "
NOTICE = "slurmstepd: error: *** JOB 7 "
MESSAGES = Messages(())
FAILURES = FailureReader(FailureCatalogue(), MESSAGES)
CHARS = 3000


def lsf_record(text):
    for record in (HEADER + text, SUBMITTED + text):
        long_format.parse_jobs(record, READING)
        BriefReader(READING).read(record)


def lsf_request(text):
    resources.read_request(text, "MB", 2)
    resources.reserves(f"rusage[{text}")
    reasons.read_conditions(text)
    reasons.read_pending_reasons((text,))


def slurm_log(text):
    notices.own_output(NOTICE + text, JOB)
    notices.with_noticed_ending(JOB, NOTICE + text)


def slurm_fields(text):
    slurm_reasons.read_licenses(text)
    slurm_reasons.read_conditions(text, None)
    values.records(f"Name=a {text}", "Name")


def kubernetes_messages(text):
    messages.read_message(text, "pod", "events")
    topology.logged_error(text, "log", "gang")


def lsf_output(text):
    output.without_reports(text, "7")


def log_signs(text):
    find_signs(last_lines(text), False, MESSAGES)


def failed_log(text):
    FAILURES.read(text, has_failed=True)


def license_log(text):
    find_trail(last_lines(text), MESSAGES, {"pro"})
    dominant_line(last_lines(text))


def license_listing(text):
    for head in ("", "Users of a:  (Total of 1 licenses issued;  Total of 1 licenses in use)\n"):
        parse_lmstat(head + text, "1@a")
    parse_rlmstat(f"a license pool status on a\na v1: {text}", "1@a")


def job_command(text):
    named_logs(JOB._replace(command=text, cwd="/proj"))


def shown_text(text):
    one_line(text)
    markdown.escape(text)


def answer(text):
    review(Form(text=f"a{text}a", quotes=[text]), Known([]), None, {}, Wording())


# Each reader, and the fragments that its patterns begin or go on with.
FRAGMENTS = {
    mask_secrets: ["eyJ-", "password", "name: ", "token='", "://a:", "bearer ", "-----BEGIN "],
    lsf_output: ["Sender: x\nSubject: Job 1\n", "PS:\n", "-"],
    lsf_record: ["Command <", "CWD <", ", User <a>, Status <R>, Queue <q>, ", "\n" + " " * 21],
    lsf_request: ["rusage[", "select[a", "mem>1", "(!", "a(a", "queue ", "mem ", "user "],
    slurm_log: ["*** STEP ", " DUE TO NODE", " ON ", "exceeded "],
    slurm_fields: ["after", "a(", "afternotok:1,"],
    kubernetes_messages: ["task ", 'Gang "a" gets rejected due to member Pod'],
    log_signs: ["nfs ", "connect", "a."],
    failed_log: ["error: a\n", "Traceback (most recent call last):\n", "| a |\n", "1: ", "a/"],
    license_log: ["license ", "waiting ", "feature ", "a@"],
    license_listing: ["a (v1) (", ") ", "a@", '"a" v', "start "],
    job_command: [">", "tee ", '"', "a.log", ".1"],
    shown_text: ["\x1b[", "\x1b]", "&a", "_"],
    answer: ["a, ", "a (", "“", "1a-", "job 1 ", "Job 77 is 12. ", "ssh ", "a."],
}
COMMON = ["a", "1", " ", "\n"]


def cpu_seconds(reader, text):
    gc.disable()
    try:
        start = time.thread_time()
        reader(text)
        return time.thread_time() - start
    finally:
        gc.enable()


def assert_linear(reader, fragment):
    text = fragment * (CHARS // len(fragment))
    # Three times the linear cost, a floor for the clock's noise, and a second chance.
    assert any(
        cpu_seconds(reader, text * 8) < 24 * cpu_seconds(reader, text) + 0.005 for _ in range(2)
    ), fragment


@pytest.mark.parametrize("reader", FRAGMENTS)
def test_a_repeated_fragment_takes_linear_time(reader):
    for fragment in FRAGMENTS[reader] + COMMON:
        assert_linear(reader, fragment)


@pytest.mark.parametrize("reader", FRAGMENTS)
@settings(max_examples=8, phases=[Stage.generate])
@given(st.data())
def test_any_mix_of_fragments_takes_linear_time(reader, data):
    pieces = st.sampled_from(FRAGMENTS[reader] + COMMON + list("<>[]():=,."))
    assert_linear(reader, "".join(data.draw(st.lists(pieces, min_size=2, max_size=4))))


def test_no_group_is_repeated_possessively():
    """Python before 3.11.5, such as Debian 12's, loses its place in one. Use an atomic group."""
    sources = [
        path
        for package in ("tools", "agent", "evals/bwhy_evals")
        for suffix in ("py", "toml")
        for path in (ROOT / package).rglob(f"*.{suffix}")
    ]
    possessive = re.compile(r"(?<!\\)\)(?:[*+?]|\{[\d,]+\})\+")
    assert [path.name for path in sources if possessive.search(path.read_text("utf-8"))] == []
