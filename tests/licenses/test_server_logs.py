"""`bwhy licenses --usage --log`: a server's log as it is really written, rotated and damaged."""

import csv
import gzip
import io
import json
import os
from datetime import datetime

import anyio
import pytest

from bwhy_tools.base.errors import BwhyError
from bwhy_tools.base.settings import Settings
from bwhy_tools.base.wording import Wording
from bwhy_tools.licenses.records import files
from bwhy_tools.licenses.records.accounts import MAX_RETRYING
from bwhy_tools.report.usage import as_text
from bwhy_tools.service.core import Service
from bwhy_tools.service.usage import Asked, license_usage
from support.cluster import run_bwhy

FULL = "(Licensed number of users already reached. (-4,342))"
LOG = f"""\
21:59:00 (lmgrd) FlexNet Licensing (v11.18 build 1 x64_lsb) started on lic01 (linux) (12/30/2026)
21:59:01 (acmed) Server started on lic01 for:\tsolver\t
21:59:01 (acmed) mesher\t\tSUITE (consisting of:\t\tviewer)
21:59:01 (acmed) EXTERNAL FILTERS are OFF
22:00:00 (acmed) OUT: "solver" ada@cmp1  (4 licenses)
23:00:00 (acmed) OUT: "solver" José Núñez@pc7 [SUITE:SOLVE]
23:30:00 (acmed) DENIED: "solver" bo@cmp2  {FULL}
23:30:02 (acmed) OUT: "mesher" bo@cmp2
23:50:00 (acmed) DENIED: "solver" cy@cmp3  {FULL}
23:55:00 (acmed) DENIED: "solver" cy@cmp3  {FULL}
23:56:00 (acmed) UNSUPPORTED: "extra" (PORT_AT_HOST_PLUS   ) cy@cmp3  (No such feature. (-5,346))
 0:00:00 (acmed) IN: "solver" ada@cmp1  (4 licenses)
 0:02:00 (acmed) OUT: "solver" cy@cmp3
 0:30:02 (acmed) IN: "mesher" bo@cmp2  (INACTIVE)
 1:00:00 (acmed) IN: "solver" José Núñez@pc7 [SUITE:SOLVE]
 1:02:00 (acmed) IN: "solver" cy@cmp3
 3:59:00 (lmgrd) TIMESTAMP 12/31/2026
"""
SOLVER = {"peak": 5, "checkouts": 3, "seat_hours": 11, "denials": 3, "true_denials": 2}


@pytest.fixture
def read(tmp_path):
    def read(*texts, modified=None, **asked):
        paths = [tmp_path / f"part{number}.log" for number in range(len(texts))]
        for path, text in zip(paths, texts, strict=True):
            path.write_bytes(text if isinstance(text, bytes) else text.encode())
            if modified:
                os.utime(path, (datetime.fromisoformat(modified).timestamp(),) * 2)
        return anyio.run(license_usage, Service(Settings(), Wording()), Asked(logs=paths, **asked))[
            0
        ]

    return read


def figures(usage, names=SOLVER, feature="solver"):
    [info] = [each for each in usage.usage if each.feature == feature]
    return {name: getattr(info, name) for name in names}


def period(usage):
    [found] = usage.periods
    return f"{found.since:%F %R}", f"{found.until:%F %R}", len(found.holes)


def test_a_log_alone_gives_what_it_can_tell_and_null_for_the_rest(read):
    usage = read(LOG)
    assert figures(usage) == SOLVER
    unknown = dict.fromkeys(["issued", "hours_full", "idle_seat_hours", "expires"])
    assert figures(usage, unknown) == unknown
    assert figures(usage, ["wait_hours"]) == {"wait_hours": 0.2}
    users = [(each.user, each.seat_hours) for each in usage.usage[0].users]
    assert users == [("ada", 8), ("José Núñez", 2), ("cy", 1)]
    assert (usage.unused, period(usage)) == (
        ["viewer"],
        ("2026-12-30 21:59", "2026-12-31 03:59", 0),
    )
    assert "Asked for, but not served: extra." in usage.notes


@pytest.mark.parametrize(
    "written",
    [
        LOG.replace("\n", "  \r\n"),
        LOG.replace("\n", "\r"),
        "\ufeff" + LOG.rstrip(),
        "\0" * 5000 + LOG,
        LOG.replace("\n 0:", "\n00:"),
        LOG.replace("\n", "\nx " + "y" * 300_000 + "\n", 1),
        gzip.compress(LOG.encode(), mtime=0),
        LOG.partition("\n")[2],
    ],
    ids=["CRLF", "CR", "BOM", "NULs", "zeros", "long line", "gzip", "dated only at its end"],
)
def test_a_log_reads_the_same_however_it_was_saved(read, written):
    usage = read(written)
    assert (figures(usage), period(usage)[:2]) == (SOLVER, ("2026-12-30 21:59", "2026-12-31 03:59"))


