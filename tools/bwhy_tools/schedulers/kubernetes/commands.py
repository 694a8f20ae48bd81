"""Changing a vcjob, through Volcano's Command objects.

An option is shown and stored as the request that it stands for:
POST /apis/bus.volcano.sh/v1alpha1/namespaces/NS/commands action=AbortJob job=vcjob/NS/NAME uid=UID
"""

from collections.abc import Awaitable, Callable, Sequence

from bwhy_tools.base.errors import BwhyError
from bwhy_tools.base.wording import say
from bwhy_tools.facts.change import Change, Expected, Step
from bwhy_tools.facts.job import FINISHED, Job, Phase
from bwhy_tools.schedulers.kubernetes.client import COMMANDS, VOLCANO_JOBS, Client
from bwhy_tools.schedulers.kubernetes.custom_objects import VolcanoJob
from bwhy_tools.schedulers.kubernetes.job_ids import parse_reference
from bwhy_tools.schedulers.kubernetes.volcano import VolcanoWorkload
from bwhy_tools.schedulers.kubernetes.workload import Workload
from bwhy_tools.site import Command, Output, Site
from bwhy_tools.site.api import ApiFailure, Query

_ACTIONS = {"abort": "AbortJob", "restart": "RestartJob", "start-again": "ResumeJob"}


class VolcanoChanges:
    def __init__(self, site: Site, client: Client, workload: Callable[[Job], Awaitable[Workload]]):
        self._site = site
        self._client = client
        self._workload = workload

    def allows(self, job: Job, kind: str) -> bool:
        """RBAC decides."""
        return True

    def expected(self, job: Job, kind: str) -> Expected | None:
        if kind == "abort":
            return Expected(phases=(Phase.SUSPENDED_BY_USER,))
        return Expected(renews="restarts_left") if kind in _ACTIONS else None

    async def steps(self, job: Job, change: Change) -> list[Step]:
        workload, kind = await self._workload(job), change.kind
        if not isinstance(workload, VolcanoWorkload) or not _is_possible(job, kind):
            return []
        fields = [f"action={_ACTIONS[kind]}", f"job={job.id}", f"uid={workload.vcjob.metadata.uid}"]
        return [Step(["POST", Query(COMMANDS, job.user).path, *fields], self.expected(job, kind))]

    async def act(self, argv: Sequence[str]) -> Output:
        command = Command(argv, timeout=0)  # it only labels the answer
        try:
            name = await _send(self._client, argv)
        except ApiFailure as error:
            # With no answer, the Command may still have arrived.
            status = None if error.status is None else 1
            return Output(command, self._site.now(), status, "", error.said)
        return Output(command, self._site.now(), 0, f"Command {name} created", "")


def _is_possible(job: Job, kind: str) -> bool:
    is_aborted = job.phase is Phase.SUSPENDED_BY_USER
    if kind not in _ACTIONS or job.phase in FINISHED or is_aborted != (kind == "start-again"):
        return False
    # With no retry left, the others would make the job fail for good.
    return kind == "abort" or (bool(job.restarts_left) and job.state != "Aborting")


def _fields(argv: Sequence[str]) -> dict[str, str]:
    return {name: value for name, _, value in (word.partition("=") for word in argv[2:])}


async def _send(client: Client, argv: Sequence[str]) -> str:
    """Return the name of the Command that was created."""
    fields = _fields(argv)
    _, namespace, name = parse_reference(fields["job"])
    # The controller goes by the name alone, so it would hit a successor of the same name.
    job = await client.get(Query(VOLCANO_JOBS, namespace, name), VolcanoJob)
    if job is None or job.metadata.uid != fields["uid"]:
        raise BwhyError(say("refusal.other_job", job=fields["job"]))
    target = {"apiVersion": VOLCANO_JOBS.api_version, "kind": "Job", "name": name}
    target["uid"] = fields["uid"]
    command = {
        "apiVersion": COMMANDS.api_version,
        "kind": COMMANDS.name,
        "metadata": {"generateName": "bwhy-", "namespace": namespace, "ownerReferences": [target]},
        "action": fields["action"],
        "target": target,
    }
    created = await client.api.create(Query(COMMANDS, namespace), command)
    return str(created["metadata"]["name"])
