"""A sweep of a real Volclava by an operator who is not root, with a stand-in license server.

Bob has two forgotten sessions on cmp02, the jobs 1 and 2, and a quiet job 6 that works.
"""

import json
from pathlib import Path

import anyio
import pytest

from bwhy_tools.service.sweep import sweep
from support.incident import replaying


@pytest.fixture(scope="module")
def swept():
    document = json.loads(Path(__file__).with_name("volclava_drought.json").read_text())
    return anyio.run(sweep, replaying(document, operators=["cadops"]), None, False)[0]


def test_two_sessions_of_one_user_on_one_host_are_told_apart_by_their_terminals(swept):
    holders = {each.feature: [x.jobs for x in each.holders] for each in swept.blocking}
    assert holders["VCSRuntime_Net"] == [["1"], []]
    assert holders["DC-Ultra-Opt"] == [["2"]]


def test_jobs_that_idle_under_one_folder_for_a_license_are_no_outage(swept):
    assert {"io-hang", "license-server-down"}.isdisjoint(each.cause for each in swept.groups)


def test_drivers_and_dependent_jobs_are_listed_behind_what_they_wait_for(swept):
    causes = {job: group.cause for group in swept.groups for job in group.jobs}
    assert {causes[job] for job in ("11", "12", "13")} == {"blocked"}
    assert {causes[job] for job in ("23", "24", "25")} == {"pend-dependency"}


def test_a_holder_whose_output_is_closed_to_the_operator_is_in_doubt(swept):
    assert {each.job: each.in_doubt for each in swept.suggestions}["6"]
