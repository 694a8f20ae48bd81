"""A triage marks what is new since an earlier run, and lists what was fixed."""

import json
import os
import shutil
import time

import anyio
import pytest
from mcp import Client

from bwhy_tools.base.errors import BwhyError
from bwhy_tools.base.settings import Settings
from bwhy_tools.base.wording import Wording
from bwhy_tools.server.app import build_server
from bwhy_tools.service.core import Service
from bwhy_tools.service.triage import TriageQuestion, triage
from support.cluster import run_bwhy
from support.slurm import SlurmCluster, ago

PASSED = "TEST PASSED\n"
CRC, LENGTH, HANG = (
    f"UVM_ERROR sb.sv({line}) @ 5: top.sb [{name}] {name.lower()} is wrong\n"
    for line, name in ((10, "CRC"), (20, "LEN"), (30, "HANG"))
)
MONDAY = {"a": CRC, "b": CRC, "c": LENGTH, "d": PASSED, "e": PASSED}
TUESDAY = {"a": CRC, "b": CRC, "c": PASSED, "d": HANG, "e": PASSED}


def night(folder, logs, days_ago):
    shutil.rmtree(folder, ignore_errors=True)
    for test, text in logs.items():
        path = folder / f"{test}.{9000 + days_ago}" / "sim.log"
        path.parent.mkdir(parents=True)
        path.write_text(text)
        os.utime(path, (time.time() - days_ago * 86_400,) * 2)
    return str(folder)


def sort(*what, service=None, **asked):
    service = service or Service(Settings(), Wording())
    return anyio.run(triage, service, TriageQuestion(what, **asked)).result


def changes(found):
    groups = [(group.message_id, group.status) for group in found.groups]
    return groups, [each.message_id for each in found.fixed]


CHANGED = ([("HANG", "new"), ("CRC", "known")], ["LEN"])


def test_a_new_failure_comes_first_and_a_fixed_one_is_listed(tmp_path):
    before, now = night(tmp_path / "old", MONDAY, 2), night(tmp_path / "new", TUESDAY, 1)
    page = tmp_path / "t.html"
    printed = run_bwhy("triage", now, "--against", before, "--html", page).stdout
    for text in (printed, page.read_text()):
        places = [
            text.index(each) for each in ("New since", "d seed 9001", "Known.", "Fixed since")
        ]
        assert places == sorted(places)
    assert changes(sort(now, against=[before])) == CHANGED


@pytest.mark.parametrize("names", [("run", "run"), ("mon", "tue"), ("2027-03-09", "2027-03-10")])
def test_by_default_it_is_the_last_run_of_that_name_even_if_overwritten(tmp_path, names):
    first = sort(night(tmp_path / names[0], MONDAY, 2))
    assert changes(first) == ([("CRC", None), ("LEN", None)], [])
    now = night(tmp_path / names[1], TUESDAY, 1)
    assert changes(sort(now)) == changes(sort(now)) == CHANGED


def test_neither_a_later_run_nor_other_tests_are_the_run_before(tmp_path):
    sort(night(tmp_path / "run_2", TUESDAY, 1))
    sort(night(tmp_path / "run_0", dict.fromkeys("vwxyz", LENGTH), 3))
    assert sort(night(tmp_path / "run_1", MONDAY, 2)).against is None


@pytest.mark.parametrize("instead", ["cut off\n", "ls: lib: Stale file handle\n", None])
def test_a_test_that_did_not_pass_proves_no_fix(tmp_path, instead):
    tonight = {name: text for name, text in (TUESDAY | {"c": instead}).items() if text}
    found = sort(night(tmp_path / "new", tonight, 1), against=[night(tmp_path / "old", MONDAY, 2)])
    assert found.fixed == []
    assert "did not come again" in found.notes[-1]


def test_a_check_that_an_edit_has_moved_is_still_known(tmp_path):
    moved = MONDAY | {"c": LENGTH.replace("(20)", "(24)")}
    found = sort(night(tmp_path / "new", moved, 1), against=[night(tmp_path / "old", MONDAY, 2)])
    assert changes(found) == ([("CRC", "known"), ("LEN", "known")], [])


def test_an_earlier_run_that_cannot_be_read_makes_nothing_new(tmp_path):
    now = night(tmp_path / "new", TUESDAY, 1)
    found = sort(now, against=[night(tmp_path / "old", dict.fromkeys(MONDAY, ""), 2)])
    assert {group.status for group in found.groups} == {None}
    with pytest.raises(BwhyError, match="neither a file"):
        sort(now, against=[str(tmp_path / "gone")])


def two_arrays():
    cluster = SlurmCluster()
    cluster.records = []
    for array, logs, start in ((6, MONDAY, 90_000), (7, TUESDAY, 600)):
        times = {"Submit": ago(start), "Start": ago(start), "End": ago(start - 60)}
        for index, text in enumerate(logs.values(), start=1):
            ids = {"JobID": f"{array}_{index}", "JobIDRaw": f"{array}0{index}"}
            row = {"User": "ada", "State": "COMPLETED", "JobName": "nightly", "NodeList": "n1"}
            cluster.records.append(
                ids | row | times | {"WorkDir": "/proj/run", "Elapsed": "00:01:00"}
            )
            cluster.file(f"slurm-{array}_{index}.out", text, age=start - 50)
    return cluster


def test_jobs_are_set_against_the_schedulers_last_run_of_their_name():
    found = sort("7", service=two_arrays().service())
    assert (found.against, changes(found)) == ("6", CHANGED)


@pytest.mark.anyio
async def test_a_model_can_name_the_logs_and_the_earlier_run():
    asked = {"what": 7, "against": 6, "logs": "slurm-{job}_{index}.out"}
    async with Client(build_server(two_arrays().service())) as client:
        result = await client.call_tool("triage_jobs", asked)
    data = result.structured_content
    assert [group["status"] for group in data["groups"]] == ["new", "known"], json.dumps(data)
    assert data["fixed"][0]["message_id"] == "LEN"
