"""A source that gave part of its answer is a gap, and never reads as the whole."""

import os

import anyio
import pytest

from bwhy_tools.base.wording import Wording
from bwhy_tools.checks import registry
from bwhy_tools.checks.causes import CAUSES
from bwhy_tools.report.markdown import overview
from bwhy_tools.service.diagnose import diagnose_jobs
from support.incident import SERVER, TABLE_HEADING, Incident, feature, lmstat

LOST = "Failed in an LSF library call: Connection reset by peer\n"
CANNOT_READ = "Cannot read data from license server system. (-16,287)"
BROKEN_LISTS = {
    "error after the header": (lmstat() + f"Error getting status: {CANNOT_READ}\n", 240),
    "bare error, status 0": (lmstat(feature("A", 1), feature("B", 1)) + f"{CANNOT_READ}\n", 0),
    "error in a feature": (lmstat(f"Users of A: Cannot get users of A: {CANNOT_READ}\n"), 0),
    "killed": (lmstat(feature("A", 1), feature("B", 2, ["bo ws1"])), 137),
}


def test_sweep_of_part_of_the_jobs_names_the_gap(cluster):
    incident = cluster.incident
    incident.answer("bjobs -UF -u all", incident.job_text(cpu=3500), exit=255, stderr=LOST)
    [sweep] = cluster.json("sweep")
    assert sweep["job_count"] == 1
    assert any("some may be missing" in gap and "reset by peer" in gap for gap in sweep["gaps"])


@pytest.mark.parametrize("query", ["bjobs -w -u ada", "bhosts -w", "lsload -w"])
def test_table_that_broke_off_is_a_gap(query):
    incident = Incident()
    [answer] = [each for each in incident.commands if each["argv"] == query.split()]
    answer |= {"exit": 255, "stderr": LOST}
    assert f"{query}: {LOST.strip()}" in incident.diagnose().gaps


@pytest.mark.parametrize("how", BROKEN_LISTS)
def test_license_list_that_broke_off_rules_nothing_out(how):
    text, status = BROKEN_LISTS[how]
    incident = Incident().output("Step 4\n").answer(f"lmstat -a -c {SERVER}", text, exit=status)
    diagnosis = incident.diagnose()
    assert "no request is queued" not in diagnosis.model_dump_json()
    assert any(gap.startswith("lmstat -a") for gap in diagnosis.gaps)


def test_silent_second_license_server_rules_nothing_out():
    incident = Incident().output("Step 4\n")
    incident.env["LM_LICENSE_FILE"] += ":5280@lic02"
    assert "no request is queued" not in incident.diagnose().model_dump_json()


def test_folder_that_is_cut_is_a_gap_and_not_silence(cluster):
    (cluster.cwd / "0").touch()
    for number in range(1, 20_002):
        os.link(cluster.cwd / "0", cluster.cwd / str(number))
    [diagnosis] = cluster.json("7", "--no-probe")
    assert f"{cluster.cwd}: only its first 20000 entries were looked at" in diagnosis["gaps"]
    assert "printed nothing" not in str(diagnosis["evidence"])


def test_no_cause_is_stated_for_an_element_that_was_not_examined():
    incident = Incident()
    elements = [incident.job_text(job=f"7[{index}]") for index in range(1, 41)]
    incident.answer("bjobs -UF 7", "".join(elements))
    for index in range(1, 41):
        last_words = "No space left on device" if index % 16 == 1 else "Segmentation fault"
        incident.answer(["bpeek", f"7[{index}]"], f"{last_words}\n")
    incident.answer("bjobs -w -u ada", TABLE_HEADING, exit=255, stderr="No unfinished job found")
    result = anyio.run(diagnose_jobs, incident.service(), ["7"])
    text = overview(result, Wording())
    assert [each.alike for each in result.diagnoses] == [[]] * 20
    assert "disk-full: 3 (" in text
    assert "app-error: 17 (" in text
    assert "Not examined, so with no known cause: 20" in text


def test_gbk_log_is_read_with_the_setting(cluster):
    (cluster.cwd / "run.log").write_bytes("写入失败：磁盘空间不足\n".encode("gbk"))
    cluster.variables["BWHY_LOG_ENCODING"] = "gbk"
    [diagnosis] = cluster.json("7", "--no-probe")
    assert diagnosis["cause"] == "disk-full"
    assert "写入失败：磁盘空间不足" in diagnosis["evidence"][0]["text"]


def test_gbk_log_is_read_with_the_locale(cluster, gbk_locale):
    (cluster.cwd / "run.log").write_bytes("写入失败：磁盘空间不足\n".encode("gbk"))
    cluster.variables |= gbk_locale
    assert cluster.json("7", "--no-probe", "--lang", "en")[0]["cause"] == "disk-full"


@pytest.mark.parametrize("language", ["en", "zh"])
def test_every_cause_has_a_name(language):
    assert len({Wording(language).label(f"cause.{cause}") for cause in CAUSES}) == len(CAUSES)


def test_check_that_raises_is_a_gap_and_what_it_outranks_is_a_guess(monkeypatch):
    def check_broken(evidence):
        raise KeyError("x")

    monkeypatch.setitem(registry.CHECKS, "running", (check_broken, *registry.CHECKS["running"]))
    diagnosis = Incident().output("Step 4\n").process("S", "futex_wait").diagnose()
    assert (diagnosis.cause, diagnosis.confidence) == ("deadlock", "possible")
    assert "kill" not in [action.kind for action in diagnosis.actions]
    assert any(gap.startswith("check_broken: this check failed") for gap in diagnosis.gaps)
