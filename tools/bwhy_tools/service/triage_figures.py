"""Putting a triage's bad hosts, sizing and comparison into words."""

from bwhy_tools.base.wording import Text, Wording, command_line, duration, in_a_row, say, size
from bwhy_tools.checks.bad_hosts import BadHost
from bwhy_tools.facts.change import Change
from bwhy_tools.regression.comparison import Comparison, Times
from bwhy_tools.regression.sizing import Sizing
from bwhy_tools.results.triage import BadHostInfo, ComparisonInfo, SizingInfo, TimesInfo
from bwhy_tools.sources.cache import Sources

# A smaller difference, as a share of the whole, is not told as one.
NOTABLE = 0.1


def as_bad_host(host: BadHost, wording: Wording) -> BadHostInfo:
    return BadHostInfo.model_validate(host._asdict() | {"text": wording(host.fact)})


async def as_sizing(sizing: Sizing, sources: Sources, wording: Wording) -> SizingInfo:
    changes = [
        Change("more-memory", memory_mb=sizing.memory_mb) if sizing.memory_mb else None,
        Change("more-time", minutes=sizing.minutes) if sizing.minutes else None,
        Change("fewer-slots", slots=sizing.slots) if sizing.slots else None,
    ]
    spelled = sources.batch.changes.submit_options
    options = [word for each in changes if each for word in await spelled(sizing.sample, each)]
    used = [say("sizing.longest", time=duration(sizing.longest_seconds))]
    used += [say("sizing.peak", mem=size(sizing.peak_mb))] if sizing.peak_mb else []
    used += [say("sizing.cores", cores=sizing.most_cores)] if sizing.most_cores else []
    parts = [say("sizing.used", used=used)]
    parts.append(
        say("sizing.ask", options=command_line(options)) if options else say("sizing.keep")
    )
    if options and (saved := _savings(sizing)):
        parts.append(say("sizing.saves", saved=saved))
    if sizing.overran:
        parts.append(say("sizing.overran", count=sizing.overran))
    license_hours = sizing.license_hours_saved
    return SizingInfo(
        peak_mem_mb=sizing.peak_mb,
        longest_seconds=sizing.longest_seconds,
        mem_mb=sizing.memory_mb,
        run_limit_seconds=sizing.minutes and sizing.minutes * 60,
        slots=sizing.slots,
        slot_hours_saved=round(sizing.slot_hours_saved, 2),
        license_hours_saved=None if license_hours is None else round(license_hours, 2),
        text=in_a_row(map(wording, parts)),
    )


def _savings(sizing: Sizing) -> list[Text]:
    amounts = {
        "slot_hours": sizing.slot_hours_saved,
        "license_hours": sizing.license_hours_saved,
        "gigabyte_hours": sizing.gigabyte_hours_saved,
    }
    return [
        say(f"sizing.{unit}", hours=f"{amount:,.1f}")
        for unit, amount in amounts.items()
        if amount and amount >= 0.05
    ]


def as_comparison(comparison: Comparison, wording: Wording) -> ComparisonInfo:
    now, before = comparison.now, comparison.before
    total_now, total_before = (sum(filter(None, each)) for each in (now, before))
    is_alike = abs(total_now - total_before) <= max(1, NOTABLE * total_before)
    parts = [
        say(f"comparison.{part}", change=_signed(ours - theirs))
        for part, ours, theirs in zip(Times._fields, now, before, strict=True)
        if ours is not None and theirs is not None
    ]
    text = say(
        "comparison.alike" if is_alike else "comparison.differs",
        name=comparison.name,
        now=duration(total_now),
        before=duration(total_before),
        count=comparison.earlier_runs,
        parts=parts,
    )
    sentences = [text]
    sentences += [say("comparison.no_pending")] if now.pending is None else []
    sentences += [say("comparison.no_license")] if now.license is None and not is_alike else []
    return ComparisonInfo(
        earlier_runs=comparison.earlier_runs,
        now=_as_times(now),
        before=_as_times(before),
        text=in_a_row(map(wording, sentences)),
    )


def _signed(seconds: float) -> Text:
    return say(
        "comparison.less" if seconds <= -0.5 else "comparison.more", time=duration(abs(seconds))
    )


def _as_times(times: Times) -> TimesInfo:
    pending, license = (None if each is None else round(each, 1) for each in times[:2])
    return TimesInfo(
        pending_seconds=pending, license_seconds=license, running_seconds=round(times.running, 1)
    )
