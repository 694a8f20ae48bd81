"""`bwhy licenses --usage`."""

import sys
from contextlib import nullcontext
from pathlib import Path

from bwhy_agent.cli.common import run
from bwhy_agent.cli.output import no_collection, print_json, show_table, warn
from bwhy_tools.base.user_files import replacing
from bwhy_tools.base.wording import say
from bwhy_tools.report.usage import as_csv, as_text, assumptions, period_line
from bwhy_tools.service.core import Service
from bwhy_tools.service.usage import Asked, license_usage

__all__ = ["Asked", "show_usage"]


def show_usage(
    service: Service, asked: Asked, html: Path | None, json: bool, csv: bool = False
) -> None:
    wording = service.wording
    with replacing(html, private=False) if html else nullcontext() as page, no_collection():
        usage, use = run(lambda: license_usage(service, asked))
        if page:
            from bwhy_tools.report.usage_page import usage_page

            page.write(usage_page(usage, use, service.recording_notice(), wording))
    if json:
        for each in usage.usage:
            print_json(each)
    elif csv:
        sys.stdout.write(as_csv(usage.usage))
    else:
        show_table(as_text(usage, wording))
    # The table has these itself, and CSV has no replay.
    about = list(map(period_line, usage.periods)) if json or csv else []
    about += assumptions(usage) if json else []
    for note in [*map(wording, about), *usage.notes]:
        warn(note)
    if html:
        warn(wording(say("sweep.wrote", path=html)))
