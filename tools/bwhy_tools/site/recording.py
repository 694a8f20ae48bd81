"""The recording file, format 1. docs/reference.md describes it."""

import json
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AwareDatetime, BaseModel, Field, ValidationError

from bwhy_tools.base.errors import BwhyError, first_problem
from bwhy_tools.base.settings import RECORDED_SETTINGS, Settings
from bwhy_tools.base.user_files import read_limited
from bwhy_tools.base.wording import say
from bwhy_tools.site import TAIL_BYTES

FORMAT = 1
MAX_RECORDING_MB = 256

Offset = Annotated[float, Field(ge=-1e6, le=1e8)]


def is_all_of(recorded_bytes: int, size: int) -> bool:
    """Masks change a recorded text's length a little."""
    return recorded_bytes >= (size if size > TAIL_BYTES else size / 2)


class RecordedCommand(BaseModel):
    t: Offset
    argv: list[str] = Field(min_length=1)
    exit: int | None
    stdout: str = ""
    stderr: str = ""
    dropped_bytes: int = 0


class RecordedFile(BaseModel):
    t: Offset
    path: str
    size: int
    mtime: AwareDatetime
    tail: str = ""

    @property
    def is_whole(self) -> bool:
        return is_all_of(len(self.tail.encode(errors="replace")), self.size)


class RecordedFileError(BaseModel):
    path: str
    error: str | None  # None: the read hung


class RecordedApiError(BaseModel):
    request: str
    status: int | None  # None: no answer came. 0: there is no such object
    error: str = ""


class Recording(BaseModel):
    """An incident. It has no `truth` field, so that the product cannot see the answer."""

    format: Literal[1]
    recorded_at: AwareDatetime
    user: str
    job: str = Field(coerce_numbers_to_str=True)
    host: str | None = None
    source: str = ""
    synthetic: list[str] = []
    env: dict[str, str] = {}
    settings: dict[str, Any] = {}
    commands: list[RecordedCommand] = []
    files: list[RecordedFile] = []
    # The job's scripts, sources and open files, for a reader. No diagnosis looks at them.
    job_files: list[RecordedFile] = []
    file_errors: list[RecordedFileError] = []
    digests: dict[str, str] = {}
    links: dict[str, str] = {}
    history: dict[str, Any] = {}
    cut_folders: list[str] = []
    objects: list[dict[str, Any]] = []
    pod_logs: dict[str, str] = {}
    api_errors: list[RecordedApiError] = []

    def settings_over(self, local: Settings) -> Settings:
        """Take what decides the commands from the recording, and the rest from `local`."""
        known = {name: self.settings[name] for name in RECORDED_SETTINGS & self.settings.keys()}
        recorded = Settings.model_validate(known) if known else Settings.model_construct()
        return local.model_copy(
            update={name: getattr(recorded, name) for name in RECORDED_SETTINGS}
        )


def read_document(path: Path) -> Any:
    try:
        return json.loads(read_limited(path, MAX_RECORDING_MB))
    except (ValueError, RecursionError) as error:
        raise BwhyError(say("error.bad_recording", path=path, why=error)) from error


def as_recording(document: Any, path: Path) -> Recording:
    version = document.get("format") if isinstance(document, dict) else None
    if isinstance(version, int) and version > FORMAT:
        raise BwhyError(say("error.newer_format", path=path, found=version, known=FORMAT))
    try:
        recording = Recording.model_validate(document)
        recording.settings_over(Settings.model_construct())
    except ValidationError as error:
        raise BwhyError(say("error.bad_recording", path=path, why=first_problem(error))) from error
    return recording


def load_recording(path: Path) -> Recording:
    return as_recording(read_document(path), path)
