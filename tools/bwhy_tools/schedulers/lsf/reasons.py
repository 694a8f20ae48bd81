"""LSF's words for why a job waits or has ended, put into kinds that any scheduler shares."""

import re

from bwhy_tools.base.patterns import any_of
from bwhy_tools.base.wording import say
from bwhy_tools.facts.host import Limit
from bwhy_tools.facts.job import Condition, Counted, Ending, PendingReason, ReasonKind
from bwhy_tools.schedulers.lsf.values import number

# LSF's own reasons are shorter, and the patterns below are quadratic.
_MAX_REASON_CHARS = 400
# The first that matches decides.
_KINDS = (
    # Whatever these go on to say is not about this cluster's queues or hosts.
    (ReasonKind.FORWARDED, any_of(r"\b(?:is|was|been) forwarded")),
    (ReasonKind.REMOTE, any_of(r"\bremote|execution cluster|asked cluster")),
    (ReasonKind.HOLD, any_of(r"suspended by .{0,200} while pending|\bon hold\b")),
    (ReasonKind.BEGIN_TIME, any_of(r"specified (?:start|begin) time")),
    (ReasonKind.DEPENDENCY_NEVER, any_of(r"dependency.{0,200}(?:invalid|never)")),
    (ReasonKind.DEPENDENCY, any_of("dependency")),
    (
        ReasonKind.LAUNCH_FAILED,
        any_of(
            r"pre-?exec|initialization failed|failed (?:in|to) .{0,200}(?:start|accept)",
            r"unable to (?:access|set|determine|open|fork|allocate|communicate|copy|get|lock)",
            r"failed to get|no such user|directory is invalid",
        ),
    ),
    (
        ReasonKind.QUEUE_WINDOW,
        any_of(r"queue.{0,200}window|window.{0,200}queue|before the run window"),
    ),
    (ReasonKind.QUEUE_CLOSED, any_of(r"queue is (?:inactiv|closed)")),
    (
        ReasonKind.IRRELEVANT_HOST,
        any_of(r"not specified in|not (?:usable|used) (?:to|by)|not a member of|does not belong"),
    ),
    (
        ReasonKind.NOT_ALLOWED,
        any_of(r"no longer satisfies|submitted by root|has no permission|profile does not exist"),
    ),
    (ReasonKind.BOOKING, any_of("reservation is inactive")),
    # With CONDENSE_PENDING_REASONS, this stands for all the reasons that hosts have.
    (ReasonKind.CAPACITY, any_of("individual host based reasons")),
    (
        ReasonKind.USER_LIMIT,
        any_of(
            r"\buser(?:'s)?\b.{0,200}\breached|limit defined on user|per-user",
            r"limit (?:defined )?(?:of|for) (?:the )?user|user(?:'s groups)? has not enough",
            r"job group has reached",
        ),
    ),
    (ReasonKind.ARRAY_LIMIT, any_of(r"array has reached")),
    (
        ReasonKind.QUOTA,
        any_of(
            r"queue has (?:reached|not enough)|limit defined|queue's .{0,200}limit|\bJOBS limit",
            r"\bSLA has been reached",
        ),
    ),
    # LSF's own license is the host's, and none that a job could wait for.
    (ReasonKind.HOST_DOWN, any_of("unlicensed|LSF software license")),
    (ReasonKind.LICENSE, any_of(r"licen[sc]e|\btokens?\b")),
    (ReasonKind.RESERVATION, any_of(r"reserving resource|resource reservation")),
    (
        ReasonKind.PRIORITY,
        any_of(r"priority|fair ?share|reserved (?:for|by)|earlier job|guarantee"),
    ),
    (
        ReasonKind.REQUIREMENT,
        any_of(
            r"resource requirements? .{0,1000}not satisfied|same type|not defined",
            r"termination deadline|bad host name",
        ),
    ),
    (
        ReasonKind.SLOTS,
        any_of(
            r"slot|not enough (?:processor|hosts)|exclusive|threshold|started a job recently",
            r"available .{0,200} is low|dispatch windows closed|jobs exceeds? quota",
        ),
    ),
    (ReasonKind.HOST_DOWN, any_of(r"closed|unavailable|unable to reach|unreach|locked")),
    (
        ReasonKind.NEW,
        any_of(r"new job|(?:waiting|not ready) for (?:re-?)?scheduling|requeue|postponed|cleaning"),
    ),
)
_ENDINGS = {
    "RUNLIMIT": Ending.RUN_LIMIT,
    "DEADLINE": Ending.RUN_LIMIT,
    "CPULIMIT": Ending.CPU_LIMIT,
    "MEMLIMIT": Ending.MEMORY_LIMIT,
    "SWAP": Ending.MEMORY_LIMIT,
    "CWD_NOTEXIST": Ending.COULD_NOT_START,
    "PRE_EXEC_FAIL": Ending.COULD_NOT_START,
    "OWNER": Ending.KILLED_BY_OWNER,
    "FORCE_OWNER": Ending.KILLED_BY_OWNER,
    "BUCKET_KILL": Ending.KILLED,
    "ADMIN": Ending.KILLED_BY_ADMIN,
    "FORCE_ADMIN": Ending.KILLED_BY_ADMIN,
}
# LSF sends SIGUSR2 at the run limit, and the kernel SIGXCPU at the CPU limit.
ENDINGS_BY_CODE: dict[int | None, Ending] = {140: Ending.RUN_LIMIT, 152: Ending.CPU_LIMIT}
_SAY_NOTHING = ("UNKNOWN", "OTHER")
_HEADING = re.compile(r"(non-)?candidate host pending reasons|pending reasons? (?:at|for)", re.I)
# "reserving resource (vcs)" is the older wording, and "(Resource: vcs, Project: p1)" the newer.
_NAMED_RESOURCE = re.compile(r"(?<=resource) \((\w[\w.-]*)\)", re.I)
_FIELD = re.compile(r"(?:\(|, ?)([A-Z][A-Za-z ]{0,30}): *([^,()]+)")
_COUNTED = {
    "slot": Counted.SLOTS,
    "slots": Counted.SLOTS,
    "jobs": Counted.JOBS,
    "mem": Counted.MEMORY,
}
# done(26), exit(7[2], >1), ended("name"), or a bare 26, which means done(26).
_OPERAND = r"""(?:"[^"]{1,500}"|'[^']{1,500}'|[^\s()&|!,"']{1,500}+)"""
_CONDITION = re.compile(
    rf"(\w{{1,20}}+)\( {{0,9}}({_OPERAND}) {{0,9}}(,[^()]{{0,200}})?\)|({_OPERAND})"
)
_JOB_ID = re.compile(r"\d{1,18}(?:\[\d{1,9}\])?")
_WANTED = {
    **dict.fromkeys(("", "done", "post_done"), "done"),
    **{"exit": "failed", "ended": "ended", "started": "started"},
}


