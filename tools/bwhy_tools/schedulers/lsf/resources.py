"""Reading a resource requirement, such as `select[mem>800] rusage[mem=800:solver=2]`."""

import re

from bwhy_tools.schedulers.lsf.values import NUMBER, megabytes

_SECONDS_PER_UNIT = {"s": 1, "": 60, "m": 60, "h": 3600}


def reserved_memory(resources: str | None, unit: str) -> float | None:
    sections = "]".join(re.findall(r"rusage\[([^\]]*)", resources or "", re.I))
    match = re.search(rf"\bmem *= *({NUMBER} ?(?:[KMGT]B?)?)", sections, re.I)
    return megabytes(match[1], unit) if match else None


def selected_memory(resources: str | None, unit: str) -> float | None:
    if "||" in (resources or ""):
        return None
    match = re.search(rf"\b(?:max)?mem *>=? *({NUMBER} ?(?:[KMGT]B?)?)", resources or "", re.I)
    return megabytes(match[1], unit) if match else None


def reserves(resources: str | None, run_seconds: float | None = None) -> dict[str, float]:
    """Read what a job reserves, leaving out what has lapsed after its `duration`."""
    amounts: dict[str, str] = {}
    for section in ",".join(re.findall(r"rusage\[([^\]]*)", resources or "")).split(","):
        lasts = re.search(rf"\bduration *= *({NUMBER})([smh]?)", section)
        if lasts is None or (run_seconds or 0) <= float(lasts[1]) * _SECONDS_PER_UNIT[lasts[2]]:
            amounts |= dict(re.findall(rf"(?<![\w.-])([\w.-]+) *= *({NUMBER})", section))
    return {name: float(amount) for name, amount in amounts.items() if float(amount)}
