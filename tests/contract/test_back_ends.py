"""What every back end must do, tried on a recorded job of each."""

import re
from typing import get_args

import pytest

from bwhy_tools.base.errors import BwhyError, CouldNotLook, UsageError
from bwhy_tools.base.settings import Settings
from bwhy_tools.facts.change import Change
from bwhy_tools.facts.job import FINISHED, Phase
from bwhy_tools.remediation.actions import ACTIONS
from bwhy_tools.schedulers.registry import BACK_ENDS
from bwhy_tools.service.skills import SkillPack
from bwhy_tools.site.recording import Recording
from bwhy_tools.site.replay import ReplaySite
from support.cases import load_case

pytestmark = pytest.mark.anyio

# For each back end: a case whose job has not ended, and the id of a job that is not in it.
EXAMPLES = {
    "lsf": ("lsf/vl-008", "99999"),
    "slurm": ("slurm/s22-001", "99999"),
    "kubernetes": ("kubernetes/k8s-007", "vcjob/none/none"),
}


class Example:
    def __init__(self, back_end):
        name, self.absent_id = EXAMPLES[back_end.name]
        self.back_end, self.recording = back_end, Recording.model_validate(load_case(name))
        self.scheduler = self.connected(self.recording)

    def connected(self, recording):
        return self.back_end.connect(ReplaySite(recording), recording.settings_over(Settings()))

    async def job(self):
        [job] = await self.scheduler.find_jobs(self.recording.job)
        return job


@pytest.fixture(params=BACK_ENDS, ids=lambda back_end: back_end.name)
def example(request):
    return Example(request.param)


def test_the_setting_names_each_back_end():
    names, _ = get_args(Settings.model_fields["scheduler"].annotation)
    assert set(get_args(names)) == {each.name for each in BACK_ENDS}


def test_ids_are_read_as_typed_and_nothing_else_passes(example):
    parse, job_id = example.back_end.parse_id, example.recording.job
    assert parse(f" {job_id} ") == job_id
    assert any(re.fullmatch(each.id_pattern, job_id) for each in BACK_ENDS)
    for typed in ("", "0", "-u", f"{job_id};id", f"{job_id} {job_id}"):
        with pytest.raises(UsageError):
            parse(typed)


async def test_job_is_read_with_its_source_and_has_a_skill(example):
    job = await example.job()
    assert job.id == example.recording.job
    assert job.phase not in {*FINISHED, Phase.UNKNOWN}
    assert job.source
    assert job.submitted_at <= job.seen_at
    assert SkillPack(Settings()).read(example.scheduler.skill_for(job)).text


async def test_absent_job_is_an_error_and_never_an_empty_list(example):
    with pytest.raises(BwhyError):
        await example.scheduler.find_jobs(example.absent_id)


async def test_cluster_and_hosts_are_read(example):
    assert (await example.scheduler.cluster()).product
    table = await example.scheduler.hosts()
    assert table.hosts
    assert list(table.hosts) == [host.name for host in table.hosts.values()]


async def test_silence_is_a_gap_and_never_an_empty_table(example):
    refused = [{"request": "list nodes", "status": 403, "error": "forbidden"}]
    silent = Recording.model_validate(
        example.recording.model_dump() | {"commands": [], "api_errors": refused}
    )
    with pytest.raises(CouldNotLook):
        await example.connected(silent).hosts()


def test_states_that_all_schedulers_share_are_understood(example):
    assert Phase.RUNNING in example.scheduler.phases_named("running")
    assert Phase.PENDING in example.scheduler.phases_named("pend")
    with pytest.raises(UsageError):
        example.scheduler.phases_named("asleep")


async def test_each_step_names_the_job_and_expects_what_is_not_yet_so(example):
    job, changes = await example.job(), example.scheduler.changes
    kinds = [name for name, kind in ACTIONS.items() if kind.loses_work]
    steps = [step for kind in kinds for step in await changes.steps(job, Change(kind))]
    assert steps
    for argv, expected in steps:
        assert any(word.endswith(job.id) for word in argv)
        assert not expected.is_met(job, job)
