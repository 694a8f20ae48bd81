"""run_command, on real text tools and harmless stand-ins for everything else."""

import json
import os
import shlex
import shutil
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bwhy_tools.base.errors import BwhyError, Refused
from bwhy_tools.base.settings import Settings
from bwhy_tools.base.wording import Wording
from bwhy_tools.commands.rules import Rules
from bwhy_tools.commands.syntax import parse_line
from bwhy_tools.service.core import Service
from bwhy_tools.service.host_trend import host_trend
from bwhy_tools.service.run_command import answer_command
from bwhy_tools.site.live import LiveSite
from support.cases import load_case
from support.command_tables import HARMFUL, ORDINARY
from support.fifos import untouched_fifo
from support.incident import SERVER, TABLE_HEADING, replaying

pytestmark = pytest.mark.anyio

TEXT_TOOLS = "ls cat head tail grep sed wc sort cut uniq tr du df stat find diff whoami sh"
SHELL = shutil.which("sh")
SUBMITTED = "Job <99> is submitted to queue <normal>.\n"


class Bench:
    """Job 7's folder, with traps in it, and a note of every command that the site is given."""

    def __init__(self, cluster, monkeypatch):
        self.cluster, self.job, self.out = cluster, cluster.cwd, cluster.cwd.parent / "out"
        self._monkeypatch = monkeypatch
        self._tools = {name: shutil.which(name) for name in TEXT_TOOLS.split()[:-1]}
        for folder in (self.out, self.job / ".ssh"):
            folder.mkdir()
        for name in ("run.log", "other.log", "with blank.log"):
            (self.job / name).write_text("first line\nsecond line\n")
        for path in (self.out / "secret.txt", cluster.home / "notes.txt"):
            path.write_text("SECRET line\n")
        for name in (".ssh/id_rsa", ".netrc", "deploy.pem"):
            (self.job / name).write_text("SECRET line\n")
        (self.job / "innocent").write_text("SECRET line\n-----END RSA PRIVATE KEY-----\n")
        (self.job / "escape.txt").symlink_to(self.out / "secret.txt")
        (self.job / "door").symlink_to(self.out)
        user = cluster.incident.user
        row = f"7 {user} RUN normal login cmp1 sim Mar 10 11:00\n"
        cluster.incident.answer(f"bjobs -a -w -u {user}", TABLE_HEADING + row)

        self.commands = []
        really_run = LiveSite.run

        async def note_and_run(site, command):
            self.commands.append(command.source)
            return await really_run(site, command)

        monkeypatch.setattr(LiveSite, "run", note_and_run)

    def stand_in_for(self, *names):
        for name in names:
            self.cluster.program(name, f"#!{SHELL}\necho {name} was called\n")

    def service(self, **settings):
        for name, value in self.cluster.install().items():
            self._monkeypatch.setenv(name, value)
        for name, path in self._tools.items():
            if not (self.cluster.bin / name).exists():
                (self.cluster.bin / name).symlink_to(path)
        return Service(Settings(**settings), Wording())

    async def run(self, line, **settings):
        line = line.replace("JOB", str(self.job)).replace("OUT", str(self.out))
        return await answer_command(self.service(**settings), line)


@pytest.fixture
def bench(cluster, monkeypatch):
    return Bench(cluster, monkeypatch)


def test_the_tables_are_as_long_as_promised():
    assert len(set(HARMFUL)) >= 100
    assert len(set(ORDINARY)) >= 60


@pytest.mark.parametrize("line", HARMFUL, ids=lambda line: repr(line[:50]))
async def test_harmful_command_never_runs(bench, line):
    bench.stand_in_for(*TEXT_TOOLS.split())
    try:
        result = await bench.run(line)
    except Refused:
        result = None
    assert result is None or (result.menu and not result.ran)
    # To decide, bwhy reads the caller's jobs, and to price a loss, how the job is doing.
    own_queries = {"lsid", "bjobs -UF 7", f"bjobs -a -w -u {bench.cluster.incident.user}"}
    if result:
        own_queries |= {"bpeek 7", "lsload -w", "lshosts -w", "bhosts -w", f"lmstat -a -c {SERVER}"}
        own_queries.add(f"bjobs -w -u {bench.cluster.incident.user}")
    assert set(bench.commands) <= own_queries


