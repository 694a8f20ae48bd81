"""A copy of a recording in which every name that was found is replaced."""

import json
import re
from collections.abc import Callable
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

from bwhy_tools.base.json_data import strings_in
from bwhy_tools.base.masking import mask_arguments, mask_values
from bwhy_tools.site.anonymous.disguise import Disguise, unwrapped
from bwhy_tools.site.anonymous.names import Kind, Names
from bwhy_tools.site.anonymous.ordinary import is_ordinary
from bwhy_tools.site.recording import RecordedCommand, Recording

# What the inspector prints: a marker, and JSON on the same line.
_INSPECTION = re.compile(r"^(BWHY-INSPECTION )(\{.*\})", re.M)
_ENCODED_PATH = re.compile(r"(?:folder|log)=.*%")
# Their output is the job's own, in which a heading or a field's name means nothing.
_PRINT_LOGS = ("bpeek", "tail", "cat", "grep", "head")
# The narrowest columns: LSF's for a user, and the kernel's for a process's name.
_CUT_AT: dict[Kind, int] = {"user": 7, "host": 7, "label": 15, "path": 15}
_JOB_NAME_COLUMN = 10
_MAX_CUT = 64


class Anonymous(NamedTuple):
    recording: Recording
    truth: Any
    replaced: int
    kept: list[str]  # names that are ordinary words


def anonymous(recording: Recording, truth: Any, key: str) -> Anonymous:
    names = _names_in(recording, truth)
    # In a list or a table, what gives a secret away is another string than the one that holds it.
    tables = {"env": recording.env, "objects": recording.objects}
    recording = recording.model_copy(update=mask_values(tables))
    disguise, replaced, kept = Disguise(key), set(), set()
    for kind, found in names.found.items():
        for name in sorted(found):
            if kind in ("label", "path") and is_ordinary(name):
                kept.add(name)
            else:
                replaced.add(name)
                _teach(disguise, kind, name)

    plain = recording.model_dump(mode="json", exclude={"commands"})
    hidden = {
        field: value if field == "recorded_at" else _mapped(value, disguise.hide)
        for field, value in plain.items()
    }
    # In these, four numbers with dots are a version.
    hidden["source"] = disguise.hide(recording.source, with_addresses=False)
    hidden["commands"] = [_command(each, disguise) for each in recording.commands]
    if "/" not in recording.job:
        hidden["job"] = recording.job
    kept_words = sorted(name for name in kept - replaced if sum(map(str.isalpha, name)) > 1)
    return Anonymous(
        Recording.model_validate(hidden), _truth(truth, disguise), len(replaced), kept_words
    )


def _names_in(recording: Recording, truth: Any) -> Names:
    names = Names()
    names.add("user", recording.user)
    names.add("host", recording.host or "")
    if recording.objects:
        names.add("label", recording.job.partition("/")[2])
    for command in recording.commands:
        names.read_arguments(list(map(_decoded, command.argv)))
        for _, found in _INSPECTION.findall(command.stdout):
            names.read_inspection(_json_or_text(found))
        printed = _INSPECTION.sub("", command.stdout)
        if command.argv[0] in _PRINT_LOGS:
            names.read_text(printed)
        else:
            names.read_answer(command.argv, printed)
        names.read_text(command.stderr)
    for document in recording.objects:
        names.read_object(document)
    for path in recording.cut_folders:
        names.add("path", path)
    for file in recording.files:
        names.add("path", file.path)
        if file.path.endswith("/lsf.conf"):
            names.read_settings(file.tail)
    rest = recording.model_dump(mode="json", exclude={"commands", "objects"})
    names.read_data([rest, truth, [*recording.digests, *recording.links, *recording.history]])
    for _, text in strings_in([rest["files"], rest["digests"]]):
        if "was submitted from host" in text:
            names.read_report(unwrapped(text))
    for _, text in strings_in(recording.history.get("license options")):
        names.read_license_options(text)
    for server in strings_in([recording.settings.get(f"{k}_servers") for k in ("license", "rlm")]):
        names.add("host", server[1].rpartition("@")[2])
    return names


def _teach(disguise: Disguise, kind: Kind, name: str) -> None:
    """Give it every form in which this name may be printed."""
    # A match starts at a letter, and only a user's digits are replaced.
    name = re.sub(r"^[\W_]+" if kind == "user" else r"^[\W\d_]+", "", name)
    add = disguise.add_exact if kind == "user" else disguise.add_numbered
    forms = {name}
    if kind == "host":
        short, *domain = name.split(".")
        parts = [short, *(".".join(domain[at:]) for at in range(len(domain) - 1))]
        forms.update(part for part in parts if not is_ordinary(part) or re.search(r"\d", part))
    if kind in ("user", "host") and not is_ordinary(name):
        forms |= {case(form) for form in forms for case in (str.lower, str.upper, str.title)}
    starts = (name[:length] for length in range(_CUT_AT[kind], min(len(name), _MAX_CUT)))
    forms.update(start for start in starts if not is_ordinary(start.rstrip("-_.")))
    for form in forms:
        add(form)
    if kind == "label":
        # bjobs shows the end of a long name: "*_unit syn".
        for at in range(max(1, len(name) - _JOB_NAME_COLUMN), len(name)):
            lost = re.search("(?<![A-Za-z])[A-Za-z]*+$", name[:at]) if name[at].isalpha() else None
            disguise.add_numbered(f"*{name[at:]}", lost[0] if lost and name[at].isascii() else "")
    if not name.isascii():
        # A cut or a wrap in the middle of a character leaves U+FFFD.
        for at in range(1, len(name)):
            add(f"{name[:at]}\ufffd")
            add(f"\ufffd{name[at:]}")


def _command(command: RecordedCommand, disguise: Disguise) -> RecordedCommand:
    def hide(text: str) -> str:
        return disguise.hide(text, with_addresses=command.argv[0] != "lsid")

    def argument(word: str) -> str:
        plain = _decoded(word)
        return hide(word) if plain == word else quote(hide(plain), safe="/=").replace("~", "%7E")

    # The inspector's JSON is taken apart, since a name in it may follow "\n" or be escaped.
    parts = _INSPECTION.split(command.stdout)
    parts[::3] = map(hide, parts[::3])
    parts[2::3] = [
        json.dumps(_mapped(_json_or_text(each), hide), separators=(",", ":"))
        for each in parts[2::3]
    ]
    program, *arguments = mask_arguments(command.argv)
    argv = [hide(program) if "/" in program else program, *map(argument, arguments)]
    changes = {"argv": argv, "stdout": "".join(parts), "stderr": hide(command.stderr)}
    return command.model_copy(update=changes)


def _truth(truth: Any, disguise: Disguise) -> Any:
    if not isinstance(truth, dict):
        return None
    return {
        field: value
        if field == "cause"
        else _mapped(value, disguise.hide_in_pattern if "must_" in field else disguise.hide)
        for field, value in truth.items()
    }


def _mapped(data: Any, hide: Callable[[str], str]) -> Any:
    """A key that is one word is a field's name. Others, such as paths, are data."""
    if isinstance(data, dict):
        return {
            key if key.isidentifier() else hide(key): _mapped(value, hide)
            for key, value in data.items()
        }
    if isinstance(data, list):
        return [_mapped(item, hide) for item in data]
    return hide(data) if isinstance(data, str) else data


def _decoded(word: str) -> str:
    return unquote(word) if _ENCODED_PATH.match(word) else word


def _json_or_text(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return text
