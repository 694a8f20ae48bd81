"""Putting a command behind a launcher. Every such command line is built here.

A launcher reads more than its own options. srun starts a second program at any lone ":", sbatch
drops that word wherever it stands, and bsub hands its command to a shell and takes further lines
for a script. So a word that comes from a model or a job either is plain, which no launcher reads,
or travels quoted, or is refused.
"""

import re
import shlex
from collections.abc import Sequence

from bwhy_tools.base.errors import CouldNotLook, Gap
from bwhy_tools.base.wording import Text, say

# Unlike shlex, this leaves Chinese words bare, as people type them.
_PLAIN = re.compile(r"(?=.*\w)[\w@%+=:,./-]+")
# An esub or a queue's job starter may put bsub's command between double quotes, where these act.
_OUTLIVES_QUOTES = re.compile(r"""[$`"'\\;&|<>()!#]""")
_NAME = re.compile(r"\w[\w.@-]*")


def is_plain(word: str) -> bool:
    return bool(_PLAIN.fullmatch(word))


def checked_place(name: str) -> str:
    """Check a host or a queue. A launcher would take "a,b" for a list, and "/a" for a file."""
    if not _NAME.fullmatch(name):
        raise _not_launched([name], say("gap.unsafe_word", word=name))
    return name


def for_a_shell(launcher: Sequence[str], command: Sequence[str]) -> list[str]:
    """For a launcher that joins its words and gives them to a shell, as bsub does.

    Each stays an argument of its own, since some sites have bsub quote every argument.
    """
    for word in command:
        if _OUTLIVES_QUOTES.search(word):
            raise _not_launched(command, say("gap.unsafe_word", word=word))
    return [*launcher, *_quoted(command)]


def as_words(launcher: Sequence[str], command: Sequence[str]) -> list[str]:
    """For a launcher that starts its command itself, as srun does."""
    line = " ".join(_quoted(command))
    if all(map(is_plain, command)):
        return [*launcher, *command]
    return [*launcher, "/bin/sh", "-c", f"exec {line}"]


def without_options(launcher: Sequence[str], command: Sequence[str]) -> list[str]:
    """For a launcher that looks for its own options among all the words, as lsrun does."""
    for word in command:
        if word.startswith("-"):
            raise _not_launched(command, say("gap.unsafe_word", word=word))
    return behind_prefix(launcher, command)


def behind_prefix(prefix: Sequence[str], arguments: Sequence[str]) -> list[str]:
    """For a site's own launcher, whose quoting is unknown, so that only plain words may pass."""
    for word in arguments:
        if not is_plain(word):
            raise _not_launched(arguments, say("gap.unsafe_word", word=word))
    return [*prefix, *arguments]


def _quoted(command: Sequence[str]) -> list[str]:
    if re.search(r"[\x00-\x1f]", "".join(command)):
        raise _not_launched(command, say("gap.probe_unsafe"))
    if command[0].startswith("-"):
        raise _not_launched(command, say("gap.unsafe_word", word=command[0]))
    return [word if is_plain(word) else shlex.quote(word) for word in command]


def _not_launched(command: Sequence[str], why: Text) -> CouldNotLook:
    return CouldNotLook(Gap(command[0], why))
