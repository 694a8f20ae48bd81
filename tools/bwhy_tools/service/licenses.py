"""The look-up of license seats and their holders."""

import difflib

from bwhy_tools.base.addresses import split_addresses
from bwhy_tools.base.concurrency import both, or_gap
from bwhy_tools.base.errors import BwhyError, Gap, UsageError
from bwhy_tools.base.wording import Text, Wording, first_few, say
from bwhy_tools.checks.blocking import Holding, describe, holdings
from bwhy_tools.checks.holder_side import Block, waiting
from bwhy_tools.checks.license_expiry import expiries
from bwhy_tools.collect.seats import jobs_behind, look_at_clients, open_claims
from bwhy_tools.collect.snapshot import cpu_trails
from bwhy_tools.facts.licenses import Feature, Licenses
from bwhy_tools.licenses.claims import Contest, JobIndex
from bwhy_tools.licenses.servers import Server
from bwhy_tools.results.lookups import FeatureInfo, HoldingInfo, LicenseInfo
from bwhy_tools.service.core import Service
from bwhy_tools.service.other_jobs import as_block
from bwhy_tools.sources.cache import Sources

FEW_FEATURES = 3
MAX_FEATURES_WITH_JOBS = 20
MAX_HOLDERS = 20


async def license_info(
    service: Service,
    feature: str | None,
    user: str | None,
    server: str | None,
    limit: int | None,
) -> LicenseInfo:
    sources, wording = service.sources(), service.wording
    licenses = await _all_licenses(sources, server, feature)
    features = licenses.features
    notes = _troubles(licenses)
    if feature:
        features = _named(features, feature.strip())
        if not features:
            names = [each.name for each in licenses.features]
            nearest = difflib.get_close_matches(feature, names, n=3, cutoff=0)
            notes.append(say("note.unknown_feature", feature=feature, nearest=nearest))
    if user:
        features = _of_user(features, user)
    notes += _expiries(sources, features)
    if limit and len(features) > limit:
        features.sort(key=lambda each: (not each.waiters, not each.full, not each.in_use))
    shown, gaps = await _with_holdings(sources, licenses, features[:limit], wording)
    return LicenseInfo(
        features=shown,
        total=len(features),
        notes=[wording(note) for note in notes + gaps],
        cache_age_seconds=sources.cache_age,
    )


async def own_licenses(service: Service, feature: str | None, server: str | None) -> LicenseInfo:
    """List the caller's seats and requests, in a job or outside any."""
    sources, wording = service.sources(), service.wording
    licenses = await _all_licenses(sources, server, feature)
    user = sources.access.caller.name if sources.access.caller else sources.site.user
    features = _named(licenses.features, feature.strip()) if feature else licenses.features
    features = sorted(_of_user(features, user), key=lambda each: -len(each.waiters))
    found, notes = await _contests(sources, licenses, features, user)
    infos = []
    for contest, held in found:
        blocks = [Block(contest, each) for each in held if each.claim.seat.user == user]
        info = FeatureInfo.of(contest.feature)
        info.holdings = [as_holding(each.holding, contest, wording) for each in blocks]
        info.holding_count, info.blocks = len(held), [as_block(each, wording) for each in blocks]
        infos.append(info)
        own = [each for each in contest.waiters if each.seat.user == user]
        notes += [say("seat.queued", feature=info.feature, who=waiting(own))] * bool(own)
    notes += [*_troubles(licenses), *_expiries(sources, features)]
    return LicenseInfo(
        features=infos,
        total=len(infos),
        notes=list(map(wording, notes)),
        cache_age_seconds=sources.cache_age,
    )


def _expiries(sources: Sources, features: list[Feature]) -> list[Text]:
    return expiries(features, sources.site.now().date(), sources.settings.expiry_days)


def _of_user(features: list[Feature], user: str) -> list[Feature]:
    return [x for x in features if any(seat.user == user for seat in x.checkouts + x.waiters)]


