"""Whole reports, against the files in snapshots/. To renew: pytest -n0 --inline-snapshot=fix."""

import io

import pytest
from inline_snapshot import external_file
from rich.console import Console

from bwhy_tools.base.wording import Wording
from bwhy_tools.checks.causes import CAUSES
from bwhy_tools.report import terminal
from support.cases import load_case
from support.incident import diagnose

FAMILIES = {
    "running": ["lsf/vl-008", "lsf/vl-012", "lsf/vl-038"],
    "pending": ["lsf/vl-037", "lsf/vl-024", "lsf/vl-048"],
    "failed": ["lsf/vl-026", "lsf/vl-030", "ibm/ibm-025"],
    "gang": ["kubernetes/k8s-001", "kubernetes/k8s-007", "kubernetes/k8s-012"],
}


@pytest.mark.parametrize("language", ["en", "zh"])
@pytest.mark.parametrize("family", FAMILIES)
def test_reports_are_as_they_were(family, language):
    console = Console(width=80, file=io.StringIO())
    for name in FAMILIES[family]:
        console.rule(name)
        diagnosis = diagnose(load_case(name), language)
        console.print(terminal.report(diagnosis, Wording(language), verbose=False))
    text = "".join(f"{line.rstrip()}\n" for line in console.file.getvalue().splitlines())
    assert text == external_file(f"snapshots/{family}.{language}.txt")


def test_a_line_that_proves_the_cause_is_not_offered_as_another_cause():
    diagnosis = diagnose(load_case(CAUSES["disk-full"].demo.removesuffix(".json")))
    assert (diagnosis.cause, diagnosis.alternatives) == ("disk-full", [])


@pytest.mark.parametrize(
    ("case", "rival"), [("lsf/vl-035", "deadlock"), ("ibm/ibm-006", "io-hang")]
)
def test_a_likely_cause_is_offered_though_it_shares_its_proof(case, rival):
    name = Wording().label(f"cause.{rival}")
    assert any(each.startswith(name) for each in diagnose(load_case(case)).alternatives)
