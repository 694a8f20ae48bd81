"""Where menus wait for a person."""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from bwhy_tools.base.errors import BwhyError
from bwhy_tools.base.state import StateFolder, forget_old, open_private
from bwhy_tools.base.wording import say
from bwhy_tools.results.menu import ID_LENGTH, Menu, fingerprint

# Long after any menu has expired. Until then a late answer is told why it is too late.
KEEP_SECONDS = 2 * 24 * 3600


class MenuStore(Protocol):
    async def save(self, menu: Menu) -> None: ...

    async def load(self, menu_id: str) -> Menu:
        """Raises `BwhyError` for a menu that is unknown, used or altered."""

    async def claim(self, menu_id: str) -> None:
        """Use a menu up. Of all who try, exactly one succeeds; the rest get `BwhyError`."""

    async def unused(self) -> list[Menu]: ...


def _unknown(menu_id: str) -> BwhyError:
    return BwhyError(say("refusal.unknown_menu", menu=menu_id))


def _used(menu_id: str) -> BwhyError:
    return BwhyError(say("refusal.used_menu", menu=menu_id))


class FolderStore:
    """One file a menu, renamed when it is used. A rename is atomic on NFS too."""

    def __init__(self, state: StateFolder):
        self._state = state

    async def save(self, menu: Menu) -> None:
        def write(folder: Path) -> None:
            path = _path(folder, menu.menu)
            path.parent.mkdir(mode=0o700, exist_ok=True)
            forget_old(path.parent, KEEP_SECONDS)
            with open(path, "x", encoding="utf-8", opener=open_private) as file:
                json.dump(menu.model_dump(mode="json"), file, indent=1)

        await self._state.use(write)

    async def load(self, menu_id: str) -> Menu:
        return await self._state.use(lambda folder: _read(_path(folder, menu_id)))

    async def claim(self, menu_id: str) -> None:
        def rename(folder: Path) -> None:
            path = _path(folder, menu_id)
            try:
                path.rename(path.with_suffix(".used"))
            except FileNotFoundError as error:
                raise _used(menu_id) from error

        await self._state.use(rename)

    async def unused(self) -> list[Menu]:
        def read_all(folder: Path) -> list[Menu]:
            menus = []
            for path in folder.glob("menus/*.json"):
                with suppress(BwhyError):
                    menus.append(_read(path))
            return menus

        return await self._state.use(read_all)


def _path(folder: Path, menu_id: str) -> Path:
    if not re.fullmatch(rf"[0-9a-f]{{{ID_LENGTH}}}", menu_id):
        raise _unknown(menu_id)
    return folder / "menus" / f"{menu_id}.json"


def _read(path: Path) -> Menu:
    menu_id = path.stem
    try:
        content = json.loads(path.read_bytes())
        menu = Menu.model_validate(content)
    except FileNotFoundError as error:
        was_used = path.with_suffix(".used").exists()
        raise (_used if was_used else _unknown)(menu_id) from error
    except ValueError as error:
        raise BwhyError(say("refusal.altered_menu", menu=menu_id)) from error
    if not menu_id == menu.menu == fingerprint(content):
        raise BwhyError(say("refusal.altered_menu", menu=menu_id))
    return menu


class MemoryStore:
    """For a replay, which leaves no trace on disk."""

    def __init__(self) -> None:
        self._menus: dict[str, Menu] = {}
        self._used: set[str] = set()

    async def save(self, menu: Menu) -> None:
        self._menus[menu.menu] = menu

    async def load(self, menu_id: str) -> Menu:
        if menu_id not in self._menus:
            raise (_used if menu_id in self._used else _unknown)(menu_id)
        return self._menus[menu_id]

    async def claim(self, menu_id: str) -> None:
        if self._menus.pop(menu_id, None) is None:
            raise _used(menu_id)
        self._used.add(menu_id)

    async def unused(self) -> list[Menu]:
        return list(self._menus.values())