def is_heading(line: str) -> bool:
    return bool(_HEADING.match(line))


def read_pending_reasons(reasons: tuple[str, ...], source: str = "") -> tuple[PendingReason, ...]:
    """Read lines such as `Job slot limit reached: 3 hosts`, and the headings that sort them."""
    found, is_non_candidate = [], False
    for part in (part.strip() for reason in reasons for part in reason.split(";")):
        if heading := _HEADING.match(part):
            is_non_candidate = bool(heading[1])
        elif part:
            found.append(_pending_reason(part, source)._replace(is_non_candidate=is_non_candidate))
    return tuple(found)


def _pending_reason(text: str, source: str) -> PendingReason:
    stated = {name: value.strip() for name, value in _FIELD.findall(text)}
    named = _NAMED_RESOURCE.search(text)
    resource = stated.get("Resource") or (named[1] if named else None)
    # A resource, a project or a limit may itself be called "license", "user" or "slots".
    wording = _FIELD.sub("", _NAMED_RESOURCE.sub("", text)[:_MAX_REASON_CHARS])
    kind = next((kind for kind, words in _KINDS if words.search(wording)), ReasonKind.UNKNOWN)
    hosts = re.search(r": (\d{1,9}) hosts?$", text)
    reason = PendingReason(kind, text, int(hosts[1]) if hosts else 1, is_per_host=bool(hosts))
    if kind not in (ReasonKind.USER_LIMIT, ReasonKind.QUOTA):
        return reason._replace(resource=resource)
    counted = Counted.JOBS if "JOBS" in wording else _COUNTED.get(str(resource).lower(), resource)
    may_exceed_alone = "limit defined" in wording and counted is not Counted.JOBS
    reason = reason._replace(counted=counted, may_exceed_alone=may_exceed_alone)
    value = number(stated.get("Limit Value"))
    # Sizes are in a unit that the reason does not give.
    if value is None or counted not in (Counted.SLOTS, Counted.JOBS):
        return reason
    limit = Limit(
        say("limit.named", name=stated.get("Limit Name", "-")),
        str(counted),
        value,
        None,
        source,
        is_per_user=kind is ReasonKind.USER_LIMIT,
        is_per_host=bool(hosts),
        is_sure=not hosts,
    )
    return reason._replace(limit=limit)


def read_ending(end_reason: str | None) -> Ending | None:
    word = re.match(r"TERM_([A-Z_]+)", end_reason or "")
    if word is None or word[1] in _SAY_NOTHING:
        return None
    return _ENDINGS.get(word[1], Ending.KILLED_BY_SYSTEM)


def read_conditions(dependency: str | None) -> tuple[Condition, ...]:
    """Read `done(5) && ended("syn_*")`. A job that stands alone must be done."""
    text = dependency or ""
    # With "or" or "not" in it, no single condition is required.
    is_required = not re.search(r"\|\||!(?!=)", text)
    conditions = []
    for test, operand, comparison, alone in _CONDITION.findall(text):
        job = (operand or alone).strip().replace("[*]", "")
        is_name = not _JOB_ID.fullmatch(job)
        # Such as exit(5, > 2) and numdone(5, >= 10), which may be met before all has ended.
        is_plain = test in _WANTED and not comparison
        # With done(5[*]), each element waits only for its own counterpart.
        is_plain &= "[*]" not in (operand or alone)
        wanted = _WANTED.get(test, "ended")
        if test != "external":
            conditions.append(
                Condition(job.strip("\"'"), wanted, is_required and is_plain, is_name)
            )
    return tuple(conditions)
