"""`bwhy docs`."""

from functools import partial
from typing import Annotated

import typer

from bwhy_agent.cli.common import JsonOption, LangOption, run, started
from bwhy_agent.cli.output import print_json, show_table, warn
from bwhy_tools.report.outline import passage_line
from bwhy_tools.service.documents import PASSAGES_SHOWN, search_documents


def docs(
    query: Annotated[list[str], typer.Argument(metavar="QUERY", help="A question, or an error.")],
    limit: Annotated[int, typer.Option(min=1, max=100, help="Passages to show.")] = PASSAGES_SHOWN,
    json: JsonOption = False,
    lang: LangOption = None,
) -> None:
    """Search your site's documents. Needs no scheduler and no model."""
    with started(lang) as service:
        result = run(partial(search_documents, service, " ".join(query), limit))
        for passage in result.passages:
            if json:
                print_json(passage)
            else:
                show_table(passage_line(passage, service.wording))
        if not result.passages:
            warn(service.wording.label("documents.no_match"))
        for note in result.notes:
            warn(note)
