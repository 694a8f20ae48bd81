"""Every figure must trace to a tool result, and the important ones to the right field."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from bwhy_agent.guards.known import Known, Problem
from bwhy_agent.guards.quantities import NUMBER, Dimension, quantities, with_digits

_LINK = r"(?:\W|\b(?:is|was|of|only|just|about|at|has|been|for)\b|为|是|仅|只有|约|了){0,12}?"
_FIGURE = r"(\d[^,;，；。()\n]{0,30})"
# A phrase that gives a figure its meaning, and the fields and sentences that can vouch for it.
_LABELLED = (
    (rf"idle[ _]factor{_LINK}{_FIGURE}", ("idle_factor",), None),
    (
        rf"CPU ?(?:time|时间|=){_LINK}{_FIGURE}",
        ("cpu_seconds",),
        r"used (\d+ s) of CPU|用了 (\d+ 秒)",
    ),
    (rf"(?:been running|has run|run ?time|已运行){_LINK}{_FIGURE}", ("run_seconds",), None),
    (
        rf"(?:\bload(?: average)?|负载){_LINK}{_FIGURE}",
        ("load", "load_15m"),
        r"(?:load|负载) ([\d.]+)",
    ),
    (rf"(?:exit (?:code|status)|退出码){_LINK}{_FIGURE}", ("exit_code", "exit"), None),
)
_SEATS = r"(?:seats?|licen[sc]es?|tokens?|个? ?(?:席位|许可|授权|license))"
_SEAT_COUNT = re.compile(rf"(?<![\w.\[])(\d+) ?(?:[A-Za-z][\w-]{{0,80}} )?{_SEATS}", re.I | re.A)
_SHARE = re.compile(
    rf"(?<![\w./])(\d+) ?(?:of|out of|/) ?(?:the )?(\d+) (?:[\w-]+ )?{_SEATS}(.{{0,20}})",
    re.I | re.A,
)
_ALL_SEATS = re.compile(rf"\ball (?:the )?(\d+) (?:[\w-]+ )?{_SEATS}", re.I)
_JOB_ID = re.compile(r"(?:\bjob(?: id)?|作业(?:id)?)[ #:<]*(\d+(?:\[\d+\]|[_+]\d+)?)", re.I)


def figure_problems(answer: str, known: Known) -> Iterator[Problem]:
    answer = with_digits(answer)
    pools = _pools(known)
    for quantity in quantities(answer):
        if not any(map(quantity.matches, pools[quantity.dimension])):
            yield Problem("figures", f'"{quantity.text}" is in no tool result.')
    yield from _check_labelled(answer, known)
    yield from _check_seats(answer, known)

    said = f"{known.raw_text}\n{known.question_text}"
    job_ids = {*known.values("job"), *_JOB_ID.findall(known.tool_text), *re.findall(r"\d+", said)}
    job_ids |= set(re.findall(r"(?<!\d)\d+[_+]\d+", said))
    job_ids |= {each.partition(" ")[0] for each in known.values("jobs")}
    job_ids |= {re.split(r"[\[_+]", job_id)[0] for job_id in job_ids}
    for match in _JOB_ID.finditer(answer):
        is_a_quantity = (
            quantities(answer[match.start(1) : match.start(1) + 20])[0].dimension != "plain"
        )
        if match[1] not in job_ids and not is_a_quantity:
            yield Problem("figures", f"No tool result has a job {match[1]}.")


def _pools(known: Known) -> dict[Dimension, set[float]]:
    pools: dict[Dimension, set[float]] = defaultdict(set)
    for quantity in quantities(f"{known.tool_text}\n{with_digits(known.question_text)}"):
        pools[quantity.dimension].add(quantity.value)
    # rusage[mem=800] is memory, though it has no unit.
    for amount in re.findall(rf"mem=({NUMBER})", known.tool_text):
        pools["memory"].add(float(amount.replace(",", "")))
    for key, value in known.fields:
        if isinstance(value, int | float) and not isinstance(value, bool):
            pools[_dimension_of(key)].add(value)
            if key == "idle_factor":
                pools["percent"].add(value * 100)
    for feature in known.features:
        pools["plain"] |= _seat_counts(feature) | {len(feature["holders"]), len(_by_user(feature))}
        if feature["issued"]:
            pools["percent"].add(100 * feature["in_use"] / feature["issued"])
    return pools


def _dimension_of(key: str) -> Dimension:
    by_suffix: dict[str, Dimension] = {"seconds": "time", "mb": "memory", "percent": "percent"}
    return by_suffix.get(key.rpartition("_")[2], "plain")


def _check_labelled(answer: str, known: Known) -> Iterator[Problem]:
    raw = [quantity.value for quantity in quantities(known.raw_text)]
    for phrase, keys, sentence in _LABELLED:
        quoted = re.findall(sentence, known.tool_text) if sentence else []
        true_values = known.values(*keys) + raw
        true_values += [each.value for found in quoted for each in quantities("".join(found))]
        for match in re.finditer(phrase, answer, re.I):
            for claimed in quantities(match[1])[:1]:
                scale = 100 if claimed.dimension == "percent" else 1
                if not any(claimed.matches(value * scale) for value in true_values):
                    yield Problem("figures", f'"{match[0].strip()}" is not what the tools show.')


def _by_user(feature: dict[str, Any]) -> Counter[str]:
    seats: Counter[str] = Counter()
    for holder in feature["holders"]:
        seats[holder["user"]] += holder["count"]
    return seats


def _seat_counts(feature: dict[str, Any]) -> set[float]:
    counts = [feature[key] for key in ("issued", "in_use", "free", "queued", "reserved")]
    counts += [person["count"] for person in feature["holders"] + feature["waiters"]]
    return {count for count in (*counts, *_by_user(feature).values()) if isinstance(count, int)}


def _check_seats(answer: str, known: Known) -> Iterator[Problem]:
    named = [each for each in known.features if each["feature"].lower() in answer.lower()]
    features = named or known.features
    if re.search("licenses? issued|inuse:", known.raw_text) and not named:
        return
    counts = {count for feature in features for count in _seat_counts(feature)}
    for match in _SEAT_COUNT.finditer(answer):
        lead = answer[max(0, match.end(1) - 16) : match.end(1)]
        if int(match[1]) not in counts and not _JOB_ID.search(lead):
            yield Problem("figures", f'"{match[0]}" is not a seat count that the tools show.')
    for match in _ALL_SEATS.finditer(answer):
        if not any(int(match[1]) in (each["issued"], each["in_use"]) for each in features):
            yield Problem("figures", f'"{match[0]}" is not the number of seats.')
    for match in _SHARE.finditer(answer):
        part, whole, rest = int(match[1]), int(match[2]), match[3].lower()
        key = (
            "free" if re.search("free|available", rest) else "in_use" if "in use" in rest else None
        )
        if not any(
            whole == each["issued"] and (part == each[key] if key else part in _seat_counts(each))
            for each in features
        ):
            yield Problem("figures", f'"{part} of {whole}" is not the seat count.')
