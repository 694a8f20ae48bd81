"""Real jobs with real faults on a real Slurm, through a real MCP client. See .ci/with-slurm."""

import json
import os
import shutil
import tempfile
from contextlib import asynccontextmanager
from pathlib import Path

import anyio
import pytest
from mcp import Client, StdioServerParameters

import regression
from bwhy_tools.base.progress import no_progress
from bwhy_tools.base.settings import Settings
from bwhy_tools.service.diagnose import investigate
from bwhy_tools.site.caller import CallerSite
from bwhy_tools.sources.cache import Sources
from slurm_lab.lab import FAULTS, HOLDER, Lab, wait_until
from support.cluster import BWHY, Person, run_bwhy

pytestmark = [
    pytest.mark.anyio,
    pytest.mark.xdist_group("slurm"),
    pytest.mark.skipif(
        "SLURM_TEST_CLUSTER" not in os.environ,
        reason="no Slurm test cluster: as root, run .ci/with-slurm uv run pytest",
    ),
]

STALE = "echo 'cp: lib.db: Stale file handle'; exit 1"
INFERRED = ("deadlock", "input-wait", "service-wait", "healthy", "exit-command")


@pytest.fixture
def lab(private_home):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        started = Lab(Path(folder))
        started.env["BWHY_SAMPLE_INTERVAL"] = "3"
        yield started
        started.close()


@asynccontextmanager
async def session(lab, person=None):
    server = StdioServerParameters(command=BWHY[0], args=[*BWHY[1:], "serve"], env=lab.env)
    async with Client(server, elicitation_callback=person) as client:

        async def call(tool, **arguments):
            result = await client.call_tool(tool, arguments)
            return result.content[0].text if result.is_error else result.structured_content

        yield call


def bwhy_json(lab, *arguments):
    done = run_bwhy(*arguments, "--json", env=lab.env)
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


async def pick(call, person, diagnosis, kind):
    numbers = [each["number"] for each in diagnosis["actions"] if each["kind"] == kind]
    assert numbers, diagnosis["evidence"]
    [number] = numbers
    person.answers.append(number)
    return await call("apply_action", menu=diagnosis["menu"], number=number)


async def test_each_fault_gets_its_cause_and_no_job_is_touched(lab):
    jobs = {cause: make(lab) for cause, make in FAULTS.items()}
    states = [lab.field(job, "State") for job in jobs.values()]
    async with session(lab) as call:
        found = {cause: await call("diagnose_job", job=job) for cause, job in jobs.items()}

    assert {cause: (each["cause"], each["confidence"]) for cause, each in found.items()} == {
        cause: (cause, "likely" if cause in INFERRED else "confirmed") for cause in FAULTS
    }
    assert [each["job"] for each in found.values()] == list(jobs.values())
    assert found["license-wait"]["license"]["holders"] == [
        {"user": HOLDER, "host": "ws21", "count": 1}
    ]
    assert found["pend-license"]["license"]["in_use"] == 1
    assert found["pend-dependency"]["outlook"] == found["pend-resources"]["outlook"] == "never"
    assert found["healthy"]["details"]["cpu_seconds"] >= 1
    assert [each["commands"] for each in found["healthy"]["actions"]] == [[]]
    assert [lab.field(job, "State") for job in jobs.values()] == states


async def test_a_model_reads_a_deleted_log_on_the_node_and_learns_what_a_kill_would_cost(lab):
    line = "exec 7>$(mktemp); echo no route to db3 >&7; rm $(readlink /proc/$$/fd/7); solver run.in"
    job = lab.submit(line=line)
    wait_until(lambda: lab.output(job))
    async with session(lab) as call:
        seen = await call("inspect_job", job=job, show=["files"])
        [path] = {
            line.split()[2]
            for process in seen["processes"]
            for line in process["details"]["files"]
            if "(deleted)" in line
        }
        file = await call("read_file", job=job, path=path)
        menu = await call("run_command", command=f"scancel {job}")
    assert (file["text"], file["host"]) == ("1: no route to db3", lab.field(job, "NodeList"))
    assert f"Job {job} is working" in menu["actions"][-1]["cost"]
    assert lab.field(job, "State") == "RUNNING"


