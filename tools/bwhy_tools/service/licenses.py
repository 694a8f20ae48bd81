"""The look-up of license seats and their holders."""

import difflib

from bwhy_tools.base.addresses import split_addresses
from bwhy_tools.base.concurrency import both, or_gap
from bwhy_tools.base.errors import BwhyError, Gap, UsageError
from bwhy_tools.base.wording import Text, first_few, say
from bwhy_tools.facts.licenses import Feature, Licenses
from bwhy_tools.licenses.servers import Server
from bwhy_tools.results.lookups import FeatureInfo, LicenseInfo
from bwhy_tools.service.core import Service
from bwhy_tools.sources.cache import Sources


async def license_info(
    service: Service,
    feature: str | None,
    user: str | None,
    server: str | None,
    limit: int | None,
) -> LicenseInfo:
    sources, wording = service.sources(), service.wording
    licenses = await _all_licenses(sources, server)
    if not licenses.answered:
        reasons = [gap.text for gap in licenses.gaps]
        raise BwhyError(say("error.no_license_answer", reasons=first_few(reasons, 3)))
    features = licenses.features
    notes = _troubles(licenses)
    if feature:
        features = _named(features, feature.strip())
        if not features:
            names = [each.name for each in licenses.features]
            nearest = difflib.get_close_matches(feature, names, n=3, cutoff=0)
            notes.append(say("note.unknown_feature", feature=feature, nearest=nearest))
    if user:
        features = [
            each
            for each in features
            if any(seat.user == user for seat in each.checkouts + each.waiters)
        ]
    if limit and len(features) > limit:
        features.sort(key=lambda each: (not each.waiters, not each.full, not each.in_use))
    return LicenseInfo(
        features=[FeatureInfo.of(each) for each in features[:limit]],
        total=len(features),
        notes=[wording(note) for note in notes],
        cache_age_seconds=sources.cache_age,
    )


async def _all_licenses(sources: Sources, server: str | None) -> Licenses:
    """Put the licenses that the scheduler counts beside those of the servers."""
    asking = sources.licenses.ask(_servers(sources, server))
    if server:
        return await asking
    served, counted = await both(asking, or_gap(sources.counted_licenses()))
    if isinstance(counted, Gap):
        return served._replace(gaps=(*served.gaps, counted))
    return served._replace(servers=(*served.servers, counted)) if counted else served


def _servers(sources: Sources, wanted: str | None) -> list[Server]:
    known = sources.licenses.servers()
    if wanted is None:
        return known
    if matching := [server for server in known if wanted.lower() in server.address.lower()]:
        return matching
    addresses = [] if sources.access.caller else split_addresses(wanted)
    if not addresses:
        names = first_few([server.address for server in known])
        key = "refusal.unknown_server" if sources.access.caller else "error.bad_server"
        raise UsageError(say(key, typed=wanted, known=names))
    return [Server("flexnet", address) for address in addresses]


def _named(features: list[Feature], name: str) -> list[Feature]:
    exact = [each for each in features if each.name.lower() == name.lower()]
    return exact or [each for each in features if name.lower() in each.name.lower()]


def _troubles(licenses: Licenses) -> list[Text]:
    notes = [gap.text for gap in licenses.gaps]
    for server in licenses.servers:
        for daemon, said in server.daemons_down.items():
            notes.append(say("fact.daemon_down", server=server.address, daemon=daemon, said=said))
        if server.answered:
            for host, said in server.hosts_down.items():
                notes.append(say("fact.server_down", server=host, said=said))
    return notes
