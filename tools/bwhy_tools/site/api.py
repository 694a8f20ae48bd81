"""The door to a Kubernetes API server."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol, TypeVar
from urllib.parse import quote

from bwhy_tools.base.errors import CouldNotLook, Gap
from bwhy_tools.base.wording import say

T = TypeVar("T")
Document = dict[str, Any]

LOG_LINES = 2000
NOT_FOUND = 404


class Kind(NamedTuple):
    api_version: str
    name: str
    plural: str
    # A recording that has none of these did not look.
    is_always_there: bool = False

    @property
    def resource(self) -> str:
        group = self.api_version.rpartition("/")[0]
        return f"{self.plural}.{group}" if group else self.plural


class Query(NamedTuple):
    kind: Kind
    namespace: str | None = None
    name: str | None = None
    labels: str = ""  # key=value, joined by commas
    fields: str = ""  # path=value or path!=value, joined by commas

    @property
    def path(self) -> str:
        root = "/apis" if "/" in self.kind.api_version else "/api"
        parts = ["namespaces", self.namespace] if self.namespace else []
        parts += [self.kind.plural, *filter(None, [self.name])]
        return "/".join([root, self.kind.api_version, *(quote(part, safe="") for part in parts)])

    @property
    def source(self) -> str:
        words = ["get" if self.name else "list", self.kind.resource, *filter(None, [self.name])]
        words += ["-n", self.namespace] if self.namespace else []
        return " ".join([*words, "-l", self.labels] if self.labels else words)


class LogQuery(NamedTuple):
    namespace: str
    pod: str
    container: str
    previous: bool = False

    @property
    def key(self) -> str:
        return f"{self.namespace}/{self.pod}"

    @property
    def source(self) -> str:
        return f"logs {self.pod} -n {self.namespace}"


class Context(NamedTuple):
    server: str | None
    namespace: str


class ApiFailure(CouldNotLook):
    """`status` is None when no answer came, and 404 when the kind itself is unknown."""

    def __init__(self, source: str, status: int | None, said: str):
        keys = {None: "gap.api_silent", 401: "gap.api_unknown_user", 403: "gap.api_forbidden"}
        key = "gap.api_no_kind" if status == NOT_FOUND else keys.get(status, "gap.failed")
        super().__init__(Gap(source, say(key, said=said)))
        self.status = status
        self.said = said


class Api(Protocol):
    """Methods raise `CouldNotLook` when they get no answer."""

    @property
    def context(self) -> Context: ...

    async def get(self, query: Query) -> Document | None:
        """None: there is no such object."""

    async def each(self, query: Query, read: Callable[[Document], T]) -> list[T]:
        """List objects. Each page is reduced by `read` before the next is fetched."""

    async def log(self, query: LogQuery) -> str: ...

    async def create(self, query: Query, document: Document) -> Document:
        """Send one request, and never repeat it."""
