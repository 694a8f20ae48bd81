"""A denial or a rule that is not what stops this job must not be blamed."""

import json
import os
from datetime import timedelta
from functools import partial
from pathlib import Path
from zoneinfo import ZoneInfo

import anyio
import pytest

from bwhy_tools.base.progress import no_progress
from bwhy_tools.licenses.records.denials import answers_to
from bwhy_tools.service.anonymize import anonymized
from bwhy_tools.service.capture import capture
from support.incident import NOON, Incident, feature
from support.refusals import (
    COMPLAINT,
    EXCLUDED,
    FULL,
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

SHORTAGE = "Solver: Licensed number of users already reached. Waiting for license Solver\n"


@pytest.fixture
def site(tmp_path):
    return partial(with_server_files, tmp_path)


def unsupported(ago=(190, 130, 70, 10), name="Solver"):
    line = f'UNSUPPORTED: "{name}" (PORT_AT_HOST_PLUS ) ada@cmp1 (No such feature exists. (-5,346))'
    return [(each, line) for each in ago]


def offers(found):
    return [each.kind for each in found.actions]


@pytest.mark.parametrize("ago", [(3400, 2000), (1500, 800), (3500, 2400, 1300), (20, 20, 19)])
def test_a_few_scattered_denials_or_one_burst_are_no_retrying(site, ago):
    assert site(seats(2), denied(ago=ago)).diagnosis().confidence == "possible"


def test_several_lines_for_each_attempt_do_not_hide_its_rhythm(site):
    found = site(seats(2), denied(ago=(850, 550, 250) * 6)).diagnosis()
    assert (found.confidence, "about every 5 min" in said(found)) == ("confirmed", True)


@pytest.mark.parametrize(
    "events",
    [
        denied() + unsupported(),
        unsupported(),
        denied() + denied(TOO_NEW),
        denied() + denied(EXCLUDED),
        denied() + unsupported((189, 129, 69, 9), "Extra"),
    ],
    ids=["other server", "only its log", "older pool", "other pool", "an extra"],
)
def test_a_wait_for_seats_is_not_hopeless_because_something_else_says_no(site, events):
    found = site(seats(2), events).diagnosis()
    assert "Solver" in found.summary
    assert (found.cause, offers(found)[0]) == ("license-wait", "wait")


def test_a_feature_that_no_server_has_is_hopeless(site):
    assert "not served" in site(seats(2), unsupported(name="Extra")).diagnosis().summary


@pytest.mark.parametrize("why", [EXCLUDED, TOO_NEW])
def test_a_job_that_has_since_queued_is_not_shut_out(site, why):
    found = site(seats(2, queued=["ada cmp1"]), denied(why, [900]), "EXCLUDE Solver USER ada")
    assert offers(found.diagnosis())[0] == "wait"


def test_an_old_denial_does_not_name_the_feature_of_a_later_complaint(site):
    incident = seats(2).output("Waiting for a license...\n")
    found = site(incident, denied(TOO_NEW, [3400], name="Extra")).diagnosis()
    assert (found.cause, "Extra" in found.summary) == ("license-wait", False)


def test_a_tool_that_has_its_seat_and_polls_for_an_extra_is_not_accused(site):
    found = site(seats(2, ["ada cmp1"]), unsupported(name="Extra")).diagnosis()
    assert (found.confidence, "kill" in offers(found)) == ("possible", False)


def test_a_tool_that_takes_another_seat_at_each_attempt_still_waits(site):
    events = denied() + [x for ago in (189, 129, 69, 9) for x in granted(ago, "Base")]
    assert site(seats(2).output(COMPLAINT), events).diagnosis().cause == "license-wait"
    assert "is history" not in str(site(seats(2), events).diagnosis().ruled_out)


@pytest.mark.parametrize("ago", [(3000, 2000), (790, 730, 670, 610, 550, 490)])
def test_a_failure_is_not_put_down_to_denials_long_before_it_or_that_outlive_it(site, ago):
    found = site(ended(), denied(ago=ago)).diagnosis()
    assert found.cause != "exit-license" or found.confidence == "possible"


def test_a_tool_that_retried_until_it_ended_failed_for_that(site):
    found = site(ended(), denied(ago=(790, 730, 670, 610))).diagnosis()
    assert (found.cause, found.confidence) == ("exit-license", "likely")


@pytest.mark.parametrize(
    ("complaint", "rules"),
    [
        (COMPLAINT, "max 2 Solver user *"),
        (COMPLAINT, "include Solver user ADA"),
        (COMPLAINT, "INCLUDE Solver USER ad*"),
        (COMPLAINT, "INCLUDE Solver HOST CMP*"),
        (COMPLAINT, "INCLUDE Solver USER bo\nINCLUDE_ALL USER ada"),
        (COMPLAINT, "INCLUDE Solver USER bo\nINCLUDE Solver ada"),
        (SHORTAGE, "EXCLUDE Solver USER ada"),
    ],
)
def test_a_rule_that_the_server_may_read_otherwise_is_not_blamed(site, complaint, rules):
    assert "options file" not in site(seats().output(complaint), options=rules).diagnosis().summary


def test_a_cap_on_any_user_counts_each_by_themselves(site):
    found = site(seats(6, ["ada ws1", "bo ws2"]), denied(OVER_MAX), "max 1 Solver user *")
    assert "caps the user ada at 1. In use under that cap: 1, by ada" in found.diagnosis().summary


def test_a_cap_with_room_is_not_quoted_where_a_projects_may_bind(site):
    rules = "MAX 9 Solver USER ada\nMAX 1 Solver PROJECT lyra"
    assert "A MAX line" in site(seats(), denied(OVER_MAX), rules).diagnosis().summary


def test_of_two_servers_files_neither_surely_binds(site, tmp_path):
    files = [tmp_path / "acmed-east.opt", tmp_path / "acmed-west.opt"]
    files[0].write_text("INCLUDE Solver USER bo")
    files[1].write_text("INCLUDE Solver USER ada")
    found = site(seats().output(COMPLAINT), license_options=files).diagnosis()
    assert "options file" not in found.summary


def test_a_reservation_that_may_be_its_own_is_not_blamed_without_a_denial(site):
    listing = feature("Solver", 3, ["bo ws1"]).replace("1 licenses in use", "3 licenses in use")
    incident = Incident().licenses(listing + "    2 RESERVATIONs for PROJECT p (lic01/27000)\n")
    found = site(incident.output(COMPLAINT), options="RESERVE 2 Solver PROJECT p").diagnosis()
    assert "options file" not in found.summary


def test_an_anonymous_copy_hides_the_names_of_rules_in_any_spelling(site):
    rules = TEAM + (
        "group rfteam quentin\nhost_group lab zeushost\nexclude Other user wilhelmina\n"
        'INCLUDE Other USER "Jan Zacharias"\nEXCLUDE Other DISPLAY heradesk:0\n'
    )
    service = site(seats(), denied(), rules)
    recording = anyio.run(capture, service, "7", no_progress)
    copy = json.dumps(
        anyio.run(anonymized, service, recording, None).recording.model_dump(mode="json")
    )
    names = ("rfteam", "quentin", "zeushost", "wilhelmina", "Zacharias", "heradesk")
    assert [each for each in names if each in copy] == []


def test_a_log_with_no_date_is_dated_in_the_servers_zone(tmp_path):
    zone = ZoneInfo("Pacific/Kiritimati")
    line = f'{NOON.astimezone(zone):%T} (acmed) DENIED: "Solver" ada@cmp1 {FULL}\n'
    (log := tmp_path / "lmgrd.log").write_text(line)
    os.utime(log, (NOON.timestamp(),) * 2)
    answers, _ = answers_to("ada", [log], "utf-8", zone, NOON, NOON)
    assert [each.at for each in answers] == [NOON]


def test_rotated_logs_from_before_the_job_are_not_read(tmp_path):
    for name, days in (("lmgrd.log", 3), ("lmgrd.log.1", 0), ("lmgrd.log.2.gz", 3)):
        (tmp_path / name).write_text("damaged\n" + name)
        os.utime(tmp_path / name, ((NOON - timedelta(days=days)).timestamp(),) * 2)
    since = NOON - timedelta(hours=1)
    _, gaps = answers_to("ada", [tmp_path / "lmgrd.log"], "utf-8", None, since, NOON)
    assert [Path(each.source).name for each in gaps] == ["lmgrd.log.1", "lmgrd.log"]


@pytest.mark.parametrize(("written", "is_blamed"), [(1800, False), (3410, True)])
def test_a_job_that_wrote_on_after_its_last_denial_got_past_it(site, written, is_blamed):
    incident = seats(2, submit=", Output File <out.%J>").file("out.7", "step 3\n", age=written)
    found = site(incident, denied(ago=[3400])).diagnosis()
    assert (found.cause == "license-wait") is is_blamed
