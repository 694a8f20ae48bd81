"""One user's sessions leave room for everybody else's."""

import httpx2
import pytest

from bwhy_tools.base.settings import Settings
from bwhy_tools.base.state import StateFolder
from bwhy_tools.base.wording import Wording
from bwhy_tools.server import http
from bwhy_tools.server.tokens import Tokens
from bwhy_tools.service.core import Service

HELLO = {
    "protocolVersion": "2025-06-18",
    "capabilities": {},
    "clientInfo": {"name": "test", "version": "1"},
}


@pytest.mark.anyio
async def test_abandoned_sessions_lock_out_neither_others_nor_their_user(monkeypatch):
    monkeypatch.setattr(http, "MAX_SESSIONS", 8)
    monkeypatch.setattr(http, "MAX_SESSIONS_PER_USER", 3, raising=False)
    settings = Settings()
    tokens = Tokens(StateFolder(settings))
    ada, ada_again, bo = [(await tokens.issue(user, "user"))[0] for user in ("ada", "ada", "bo")]
    app = http.build_app(Service(settings, Wording(), None))
    client = httpx2.AsyncClient(transport=httpx2.ASGITransport(app), base_url="http://localhost")

    async def ask(token, opened=None):
        """Open a session, or ping the one that `opened` answered with."""
        headers = {"Authorization": f"Bearer {token}"}
        call = {"method": "initialize", "params": HELLO}
        if opened:
            headers["Mcp-Session-Id"], call = opened.headers["Mcp-Session-Id"], {"method": "ping"}
        return await client.post("/mcp", headers=headers, json={"jsonrpc": "2.0", "id": 1, **call})

    async with app.router.lifespan_context(app), client:
        bos, in_use, abandoned = await ask(bo), await ask(ada), await ask(ada)
        for token in [ada, ada_again] * 6:
            assert (await ask(ada, in_use)).status_code == 200
            assert (await ask(token)).status_code == 200
        assert (await ask(bo)).status_code == 200
        assert (await ask(bo, bos)).status_code == 200
        assert (await ask(ada, abandoned)).status_code == 404
