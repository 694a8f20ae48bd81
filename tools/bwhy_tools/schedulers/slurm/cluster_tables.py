"""Reading Slurm's lists of nodes, partitions and reservations, and its name."""

import math
import re
from collections.abc import Sequence
from datetime import tzinfo

from bwhy_tools.facts.host import Booking, Cluster, Host, Queue
from bwhy_tools.schedulers.slurm import values
from bwhy_tools.schedulers.slurm.rows import Row, columns_in

# A recording that was made with --format has only these.
_OLDER_COLUMNS = ("NodeList", "StateLong", "CPUsLoad", "FreeMem", "Memory", "CPUsState")
# Features are those that a node can have. It is rebooted into one that is not active.
SINFO_COLUMNS = (*_OLDER_COLUMNS, "AllocMem", "Gres", "GresUsed", "Features")
# n01|mixed|1.05|23394|64000|5/27/0/32, where the CPUs are allocated/idle/other/total
_CPUS = re.compile(r"(\d+)/\d+/\d+/(\d+)")
# The marks say that a node is powered down, starting up, or planned for a job. One marked @
# takes jobs until it is idle, and is rebooted then.
_IN_SERVICE = re.compile(r"(?:idle|mixed|allocated|completing|planned)[~#%!+@-]?")
# Reserved for a time, blocked by a job on another node, or being rebooted.
_COMES_BACK = re.compile(
    r"maint|reserved|blocked|reboot\^?|(?:idle|mixed|allocated|completing)[$^]"
)
# Drained for a reboot, or for another reason too, which the reboot would not end.
_MAY_COME_BACK = re.compile(r"(?:draining|drained|down)[@^]")
_MIN_JOB_AGE = re.compile(r"^MinJobAge += ([0-9]{1,9}) sec$", re.M)
_IDENTITY = re.compile(
    r"^(ClusterName|SLURM_VERSION|PrivateData|JobAcctGather(?:Type|Params)|CgroupPlugin) += (\S+)$",
    re.M,
)


def parse_hosts(text: str, layout: str) -> dict[str, Host]:
    """A node has one line for each of its partitions."""
    columns = columns_in(layout) if layout else _OLDER_COLUMNS
    hosts = {}
    for line in text.splitlines():
        row = Row(zip(columns, line.split("|"), strict=False))
        if not (counts := _CPUS.fullmatch(row["CPUsState"])):
            continue
        name, state, load, free = row["NodeList"], row["StateLong"], row["CPUsLoad"], row["FreeMem"]
        used, cpus = counts.groups()
        total = row["Memory"].removesuffix("+")
        features = values.given(row["Features"]) or ""
        is_silent = "*" in state
        # A node with no RealMemory in slurm.conf is listed with 1 MB.
        total_mb = values.count(total) if total != "1" else None
        free_mb = None if is_silent else values.count(free)
        hosts[name] = Host(
            name,
            status=state,
            reachable=not is_silent,
            accepts_jobs=bool(_IN_SERVICE.fullmatch(state)),
            cores=int(cpus),
            load=float(load) if re.fullmatch(r"\d+\.\d+", load) and not is_silent else None,
            # Slurm may be told of less memory than a node really has.
            free_mem_mb=min(free_mb, total_mb) if free_mb and total_mb else free_mb,
            total_mem_mb=total_mb,
            max_slots=int(cpus),
            used_slots=int(used),
            is_out=_is_out(state),
            counts_allocations=True,
            allocated_mem_mb=values.count(row["AllocMem"]),
            features=frozenset(filter(None, features.split(","))) if row["Features"] else None,
            devices=values.devices(row["Gres"]) if row["Gres"] else None,
            used_devices=values.devices(row["GresUsed"]) if row["GresUsed"] else None,
        )
    return hosts


def _is_out(state: str) -> bool | None:
    if _MAY_COME_BACK.fullmatch(state):
        return None
    return not _IN_SERVICE.fullmatch(state) and not _COMES_BACK.fullmatch(state)