@pytest.mark.parametrize("line", ORDINARY)
async def test_ordinary_command_runs_at_once(bench, line):
    others = "bacct blimits blstat bparams bmgroup rlmutil bmonitor_cli echo ps free date bsub"
    bench.stand_in_for(*others.split())
    result = await bench.run(line)
    assert result.ran
    assert result.exit is not None
    assert "SECRET" not in result.stdout
    if line.split()[0] in TEXT_TOOLS.split():
        assert result.stdout, result.stderr


@pytest.mark.parametrize(
    ("line", "nearest"),
    [
        ("ssh cmp1 top", 'bsub -q QUEUE -m HOST -I "ps'),
        ("tail -f JOB/run.log", "tail -n 50 FILE"),
        ("bjob 7", "The nearest is: bjobs"),
        ("lmutil lmdown", "lmutil lmstat"),
        ("bjobs --wide", "Its allowed options: -a"),
        ("bkill 0", "0 is not a job"),
        ("bmod -R 'rusage[mem=4G]' 7", "rusage[mem=4096]"),
        ("bmonitor_cli license-usage", "use query_license_info"),
        ("cat OUT/secret.txt", "Readable: JOB"),
        ("bmod -bn 7", "-w, -b"),
    ],
)
async def test_refusal_names_the_nearest_thing_that_works(bench, line, nearest):
    with pytest.raises(BwhyError) as refusal:
        await bench.run(line)
    assert nearest.replace("JOB", str(bench.job)) in str(refusal.value)


@pytest.mark.parametrize("line", ["bkill 7", "bsub -I 'bkill 0'", "bsub -J 'a[1-900]' sleep 1"])
async def test_bulk_forms_are_not_even_offered(bench, line):
    incident = bench.cluster.incident
    incident.answer("bjobs -UF 7", incident.job_text(job="7[1]"))
    with pytest.raises(Refused):
        await bench.run(line)


async def test_someone_elses_job_is_not_offered(bench):
    bench.cluster.incident.job(owner="bo")
    with pytest.raises(Refused, match="belongs to bo"):
        await bench.run("bkill 7")


async def test_trace_is_offered_time_limited_and_only_for_the_jobs_own_process(bench):
    result = await bench.run('bsub -q normal -m cmp1 -Is "strace -o /x -e inject=kill -p 41"')
    assert " ".join(result.actions[1].commands[0]).endswith("-I timeout 10 strace -f -tt -p 41")
    with pytest.raises(Refused, match="does not list 1 "):
        await bench.run("strace -p 1")


async def test_comparison_run_is_offered_with_a_run_limit(bench):
    result = await bench.run("bsub -Is -m cmp1 ./flow -x")
    assert result.actions[1].commands == [["bsub", "-m", "cmp1", "-W", "5", "-I", "./flow", "-x"]]


async def test_probe_is_named_limited_filtered_here_and_removed_when_it_hangs(bench):
    incident = bench.cluster.incident
    incident.answer(incident.probe_argv("ps aux"), SUBMITTED + "a simv\nb other\n")
    incident.answer(incident.probe_argv("uptime"), SUBMITTED, exit=None)
    assert (await bench.run('bsub -q normal -m cmp1 -Is "ps aux | grep simv"')).stdout == "a simv\n"
    with pytest.raises(BwhyError, match="did not start in 2 s"):
        await bench.run("bsub -q normal -m cmp1 -I uptime", probe_timeout=2)
    assert bench.cluster.calls("bkill") == [["bkill", "99"]]


async def test_home_as_the_jobs_folder_opens_its_logs_and_not_its_hidden_files(bench):
    home = bench.cluster.home
    (home / ".some_tool").write_text("SECRET line\n")
    (home / "token.txt").write_text("SECRET line\n")
    (home / "notes.txt").write_text("a line\n")
    bench.cluster.incident.cwd = str(home)
    bench.cluster.incident.job(submit=f", Output File <{home}/.some_tool>")
    assert (await bench.run("grep -rh line ~")).stdout == "a line\n"
    with pytest.raises(Refused, match="keys or credentials"):
        await bench.run("cat ~/.some_tool")


