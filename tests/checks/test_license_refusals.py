"""Why a job was refused, by the server's own log and its options file."""

import json
from functools import partial

import anyio
import pytest

from bwhy_tools.base.progress import no_progress
from bwhy_tools.service.anonymize import anonymized
from bwhy_tools.service.capture import capture
from bwhy_tools.service.readiness import site_readiness
from support.incident import SERVER, Incident, diagnose, feature
from support.refusals import (
    COMPLAINT,
    EXCLUDED,
    FULL,
    NOT_INCLUDED,
    OVER_MAX,
    TEAM,
    TOO_NEW,
    denied,
    ended,
    granted,
    said,
    seats,
    with_server_files,
)


@pytest.fixture
def site(tmp_path):
    return partial(with_server_files, tmp_path)


def test_a_tool_that_retries_in_silence_shows_by_its_denials(site):
    assert seats(2).diagnose().cause == "undetermined"
    found = site(seats(2), denied()).diagnosis()
    assert (found.cause, found.confidence) == ("license-wait", "confirmed")
    assert "4 times since 03-10 11:56, about every 1 min 0 s" in found.evidence[0].text
    assert f'11:59:50 (acmed) DENIED: "Solver" ada@cmp1 {FULL}' in found.evidence[0].text
    assert found.evidence[0].source.endswith("lmgrd.log")


@pytest.mark.parametrize(
    "events",
    [
        denied(who="bo@cmp1"),
        denied(who="ada@cmp10"),
        denied(who="nada@cmp1"),
        denied(ago=(3900, 3800, 3700)),
        denied(ago=(900, 840)) + granted(800),
        denied(ago=(20,)) + granted(18, "Solver_Lite"),
        denied(ago=(-7200, -7260)),
    ],
    ids=["user", "host", "longer name", "before it", "history", "fell back", "zone"],
)
def test_denials_that_do_not_stop_this_job_are_no_wait(site, events):
    assert site(seats(2), events).diagnosis().cause != "license-wait"


def test_a_job_that_computes_is_not_held_up_by_denials(site):
    incident = seats(2, cpu=3500).process("R", "-", cpu=(3500, 3531))
    assert site(incident, denied()).diagnosis().cause == "healthy"


def test_the_servers_zone_can_be_set(site):
    events = denied(ago=[each - 3600 for each in (130, 70, 10)])
    assert "license_log_zone" in str(site(seats(2), events).diagnosis().gaps)
    assert site(seats(2), events, license_log_zone="Asia/Tokyo").diagnosis().cause == "license-wait"


def test_denials_that_stopped_or_may_be_a_neighbours_are_not_confirmed(site):
    assert site(seats(2), denied(ago=(3000, 2940))).diagnosis().confidence == "possible"
    found = site(seats(2, ["ada cmp1", "bo ws1"]).neighbours(8), denied()).diagnosis()
    assert (found.confidence, "may be those of: 8" in said(found)) == ("possible", True)


def test_a_complaint_in_the_jobs_log_is_history_once_the_server_logs_a_checkout(site):
    incident = seats(2).output(COMPLAINT)
    assert incident.diagnose().cause == "license-wait"
    found = site(incident, denied(ago=(900, 840)) + granted(800)).diagnosis()
    assert (found.cause, "is history" in str(found.ruled_out)) == ("undetermined", True)


@pytest.mark.parametrize(
    ("rules", "line", "whom"),
    [
        ("MAX 2 Solver GROUP analog", 3, "the group analog"),
        ("max 2 Solver user_group analog", 3, "the group analog"),
        ("MAX 9 Solver USER ada\nMAX 2 Solver GROUP analog", 4, "the group analog"),
        ("MAX 0 Other USER ada\nMAX 2 Solver GROUP analog", 4, "the group analog"),
        ("MAX 2 Solver GROUP ALL_GROUPS\nMAX 9 Solver GROUP analog", 3, "the group analog"),
        ("HOST_GROUP all ws* cmp1.example.com\nMAX 2 Solver HOST_GROUP all", 4, "the hosts of all"),
        ("GROUPCASEINSENSITIVE ON\nGROUP up ADA BO CY\nMAX 2 Solver GROUP up", 5, "the group up"),
    ],
)  # fmt: skip
@pytest.mark.parametrize("is_logged", [True, False])
def test_the_cap_that_binds_is_quoted_and_the_advice_follows(site, rules, line, whom, is_logged):
    incident = seats(7, ["bo ws1", "cy ws2", "di pc3"]).output(COMPLAINT)
    found = site(incident, denied(OVER_MAX) * is_logged, TEAM + rules).diagnosis()
    assert (
        f"Seats are free (4), but line {line} of the options file caps {whom} at 2" in found.summary
    )
    assert f"Line {line} of the options file: {(TEAM + rules).splitlines()[line - 1]}" in said(
        found
    )
    assert "More free seats would not help" in found.fix
    assert found.actions[1].message.startswith("Hello bo, cy: my job 7")


@pytest.mark.parametrize(
    "rules",
    [
        "MAX 3 Solver GROUP analog",
        "# MAX 2 Solver GROUP analog",
        "MAX 2 Solver USER bo\nEXCLUDE Solver USER Ada\nEXCLUDE Other USER ada",
        "MAX 5 Solver USER ada\nMAX 0 Solver USER ALL_USERS",
        "INCLUDE Solver USER bo\nINCLUDE Solver GROUP analog",
        "INCLUDE Solver USER bo\nINCLUDE Solver PROJECT lyra",
        "INCLUDE Solver GROUP defined_elsewhere",
        'INCLUDE "Solver asset_info=1" USER bo\nEXCLUDE Solver:SIGN=12 USER ada',
    ],
)
def test_a_rule_that_may_not_bind_is_not_blamed(site, rules):
    found = site(seats().output(COMPLAINT), options=TEAM + rules).diagnosis()
    assert (found.cause, "options file" in found.summary + said(found)) == ("license-wait", False)


