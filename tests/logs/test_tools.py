"""Logs of known tools. A model wrote them, in each tool's own syntax."""

import io

import pytest

from bwhy_tools.base.errors import BwhyError
from bwhy_tools.licenses.messages import Messages
from bwhy_tools.logs.failure.reader import reader_for
from bwhy_tools.logs.failure.siblings import SiblingReader
from support.incident import Incident
from support.slurm import SlurmCluster
from support.tool_logs import TOOLS, work

READER = reader_for(Messages())
SITE = r"""
[[tool]]
id = "drc9"
announces = ["DRC9 release"]
error = ['^!! (?P<id>R\d+) ']
count = ['^(?P<errors>\d+) rules broken']
clean = ['^0 rules broken']
license = [{ pattern = 'parked until (?P<feature>\w+) frees', meaning = "waiting" }]

[[waive]]
tool = "drc9"
id = "R7*"
"""


def site(tmp_path, text=SITE):
    (tmp_path / "site.toml").write_text(text)
    return reader_for(Messages((), [tmp_path / "site.toml"]))


def read(text, reader=READER):
    return reader.read(reader.digest("", io.BytesIO(text.encode())).decode())


@pytest.mark.parametrize("tool", TOOLS, ids=lambda tool: tool.id)
def test_a_clean_ending_passes_and_a_log_that_is_cut_off_does_not(tool):
    passed = read(tool.passing)
    assert (passed.outcome, passed.tool) == ("passed", tool.id)
    assert read(f"{tool.banner}\n{work(30)}").outcome == "unknown"


@pytest.mark.parametrize("lines", [0, 4000])
@pytest.mark.parametrize("tool", TOOLS, ids=lambda tool: tool.id)
def test_the_first_error_wins_however_far_back(tool, lines):
    verdict = read(tool.failing(work(lines)))
    assert (verdict.outcome, verdict.cause.line) == ("failed", tool.error.strip())
    assert (verdict.tool, verdict.cause.message_id) == (tool.id, tool.message_id)


@pytest.mark.parametrize("tool", TOOLS, ids=lambda tool: tool.id)
def test_a_clean_ending_hides_nothing_that_the_general_reader_finds(tool):
    crash = "run.sh: line 4: 77 Segmentation fault ./post\n"
    assert read(tool.passing + crash).cause.kind.id == "segfault"
    assert read(f"{tool.banner}\n{crash}{work(90)}{tool.clean}\n").outcome != "passed"


@pytest.mark.parametrize(
    ("said", "outcome"),
    [
        ("Check 3 has failed at 40 ns", "failed"),
        ("ERROR: expected 5, got 7", "failed"),
        ("UVM_INFO sb.sv(9) @ 5: sb [SB] FAIL: word 3", "failed"),
        ("Mismatches: 2", "failed"),
        ("ERROR: wrong sum\nTest 4 passed\nTest 5 passed", "failed"),
        ("TEST_FAILED", "failed"),
        ("TEST NOT PASSED", "failed"),
        ("Test smoke didn't pass", "failed"),
        ("PASS: 9 FAIL: 1", "failed"),
        ("Simulation finished with 3 errors", "failed"),
        ("测试失败", "failed"),
        ("TIMEOUT: no reply in 1000 cycles", "failed"),
        ("[tb] Watchdog timeout reached at 1000", "failed"),
        ("PASS: 9 FAIL: 0\nSimulation finished with 0 errors\n用例失败数: 0", "passed"),
        ("TIMEOUT = 5000\nTIMEOUT: 5000\nGlobal timeout set to 9 ms\nTest timeout: 50", "passed"),
        ("Starting watchdog timeout test\nchecksum did not pass the filter", "passed"),
        ("Watchdog timeout reached\nTEST PASSED", "passed"),
        ("UVM_INFO @ 0: reporter [RNTST] Running test smoke...", "unknown"),
        ('UVM_INFO @ 0: go\n$finish called from file "uvm_root.svh", line 517.', "passed"),
        ("Mismatches: 0\nfailed = 0\nparity error = 1, busy = 0", "passed"),
        ("Warning-[PCWM] Port connection\n  Width mismatch at top.v", "passed"),
        ("ERROR: bad parity, as injected\nTEST PASSED", "passed"),
    ],
)
def test_a_simulator_that_ends_well_does_not_speak_for_its_test_bench(said, outcome):
    text = f"Chronologic VCS simulator\n{said}\n{work(90)}$finish at simulation time 90\n"
    assert read(text).outcome == outcome


@pytest.mark.parametrize(
    ("banner", "said", "goodbye"),
    [
        ("Formality (R)", "Verification INCONCLUSIVE", "Thank you for using Formality (R)!"),
        ("DC Ultra (TM)", "Information: Process terminated by interrupt. (INT-4)", "Thank you..."),
        (
            "****** Vivado v2022.1",
            "INFO: [Common 17-344] 'route_design' was cancelled",
            "INFO: [Common 17-206] Exiting Vivado at noon",
        ),
    ],
)
def test_a_goodbye_does_not_pass_a_run_that_gave_up(banner, said, goodbye):
    assert read(f"{banner}\n{goodbye}\n").outcome == "passed"
    verdict = read(f"{banner}\n{said}\n{goodbye}\n")
    assert (verdict.outcome, verdict.cause.line) == ("failed", said)


@pytest.mark.parametrize("count", ["Mismatches: {}", "Phase done with {} errors"])
def test_a_count_far_from_the_end_is_not_taken_for_an_earlier_one_of_none(count):
    phases = "".join(f"{work(2000)}{count.format(n)}\n" for n in (0, 2, 0))
    verdict = read(f"Chronologic VCS simulator\n{phases}$finish at simulation time 90\n")
    assert (verdict.outcome, verdict.cause.line) == ("failed", count.format(2))


