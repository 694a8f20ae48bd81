"""An API that notes down what another answers, without secrets or environment values."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from bwhy_tools.base.masking import MASK, mask_secrets
from bwhy_tools.site import TAIL_BYTES
from bwhy_tools.site.api import Api, ApiFailure, Document, LogQuery, Query
from bwhy_tools.site.recording import RecordedApiError
from bwhy_tools.site.replay_api import ABSENT

T = TypeVar("T")

# Other annotations can hold anything: kubectl keeps the whole manifest in one.
_SCHEDULING_ANNOTATIONS = (
    "volcano.sh/",
    "scheduling.k8s.io/",
    "gang.scheduling.koordinator.sh/",
    "pod-group.scheduling.sigs.k8s.io/",
)
_NAMED_VALUES = ("env", "httpHeaders")
_FREE_FORM = ("command", "args", "options", "volumeAttributes")
_SHORTEST_SECRET = 8


class RecorderApi:
    def __init__(self, api: Api):
        self._api = api
        self.context = api.context
        self.errors: list[RecordedApiError] = []
        self._objects: dict[str, Document] = {}
        self._logs: dict[str, str] = {}
        self._values_by_pod: dict[str, set[str]] = {}

    async def get(self, query: Query) -> Document | None:
        with self._noting_errors():
            document = await self._api.get(query)
        if document is None:
            self.errors.append(RecordedApiError(request=query.source, status=ABSENT))
        return document and self._noted(document)

    async def each(self, query: Query, read: Callable[[Document], T]) -> list[T]:
        with self._noting_errors():
            return await self._api.each(query, lambda document: read(self._noted(document)))

    async def log(self, query: LogQuery) -> str:
        with self._noting_errors():
            text = await self._api.log(query)
        kept = text[-8 * TAIL_BYTES :]
        # Programs print their environment.
        for value in self._values_by_pod.get(query.key, ()):
            kept = kept.replace(value, MASK)
        self._logs[query.key] = mask_secrets(kept)
        return text

    async def create(self, query: Query, document: Document) -> Document:
        raise AssertionError("a capture only reads")

    def recorded(self) -> dict[str, Any]:
        objects = list(self._objects.values())
        return {"objects": objects, "pod_logs": self._logs, "api_errors": self.errors}

    def _noted(self, document: Document) -> Document:
        metadata = document["metadata"]
        key = f"{metadata.get('namespace')}/{metadata['name']}"
        values = self._values_by_pod.setdefault(key, set())
        self._objects[f"{document['apiVersion']} {document['kind']} {key}"] = _cleaned(
            document, "", values
        )
        return document

    @contextmanager
    def _noting_errors(self) -> Iterator[None]:
        try:
            yield
        except ApiFailure as error:
            noted = RecordedApiError(
                request=error.gap.source, status=error.status, error=error.said
            )
            self.errors.append(noted)
            raise


def _cleaned(value: Any, key: str, removed: set[str]) -> Any:
    if key in _NAMED_VALUES and isinstance(value, list):
        values = [each.get("value", "") for each in value]
        removed.update(each for each in values if len(each) >= _SHORTEST_SECRET)
        return [each | {"value": MASK} if "value" in each else each for each in value]
    if key in _FREE_FORM:
        return dict.fromkeys(value, MASK) if isinstance(value, dict) else [MASK]
    if key == "annotations":
        return {name: value[name] for name in value if name.startswith(_SCHEDULING_ANNOTATIONS)}
    if key in ("labels", "matchLabels", "nodeSelector"):
        return value
    if isinstance(value, dict):
        kept = value.keys() - {"managedFields", "images", "binaryData"}
        return {name: _cleaned(value[name], name, removed) for name in value if name in kept}
    if isinstance(value, list):
        return [_cleaned(item, "", removed) for item in value]
    is_prose = isinstance(value, str) and (" " in value or "://" in value)
    return mask_secrets(value) if is_prose else value
