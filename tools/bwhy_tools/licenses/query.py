"""Asking all the license servers at once."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

from bwhy_tools.base.concurrency import Once, gather, off_the_loop, or_gap
from bwhy_tools.base.errors import CouldNotLook, Gap
from bwhy_tools.base.settings import Settings
from bwhy_tools.base.wording import say
from bwhy_tools.facts.licenses import Licenses, ServerStatus
from bwhy_tools.licenses.flexnet import parse_license_lines, parse_lmstat
from bwhy_tools.licenses.rlm import parse_rlmstat
from bwhy_tools.licenses.servers import (
    Manager,
    Server,
    distinct,
    is_member_of,
    servers_in,
    servers_in_flexlmrc,
    without_repeats,
)
from bwhy_tools.site import Command, Site

MAX_SERVERS = 32
MAX_SINGLE_FEATURES = 3
# A name comes from a job's log, and may pass through the shell of a site's prefix.
_FEATURE_NAME = re.compile(r"\w[\w.-]{0,63}", re.ASCII)
# Makes a whole command of a program and a command that holds only its arguments.
Prefixer = Callable[[Sequence[str], Command], Command]

_PARSERS = {"flexnet": parse_lmstat, "rlm": parse_rlmstat}
_PROGRAMS = {
    "flexnet": [("lmstat",), ("lmutil", "lmstat")],
    "rlm": [("rlmutil", "rlmstat"), ("rlmstat",)],
}


class _TooSlow(CouldNotLook):
    """The whole list did not come in time, though one feature's may."""


