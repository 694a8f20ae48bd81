"""`bwhy job`, `bwhy jobs` and `bwhy licenses`."""

from pathlib import Path
from typing import Annotated

import typer

from bwhy_agent.cli.common import JsonOption, LangOption, ReplayOption, run, started
from bwhy_agent.cli.output import print_json, show_table, warn
from bwhy_tools.report import listings
from bwhy_tools.results.lookups import JobInfo
from bwhy_tools.service import lookups
from bwhy_tools.service.core import Service
from bwhy_tools.service.licenses import license_info, own_licenses

MAX_IN_FULL = 3
STATE_HELP = "RUN, PEND, SUSP, EXIT, DONE, ALL, or the scheduler's own word."
JobArgument = Annotated[
    str | None,
    typer.Argument(metavar="JOB", help="4711, 4711[3], 4711_3, vcjob/NS/NAME or gang/NS/NAME."),
]


def required_job_id(service: Service, typed: str | None) -> str:
    if typed and typed.startswith("pid/"):
        return typed
    job_ids = service.job_ids([] if typed is None else [typed])
    if not job_ids:
        raise typer.BadParameter("name a job, such as 4711", param_hint="JOB")
    return job_ids[0]


def job(
    job: JobArgument = None,
    json: JsonOption = False,
    lang: LangOption = None,
    replay: ReplayOption = None,
) -> None:
    """Show the figures of a job, or sum up the elements of an array."""
    with started(lang, replay) as service:
        job_id = required_job_id(service, job)
        found = run(lambda: lookups.get_jobs(service, job_id))
        if json:
            for info in map(JobInfo.of, found):
                print_json(info)
        elif len(found) > MAX_IN_FULL:
            show_table(listings.elements(found, service.wording))
        else:
            print("\n\n".join(listings.fields(JobInfo.of(each), service.wording) for each in found))


def jobs(
    user: Annotated[str | None, typer.Option("--user", "-u", help="A user, or all.")] = None,
    state: Annotated[str | None, typer.Option(help=STATE_HELP)] = None,
    host: Annotated[str | None, typer.Option("--host", "-m", help="Jobs on this host.")] = None,
    queue: Annotated[str | None, typer.Option("--queue", "-q", help="Jobs in this queue.")] = None,
    limit: Annotated[int | None, typer.Option(min=1, help="Show at most this many.")] = None,
    json: JsonOption = False,
    lang: LangOption = None,
    replay: ReplayOption = None,
) -> None:
    """List jobs, trouble first. Default: your unfinished ones."""
    from bwhy_agent.cli.top import print_table

    with started(lang, replay) as service:
        print_table(service, lookups.JobFilter(user, state, host, queue), limit, json)


def licenses(
    feature: Annotated[
        str | None, typer.Option("--feature", "-f", help="A name, or part of one.")
    ] = None,
    user: Annotated[
        str | None, typer.Option("--user", "-u", help="What this user holds or awaits.")
    ] = None,
    server: Annotated[str | None, typer.Option(help="Ask only this port@host.")] = None,
    mine: Annotated[
        bool, typer.Option("--mine", help="Your seats, and who waits for them.")
    ] = False,
    usage: Annotated[
        bool, typer.Option("--usage", help="Use over time, and what would help most.")
    ] = False,
    days: Annotated[
        int | None,
        typer.Option(min=1, max=3650, help="With --usage. Default: 30, or the whole of --log."),
    ] = None,
    log: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="With --usage: read this server log. Repeatable."),
    ] = None,
    csv: Annotated[bool, typer.Option("--csv", help="With --usage: print CSV.")] = False,
    html: Annotated[
        Path | None, typer.Option(metavar="FILE", help="With --usage: also write a page.")
    ] = None,
    json: JsonOption = False,
    lang: LangOption = None,
    replay: ReplayOption = None,
) -> None:
    """Show license seats and who holds them. Needs no scheduler."""
    if mine and user:
        raise typer.BadParameter("does not go with --user", param_hint="--mine")
    if not usage and (days or log or csv or html):
        raise typer.BadParameter("needs --usage", param_hint="--days, --log, --csv or --html")
    if usage and (mine or server):
        raise typer.BadParameter("does not go with --mine or --server", param_hint="--usage")
    if (csv and json) or (log and replay):
        hint, other = ("--csv", "--json") if csv and json else ("--log", "--replay")
        raise typer.BadParameter(f"does not go with {other}", param_hint=hint)
    with started(lang, replay) as service:
        wording = service.wording
        if usage:
            from bwhy_agent.cli.usage import Asked, show_usage

            show_usage(service, Asked(days, log or (), feature, user), html, json, csv)
            return
        if mine:
            info = run(lambda: own_licenses(service, feature, server))
        else:
            info = run(lambda: license_info(service, feature, user, server, None))
        if json:
            for each in info.features:
                print_json(each)
        elif mine:
            print(listings.own_seats(info.features, wording))
        else:
            show_table(listings.features(info.features, info.total, wording))
        for note in info.notes:
            warn(note)
