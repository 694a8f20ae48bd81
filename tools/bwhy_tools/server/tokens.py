"""Tokens: one file each, named for the token's hash. The token itself is never stored."""

import hashlib
import secrets
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from bwhy_tools.base.errors import BwhyError
from bwhy_tools.base.state import StateFolder
from bwhy_tools.base.user_files import replacing
from bwhy_tools.base.wording import say
from bwhy_tools.facts.caller import Role
from bwhy_tools.results.site import TokenInfo

ID_LENGTH = 8


def _hash(token: str) -> str:
    # A token is 256 random bits, so it needs neither a salt nor a slow hash.
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


def _read(path: Path) -> TokenInfo | None:
    with suppress(FileNotFoundError, ValueError):
        return TokenInfo.model_validate_json(path.read_bytes())
    return None


def _read_all(folder: Path) -> dict[Path, TokenInfo]:
    return {path: info for path in folder.glob("tokens/*.json") if (info := _read(path))}


class Tokens:
    def __init__(self, state: StateFolder):
        self._state = state

    async def issue(self, user: str, role: Role) -> tuple[str, TokenInfo]:
        if user == "all":
            raise BwhyError(say("error.token_for_all"))
        token = f"bwhy_{secrets.token_urlsafe(32)}"
        digest, now = _hash(token), datetime.now().astimezone()
        info = TokenInfo(id=digest[:ID_LENGTH], user=user, role=role, created_at=now)

        def write(folder: Path) -> None:
            (folder / "tokens").mkdir(mode=0o700, exist_ok=True)
            with replacing(folder / "tokens" / f"{digest}.json") as file:
                file.write(info.model_dump_json())

        await self._state.use(write)
        return token, info

    async def find(self, token: str) -> TokenInfo | None:
        """This reads the disk each time, so that a revocation holds at once."""
        return await self._state.use(lambda at: _read(at / "tokens" / f"{_hash(token)}.json"))

    async def all(self) -> list[TokenInfo]:
        found = await self._state.use(_read_all)
        return sorted(found.values(), key=lambda info: info.created_at)

    async def revoke(self, id_or_user: str) -> list[TokenInfo]:
        def remove(folder: Path) -> list[TokenInfo]:
            found = _read_all(folder)
            chosen = [path for path, info in found.items() if id_or_user in (info.id, info.user)]
            for path in chosen:
                path.unlink(missing_ok=True)
            return [found[path] for path in chosen]

        if revoked := await self._state.use(remove):
            return revoked
        raise BwhyError(say("error.no_token", typed=id_or_user))
