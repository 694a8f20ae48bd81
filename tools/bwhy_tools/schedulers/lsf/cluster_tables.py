"""Reading `lsid`, `lsload`, `lshosts`, `bhosts` and `bqueues`.

Columns are found by their heading, since versions and sites add and drop some:

    HOST_NAME  status  r15s   r1m  r15m   ut    pg  ls  it  tmp  swp  mem
    cmp001         ok   0.0   0.9   1.4  39%   0.0   0  11  68G   0M  21G
    cmp002    unavail
"""

import re

from bwhy_tools.facts.host import Cluster, Host, Queue, SharedResource, UserLimit
from bwhy_tools.schedulers.lsf.values import count, megabytes, number, parse_limits

IBM, OPENLAVA, VOLCLAVA = "IBM LSF", "OpenLava", "Volclava"

Row = dict[str, str]
_OUT_OF_CONTACT = ("unavail", "unreach", "closed_LIM")


def parse_lsid(text: str) -> Cluster | None:
    banner = re.search(r"^.*(volclava|openlava|\bLSF\b).*?(\d+(?:\.\d+)+)", text, re.I | re.M)
    if banner is None:
        return None
    product = {"volclava": VOLCLAVA, "openlava": OPENLAVA}.get(banner[1].lower(), IBM)
    name = re.search(r"My cluster name is (\S+)", text)
    return Cluster(product, banner[2], name[1] if name else None)


def parse_rows(text: str, first_heading: str) -> list[Row] | None:
    """Return None if the heading is missing. Keys are lower case."""
    lines = [line.split() for line in text.splitlines()]
    for position, words in enumerate(lines):
        if words[:1] == [first_heading]:
            headings = [word.lower() for word in words]
            below = (row for row in lines[position + 1 :] if len(row) > 1)
            return [dict(zip(headings, row, strict=False)) for row in below]
    return None


def _is_status(word: str | None) -> bool:
    # This keeps out stray lines such as "You have new mail".
    return bool(re.match(r"-?ok|busy|lock|closed|un(avail|reach|licensed)", word or ""))


def merge_hosts(loads: list[Row], hardware: list[Row], slots: list[Row]) -> dict[str, Host]:
    """Join the rows of `lsload`, `lshosts` and `bhosts`."""
    hosts = {row["host_name"]: _with_load(row) for row in loads if _is_status(row.get("status"))}
    for row in slots:
        if _is_status(row.get("status")):
            name = row["host_name"]
            hosts[name] = _with_slots(hosts.get(name, Host(name)), row)
    for row in hardware:
        name = row["host_name"]
        cores, memory = count(row.get("ncpus")), megabytes(row.get("maxmem"))
        if cores is not None or memory is not None:
            hosts[name] = hosts.get(name, Host(name))._replace(cores=cores, total_mem_mb=memory)
    return hosts


def _with_load(row: Row) -> Host:
    return Host(
        name=row["host_name"],
        status=row["status"],
        reachable=row["status"] not in _OUT_OF_CONTACT,
        load=number(row.get("r1m")),
        load_15m=number(row.get("r15m")),
        cpu_percent=number(row.get("ut")),
        paging_rate=number(row.get("pg")),
        io_rate=number(row.get("io")),
        free_mem_mb=megabytes(row.get("mem")),
        free_swap_mb=megabytes(row.get("swp")),
        free_tmp_mb=megabytes(row.get("tmp")),
    )


def _with_slots(host: Host, row: Row) -> Host:
    return host._replace(
        status=row["status"],
        reachable=row["status"] not in _OUT_OF_CONTACT and host.reachable is not False,
        accepts_jobs=row["status"] == "ok",
        max_slots=count(row.get("max")),
        used_slots=count(row.get("njobs")),
    )


def parse_queues(text: str) -> list[Queue] | None:
    """Read `bqueues -w`."""
    rows = parse_rows(text, "QUEUE_NAME")
    if rows is None:
        return None
    return [_queue(row["queue_name"], row) for row in rows if ":" in row.get("status", "")]


def parse_queue_detail(text: str) -> Queue | None:
    """Read `bqueues -l NAME`."""
    name = re.search(r"^QUEUE: *(\S+)", text, re.M)
    rows = parse_rows(text, "PRIO")
    if name is None or not rows:
        return None
    hosts = re.search(r"^HOSTS: +(.*)", text, re.M)
    names = tuple(word.partition("+")[0] for word in hosts[1].split()) if hosts else ("all",)
    limits = parse_limits([line.strip() for line in text.splitlines()])
    return _queue(name[1], rows[0])._replace(
        hosts=None if "all" in names else names,
        run_limit_seconds=limits.get("RUNLIMIT"),
    )


def _queue(name: str, row: Row) -> Queue:
    return Queue(
        name=name,
        status=row.get("status", ""),
        dispatches=row.get("status", "").endswith(":Active"),
        accepts_jobs=row.get("status", "").startswith("Open"),
        max_slots=count(row.get("max")),
        slots_per_user=count(row.get("jl/u")),
        pending=count(row.get("pend")),
        running=count(row.get("run")),
    )


def parse_user_limit(text: str, source: str) -> UserLimit | None:
    """Read `busers USER`."""
    rows = parse_rows(text, "USER/GROUP")
    return UserLimit(count(rows[0].get("max")), count(rows[0].get("run")), source) if rows else None


def parse_shared_resources(text: str, source: str) -> dict[str, SharedResource] | None:
    """Read `bhosts -s`, whose TOTAL is what is left after reservations."""
    rows = parse_rows(text, "RESOURCE")
    if rows is None:
        return None
    resources = {}
    for row in rows:
        free, reserved = number(row.get("total")), number(row.get("reserved"))
        if free is not None and reserved is not None:
            resources[row["resource"]] = SharedResource(free, reserved, source)
    return resources
