"""A real Kubernetes API server. lightkube supplies the configuration and the credentials."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import anyio
import httpx2
import yaml
from lightkube import ConfigError, KubeConfig, SingleConfig
from lightkube.config.client_adapter import ConnectionParams

from bwhy_tools.base.errors import BwhyError
from bwhy_tools.base.retry import again_while_busy
from bwhy_tools.base.settings import Settings
from bwhy_tools.base.wording import say
from bwhy_tools.site.api import (
    LOG_LINES,
    NOT_FOUND,
    ApiFailure,
    Context,
    Document,
    Kind,
    LogQuery,
    Query,
)

T = TypeVar("T")

PAGE_SIZE = 1000
MAX_OBJECTS = 500_000
MAX_LOG_BYTES = 8 * 2**20
_BUSY = (429, 503)
_BAD_CONFIG = (ConfigError, yaml.YAMLError, OSError, ValueError, LookupError, TypeError)


def _chosen_config(context: str | None) -> SingleConfig:
    """As in kubectl, KUBECONFIG may list several files, and wins over a pod's own account."""
    paths = [
        Path(path).expanduser() for path in os.environ.get("KUBECONFIG", "").split(":") if path
    ]
    existing = [path for path in paths if path.exists()] or paths
    configs = [KubeConfig.from_file(path) for path in existing] or [KubeConfig.from_env()]
    name = context or next((each.current_context for each in configs if each.current_context), None)
    config = next((each for each in configs if name in each.contexts), configs[0]).get(name)
    if config is None or config.user is None:
        raise ConfigError(f"the context {name} names no user")
    return config


class LiveApi:
    def __init__(self, settings: Settings):
        self._timeout = settings.command_timeout
        try:
            config = _chosen_config(settings.kube_context)
            # Kept for all requests, so that a credential plugin runs once.
            self._connection = ConnectionParams(timeout=None).httpx_params(config)
        except (*_BAD_CONFIG, AttributeError) as error:
            # A YAML error quotes its line, which may hold a token.
            why = getattr(error, "problem", None) or (
                error if isinstance(error, ConfigError) else repr(error)
            )
            raise BwhyError(say("error.bad_kubeconfig", why=why)) from error
        self.context = Context(config.cluster.server, config.namespace.strip())

    async def get(self, query: Query) -> Document | None:
        response = await self._read(query.source, query.path, {})
        if response.status_code == NOT_FOUND and _status(response).get("details", {}).get("name"):
            return None
        return _document(query.source, response)

    async def each(self, query: Query, read: Callable[[Document], T]) -> list[T]:
        selectors = {"labelSelector": query.labels, "fieldSelector": query.fields}
        params: dict[str, Any] = {"limit": PAGE_SIZE, **selectors}
        # The items of a list do not always say what they are.
        identity = {"apiVersion": query.kind.api_version, "kind": query.kind.name}
        found: list[T] = []
        for _ in range(MAX_OBJECTS // PAGE_SIZE):
            page = _document(query.source, await self._read(query.source, query.path, params))
            found += [read(identity | item) for item in page.get("items") or ()]
            params["continue"] = page.get("metadata", {}).get("continue")
            if not params["continue"]:
                return found
        raise ApiFailure(query.source, 413, f"more than {MAX_OBJECTS} objects")

    async def log(self, query: LogQuery) -> str:
        pod = Query(Kind("v1", "Pod", "pods"), query.namespace, query.pod)
        params = {
            "container": query.container,
            "previous": query.previous,
            "tailLines": LOG_LINES,
            "limitBytes": MAX_LOG_BYTES,
        }
        response = await self._read(query.source, f"{pod.path}/log", params)
        # The limit cuts off the end, which is the part that matters.
        if len(response.content) >= MAX_LOG_BYTES:
            raise ApiFailure(query.source, 413, f"more than {MAX_LOG_BYTES // 2**20} MB")
        if not response.is_success:
            status = 410 if response.status_code == NOT_FOUND else response.status_code
            raise ApiFailure(query.source, status, _said(response))
        return response.content.decode(errors="replace")

    async def create(self, query: Query, document: Document) -> Document:
        source = f"create {query.kind.resource} -n {query.namespace}"
        return _document(source, await self._send(source, "POST", query.path, json=document))

    async def _read(self, source: str, path: str, params: dict[str, Any]) -> httpx2.Response:
        async def ask() -> httpx2.Response:
            return await self._send(source, "GET", path, params=params)

        def is_busy(response: httpx2.Response) -> bool:
            return response.status_code in _BUSY

        response = await ask()
        return await again_while_busy(ask, is_busy, anyio.sleep) if is_busy(response) else response

    async def _send(self, source: str, method: str, path: str, **content: Any) -> httpx2.Response:
        try:
            with anyio.fail_after(self._timeout):
                async with httpx2.AsyncClient(**self._connection) as client:
                    return await client.request(method, path, **content)
        except TimeoutError as error:
            raise ApiFailure(source, None, f"timed out after {self._timeout:g} s") from error
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            raise ApiFailure(source, None, str(error) or type(error).__name__) from error
        except _BAD_CONFIG as error:
            raise ApiFailure(source, 401, str(error)) from error


def _status(response: httpx2.Response) -> Document:
    try:
        document = response.json()
    except ValueError:
        return {}
    return document if isinstance(document, dict) else {}


def _said(response: httpx2.Response) -> str:
    return str(_status(response).get("message") or response.text[:200] or response.status_code)


def _document(source: str, response: httpx2.Response) -> Document:
    document = _status(response)
    if not response.is_success or not document:
        raise ApiFailure(source, response.status_code, _said(response))
    return document
