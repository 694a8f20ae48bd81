"""bwhy as a real process, against stand-in commands on PATH."""

import json
import signal
import subprocess

import pytest

from bwhy_tools.schedulers.lsf.job_tables import JSON_FIELDS
from support.cluster import BWHY, StandInCluster, is_running, wait_until
from support.incident import SERVER, TABLE_HEADING, feature, lmstat

FULL = feature("Solver_Pro", 1, ["bo ws1"])
WAIT = "Waiting for license Solver_Pro\n"
SUBMITTED = "Job <99> is submitted to queue <normal>.\n"


def test_license_wait_in_a_log_file_needs_no_probe_and_few_commands(cluster):
    (cluster.cwd / "tool.log").write_bytes(b"caf\xe9 \xff\xfe\n" + WAIT.encode())
    cluster.incident.licenses(FULL)
    [diagnosis] = cluster.json("7")
    assert (diagnosis["cause"], diagnosis["confidence"]) == ("license-wait", "confirmed")
    assert diagnosis["license"]["holders"] == [{"user": "bo", "host": "ws1", "count": 1}]
    assert diagnosis["actions"][-1]["commands"] == [["bkill", "7"]]
    # Unless this host is named as the one that the job came from, a failed driver is looked for.
    for_a_driver = [argv for argv in cluster.calls() if argv[0] == "bjobs" and "-a" in argv][:1]
    assert sorted(argv[0] for argv in cluster.calls()) == [
        *["bjobs"] * (3 + len(for_a_driver)),
        "bpeek",
        "lmstat",
        "lsid",
    ]


def test_deadlock_is_probed_twice_and_nothing_is_killed(cluster):
    cluster.incident.process("Sl", "futex_wait")
    assert cluster.json("7")[0]["cause"] == "deadlock"
    assert cluster.calls().count(cluster.incident.ps_argv) == 2
    assert cluster.calls("bkill") == []


def test_no_probe_submits_nothing_and_says_so(cluster):
    [diagnosis] = cluster.json("7", "--no-probe")
    assert "ps, df @ cmp1: node probes are turned off" in diagnosis["gaps"]
    assert cluster.calls("bsub") == []


def test_closed_host_is_not_probed(cluster):
    cluster.incident.host(status="closed_Full")
    assert any("closed_Full" in gap for gap in cluster.json("7")[0]["gaps"])
    assert cluster.calls("bsub") == []


def test_probe_left_pending_is_removed_and_not_tried_again(cluster):
    cluster.incident.process("S", "-").answer(cluster.incident.ps_argv, SUBMITTED, exit=None)
    cluster.variables["BWHY_PROBE_TIMEOUT"] = "3"
    [diagnosis] = cluster.json("7")
    assert any("did not start in 3 s" in gap for gap in diagnosis["gaps"])
    assert cluster.calls("bkill") == [["bkill", "99"]]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_removes_the_probe_too(cluster, number):
    cluster.incident.process("S", "-").answer(cluster.incident.ps_argv, SUBMITTED, exit=None)
    env = cluster.install()
    with subprocess.Popen([*BWHY, "7"], env=env, stderr=subprocess.PIPE, text=True) as bwhy:
        wait_until(lambda: (cluster.bin / "hanging").exists())
        bwhy.send_signal(number)
        [first_look] = bwhy.communicate(timeout=30)[1].splitlines()
    assert first_look.startswith("First look")
    assert bwhy.returncode == 128 + number
    # The other probe, 98, may still have been under way.
    assert {argv[1] for argv in cluster.calls("bkill")} - {"98"} == {"99"}
    wait_until(lambda: not any(is_running(call["pid"]) for call in cluster.log()))


@pytest.mark.parametrize(
    ("folder", "probed"), [("/proj/a b*", ["'/proj/a b*'"]), ("/proj/a;touch $(id)'x", [])]
)
def test_the_jobs_folder_reaches_bsub_quoted_or_not_at_all(cluster, folder, probed):
    cluster.incident.cwd = folder
    cluster.incident.job().process("S", "-")
    [diagnosis] = cluster.json("7")
    assert [argv[-1] for argv in cluster.calls("bsub") if "df" in argv] == probed
    assert any(gap.startswith("df") for gap in diagnosis["gaps"])


def test_hanging_license_server_and_bpeek_are_gaps_and_the_rest_arrives(cluster):
    cluster.incident.process("D", "rpc_wait").answer("bpeek 7", "", exit=None)
    cluster.incident.answer(f"lmstat -a -c {SERVER}", "", exit=None)
    cluster.variables["BWHY_COMMAND_TIMEOUT"] = "3"
    [diagnosis] = cluster.json("7")
    assert diagnosis["cause"] == "io-hang"
    assert f"lmstat -a -c {SERVER}: timed out after 3 s" in diagnosis["gaps"]
    assert "bpeek 7: timed out after 3 s" in diagnosis["gaps"]


