"""Finding the names in a recording, by the places in which commands and objects give them.

This reads more loosely than the schedulers' parsers do. They take what a diagnosis needs, and
here every field counts, also in output that no diagnosis reads.
"""

import re
from collections.abc import Sequence
from typing import Any, Literal

from bwhy_tools.base.json_data import strings_in
from bwhy_tools.facts.job import PROBE_NAME
from bwhy_tools.site.anonymous.disguise import unwrapped
from bwhy_tools.site.anonymous.ordinary import NOT_A_NAME

# A label is the name of a job, a project, an account, a queue, a namespace or a cluster.
Kind = Literal["user", "host", "label", "path"]

# What a field holds, by its name in lower case with only the letters.
_FIELDS: dict[Kind, str] = {
    "user": r"(?:mail|allow|deny|share)?(?:user|group)(?:s|name|id|group)?|owner|holders"
    r"|administrators?|usershares",
    "host": r"(?:exec|from|first|batch|slurmctld|specified|submittedfrom"
    r"|\w{0,30}storage|lsfserver)?"
    r"host(?:s|name)?|(?:req|exc|alloc|sched)?node(?:s|list|name|addr|hostname)|peers?"
    r"|controlmachine|lsfmasterlist|location|startedon|dispatchedto|processors|\w{0,30}onhosts",
    "label": r"(?:job|proj|cluster|reservation)name|(?:license)?projects?|namespace|jobgroup"
    r"|(?:allow|deny|parent|def)?accounts?|wckey|clusters?|reservation|rsvid"
    r"|queue(?:name)?|partition(?:name)?",
    "path": r"(?:execution|specified|exec|sub)?cwd|workdir|workingdir|folders?|mount|\w{0,30}home",
}
_FIELD_KINDS = {kind: re.compile(pattern) for kind, pattern in _FIELDS.items()}
# User <ada>    Started on <a> <b>    Specified Hosts <a>, <b>
_BRACKETED = re.compile(r"((?:[A-Za-z()]{1,20} ){1,4})((?:<[^<>\n]*>,? ?)+)")
# UserName=ada(1001)    ClusterName   = hpc    USERS: ada bo/    "USER": "ada"
_ASSIGNED = re.compile(r'(?<![\w-])(?:--)?([A-Za-z_]{4,30})(?:\[\d\])?(?:=| += )("[^"\n]*"|\S+)')
_LISTED = re.compile(r"^ *([A-Z_]{4,20})(?:: +|  (?=\S+$))(.+)", re.M)
_QUOTED = re.compile(r'"(\w{4,20})" ?: ?"([^"\n]*)"')
# 16   bob   RUN  normal  login01   cmp001:cmp001 cosim run[2]  Dec 26 00:42
_JOB_ROW = re.compile(
    r"^ ?\d[\d\[\]]* +(\S+) +([A-Z]+) +(\S+) +(\S+)( .*) [A-Z][a-z]{2} +\d\d? \d\d:\d\d", re.M
)
_MARK = re.compile(r"\|[0-9a-f]{6}\|")
_HOST = r"[A-Za-z][\w.-]*"
# Each pattern with what its groups hold.
_SENTENCES: Sequence[tuple[str, Sequence[Kind]]] = [
    (r"My cluster name is (\S+)", ["label"]),
    (rf"(?:My master name is|<<Starting on|status \(on) ({_HOST})", ["host"]),
    (rf"status on ({_HOST})(?: \(port|, up )", ["host"]),
    (rf"^ *({_HOST}): license server (?:UP|DOWN)", ["host"]),
    (rf"License file\(s\) on ({_HOST})", ["host"]),
    (rf"^(?:SERVER|HOST) ({_HOST}) \w+ \d+", ["host"]),
    (rf"(?<![\w.])\d{{2,5}}@({_HOST})", ["host"]),
    (rf"\(({_HOST})/\d+ \d+\)", ["host"]),
    (rf"^ +\S+ v\S+: (\S+)@({_HOST}) \d+/\d+ at ", ["user", "host"]),
    (r"RESERVATIONs? for (?:USER|GROUP|PROJECT) (\S+)", ["user"]),
    (r"RESERVATIONs? for HOST(?:_GROUP)? (\S+)", ["host"]),
    (r"(?<![\w.+-])([\w.+-]{1,64})@([\w-]+(?:\.[\w-]+)*\.[A-Za-z]{2,})\b", ["user", "host"]),
    (r"/(?:home|users?)/([^\W\d][\w.-]*)", ["path"]),
    (rf"\b(?:https?|ftp|tcp|ssh|redis|postgres\w*)://(?:[^\s/@]+@)?({_HOST})", ["host"]),
    (rf"^({_HOST}):/\S* +\d+ +\d+ ", ["host"]),  # a file server, in df
    (r"<([^<>\n]{1,200})> in cluster <([^<>\n]+)>", ["label", "label"]),
]
# In a license server's options file: a group with its members, or a rule with whom it names.
_WHOM = re.compile(
    r"^(?:(?:MAX|RESERVE|INCLUDE|EXCLUDE).{0,200}? )?"
    r"((?:USER_|HOST_)?GROUP|USER|PROJECT|HOST|DISPLAY) (?!ALL_(?:USERS|GROUPS)$)(.+)",
    re.MULTILINE | re.IGNORECASE,
)
# "frank ws-061 /dev/pts/3 (v2023.03) (lic01/27000 3402), start ..."
_SEAT = re.compile(r"^ +(\S.*?) \(v[^()]*\) \([^()/]+/\d+ \d+\)", re.M)
_DOMAIN = re.compile(
    r"(?<![\w.-])(?:[a-z0-9][a-z0-9-]*\.)+(?:com|net|org|edu|gov|cn|internal|local|lan|corp)"
    r"(?![\w-]|\.\w)"
)
# They name labels, resources and images that a diagnosis knows.
_PUBLIC = re.compile(r"(?:.*\.)?(?:nvidia\.com|amd\.com|java\.net|cluster\.local)")
_PATH = re.compile(r"(?:(?<![\w/.)}\]*-])|(?<=\$HOME))(?:/[\w.+@%=~-]+)+/?")
_SYSTEM_PATH = re.compile(r"/(?:dev|proc|sys|etc|bin|sbin|lib\d*|run|usr(?!/local)|apis?)(?:/|$)")
# What lies below these is laid out by a program, and not named by a person.
_INSTALLED = re.compile(r"s?bin|lib(?:32|64|exec)?|etc|spool|include|(?:site|dist)-packages")
_EXTENSION = re.compile(r"\.[a-z]\w{0,4}$")
# "slurm-%j" and "slurm-4711" must come to the same name.
_FILLED_IN = re.compile(r"[._-]?%\d*[A-Za-z]|(?:[._-]\d{1,20}){1,20}$")
_SCHEDULERS_OWN = re.compile(
    r"(?:volcano|koord|koordinator|kube)(?:[.-](?:sched|system|admis|control)|$)"
)
_GANG_KEYS = re.compile(r"job-name$|koordinator\.sh/name$|pod-group")


