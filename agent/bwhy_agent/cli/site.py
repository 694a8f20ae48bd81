"""`bwhy check` and `bwhy capture`."""

import json as json_module
from pathlib import Path
from typing import Annotated

import typer
from rich.text import Text as Styled

from bwhy_agent.cli.common import (
    JsonOption,
    LangOption,
    NoProbeOption,
    ReadOnlyOption,
    ReplayOption,
    run,
    started,
)
from bwhy_agent.cli.lookups import JobArgument, required_job_id
from bwhy_agent.cli.output import print_json, show, showing_progress, warn
from bwhy_tools.base.user_files import replacing
from bwhy_tools.base.wording import say
from bwhy_tools.report.terminal import hanging
from bwhy_tools.service.anonymize import anonymized, truth_in
from bwhy_tools.service.capture import capture as record
from bwhy_tools.service.causes import cause_names
from bwhy_tools.service.readiness import site_readiness

_STATUS_STYLES = {"ok": "green", "warning": "yellow", "missing": "red"}


def check(
    strict: Annotated[
        bool, typer.Option("--strict", help="Exit with 1 if something is missing.")
    ] = False,
    job: Annotated[
        str | None,
        typer.Option(
            "--job", metavar="JOB", help="Try each way onto the host of this running job of yours."
        ),
    ] = None,
    model: Annotated[str | None, typer.Option(help="Try this model at OPENAI_BASE_URL.")] = None,
    json: JsonOption = False,
    lang: LangOption = None,
    replay: ReplayOption = None,
    no_probe: NoProbeOption = False,
    read_only: ReadOnlyOption = False,
) -> None:
    """Show what this site offers, what is missing, and how to mend it."""
    with started(lang, replay, no_probe, read_only) as service:
        wording = service.wording
        items = run(lambda: site_readiness(service, job))
        if name := model or (None if replay else service.settings.model):
            # Imported only here, since its client is large.
            from bwhy_agent.chat.trial import try_model

            settings = service.settings.model_copy(update={"model": name})
            items.append(run(lambda: try_model(settings, wording)))
        if json:
            for item in items:
                print_json(item)
        else:
            marks = [
                Styled(wording.label(f"check.{i.status}"), _STATUS_STYLES[i.status]) for i in items
            ]
            show(hanging(zip(marks, (Styled(item.detail) for item in items), strict=True)))
    if strict and any(item.status == "missing" for item in items):
        raise typer.Exit(1)


def capture(
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="Where to write.")],
    job: JobArgument = None,
    truth: Annotated[
        str | None, typer.Option(metavar="CAUSE", help="The true cause, for `bwhy eval`.")
    ] = None,
    feature: Annotated[str | None, typer.Option(help="With --truth: the license feature.")] = None,
    holder: Annotated[
        list[str] | None, typer.Option(help="With --truth: a holder. Repeatable.")
    ] = None,
    must_name: Annotated[
        list[str] | None,
        typer.Option(metavar="PATTERN", help="With --truth: what an answer must name. Repeatable."),
    ] = None,
    anonymize: Annotated[
        bool, typer.Option("--anonymize", help="Replace names, to send it with a bug report.")
    ] = False,
    json: JsonOption = False,
    lang: LangOption = None,
    replay: ReplayOption = None,
    no_probe: NoProbeOption = False,
    read_only: ReadOnlyOption = False,
) -> None:
    """Record all that can be seen of a job, or of pid/PID, for `--replay`."""
    if (truth or feature or holder or must_name) and truth not in cause_names():
        raise typer.BadParameter(f"choose one of {', '.join(cause_names())}", param_hint="--truth")
    given = {"cause": truth, "feature": feature, "holders": holder, "must_name": must_name}
    label = {name: value for name, value in given.items() if value} or None
    with started(lang, replay, no_probe, read_only) as service:
        wording, copy = service.wording, None
        # The file is opened first, so that a bad path is not found after half a minute.
        with replacing(output) as file, showing_progress(wording) as progress:
            if anonymize and replay and service.recording and job in (None, service.recording.job):
                # Capturing it again would lose whatever this version does not ask for.
                recording, label = service.recording, label or truth_in(replay)
            else:
                typed = job or required_job_id(service, job)
                recording = run(lambda: record(service, typed, progress))
            if anonymize:
                copy = run(lambda: anonymized(service, recording, label))
                recording, label = copy.recording, copy.truth
            document = recording.model_dump(mode="json") | ({"truth": label} if label else {})
            json_module.dump(document, file, indent=1)
        counts = {"commands": len(recording.commands), "files": len(recording.files)}
        counts["objects"] = len(recording.objects)
        if json:
            summary = {"job": recording.job, "path": str(output), **counts}
            print(json_module.dumps(summary | (copy.figures() if copy else {})))
        elif copy:
            print(wording(say("anonymized.written", path=output, count=copy.replaced)))
        else:
            key = "report.captured_objects" if recording.objects else "report.captured"
            print(wording(say(key, path=output, **counts)))
        for note in copy.notes() if copy else []:
            (warn if json else print)(wording(note))
