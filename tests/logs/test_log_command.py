"""`bwhy log`, on files as people have them."""

import gzip
import json
import os
import subprocess

import pytest

from support.cluster import BWHY, run_bwhy

FULL = "cp: error writing 'a.db': No space left on device"
REPORT = "make: *** [Makefile:3: all] Error 1\n"
SITE_KIND = """
[[kind]]
id = "pdk"
blame = "environment"
rerun = "after-change"
patterns = ['PDK \\S+ is not mounted']
summary.en = "the PDK is missing."
summary.zh = "缺少 PDK。"
fix.en = "Ask for hosts that have it."
fix.zh = "请申请装有它的主机。"
"""


@pytest.fixture
def read(tmp_path):
    def run(content, name="run.log", **variables):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        done = run_bwhy("log", path, "--json", env=os.environ | variables)
        return json.loads(done.stdout) if done.returncode == 0 else done.stderr

    return run


def test_failure_has_its_kind_its_blame_and_its_place(read):
    found = read(f"copying\n\n{FULL}\n{REPORT}")
    keys = ("outcome", "kind", "blame", "rerun", "line", "line_number")
    assert [found[key] for key in keys] == [
        *("failed", "no-space", "environment", "after-change"),
        *(FULL, 3),
    ]
    assert found["excerpt"] == ["copying", FULL, REPORT.strip()]


def test_cause_megabytes_before_the_end_keeps_its_line_number(read):
    before, after = "compiled unit, errors=0\n" * 90_000, "compiled unit\n" * 300_000
    found = read(f"{before}top.c:4:5: error: 'y' undeclared\n{after}{REPORT}")
    assert (found["kind"], found["line_number"]) == ("compile-error", 90_001)


def test_cause_is_followed_into_the_log_that_is_pointed_to(read, tmp_path):
    (tmp_path / "place.log").write_text(f"placing\n{FULL}\n")
    found = read(f"Step place failed, see place.log\n{REPORT}")
    assert (found["line"], found["found_in"]) == (FULL, str(tmp_path / "place.log"))


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (gzip.compress(f"{FULL}\n".encode()), "run.log.gz"),
        (f"\ufeff{FULL}\r\n", "run.log"),
        (b"caf\xe9\n" + FULL.encode(), "run.log"),
        (b"start\n" + bytes(5000) + FULL.encode(), "run.log"),
        (b"\0".join([b"a.v"] * 20) + b"\n" + FULL.encode(), "run.log"),
        ("x" * 3_000_000 + f"\n{FULL}", "run.log"),
        ("1%\r" * 700_000 + f"\x1b[31m{FULL}\x1b[0m\n", "run.log"),
    ],
    ids=["gzip", "windows", "latin-1", "hole", "print0", "long line", "progress bar"],
)
def test_untidy_log_gives_the_same_cause(read, content, name):
    assert read(content, name)["line"] == FULL


def test_what_is_no_log_gets_a_sentence(read):
    assert read("")["summary"] == "The log is empty."
    assert "text" in read(b"\x7fELF" + b"\0a" * 500)
    assert "UTF-16" in read(FULL.encode("utf-16"))
    assert "run.log.gz" in read(gzip.compress(FULL.encode() * 99)[:-20], "run.log.gz")


def test_verbose_lists_the_runners_up(tmp_path):
    (tmp_path / "a.log").write_text(f"{FULL}\n" + "next\n" * 9 + "ERROR: no netlist\n")
    short, long = (run_bwhy("log", tmp_path / "a.log", *more).stdout for more in ([], ["-v"]))
    assert ("Other candidates" in short, "11 ERROR: no netlist" in long) == (False, True)


def test_a_missing_file_loses_no_other(tmp_path):
    (tmp_path / "b.log").write_text(FULL)
    done = run_bwhy("log", tmp_path / "a.log", tmp_path / "b.log")
    assert (done.returncode, "a.log" in done.stderr, FULL in done.stdout) == (1, True, True)


def test_site_adds_a_kind_and_is_told_of_a_bad_one(read, tmp_path, private_home):
    kinds = tmp_path / "kinds.toml"
    (private_home / "site.toml").write_text(f"failure_kinds = ['{kinds}']")
    kinds.write_text(SITE_KIND, encoding="utf-8")
    assert read("PDK n7 is not mounted\n")["fix"] == "Ask for hosts that have it."
    kinds.write_text(SITE_KIND.replace("PDK \\S+", "PDK ("), encoding="utf-8")
    assert "no regular expression" in read("PDK n7 is not mounted\n").replace("\n", " ")


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_pipe_reads_as_its_file_does(read, pack):
    content = pack(("compiling\n" * 200_000 + f"{FULL}\n{REPORT}").encode())
    done = subprocess.run([*BWHY, "log", "-", "--json"], input=content, capture_output=True)
    failure = json.loads(done.stdout)
    assert (failure["line"], failure["line_number"]) == (FULL, 200_001)
    assert failure == read(content) | {"path": "-", "found_in": "-"}


def test_a_terminal_is_no_pipe(cluster):
    terminal = cluster.start_at_terminal("log", "-")
    assert terminal.finish() == 1
    assert "make 2>&1 | bwhy log -" in terminal.screen
