"""The report as one HTML page that needs nothing else."""

from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from bwhy_evals.summary import Report, table_rows
from bwhy_tools.base.wording import printable


def render_page(report: Report) -> str:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent), autoescape=True, undefined=StrictUndefined
    )
    answered = {cause for row in report.confusion.values() for cause in row}
    # A source that was taken away makes a weaker answer the right one.
    failures = [
        each
        for each in report.scores
        if each.failed and not (each.disturbance in ("missing", "hanging") and each.abstained)
    ]
    failures.sort(key=lambda each: (not each.wrong_and_confident, each.disturbance is not None))
    page = environment.get_template("page.html.j2").render(
        report=report,
        rows=table_rows(report),
        causes=sorted(answered | report.confusion.keys()),
        failures=failures,
    )
    return printable(page)