def test_uvms_count_of_none_answers_no_error_of_the_test_bench():
    start, error, end = "UVM_INFO @ 0: go\n", "ERROR: no reply\n", "UVM_ERROR : 0\nUVM_FATAL : 0\n"
    assert read(start + error + work(90) + end).outcome == "failed"
    assert read(error + start + work(90) + end).outcome == "passed"


def test_of_several_tools_in_turn_each_speaks_for_its_own_part():
    spectre, genus = (next(t for t in TOOLS if t.id == name) for name in ("spectre", "genus"))
    assert read(spectre.passing + genus.passing).outcome == "passed"
    assert read(f"{spectre.passing}{genus.banner}\n").outcome == "unknown"
    assert read(spectre.passing + genus.failing("")).tool == "genus"
    assert read(spectre.failing("") + genus.passing).tool == "spectre"


def test_one_steps_count_of_none_does_not_deny_an_earlier_error():
    step = "*** Message Summary: 1 warning(s), 0 error(s)\n"
    text = f"Innovus(TM) Implementation System\n**ERROR: (IMPX-1): no rows\n{step}{work(90)}"
    assert read(text).cause.message_id == "IMPX-1"


def test_a_schedulers_report_ends_the_output_that_it_heads():
    report = "Sender: LSF System <a@b>\n{}\nThe output (if any) follows:\n"
    assert read(report.format("Successfully completed.") + work(200)).outcome == "passed"
    failed = read(report.format("Exited with exit code 2.") + work(200) + "ERROR: no mesh\n")
    assert (failed.outcome, failed.cause.line) == ("failed", "ERROR: no mesh")


def test_a_site_adds_a_tool_and_waives_a_message(tmp_path):
    reader, start = site(tmp_path), f"DRC9 release 2\n{work(2000)}"
    waived, real = f"!! R71 dummy fill\n{work(2000)}", f"!! R12 metal too narrow\n{work(2000)}"
    assert read(f"{start}{waived}1 rules broken\n", reader).outcome == "passed"
    text = f"{start}{waived}{real}2 rules broken\n"
    siblings = SiblingReader(reader)
    in_a_triage = siblings.read(siblings.digest("", io.BytesIO(text.encode())).decode(), False)
    for verdict in (read(text, reader), in_a_triage.verdict):
        assert (verdict.tool, verdict.cause.message_id, verdict.cause.number) == (
            "drc9",
            "R12",
            4003,
        )
    assert reader.licenses.meaning("parked until Drc_Pro frees") == "waiting"


def test_a_waiver_excuses_no_more_errors_than_were_seen(tmp_path):
    reader = site(tmp_path, '[[waive]]\nid = "SFE-1"\n')
    text = "Spectre (R) Circuit Simulator\n ERROR (SFE-1): a\nspectre completes with {} errors\n"
    assert [reader.read(text.format(count)).outcome for count in (1, 2)] == ["passed", "failed"]


@pytest.mark.parametrize(
    ("old", "new", "problem"),
    [
        ("(?P<errors>", "(", "group for the figure"),
        ("R\\d+)", "R\\d+", "no regular expression"),
        ('announces = ["DRC9 release"]', "", "`announces` or `signs`"),
        ("clean =", "cleen =", "cleen"),
        ('id = "drc9"', 'id = "drc9"\nlike = "xrun"', "xcelium"),
    ],
)
def test_a_faulty_profile_is_refused(tmp_path, old, new, problem):
    with pytest.raises(BwhyError, match=problem):
        site(tmp_path, SITE.replace(old, new))


@pytest.mark.parametrize(
    ("line", "kind", "blame"),
    [
        ("ERROR: the bus is stuck", None, None),
        ("ValueError: bad shape", None, None),
        ("Error: cannot open file 'top.sdc'", "missing-file", "environment"),
        ("cat: /pdk/cells.v: No such file or directory", "missing-file", "environment"),
        ("PermissionError: [Errno 13] Permission denied: 'a'", "no-permission", "environment"),
        ("NameError: name 'x' is not defined", "code-error", "program"),
        ("ERROR: tb.v:9: no grant", "failed-check", "program"),
        ("error: File not found: /build/LICENSE.txt", "missing-file", "environment"),
    ],
)
def test_blame_needs_a_reason(line, kind, blame):
    cluster = SlurmCluster().file("slurm-7.out", f"{line}\n")
    cluster.ended("FAILED", "1:0")
    found = cluster.diagnose()
    assert (found.kind, found.blame, "not known" in found.fix) == (kind, blame, blame is None)


@pytest.mark.parametrize(
    ("line", "kind"),
    [
        ("Error: feature Pro_X: license file /tools/a.lic does not exist", "license-file"),
        ("FATAL: license for Pro_X refused, the hostid does not match", "license-file"),
        ("ERROR: unable to communicate with the license server for Pro_X", "license-server"),
        ("ERROR (LIC-9): licensing problem 77 with feature 'Pro_X'", "license"),
    ],
)
def test_an_error_about_licensing_is_a_license_failure_ended_or_running(line, kind):
    cluster = SlurmCluster().file("slurm-7.out", f"starting\n{line}\nError: cannot start\n")
    cluster.ended("FAILED", "1:0")
    ended, running = cluster.diagnose(), Incident().output(f"starting\n{line}\n").diagnose()
    assert (ended.kind, ended.blame) == (kind, "license")
    assert running.cause.startswith("license")
    for found in (ended, running):
        assert any(line in each.text for each in found.evidence)
        assert "Pro_X" in found.summary