@pytest.mark.parametrize(
    ("why", "rules", "words"),
    [
        (EXCLUDED, "INCLUDE Solver USER ada\nEXCLUDE Solver HOST cmp1", "shuts out the host cmp1"),
        (EXCLUDED, "EXCLUDEALL USER ada", "Line 1 of the options file shuts out the user ada"),
        (NOT_INCLUDED, "INCLUDE Solver PROJECT lyra", "admits only the project lyra"),
        (NOT_INCLUDED, None, "does not have this user or host on its INCLUDE list"),
        (EXCLUDED, "MAX 0 Solver USER ada", "has this user or host on an EXCLUDE list"),
        (TOO_NEW, None, "expired or not served"),
    ],
)  # fmt: skip
def test_whoever_is_shut_out_is_not_told_to_wait(site, why, rules, words):
    found = site(seats(), denied(why), rules).diagnosis()
    assert words in found.summary
    assert [each.kind for each in found.actions][:1] == ["ask-admin"]


def test_another_vendors_options_do_not_apply(site, tmp_path):
    (other := tmp_path / "otherd.opt").write_text("INCLUDEALL USER bo\n")
    found = site(seats().output(COMPLAINT), license_options=[other]).diagnosis()
    assert "options file" not in found.summary


def test_seats_that_are_reserved_for_others_are_named(site):
    listing = feature("Solver", 3, ["bo ws1"]).replace("1 licenses in use", "3 licenses in use")
    incident = Incident().licenses(listing + "    2 RESERVATIONs for GROUP rf (lic01/27000)\n")
    rules = "RESERVE 1 Solver USER bo\nGROUP rf di\nRESERVE 2 Solver GROUP rf"
    assert "line 3 of the options file keeps 2 for the group rf" in (
        site(incident, denied(), rules).diagnosis().summary
    )


@pytest.mark.parametrize("output", ["", "Error: failed to check out license Solver\n"])
def test_a_job_that_ended_at_a_denial_is_told_the_rule_and_not_to_run_again(site, output):
    found = site(ended(output), denied(EXCLUDED, [602]), "EXCLUDE Solver USER ada").diagnosis()
    assert (found.cause, found.kind, found.rerun) == (
        "exit-license",
        "license-forbidden",
        "after-change",
    )
    assert "Line 1 of the options file shuts out the user ada" in found.summary


@pytest.mark.parametrize(
    ("output", "ago"), [("", 3000), ("", 60), ("ERROR: tb.v:9: mismatch\n", 602)]
)
def test_a_denial_at_another_time_or_beside_its_own_error_is_not_the_cause(site, output, ago):
    assert site(ended(output), denied(ago=[ago])).diagnosis().cause != "exit-license"


def test_files_that_cannot_be_read_are_gaps_also_in_check(site, tmp_path):
    (tmp_path / "notes.log").write_text("no log\n")
    logs = [tmp_path / "gone.log", tmp_path / "notes.log"]
    service = site(seats(), options="MAX two Solver USER ada", license_logs=logs)
    [item] = [x for x in anyio.run(site_readiness, service) if x.name == "license files"]
    for told in (str(service.diagnosis().gaps), item.detail):
        assert all(x in told for x in ("No such file", "not a FlexNet debug log", "that binds: 1"))


def test_a_recording_keeps_the_refusal_and_its_anonymous_copy_names_nobody(site):
    rules = "# asked for by zacharias\nGROUP rfteam ada bo cy quentin\nMAX 2 Solver GROUP rfteam"
    service = site(seats(), denied(OVER_MAX) + denied(who="wilhelmina@pc"), rules)
    recording = anyio.run(capture, service, "7", no_progress)
    assert "caps the group rfteam at 2" in diagnose(recording.model_dump()).summary
    copy = anyio.run(anonymized, service, recording, None).recording.model_dump(mode="json")
    assert "caps the group" in diagnose(copy).summary
    assert not [
        x for x in ("zacharias", "rfteam", "quentin", "wilhelmina") if x in json.dumps(copy)
    ]


@pytest.mark.parametrize(
    ("expiry", "limit", "words"),
    [
        (
            "11-mar-2027",
            4320,
            "expires after 2027-03-11, and its run limit lets it run until 03-13",
        ),
        ("10-mar-2027", 120, "The last day of its license Solver is 2027-03-10"),
        ("11-mar-2027", 120, None),
        ("permanent", 4320, None),
    ],
)
def test_a_job_that_would_outlast_its_license_is_warned(expiry, limit, words):
    incident = Incident(cpu=3500, more=f"\n RUNLIMIT\n {limit}.0 min of cmp1\n")
    found = incident.licenses(feature("Solver", 2, ["ada cmp1"], expiry=expiry)).diagnose()
    assert words in said(found) if words else "license Solver" not in said(found)


def test_an_unused_feature_gets_its_expiry_from_the_license_lines(site):
    unused = "Users of Solver:  (Total of 2 licenses issued;  Total of 0 licenses in use)\n"
    incident = Incident().licenses(unused)
    incident.answer(f"lmstat -i -c {SERVER}", "Solver  1.0  2  acmed  30-mar-2027\n")
    for days, is_told in ((14, False), (20, True)):
        items = anyio.run(site_readiness, site(incident, expiry_days=days))
        assert ("seats expire on 2027-03-30" in str(items)) is is_told
