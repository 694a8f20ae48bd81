"""A recording keeps its answer when bwhy comes to ask in another way."""

import pytest

from bwhy_tools.schedulers.lsf import job_queries
from bwhy_tools.schedulers.slurm import accounting, cluster_tables, job_rows, usage
from bwhy_tools.sources import probes
from support.cases import all_cases
from support.incident import diagnose
from support.thorough import some

CASES = {name: case for name, case in all_cases().items() if not case.get("objects")}


def ask_differently(monkeypatch):
    wider = probes.PS_COLUMNS.replace("wchan:32", "nlwp,wchan:40")
    monkeypatch.setattr(probes, "PS_COLUMNS", wider)
    monkeypatch.setattr(job_queries, "JSON_FIELDS", f"nthreads {job_queries.JSON_FIELDS}")
    monkeypatch.setattr(job_rows, "COLUMNS", ("Nice", *job_rows.COLUMNS))
    monkeypatch.setattr(accounting, "COLUMNS", ("QOS", *accounting.COLUMNS))
    monkeypatch.setattr(usage, "SSTAT_COLUMNS", f"AveCPU,{usage.SSTAT_COLUMNS}")
    monkeypatch.setattr(cluster_tables, "SINFO_COLUMNS", ("Disk", *cluster_tables.SINFO_COLUMNS))


@pytest.mark.parametrize("name", some(CASES))
def test_more_and_wider_columns_change_nothing(name, monkeypatch):
    case = CASES[name]
    before = diagnose(case).model_dump(exclude={"menu"})
    ask_differently(monkeypatch)
    assert diagnose(case).model_dump(exclude={"menu"}) == before
