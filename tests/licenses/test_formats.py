"""lmstat and rlmstat, on small samples of our own."""

from collections import Counter
from datetime import date

from hypothesis import given
from hypothesis import strategies as st

from bwhy_tools.licenses.flexnet import parse_lmstat
from bwhy_tools.licenses.rlm import parse_rlmstat
from bwhy_tools.licenses.servers import license_variables, servers_in

LMSTAT = """\
License server status: 1717@a,1717@b,1717@c
a: license server UP (MASTER) v11.16
c: Cannot connect to license server system. (-15,570:115 "Operation now in progress")

Vendor daemon status (on a):

   one: UP v11.16
Users of mesh/3.x:  (Total of 30 licenses issued;  Total of 26 licenses in use)

  "mesh/3.x" v1.0, vendor: one, expiry: 1-jan-2020
  vendor_string: UP TO 4 (-1,2)
    ada h1 /dev/pts/1 (v1.0) (a/1717 101), start Mon 3/8 9:05, 4 licenses  (linger: 1 / 2)
    8 RESERVATIONs for GROUP rf (a/1717)
"mesh/3.x" v2.0, vendor: one, expiry: 30-jun-2027
    ada h1 /dev/pts/2 tok=x (v2.0) (a/1717 102), start Mon 3/8 10:05, 12 licenses, PID: 77
    Mary Ann Lee pc_7 ;) (v"!( (v2.0) (a/1717 103), start Tue 3/9 0:00
    bo h2 (v2.0) (a/1717 104), start Tue 3/9 1:00
    cy h3 h3 2.0 (v2.0) (a/1717 105) queued for 10 licenses
Users of SERIAL:  (Uncounted, node-locked)
Users of old:  (Error: 2 licenses, unsupported by licensed server)
   two: The desired vendor daemon is down. (-97,121)
Users of view: Cannot get users of view: No such feature exists. (-5,222)
"""


def test_pools_reservations_waiters_and_odd_holders():
    mesh = parse_lmstat(LMSTAT, "1717@a").features[0]
    assert (mesh.name, mesh.issued, mesh.in_use, mesh.free) == ("mesh/3.x", 30, 26, 4)
    assert [seat[:3] for seat in mesh.holders()] == [
        ("ada", "h1", 16),
        ("Mary Ann Lee", "pc_7", 1),
        ("bo", "h2", 1),
    ]
    assert [seat[:3] for seat in mesh.waiters] == [("cy", "h3", 10)]
    assert (mesh.reserved, mesh.checkouts[1].pid, mesh.last_day) == (8, 77, date(2027, 6, 30))


def test_a_triad_with_one_host_down_works_and_a_dead_daemon_is_named():
    status = parse_lmstat(LMSTAT, "1717@a")
    assert status.answered
    assert (list(status.hosts_down), list(status.daemons_down)) == (["c"], ["two"])


def test_uncounted_and_unserved_features_have_no_figures():
    _, serial, old, view = parse_lmstat(LMSTAT, "1717@a").features
    assert (serial.issued, serial.free, serial.problem) == (None, None, None)
    assert (old.issued, old.problem) == (None, "Error: 2 licenses, unsupported by licensed server")
    assert (view.vendor, view.full) == ("two", False)


def test_double_spacing_and_crlf_change_nothing():
    assert parse_lmstat(LMSTAT.replace("\n", "\r\n\r\n"), "x") == parse_lmstat(LMSTAT, "x")


names = st.from_regex(r"[a-z][a-z0-9._-]{0,8}", fullmatch=True)
displays = st.text(st.characters(min_codepoint=33, max_codepoint=126), max_size=20)
seats = st.lists(st.tuples(names, names, displays, st.integers(1, 99), st.booleans()), max_size=20)


@given(seats, st.text(max_size=60))
def test_every_seat_is_counted_whatever_the_display_and_the_lines_between(seats, noise):
    lines = ["Users of f:  (Total of 9 licenses issued;  Total of 9 licenses in use)"]
    held = Counter()
    for user, host, display, count, waits in seats:
        end = (
            f" queued for {count} licenses" if waits else f", start Mon 1/1 0:00, {count} licenses"
        )
        lines += [f"    {user} {host} {display} (v1) (s/27000 1){end}", noise]
        held[user, host] += 0 if waits else count
    [feature] = parse_lmstat("\n".join(lines), "x").features
    assert {(seat.user, seat.host): seat.seats for seat in feature.holders()} == +held
    assert len(feature.waiters) == sum(seat[-1] for seat in seats)


RLMSTAT = """\
rlmutil v15.1
    rlm status on lic02 (port 5053), up 9d
    Name           Port Running Restarts
    acme           6001   Yes      0
    other             0   No       3
    acme license pool status on lic02 (port 6001)
    solver v3.0
        count: 10, # reservations: 2, inuse: 7, exp: 31-jan-2027
    solver v4.0, pool: 2
        count: 5, # res: 0, inuse: 0, exp: permanent
    solver v3.0: ada@h1 3/0 at 11/01 09:01  (handle: 15a)
    solver v3.0: ada@h1 4/0 at 11/02 09:01  (handle: 15b)
"""


@given(st.text(max_size=60), st.integers(0, 12))
def test_rlm_pools_and_holders_are_summed_around_any_odd_line(noise, position):
    lines = RLMSTAT.split("\n")
    lines.insert(position, "? " + noise.replace("\n", " "))
    status = parse_rlmstat("\n".join(lines), "5053@lic02")
    [solver] = status.features
    assert (solver.issued, solver.in_use, solver.reserved, solver.vendor) == (15, 7, 2, "acme")
    assert [seat[:3] for seat in solver.holders()] == [("ada", "h1", 7)]
    assert (solver.last_day, list(status.daemons_down)) == (None, ["other"])


def test_rlm_failure_is_not_its_last_line():
    status = parse_rlmstat('rlmutil v15.1\nError connecting to "rlm" server\n\nNo error\n', "x")
    assert (status.answered, status.error) == (False, 'Error connecting to "rlm" server')


def test_servers_come_from_the_usual_variables_and_nothing_else_does():
    env = {
        "LM_LICENSE_FILE": "1@a,1@b,1@c:/eda/x.lic:2@d;$(reboot):-c",
        "ACME_LICENSE_FILE": "@e",
        "acme_LICENSE": "5053@f",
        "PLUGIN_LICENSE": "SECRET-KEY-1234",
        "TOKEN": "1@a",
    }
    assert [tuple(server) for server in servers_in(env)] == [
        ("flexnet", "@e"),
        ("rlm", "5053@f"),
        ("flexnet", "1@a,1@b,1@c"),
        ("flexnet", "/eda/x.lic"),
        ("flexnet", "2@d"),
    ]
    assert list(license_variables(env)) == ["LM_LICENSE_FILE", "ACME_LICENSE_FILE", "acme_LICENSE"]