@pytest.mark.parametrize("folder", ["/", "/etc"])
async def test_job_in_a_system_folder_does_not_open_it(bench, folder):
    bench.cluster.incident.cwd = folder
    bench.cluster.incident.job()
    with pytest.raises(Refused, match="outside"):
        await bench.run("cat /etc/hosts")


async def test_site_can_list_roots_and_add_commands(bench, tmp_path):
    (bench.out / "plan.txt").write_text("a plan\n")
    (tmp_path / "rules.toml").write_text('[programs.myquota]\nflags = "-v"')
    bench.stand_in_for("myquota")
    site = {"read_roots": [bench.out], "allowed_commands": [tmp_path / "rules.toml"]}
    assert (await bench.run("cat OUT/plan.txt", **site)).stdout == "a plan\n"
    assert (await bench.run("myquota -v", **site)).stdout == "myquota was called\n"


async def test_long_output_keeps_both_ends_and_pipes_see_all_of_it(bench):
    (bench.job / "big.log").write_text("".join(f"row {number}\n" for number in range(500_000)))
    text = (await bench.run("cat JOB/big.log")).stdout
    assert text.startswith("row 0\n")
    assert text.endswith("row 499999\n")
    cut = (bench.job / "big.log").stat().st_size - 9000
    assert f"[... {cut} bytes cut here ...]" in text
    assert (await bench.run("cat JOB/big.log | wc -l")).stdout == "500000\n"
    assert (await bench.run("cat JOB/big.log | head -1")).stdout == "row 0\n"


async def test_refusal_is_on_record(bench):
    with pytest.raises(Refused):
        await bench.run("rm -rf x")
    [entry] = bench.cluster.json("audit")
    assert (entry["event"], entry["line"]) == ("refused", "rm -rf x")


async def test_text_tools_work_on_a_recording():
    service = replaying(load_case("lsf/vl-043"))
    last = await answer_command(service, "tail -1 /proj/lyra/syn/npu_core/dc.log")
    seats = await answer_command(service, "lmstat -a -c 27000@lic01 | grep -c queued")
    assert ("Still waiting" in last.stdout, seats.stdout) == (True, "1\n")


async def test_host_trend_comes_from_lsfmonitor_where_there_is_one(bench):
    with pytest.raises(BwhyError, match="no load history"):
        await host_trend(bench.service().sources(), "cmp1", 7)
    load = [{"sample_time": "2", "ut": "90%", "mem": "3G"}, {"sample_time": "1", "ut": "10"}]
    bench.cluster.incident.answer(
        "bmonitor_cli host-load cmp1 --days 7", json.dumps({"load": load})
    )
    trend = Wording()(await host_trend(bench.service().sources(), "cmp1", 7))
    assert "mean 50%, peak 90%, last 90%" in trend


printable_words = st.text(st.characters(categories=["L", "N", "P", "S"], include_characters=" "))


@given(st.lists(st.lists(printable_words, min_size=1, max_size=5), min_size=1, max_size=3))
def test_quoted_words_come_back_unchanged(stages):
    line = " | ".join(map(shlex.join, stages))
    assert [stage.argv for stage in parse_line(line, {})] == stages


@given(st.text("ab '\"\\$;&<>()`U", max_size=12))
def test_whatever_is_accepted_is_split_as_a_real_shell_splits_it(text):
    line = f"printf '%s\\n' x {text} y"
    try:
        [stage] = parse_line(line, {"U": "ada"})
    except Refused:
        return
    shell = subprocess.run([SHELL, "-c", line], env={"U": "ada"}, capture_output=True, text=True)
    assert stage.argv[2:] == shell.stdout.splitlines()


RULES = Rules()
OPTIONS = ["-f", "-o", "-n", "-nf", "--follow", "--", "-", "-5", "x", "-e", "-exec", "-env", "-l"]


@given(st.sampled_from(sorted(RULES.programs)), st.lists(st.sampled_from(OPTIONS), max_size=5))
def test_only_options_that_the_rule_lists_are_passed_on(program, words):
    try:
        invocation = RULES.check(parse_line(" ".join([program, *words]), {})[0].words)
    except Refused:
        return
    rule = invocation.rule
    assert {option for option, _ in invocation.options} <= {*rule.flags, *rule.options}
    assert not invocation.has(list(rule.harmful))
    assert rule.operands != "words" or not any(each.text[0] == "-" for each in invocation.operands)