async def _with_holdings(
    sources: Sources, licenses: Licenses, features: list[Feature], wording: Wording
) -> tuple[list[FeatureInfo], list[Text]]:
    """In a long list, only the features that are short of seats get their holders' jobs."""
    is_short_list = len(features) <= FEW_FEATURES
    short = [
        each for each in features if each.checkouts and (is_short_list or each.full or each.waiters)
    ]
    chosen = sorted(short, key=lambda each: not each.waiters)[:MAX_FEATURES_WITH_JOBS]
    found, notes = await _contests(sources, licenses, chosen)
    if left_out := len(short) - len(chosen):
        notes.append(say("seat.features_left_out", count=left_out))
    infos = {id(each): FeatureInfo.of(each) for each in features}
    for contest, held in found:
        info = infos[id(contest.feature)]
        info.holdings = [as_holding(each, contest, wording) for each in held[:MAX_HOLDERS]]
        info.holding_count = len(held)
    return list(infos.values()), notes


async def _contests(
    sources: Sources, licenses: Licenses, features: list[Feature], probe_for: str | None = None
) -> tuple[list[tuple[Contest, list[Holding]]], list[Text]]:
    """Only the processes of the user `probe_for` are looked at, since a list must be quick."""
    jobs = await or_gap(jobs_behind(sources, features)) if features and sources.batch_names else []
    notes = [jobs.text] if isinstance(jobs, Gap) else []
    jobs, now = [] if isinstance(jobs, Gap) else jobs, sources.site.now()
    contests = list(map(JobIndex(jobs, now).contest, features))
    own = [claim for claim in open_claims(contests) if claim.seat.user == probe_for]
    if clients := await look_at_clients(sources, own, licenses):
        contests = list(map(JobIndex(jobs, now, clients, licenses.features).contest, features))
    trails = await cpu_trails(sources, jobs)
    known = {} if isinstance(trails, Gap) else trails
    return [(each, holdings(each, known, now)) for each in contests], notes


def as_holding(
    holding: Holding, contest: Contest, wording: Wording, asker: str | None = None
) -> HoldingInfo:
    claim = holding.claim
    idle_factor = claim.job.idle_factor if claim.job else None
    return HoldingInfo(
        user=claim.seat.user,
        host=claim.seat.host,
        count=holding.seats,
        jobs=[job.id for job in claim.jobs],
        ambiguous=claim.is_ambiguous,
        held_seconds=None if holding.held_seconds is None else round(holding.held_seconds),
        idle_factor=None if idle_factor is None else round(idle_factor, 3),
        idle=holding.is_idle,
        working=holding.is_working,
        text=wording(describe(holding, contest, asker)),
    )


async def _all_licenses(sources: Sources, server: str | None, feature: str | None) -> Licenses:
    """Raises `BwhyError` if nothing answers."""
    licenses = await _ask_everyone(sources, server, feature)
    if not licenses.answered:
        reasons = [gap.text for gap in licenses.gaps]
        raise BwhyError(say("error.no_license_answer", reasons=first_few(reasons, 3)))
    return licenses


async def _ask_everyone(sources: Sources, server: str | None, feature: str | None) -> Licenses:
    """Put the licenses that the scheduler counts beside those of the servers."""
    asking = sources.licenses.dated(
        await _servers(sources, server), features=[feature] if feature else []
    )
    if server:
        return await asking
    served, counted = await both(asking, or_gap(sources.counted_licenses()))
    if isinstance(counted, Gap):
        return served._replace(gaps=(*served.gaps, counted))
    return served._replace(servers=(*served.servers, counted)) if counted else served


async def _servers(sources: Sources, wanted: str | None) -> list[Server]:
    known = await sources.licenses.servers()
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


def matching(names: list[str], wanted: str | None) -> list[str]:
    """Keep those with this name, or else those of which it is a part."""
    wanted = (wanted or "").strip().lower()
    exact = [name for name in names if name.lower() == wanted]
    return exact or [name for name in names if wanted in name.lower()]


def _named(features: list[Feature], name: str) -> list[Feature]:
    names = set(matching([each.name for each in features], name))
    return [each for each in features if each.name in names]


def _troubles(licenses: Licenses) -> list[Text]:
    notes = [gap.text for gap in licenses.gaps]
    for server in licenses.servers:
        for daemon, said in server.daemons_down.items():
            notes.append(say("fact.daemon_down", server=server.address, daemon=daemon, said=said))
        if server.answered:
            for host, said in server.hosts_down.items():
                notes.append(say("fact.server_down", server=host, said=said))
    return notes
