"""Reading an LSF command that someone asks for, when it is not a plain query."""

import re
from collections.abc import Sequence

from bwhy_tools.base.errors import Refused
from bwhy_tools.base.wording import say
from bwhy_tools.schedulers import JobChange, Request, SetChange, Submission
from bwhy_tools.schedulers.job_control import controls_jobs
from bwhy_tools.schedulers.lsf.job_ids import parse_job_id

# For each command: the kind of change, the options that stand alone, and those with a value.
_CHANGES = {
    "bkill": ("kill", "", ""),
    "bstop": ("stop", "", ""),
    "bresume": ("resume", "", ""),
    "brequeue": ("requeue", "-H -e -d", ""),
    "bswitch": ("switch", "", ""),
    "bmod": ("modify", "-wn -mn -Rn -Wn -Mn", "-R -W -M -m -q -n -J -P -w -b"),
}
_INTERACTIVE = ("-I", "-Is", "-Ip")
_BSUB_FLAGS = (*_INTERACTIVE, "-H", "-x")
_BSUB_VALUES = "-q -m -n -R -J -W -M -P -o -e -oo -eo -cwd -w -b -g -app"


def read_request(argv: Sequence[str]) -> Request | None:
    if argv[0] == "bsub":
        return _submission(argv)
    return _changes(argv) if argv[0] in _CHANGES else None


def _split(
    argv: Sequence[str], flags: Sequence[str], with_value: Sequence[str]
) -> tuple[list[tuple[str, str | None]], list[str]]:
    """Take the options off the front, and return them with the words that follow."""
    options: list[tuple[str, str | None]] = []
    words = list(argv[1:])
    while words and words[0].startswith("-"):
        option = words.pop(0)
        if option in flags:
            options.append((option, None))
        elif option in with_value and words and not words[0].startswith("-"):
            options.append((option, _within_conventions(option, words.pop(0))))
        else:
            allowed = [*flags, *with_value] or say("unit.none")
            raise Refused(
                say("refusal.change_option", program=argv[0], option=option, allowed=allowed)
            )
    return options, words


def _within_conventions(option: str, value: str) -> str:
    amount = {"-R": r"\bmem *= *", "-M": "^"}.get(option)
    if amount and re.search(amount + r"[\d.]+ *[KMGT]B?\b", value, re.I):
        raise Refused(say("refusal.memory_suffix"))
    if option == "-J" and "[" in value:
        raise Refused(say("refusal.bulk"))
    return value


def _changes(argv: Sequence[str]) -> JobChange | SetChange:
    kind, flags, with_value = _CHANGES[argv[0]]
    options, words = _split(argv, flags.split(), with_value.split())
    typed = words[1:] if argv[0] == "bswitch" else words
    if not typed or (argv[0] == "bmod" and (not options or typed[1:])):
        raise Refused(say("refusal.one_job", program=argv[0]))
    job_ids, start = list(dict.fromkeys(map(parse_job_id, typed))), argv[: -len(typed)]
    if any(option == "-J" and "%" in (value or "") for option, value in options):
        return _throttle(options, job_ids[0])
    # A limit that a running job has already passed ends it, so this must not look harmless.
    if any(option in ("-W", "-M") for option, _ in options):
        kind = "limit"
    if ("-H", None) in options:
        kind = "requeue-hold"
    if kind == "switch":
        options = [("-q", words[0])]
    values = {name: [shown] for pair in options for name, shown in _shown(*pair).items()}
    changes = [JobChange(kind, job_id, [*start, job_id], values) for job_id in job_ids]
    return SetChange(changes) if changes[1:] else changes[0]


def _throttle(options: list[tuple[str, str | None]], array: str) -> JobChange:
    limit = re.fullmatch(r"%([1-9][0-9]{0,5})", options[0][1] or "")
    if limit is None or options[1:]:
        raise Refused(say("refusal.throttle_form", example='bmod -J "%20" 4711'))
    return JobChange(
        "throttle", array, ["bmod", "-J", limit[0], array], {"throttle": [int(limit[1])]}
    )


def _shown(option: str, value: str | None) -> dict[str, object]:
    """Say what a job shows once it has been given this option, where it shows it at all."""
    match option, value:
        case "-q", _:
            return {"queue": value}
        case "-R", _:
            return {"resources": value}
        case "-J", _:
            return {"name": value}
        case "-m" | "-mn", _:
            return {"asked_hosts": (value or "").split()}
        case "-wn", _:
            return {"dependency": None}
        case "-n", str(slots) if slots.isdecimal():
            return {"slots": int(slots)}
        case "-W", str(limit) if re.fullmatch(r"([0-9]+:)?[0-9]+", limit):
            hours, _, minutes = limit.rpartition(":")
            return {"run_limit_seconds": int(hours or 0) * 3600 + int(minutes) * 60}
        case _:
            return {}


def _submission(argv: Sequence[str]) -> Submission:
    options, command = _split(argv, _BSUB_FLAGS, _BSUB_VALUES.split())
    if not command:
        raise Refused(say("refusal.no_command", program="bsub"))
    given = dict(options)
    interactive = any(flag in given for flag in _INTERACTIVE)
    # There is no terminal to give it, and the person should not wait for ever.
    kept = [(option, value) for option, value in options if option not in _INTERACTIVE]
    if interactive:
        kept += [("-I", None)] if "-W" in given else [("-W", "5"), ("-I", None)]
    words = [word for pair in kept for word in pair if word is not None]
    return Submission(
        queue=given.get("-q"),
        host=given.get("-m"),
        command=list(command),
        interactive=interactive,
        controls_jobs=controls_jobs(command),
        other_options=sorted(given.keys() - {"-q", "-m", "-J", "-W", *_INTERACTIVE}),
        argv=["bsub", *words, *command],
    )