def test_hanging_scheduler_is_one_sentence(cluster):
    notice = "batch system daemon not responding ... still trying\n"
    cluster.incident.answer("bjobs -UF 7", "", exit=None, stderr=notice)
    cluster.variables["BWHY_COMMAND_TIMEOUT"] = "3"
    done = cluster.run("7")
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr == (
        f'bwhy: No answer from bjobs -UF 7: timed out after 3 s, saying "{notice.strip()}".\n'
    )


def test_busy_scheduler_is_asked_once_more(cluster):
    incident = cluster.incident
    incident.answer("bjobs -UF 7", "", exit=255, stderr="LSF is down. Please wait ...\n")
    incident.answer("bjobs -UF 7", incident.job_text(), t=1)
    assert cluster.json("job", "7")[0]["state"] == "RUN"


@pytest.mark.parametrize("status", [0, 255])
def test_unknown_job_is_one_sentence_and_loses_no_other_job(cluster, status):
    cluster.incident.job(state="USUSP")
    cluster.incident.answer("bjobs -UF 9", "", exit=status, stderr="Job <9> is not found\n")
    cluster.incident.answer("bhist -l 9", "No matching job found\n", exit=255)
    done = cluster.run("9", "7", "--json")
    assert (done.returncode, json.loads(done.stdout)["job"]) == (1, "7")
    assert done.stderr.startswith("bwhy: Job 9 is not known to the scheduler")


@pytest.mark.parametrize("typed", ["0", "7;reboot", "7[x]"])
def test_bad_id_is_a_usage_error_and_runs_nothing(cluster, typed):
    done = cluster.run(typed)
    assert (done.returncode, done.stderr.count("\n"), cluster.calls()) == (2, 1, [])


def test_forgotten_job_is_found_in_history(cluster):
    incident = cluster.incident
    incident.answer("bjobs -UF 7", "", exit=255, stderr="Job <7> is not found\n")
    history = incident.job_text(more=f"{incident.date(10)}: Done successfully.")
    incident.answer("bhist -l 7", history.replace("Status <RUN>, ", ""))
    [diagnosis] = cluster.json("7")
    assert (diagnosis["state"], diagnosis["cause"]) == ("DONE", "healthy")


def test_old_openlava_is_asked_with_dash_l(tmp_path):
    cluster = StandInCluster(tmp_path, dialect="openlava")
    cluster.incident.answer("bjobs -UF 7", "", exit=255, stderr="bjobs: illegal option -- U\n")
    cluster.incident.answer("bjobs -l 7", cluster.incident.job_text().replace("Job <", "Job Id <"))
    assert cluster.json("job", "7")[0]["hosts"] == ["cmp1"]


def test_ibm_lsf_gives_its_own_run_time_and_unit(tmp_path):
    cluster = StandInCluster(
        tmp_path, dialect="ibm", submit=", Requested Resources <rusage[mem=4]>"
    )
    record = {"JOBID": "7", "STAT": "RUN", "RUN_TIME": "1200 second(s)"}
    cluster.incident.answer(
        ["bjobs", "-o", JSON_FIELDS, "-json", "7"], json.dumps({"RECORDS": [record]})
    )
    (tmp_path / "lsf.conf").write_text("#LSF_UNIT_FOR_LIMITS=KB\nLSF_UNIT_FOR_LIMITS=GB\n")
    cluster.variables |= {"LSF_ENVDIR": str(tmp_path), "LSB_BJOBS_FORMAT": "jobid"}
    [job] = cluster.json("job", "7")
    assert (job["run_seconds"], job["requested_mem_mb"]) == (1200, 4096)
    assert all(call["env"].keys() == {"LSB_NTRIES", "LSF_ENVDIR"} for call in cluster.log())


def test_job_name_cannot_pose_as_its_owner_or_state(cluster):
    cluster.incident.job(name="x>, User <root>, Project <p>, Status <DONE>, Queue <q")
    row = f"7 {cluster.incident.user}2 RUN normal login cmp1 x Mar 10 11:00\n"
    cluster.incident.answer("bjobs -w 7", TABLE_HEADING + row)
    [job] = cluster.json("job", "7")
    assert (job["user"], job["state"]) == (cluster.incident.user + "2", "RUN")


def test_with_no_id_all_own_jobs_are_read_at_once_and_share_their_queries(cluster):
    incident = cluster.incident.neighbours(8).output(WAIT).licenses(FULL).answer("bpeek 8", WAIT)
    incident.answer("bjobs -UF 7 8", incident.job_text() + incident.job_text(job="8"))
    assert [each["job"] for each in cluster.json()] == ["7", "8"]
    assert len(cluster.calls("lmstat")) == 1


