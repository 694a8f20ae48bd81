"""What a person reads first, and what waits behind -v."""

import io
import json

import pytest
from rich.console import Console

from bwhy_tools.base.masking import mask_secrets, mask_values
from bwhy_tools.base.wording import Wording
from bwhy_tools.checks.inside.seen import Observation, Seen, as_proofs
from bwhy_tools.report import markdown, terminal
from bwhy_tools.results.diagnosis import ProofInfo
from support.cases import load_case
from support.incident import Incident, diagnose, feature

LEAK = "It runs `db --password=hunter2hunter2`"
LICENSE_WAITS = [
    "farm/license-cycle",
    "farm/waiter-behind-two-sessions",
    "ibm/ibm-001",
    "lsf/vl-008",
    "lsf/vl-043",
    "slurm/s22-001",
]


def printed(diagnosis, language="en", verbose=False, width=80):
    console = Console(width=width, file=io.StringIO())
    console.print(terminal.report(diagnosis, Wording(language), verbose))
    return console.file.getvalue()


@pytest.mark.parametrize("language", ["en", "zh"])
@pytest.mark.parametrize("case", LICENSE_WAITS)
def test_a_license_wait_fits_thirty_lines(case, language):
    diagnosis = diagnose(load_case(case), language)
    text = printed(diagnosis, language)
    assert len(text.splitlines()) <= 30
    assert diagnosis.license.feature in text
    assert all(holder.user in text for holder in diagnosis.license.holders)


def crowded_wait(**job):
    holders = [f"engineer_number_{n} workstation-{n}.example.org" for n in range(9)]
    name = "A_Feature_With_A_Long_Name"
    incident = Incident(command="simv " + "+plus_argument " * 9, cwd="/proj" + "/deep" * 12, **job)
    incident.output(f"Waiting for license {name}, which is in use by others\n" * 3)
    return incident.licenses(feature(name, 9, holders, ["ada cmp1"])).diagnose()


def test_a_crowded_license_wait_fits_too_and_keeps_its_warning():
    text = printed(crowded_wait(more=" RUNLIMIT\n 62.0 min of cmp1\n"))
    assert len(text.splitlines()) <= 30
    assert "run limit" in text


@pytest.mark.parametrize("language", ["en", "zh"])
def test_no_warning_or_caveat_is_cut_to_fit(language):
    holders = [f"engineer_number_{n} workstation-{n}.example.org" for n in range(9)]
    name = "A_Feature_With_A_Long_Name"
    incident = Incident(more=" RUNLIMIT\n 62.0 min of cmp1\n").neighbours(8, 9)
    incident.licenses(feature(name, 9, holders, ["ada cmp1"], expiry="10-mar-2027"))
    diagnosis = incident.diagnose(language)
    text = printed(diagnosis, language)
    assert len(text.splitlines()) <= 30
    assert [each for each in ("8, 9", "8、9") if each in text]
    assert "2027-03-10" in text
    assert sum(each.is_warning for each in diagnosis.evidence) == 3
    # The chat has only the JSON.
    assert "2027-03-10" in printed(diagnosis.model_validate_json(diagnosis.model_dump_json()))


def test_a_long_list_of_proofs_does_not_hide_why_nothing_may_be_killed():
    diagnosis = diagnose(load_case("farm/working-on-a-loaded-host"))
    diagnosis.evidence[:0] = [ProofInfo(text=f"fact {n}", source="ps") for n in range(6)]
    assert "No option that loses work" in printed(diagnosis)


def test_every_gap_is_named():
    diagnosis = diagnose(load_case("guests/spef-lookup-5.10"))
    assert len(diagnosis.gaps) == 4
    assert [gap for gap in diagnosis.gaps if gap not in printed(diagnosis, width=300)] == []


@pytest.mark.parametrize(
    ("case", "fact"),
    [
        ("ibm/ibm-011", "Overwrite top.db?"),
        ("lsf/vl-036", "has the error"),
        ("koordinator/ko-012", "4 short"),
    ],
)
def test_a_line_or_a_figure_is_quoted_once(case, fact):
    assert printed(diagnose(load_case(case)), width=300).count(fact) == 1


def test_one_log_that_grows_does_not_hide_the_end_of_another():
    ends = Observation(Seen.LAST_LINE, "inspector", {"log": "sim.log"})
    for name, is_hidden in ("sim.log", True), ("monitor.log", False):
        grows = Observation(Seen.LOG_GROWS, "inspector", {"log": name})
        assert as_proofs([ends, grows])[0].is_detail is is_hidden


def test_the_seats_and_the_cpu_are_counted_once():
    diagnosis = diagnose(load_case("lsf/vl-008"))
    for text in printed(diagnosis, width=300), markdown.report(diagnosis, Wording()):
        assert [text.count(fact) for fact in ("4 of 4", "idle factor", "ws-021")] == [1, 1, 1]


def test_the_schedulers_processes_and_what_was_ruled_out_are_left_to_verbose():
    diagnosis = diagnose(load_case("scenarios/mpi-rank-blocked-in-io"))
    short, full = (printed(diagnosis, verbose=each, width=300) for each in (False, True))
    details = ["slurm_script", "srun", "orted", "Host overload", "Full disk"]
    assert [each for each in details if each in short or each not in full] == []
    assert "rank 0 (solver, pid 30 on node1) waits for other ranks" in short


def test_masking_keeps_a_report_short():
    diagnosis = diagnose(load_case("scenarios/mpi-rank-blocked-in-io"))
    secret = diagnosis.model_copy(deep=True)
    diagnosis.evidence[0].text, secret.evidence[0].text = mask_secrets(LEAK), LEAK
    assert printed(mask_values(secret)) == printed(diagnosis) != printed(secret)


def test_a_step_that_is_itself_stuck_stays_in_the_report():
    diagnosis = diagnose(load_case("scenarios/srun-step-waits"))
    assert "srun python3 -c" in printed(diagnosis, width=300)


def test_one_line_says_that_it_is_no_license_wait():
    text = printed(diagnose(load_case("farm/ok-make-children-work")))
    assert [line for line in text.splitlines() if "Ruled out" in line or "icense" in line] == [
        "Ruled out: License wait: no connection to a license server, no wait in a log"
    ]


def test_a_menu_with_nothing_to_do_is_only_in_the_json():
    diagnosis = diagnose(load_case("scenarios/mpi-rank-blocked-in-io"))
    assert [each["kind"] for each in json.loads(diagnosis.model_dump_json())["actions"]] == ["wait"]
    assert "Options" not in printed(diagnosis) + markdown.report(diagnosis, Wording())