class Names:
    def __init__(self) -> None:
        self.found: dict[Kind, set[str]] = {kind: set() for kind in _FIELDS}

    def add(self, kind: Kind, value: str) -> None:
        """Take a field's value, which may list several."""
        if kind == "path":
            self._add_path(value)
        elif kind == "label":
            self._add_label(re.sub(r"\((?:\d+|null)\)$", "", value.strip()))
        else:
            # "4*a:b", "a[1-3,7],b", "ada(1001)", "[ada, 10]", "group/", "a+2"
            for name in re.findall(r"[\w][\w.@$-]*(?:\[[\d,-]+\][\w.-]*)*", value):
                is_a_count = not re.search(r"[^\W\d]", name) and (kind == "host" or len(name) < 6)
                if not is_a_count and len(name) > 1 and not NOT_A_NAME.fullmatch(name):
                    self.found[kind].add(name.rstrip("."))

    def _add_label(self, name: str) -> None:
        if name == PROBE_NAME or _SCHEDULERS_OWN.match(name) or NOT_A_NAME.fullmatch(name):
            return
        # With no name of its own, an LSF job is named by its command. Its paths are found as such.
        if not re.search(r" -|^\.?/| [<>|/]|;", name):
            name = re.sub(r"\[[\d,:-]+\](?:%\d+)?$|\.(?:\w*sh|py|sbatch|slurm)$", "", name)
            self.found["label"].update(filter(None, re.split("[,/]", name.strip('"*'))))

    def _add_path(self, path: str) -> None:
        if _SYSTEM_PATH.match(path):
            return
        for part in path.split("/"):
            if _INSTALLED.fullmatch(part):
                return
            if not part.startswith((".", "$")) and not _SCHEDULERS_OWN.match(part):
                names = _FILLED_IN.split(_EXTENSION.sub("", part))
                self.found["path"].update(filter(None, names))

    def _add_field(self, field: str, value: str) -> None:
        if kind := _kind_of(field):
            self.add(kind, "" if value == "N/A" else value)

    def read_text(self, text: str) -> None:
        """Find what shows by its form alone, as in a log."""
        for pattern, kinds in _SENTENCES:
            for found in re.finditer(pattern, text, re.M):
                for kind, value in zip(kinds, found.groups(), strict=True):
                    self.add(kind, "" if _PUBLIC.fullmatch(value) else value)
        for domain in _DOMAIN.findall(text):
            self.add("host", "" if _PUBLIC.fullmatch(domain) else domain)
        for path in set(_PATH.findall(text)):
            self.add("path", path.rstrip("."))

    def read_report(self, text: str) -> None:
        """Find the fields of LSF's long format, which it also writes into a job's output file."""
        for words, values in _BRACKETED.findall(text):
            endings = (" ".join(words.split()[-count:]) for count in (4, 3, 2, 1))
            if kind := next(filter(None, map(_kind_of, endings)), None):
                for value in re.findall("<([^<>]*)>", values):
                    self.add(kind, value)

    def read_settings(self, text: str) -> None:
        for field, value in _ASSIGNED.findall(text):
            self._add_field(field, value)

    def read_license_options(self, text: str) -> None:
        for kind, names in _WHOM.findall(text):
            self.add("host" if kind.upper().startswith(("HOST", "DISPLAY")) else "user", names)

    def read_answer(self, argv: Sequence[str], printed: str) -> None:
        """Find the fields in what a scheduler or a license server printed."""
        text = unwrapped(printed) if re.search(r"Job (?:Id )?<\d[\d\[\]]*>,", printed) else printed
        self.read_text(text)
        self.read_report(text)
        if argv[0] in ("squeue", "sacct", "sinfo", "sstat"):
            self._read_cells(argv, text)
            return
        if argv[0] == "scontrol":
            self.read_settings(text)
        for field, value in [*_LISTED.findall(text), *_QUOTED.findall(text)]:
            self._add_field(field, value)
        for user, state, queue, origin, rest in _JOB_ROW.findall(text):
            hosts, _, name = rest.strip().partition(" ")
            if hosts != "-" and (state in ("PEND", "PSUSP") or rest.startswith(" " * 13)):
                hosts, name = "", rest
            self.add("user", user)
            self.add("label", queue)
            self.add("host", f"{origin} {hosts}")
            if not name.strip().startswith("*"):
                self.add("label", name)
        for seat in _SEAT.findall(text):
            self._read_seat(seat.split())
        self._read_tables(text)

    def _read_seat(self, words: list[str]) -> None:
        """A user's name may be several words, as on Windows. The host and a display follow."""
        count = 1
        while count < len(words) - 2 and words[count].istitle() and words[count].isalpha():
            count += 1
        self.add("user", " ".join(words[:count]))
        self.add("host", " ".join(word for word in words[count : count + 2] if "/" not in word))

    def _read_cells(self, argv: Sequence[str], text: str) -> None:
        """Read one of Slurm's tables, whose columns the command names."""
        layout = next((word for word in argv if word.lower().startswith("--format=")), "")[9:]
        if "%" in layout:
            columns = ["nodes" if each in ("%N", "%x") else "" for each in layout.split("|")]
        else:
            columns = [re.sub("^Name$", "JobName", c.split(":")[0]) for c in layout.split(",")]
        if mark := _MARK.search(" ".join(argv)):
            cells = text.split(mark[0])
            rows = [cells[at : at + len(columns)] for at in range(0, len(cells), len(columns))]
        else:
            rows = [line.split("|") for line in text.splitlines()]
        for row in rows:
            is_a_step = "." in row[0] and argv[0] == "sacct"  # it is named by its program
            for column, cell in zip(columns, row, strict=False):
                if not (is_a_step and column == "JobName"):
                    self._add_field(column, cell)

    def _read_tables(self, text: str) -> None:
        """Read LSF's tables by their headings. Only a full row shows which cell is which."""
        columns: list[str] = []
        for line in text.splitlines():
            cells = line.split()
            if re.fullmatch(r" *[A-Z][A-Z_/]{3,}(?: +[A-Za-z][\w/]*)+ *", line):
                columns = cells
            elif not cells:
                columns = []
            elif columns[:1] == ["GROUP_NAME"]:
                self.add("host" if "HOSTS" in columns else "user", line)
            elif columns[-1:] == ["LOCATION"]:
                self.add("host", " ".join(cells[len(columns) - 1 :]))
            elif columns[:1] != ["JOBID"] or cells[0][0].isdigit():  # and not a pending reason
                known = columns if len(cells) == len(columns) else columns[:1]
                for column, cell in zip(known, cells, strict=False):
                    if not cell.startswith("*"):
                        self._add_field(column, cell)

    def read_arguments(self, argv: Sequence[str]) -> None:
        options: dict[str, Kind] = {"-u": "user", "-m": "host"}
        for before, word in zip(["", *argv], argv, strict=False):
            if before in options:
                self.add(options[before], word)
            self.read_settings(word)
            self.read_text(word)

    def read_data(self, data: Any) -> None:
        """Find the names in JSON, by its keys."""
        for key, value in strings_in(data):
            self.read_text(value)
            self._add_field(key, value)

    def read_inspection(self, inspection: Any) -> None:
        self.read_data(inspection)
        if isinstance(inspection, dict):
            for mount in inspection.get("nfs", ()):
                server, _, export = mount.get("source", "").partition(":/")
                self.add("host", server)
                self.add("path", f"/{export}")
            for gap in inspection.get("gaps", ()):
                self.add("user", gap["source"] if gap["reason"] == "group" else "")

    def read_object(self, document: dict[str, Any]) -> None:
        """Find the names of a Kubernetes object, unless it is part of a scheduler."""
        self.read_data(document)
        metadata = document.get("metadata")
        name = str(metadata.get("name", "")) if isinstance(metadata, dict) else ""
        if _SCHEDULERS_OWN.match(name):
            return
        fields = list(strings_in(document))
        gangs = [value for key, value in fields if _GANG_KEYS.search(key)]
        if document.get("kind") == "Node":
            self.add("host", name)
        elif document.get("kind") in ("Job", "Pod", "PodGroup", "Namespace", "ElasticQuota"):
            # A pod is named after its job and its task, and a group after its job and a uid.
            own = re.sub(r"-[0-9a-f]{8}-[0-9a-f-]{27}$", "", name)
            gangs += [] if any(map(own.startswith, gangs)) else [own]
        for gang in gangs:
            self.add("label", gang)
        for key, value in fields:
            if key == "image" and "/" in value:
                self._add_path(re.split("[:@]", value.partition("/")[2])[0])
            elif key in ("claimName", "secretName", "serviceAccountName"):
                self.add("label", value)
            elif key.endswith("koordinator.sh/groups"):
                for group in re.findall('"([^"]+)"', value):
                    self.add("label", group)


def _kind_of(field: str) -> Kind | None:
    letters = re.sub("[^a-z]", "", field.lower())
    return next((kind for kind, form in _FIELD_KINDS.items() if form.fullmatch(letters)), None)
