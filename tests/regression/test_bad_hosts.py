from bwhy_tools.checks.bad_hosts import bad_hosts
from support.regressions import ended, simulated


def dealt(**hosts):
    """Each host has a letter for each job: "." passed, and any other is a sort of failure."""
    placed = [(host, letter) for host, letters in hosts.items() for letter in letters]
    jobs = [ended(number, host) for number, (host, _) in enumerate(placed)]
    return jobs, {str(n): letter for n, (_, letter) in enumerate(placed) if letter != "."}


def test_six_of_six_against_none_of_six_is_a_bad_host():
    [bad] = bad_hosts(*dealt(cmp1="......", cmp2="xxxxxx"))
    assert bad[:5] == ("cmp2", 6, 6, 0, 6)
    assert len(bad.victims) == 6


def test_too_few_jobs_or_nothing_to_compare_with_accuse_nobody():
    assert not bad_hosts(*dealt(cmp1="...", cmp2="xxx"))
    assert not bad_hosts(*dealt(cmp2="x" * 50))


def test_what_one_of_a_hundred_hosts_may_do_by_chance_is_not_held_against_it():
    unlucky = {"cmp0": "xxx.."}
    assert bad_hosts(*dealt(**unlucky, cmp1="." * 100))
    others = {f"cmp{n}": "x...." if n % 2 else "....." for n in range(1, 100)}
    assert not bad_hosts(*dealt(**unlucky, **others))


def test_a_host_that_only_ran_a_broken_suite_is_not_bad():
    jobs = [ended(n, "cmp2" if n < 18 else "cmp1", "usb" if n < 20 else "ddr") for n in range(80)]
    assert not bad_hosts(jobs, {str(n): "x" for n in range(20)})


def test_only_the_failures_that_are_the_hosts_own_are_put_down_to_it():
    [bad] = bad_hosts(*dealt(cmp1="y" * 4 + "." * 40, cmp2="x" * 12 + "yy" + "." * 10))
    assert (bad.failed, len(bad.victims)) == (12, 12)


def test_one_bad_host_does_not_hide_another():
    found = bad_hosts(*dealt(a="x" * 12, b="x" * 10, c="." * 30, d="." * 30))
    assert {each.host for each in found} == {"a", "b"}


def test_chance_accuses_a_host_in_at_most_two_of_a_hundred_regressions():
    assert sum(bool(bad_hosts(*simulated(seed))) for seed in range(1000)) <= 20


def test_the_sweep_shows_a_host_on_which_jobs_have_lately_failed(cluster, farm):
    farm.running(1, "ada", "cmp1", idle=1)
    for job in range(10, 30):
        farm.over(job, "bo", f"cmp{job % 2 + 1}", "EXIT" if job % 2 else "DONE")
    [host] = cluster.json("sweep")[0]["bad_hosts"]
    assert (
        host["text"] == "Bad host: 10 of 10 failed in the same way on cmp2, and 0 of 10 elsewhere."
    )