@pytest.mark.parametrize(
    "pasted",
    [lambda line: line.replace(" ", "\xa0 "), lambda line: f"\x1b[32m{line}\x1b[0m"],
    ids=["no-break spaces", "colour codes"],
)
def test_no_event_is_lost_from_a_log_that_was_copied_from_a_screen(read, pasted):
    lines = [pasted(line) if "DENIED" in line else line for line in LOG.split("\n")]
    assert figures(read("\n".join(lines))) == SOLVER


def test_rotated_parts_are_put_in_order_and_a_copy_counts_once(read, monkeypatch):
    monkeypatch.setattr(files, "CHUNK_BYTES", 200)
    first, second = LOG[: LOG.index("23:55")], LOG[LOG.index("23:55") :]
    assert figures(read(second, first, second)) == SOLVER


def test_seats_that_were_out_before_the_log_began_count_from_its_start(read):
    usage = read(LOG[LOG.index("23:00") :])
    assert figures(usage) == SOLVER | {"checkouts": 2, "seat_hours": 7}


def test_a_log_with_no_date_is_dated_by_its_file_and_says_so(read):
    usage = read(LOG[LOG.index("22:00") : LOG.index(" 3:59")], modified="2025-06-02 01:02")
    assert period(usage) == ("2025-06-01 22:00", "2025-06-02 01:02", 0)
    assert any("no line with a date" in note for note in usage.notes)


HELD = '9:00:00 (lmgrd) TIMESTAMP 1/4/2026\n9:00:00 (acmed) OUT: "solver" ada@a\n'
HELD += '10:00:00 (other) OUT: "mesher" ada@a\n'
QUEUED = '13:00:00 (acmed) QUEUED: "solver" cy@c\n14:00:00 (acmed) OUT: "solver" cy@c\n'
LATER = '12:00:00 (acmed) OUT: "solver" bo@b\n13:00:00 (acmed) IN: "solver" bo@b\n'


@pytest.mark.parametrize(
    ("between", "peak", "hours", "others"),
    [
        ("", 2, 5, 3),
        ("11:00:00 (acmed) Rereading...\n11:00:01 (acmed) Server started on l for:\n", 2, 5, 3),
        ("11:00:00 (acmed) EXITING DUE TO SIGNAL 15\n", 1, 3, 3),
        ("11:00:00 (lmgrd) acmed exited with status 28 (Communications error)\n", 1, 3, 3),
        ("11:00:00 (lmgrd) EXITING DUE TO SIGNAL 15\n", 1, 3, 1),
        ("11:00:00 (lmgrd) REStarted acmed (internet tcp_port 1 pid 2)\n", 1, 2, 3),
        ("11:00:00 (acmed) Server started on lic01 for:\tsolver\n", 1, 2, 3),
        ("11:00:00 (lmgrd) (@lmgrd-SLOG@) Start-Date: Sun Jan 04 2026 11:00:00 CET\n", 1, 2, 0),
        ("9:00:01 (acmed) the clock was set back\n", 2, 5, 3),
    ],
)  # fmt: skip
def test_a_restart_frees_that_daemons_seats_and_a_reread_does_not(
    read, between, peak, hours, others
):
    usage = read(HELD + between + LATER)
    assert figures(usage, ["peak", "seat_hours"]) == {"peak": peak, "seat_hours": hours}
    assert figures(usage, ["seat_hours"], "mesher") == {"seat_hours": others}


def test_a_restart_in_the_next_file_frees_the_seats_but_not_those_of_another_server(read):
    restart = "11:00:00 (lmgrd) FlexNet Licensing (v11) started on lic (linux) (1/4/2026)\n" + LATER
    assert figures(read(HELD, restart), ["peak"]) == {"peak": 1}
    still_running = HELD + "15:00:00 (lmgrd) TIMESTAMP 1/4/2026\n"
    assert figures(read(still_running, restart), ["peak"]) == {"peak": 2}


def test_a_denial_that_another_server_makes_good_is_not_true(read):
    stamp = "9:00:00 (lmgrd) TIMESTAMP 1/4/2026\n"
    denies = f'{stamp}9:10:00 (acmed) DENIED: "solver" ada@a  {FULL}\n'
    grants = f'{stamp}9:10:01 (acmed) OUT: "solver" ada@a\n'
    assert figures(read(denies, grants), ["true_denials"]) == {"true_denials": 0}
    assert figures(read(denies, grants.replace("@a", "@b")), ["true_denials"]) == {
        "true_denials": 1
    }