class LicenseQuery:
    """Asks each server at most once, however many jobs want to know."""

    def __init__(self, site: Site, settings: Settings, prefixed: Prefixer, once: Once):
        self._site = site
        self._settings = settings
        self._prefixed = prefixed
        self._once = once
        self._too_slow: dict[Server, Gap] = {}

    async def servers(self, job_env: Mapping[str, str] | None = None) -> list[Server]:
        return distinct(
            [
                *servers_in(job_env or {}),
                *(Server("flexnet", address) for address in self._settings.license_servers),
                *(Server("rlm", address) for address in self._settings.rlm_servers),
                *servers_in(self._site.env),
                *await self._once.get("flexlmrc", self._remembered),
            ]
        )

    async def _remembered(self) -> list[Server]:
        """FlexNet notes each server that has once served the user, and goes on using it."""
        if not (home := self._site.env.get("HOME")):
            return []
        file = await or_gap(self._site.read_tail(f"{home}/.flexlmrc", self._settings.file_timeout))
        return [] if file is None or isinstance(file, Gap) else servers_in_flexlmrc(file.text)

    async def ask(
        self, servers: list[Server], waits: int = 0, features: Sequence[str] = ()
    ) -> Licenses:
        """After each wait, which `waits` counts, the servers are asked anew.

        One that takes too long over its whole list is asked for these `features` alone.
        """
        if not servers:
            return Licenses(gaps=(Gap("lmstat", say("gap.no_license_servers")),))
        asked = servers[:MAX_SERVERS]
        answers = await gather(or_gap(self._shared(server, waits)) for server in asked)
        slow = [server for server in asked if server in self._too_slow]
        parts = await gather(self._in_parts(server, waits, features) for server in slow)
        statuses: list[ServerStatus] = []
        gaps = []
        answered = [each for each in answers if isinstance(each, ServerStatus) and each.answered]
        for server, answer in zip(asked, answers, strict=True):
            is_silent = isinstance(answer, Gap) or not answer.answered
            # One of a redundant set may be down while the set is well.
            if is_silent and any(is_member_of(server, each) for each in answered):
                continue
            if isinstance(answer, Gap):
                gaps.append(answer)
            else:
                statuses.append(answer)
        statuses = without_repeats([*statuses, *filter(None, parts)])
        gaps += [
            Gap(status.source, say("gap.failed", said=status.error))
            for status in statuses
            if not status.answered or status.broke_off
        ]
        if len(servers) > MAX_SERVERS:
            gaps.append(Gap("lmstat", say("gap.too_many_servers", limit=MAX_SERVERS)))
        return Licenses(tuple(statuses), tuple(gaps))

    async def dated(self, servers: list[Server], features: Sequence[str] = ()) -> Licenses:
        """Also find each feature's expiry, which `lmstat -a` gives only while it is in use."""
        licenses = await self.ask(servers, features=features)
        flexnet = {each.address for each in servers if each.manager == "flexnet"}
        await gather(
            or_gap(self._add_dates(each))
            for each in licenses.servers
            if each.address in flexnet and not all(x.expiries for x in each.features)
        )
        return licenses

    async def _add_dates(self, status: ServerStatus) -> None:
        query = Command(["-i", "-c", status.address], self._settings.command_timeout)
        ask = partial(self._site.run, self.completed("flexnet", query))
        result = await self._once.get(("dates", status.address), ask)
        # Half a list could lack the pool that lasts longest.
        dates = parse_license_lines(result.stdout) if result.exit == 0 else {}
        for feature in status.features:
            feature.expiries = list({*feature.expiries, *dates.get(feature.name, ())})

    @property
    def has_slow_servers(self) -> bool:
        return bool(self._too_slow)

    async def _in_parts(
        self, server: Server, waits: int, features: Sequence[str]
    ) -> ServerStatus | None:
        names = [name for name in dict.fromkeys(features) if _FEATURE_NAME.fullmatch(name)]
        answers = await gather(
            or_gap(self._once.get((server, waits, name), partial(self._ask_one, server, name)))
            for name in names[:MAX_SINGLE_FEATURES]
        )
        parts = [each for each in answers if isinstance(each, ServerStatus) and each.answered]
        listed = [feature for part in parts for feature in part.features]
        return replace(parts[0], features=listed) if parts else None

    def completed(self, manager: Manager, arguments: Command) -> Command:
        """Put the site's prefix and the installed program in front of a query's arguments."""
        program = self._program(manager)
        names = [argv[0] for argv in _PROGRAMS[manager]]
        source = f"{_PROGRAMS[manager][0][-1]} {arguments.source}"
        if program is None:
            raise CouldNotLook(Gap(source, say("gap.no_license_program", programs=names)))
        return self._prefixed(program, arguments)

    def _program(self, manager: Manager) -> tuple[str, ...] | None:
        """Return the command that asks this manager, or None if it is not installed."""
        chosen = self._settings.lmstat if manager == "flexnet" else self._settings.rlmstat
        if chosen:
            return chosen
        # Behind a prefix the program runs on another host, whose PATH we cannot see.
        if self._settings.license_prefix:
            return _PROGRAMS[manager][0]
        return next((argv for argv in _PROGRAMS[manager] if self._site.has_program(argv[0])), None)

    async def _shared(self, server: Server, waits: int) -> ServerStatus:
        if gap := self._too_slow.get(server):
            raise CouldNotLook(gap)
        try:
            return await self._once.get((server, waits), lambda: self._ask_one(server))
        except _TooSlow as error:
            self._too_slow[server] = error.gap
            raise

    async def _ask_one(self, server: Server, feature: str | None = None) -> ServerStatus:
        what = ["-f", feature] if feature else ["-a"]
        query = Command([*what, "-c", server.address], self._settings.command_timeout)
        command = self.completed(server.manager, query)
        result = await self._site.run(command)
        # Half a listing would show seats without their holders.
        if result.exit is None or result.dropped_bytes:
            gap = result.failure().gap
            raise _TooSlow(gap) if server.manager == "flexnet" else CouldNotLook(gap)
        text = f"{result.stdout}\n{result.stderr}"
        status = await off_the_loop(_PARSERS[server.manager], text, server.address)
        # A manager also fails when it has listed all, and a host or a daemon in that list is down.
        if result.exit and status.answered and not (status.error or status.daemons_down):
            status.break_off(result.last_words)
        if not status.answered and not status.error:
            raise result.failure()
        status.source = result.source
        return status
