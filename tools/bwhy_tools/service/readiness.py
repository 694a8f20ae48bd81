"""What this site offers, what is missing, and how to mend it."""

from collections.abc import Awaitable
from pathlib import Path
from typing import get_args

from bwhy_tools.base.concurrency import both, gather
from bwhy_tools.base.errors import BwhyError
from bwhy_tools.base.settings import Settings
from bwhy_tools.base.settings_files import site_texts
from bwhy_tools.base.wording import Language, bundled_texts, first_few, say
from bwhy_tools.checks.inside.counters import load_catalogue
from bwhy_tools.checks.license_expiry import expiries
from bwhy_tools.checks.site_checks import load_site_checks
from bwhy_tools.collect.refusals import read_answers, read_options
from bwhy_tools.commands.rules import Rules
from bwhy_tools.licenses.servers import Server
from bwhy_tools.logs.failure.catalogue import FailureCatalogue
from bwhy_tools.results.site import CheckItem
from bwhy_tools.schedulers.registry import parse_job_id
from bwhy_tools.service.core import Service
from bwhy_tools.service.host_readiness import Verdict, host_readiness
from bwhy_tools.sources.cache import Sources


async def site_readiness(service: Service, typed: str | None = None) -> list[CheckItem]:
    """With no job, nothing is submitted, unless the site's license prefix does that."""
    job_id = None if typed is None else parse_job_id(typed)
    sources, wording = service.sources(), service.wording
    checks = [("scheduler", _scheduler(sources))]
    has_batch = bool(sources.batch_names)
    if has_batch or sources.site.has_api():
        checks += [("jobs", _jobs(sources)), ("hosts", _hosts(sources))]
    if has_batch:
        checks.append(("commands", _programs(sources)))
    servers = await sources.licenses.servers()
    checks += [("licenses", _licenses(sources, [server])) for server in servers]
    if not servers:
        checks.append(("licenses", _licenses(sources, [])))
    settings = sources.settings
    if settings.license_logs or settings.license_options:
        checks.append(("license files", _license_files(sources)))
    checks.append(("messages", _messages(sources)))
    catalogues = settings.allowed_commands + settings.site_checks + settings.progress_counters
    if catalogues or settings.failure_kinds or settings.skills_dir or settings.read_roots:
        checks.append(("settings", _site_files(settings)))
    if settings.texts_dir:
        checks.append(("texts", _texts(settings.texts_dir)))
    outcomes = await gather(_outcome(check) for _, check in checks)
    verdicts = [(name, outcome) for (name, _), outcome in zip(checks, outcomes, strict=True)]
    # A scheduler that does not answer would only be waited for again.
    if has_batch and outcomes[0][0] != "missing":
        verdicts += await host_readiness(sources, job_id, is_replay=service.recording is not None)
    return [
        CheckItem(name=name, status=status, detail=wording(text))
        for name, (status, text) in verdicts
    ]


async def _outcome(check: Awaitable[Verdict]) -> Verdict:
    try:
        return await check
    except BwhyError as error:
        return "missing", error.text


async def _scheduler(sources: Sources) -> Verdict:
    cluster = await sources.scheduler.cluster()
    text = say("check.cluster", product=cluster.product, version=cluster.version, name=cluster.name)
    if len(sources.batch_names) > 1 and sources.settings.scheduler is None:
        return "warning", say("check.two_schedulers", used=text, names=sources.batch_names)
    return "ok", text


async def _jobs(sources: Sources) -> Verdict:
    jobs = await sources.callers_jobs()
    return "ok", say("check.jobs", user=sources.scheduler.caller, count=len(jobs))


async def _hosts(sources: Sources) -> Verdict:
    table = await sources.scheduler.hosts()
    if table.gaps:
        return "warning", table.gaps[0].text
    return "ok", say("check.hosts", count=len(table.hosts))


async def _programs(sources: Sources) -> Verdict:
    missing = [name for name in sources.batch.programs if not sources.site.has_program(name)]
    if missing:
        return "warning", say("check.programs_missing", programs=missing)
    return "ok", say("check.probes_on" if sources.settings.may_probe else "check.probes_off")


async def _licenses(sources: Sources, servers: list[Server]) -> Verdict:
    licenses = await sources.licenses.dated(servers)
    if not licenses.is_whole:
        gap = licenses.gaps[0].text
        return "warning", say("check.license_silent", gap=gap) if licenses.servers else gap
    [status] = licenses.servers
    for daemon, said in status.daemons_down.items():
        return "warning", say("fact.daemon_down", server=status.address, daemon=daemon, said=said)
    today = sources.site.now().date()
    if expiring := expiries(status.features, today, sources.settings.expiry_days):
        return "warning", say("unit.list", items=first_few(expiring, 3))
    return "ok", say("check.license", server=status.address, count=len(status.features))


async def _license_files(sources: Sources) -> Verdict:
    (_, log_gaps), (options, gaps) = await both(
        read_answers(sources, sources.site.user, sources.site.now()), read_options(sources)
    )
    problems = [gap.text for gap in (*log_gaps, *gaps)]
    problems += [say("use.silenced", path=x.path, kinds=x.silenced) for x in options if x.silenced]
    if problems:
        return "warning", say("unit.list", items=first_few(problems, 3))
    rules = sum(len(each.rules) for each in options)
    return "ok", say("refused.readable", logs=len(sources.settings.license_logs), rules=rules)


async def _messages(sources: Sources) -> Verdict:
    return "ok", say("check.messages", count=len(sources.messages))


async def _site_files(settings: Settings) -> Verdict:
    """Otherwise a mistake in these would show only once a model used them."""
    Rules(settings.allowed_commands)
    load_site_checks(settings.site_checks)
    load_catalogue(settings.progress_counters)
    FailureCatalogue(settings.failure_kinds)
    if settings.skills_dir:
        from bwhy_tools.service.skills import SkillPack

        SkillPack(settings)
    for root in settings.read_roots:
        if not root.is_dir():
            return "warning", say("error.no_folder", path=root)
    return "ok", say("check.site_files")


async def _texts(folder: Path) -> Verdict:
    problems = []
    for language in get_args(Language):
        if unused := site_texts(folder, language).keys() - bundled_texts(language).keys():
            path = folder / f"{language}.toml"
            problems.append(say("error.unused_texts", path=path, keys=sorted(unused)))
    if problems:
        return "warning", say("unit.list", items=problems)
    return "ok", say("check.site_files")
