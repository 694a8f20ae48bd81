"""Replacing known names in text, each by a made-up one of exactly the same shape.

"eda-cmp12" becomes, say, "kwo-tzr12". Equal length keeps tables and wrapped lines as they were.
Equal beginnings stay equal, so a name that a column cut short still fits the whole one. A host's
number stays, so that `kwo-tzr[12-15]` still means the same hosts.
"""

import ipaddress
import random
import re
import string
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate

from bwhy_tools.site.anonymous.secret_places import secret_places

_NUMBERS = r"(?:[0-9]+|\[[0-9][0-9,-]*\])+"
_TOKEN = re.compile(r"[A-Za-z]+|[0-9]+|.", re.S)
_TOKEN_OR_RANGE = re.compile(rf"[A-Za-z]+|(?P<numbers>{_NUMBERS})|.", re.S)
_START = re.compile(r"[A-Za-z]+|[0-9]+|[^\x00-\x7f]|\*")
_ANY_NUMBER = "0"
# LSF breaks a long line anywhere, and indents the rest by 21 blanks, or by 26 where it shows years.
_WRAP = re.compile(r"\r?\n(?: {26}| {21})")
_IPV4 = re.compile(
    r"(?<![\w.])(?<![Vv]ersion )[0-9]{1,3}(?:\.[0-9]{1,3}){3}(?!\w|\.[0-9])"
    r"|(?<=\bip-)[0-9]{1,3}(?:-[0-9]{1,3}){3}\b"
)
_HEX_ADDRESS = re.compile(r"(?<![\w:])[0-9a-fA-F]{2,4}(?::[0-9a-fA-F]{0,4}){2,7}(?![\w:])")
_MAC = re.compile(r"\w\w(?::\w\w){5}")
# By their length in UTF-8, since LSF counts columns in bytes.
_OTHER_LETTERS = {2: (0x430, 0x450), 3: (0x4E00, 0x9FA6), 4: (0x20000, 0x2A6D7)}
# A shorter name must stand quite alone, or it would be found inside every hexadecimal number.
_DISTINCT_LENGTH = 4

# By place in the text.
_Edits = dict[int, str]


@dataclass
class _Node:
    """A tree of names, by their tokens."""

    children: dict[str, "_Node"] = field(default_factory=dict)
    # Set where a name ends: the letters that were cut from the start of its first word.
    lost_start: str | None = None

    def add(self, tokens: Sequence[str], lost_start: str) -> None:
        node = self
        for token in tokens:
            node = node.children.setdefault(token, _Node())
        node.lost_start = lost_start


