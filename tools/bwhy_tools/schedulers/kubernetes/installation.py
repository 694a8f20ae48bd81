"""The scheduler program as it is installed: its version, configuration and log."""

import re
from typing import NamedTuple

import yaml

from bwhy_tools.base.concurrency import gather
from bwhy_tools.base.errors import Gap
from bwhy_tools.base.wording import say
from bwhy_tools.facts.gang import Engine
from bwhy_tools.schedulers.kubernetes.client import CONFIG_MAPS, DEPLOYMENTS, PODS, Client
from bwhy_tools.schedulers.kubernetes.objects import ConfigMap, Deployment, Pod
from bwhy_tools.site.api import LogQuery, Query

MAX_REPLICAS_READ = 3


class Product(NamedTuple):
    name: str
    label: str
    namespace: str  # the usual one, which matters only when it has no pod
    deployment: str
    answers_to: str


VOLCANO = Product(
    "Volcano", "app=volcano-scheduler", "volcano-system", "volcano-scheduler", "volcano"
)
KOORDINATOR = Product(
    "Koordinator",
    "koord-app=koord-scheduler",
    "koordinator-system",
    "koord-scheduler",
    "koord-scheduler",
)


def release_of(tag: str | None) -> tuple[int, ...] | None:
    """A pre-release sorts before its release. None: the tag is not a version."""
    match = re.fullmatch(r"v?(\d{1,4})\.(\d{1,4})\.(\d{1,4})(-alpha)?(?:[-+._].*)?", tag or "")
    if match is None:
        return None
    return int(match[1]), int(match[2]), int(match[3]), -1 if match[4] else 0


class Installation:
    def __init__(self, client: Client, product: Product):
        self._client = client
        self._product = product
        self._pods: list[Pod] = []
        self._template: Pod | None = None
        self._namespace = product.namespace

    async def engine(self) -> Engine:
        client, product = self._client, self._product
        query = Query(PODS, labels=product.label)
        pods = await client.attempt(client.each(query, Pod)) or []
        self._pods = [pod for pod in pods if pod.status.phase == "Running"]
        if self._pods:
            self._template, self._namespace = self._pods[0], self._pods[0].metadata.namespace
            statuses = [each for pod in self._pods for each in pod.status.container_statuses]
            is_running = not statuses or any(not each.state.waiting for each in statuses)
            return self._engine(is_running, query)
        query = Query(DEPLOYMENTS, product.namespace, product.deployment)
        deployment = await client.attempt(client.get(query, Deployment))
        if deployment is None:
            client.gaps.append(Gap(query.source, say("gap.no_engine", name=product.name)))
            return self._engine(None, query)
        self._template = deployment.spec.template
        return self._engine(deployment.status.ready_replicas > 0, query)

    def _engine(self, is_running: bool | None, query: Query) -> Engine:
        product = self._product
        return Engine(product.name, self._tag(), is_running, query.source, product.answers_to)

    async def plugins(self) -> tuple[set[str], str] | None:
        """Name Volcano's enabled plugins, and where that was read."""
        volumes = self._template.spec.volumes if self._template else ()
        for name in [volume.config_map.name for volume in volumes if volume.config_map][:3]:
            query = Query(CONFIG_MAPS, self._namespace, name)
            config_map = await self._client.attempt(self._client.get(query, ConfigMap))
            texts = config_map.data if config_map else {}
            usual = texts.get("volcano-scheduler.conf")
            candidates = [usual] if usual else list(texts.values())
            if len(candidates) == 1 and (names := _plugin_names(candidates[0])):
                return names, query.source
        self._client.gaps.append(Gap(CONFIG_MAPS.plural, say("gap.no_plugins")))
        return None

    async def log(self) -> tuple[str, str]:
        """Return the text and its source. Only the leader among the replicas has much to say."""
        queries = [
            LogQuery(pod.metadata.namespace, pod.metadata.name, _main_container(pod)[0])
            for pod in self._pods[:MAX_REPLICAS_READ]
        ]
        texts = await gather(self._client.attempt(self._client.api.log(each)) for each in queries)
        logs = [(text or "", query.source) for text, query in zip(texts, queries, strict=True)]
        return max(logs, key=lambda log: len(log[0]), default=("", ""))

    def _tag(self) -> str | None:
        image = _main_container(self._template)[1] if self._template else ""
        return image.partition("@")[0].rpartition("/")[2].partition(":")[2] or None


def _main_container(pod: Pod) -> tuple[str, str]:
    containers = sorted(pod.spec.containers, key=lambda each: "scheduler" not in each.name)
    return (containers[0].name, containers[0].image) if containers else ("", "")


def _plugin_names(text: str) -> set[str] | None:
    try:
        tiers = yaml.safe_load(text)["tiers"]
        return {plugin["name"] for tier in tiers for plugin in tier["plugins"] or ()}
    except (yaml.YAMLError, KeyError, TypeError):
        return None
