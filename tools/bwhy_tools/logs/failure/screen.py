"""Finding the lines of a long text that have a word of trouble, without reading each one."""

from collections import Counter
from collections.abc import Iterator
from itertools import accumulate, islice

from ahocorasick_rs import BytesAhoCorasick, MatchKind

# Each bundled kind's lines have one. Up to 64 are searched for in one quick pass,
# which takes several times as long if one of them is shorter than four bytes.
WORDS = (
    *(b"error", b"fatal", b"fail", b"exception", b"traceback", b"panic", b"assert", b" ***"),
    *(b" *e,", b" *f,", b"fault", b"killed", b"abort", b"memory", b"no space", b"quota"),
    *(b"not found", b"no such", b"denied", b"stale", b"undefined", b"licen", b"cannot"),
    *(b"too many", b"passed", b"not ok", b"unavailable", b"terminat", b"exceed", b"timeout"),
    *(b"not enough", b"could not", b"illegal", b"double free", b"too small", b" nan", b"lost comm"),
    *(b"launched", b"cancelled", b"mismatch", b"invalid", b"interrupt", b"received sig"),
    *(b"submitted", b"clude list", b"*** ", b"sigsegv", b"sigabrt", b"sigbus", b"caught sig"),
    *(b"corrupt", b"crash", b"wrong", b"incorrect", b"core dump", b"running test", b"seed"),
    *(word.encode() for word in ("错误", "出错", "失败", "未找到")),
)
# By themselves, these make no line an error.
_NEUTRAL = (b"licen", b"passed", b"running test", b"seed")
MAX_SHAPES = 100_000
# Of one word, in one text.
MAX_HITS = 32
SAMPLE_BYTES, SHORT_BYTES, MAX_SPARSE_HITS = 8192, 2**17, 200
# With more shapes than this that are not known to be plain, a search for each word is quicker.
MAX_NEW_SHAPES = 200
_FINDER = BytesAhoCorasick(WORDS, MatchKind.LeftmostFirst)
_FIGURES = b"0123456789abcdefABCDEF"


def without_figures(text: bytes) -> bytes:
    """Lines that differ only in times, counts, addresses and data have the same shape."""
    return text.translate(None, _FIGURES)


def has_a_word(line: bytes) -> bool:
    return bool(places_of_words(line))


def may_be_an_error(line: bytes) -> bool:
    found = _FINDER.find_matches_as_indexes(line.lower())
    return any(WORDS[word] not in _NEUTRAL for word, _, _ in found)


def places_of_words(text: bytes) -> list[int]:
    return [start for _, start, _ in _FINDER.find_matches_as_indexes(text.lower())]


class Screen:
    """A log repeats a few shapes of line, and so do its siblings. Each is looked at once."""

    def __init__(self) -> None:
        self._plain: set[bytes] = set()
        self._worded: set[bytes] = set()

    def suspects(self, text: bytes) -> list[int]:
        """Give the starts of the lines that have a word. Of many, the first of each shape."""
        is_sparse = (
            len(text) <= SHORT_BYTES or len(places_of_words(text[:SAMPLE_BYTES])) <= MAX_HITS
        )
        if is_sparse and len(places := places_of_words(text)) <= MAX_SPARSE_HITS:
            return _line_starts(text, places)
        shapes = without_figures(text).split(b"\n")[:-1]
        unknown = set(shapes) - self._plain
        first = _first_positions(shapes, unknown)
        # Where every line is alike, only the first few need be split off.
        lines = text.split(b"\n", max(first.values(), default=0) + 1)
        for shape in islice(unknown - self._worded, MAX_NEW_SHAPES):
            known = self._worded if has_a_word(lines[first[shape]]) else self._plain
            if len(known) < MAX_SHAPES:
                known.add(shape)
        if len(unknown) <= MAX_NEW_SHAPES:
            return _starts_of(lines, [first[shape] for shape in unknown - self._plain])
        places, common = _hits(text.lower())
        lines = text.lower().split(b"\n")
        rare = list(_rare_lines(lines, common, shapes)) if common else []
        return _line_starts(text, places) + _starts_of(lines, rare)


def _first_positions(shapes: list[bytes], wanted: set[bytes]) -> dict[bytes, int]:
    if len(wanted) < 8:
        return {shape: shapes.index(shape) for shape in wanted}
    return dict(zip(reversed(shapes), reversed(range(len(shapes))), strict=True))


def lines_with(clues: frozenset[bytes], text: bytes) -> list[int]:
    """Give the starts of the lines that have one of these words, which are in lower case."""
    lowered = text.lower() if clues else b""
    present = [clue for clue in clues if clue in lowered]
    lines = lowered.split(b"\n")[:-1] if present else []
    numbers = {at for clue in present for at, line in enumerate(lines) if clue in line}
    return _starts_of(lines, list(numbers))


def _starts_of(lines: list[bytes], numbers: list[int]) -> list[int]:
    lengths = [0, *accumulate(map(len, islice(lines, max(numbers, default=0))))]
    return [lengths[number] + number for number in numbers]


def _line_starts(text: bytes, places: list[int]) -> list[int]:
    return [text.rfind(b"\n", 0, place) + 1 for place in places]


def _hits(lowered: bytes) -> tuple[list[int], list[bytes]]:
    """Give the first places of each word, and the words that have more."""
    counts, places = [0] * len(WORDS), []
    for word, start, _ in _FINDER.find_matches_as_indexes(lowered):
        counts[word] += 1
        if counts[word] <= MAX_HITS:
            places.append(start)
    return places, [word for word, count in zip(WORDS, counts, strict=True) if count > MAX_HITS]


def _rare_lines(lines: list[bytes], words: list[bytes], shapes: list[bytes]) -> Iterator[int]:
    """Where every line says "errors=0", the one that matters is among those of a rare shape."""
    counts = Counter(shapes)
    first = _first_positions(shapes, set(counts))
    rarest_first = [first[shape] for shape, _ in reversed(counts.most_common())]
    for word in words:
        yield from islice((number for number in rarest_first if word in lines[number]), MAX_HITS)
