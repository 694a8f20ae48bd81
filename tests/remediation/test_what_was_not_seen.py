"""No work is put at stake on evidence with a gap that could hide progress."""

from datetime import datetime

import anyio
import pytest

from bwhy_tools.base.errors import BwhyError
from bwhy_tools.base.progress import no_progress
from bwhy_tools.facts.caller import Caller, Pick
from bwhy_tools.service.diagnose import diagnose_jobs
from bwhy_tools.service.sweep import sweep
from farm import Farm
from support.incident import Incident, feature
from support.inspections import host, process

BANNER = "<< output from stdout >>\n"
WAIT = "Waiting for license Pro\n"
QUEUED = feature("Pro", 1, ["bo ws1"], ["ada cmp1"])


def with_a_holder(farm):
    farm.running(1, "al", "cmp1", 9, cwd="/proj/run").running(2, "bo", "cmp2")
    return farm.feature("Solver", 1, 1, [farm.holder("al cmp1", 8)], ["bo cmp2"])


def as_an_operator():
    farm = with_a_holder(Farm())
    return Incident("ops", farm.now).on(farm)


def swept(incident):
    return anyio.run(sweep, incident.service(operators=["ops"]), None)[0]


def kinds(actions):
    return [each.kind for each in actions]


def deny_output(incident, job):
    return incident.answer(f"bpeek {job}", "", exit=255, stderr="User permission denied\n")


def print_progress(incident, job):
    lines = (f"compare point {number} matched\n" * number for number in range(1, 5))
    return incident.answer(f"bpeek {job}", *(BANNER + text for text in lines))


def test_a_holder_that_is_seen_to_be_silent_may_be_ended():
    [suggestion] = swept(as_an_operator()).suggestions
    assert kinds(suggestion.actions) == ["wait", "ask-holders", "requeue", "kill", "ask-admin"]


@pytest.mark.parametrize("is_inspected", [False, True])
def test_a_holder_whose_output_is_denied_gets_only_a_message(is_inspected):
    incident = deny_output(as_an_operator(), 1)
    if is_inspected:
        incident.inside(host(process(1, call={"name": "poll", "timed": True})), job="1")
    result = swept(incident)
    [suggestion] = result.suggestions
    assert (kinds(suggestion.actions), suggestion.menu) == (["wait", "ask-holders"], None)
    assert "may be making progress unseen" in suggestion.summary
    assert any("User permission denied" in gap for gap in result.gaps)


def test_nor_may_a_holder_be_ended_whose_folder_is_closed():
    incident = as_an_operator()
    incident.file_errors.append({"path": "/proj/run", "error": "Permission denied"})
    assert kinds(swept(incident).suggestions[0].actions) == ["wait", "ask-holders"]


def test_nor_does_a_shared_server_end_a_holder_whose_output_it_may_not_show():
    service = as_an_operator().service(server_actions=True)
    sources = service.sources()
    sources.access.caller = Caller("ops", "operator")
    service.sources = lambda: sources
    [suggestion] = anyio.run(sweep, service, None)[0].suggestions
    assert (kinds(suggestion.actions), suggestion.in_doubt) == (["wait", "ask-holders"], True)


def test_a_holder_that_prints_progress_is_not_suggested():
    result = swept(print_progress(as_an_operator(), 1))
    assert result.suggestions == []
    assert any("still writing to stdout" in gap for gap in result.gaps)


@pytest.mark.parametrize(("age", "suggested"), [(200, []), (7200, ["1"])])
def test_a_holder_that_has_lately_written_its_own_log_is_not_suggested(age, suggested):
    farm = with_a_holder(Farm()).running(1, "al", "cmp1", 9, cwd="/proj/run", command="fm >fm.log")
    incident = Incident("ops", farm.now).on(farm).file("fm.log", "point 9 matched\n", age=age)
    assert [each.job for each in swept(incident).suggestions] == suggested


@pytest.mark.anyio
@pytest.mark.parametrize(
    ("change", "why"), [(deny_output, "cannot be shown to be idle"), (print_progress, None)]
)
async def test_the_recheck_of_a_holder_fails_closed(cluster, monkeypatch, change, why):
    cluster.incident.on(with_a_holder(Farm(datetime.now().astimezone())))
    service = cluster.service(monkeypatch, operators=[cluster.incident.user], probe=False)
    [suggestion] = (await sweep(service, None))[0].suggestions
    change(cluster.incident, 1)
    cluster.install()
    with pytest.raises(BwhyError, match=why):
        await service.approvals().apply(suggestion.menu, Pick(4, "terminal"), no_progress)
    assert cluster.changes() == []


@pytest.mark.anyio
@pytest.mark.parametrize("what", ["unreadable", "working", "computing"])
async def test_with_no_inspector_the_same_cause_is_not_enough(cluster, monkeypatch, what):
    incident = cluster.incident
    incident.output(WAIT).licenses(feature("Pro", 1, ["bo ws1"], [f"{incident.user} cmp1"]))
    service = cluster.service(monkeypatch)
    [found] = (await diagnose_jobs(service, ["7"])).diagnoses
    kill = Pick(kinds(found.actions).index("kill") + 1, "terminal")
    if what == "unreadable":
        deny_output(incident, 7)
    elif what == "working":
        print_progress(incident, 7)
    else:
        incident.process("R", "-", cpu=(100, 200))
    cluster.install()
    with pytest.raises(BwhyError):
        await service.approvals().apply(found.menu, kill, no_progress)
    assert cluster.changes() == []


def test_a_diagnosis_offers_no_loss_while_the_output_is_unseen():
    assert "kill" in kinds(Incident().licenses(QUEUED).diagnose().actions)
    found = deny_output(Incident().licenses(QUEUED), 7).diagnose()
    assert (found.cause, kinds(found.actions)) == ("license-wait", ["wait", "ask-holders"])
    assert "may be making progress unseen" in found.evidence[-1].text