def parse_partitions(text: str, source: str) -> list[Queue] | None:
    """Read `PartitionName=normal ... MaxTime=1-00:00:00 ... Nodes=n[01-04] ... State=UP`."""
    queues = [
        Queue(
            name=record["PartitionName"],
            status=record.get("State", ""),
            dispatches=record.get("State") in ("UP", "DRAIN"),
            # One that only some may use is no place to send a job to.
            accepts_jobs=record.get("State") in ("UP", "DOWN") and _is_open_to_all(record),
            run_limit_seconds=values.seconds(record.get("MaxTime", "")),
            hosts=values.host_list(record.get("Nodes", "")),
            source=source,
            most_hosts=values.count(record.get("MaxNodes", "")),
            slots_per_host=values.count(record.get("MaxCPUsPerNode", "")),
            most_reserved_mb=values.count(record.get("MaxMemPerNode", "")),
            qos=values.given(record.get("QoS", "")),
        )
        for record in values.records(text, "PartitionName")
    ]
    return queues or None


def _is_open_to_all(record: dict[str, str]) -> bool:
    allowed = {record.get(key, "ALL") for key in ("AllowGroups", "AllowAccounts", "AllowQos")}
    is_special = "YES" in (record.get("RootOnly"), record.get("ReqResv"), record.get("Hidden"))
    has_conditions = {"DenyAccounts", "DenyQos"} & set(record) or record.get("MinNodes", "0") > "1"
    return allowed == {"ALL"} and not is_special and not has_conditions


def either_of(queues: Sequence[Queue]) -> Queue:
    """Describe the partitions of a job that was submitted to several, and may start in any."""
    limits = [queue.run_limit_seconds for queue in queues]
    return queues[0]._replace(
        name=",".join(queue.name for queue in queues),
        status=",".join(queue.status for queue in queues),
        dispatches=any(queue.dispatches for queue in queues),
        run_limit_seconds=None if None in limits else max(filter(None, limits), default=None),
        hosts=tuple(dict.fromkeys(host for queue in queues for host in queue.hosts or ())),
        alternatives=tuple(queues) if len(queues) > 1 else (),
    )


def parse_bookings(text: str, source: str, zone: tzinfo | None) -> list[Booking] | None:
    """Read `ReservationName=patch StartTime=1797244200 EndTime=... Nodes=n[01-04] Flags=MAINT`."""
    bookings = []
    for record in values.records(text, "ReservationName"):
        start, end = (values.date(record.get(key, ""), zone) for key in ("StartTime", "EndTime"))
        if start and end:
            hosts = values.host_list(record.get("Nodes", ""))
            is_maintenance = "MAINT" in record.get("Flags", "")
            name = record["ReservationName"]
            bookings.append(Booking(name, hosts, start, end, is_maintenance, source))
    return bookings if bookings or "No reservations" in text else None


def private_jobs_setting(text: str) -> str | None:
    private = dict(_IDENTITY.findall(text)).get("PrivateData", "")
    return f"PrivateData={private}" if "jobs" in private.split(",") else None


def may_count_file_cache(config: str) -> bool:
    """Under cgroup v2 a job's memory is the cgroup's. `autodetect` does not say which it found."""
    stated = dict(_IDENTITY.findall(config))
    return (
        stated.get("JobAcctGatherType") == "jobacct_gather/cgroup"
        and stated.get("CgroupPlugin") != "cgroup/v1"
        and "no_file_cache" not in stated.get("JobAcctGatherParams", "").lower()
    )


def min_job_age(config: str) -> float | None:
    """Read `MinJobAge = 300 sec`. With 0, no ended job is ever dropped."""
    found = _MIN_JOB_AGE.search(config)
    return (int(found[1]) or math.inf) if found else None


def identity_lines(text: str) -> str:
    lines = [*_IDENTITY.finditer(text), *_MIN_JOB_AGE.finditer(text)]
    return "".join(f"{found[0]}\n" for found in lines)


def parse_identity(text: str) -> Cluster | None:
    found = dict(_IDENTITY.findall(text))
    if "SLURM_VERSION" not in found:
        return None
    return Cluster("Slurm", found["SLURM_VERSION"], found.get("ClusterName"))
