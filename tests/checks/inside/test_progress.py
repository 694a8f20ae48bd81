import pytest

from bwhy_tools.base.errors import BwhyError
from bwhy_tools.checks.inside.counters import load_catalogue
from support.inspections import (
    OUTPUT,
    analysed,
    findings,
    host,
    is_protected,
    kinds,
    process,
    stack,
    told,
)


def busy(lines=None, **fields):
    log = None if lines is None else "".join(f"{line}\n" for line in lines)
    return host(process(1, files=[OUTPUT]), log=log, **fields)


def test_silent_computation_is_healthy_at_low_confidence():
    found = analysed(busy())
    assert (kinds(found), findings(found)[0].confidence) == (["computing"], "possible")
    assert is_protected(found)


def test_starved_job_is_not_accused():
    found = analysed(host(process(1, cpu=0.05, queued=2.9, allowed_cpus=list(range(16)))))
    assert kinds(found) == ["computing"]


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ([f"step {n} of 900" for n in range(50)], "heartbeat-stopped"),
        ([f"step {n} of 50" for n in range(50)], "computing"),
        ([*(f"step {n}" for n in range(50)), "solving"], "computing"),
    ],
    ids=["broken off", "finished", "new phase"],
)
def test_heartbeat_counts_as_stopped_only_in_mid_count(lines, expected):
    found = analysed(busy(lines, log_age=500))
    assert kinds(found) == [expected]
    assert is_protected(found)


def test_count_that_stands_while_simulated_time_runs_is_a_busy_hang():
    def run(count):
        lines = [f"[{n}00 ns] {count(n)} of 90000 done" for n in range(1, 40)]
        return kinds(analysed(busy(lines, log_age=0.1, grown=60)))

    assert run(lambda n: min(n, 10) * 100) == ["count-stalled"]
    assert run(lambda n: n * 100) == ["moving"]
    assert run(lambda n: n // 25) == ["moving"]


def test_run_limit_that_comes_first_is_a_warning_on_a_healthy_job():
    lines = [f"{n}/5000 [10:00<2:00:00, 2s/it]" for n in (298, 299, 300)]
    found = analysed(busy(lines, log_age=1, grown=30), run_limit_seconds=1200)
    assert (findings(found)[0].cause, kinds(found)) == ("healthy", ["run-limit"])
    progress = found.progress
    assert (progress.done, progress.total, progress.seconds_left) == (300, 5000, 7200)


def test_memory_is_forecast_only_while_it_keeps_growing():
    def run(series):
        return kinds(analysed(busy(memory_series=[n << 20 for n in series]), mem_limit_mb=1000))

    assert run(range(600, 612)) == ["memory-limit"]
    assert run([600] * 6 + [700] * 6) == ["computing"]


def test_flood_needs_lines_that_repeat():
    flood = {"log_age": 0, "grown": 3_000_000}
    assert kinds(analysed(busy(["retry failed"] * 200, **flood))) == ["log-flood"]
    assert kinds(analysed(busy([f"retired {n}" for n in range(200)], **flood))) == ["moving"]


def test_loop_is_suspected_only_if_its_variables_never_change():
    def run(states):
        stacks = [
            stack(("solve", "/proj/a.py", line), language="python", states=each, plain_values=True)
            for line, each in zip((4, 5), states, strict=True)
        ]
        return analysed(host(process(1, "python3", stacks=stacks)))

    assert kinds(run([[1] * 5, [1] * 5])) == ["same-state"]
    assert is_protected(run([[1] * 5, [1] * 5]))
    assert kinds(run([[1, 2, 3], [4, 5, 6]])) == ["computing"]


def test_writes_that_fail_on_a_full_disk_are_found_while_the_log_moves():
    dump = {"fd": 3, "target": "/scratch/a.vcd", "inode": 3, "writes": True}
    writer = process(1, files=[OUTPUT, dump], io={"writes": 900, "written": 10})
    file = {"path": "/scratch/a.vcd", "mount": "/scratch", "grown": 0}
    disk = {"mount": "/scratch", "size": 1 << 30}
    found = analysed(host(writer, log="step 1\n", grown=7, files=[file], disks=[disk]))
    assert kinds(found) == ["disk-full"]
    assert is_protected(found)


def test_self_made_slowness_is_work():
    crowded = process(1, active_threads=32, queued=45.0, allowed_cpus=[1])
    pinned = [process(pid, cpu=1.5, queued=1.5, allowed_cpus=[0]) for pid in (1, 2)]
    assert kinds(analysed(host(crowded))) == ["too-many-threads"]
    assert kinds(analysed(host(*pinned), slots=2)) == ["shared-core"]
    assert kinds(analysed(host(*pinned), slots=1)) == ["computing"]
    assert "uses 1 of its 8 CPUs" in told(analysed(busy(), slots=8))
    assert is_protected(analysed(host(crowded)))


def test_site_adds_a_counter(tmp_path):
    path = tmp_path / "site.toml"
    path.write_text("[[counter]]\nid = 'nets'\npattern = 'routed (?P<done>\\d{1,9})'\n")
    assert load_catalogue([path])[0].id == "nets"


@pytest.mark.parametrize(
    "text", ["[[counter", "[[counter]]\nid = 'a'\npattern = 'x'", "counter = 1"]
)
def test_bad_catalogue_is_one_sentence(tmp_path, text):
    path = tmp_path / "site.toml"
    path.write_text(text)
    with pytest.raises(BwhyError, match=r"site\.toml"):
        load_catalogue([path])


def test_file_that_is_dated_in_the_future_is_no_progress():
    def run(**fields):
        sleeper = process(1, call={"name": "poll"}, io={"written": 9}, io_total={"written": 9})
        return kinds(analysed(host(sleeper, files=[{"path": "/proj/a.vh", "size": 9000} | fields])))

    assert run(ahead=3000) == ["idle"]
    assert run(ahead=3000, touched=True, grown=90) == ["moving"]


@pytest.mark.parametrize(
    ("line", "is_news"),
    [("Warning: a.vh is {} s in the future", False), ("iteration {} error 0.0{}", True)],
)
def test_complaint_that_differs_only_in_its_seconds_is_a_repeat(line, is_news):
    log = "".join(line.format(n, n) + "\nremaking a.d\n" for n in range(30))
    sleeper = process(1, call={"name": "poll"}, files=[OUTPUT])
    assert (kinds(analysed(host(sleeper, log=log, log_age=0.1, grown=60))) == ["moving"]) == is_news
