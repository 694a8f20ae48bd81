"""LSF's formats, on small samples of our own."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bwhy_tools.base.errors import UsageError
from bwhy_tools.node.ps import parse_df, parse_ps
from bwhy_tools.schedulers.lsf import cluster_tables, values
from bwhy_tools.schedulers.lsf.job_ids import parse_job_id
from bwhy_tools.schedulers.lsf.job_tables import parse_job_json, parse_job_table
from bwhy_tools.schedulers.lsf.long_format import Reading, parse_jobs
from bwhy_tools.schedulers.lsf.values import Calendar

NOW = datetime(2027, 1, 1, 0, 30, tzinfo=UTC)
CALENDAR = Calendar(NOW, UTC)
READING = Reading("bjobs", CALENDAR, homes={"ada": "/home/ada"})

UNWRAPPED = """
Job <88[3]>, Job Name <mc run[3]>, User <ada>, Project <x>, Status <RUN>, Queue <long>, Command <{command}>, Share group charged </ada>
Thu Dec 31 22:00:00{year}: Submitted from host <l1>, CWD <$HOME/mc>, Output File (overwrite) <logs/mc.%J.%I.out>, 6 Task(s), Requested Resources <select[mem>9] rusage[mem=2GB]>, Specified Hosts <big+2>, <other>;

 CPULIMIT                   RUNLIMIT
 600.0 min of h1            480.0 min of h1

 STACKLIMIT MEMLIMIT
     8192 K      23 G
Thu Dec 31 22:30:00{year}: [3] started 6 Task(s) on Host(s) <4*h1> <h2> <h2>, Allocated 6 Slot(s) on Host(s) <4*h1> <2*h2>, Execution Home </home/ada>, Execution CWD </scratch/mc>;
"""  # noqa: E501
USAGE = """\
Fri Jan  1 00:29:00{year}: Resource usage collected.
{indent}The CPU time used is 3600 seconds.
{indent}MEM: 1.5 Gbytes;  SWAP: 0 Mbytes;  NTHREAD: 9
{indent}PGID: 10;  PIDs: 10 11
{indent}12

 MEMORY USAGE:
 MAX MEM: 2 Gbytes;  AVG MEM: 7 Mbytes
