"""`bwhy serve` and `bwhy token`."""

import json as json_module
from enum import StrEnum
from typing import Annotated

import typer

from bwhy_agent.cli import OutputLost
from bwhy_agent.cli.common import (
    JsonOption,
    LangOption,
    NoProbeOption,
    ReadOnlyOption,
    ReplayOption,
    run,
    started,
)
from bwhy_agent.cli.output import print_json, warn
from bwhy_tools.base.names import checked_name
from bwhy_tools.base.state import StateFolder
from bwhy_tools.base.wording import say
from bwhy_tools.report.listings import columns
from bwhy_tools.server.tokens import Tokens
from bwhy_tools.service.core import Service

DEFAULT_HOST, DEFAULT_PORT = "127.0.0.1", 8420


class TokenAction(StrEnum):
    ISSUE = "issue"
    LIST = "list"
    REVOKE = "revoke"


class Role(StrEnum):
    USER = "user"
    OPERATOR = "operator"


def serve(
    http: Annotated[
        bool, typer.Option("--http", help="Serve many users at /mcp. Each needs a token.")
    ] = False,
    host: Annotated[
        str | None, typer.Option(help=f"With --http: the address. Default: {DEFAULT_HOST}.")
    ] = None,
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, help=f"With --http. Default: {DEFAULT_PORT}.")
    ] = None,
    lang: LangOption = None,
    replay: ReplayOption = None,
    no_probe: NoProbeOption = False,
    read_only: ReadOnlyOption = False,
) -> None:
    """Serve the tools to an MCP client, on stdio or over HTTP."""
    if not http and (host, port) != (None, None):
        raise typer.BadParameter("needs --http", param_hint="--host, --port")
    with started(lang, replay, no_probe, read_only) as service:
        if http:
            _serve_http(service, host or DEFAULT_HOST, DEFAULT_PORT if port is None else port)
        else:
            _serve_stdio(service)


def _serve_stdio(service: Service) -> None:
    from bwhy_tools.server import stdio
    from bwhy_tools.server.app import build_server

    server = build_server(service)
    if error := run(lambda: stdio.serve(server)):
        raise OutputLost(error)


def _serve_http(service: Service, host: str, port: int) -> None:
    from bwhy_tools.server import http

    if not run(Tokens(StateFolder(service.settings)).all):
        warn(service.wording.label("serve.no_tokens"))
    app = http.build_app(service)
    with http.listen(host, port) as listener:
        name = f"[{host}]" if ":" in host else host
        url = f"http://{name}:{listener.getsockname()[1]}/mcp"
        warn(service.wording(say("serve.listening", url=url)))
        http.serve(app, listener)


def token(
    action: TokenAction,
    who: Annotated[
        str | None, typer.Argument(metavar="WHO", help="A user; to revoke, also a token's id.")
    ] = None,
    role: Annotated[Role, typer.Option(help="For a new token.")] = Role.USER,
    json: JsonOption = False,
    lang: LangOption = None,
) -> None:
    """Issue, list or revoke the tokens of `bwhy serve --http`."""
    if who is None and action is not TokenAction.LIST:
        raise typer.BadParameter("name a user", param_hint="WHO")
    with started(lang) as service:
        tokens, wording = Tokens(StateFolder(service.settings)), service.wording
        name = checked_name(who) if who is not None else ""
        if action is TokenAction.ISSUE:
            secret, info = run(lambda: tokens.issue(name, role.value))
            print(
                json_module.dumps(info.model_dump(mode="json") | {"token": secret})
                if json
                else secret
            )
            warn(wording(say("serve.issued", **dict(info))))
            return
        is_revoking = action is TokenAction.REVOKE
        found = run(lambda: tokens.revoke(name) if is_revoking else tokens.all())
        found = [each for each in found if name in ("", each.user, each.id)]
        if json:
            for each in found:
                print_json(each)
        elif is_revoking:
            print(wording(say("serve.revoked", ids=[each.id for each in found])))
        else:
            rows = [(t.id, t.user, t.role, f"{t.created_at:%Y-%m-%d %H:%M}") for t in found]
            print(columns([wording.label("listing.token_columns").split(), *rows]))
