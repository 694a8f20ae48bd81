"""The limits of a job's QOS and associations, from `scontrol --oneliner show assoc_mgr`.

Each stands with its use, and N is no limit: `MaxJobsPU=5(1) MaxTRESPU=cpu=3(2),mem=N(100)`.
"""

import re
from collections.abc import Iterator, Sequence

from bwhy_tools.base.wording import Text, say
from bwhy_tools.facts.host import Limit
from bwhy_tools.facts.job import Job

_RESOURCES = {"cpu": "slots", "node": "hosts"}
# How a pending reason names each. Any other is a GRES or a license.
_IN_REASONS = {"slots": "cpu", "hosts": "node", "mem": "mem", "jobs": "job", "billing": "billing"}
_AMOUNT = re.compile(r"(?<![\w/:.@-])([\w/:.@-]++)=(\d+)(?:\((\d+)\))?")


def parse_limits(text: str, source: str, job: Job, qos_names: Sequence[str]) -> list[Limit] | None:
    """`qos_names` are those that apply, of which the first overrides the others."""
    if "Association Records" not in text and "QOS Records" not in text:
        return None
    lines = text.splitlines()
    user_id = re.search(rf"\bUserName={re.escape(job.user)}\((\d+)\)", text)
    user = rf"(?:{re.escape(job.user)}\(\d+\)|{user_id[1] if user_id else '$^'})"
    reader = _Reader(job, source)
    for name in qos_names:
        record = next((line for line in lines if line.startswith(f"QOS={name}(")), "")
        accounts, _, users = record.partition("User Limits")
        own = say("limit.qos_per_user", qos=name)
        reader.add(_braces(user, users), "Max{}PU", own, "peruser", is_per_user=True)
        shared = say("limit.qos_per_account", qos=name, account=job.account)
        reader.add(_braces(re.escape(job.account or ""), accounts), "Max{}PA", shared, "peraccount")
        reader.add(record, "Grp{}", say("limit.qos", qos=name), "qosgrp")
        reader.add(record, "Max{}PJ", say("limit.qos_per_job", qos=name), r"qosmax\w*perjob")
    for record in _associations(lines, job):
        account = _field("Account", record)
        is_own = bool(_field("UserName", record))
        holder = say(
            "limit.association" if is_own else "limit.account", account=account, user=job.user
        )
        reader.add(record, "Grp{}", holder, "assocgrp", is_per_user=is_own)
        if is_own:
            reader.add(record, "Max{}", holder, "assocmaxjobs", is_per_user=True)
            reader.add(record, "Max{}PJ", holder, r"assocmax\w*perjob")
    return reader.limits


def _field(name: str, record: str) -> str:
    found = re.search(rf"(?:^|[ {{]){name}=([^\s}}]*)", record)
    return found[1] if found else ""


def _braces(key: str, text: str) -> str:
    found = re.search(rf"(?:^|\s){key}=(\{{[^{{}}]*\}})", text)
    return found[1] if found else ""


def _associations(lines: list[str], job: Job) -> Iterator[str]:
    """Yield the user's own, and then each account above it."""
    accounts = {}
    for line in (line for line in lines if line.startswith("ClusterName=")):
        user = _field("UserName", line).partition("(")[0]
        if not user:
            accounts[_field("Account", line)] = line
        elif (user, _field("Account", line)) == (job.user, job.account) and (
            _field("Partition", line) in ("", *job.queue.split(","))
        ):
            yield line
    name = job.account or ""
    while record := accounts.pop(name, ""):
        yield record
        name = _field("ParentAccount", record).partition("(")[0]


class _Reader:
    def __init__(self, job: Job, source: str):
        self._job, self._source = job, source
        reason = "".join(job.reasons).lower()
        # Limits on time are other ones than those that are read here.
        self._reason = "" if re.search("minutes|runmins|wall", reason) else reason
        self._first_holder: dict[tuple[str, str], Text] = {}
        self.limits: list[Limit] = []

    def add(
        self, record: str, field: str, holder: Text, in_reason: str, is_per_user: bool = False
    ) -> None:
        amounts = (
            f"jobs={_field(field.format('Jobs'), record)},{_field(field.format('TRES'), record)}"
        )
        for name, value, used in _AMOUNT.findall(amounts):
            resource = _RESOURCES.get(name, name.removeprefix("gres/"))
            # Of two QOS with the same limit, only the first counts.
            first = self._first_holder.setdefault((in_reason, resource), holder)
            if "assoc" not in in_reason and first != holder:
                continue
            # One that the reason does not name may be overridden, or not be enforced.
            word = _IN_REASONS.get(resource, "licen" if name.startswith("license") else "gres")
            is_named = bool(re.search(in_reason, self._reason)) and word in re.sub(
                "perjob", "", self._reason
            )
            limit = Limit(holder, resource, int(value), int(used) if used else None, self._source)
            self.limits.append(limit._replace(is_per_user=is_per_user, is_sure=is_named))
