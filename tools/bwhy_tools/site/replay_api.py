"""A Kubernetes API played back from a recording's objects."""

from collections.abc import Callable
from typing import Any, TypeVar

from bwhy_tools.base.errors import CouldNotLook, not_recorded
from bwhy_tools.site.api import ApiFailure, Context, Document, Kind, LogQuery, Query
from bwhy_tools.site.recording import Recording

T = TypeVar("T")

# In `api_errors`: the server answered that there is no such object.
ABSENT = 0


class ReplayApi:
    def __init__(self, recording: Recording):
        self._recording = recording
        self._errors = {error.request: error for error in recording.api_errors}
        _, namespace, *_ = [*recording.job.split("/"), "default"]
        self.context = Context(None, namespace)

    async def get(self, query: Query) -> Document | None:
        error = self._errors.get(query.source)
        if error and error.status == ABSENT:
            return None
        return next(iter(self._matching(query)), None)

    async def each(self, query: Query, read: Callable[[Document], T]) -> list[T]:
        return [read(document) for document in self._matching(query)]

    async def log(self, query: LogQuery) -> str:
        self._fail_as_recorded(query.source)
        if query.key not in self._recording.pod_logs:
            raise CouldNotLook(not_recorded(query.source))
        return self._recording.pod_logs[query.key]

    async def create(self, query: Query, document: Document) -> Document:
        raise CouldNotLook(not_recorded(query.source))

    def _matching(self, query: Query) -> list[Document]:
        self._fail_as_recorded(query.source)
        of_kind = [each for each in self._recording.objects if _is_a(each, query.kind)]
        if not of_kind and query.kind.is_always_there:
            raise CouldNotLook(not_recorded(query.source))
        return [each for each in of_kind if _is_selected(each, query)]

    def _fail_as_recorded(self, source: str) -> None:
        if error := self._errors.get(source):
            raise ApiFailure(source, error.status, error.error)


def _is_a(document: Document, kind: Kind) -> bool:
    return (document.get("apiVersion"), document.get("kind")) == (kind.api_version, kind.name)


def _at(document: Any, *path: str) -> Any:
    for key in path:
        document = document.get(key, "") if isinstance(document, dict) else ""
    return document


def _is_selected(document: Document, query: Query) -> bool:
    wanted = {("namespace",): query.namespace, ("name",): query.name}
    if any(value and _at(document, "metadata", *path) != value for path, value in wanted.items()):
        return False
    for term in filter(None, query.labels.split(",")):
        key, _, value = term.partition("=")
        if _at(document, "metadata", "labels", key) != value:
            return False
    for term in filter(None, query.fields.split(",")):
        path, _, value = term.partition("=")
        if (_at(document, *path.removesuffix("!").split(".")) == value) == path.endswith("!"):
            return False
    return True