async def test_declined_menu_leaves_the_job_and_an_approved_one_releases_it(lab):
    job, person = lab.held(), Person("decline")
    async with session(lab, person) as call:
        diagnosis = await call("diagnose_job", job=job)
        declined = await call("apply_action", menu=diagnosis["menu"], number=2)
        assert (declined["status"], lab.field(job, "Reason")) == ("declined", "JobHeldUser")
        assert (await pick(call, person, diagnosis, "resume"))["status"] == "done"
    lab.wait_for(job, "State", "RUNNING")


async def test_approved_kill_cancels_only_its_job_whatever_the_users_variables_say(lab):
    job, other, person = lab.license_wait(), lab.held(), Person()
    variables = {"SCANCEL_STATE": "PENDING", "SQUEUE_STATES": "CD", "SQUEUE_USERS": "nobody"}
    lab.env, plain = lab.env | variables, lab.env
    async with session(lab, person) as call:
        lab.env = plain
        outcome = await pick(call, person, await call("diagnose_job", job=job), "kill")
        lab.wait_for(job, "State", "CANCELLED")
        afterwards = await call("diagnose_job", job=job)
    assert (outcome["status"], afterwards["cause"]) == ("done", "exit-killed")
    assert lab.field(other, "State") == "PENDING"


async def test_job_that_got_its_license_meanwhile_is_not_killed(lab):
    job, person = lab.license_wait(), Person()
    async with session(lab, person) as call:
        diagnosis = await call("diagnose_job", job=job)
        lab.holder.close()
        wait_until(lambda: "Step 2" in lab.output(job))
        refusal = await pick(call, person, diagnosis, "kill")
    assert "no longer as it was diagnosed" in refusal
    assert lab.field(job, "State") == "RUNNING"


async def test_each_change_to_a_waiting_or_ended_job_takes_effect(lab):
    changes = [
        (lab.broken_dependency(), "drop-dependency", "State", "RUNNING"),
        (lab.closed_partition(), "switch", "State", "RUNNING"),
        (lab.submit("--begin=now+1hour", line="sleep 600"), "start-now", "State", "RUNNING"),
        (lab.wait_for(lab.submit(line=STALE), "State", "FAILED"), "requeue", "RestartCnt", "1"),
    ]
    lab.wait_for(changes[2][0], "Reason", "BeginTime")
    person = Person()
    async with session(lab, person) as call:
        for job, kind, field, value in changes:
            outcome = await pick(call, person, await call("diagnose_job", job=job), kind)
            assert outcome["status"] == "done", outcome
            lab.wait_for(job, field, value)


async def test_a_user_is_offered_only_what_slurm_lets_a_user_do(lab):
    def submit(*options):
        job = lab.run("sbatch", "--parsable", "-o/dev/null", *options, "--wrap=sleep 99", user=user)
        lab.submitted.append(job)
        return job

    async def offered(job):
        sources = Sources(CallerSite(user), Settings())
        [found] = await sources.batch.find_jobs(job)
        case = await investigate(sources, found, no_progress)
        return {option.kind: option.commands for option in case.options}

    user = "nobody"
    own_hold, admins_hold, suspended = submit("--hold"), submit("--begin=now+1hour"), submit()
    lab.run("scontrol", "hold", admins_hold)
    lab.run("scontrol", "suspend", lab.wait_for(suspended, "State", "RUNNING"))

    assert list(await offered(lab.held())) == ["wait"]
    for job in (admins_hold, suspended):
        options = await offered(job)
        assert list(options) == ["wait", "ask-admin", "kill"]
        lab.run(*options["kill"][0], user=user)
        lab.wait_for(job, "State", "CANCELLED")
    lab.run(*(await offered(own_hold))["resume"][0], user=user)
    lab.wait_for(own_hold, "State", "RUNNING")


