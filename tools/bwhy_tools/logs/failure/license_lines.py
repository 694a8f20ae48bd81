"""Giving a log's lines about licenses their roles, which depend on how the matter ended."""

from ahocorasick_rs import AhoCorasick

from bwhy_tools.licenses.general_wording import Meaning
from bwhy_tools.licenses.messages import Messages
from bwhy_tools.logs.failure.catalogue import FailureCatalogue
from bwhy_tools.logs.failure.later_output import MESSAGE_LINES
from bwhy_tools.logs.failure.roles import LineRole
from bwhy_tools.logs.failure.rows import LogRow
from bwhy_tools.logs.license_trail import OF_COPYRIGHT, Trail, find_trail
from bwhy_tools.logs.lines import shape

_KINDS = {Meaning.UNUSABLE: "license-missing", Meaning.UNREACHABLE: "license-server"}
_CLUES = AhoCorasick(
    [
        "lic",
        "flex",
        "rlm",
        "seat",
        "feature",
        "enabled",
        "token",
        "queue",
        "users",
        "session",
        "许可",
        "授权",
    ]
)


class LicenseLines:
    def __init__(self, catalogue: FailureCatalogue, messages: Messages):
        self._kinds = catalogue.kinds
        self._messages = messages

    def meaning(self, words: str) -> Meaning | None:
        if not (self._messages.has_own or _CLUES.find_matches_as_indexes(words.lower())):
            return None
        statement = self._messages.read(words)
        return statement.meaning if statement and statement.meaning is not Meaning.BENIGN else None

    def mark(self, rows: list[LogRow]) -> Trail | None:
        """Only the log's last word on licenses counts: a checkout undoes the refusals before it."""
        said = [
            at
            for at, row in enumerate(rows)
            if row.role is not LineRole.AFTERMATH and self.meaning(row.text)
        ]
        if not said:
            return None
        last = said[-1]
        near = rows[max(0, last - 3 * MESSAGE_LINES) : last + MESSAGE_LINES]
        trail = find_trail([row.text for row in near], self._messages)
        message = [rows[at] for at in said if at >= last - MESSAGE_LINES]
        if trail is None or not trail.is_trouble:
            for row in (rows[at] for at in said if rows[at].role is not LineRole.CLEAN):
                row.is_excused = row.is_marked
                row.demote(LineRole.HARMLESS)
            return None
        if _has_got_it(trail, rows[last + 1 :], message):
            return None
        named = [row.kind for row in near if row.kind and row.kind.blame == "license"]
        kind = self._kinds[_KINDS.get(trail.meaning, "license-seats")]
        quoted = next((row for row in reversed(near) if row.text.strip() == trail.line), rows[last])
        quoted.role, quoted.kind = LineRole.FATAL, next(iter(named), kind)
        rows[last].role = rows[last].role if rows[last] is quoted else LineRole.ERROR
        return trail


def _has_got_it(trail: Trail, later: list[LogRow], message: list[LogRow]) -> bool:
    """A tool that waited may have got its seat without a word, and then ended or failed."""
    has_ended_well = any(row.role in (LineRole.CLEAN, LineRole.PASSED) for row in later)
    if has_ended_well and not any(row.is_marked for row in message):
        return not any(row.is_marked or row.role is LineRole.CONSEQUENCE for row in later)
    is_a_wait = trail.meaning is Meaning.WAITING and not any(row.is_marked for row in message)
    if is_a_wait and len({shape(row.text) for row in later}) > 2 * MESSAGE_LINES:
        return True
    errors = (row for row in later if row.is_marked)
    has_failed_otherwise = any(not (row.kind and row.kind.often_follows) for row in errors)
    is_no_refusal = all(OF_COPYRIGHT.search(row.text) for row in message)
    return (trail.will_ask_again and has_failed_otherwise) or is_no_refusal
