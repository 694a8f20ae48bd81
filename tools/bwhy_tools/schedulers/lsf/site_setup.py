"""How this site has set LSF up: which LSF it is, its units, and what it lets users do."""

import re

from bwhy_tools.base.concurrency import Once, or_gap
from bwhy_tools.base.errors import Gap
from bwhy_tools.facts.host import Cluster
from bwhy_tools.schedulers.client import QueryClient
from bwhy_tools.schedulers.lsf.cluster_tables import IBM, parse_lsid

FIRST_VERSION_WITH_JSON = (10, 1, 0, 2)
_ASSIGNMENT = re.compile(r"^[ \t]*([A-Z][A-Z_0-9]+)[ \t]*=[ \t]*\"?([^\s\"#]*)", re.M)


def _is_yes(value: str | None) -> bool:
    return (value or "").upper() in ("Y", "YES")


class SiteSetup:
    def __init__(self, client: QueryClient):
        self._client = client
        self._once = Once()

    async def cluster(self) -> Cluster:
        return await self._once.get("lsid", self._identify)

    async def is_ibm(self) -> bool:
        cluster = await or_gap(self.cluster())
        return isinstance(cluster, Cluster) and cluster.product == IBM

    async def is_recent_ibm(self) -> bool:
        """One fix pack brought both `-json` and sizes with a unit."""
        if not await self.is_ibm():
            return False
        version = (await self.cluster()).version
        return tuple(int(part) for part in version.split(".")) >= FIRST_VERSION_WITH_JSON

    async def uncondensed(self) -> list[str]:
        """Without this option, a group with CONDENSE=Y is shown in place of its hosts."""
        return ["-X"] if await self.is_ibm() else []

    async def stated_unit(self) -> str | None:
        if self._client.settings.lsf_unit:
            return self._client.settings.lsf_unit
        unit = (await self._conf() or {}).get("LSF_UNIT_FOR_LIMITS", "")[:1].upper()
        return f"{unit}B" if unit and unit in "KMGT" else None

    async def memory_unit(self) -> str:
        """Tell what a bare number in `rusage[mem=]` means."""
        return await self.stated_unit() or "MB"

    async def limit_unit(self) -> str | None:
        """Tell what a bare number after `-M` means. None: lsf.conf could not be read."""
        if await self.stated_unit() or not await self.is_ibm():
            return await self.memory_unit()
        return None if await self._conf() is None else "KB"

    async def is_on_in_conf(self, name: str) -> bool:
        return _is_yes((await self._conf() or {}).get(name))

    async def is_on(self, name: str) -> bool | None:
        """Look a switch of lsb.params up. None: the parameters could not be read."""
        parameters = await self.parameters()
        return None if parameters is None else _is_yes(parameters.get(name))

    async def parameters(self) -> dict[str, str] | None:
        return await self._once.get("bparams", self._read_parameters)

    async def _read_parameters(self) -> dict[str, str] | None:
        every = "-a" if await self.is_ibm() else "-l"
        result = await or_gap(self._client.ask_whole("bparams", every))
        return None if isinstance(result, Gap) else dict(_ASSIGNMENT.findall(result.stdout)) or None

    async def _conf(self) -> dict[str, str] | None:
        return await self._once.get("lsf.conf", self._read_conf)

    async def _read_conf(self) -> dict[str, str] | None:
        site = self._client.site
        if not (folder := site.env.get("LSF_ENVDIR")):
            return None
        timeout = self._client.settings.file_timeout
        conf = await or_gap(site.read_tail(f"{folder}/lsf.conf", timeout))
        if conf is None or isinstance(conf, Gap):
            return None
        return dict(_ASSIGNMENT.findall(conf.text))

    async def _identify(self) -> Cluster:
        result = await self._client.ask("lsid")
        cluster = parse_lsid(result.stdout)
        if cluster is None:
            raise result.failure()
        return cluster