def test_no_unfinished_job_is_no_failure(cluster):
    listing = f"bjobs -w -u {cluster.incident.user}"
    cluster.incident.answer(listing, "", exit=254, stderr="No unfinished job found\n")
    done = cluster.run()
    assert done.returncode == 0
    assert "no unfinished jobs" in done.stdout


def test_licenses_needs_no_scheduler_and_one_answering_server_is_enough(cluster):
    cluster.incident.answer(f"lmutil lmstat -a -c {SERVER}", lmstat(FULL))
    cluster.incident.env["ACME_LICENSE_FILE"] = "1717@dead"
    env = cluster.install()
    for name in ("bjobs", "lmstat"):
        (cluster.bin / name).unlink()

    def run(*arguments):
        return subprocess.run([*BWHY, *arguments], env=env, capture_output=True, text=True)

    done = run("licenses", "--json")
    assert (done.returncode, json.loads(done.stdout)["free"]) == (0, 0)
    assert "1717@dead" in done.stderr
    assert run("licenses", "--server", "dead").returncode == 1
    assert "neither bjobs nor squeue is on PATH" in run("7").stderr


def test_license_prefix_that_stays_pending_is_removed(cluster):
    cluster.variables |= {"BWHY_LICENSE_PREFIX": "bsub -q lic -I", "BWHY_COMMAND_TIMEOUT": "3"}
    query = f"bsub -J bwhy-probe -q lic -I lmstat -a -c {SERVER}"
    cluster.incident.answer(query, SUBMITTED, exit=None)
    assert cluster.run("licenses").returncode == 1
    assert cluster.calls("bkill") == [["bkill", "99"]]


def test_check_names_what_is_missing_and_how_to_mend_it(cluster):
    cluster.incident.env.clear()
    items = {item["name"]: item for item in cluster.json("check")}
    assert items["scheduler"]["detail"] == "Volclava 2.2, cluster lab"
    assert items["licenses"]["status"] == "warning"
    assert "license_servers" in items["licenses"]["detail"]


def test_capture_replays_to_the_same_answer_and_holds_no_secret(tmp_path):
    cluster = StandInCluster(tmp_path, dialect="ibm")
    cluster.incident.process("Sl", "futex_wait")
    cluster.incident.answer("bjobs -env 7", "DB_PASSWORD=hunter2\nACME_LICENSE_FILE=1717@lic09\n")
    cluster.variables |= {"MY_TOKEN": "hunter3", "BWHY_LICENSE_SERVERS": "1818@lic08"}
    (cluster.cwd / "tool.log").write_text("step 1\n")
    path = tmp_path / "incident.json"
    assert cluster.run("capture", "7", "-o", path).returncode == 0

    text = path.read_text()
    assert "hunter" not in text
    assert json.loads(text)["env"] == {"LM_LICENSE_FILE": SERVER}
    assert len(cluster.calls("bpeek")) == 2
    assert path.stat().st_mode & 0o777 == 0o600
    del cluster.variables["BWHY_LICENSE_SERVERS"]
    calls_so_far = cluster.calls()
    [replayed] = cluster.json("--replay", path)
    assert (replayed["cause"], replayed["confidence"]) == ("deadlock", "likely")
    assert all(host in " ".join(replayed["gaps"]) for host in ("lic08", "lic09"))
    assert cluster.calls() == calls_so_far


def test_failed_capture_leaves_an_earlier_file_alone(cluster, tmp_path):
    path = tmp_path / "incident.json"
    path.write_text("earlier")
    assert cluster.run("capture", "9", "-o", path).returncode == 1
    assert path.read_text() == "earlier"


def test_log_level_shows_each_command_on_stderr_alone(cluster):
    assert cluster.run("job", "7", "--json").stderr == ""
    cluster.variables["BWHY_LOG_LEVEL"] = "debug"
    done = cluster.run("job", "7", "--json")
    assert json.loads(done.stdout)["job"] == "7"
    assert "bjobs -UF 7: exit 0" in done.stderr


def test_the_first_look_is_shown_before_the_wait_for_a_second(cluster):
    cluster.incident.output("Reading netlist\n")
    cluster.variables["BWHY_SAMPLE_INTERVAL"] = "600"
    terminal = cluster.start_at_terminal("7", "--no-probe").wait_for("Reading netlist")
    terminal.process.terminate()
    terminal.finish()
    assert "with no verdict yet" in terminal.screen
    assert "Root cause" not in terminal.screen


def test_the_first_look_goes_to_stderr_and_calls_no_job_healthy(cluster):
    cluster.incident.job(cpu=2000).output("step 1\n")
    done = cluster.run("7", "--no-probe")
    assert done.stderr.splitlines()[0] == (
        'First look at job 7 "sim" on cmp1, with no verdict yet. CPU time is 33 min 20 s in '
        '1 h 0 min of running: idle factor 0.56. stdout says "step 1".'
    )
    assert "First look" not in done.stdout + cluster.run("7", "--no-probe", "--json").stderr
