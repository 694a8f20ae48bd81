"""Reading objects as our models. What does not fit its model is a gap."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from bwhy_tools.base.errors import CouldNotLook, Gap, first_problem
from bwhy_tools.base.wording import say
from bwhy_tools.site.api import NOT_FOUND, Api, ApiFailure, Document, Kind, Query

T = TypeVar("T")
Model = TypeVar("Model", bound=BaseModel)

PODS = Kind("v1", "Pod", "pods", is_always_there=True)
NODES = Kind("v1", "Node", "nodes", is_always_there=True)
EVENTS = Kind("v1", "Event", "events")
CONFIG_MAPS = Kind("v1", "ConfigMap", "configmaps", is_always_there=True)
DEPLOYMENTS = Kind("apps/v1", "Deployment", "deployments", is_always_there=True)
VOLCANO_JOBS = Kind("batch.volcano.sh/v1alpha1", "Job", "jobs")
VOLCANO_GROUPS = Kind("scheduling.volcano.sh/v1beta1", "PodGroup", "podgroups")
QUEUES = Kind("scheduling.volcano.sh/v1beta1", "Queue", "queues", is_always_there=True)
COMMANDS = Kind("bus.volcano.sh/v1alpha1", "Command", "commands")
GANG_GROUPS = Kind("scheduling.sigs.k8s.io/v1alpha1", "PodGroup", "podgroups")
ELASTIC_QUOTAS = Kind("scheduling.sigs.k8s.io/v1alpha1", "ElasticQuota", "elasticquotas")


def parsed(model: type[Model], document: Document, query: Query) -> Model:
    try:
        return model.model_validate(document)
    except ValidationError as error:
        why = say("gap.bad_object", why=first_problem(error))
        raise CouldNotLook(Gap(query.source, why)) from error


class Client:
    def __init__(self, api: Api):
        self.api = api
        self.gaps: list[Gap] = []

    async def get(self, query: Query, model: type[Model]) -> Model | None:
        document = await self.api.get(query)
        return None if document is None else parsed(model, document, query)

    async def each(self, query: Query, model: type[Model]) -> list[Model]:
        return await self.reduced(query, model, lambda found: found)

    async def reduced(
        self, query: Query, model: type[Model], keep: Callable[[Model], T]
    ) -> list[T]:
        return await self.api.each(query, lambda document: keep(parsed(model, document, query)))

    async def each_if_installed(self, query: Query, model: type[Model]) -> list[Model]:
        """A cluster without a custom resource has none of its objects."""
        try:
            return await self.each(query, model)
        except ApiFailure as error:
            if error.status == NOT_FOUND:
                return []
            raise

    async def attempt(self, work: Awaitable[T]) -> T | None:
        """Keep a failure as a gap, and go on."""
        try:
            return await work
        except CouldNotLook as error:
            self.gaps.append(error.gap)
            return None
