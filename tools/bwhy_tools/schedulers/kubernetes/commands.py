"""Changing a vcjob, through Volcano's Command objects.

An option is shown and stored as the request that it stands for:
POST /apis/bus.volcano.sh/v1alpha1/namespaces/NS/commands action=AbortJob job=vcjob/NS/NAME uid=UID
"""

from collections.abc import Sequence

from bwhy_tools.base.errors import BwhyError
from bwhy_tools.base.wording import say
from bwhy_tools.facts.job import FINISHED, Job, Phase
from bwhy_tools.schedulers.kubernetes.client import COMMANDS, VOLCANO_JOBS, Client
from bwhy_tools.schedulers.kubernetes.custom_objects import VolcanoJob
from bwhy_tools.schedulers.kubernetes.job_ids import parse_reference
from bwhy_tools.site.api import Query

_ACTIONS = {"abort": "AbortJob", "restart": "RestartJob", "start-again": "ResumeJob"}


def commands_for(job: Job, uid: str, kind: str) -> list[list[str]]:
    is_aborted = job.phase is Phase.SUSPENDED_BY_USER
    if kind not in _ACTIONS or job.phase in FINISHED or is_aborted != (kind == "start-again"):
        return []
    # With no retry left, these would make the job fail for good.
    if kind != "abort" and (not job.restarts_left or job.state == "Aborting"):
        return []
    path = Query(COMMANDS, job.user).path
    return [["POST", path, f"action={_ACTIONS[kind]}", f"job={job.id}", f"uid={uid}"]]


def _fields(argv: Sequence[str]) -> dict[str, str]:
    return {name: value for name, _, value in (word.partition("=") for word in argv[2:])}


async def send(client: Client, argv: Sequence[str]) -> str:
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


def took_effect(argv: Sequence[str], before: Job, now: Job) -> bool:
    if _fields(argv)["action"] == "AbortJob":
        return now.phase is Phase.SUSPENDED_BY_USER
    return now.restarts_left != before.restarts_left
