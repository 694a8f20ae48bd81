"""The Koordinator elastic quota that a gang's pods are counted under."""

from collections.abc import Sequence

from bwhy_tools.facts.gang import GangQueue
from bwhy_tools.schedulers.kubernetes.client import ELASTIC_QUOTAS, Client
from bwhy_tools.schedulers.kubernetes.custom_objects import ElasticQuota
from bwhy_tools.schedulers.kubernetes.objects import Pod
from bwhy_tools.site.api import Query

PREFIX = "quota.scheduling.koordinator.sh/"


async def read_quota(client: Client, pods: Sequence[Pod], was_refused: bool) -> GangQueue | None:
    """Return None if the pods have no quota in common. `was_refused`: the scheduler blames it."""
    wishes = {
        (pod.metadata.labels.get(f"{PREFIX}name"), pod.metadata.labels.get(f"{PREFIX}preemptible"))
        for pod in pods
    }
    if len(wishes) != 1:
        return None
    [(label, is_preemptible)] = wishes
    namespace = pods[0].metadata.namespace
    # A label may name a quota in any namespace. Without one, the namespace's own applies.
    query = Query(ELASTIC_QUOTAS, None if label else namespace)
    quotas = await client.each_if_installed(query, ElasticQuota)
    quota = next((each for each in quotas if each.metadata.name == (label or namespace)), None)
    if quota is None:
        return None
    # What it uses includes pods that only wait for their gang, so that alone proves nothing.
    used = quota.status.used if was_refused else {}
    found = GangQueue(
        quota.metadata.name, "Open", True, True, quota.spec.max, used, query.source, "quota"
    )
    if is_preemptible != "false":
        return found
    ceiling = {name: quota.spec.min[name] for name in quota.spec.max.keys() & quota.spec.min.keys()}
    return found._replace(ceiling=dict(sorted(ceiling.items())), allocated={}, kind="guarantee")
