"""Words that are no one's own, and that a diagnosis may need to find as they are."""

import re
import tomllib
from collections.abc import Iterator
from functools import cache
from typing import Any

from bwhy_tools.base.bundled import DATA

# What stands in the place of a user or a host, and names none of a site's own.
NOT_A_NAME = re.compile(
    r"(?i)root|nobody|daemon|slurm|munge|lsfadmin|all|others|default|none|null|unknown|n/a"
    r"|localhost(?:\.localdomain)?|lost_and_found|allremote|assigned"
)
# Those that only the parsers use.
_SYSTEM_WORDS = """
    actions alloc allocate allocated apps assoc backfill batch billing binpack cfs coscheduling
    default dev drain drained energy enqueue etc export extern fifo floating futex global gpfs gres
    home ibm interactive lib local lsbatch lustre maint master media mixed mnt mutex native net nfs
    normal null openlava opt permanent platform plugins proc proj pts rusage sbin scratch select shm
    span spectrum spool srv standard sys tiers tmp tty unavail unreach usr var vmem volclava wrap
"""


def is_ordinary(name: str) -> bool:
    """Tell whether it is only plain words and numbers, such as "build" or "sleep 60"."""
    return all(
        word.lower() in _vocabulary() or (word.isascii() and sum(map(str.isalpha, word)) < 3)
        for word in name.split()
    )


@cache
def _vocabulary() -> frozenset[str]:
    """Take the words of bwhy's own catalogues, which hold all that it looks for in a log."""
    texts = [_SYSTEM_WORDS]
    for path in DATA.rglob("*.toml"):
        texts += _strings(tomllib.loads(path.read_text(encoding="utf-8")))
    plain = re.sub(r"\\[A-Za-z]", " ", " ".join(texts)).lower()
    return frozenset(re.findall(r"[a-z][a-z0-9_]*", plain)) | set(re.findall("[a-z]+", plain))


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in [*value, *value.values()] if isinstance(value, dict) else value:
            yield from _strings(item)
