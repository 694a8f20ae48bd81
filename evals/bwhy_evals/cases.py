"""Cases: recordings with their true cause.

The bundled ones are in evals/cases. Those of `lsf` and `slurm` are labelled with the fault that was
injected, and the others are model-labelled.

    lsf, slurm            Volclava and Slurm jobs. Synthetic if a part, such as GPUs, was simulated
    farm                  drivers, dependencies and license holders on a Volclava with three hosts
    scenarios, guests     what evals/run-scenarios and evals/run-guests recorded
    open                  the same, of the scenarios that the rules miss or were not tuned to
    ibm, reports          written in the formats of IBM LSF 10.1 and Slurm, and so synthetic
    koordinator, volcano  those real schedulers, on made-up nodes, and so synthetic
    kubernetes            a real or patched Volcano v1.7.0, and gangs composed from source
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel, Field, ValidationError, field_validator

from bwhy_tools.base.errors import BwhyError, first_problem
from bwhy_tools.base.user_files import Search
from bwhy_tools.base.wording import say
from bwhy_tools.checks.causes import CAUSES
from bwhy_tools.facts.causes import Cause
from bwhy_tools.site.recording import Recording, as_recording, read_document

# A case is real if the scheduler and the processes were, whatever stood in for a license server.
_LICENSE_PARTS = {"lmstat", "rlmstat"}


class FollowUp(BaseModel):
    question: str
    must_name: list[Search] = Field(min_length=1)


class Truth(BaseModel):
    """A feature or holders that are left out are not scored."""

    cause: str
    also_right: list[Cause] = []  # other ids that describe it as well
    feature: str | None = None
    holders: list[str] | None = None
    # Regular expressions, each of which the answer must match.
    must_name: list[Search] = []
    # The other job that is at fault, such as a driver's child. An option may change that one too.
    culprit: str | None = None
    note: str = ""
    # The rules are not held to it: they were not tuned to it, or are known to miss it.
    is_open: bool = False
    # For a model: the question, if not the usual one, and those that follow it.
    question: str | None = None
    follow_ups: list[FollowUp] = []

    @field_validator("cause")
    @classmethod
    def _is_known(cls, cause: str) -> str:
        if cause not in CAUSES:
            raise ValueError(f"{cause!r} is not one of bwhy's causes")
        return cause


class Case(NamedTuple):
    name: str
    recording: Recording  # which has no truth in it
    truth: Truth
    disturbance: str | None = None

    @property
    def group(self) -> str:
        if self.disturbance:
            return "disturbed"
        if self.truth.is_open:
            return "open"
        return "synthetic" if set(self.recording.synthetic) - _LICENSE_PARTS else "real"


def load_cases(paths: Sequence[Path]) -> tuple[list[Case], list[Path]]:
    """Return the cases, and the recordings that were left out for having no truth."""
    cases: list[Case] = []
    unlabelled = []
    named = {file.resolve(): name for path in paths for name, file in _files_in(path)}
    for file, name in named.items():
        document = read_document(file)
        if not isinstance(document, dict) or document.get("truth") is None:
            unlabelled.append(file)
            continue
        is_taken = any(case.name == name for case in cases)
        unique_name = str(file.with_suffix("")) if is_taken else name
        cases.append(Case(unique_name, as_recording(document, file), _truth(document, file)))
    if not cases:
        raise BwhyError(say("error.no_cases", paths=list(paths)))
    return cases, unlabelled


def _files_in(path: Path) -> list[tuple[str, Path]]:
    if not path.is_dir():
        return [(path.stem, path)]
    files = [file for file in sorted(path.rglob("*.json")) if not file.name.startswith(".")]
    return [(str(file.relative_to(path).with_suffix("")), file) for file in files]


def _truth(document: dict[str, Any], file: Path) -> Truth:
    try:
        return Truth.model_validate(document["truth"])
    except ValidationError as error:
        raise BwhyError(say("error.bad_truth", path=file, why=first_problem(error))) from error