def test_a_seat_of_another_feature_in_the_same_second_makes_a_denial_harmless(read):
    log = '9:00:00 (acmed) OUT: "base" ada@a\n' + f'9:00:00 (acmed) DENIED: "solver" ada@a {FULL}\n'
    assert figures(read(log), ["true_denials"]) == {"true_denials": 0}
    assert figures(read(log.replace("base", "solver")), ["true_denials"]) == {"true_denials": 1}


@pytest.mark.parametrize(
    ("seconds", "waited"),
    [
        ([0, 60, 120, 140, 180, 200, 240, 260], 240 + 120),
        ([0, 0, 60, 60, 120, 120, 180, 180], 180),
        ([0, 10, 30, 70, 150, 310], 310),
        (sorted([*range(0, 541, 60), *range(185, 536, 10)]), 540 + 350),
        (sorted([*range(0, 541, 60), *range(181, 540)]), 540 + 358),
    ],
    ids=["two jobs", "two tries each time", "backing off", "a quicker tool", "each second"],
)
def test_jobs_that_retry_on_one_host_are_told_apart_by_their_rhythm(read, seconds, waited):
    lines = (f'9:0{x // 60}:{x % 60:02} (acmed) DENIED: "solver" ada@a {FULL}\n' for x in seconds)
    assert read("".join(lines)).usage[0].wait_hours == round(waited / 3600, 4)


def test_a_storm_of_denials_opens_a_bounded_number_of_waits(read):
    seconds = [0, 60, 120, *[130] * 500]
    lines = (f'9:0{x // 60}:{x % 60:02} (acmed) DENIED: "solver" ada@a {FULL}\n' for x in seconds)
    held = '9:00:00 (acmed) OUT: "solver" bo@b\n'
    assert read(held + "".join(lines)).usage[0].replay.requests == 1 + MAX_RETRYING


def test_the_report_says_where_its_replay_is_in_doubt(read):
    usage = read(LOG)
    assert "half of the truth" in as_text(usage, Wording())
    assert "half of the truth" not in as_text(read(HELD + LATER + QUEUED), Wording())
    # Denied while seats were free, as with a reservation.
    early = '21:59:30 (acmed) OUT: "solver" di@d (9 licenses)\n'
    early += '21:59:40 (acmed) IN: "solver" di@d (9 licenses)\n'
    text = as_text(read(LOG.replace("22:00:00", early + "22:00:00")), Wording())
    assert "solver: the replay does not fit" in text


RLM_DEBUG = """\
12/31 22:00 (acme) Server started on lic02 (hostid: 1) for:
12/31 23:00 (acme) OUT: solver v2.0 by ada@cmp1 Some Words (4 licenses)
12/31 23:30 (acme) DENIED: (1) solver v2.1 to bo@cmp2
12/31 23:30 (acme)         All licenses in use
12/31 23:42 (acme) DENIED: (1) solver v2.1 to bo@cmp2
12/31 23:42 (acme)         All licenses in use
01/01 1:00 (acme) IN: (client exit) solver v2.0 by ada@cmp1 (4 licenses)
"""
RLM_REPORT = """\
RLM Report Log Format 0, version 14.1, authenticated
ISV: acme, RLM version 14.1 BL3
START lic02 12/31/2025 22:00:00
PRODUCT solver 2.0 1 3 0 3 "" "" "" "" "" "" 0 0
PRODUCT solver 2.0 2 1 0 1 "" "" "" "" "" "" 0 0
OUT solver 2.0 1 ada cmp1 "at 10:00" 4 4 0 41 41 3ec "" "" "" 12/31 23:00:00
DENY solver 2.1 bo cmp2 "" 1 -22 1 12/31 23:30
DENY solver 2.1 bo cmp2 "" 1 -22 1 485c 12/31 23:42
IN 2 solver 2.0 ada cmp1 "" 4 0 0 41 01/01 01:00:00
"""
RLM_SMALL = RLM_REPORT.replace('1 ada cmp1 "at 10:00" 4 4 0', 'ada cmp1 "" 4').replace(
    ' 3ec "" "" "" 12/31 23:00:00', " 23:00"
).replace('solver 2.0 ada cmp1 "" 4 0 0 41 01/01 01:00:00', "4 41 01:00")  # fmt: skip


