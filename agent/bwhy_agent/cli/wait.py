"""`bwhy wait`."""

from typing import Annotated

import typer

from bwhy_agent.cli.common import (
    JsonOption,
    LangOption,
    NoProbeOption,
    ReadOnlyOption,
    ReplayOption,
    Style,
    run,
    started,
)
from bwhy_agent.cli.diagnose import print_report
from bwhy_agent.cli.output import showing_progress, warn
from bwhy_tools.base.wording import say
from bwhy_tools.results.diagnosis import Diagnosis
from bwhy_tools.service.wait import Until, Waiter


def wait(
    job: Annotated[str, typer.Argument(metavar="JOB", help="A job, or a whole array.")],
    until: Annotated[Until, typer.Option(help="The exit status is 0 once it does.")] = Until.END,
    json: JsonOption = False,
    lang: LangOption = None,
    replay: ReplayOption = None,
    no_probe: NoProbeOption = False,
    read_only: ReadOnlyOption = False,
) -> None:
    """Wait until a job starts or ends, and say why if it fails or gets stuck."""
    with started(lang, replay, no_probe, read_only) as service:
        wording = service.wording

        def report(diagnosis: Diagnosis) -> None:
            print_report(diagnosis, wording, Style(json, markdown=False, verbose=False))
            # The wait goes on, and whoever reads a pipe should not have to wait with it.
            print(end="", flush=True)
            if diagnosis.menu and not json:
                warn(wording(say("report.how_to_approve", menu=diagnosis.menu)))

        with showing_progress(wording) as progress:
            has_happened, text = run(lambda: Waiter(service, job, progress, report).wait(until))
        warn(wording(text))
        raise typer.Exit(0 if has_happened else 1)
