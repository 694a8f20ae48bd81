"""The Prometheus figures: in the file of `bwhy watch`, at /metrics, and in the alert rules."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import anyio
import httpx2
import pytest
from prometheus_client.parser import text_string_to_metric_families

from bwhy_tools.base.settings_files import load_settings
from bwhy_tools.service.metrics import RecentMetrics
from farm import SERVER, Farm, demo_farm
from support.cluster import BWHY
from support.http_server import serving
from support.incident import Incident, feature, lmstat

MONITORING = Path(__file__).parents[2] / "monitoring"
LMSTAT = f"lmstat -a -c {SERVER}"
PROMTOOL = shutil.which("promtool")
needs_promtool = pytest.mark.skipif(not PROMTOOL, reason="no promtool: install Debian's prometheus")


def on(farm):
    return Incident(now=farm.now).on(farm)


def text_of(incident, **settings):
    return anyio.run(RecentMetrics(incident.service(**settings)).text)


def parsed(text):
    """By name without its prefix, then by the value of the first label."""
    return {
        family.name.removeprefix("bwhy_"): {
            next(iter(each.labels.values()), None): each.value for each in family.samples
        }
        for family in text_string_to_metric_families(text)
    }


def figures(incident, **settings):
    return parsed(text_of(incident, **settings))


def scrape(url, token, **headers):
    headers |= {"Authorization": f"Bearer {token}"} if token else {}
    page = url.replace("/mcp", "/metrics")
    return httpx2.get(page, headers=headers, trust_env=False, timeout=90)


def one_waiter(farm):
    farm.running(1, "al", "cmp1", hours=2, slots=4)
    return farm.feature("Solver", 1, 1, [farm.holder("bo ws1")], ["al cmp1"])


def test_stuck_jobs_waste_and_seats_are_counted():
    found = figures(on(one_waiter(Farm())))
    assert {cause: jobs for cause, jobs in found["stuck_jobs"].items() if jobs} == {
        "license-wait": 1
    }
    assert found["stuck_jobs"]["host-overload"] == 0
    assert found["wasted_slot_seconds"]["license-wait"] == 4 * 2 * 3600
    seats = [found[f"license_{name}"] for name in ("seats", "seats_in_use", "queued_requests")]
    assert seats == [{"Solver": 1}] * 3
    assert set(found["source_up"].values()) == {1}
    assert found["license_server_up"] == {SERVER: 1}


def test_every_group_counts_and_no_label_names_a_user_job_or_host():
    farm = Farm()
    for number in range(80):
        farm.running(7000 + number, f"user{number}", f"cmp{number}").host(f"cmp{number}", -1)
    text = text_of(on(farm))
    assert parsed(text)["stuck_jobs"]["host-unreachable"] == 80
    assert not re.search(r'="(user\d|cmp\d|70\d\d)', text)


def test_a_scheduler_that_does_not_answer_gives_no_job_figures_but_still_the_seats():
    incident = on(one_waiter(Farm()))
    for command in ("bjobs -UF -u all", "bjobs -w -u all"):
        incident.answer(command, "", exit=255, stderr="batch system daemon not responding")
    found = figures(incident)
    assert found["source_up"] == {"jobs": 0, "licenses": 1}
    assert found.keys().isdisjoint(["stuck_jobs", "wasted_slot_seconds", "unfinished_jobs"])
    assert found["license_seats"] == {"Solver": 1}


def test_half_a_list_of_jobs_gives_what_was_seen_and_no_zero():
    farm = one_waiter(Farm())
    incident = on(farm).answer("bjobs -UF -u all", farm.records["1"], exit=255, stderr="Reset")
    found = figures(incident)
    assert (found["stuck_jobs"], found["source_up"]["jobs"]) == ({"license-wait": 1}, 0)


def test_unread_hosts_leave_out_only_the_causes_that_need_them():
    found = figures(on(one_waiter(Farm())).without("lsload", "bhosts"))
    assert found["source_up"]["hosts"] == 0
    assert ("host-overload" in found["stuck_jobs"], found["stuck_jobs"]["pend-held"]) == (False, 0)


@pytest.mark.parametrize(
    ("said", "code", "is_up"),
    [
        ("", None, None),
        (lmstat(feature("Solver", 1, ["bo ws1"])) + "Killed", 137, None),
        (
            "Error getting status: Cannot connect to license server system. (-15,570)",
            1,
            {SERVER: 0},
        ),
        (lmstat(daemon="DOWN (-97,121)"), 0, {SERVER: 0}),
    ],
    ids=["times out", "breaks off", "is down", "has a dead daemon"],
)
def test_an_unread_license_server_gives_no_seats_and_is_down_only_if_seen_so(said, code, is_up):
    found = figures(on(Farm().running(1, "al", "cmp1", idle=1)).answer(LMSTAT, said, exit=code))
    assert found.keys().isdisjoint(["license_seats", "license_queued_requests"])
    assert (found.get("license_server_up"), found["source_up"]["licenses"]) == (is_up, 0)
    assert "license-wait" not in found["stuck_jobs"]


def test_a_missing_lmstat_is_no_server_that_is_down():
    found = figures(on(one_waiter(Farm())).without("lmstat"))
    assert ("license_server_up" in found, found["source_up"]["licenses"]) == (False, 0)


def test_a_feature_that_its_server_cannot_serve_has_no_figures():
    said = lmstat("Users of Solver:  (Error: 4 licenses, unsupported by licensed server)\n")
    found = figures(on(one_waiter(Farm())).answer(LMSTAT, said))
    assert found.keys().isdisjoint(["license_seats", "license_queued_requests"])
    assert found["license_server_up"] == {SERVER: 1}


def test_rlm_gives_seats_and_no_queue():
    said = "rlm status on lic02\nmesh v3\ncount: 5, # res: 0, inuse: 5, exp: permanent\n"
    incident = on(one_waiter(Farm())).answer("rlmstat -a -c 5053@lic02", said)
    incident.env["acme_LICENSE"] = "5053@lic02"
    found = figures(incident)
    assert found["license_seats_in_use"] == {"Solver": 1, "mesh": 5}
    assert found["license_queued_requests"] == {"Solver": 1}


def test_a_history_that_cannot_be_read_leaves_out_the_causes_of_idle_jobs(cluster, farm, tmp_path):
    one_waiter(farm)
    (tmp_path / "history.db").write_text("not a database")
    cluster.variables["BWHY_HISTORY_FILE"] = str(tmp_path / "history.db")
    [operator] = cluster.json("token", "issue", "ops", "--role", "operator")
    with serving(cluster.install()) as url:
        found = parsed(scrape(url, operator["token"]).text)
    assert (found["source_up"]["history"], found["stuck_jobs"]["pend-held"]) == (0, 0)
    assert ("io-hang" in found["stuck_jobs"], found["stuck_jobs"]["license-wait"]) == (False, 1)


def test_a_site_without_license_servers_has_no_source_that_is_down():
    incident = on(Farm().running(1, "al", "cmp1", idle=1))
    incident.env = {}
    assert set(figures(incident)["source_up"].values()) == {1}


def test_the_most_wanted_features_are_kept_and_the_rest_are_counted():
    farm = Farm()
    for number in range(5):
        farm.feature(f"Idle{number}", 4, 0, [])
    farm.feature("Used", 4, 1, [farm.holder("bo ws1")])
    found = figures(on(one_waiter(farm)), metrics_features=2)
    assert found["license_seats"] == {"Solver": 1, "Used": 4}
    assert found["license_features_omitted"] == {None: 5}


def test_watch_replaces_a_file_that_others_can_read_also_when_it_fails(cluster, farm, tmp_path):
    path = tmp_path / "textfile" / "bwhy.prom"
    path.parent.mkdir()
    cluster.variables["BWHY_METRICS_FILE"] = str(path)
    one_waiter(farm)
    cluster.json("watch", "--once")
    assert len(cluster.calls("lmstat")) == 1
    with path.open() as reader:
        environment = cluster.install()
        cluster.program("bjobs", "#!/bin/sh\necho 'daemon not responding' >&2; exit 255")
        argv = [*BWHY, "watch", "--once"]
        done = subprocess.run(argv, env=environment, umask=0o077, capture_output=True)
        # Whoever had the old file open still reads all of it.
        assert parsed(reader.read())["stuck_jobs"]["license-wait"] == 1
    found = parsed(path.read_text())
    assert (done.returncode, found["source_up"]["jobs"], "stuck_jobs" in found) == (1, 0, False)
    assert (path.stat().st_mode & 0o777, list(path.parent.iterdir())) == (0o644, [path])


def test_a_file_that_cannot_be_written_is_said_and_the_sample_is_kept(cluster, farm, tmp_path):
    cluster.variables["BWHY_METRICS_FILE"] = str(tmp_path / "missing" / "bwhy.prom")
    one_waiter(farm)
    [sample] = cluster.json("watch", "--once")
    assert "bwhy.prom" in sample["gaps"][-1]
    assert cluster.json("history", "-u", "al")[0]["job"] == "1"


@pytest.mark.parametrize("name", ["metrics_file", "failure_kinds", "progress_counters"])
def test_a_relative_path_starts_at_the_settings_file(private_home, name):
    (private_home / "site.toml").write_text(f'{name} = "ours"')
    assert str(private_home / "ours") in str(getattr(load_settings(), name))


def test_scrapes_need_the_right_token_share_one_sweep_and_change_nothing(cluster, farm):
    # A sweep would look inside this idle holder, and make a menu for it.
    farm.running(1, "al", "cmp1").running(2, "bo", "cmp2", hours=9)
    farm.feature("Solver", 1, 1, [farm.holder("bo cmp2", 8)], ["al cmp1"])
    cluster.variables |= {
        "BWHY_METRICS_READERS": "prometheus",
        "BWHY_METRICS_SECONDS": "3600",
        "BWHY_CACHE_SECONDS": "0",
        "BWHY_SERVER_ACTIONS": "true",
    }
    user, reader, operator = (
        cluster.json("token", "issue", *who)[0]["token"]
        for who in (["al"], ["prometheus"], ["ops", "--role", "operator"])
    )
    with serving(cluster.install()) as url:
        refused = [scrape(url, each).status_code for each in (None, "bwhy_x", user)]
        assert refused == [401, 401, 403]
        assert scrape(url, reader, Host="elsewhere.example").status_code == 421
        assert cluster.calls("bjobs") == []
        first = scrape(url, reader)
        calls = cluster.calls()
        assert (scrape(url, operator).text, cluster.calls()) == (first.text, calls)
        cluster.run("token", "revoke", "prometheus")
        assert scrape(url, reader).status_code == 401
    assert first.headers["Content-Type"].startswith("text/plain; version=0.0.4")
    assert parsed(first.text)["stuck_jobs"]["license-wait"] == 1
    assert cluster.calls("bsub", "lsrun", "bpeek") == []
    assert {each.name for each in (cluster.home / ".local/state/bwhy").iterdir()} == {"tokens"}


@pytest.mark.parametrize("command", ["1", "jobs", "sweep"])
def test_ordinary_commands_import_nothing_of_metrics_or_mail(cluster, farm, command):
    one_waiter(farm)
    argv = [sys.executable, "-X", "importtime", "-m", "bwhy_agent", command]
    done = subprocess.run(argv, env=cluster.install(), capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "bwhy_tools.base.settings" in imported
    assert imported.isdisjoint(["prometheus_client", "smtplib", "httpx2"])


def test_the_rules_and_the_page_name_the_metrics_that_there_are():
    farm = demo_farm()
    farm.features["StarRC"] = farm.features["StarRC"].replace("permanent", "30-jun-2030")
    names = {f"bwhy_{name}" for name in figures(on(farm))}
    page = (MONITORING.parent / "docs" / "monitoring.md").read_text(encoding="utf-8")
    assert set(re.findall(r"\bbwhy_\w+", (MONITORING / "alerts.yml").read_text())) <= names
    assert set(re.findall(r"^\| `(bwhy_\w+)", page, re.MULTILINE)) == names


@needs_promtool
@pytest.mark.parametrize(
    "arguments", ["check metrics", "check rules alerts.yml", "test rules alerts_test.yml"]
)
def test_promtool_agrees(arguments):
    text = text_of(on(demo_farm().feature('Odd"\\名', 2, 0, [])))
    assert "名" in text
    argv = [PROMTOOL, *arguments.split()]
    done = subprocess.run(argv, input=text.encode(), cwd=MONITORING, capture_output=True)
    assert done.returncode == 0, (done.stdout + done.stderr).decode()