"""


def long_text(command="run > a.log; x <y>, z", year="", wrap=False):
    indent = " " * (26 if year else 21)
    lines = []
    for line in UNWRAPPED.format(command=command, year=year).split("\n"):
        while wrap and len(line) > 79:
            lines.append(line[:79])
            line = indent + line[79:]
        lines.append(line)
    return "\n".join(lines) + USAGE.format(year=year and " 2027", indent=indent)


def test_long_format_gives_every_figure():
    [job] = parse_jobs(long_text(), READING)
    assert (job.id, job.name, job.user, job.queue) == ("88[3]", "mc run[3]", "ada", "long")
    assert job.command == "run > a.log; x <y>, z"
    assert (job.hosts, job.slots, job.asked_hosts) == (("h1", "h2"), 6, ("big", "other"))
    assert (job.run_seconds, job.cpu_seconds, job.idle_factor) == (7200, 3600, 0.5)
    assert (job.mem_mb, job.max_mem_mb, job.requested_mem_mb) == (1536, 2048, 2048)
    assert (job.run_limit_seconds, job.mem_limit_mb) == (28800, 23552)
    assert job.output_file == "/scratch/mc/logs/mc.88.3.out"
    assert (job.pids, job.process_groups) == ((10, 11, 12), (10,))


@given(
    command=st.text("ab <>;,/-=%$'\"", min_size=1, max_size=300),
    year=st.sampled_from(["", " 2026"]),
    newline=st.sampled_from(["\n", "\r\n"]),
)
def test_wrapping_years_and_line_ends_change_nothing(command, year, newline):
    [plain] = parse_jobs(long_text(command), READING)
    [wrapped] = parse_jobs(long_text(command, year, wrap=True).replace("\n", newline), READING)
    assert wrapped == plain
    assert plain.command == command


@given(st.data())
def test_a_mangled_job_never_loses_the_next_one(data):
    text = long_text(wrap=True)
    start = data.draw(st.integers(0, len(text)))
    end = data.draw(st.integers(start, len(text)))
    noise = data.draw(st.text("<>,;:*[]9 \n\x00é", max_size=30))
    mangled = text[:start] + noise + text[end:]
    assert parse_jobs(mangled + "\n" + text, READING)[-1] == parse_jobs(text, READING)[0]


@given(st.text(max_size=200))
def test_no_text_crashes_a_parser(noise):
    row = f"7 ada RUN q l1 h1 {noise}\n8 bo PEND q l1 - ok Dec 31 10:00\n"
    assert parse_job_table(row, "", CALENDAR)[-1].id == "8"
    assert parse_job_json(noise, "", CALENDAR) is None
    assert parse_ps(f"{noise}\n1 0 1 S 0 0 00:01 00:00:00 - init\n")[-1].pid == 1
    rows = cluster_tables.parse_rows(f"HOST_NAME status r1m\n{noise}\nh9 ok 2\n", "HOST_NAME")
    assert cluster_tables.merge_hosts(rows, [], [])["h9"].load == 2


@given(now=st.datetimes(datetime(2024, 1, 1), datetime(2030, 1, 1)), days=st.floats(0, 360))  # noqa: DTZ001
def test_a_date_with_no_year_is_the_latest_that_has_passed(now, days):
    now = now.replace(tzinfo=UTC)
    then = (now - timedelta(days=days)).replace(microsecond=0)
    assert Calendar(now, UTC).read(f"{then:%a %b %e %H:%M:%S}") == then


def test_a_master_clock_that_is_ahead_does_not_add_a_year():
    calendar = Calendar(datetime(2026, 12, 31, 23, 59, tzinfo=UTC), UTC)
    assert calendar.read("Jan  1 00:01").year == 2027


def test_bare_memory_is_in_the_sites_unit():
    text = long_text().replace("mem=2GB", "mem=4")
    assert parse_jobs(text, replace(READING, memory_unit="GB"))[0].requested_mem_mb == 4096


def test_history_gives_state_and_the_latest_run():
    text = """Job <5>, User <ada>, Project <x>, Command <a>
Thu Dec 31 10:00:00: Submitted from host <l1>, to Queue <normal>, CWD <$HOME>;
Thu Dec 31 10:00:01: Dispatched to <h1>;
Thu Dec 31 10:05:00: Exited with exit code 130. The CPU time used is 9.0 seconds;
Thu Dec 31 10:05:02: Pending: Job has been requeued;
Thu Dec 31 10:05:03: Switched to Queue <long> by user or administrator <ada>;
Thu Dec 31 10:06:00: Dispatched to <h2>;
Thu Dec 31 10:08:00: Exited with exit code 140. The CPU time used is 0.2 second
                     s;
Thu Dec 31 10:08:00: Completed <exit>; TERM_RUNLIMIT: job killed;
"""
    [job] = parse_jobs(text, READING)
    assert (job.state, job.queue, job.hosts, job.cwd) == ("EXIT", "long", ("h2",), "/home/ada")
    assert (job.run_seconds, job.cpu_seconds, job.exit_code) == (120, 0.2, 140)
    assert job.end_reason == "TERM_RUNLIMIT: job killed"


def test_job_table_keeps_names_elements_and_blank_hosts():
    text = """LSF is processing your request. Please wait ...