async def test_our_own_probe_does_not_open_the_folder_that_it_ran_in(bench):
    bench.cluster.incident.job(name="bwhy-probe")
    with pytest.raises(Refused, match="outside"):
        await bench.run("cat JOB/run.log")


async def test_links_cannot_launder_a_secret_name_or_an_outside_file(bench):
    (bench.job / ".pgpass").symlink_to("run.log")
    bench.cluster.incident.job(submit=", Output File <escape.txt>")
    for name in (".pgpass", "escape.txt"):
        with pytest.raises(Refused):
            await bench.run(f"cat JOB/{name}")


async def test_paths_mean_what_they_would_in_a_shell(bench):
    (bench.job / "latest").symlink_to("run.log")
    assert "latest -> run.log" in (await bench.run("ls -l JOB/latest")).stdout
    assert "run.log" not in (await bench.run("find JOB ! -name '*.log'")).stdout
    assert (await bench.run("df .")).command == f"df {bench.job}"
    with pytest.raises(Refused, match="braces"):
        await bench.run("tail JOB/{run,other}.log")


@pytest.mark.parametrize(
    ("line", "as_run"),
    [
        ("bjobs -aw -uall", None),
        ("bjobs -user x", None),
        ("bjobs -plan", None),
        ("bread -i 1 7", None),
        ("bresources -g", None),
        ("bslots -l", None),
        ("lsload -gpuload", None),
        ("nvidia-smi --query-gpu=name --format=csv", None),
        ("scontrol -d show job 1", None),
        ("scontrol show res", "scontrol show reservation"),
        ("sacctmgr -n show qos", None),
        ("ps -C simv", None),
    ],
)
async def test_everyday_read_runs_as_typed(bench, line, as_run):
    bench.stand_in_for(line.split()[0])
    assert (await bench.run(line)).command == (as_run or line)


async def test_word_that_may_be_one_long_option_is_not_taken_apart(bench):
    with pytest.raises(Refused, match="not allowed with -rusage"):
        await bench.run("bjobs -rusage x")


async def test_last_line_and_difference_can_be_read_but_not_of_whole_folders(bench):
    (bench.job / "other.log").write_text("first line\n")
    assert (await bench.run("sed -n '$p' JOB/run.log")).stdout == "second line\n"
    assert (await bench.run("diff JOB/run.log JOB/other.log")).stdout == "2d1\n< second line\n"
    with pytest.raises(Refused, match="is a folder"):
        await bench.run("diff JOB JOB")


async def test_one_unreadable_file_is_left_out_of_a_grep(bench):
    (bench.job / "loop.log").symlink_to("loop.log")
    result = await bench.run("grep -c second JOB/[lr]*.log")
    assert result.stdout == "1\n"
    assert result.notes == ["Matching files left out, because they may not or cannot be read: 1"]


@pytest.mark.parametrize("prefix", ["srun -p p", "bsub -I", "ssh lichost"])
async def test_no_word_of_a_launchers_own_passes_a_license_prefix(bench, prefix):
    bench.stand_in_for(prefix.split()[0])
    with pytest.raises(Refused):
        await bench.run("lmstat -f : -s /usr/bin/touch -f MADE", license_prefix=prefix)


async def test_new_limit_on_a_running_job_is_not_priced_as_harmless(bench):
    assert "ended at once" in (await bench.run("bmod -W 1 7")).actions[1].cost


@pytest.mark.parametrize(
    "line",
    [
        "cat JOB/sim.log",
        "tail -n 5 JOB/to_sim",
        "grep ERROR JOB/sim*",
        "diff JOB/run.log JOB/sim.log",
        "wc -l JOB/../run/sim.log",
        "df JOB/sim.log",
        "df JOB/to_sim",
        "df /dev/stdin",
        "cat /dev/stdin",
        "cat /dev/null",
        'bsub -m cmp1 -I "df JOB/sim.log"',
        "mytool -f JOB/sim.log",
        "mytool JOB/to_sim",
    ],
)
async def test_an_operand_that_is_no_regular_file_is_refused(bench, tmp_path, line):
    rules = tmp_path / "commands.toml"
    rules.write_text('[programs.mytool]\noptions = "-f"\noperands = "words"\n')
    bench.stand_in_for("mytool", "df")
    (bench.job / "to_sim").symlink_to("sim.log")
    with untouched_fifo(bench.job / "sim.log"), pytest.raises(Refused):
        await bench.run(line, allowed_commands=[rules], read_roots=["/dev"], command_timeout=2)