@pytest.mark.parametrize("log", [RLM_DEBUG, RLM_REPORT, RLM_SMALL])
def test_rlm_logs_are_read_across_a_new_year(read, log):
    usage = read(log, modified="2026-01-03")
    expected = {"peak": 4, "checkouts": 1, "seat_hours": 8, "true_denials": 2, "wait_hours": 0.2}
    assert figures(usage, expected) == expected
    assert period(usage) == ("2025-12-31 22:00", "2026-01-01 01:00", 0)


def test_rlm_tells_its_seats_its_last_attempts_and_who_shares_a_seat(read):
    more = (
        'OUT solver 2.0 1 ada cmp1 "" 4 4 0 42 41 3ed "" "" "" 12/31 23:50:00\n'
        'DENY solver 2.1 cy cmp3 "" 1 -22 0 12/31 23:51\n'
        'IN 1 solver 2.0 ada cmp1 "" 4 4 0 42 12/31 23:55:00\nIN 2'
    )
    expected = {
        "issued": 4,
        "peak": 4,
        "checkouts": 2,
        "hours_full": 2,
        "denials": 3,
        "true_denials": 2,
    }
    assert figures(read(RLM_REPORT.replace("IN 2", more)), expected) == expected


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("Users of solver: (Total of 1)\n", "not a FlexNet debug log"),
        (os.urandom(3000), "not a FlexNet debug log"),
        (gzip.compress(LOG.encode())[:-40], "part0.log"),
        ("", "have no lines"),
    ],
    ids=["lmstat", "binary", "cut gzip", "empty"],
)
def test_what_is_no_log_is_an_error_alone_and_a_note_beside_a_log(read, text, said):
    with pytest.raises(BwhyError, match=said):
        read(text)
    usage = read(text, LOG)
    assert figures(usage) == SOLVER
    assert not text or any(said in note for note in usage.notes)


def test_lines_that_are_not_understood_are_told(read):
    usage = read(LOG + " 4:00:00 (acmed) OUT: garbled\n 4:00:00 (lmgrd) TIMESTAMP 31/12/2026\n")
    assert any("not counted: 2" in note for note in usage.notes)


def test_a_date_far_ahead_is_not_believed(read):
    lines = LOG.splitlines(keepends=True)
    usage = read("".join([*lines[:5], "22:30:00 (lmgrd) TIMESTAMP 1/1/2099\n", *lines[5:]]))
    assert (figures(usage), period(usage)) == (SOLVER, period(read(LOG)))
    wrong = RLM_REPORT.replace("IN 2", "01/01/2099 00:00\nIN 2")
    assert period(read(wrong)) == period(read(RLM_REPORT))


def test_logs_that_were_joined_newest_first_are_told(read):
    assert any("out of order by hours: 2" in note for note in read(LOG + HELD).notes)


def test_a_fifo_is_not_opened(tmp_path):
    os.mkfifo(tmp_path / "log")
    done = run_bwhy("licenses", "--usage", "--log", tmp_path / "log")
    assert (done.returncode, "Not a regular file" in done.stderr) == (1, True)


def test_names_stay_text_in_csv_and_on_the_page(tmp_path):
    names = ["=HYPERLINK(1)", "1E5", "<b>x</b>", "86295ACD_F"]
    lines = [f'9:00:00 (acmed) OUT: "{name}" +cmd,a@pc\n' for name in names]
    (log := tmp_path / "log").write_text("".join(lines) + "10:00:00 (lmgrd) TIMESTAMP 1/4/2026\n")
    done = run_bwhy("licenses", "--usage", "--log", log, "--csv", "--html", tmp_path / "page")
    rows = list(csv.DictReader(io.StringIO(done.stdout)))
    assert {row["feature"] for row in rows} == {"'=HYPERLINK(1)", "'1E5", *names[2:]}
    assert {(row["users"], row["issued"], row["peak"]) for row in rows} == {
        ("'+cmd,a=1.0", "", "1")
    }
    assert "<b>x" not in (tmp_path / "page").read_text()
    assert "cover 2026-01-04 09:00 to 2026-01-04 10:00" in done.stderr
    printed = run_bwhy("licenses", "--usage", "--log", log, "--json").stdout
    assert {json.loads(line)["feature"] for line in printed.splitlines()} == set(names)


@pytest.mark.parametrize("line", ["--days 3", "--usage --mine", "--usage --csv --json"])
def test_options_that_do_not_go_together_are_refused(line):
    assert run_bwhy("licenses", *line.split()).returncode == 2


def test_each_hour_has_its_own_peak(tmp_path):
    (log := tmp_path / "log").write_text(LOG)
    _, use = anyio.run(license_usage, Service(Settings(), Wording()), Asked(logs=[log]))
    assert list(use.peaks["solver"].values()) == [[0] * 22 + [4, 5], [5, 2] + [0] * 22]
