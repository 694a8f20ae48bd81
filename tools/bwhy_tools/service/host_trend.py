"""A host's load over the past days, from our history or else from lsfMonitor's."""

import json
import re
from datetime import timedelta
from statistics import mean

from bwhy_tools.base.concurrency import or_gap
from bwhy_tools.base.errors import CouldNotLook, Gap
from bwhy_tools.base.wording import Text, say
from bwhy_tools.checks.trend import load_line
from bwhy_tools.facts.history import LoadTrend
from bwhy_tools.history.queries import load_trend
from bwhy_tools.site import NO_HISTORY, Command
from bwhy_tools.sources.cache import Sources

PROGRAM = "bmonitor_cli"


async def host_trend(sources: Sources, host: str, days: int) -> Text:
    since = sources.site.now() - timedelta(days=days)
    own = await or_gap(
        sources.history.ask(
            f"load {host}", LoadTrend | None, lambda db: load_trend(db, host, since)
        )
    )
    if isinstance(own, LoadTrend):
        return load_line(host, own)
    if sources.site.has_program(PROGRAM):
        return await _from_lsf_monitor(sources, host, days)
    raise CouldNotLook(own if own and own != NO_HISTORY else Gap(host, say("gap.no_trend")))


async def _from_lsf_monitor(sources: Sources, host: str, days: int) -> Text:
    """Read {"load": [{"sample_time": ..., "ut": "45%", "mem": "21G"}, ...]} or {"error": ...}."""
    argv = [PROGRAM, "host-load", host, "--days", str(days)]
    result = await sources.site.run(Command(argv, sources.settings.command_timeout))
    try:
        answer = json.loads(result.stdout)
        if "error" in answer:
            raise CouldNotLook(Gap(result.source, say("gap.failed", said=answer["error"])))
        points = sorted(answer["load"], key=lambda point: str(point["sample_time"]))
        figures = [re.match(r"\d+(?:\.\d+)?", str(point.get("ut"))) for point in points]
    except (ValueError, KeyError, TypeError) as error:
        raise result.failure() from error
    percents = [float(figure[0]) for figure in figures if figure]
    if not percents:
        raise CouldNotLook(Gap(result.source, say("gap.no_trend")))
    return say(
        "fact.trend",
        days=days,
        count=len(percents),
        mean=round(mean(percents)),
        peak=round(max(percents)),
        last=round(percents[-1]),
        mem=points[-1].get("mem") or None,
    )
