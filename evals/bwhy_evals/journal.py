"""Answers that a model has given so far, so that an interrupted run can go on."""

import hashlib
import json
from contextlib import suppress
from pathlib import Path

from bwhy_evals.answers import Answer
from bwhy_evals.cases import Case
from bwhy_evals.subjects import Subject
from bwhy_tools.base.state import StateFolder, open_private

FORMAT = 1


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


class Journal:
    def __init__(self, state: StateFolder, run_description: str):
        self._state = state
        self._name = f"eval-{_digest(run_description)}.jsonl"
        self._answers: dict[str, Answer] = {}

    async def load(self) -> int:
        def read(folder: Path) -> None:
            path = folder / self._name
            for line in path.read_bytes().splitlines() if path.exists() else []:
                # The last line may be torn, and its case is then simply asked again.
                with suppress(ValueError, KeyError, TypeError):
                    entry = json.loads(line)
                    self._answers[entry["key"]] = Answer.model_validate(entry["answer"])

        await self._state.use(read)
        return len(self._answers)

    def resuming(self, subject: Subject) -> Subject:
        async def answer(case: Case, repeat: int) -> Answer:
            key = _digest(f"{repeat} {case.recording.model_dump_json()}")
            if key not in self._answers:
                self._answers[key] = await subject(case, repeat)
                await self._append(key)
            return self._answers[key]

        return answer

    async def _append(self, key: str) -> None:
        entry = {"format": FORMAT, "key": key, "answer": self._answers[key].model_dump(mode="json")}

        def write(folder: Path) -> None:
            with open(folder / self._name, "a", encoding="utf-8", opener=open_private) as file:
                file.write(f"\n{json.dumps(entry)}")

        await self._state.use(write)

    async def remove(self) -> None:
        await self._state.use(lambda folder: (folder / self._name).unlink(missing_ok=True))