async def test_srun_that_waits_for_its_step_is_no_deadlock_and_a_stopped_tool_goes_on(lab):
    waiting = lab.submit(line="srun sleep 600")
    stopped = lab.submit(line="sh -c 'kill -STOP $$; echo going on; sleep 600'")
    wait_until(lambda: f"{waiting}.0" in lab.run("squeue", "--steps"))
    person = Person()
    async with session(lab, person) as call:
        idle = await call("diagnose_job", job=waiting)
        await pick(call, person, await call("diagnose_job", job=stopped), "continue")
    assert "deadlock" not in json.dumps(idle).lower()
    assert "kill" not in [each["kind"] for each in idle["actions"]]
    wait_until(lambda: "going on" in lab.output(stopped))


async def test_run_command_reads_probes_and_turns_changes_into_menus(lab):
    running = lab.wait_for(lab.submit(line="echo hello; sleep 600"), "State", "RUNNING")
    array = lab.submit("--hold", "--array=0-2", line="sleep 600")
    output = f"{lab.field(running, 'WorkDir')}/slurm-{running}.out"
    reads = {
        f"squeue -h -j {array}_0 -o %T": "PENDING",
        f"scontrol show job {running} | grep JobState": "RUNNING",
        f"sstat -a -n -j {running} --format=JobID": ".batch",
        "sinfo -N -l": "node1",
        "scontrol show lic": "solver",
        f"srun --overlap --jobid={running} ps -u root | grep sleep": "sleep",
        f"tail -5 {output}": "hello",
    }
    refused = [
        f"scancel {array}",
        "scancel --me",
        f"scancel {running} {array}_[0-1]",
        f"scontrol hold {running},{array}",
        "scontrol update NodeName=node1 State=DRAIN",
        "scontrol reconfigure",
        f"srun --overlap --jobid={running} touch x",
        f"srun --overlap --jobid={array}_0 ps",
        "srun hostname",
        f"bkill {running}",
    ]
    person = Person()
    async with session(lab, person) as call:
        for command, expected in reads.items():
            assert expected in (await call("run_command", command=command))["stdout"], command
        for command in refused:
            assert isinstance(await call("run_command", command=command), str), command
        menu = await call("run_command", command=f"scancel {array}_0")
        assert (menu["ran"], lab.field(f"{array}_0", "State")) == (False, "PENDING")
        assert (await pick(call, person, menu, "kill"))["status"] == "done"
    assert lab.run("squeue", "-h", "-r", "-j", array, "-o", "%i").split() == [
        f"{array}_1",
        f"{array}_2",
    ]
    assert lab.field(running, "State") == "RUNNING"


def test_sweep_licenses_and_check_cover_the_cluster_and_no_name_forges_a_job(lab):
    name = "x|\n99999|99999|RUNNING|000000| JobState=FAILED"
    jobs = [lab.license_wait(), lab.scheduler_license(), lab.broken_dependency()]
    jobs.append(lab.submit("--hold", f"--job-name={name}"))
    [sweep] = bwhy_json(lab, "sweep")
    assert {group["cause"]: group["jobs"] for group in sweep["groups"]} == {
        cause: [job]
        for cause, job in zip(
            ("license-wait", "pend-license", "pend-dependency", "pend-held"), jobs, strict=True
        )
    }
    assert sweep["job_count"] == len(bwhy_json(lab, "jobs")) == 5
    seats = {each["feature"]: (each["free"], each["queued"]) for each in bwhy_json(lab, "licenses")}
    assert seats == {"Solver_Pro": (0, 1), "solver": (0, 1)}
    assert {each["status"] for each in bwhy_json(lab, "check")} == {"ok"}


def test_capture_replays_to_the_same_diagnosis_with_no_slurm(lab, tmp_path):
    job, file = lab.deadlock(), tmp_path / "case.json"
    assert run_bwhy("capture", job, "-o", file, env=lab.env).returncode == 0
    lab.run("scancel", job)
    shutil.rmtree(lab.field(job, "WorkDir"))
    replayed = run_bwhy("--replay", file, "--json", env={"PATH": "", "HOME": lab.env["HOME"]})
    diagnosis = json.loads(replayed.stdout)
    assert (diagnosis["job"], diagnosis["cause"], diagnosis["gaps"]) == (job, "deadlock", [])


