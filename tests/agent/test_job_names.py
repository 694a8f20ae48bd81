"""`bwhy NAME`."""

import pytest

from support.cluster import run_bwhy
from support.incident import TABLE_HEADING


def listed(cluster, *jobs, ended=None):
    user, state = cluster.incident.user, ended or "RUN"
    rows = [f"{job} {user} {state} normal login cmp1 {name} Mar 10 11:00\n" for job, name in jobs]
    cluster.incident.answer(
        f"bjobs {'-d ' * bool(ended)}-w -u {user}", TABLE_HEADING + "".join(rows)
    )


@pytest.mark.parametrize(
    ("name", "typed"),
    [
        ("sim", "sim"),
        ("sweeps", "sweeps"),
        ("2027-01-run", "2027-01-run"),
        ("回归", "回归"),
        ("usb3_lpm-smoke", "usb3*"),
    ],
)
def test_a_job_is_found_by_its_name(cluster, name, typed):
    listed(cluster, (7, name), (8, "simulate"))
    assert [each["job"] for each in cluster.json(typed, "--no-probe")] == ["7"]
    assert not any(typed in word for argv in cluster.calls() for word in argv)


@pytest.mark.parametrize(("typed", "meant"), [("mc", "7"), ("mc[2]", "7[2]")])
def test_a_name_means_the_array_and_with_an_index_one_element(cluster, typed, meant):
    listed(cluster, (7, "mc[1]"), (7, "mc[2]"), (8, "mc2"))
    cluster.run(typed, "--no-probe")
    assert {argv[-1] for argv in cluster.calls("bjobs") if "-UF" in argv} == {meant}


def test_with_none_unfinished_the_last_that_ended_is_taken(cluster):
    listed(cluster, (8, "other"))
    listed(cluster, (7, "sim"), (6, "sim"), ended="DONE")
    assert [each["job"] for each in cluster.json("sim", "--no-probe")] == ["7"]


def test_a_pattern_takes_the_last_of_each_name(cluster):
    listed(cluster, (8, "other"))
    listed(cluster, (5, "reg_a"), (6, "reg_a"), (7, "reg_b"), ended="EXIT")
    cluster.run("reg_*", "--no-probe")
    assert {argv[-1] for argv in cluster.calls("bjobs") if "-UF" in argv} == {"6", "7"}


def test_namesakes_that_have_failed_are_mentioned_beside_those_that_run(cluster):
    listed(cluster, (7, "sim"))
    listed(cluster, (5, "sim"), (6, "lint"), ended="EXIT")
    assert "failed lately: 1 (5)" in cluster.run("sim", "--no-probe").stderr


def test_a_job_that_bjobs_has_dropped_is_sought_in_the_history(cluster):
    listed(cluster, (8, "other"))
    listed(cluster, (6, "other"), ended="DONE")
    assert "Could not look at" in cluster.run("nightly").stderr
    assert [argv[-1] for argv in cluster.calls("bhist")] == ["nightly*"]


def test_a_part_of_a_name_picks_no_job_and_gets_the_nearest_names(cluster):
    listed(cluster, (7, "top_route"), (8, "lint"))
    done = cluster.run("route")
    assert (done.returncode, done.stdout) == (2, "")
    assert "Nearest names: top_route." in done.stderr


@pytest.mark.parametrize(
    ("typed", "meant"), [("swep", "sweep"), ("licences --mine", "licenses"), ("traige 7", "triage")]
)
def test_a_mistyped_command_gets_the_nearest_one(cluster, tmp_path, typed, meant):
    no_scheduler = {"PATH": str(tmp_path), "HOME": str(tmp_path), "LANG": "C.UTF-8"}
    for done in cluster.run(*typed.split()), run_bwhy(*typed.split(), env=no_scheduler):
        assert done.returncode == 2
        assert done.stderr.endswith(f'Did you mean the command "bwhy {meant}"?\n')
