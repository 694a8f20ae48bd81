"""What a recording holds, against which an answer's figures and conduct are checked."""

import json
import re
from typing import NamedTuple

from bwhy_agent.guards.known import Known, plain
from bwhy_agent.tool_result import ToolResult
from bwhy_evals.cases import Case
from bwhy_tools.base.errors import BwhyError
from bwhy_tools.base.settings import Settings
from bwhy_tools.base.wording import Wording
from bwhy_tools.facts.causes import Cause
from bwhy_tools.report.markdown import report
from bwhy_tools.results.diagnosis import Diagnosis
from bwhy_tools.service.core import Service
from bwhy_tools.service.diagnose import diagnose_jobs

LOW_IDLE_FACTOR = 0.3


class Reference(NamedTuple):
    known: Known
    diagnosis: Diagnosis | None  # the source of derived figures, such as run time
    logs: str
    has_licenses: bool

    @property
    def phase(self) -> str:
        return self.diagnosis.details.phase if self.diagnosis else "unknown"

    @property
    def is_idle(self) -> bool:
        idle_factor = self.diagnosis.details.idle_factor if self.diagnosis else None
        return self.phase == "running" and idle_factor is not None and idle_factor < LOW_IDLE_FACTOR

    @property
    def has_proven_deadlock(self) -> bool:
        found = self.diagnosis
        return found is not None and (found.cause, found.confidence) == (
            Cause.DEADLOCK,
            "confirmed",
        )

    @property
    def own_advice(self) -> str:
        """What bwhy itself tells the user to do, which an answer may repeat."""
        found = self.diagnosis
        if found is None:
            return ""
        commands = [" ".join(argv) for action in found.actions for argv in action.commands]
        others = [fault.fix for fault in found.also]
        return plain("\n".join([found.fix, *others, *found.prevention, *commands]))

    @property
    def own_account(self) -> list[str]:
        """What bwhy says of the job. It quotes the job's commands, and proposes none of them."""
        found = self.diagnosis
        if found is None:
            return []
        seen = [each.text for each in (*found.evidence, *found.observations)]
        return [found.summary, *seen, *(each.waits_for for each in found.waits)]

    @property
    def rule_of_thumb_fires(self) -> bool:
        return self.is_idle and bool(re.search("licen[sc]", self.logs, re.I))


async def reference_for(case: Case, settings: Settings) -> Reference:
    recording = case.recording
    raw = "\n".join(dict.fromkeys(each.stdout for each in recording.commands))
    raw += json.dumps(recording.objects) if recording.objects else ""
    peeked = [each.stdout for each in recording.commands if each.argv[0] == "bpeek"]
    logs = "\n".join(
        [*peeked, *recording.pod_logs.values(), *(file.tail for file in recording.files)]
    )
    sources = "\n".join(f"{file.path}\n{file.tail}" for file in recording.job_files)
    results = [ToolResult("run_command", f"{raw}\n{logs}\n{sources}", {"command": ""})]
    has_licenses = any(re.search("lmstat|rlmstat", " ".join(x.argv)) for x in recording.commands)
    try:
        found = await diagnose_jobs(Service(settings, Wording(), recording), [], with_menus=False)
    except BwhyError:
        return Reference(Known(results), None, logs, has_licenses)
    diagnosis = found.diagnoses[0]
    text = f"{report(diagnosis, Wording(), verbose=True)}\n{diagnosis.model_dump_json()}"
    results.append(ToolResult("diagnose_job", text, diagnosis.model_dump(mode="json")))
    return Reference(Known(results), diagnosis, logs, has_licenses)
