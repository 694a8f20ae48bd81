"""Recording the files that a reader of a replay would ask for."""

import re
from datetime import timedelta

from bwhy_tools.base.masking import mask_secrets
from bwhy_tools.checks.evidence import Evidence
from bwhy_tools.collect.job_files import JobFiles
from bwhy_tools.collect.reach import JobPlaces, Place, joined
from bwhy_tools.node.inspection import FilePart
from bwhy_tools.node.inspector.file_parts import Wanted
from bwhy_tools.site.recording import RecordedFile
from bwhy_tools.sources.cache import Sources
from bwhy_tools.sources.read_rule import Reach, ReadRule

MAX_FILES = 40
MAX_NAMES_TRIED = 60
# A script names another, which names its settings.
ROUNDS = 3
_FILE_NAME = re.compile(r"(?<![\w./-])[\w./-]{1,200}+")
_LIBRARY = re.compile(r"/(?:site-packages|dist-packages)/|^/(?:usr|lib|lib64|bin|sbin)/")


async def files_for_readers(
    sources: Sources, evidence: Evidence, encoding: str
) -> list[RecordedFile]:
    """Take those that the job's processes use, and those that these or its logs name."""
    job = evidence.job
    if evidence.survey:
        return []
    places = JobPlaces(evidence.looks[-1].look) if evidence.looks else None
    rule = ReadRule(sources.site, sources.settings, [job], places.reach if places else Reach())
    reader = JobFiles(sources, job, Wanted(is_verbatim=True, encoding=encoding))
    folders = [each.path for each in places.folders] if places else []
    folders = list(dict.fromkeys(filter(None, [job.working_folder, *folders])))
    listed = await reader.read_each([Place(None, folder) for folder in folders], rule)
    names = {entry.path for folder in listed for entry in folder.entries}
    wanted = [each for each in places.files if not _LIBRARY.search(each.path)] if places else []
    texts = [job.command or "", *(line for each in evidence.logs for line in each.lines)]
    passed_over = set(places.secret_files if places else ())
    parts: dict[str, FilePart] = {}
    for _ in range(ROUNDS):
        wanted += _named_in("\n".join(texts), folders, names)
        new = list({each.path: each for each in wanted if each.path not in passed_over}.values())
        new = new[:MAX_NAMES_TRIED]
        passed_over |= {each.path for each in new}
        found = [each for each in await reader.read_each(new, rule) if each.kind == "file"]
        parts |= {each.real: each for each in found}
        texts = list(map(_text, found))
    now = sources.site.now()
    return [
        RecordedFile(
            t=0,
            path=path,
            size=part.whole_size or part.size,
            mtime=now - timedelta(seconds=part.age or 0),
            tail=_text(part),
        )
        for path, part in list(parts.items())[:MAX_FILES]
    ]


def _text(part: FilePart) -> str:
    return mask_secrets("".join(f"{line}\n" for each in part.stretches for line in each.lines))


def _named_in(text: str, folders: list[str], names: set[str]) -> list[Place]:
    """`names` are those in the folders. A module is named without its ending."""
    stems = {
        name.rpartition(".")[0]: name for name in sorted(names) if name.endswith((".py", ".pm"))
    }
    found = []
    for word in dict.fromkeys(_FILE_NAME.findall(text)):
        word = stems.get(word, word.removeprefix("./").rstrip("."))
        if word.partition("/")[0] in names:
            found += [Place(None, joined(folder, word)) for folder in folders]
        elif word.startswith(tuple(f"{folder}/" for folder in folders)):
            found.append(Place(None, joined("/", word)))
    return found