async def test_no_word_of_a_probe_starts_a_second_program(lab, tmp_path):
    job = lab.submit("--partition=both", "--nodes=2", line="sleep 600")
    victim = lab.wait_for(lab.submit(line="sleep 600"), "State", "RUNNING")
    lab.wait_for(job, "State", "RUNNING")
    made = tmp_path / "MADE"
    lab.env["BWHY_LICENSE_PREFIX"] = "srun -p both"
    async with session(lab) as call:
        for line in (
            f"srun --jobid={job} df -t : /usr/bin/touch {made}",
            f"srun --jobid={job} lmstat -f : -s scancel -v -f {victim}",
            f"lmstat -f : -s /usr/bin/touch -f {made}",
        ):
            await call("run_command", command=line)
        plain = await call("run_command", command=f"srun --jobid={job} -w node2 date '+a : b'")
    assert not made.exists()
    assert lab.field(victim, "State") == "RUNNING"
    assert plain["stdout"] == "a : b\n"


async def test_a_regression_is_counted_exactly_and_one_pick_reruns_the_farms_failures(
    lab, tmp_path
):
    planned = regression.prepare(tmp_path, ["node1"])
    options = ["--parsable", "--partition=both", "--cpus-per-task=4", "--output=logs/t_%a.log"]
    array = lab.run("sbatch", *options, f"--array=1-{regression.SIZE}", "run.sh", cwd=tmp_path)
    lab.submitted.append(array)
    wait_until(lambda: not lab.run("squeue", "-h", "-j", array), 180)
    on_node2 = [
        n for n in planned.pop("library") if lab.field(f"{array}_{n}", "NodeList") == "node2"
    ]
    expected = [[f"{array}_{n}" for n in indexes] for indexes in (*planned.values(), on_node2)]

    [found] = bwhy_json(lab, "triage", array)
    assert sorted(group["jobs"] for group in found["groups"]) == sorted(expected)
    assert [(each["host"], each["failed"]) for each in found["bad_hosts"]] == [
        ("node2", len(on_node2))
    ]

    changed, *others = (f"{array}_{n}" for n in planned["no-seat"] + planned["stale"] + on_node2)
    lab.run("scontrol", "requeuehold", changed)
    person = Person()
    async with session(lab, person) as call:
        outcome = await pick(call, person, found, "avoid-hosts")
    assert {each["status"]: each["count"] for each in outcome["results"]} == {
        "done": len(others),
        "skipped": 1,
    }
    rows = lab.run("squeue", "-h", "-r", "-t", "all", "-j", array, "-O", "JobArrayID,RestartCnt")
    restarts = dict(map(str.split, rows.splitlines()))
    assert {job: n for job, n in restarts.items() if n != "0"} == dict.fromkeys(
        [changed, *others], "1"
    )
    assert "ExcNodeList=node2" in lab.run("scontrol", "show", "job", others[0])
    assert lab.field(changed, "Reason") != "BeginTime"


async def test_a_throttle_is_verified_after_an_element_was_held_and_released(lab):
    array = lab.run("sbatch", "--parsable", "-p", "night", "-a", "1-9%3", "--wrap", "true")
    for verb in ("hold", "release"):
        lab.run("scontrol", verb, f"{array}_5")
    await anyio.sleep(2)
    person = Person()
    async with session(lab, person) as call:
        line = f"scontrol update JobId={array} ArrayTaskThrottle=1"
        menu = await call("run_command", command=line)
        outcome = await pick(call, person, menu, "throttle")
    assert ("3" in menu["actions"][1]["title"].replace(array, "", 1), outcome["status"]) == (
        True,
        "done",
    )


async def test_a_look_does_not_show_another_jobs_log_in_the_folder_as_this_ones(lab, tmp_path):
    def started(script):
        job = lab.run("sbatch", "--parsable", "--wrap", script, cwd=tmp_path / "run")
        return lab.wait_for(job, "State", "RUNNING")

    (tmp_path / "run").mkdir()
    own = started("echo start; mkfifo feed; cat feed")
    started("while sleep 0.3; do n=$((n + 1)); echo step $n; done")
    await anyio.sleep(2)
    async with session(lab) as call:
        found = await call("inspect_job", job=own, show=["logs"])
    assert [log["path"] for log in found["logs"]] == [f"slurm-{own}.out"]
