"""A failed job's cause, blame and options, from its log and its figures."""

import pytest

from support.incident import Incident, feature

REPORT = "make: *** [Makefile:3: all] Error 1\n"
KILLED = "run.sh: line 4: 99 Killed                  ./sim\n"


def ended(log, code=1, request="", **job):
    incident = Incident()
    said = f"Exited with exit code {code}." if code else "Done successfully."
    submit = f", Output File <out.%J>, Requested Resources <{request}>"
    more = f"{incident.date(10)}: {said}\n"
    incident.job(state="EXIT" if code else "DONE", more=more, submit=submit, **job)
    return incident.file("out.7", log, age=10)


def kinds_of(diagnosis):
    return [action.kind for action in diagnosis.actions]


@pytest.mark.parametrize(
    ("line", "cause", "blame", "rerun"),
    [
        ("cp: a.db: Stale file handle", "exit-environment", "farm", "helps"),
        ("cp: a.db: Disk quota exceeded", "exit-disk-full", "environment", "after-change"),
        ("a.c:1:2: error: expected ';'", "exit-app-error", "program", "no"),
        ("run.sh: line 2: vcs: command not found", "exit-command", "environment", "after-change"),
    ],
)
def test_a_plain_requeue_is_offered_only_where_a_rerun_helps(line, cause, blame, rerun):
    diagnosis = ended(f"{line}\n{REPORT}", code=2).diagnose()
    assert (diagnosis.cause, diagnosis.blame, diagnosis.rerun) == (cause, blame, rerun)
    assert line in diagnosis.evidence[0].text
    assert ("requeue" in kinds_of(diagnosis)) == (rerun == "helps")


def test_a_kill_is_put_down_to_memory_only_near_the_request():
    near = ended(KILLED, 137, "rusage[mem=4000]", mem=3900).diagnose()
    far = ended(KILLED, 137, "rusage[mem=4000]", mem=300).diagnose()
    assert (near.cause, far.cause) == ("exit-memlimit", "exit-killed")


def test_exit_0_with_a_log_that_ends_in_a_failure():
    diagnosis = ended("UVM_FATAL env.sv(3) @ 0: [NOVIF] no interface\n", code=0).diagnose()
    assert (diagnosis.cause, diagnosis.kind) == ("exit-app-error", "uvm-fatal")
    assert "exit code 0" in diagnosis.summary


def test_a_success_says_what_it_used_of_its_request():
    diagnosis = ended("TEST PASSED\n", 0, "rusage[mem=64000]", mem=900).diagnose()
    assert diagnosis.cause == "healthy"
    assert any("900 MB" in each.text and "62.5 GB" in each.text for each in diagnosis.evidence)


@pytest.mark.parametrize(
    ("log", "kind"),
    [
        ("vsim: Failure to checkout svverification license feature.\n", "license-missing"),
        # It may use a server that we do not know.
        ("vsim: all licenses for feature 'svverification' are in use.\n", "license-seats"),
        ("other: Failure to checkout svverification license feature.\n", "license-seats"),
    ],
)
def test_feature_is_missing_only_if_the_tools_own_server_lacks_it(log, kind):
    diagnosis = ended(log).licenses(feature("msimhdlsim", 4)).diagnose()
    assert (diagnosis.kind, "requeue" in kinds_of(diagnosis)) == (kind, kind == "license-seats")


def test_feature_is_found_by_the_tool_that_the_message_names():
    incident = ended(f"xmsim: *F,NOLICN: Unable to checkout license.\n{REPORT}", command="make")
    diagnosis = incident.licenses(feature("Xcelium_Single_Core", 1, ["bo ws1"])).diagnose()
    assert [holder.user for holder in diagnosis.license.holders] == ["bo"]
