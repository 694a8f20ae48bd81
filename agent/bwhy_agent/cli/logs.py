"""`bwhy log`."""

from functools import partial
from typing import Annotated

import typer

from bwhy_agent.cli.common import JsonOption, LangOption, VerboseOption, run, started
from bwhy_agent.cli.output import print_json, show, warn
from bwhy_tools.base.errors import BwhyError
from bwhy_tools.report import failures
from bwhy_tools.service.logs import read_failure


def log(
    paths: Annotated[
        list[str], typer.Argument(metavar="PATH", help="Logs of any program, or - for a pipe.")
    ],
    json: JsonOption = False,
    verbose: VerboseOption = False,
    lang: LangOption = None,
) -> None:
    """Find the first cause of a failure in each log. Needs no scheduler."""
    is_whole = True
    with started(lang) as service:
        for position, path in enumerate(paths):
            try:
                failure = run(partial(read_failure, service, path))
            except BwhyError as error:
                # One bad file loses no other.
                warn(f"bwhy: {service.wording(error.text)}")
                is_whole = False
                continue
            if json:
                print_json(failure)
            else:
                print(end="\n" if position else "")
                show(failures.report(failure, service.wording, verbose))
    if not is_whole:
        raise typer.Exit(1)
