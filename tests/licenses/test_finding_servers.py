"""Which servers are asked, how, and which of them are one and the same."""

import subprocess
from datetime import timedelta

import anyio
import pytest

from bwhy_tools.licenses.flexnet import parse_lmstat
from bwhy_tools.report import listings
from bwhy_tools.service.licenses import license_info
from support.cases import ROOT
from support.cluster import BWHY
from support.ibm.model import Cluster, Job, Tokens
from support.ibm.site import Served
from support.incident import SERVER, Incident, feature, lmstat

FEATURE = "Users of sim:  (Total of 2 licenses issued;  Total of 0 licenses in use)\n"
TRIAD = (
    "License server status: 27000@a,27000@b,27000@c\n"
    "a: license server UP (MASTER) v11\nb: license server UP v11\n"
    f"c: Cannot connect to license server system. (-15,570)\n{FEATURE}"
)


def look_up(incident, name=None):
    return anyio.run(license_info, incident.service(), name, None, None, None)


def serving(answers):
    incident = Incident()
    incident.env = {"LM_LICENSE_FILE": ":".join(answers)}
    for address, text in answers.items():
        incident.answer(f"lmstat -a -c {address}", text)
    return incident


def test_a_triad_written_with_colons_is_listed_once():
    down = "Error getting status: Cannot connect to license server system. (-15,570)"
    info = look_up(serving({"27000@a": TRIAD, "27000@b": TRIAD, "27000@c": down}))
    assert [each.feature for each in info.features] == ["sim"]
    assert len(info.notes) == 1


@pytest.mark.parametrize(
    ("host", "port", "count"), [("lic01.corp", 27000, 1), ("lic02", 27000, 2), ("lic01", 1717, 2)]
)
def test_an_alias_is_known_by_the_name_that_the_server_gives_itself(host, port, count):
    def status(port, host):
        return f"License server status: {port}@{host}\n{host}: license server UP v11\n{FEATURE}"

    answers = {"27000@lic01": status(27000, "lic01"), f"{port}@alias": status(port, host)}
    assert len(look_up(serving(answers)).features) == count


@pytest.mark.parametrize("text", ["SNPSLMD_LICENSE_FILE={}\n", "A=1\r\n CDS_LIC_FILE = {} \r\n"])
def test_servers_that_flexnet_remembers_are_asked(text):
    incident = (
        Incident(cwd="/home/ada").licenses(feature("sim", 2)).file(".flexlmrc", text.format(SERVER))
    )
    incident.env = {"HOME": "/home/ada"}
    assert [each.feature for each in look_up(incident).features] == ["sim"]


def test_a_slow_server_is_asked_for_the_feature_that_the_log_names():
    incident = Incident().output("Licensed number of users already reached for VCSRuntime_Net.\n")
    incident.answer(f"lmstat -a -c {SERVER}", "", exit=None)
    seats = lmstat(feature("VCSRuntime_Net", 1, ["bo ws1"], ["ada cmp1"]))
    incident.answer(f"lmstat -f VCSRuntime_Net -c {SERVER}", seats)
    found = incident.diagnose()
    assert (found.cause, found.license.holders[0].user) == ("license-wait", "bo")
    assert any("lmstat -a" in gap for gap in found.gaps)
    assert look_up(incident, "VCSRuntime_Net").features[0].issued == 1


def test_a_feature_gets_no_other_daemons_name():
    def vendors(text):
        return [each.vendor for each in parse_lmstat(text, "1@a").features]

    pool = '"sim" v1, vendor: first\n'
    assert vendors(f"first: UP v11\nsecond: UP v11\n{FEATURE}{pool}{FEATURE}") == ["first", None]
    assert vendors(f"first: UP v11\n{FEATURE}second: UP v11\n{FEATURE}") == ["first", "second"]


def test_the_listing_shows_who_hogs_a_license():
    jobs = [
        Job("100", "bo", state="RUN", tokens=3, placed={"cmp1": 1}, cpu=1),
        Job("101", "cy", state="RUN", tokens=1, placed={"cmp2": 1}),
    ]
    served = Served(Cluster(jobs=jobs, tokens=Tokens("vcs", 5, outside=1)))
    info = anyio.run(license_info, served, None, None, None, None)
    assert info.features[0].holdings[0].held_seconds == timedelta(minutes=50).total_seconds()
    rows = listings.features(info.features, 1, served.wording).splitlines()[-3:]
    assert [" ".join(row.split()) for row in rows] == [
        "vcs bo@cmp1 3 50 min 0 s or more 100 idle",
        "vcs cy@cmp2 1 50 min 0 s 101 working",
        "vcs eve@desk9 1 50 min 0 s - -",
    ]


def test_the_listing_says_when_a_holders_cpu_time_could_not_be_read():
    command = [*BWHY, "licenses", "--replay", ROOT / "evals/demos/sweep.json"]
    [row] = [row for row in subprocess.check_output(command).decode().split("\n") if " 991 " in row]
    assert row.endswith("CPU unknown")