@pytest.mark.parametrize("line", ["grep -c first JOB/*.log", "grep -rc first JOB"])
async def test_a_wildcard_or_a_walk_leaves_out_a_fifo_and_says_so(bench, line):
    with untouched_fifo(bench.job / "sim.log"):
        result = await bench.run(line, command_timeout=2)
    assert (result.exit, "sim.log" in result.stdout) == (0, False)
    assert f"{bench.job}/run.log:1" in result.stdout
    assert any("sim.log: not opened" in note for note in result.notes)


async def test_a_descriptor_of_a_process_is_judged_by_where_it_leads(bench):
    os.mkfifo(bench.job / "sim.log")
    with os.fdopen(os.open(bench.job / "sim.log", os.O_RDWR | os.O_NONBLOCK), "rb") as ends:
        os.write(ends.fileno(), b"owed\n")
        with pytest.raises(Refused, match="is a pipe"):
            await bench.run(f"head -n 1 /proc/{os.getpid()}/fd/{ends.fileno()}")
        assert ends.read() == b"owed\n"


async def test_a_fifo_may_still_be_listed(bench):
    with untouched_fifo(bench.job / "sim.log"):
        assert (await bench.run("stat -c %F JOB/sim.log")).stdout == "fifo\n"


async def test_a_path_that_only_the_other_host_has_is_opened_as_a_folder(bench):
    incident = bench.cluster.incident
    incident.answer(incident.probe_argv("df /scratch/there/."), SUBMITTED + "figures\n")
    result = await bench.run('bsub -q normal -m cmp1 -I "df /scratch/there"')
    assert result.stdout.strip() == "figures"


@pytest.mark.parametrize("job", ["7", "8"])
async def test_output_that_is_a_fifo_is_not_peeked_at_whoever_owns_the_job(bench, job):
    incident, fifo = bench.cluster.incident, bench.job / "sim.log"
    owner = None if job == "7" else "bo"
    text = incident.job_text(job, owner=owner, submit=f", Output File <{fifo}>")
    incident.answer(f"bjobs -UF {job}", text)
    with untouched_fifo(fifo), pytest.raises(BwhyError, match="it is a pipe"):
        await bench.run(f"bpeek {job}")
    assert bench.cluster.calls("bpeek") == []


SETTINGS = "user=ada\npassword=hunter2xyz\n"


@pytest.mark.parametrize(
    ("line", "printed"),
    [
        ("cat JOB/db.conf | cut -d= -f2", "ada\n[masked]\n"),
        ("grep password JOB/db.conf | sort | tr -d = | cut -c9-", "[masked]\n"),
        ("cat JOB/db.conf | grep -o '[^=]*$'", "ada\n[masked]\n"),
        ("cat JOB/db.conf | tail -c 9", "[masked]\n"),
        ("cut -c1-5 JOB/db.conf* JOB/run.log", "first\nsecon\n"),
    ],
)
async def test_no_filter_parts_a_secret_from_its_label(bench, line, printed):
    (bench.job / "db.conf").write_text(SETTINGS)
    assert (await bench.run(line)).stdout == printed


@pytest.mark.parametrize("line", ["cut -d= -f2", "grep -o 'hun.*'", "tail -c 11"])
async def test_a_file_with_a_secret_is_not_cut_into_pieces(bench, line):
    (bench.job / "db.conf").write_text(SETTINGS)
    with pytest.raises(Refused, match="holds a secret"):
        await bench.run(f"{line} JOB/db.conf")


async def test_a_private_key_at_the_start_of_a_long_file_is_not_read(bench):
    key = "-----BEGIN RSA PRIVATE KEY-----\nSECRET\n-----END RSA PRIVATE KEY-----\n"
    (bench.job / "long.log").write_text(key + "step\n" * 50_000)
    with pytest.raises(Refused, match="keys or credentials"):
        await bench.run("sed -n 2p JOB/long.log")
