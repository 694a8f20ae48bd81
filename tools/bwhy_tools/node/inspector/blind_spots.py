"""What a host or a container keeps from view. Unnamed, it would be taken for nothing."""

from . import host, namespaces, procfs
from .members import Members
from .patience import Patience
from .processes import Reading
from .procfs import Stat
from .programs import Failures

MAX_GROUPS = 3


def find(
    members: Members, job: dict[int, Reading], census: dict[int, Stat], patience: Patience
) -> Failures:
    groups = sorted(members.hidden_by_their_group(census))[:MAX_GROUPS]
    names = patience.each(groups, host.group_name, lambda _: "user names")
    found: Failures = {(names.get(gid, str(gid)), "group"): None for gid in groups}
    readable = {pid: reading for pid, reading in job.items() if reading.io}
    asleep = [t for each in readable.values() for t in each.threads.values() if t.state == "S"]
    if asleep and not any(thread.channel or thread.call for thread in asleep):
        found["wchan", "failed"] = None
    for pid, reading in readable.items():
        targets = (each.target for each in reading.descriptors.values())
        if namespaces.has_its_own(pid, "net") and any(t.startswith("socket:") for t in targets):
            found["sockets", "container"] = None
        if namespaces.has_its_own(pid, "pid") and "NSpid" not in procfs.table("/proc/self/status"):
            found["thread ids", "container"] = None
    return found
