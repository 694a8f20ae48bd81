"""`bwhy sweep`, `bwhy watch` and `bwhy history`."""

import gc
import time
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import anyio
import typer

from bwhy_agent.cli.common import JsonOption, LangOption, ReadOnlyOption, ReplayOption, run, started
from bwhy_agent.cli.output import no_collection, print_json, show, showing_progress, warn
from bwhy_tools.base.errors import BwhyError
from bwhy_tools.base.user_files import replacing
from bwhy_tools.base.wording import say
from bwhy_tools.report import listings
from bwhy_tools.service.core import Service
from bwhy_tools.service.history import RunQuestion, job_history
from bwhy_tools.service.sweep import sweep as run_sweep

GROUPS_SHOWN = 10


def sweep(
    user: Annotated[
        str | None,
        typer.Option("--user", "-u", help="Only this user's jobs, and what blocks them."),
    ] = None,
    queue: Annotated[
        str | None, typer.Option("--queue", "-q", help="Only this queue's jobs, likewise.")
    ] = None,
    html: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write a self-contained page.")
    ] = None,
    limit: Annotated[
        int | None, typer.Option(min=1, help="Groups to show. Default: 10, or all with --json.")
    ] = None,
    json: JsonOption = False,
    lang: LangOption = None,
    replay: ReplayOption = None,
    read_only: ReadOnlyOption = False,
) -> None:
    """Rank what is stuck in the whole cluster, and show who blocks whom."""
    with started(lang, replay, read_only=read_only) as service, no_collection():
        show_sweep(service, html, json, limit, user, queue)


def show_sweep(
    service: Service,
    html: Path | None,
    json: bool,
    limit: int | None = None,
    user: str | None = None,
    queue: str | None = None,
) -> None:
    wording, with_menus = service.wording, not service.recording
    with replacing(html, private=False) if html else nullcontext() as page:
        with showing_progress(wording):
            result, snapshot = run(
                lambda: run_sweep(service, None, with_menus, user=user, queue=queue)
            )
        if page:
            from bwhy_tools.report.page import sweep_page

            page.write(run(lambda: sweep_page(service, result, snapshot)))
    result.groups = result.groups[: limit or (None if json else GROUPS_SHOWN)]
    if json:
        print_json(result)
    else:
        from bwhy_tools.report.sweep import for_terminal

        show(for_terminal(result, wording))
    if html:
        warn(wording(say("sweep.wrote", path=html)))


def watch(
    once: Annotated[bool, typer.Option("--once", help="Take one sample, as from cron.")] = False,
    interval: Annotated[
        float, typer.Option(min=1, max=86400, help="Seconds between samples.")
    ] = 60,
    json: JsonOption = False,
    lang: LangOption = None,
) -> None:
    """Keep a history, post alerts, mail owners and write metrics. Changes no job."""
    from bwhy_tools.service.watch.watcher import Watcher

    with started(lang) as service:
        wording, watcher = service.wording, Watcher(service)

        async def one_round() -> None:
            sample = await watcher.sample()
            if json:
                print_json(sample)
            else:
                print(wording(say("sweep.sampled", **dict(sample))), flush=True)
                for gap in sample.gaps:
                    warn(gap)
            await watcher.deliver()

        async def for_ever() -> None:
            while True:
                start = time.monotonic()
                try:
                    await one_round()
                except BwhyError as error:
                    warn(f"bwhy: {wording(error.text)}")
                gc.collect()
                await anyio.sleep(max(0, interval - (time.monotonic() - start)))

        run(watcher.prepare)
        with watcher.alone(), no_collection():
            run(one_round if once else for_ever)


def history(
    job: Annotated[str | None, typer.Argument(metavar="JOB", help="Only this job's runs.")] = None,
    user: Annotated[str | None, typer.Option("--user", "-u", help="A user, or all.")] = None,
    name: Annotated[str | None, typer.Option(help="Part of a job name.")] = None,
    state: Annotated[str | None, typer.Option(help="As for `bwhy jobs`.")] = None,
    host: Annotated[str | None, typer.Option("--host", "-m", help="Runs on this host.")] = None,
    days: Annotated[float, typer.Option(min=0, max=3650, help="How far back.")] = 7,
    limit: Annotated[int, typer.Option(min=1, max=10**6, help="Show at most this many.")] = 50,
    json: JsonOption = False,
    lang: LangOption = None,
) -> None:
    """List the past runs that `bwhy watch` has seen. Default: yours."""
    with started(lang) as service:
        asked = RunQuestion(user=user, job=job, name=name, state=state, host=host, days=days)
        found = run(lambda: job_history(service, asked, limit))
        if found.gaps:
            raise BwhyError(say("unit.list", items=found.gaps))
        if json:
            for each in found.runs:
                print_json(each)
        else:
            print(listings.runs(found, service.wording))