JOBID   USER    STAT  QUEUE      FROM_HOST   EXEC_HOST   JOB_NAME   SUBMIT_TIME
16      bo      RUN   normal     l1          2*h1:h2     co sim[2]  Dec 31 10:00
17      bo      PEND  normal     l1                      two words  Dec 31 10:00 2026
18      bo      EXIT  normal     l1                      never ran  Jan  1 00:05
"""
    jobs = [(job.id, job.hosts, job.slots, job.name) for job in parse_job_table(text, "", CALENDAR)]
    assert jobs == [
        ("16[2]", ("h1", "h2"), 3, "co sim[2]"),
        ("17", (), 1, "two words"),
        ("18", (), 1, "never ran"),
    ]


def test_json_is_read_behind_notices_and_skips_unknown_ids():
    text = """Cannot connect to LSF. Please wait ...
{"RECORDS": [{"JOBID": "9", "JOBINDEX": "2", "STAT": "RUN", "RUN_TIME": "01:00:00",
  "CPU_USED": "", "MAX_MEM": "9.5 Gbytes"}, {"JOBID": "4", "ERROR": "Job <4> is not found"}]}
You have new mail"""
    [job] = parse_job_json(text, "", CALENDAR)
    assert (job.id, job.run_seconds, job.cpu_seconds, job.max_mem_mb) == ("9[2]", 3600, 0, 9728)


def test_host_tables_are_joined_by_their_headings():
    def rows(text):
        return cluster_tables.parse_rows(text, "HOST_NAME")

    hosts = cluster_tables.merge_hosts(
        rows(
            "HOST_NAME status r1m ut io mem\na busy *18.5 97% 6e+04 1.5G\nb unavail\nYou have mail"
        ),
        rows("HOST_NAME type ncpus maxmem\na x 4 24102M\nb x - -"),
        rows("HOST_NAME STATUS MAX NJOBS\na closed_Busy - 3\nb unavail 8 0"),
    )
    a, b = hosts.values()
    assert (a.load, a.cpu_percent, a.io_rate, a.free_mem_mb, a.cores) == (18.5, 97, 6e4, 1536, 4)
    assert (a.accepts_jobs, a.max_slots, b.reachable, b.load) == (False, None, False, None)


@pytest.mark.parametrize(
    ("banner", "product", "version"),
    [
        ("IBM Spectrum LSF Community Edition 10.1.0.15, May 13 2025", "IBM LSF", "10.1.0.15"),
        ("IBM Platform LSF Standard 9.1.3.0, Jul 04 2014", "IBM LSF", "9.1.3.0"),
        ("OpenLava project 4.0, Jan 1 2017", "OpenLava", "4.0"),
        ("LSF is down. Please wait ...\nvolclava project 2.2, Nov 11 2025", "Volclava", "2.2"),
    ],
)
def test_lsid_tells_the_dialects_apart(banner, product, version):
    cluster = cluster_tables.parse_lsid(banner)
    assert (cluster.product, cluster.version) == (product, version)


def test_df_is_read_under_any_heading_and_ps_counts_days():
    disk = parse_df("文件系统 1024-块 已用 可用\nnas:/a b 2048 2048 0 100% /proj/a b\n", "df")
    assert (disk.mount, disk.full) == ("/proj/a b", True)
    assert not parse_df("x 9000000000 8990000000 10000000 100% /big\n", "df").full
    [process] = parse_ps(" 7 1 7 Sl 0.1 0.2 2-01:00:00 1-00:00:01 futex_wait /opt/x/simv -l a\n")
    assert (process.cpu_seconds, process.program) == (86401, "simv")


def test_unknown_figures_are_none_and_not_zero():
    assert [values.megabytes("-"), values.seconds(""), values.number("nan")] == [None] * 3


@pytest.mark.parametrize(
    ("typed", "job_id"), [(" 007 ", "7"), ("<4711>", "4711"), ("４７１１［３］", "4711[3]")]
)
def test_job_ids_as_people_type_them(typed, job_id):
    assert parse_job_id(typed) == job_id


@pytest.mark.parametrize("typed", ["0", "000", "7[0]", "-u", "7;ls", "7[1-3]", "", "7 8", "9" * 40])
def test_malformed_and_bulk_ids_are_refused(typed):
    with pytest.raises(UsageError):
        parse_job_id(typed)
