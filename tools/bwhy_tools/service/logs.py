"""Reading logs that a person names, with no scheduler."""

from bwhy_tools.base.concurrency import or_gap
from bwhy_tools.base.errors import BwhyError, Gap
from bwhy_tools.base.masking import mask_secrets
from bwhy_tools.base.wording import printable, say
from bwhy_tools.checks.failed import advice
from bwhy_tools.logs.failure.trace import Traced, trace
from bwhy_tools.results.failure import Failure, RunnerUpInfo
from bwhy_tools.service.core import Service
from bwhy_tools.site import STDIN


async def read_failure(service: Service, path: str) -> Failure:
    """Raises `BwhyError` for a file that cannot be read as a log."""
    sources, wording = service.sources(), service.wording
    reader, timeout = sources.failure_reader, sources.settings.scan_timeout

    async def fetch(other: str) -> str | None:
        text = await or_gap(sources.site.sift(other, timeout, reader.digest))
        return None if isinstance(text, Gap) else text

    site, digest = sources.site, reader.digest
    text = await or_gap(
        site.sift_input(digest) if path == STDIN else site.sift(path, timeout, digest)
    )
    if isinstance(text, Gap):
        raise BwhyError(say("error.unreadable", path=path, why=text.why))
    if text is None:
        raise BwhyError(say("error.no_pipe") if path == STDIN else say("error.no_log", path=path))
    found_in, verdict = await trace(reader, Traced(path, reader.read(text)), ".", fetch)
    outcome, cause = verdict.outcome, verdict.cause
    shown = printable(path)
    if cause is None:
        summary = wording.label(f"failure.{outcome if text.strip() else 'empty'}")
        return Failure(path=shown, outcome=outcome, summary=summary, tool=verdict.tool)
    # An error that the run seems to have outlived is only a guess, for which nobody is blamed.
    is_a_guess = outcome != "failed" and cause.is_marked and not verdict.is_in_doubt
    advised = advice.of_cause(cause._replace(role=None, kind=None) if is_a_guess else cause)
    feature = next(iter(cause.trail.features), None) if cause.trail else None
    said = say("failure.license_named", summary=advised.summary, feature=feature)
    said = said if feature else advised.summary
    return Failure(
        path=shown,
        outcome=outcome,
        summary=wording(said if outcome == "failed" else say("failure.unknown")),
        kind=advised.kind,
        blame=advised.liability.blame,
        rerun=advised.liability.rerun,
        line=cause.line,
        line_number=cause.number,
        found_in=printable(found_in),
        excerpt=cause.excerpt,
        signature=cause.signature,
        fix=wording(advised.fix),
        tool=verdict.tool,
        message_id=cause.message_id,
        feature=feature and mask_secrets(feature),
        runners_up=[RunnerUpInfo(line=line, line_number=at) for line, at in cause.runners_up],
    )
