"""What users stored with a release opens whole."""

import hashlib
import json

import anyio
import pytest

from bwhy_tools.base.settings_files import load_settings
from release.compare import changed_types, changed_values
from release.releases import each_entry, each_release, recorded, stored
from release.stage import over_http, request
from release.views import history_rows, loaded_settings
from support.cases import CASES, load_case
from support.incident import diagnose

pytestmark = pytest.mark.xdist_group("release")


@each_entry("readings", "line")
def test_runs_audit_entries_menus_and_tokens_are_read_with_the_same_values(release, line, stage):
    old = {"exit": 0, "json": recorded(release, "readings")[line]}
    assert list(changed_values(old, stage.run(line))) == []


@each_release
def test_files_are_found_in_the_old_default_places(release, stage):
    stage.move_to_default_places()
    readings = recorded(release, "readings")
    for line in ("history 30 --json", "audit --json", "approve --json", "token list --json"):
        assert list(changed_values(readings[line], stage.run(line)["json"], line)) == []


@each_entry("picks", "pick")
def test_an_old_menu_runs_what_it_ran_or_is_refused_and_a_used_one_stays_used(release, pick, stage):
    log = stage.stored / "state/audit.jsonl"
    before = log.read_bytes()
    # The first release's menus do not say what each step should bring about.
    refused = {"exit": 1, "ran": []}
    expected = refused if release == "3ff7a0f" else recorded(release, "picks")[pick]
    assert stage.approve(*pick.split()) == expected, stage.stderr
    assert log.read_bytes().startswith(before)
    assert log.read_bytes() != before


@each_release
def test_old_tokens_keep_their_user_and_role_on_the_old_routes(release, stage):
    routes = recorded(release, "routes")
    with stage.serving_http() as address:
        assert list(changed_values(routes, {each: request(address, each) for each in routes})) == []
        for token, old in recorded(release, "token_calls").items():
            new = anyio.run(over_http, address, token, old)["results"]
            for call in old:
                assert new[call]["is_error"] == old[call]["is_error"], call
                assert list(changed_types([old[call]], [new[call]], call)) == []


@each_release
def test_a_shared_server_lists_every_old_menu_or_the_latest(release, stage):
    token, old = next(iter(recorded(release, "token_calls").items()))
    calls = ["list_menus", 'list_menus {"limit": 20}', 'list_menus {"limit": 2}']
    with stage.serving_http() as address:
        usual, whole, latest = anyio.run(over_http, address, token, calls)["results"].values()
    assert list(changed_values(old["list_menus"], usual)) == []
    assert len(whole["json"]["menus"]) == whole["json"]["total"]
    assert latest["json"] == whole["json"] | {"menus": whole["json"]["menus"][-2:]}


@each_release
def test_watch_adds_to_the_old_history_and_posts_its_unsent_alerts(release, stage):
    old = history_rows(stored(release) / "history.db")
    assert all(old.values()), "each table must have rows to lose"
    assert stage.run("watch --once")["exit"] == 0, stage.stderr
    new = history_rows(stage.stored / "history.db")

    assert len(new["samples"]) == len(old["samples"]) + 1
    unsent = [json.loads(row["event"]) for row in old.pop("outbox")]
    groups = {(each["cause"], each["subject"]) for each in unsent}
    assert [a for a in stage.webhook.alerts if (a["cause"], a["subject"]) in groups] == unsent
    # A sample renews these in a run or a wait that is still going on.
    renewed = {"last_seen", "measured_at", "run_seconds", "cpu_seconds", "still_since"}
    for table in old.keys() - {"sqlite_sequence"}:
        for row in old[table]:
            is_open = row.get("is_open") or row.get("ended_at", 0) is None
            kept = {key: row[key] for key in row.keys() - (renewed if is_open else set())}
            assert any(kept.items() <= each.items() for each in new[table]), (table, row)
    assert len(new["runs"]) == len(old["runs"])


@each_release
def test_each_setting_keeps_its_default_its_value_and_its_variable(release):
    new = loaded_settings(load_settings, stored(release))
    assert list(changed_values(recorded(release, "settings"), new)) == []


@each_release
@pytest.mark.parametrize(("language", "ours"), [("en", "license portal"), ("zh", "许可证门户")])
def test_a_capture_replays_with_the_sites_messages_and_texts(release, stage, language, ours):
    [old] = recorded(release, "commands")["--replay stored/capture.json --json"]["json"]
    [new] = stage.run(f"--replay stored/capture.json --lang {language} --json")["json"]
    facts = {key: old[key] for key in ("job", "cause", "confidence", "license", "details")}
    assert list(changed_values(facts, new)) == []
    assert ours in new["fix"]
    assert any("ticket Solver_Pro parked" in each["text"] for each in new["evidence"])
    assert stage.cluster.calls() == []


@each_release
def test_released_cases_are_unchanged_and_keep_their_cause(release):
    old = recorded(release, "cases")
    new = {
        name: {
            "sha256": hashlib.sha256((CASES / name).read_bytes()).hexdigest(),
            "cause": diagnose(load_case(name.removesuffix(".json"))).cause,
        }
        for name in old
    }
    assert list(changed_values(old, new)) == []