class Disguise:
    def __init__(self, key: str):
        """Whoever has the key can test guesses at the names, so it is never written down."""
        self._key = key
        self._exact = _Node()
        self._numbered = _Node()
        self._words: dict[str, str] = {}
        self._shuffles: dict[tuple[str, str], dict[str, str]] = {}

    def add_exact(self, name: str) -> None:
        """Replace this name with its digits, as suits a staff number."""
        self._exact.add(_TOKEN.findall(name), "")

    def add_numbered(self, name: str, lost_start: str = "") -> None:
        """Replace the letters of this name, and of all that differ from it only in numbers."""
        self._numbered.add(list(map(_label, _TOKEN_OR_RANGE.finditer(name))), lost_start)

    def hide(self, text: str, with_addresses: bool = True) -> str:
        edits = self._edits(text, with_addresses)
        if _WRAP.search(text):
            # A blank that stood at the break may have been stripped.
            for glue in (" ", ""):
                edits |= self._edits_across(text, _WRAP, glue, with_addresses)
        return _edited(text, edits)

    def hide_in_pattern(self, pattern: str) -> str:
        """For a regular expression, in which a name may be written as `\\bm\\.okafor`."""
        return "".join(
            part if at % 2 else _edited(part, self._edits_across(part, re.compile(r"\\"), "", True))
            for at, part in enumerate(re.split(r"(\\[A-Za-z])", pattern))
        )

    def _edits_across(
        self, text: str, breaks: re.Pattern[str], glue: str, with_addresses: bool
    ) -> _Edits:
        pieces = breaks.split(text)
        starts = [0, *(found.end() for found in breaks.finditer(text))]
        joined_starts = [0, *accumulate(len(piece) + len(glue) for piece in pieces)]
        edits = {}
        for place, letter in self._edits(glue.join(pieces), with_addresses).items():
            piece = bisect_right(joined_starts, place) - 1
            edits[starts[piece] + place - joined_starts[piece]] = letter
        return edits

    def _edits(self, text: str, with_addresses: bool) -> _Edits:
        edits: _Edits = {}
        for place, new in self._replacements(text, with_addresses):
            edits.update(enumerate(new, start=place))
        return edits

    def _replacements(self, text: str, with_addresses: bool) -> Iterator[tuple[int, str]]:
        for start in _START.finditer(text):
            if start[0] in self._numbered.children:
                tokens, lost = _longest(self._numbered, _TOKEN_OR_RANGE, text, start.start())
                for token in tokens:
                    if token[0].isalpha():
                        yield token.start(), self._word(lost + token[0])[len(lost) :]
                        lost = ""
            if start[0] in self._exact.children:
                for token in _longest(self._exact, _TOKEN, text, start.start())[0]:
                    if token[0].isalpha() or (token[0].isdigit() and len(token[0]) > 2):
                        yield token.start(), self._word(token[0])
        if with_addresses:
            yield from self._addresses(text)
        for place in secret_places(text):
            yield place, "X"

    def _word(self, word: str) -> str:
        if word not in self._words:
            self._words[word] = "".join(
                self._letter(word[:at].lower(), letter) for at, letter in enumerate(word)
            )
        return self._words[word]

    def _letter(self, before: str, letter: str) -> str:
        if not letter.isascii():
            first, end = _OTHER_LETTERS[len(letter.encode())]
            return chr(random.Random(self._key + letter).randrange(first, end))
        alphabet = string.digits if letter.isdigit() else string.ascii_lowercase
        new = self._swapped(before, letter.lower(), alphabet)
        return new.upper() if letter.isupper() else new

    def _swapped(self, before: str, item: str, choices: Sequence[str]) -> str:
        """Map the choices one to one, and none to itself, in another way after each `before`."""
        which = (before, choices[-1])
        if which not in self._shuffles:
            ring = random.Random(f"{self._key}{which}").sample(choices, len(choices))
            self._shuffles[which] = dict(zip(ring, [*ring[1:], ring[0]], strict=True))
        return self._shuffles[which].get(item, item)

    def _addresses(self, text: str) -> Iterator[tuple[int, str]]:
        for found in _HEX_ADDRESS.finditer(text):
            if _MAC.fullmatch(found[0]) or _is_telling(found[0]):
                digits = found[0].lower()
                for at, digit in enumerate(digits):
                    yield found.start() + at, self._swapped(digits[:at], digit, "123456789abcdef")
        for found in _IPV4.finditer(text):
            if _is_telling(address := found[0].replace("-", ".")):
                for octet in re.finditer("[0-9]+", address):
                    new = self._swapped(address[: octet.start()], octet[0], _OCTETS[len(octet[0])])
                    yield found.start() + octet.start(), new


# By length. 0, 127 and 255 have meanings of their own.
_OCTETS = {
    length: [str(each) for each in range(1, 255) if len(str(each)) == length and each != 127]
    for length in (1, 2, 3)
}


def _is_telling(text: str) -> bool:
    try:
        address = ipaddress.ip_address(text)
    except ValueError:
        return False
    is_a_mask = text.startswith("255.")
    return not (address.is_loopback or address.is_unspecified or is_a_mask or text[:4].isalpha())


def _label(token: re.Match[str]) -> str:
    return _ANY_NUMBER if token.lastgroup else token[0]


def _longest(
    node: _Node, tokens: re.Pattern[str], text: str, start: int
) -> tuple[list[re.Match[str]], str]:
    """Return the tokens of the longest name that starts here, and the letters that it has lost."""
    walked: list[re.Match[str]] = []
    count, lost = 0, ""
    for token in tokens.finditer(text, start):
        if (child := node.children.get(_label(token))) is None:
            break
        node = child
        walked.append(token)
        if node.lost_start is not None and _stands_out(text, start, token.end()):
            count, lost = len(walked), node.lost_start
    return walked[:count], lost


def _stands_out(text: str, start: int, end: int) -> bool:
    name, neighbours = text[start:end], text[max(0, start - 1) : start] + text[end : end + 1]
    is_distinct = sum(map(str.isalpha, name)) >= _DISTINCT_LENGTH or not name.isascii()
    return is_distinct or not re.search("[A-Za-z0-9]", neighbours)


def _edited(text: str, edits: _Edits) -> str:
    if not edits:
        return text
    letters = list(text)
    for place, letter in edits.items():
        letters[place] = letter
    return "".join(letters)


def unwrapped(text: str) -> str:
    return _WRAP.sub("", text)
