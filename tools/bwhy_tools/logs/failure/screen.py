"""Finding the lines of a long text that have a word of trouble, without reading each one."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice

WORDS = (
    *(b"error", b"fatal", b"fail", b"exception", b"traceback", b"panic", b"assert", b"***", b"*e,"),
    *(b"*f,", b"fault", b"killed", b"abort", b"memory", b"no space", b"quota", b"not found"),
    *(b"no such", b"denied", b"stale", b"undefined", b"licen", b"cannot", b"too many", b"passed"),
    b"not ok",
    *(word.encode() for word in ("错误", "失败", "未找到")),
)
MAX_SHAPES = 100_000
# Of one word, in one text.
MAX_HITS = 32
# With more shapes than this that are not known to be plain, a search for each word is quicker.
MAX_NEW_SHAPES = 200
_FIGURES = b"0123456789abcdefABCDEF"


def without_figures(text: bytes) -> bytes:
    """Lines that differ only in times, counts, addresses and data have the same shape."""
    return text.translate(None, _FIGURES)


def has_a_word(line: bytes) -> bool:
    lowered = line.lower()
    return any(word in lowered for word in WORDS)


class Screen:
    """A log repeats a few shapes of line, and so do its siblings. Each is looked at once."""

    def __init__(self) -> None:
        self._plain: set[bytes] = set()
        self._worded: set[bytes] = set()

    def suspects(self, text: bytes, lines: list[bytes], words: tuple[bytes, ...]) -> list[int]:
        """Number the first line of each suspect shape. A varied text is searched for `words`."""
        shapes = without_figures(text).split(b"\n")[: len(lines)]
        unknown = set(shapes) - self._plain
        first = _first_positions(shapes, unknown)
        for shape in islice(unknown - self._worded, MAX_NEW_SHAPES):
            known = self._worded if has_a_word(lines[first[shape]]) else self._plain
            if len(known) < MAX_SHAPES:
                known.add(shape)
        if len(unknown) > MAX_NEW_SHAPES:
            return sorted(set(_hits(text.lower(), words, shapes)))
        return sorted(first[shape] for shape in unknown - self._plain)


def _first_positions(shapes: list[bytes], wanted: set[bytes]) -> dict[bytes, int]:
    if len(wanted) < 8:
        return {shape: shapes.index(shape) for shape in wanted}
    return dict(zip(reversed(shapes), reversed(range(len(shapes))), strict=True))


def _hits(lowered: bytes, words: tuple[bytes, ...], shapes: list[bytes]) -> Iterator[int]:
    common = []
    for word in words:
        at, number = 0, 0
        for _ in range(MAX_HITS):
            if (found := lowered.find(word, at)) < 0:
                break
            number += lowered.count(b"\n", at, found)
            at = found + 1
            yield number
        else:
            common.append(word)
    if common:
        yield from _rare_lines(lowered.split(b"\n"), common, shapes)


def _rare_lines(lines: list[bytes], words: list[bytes], shapes: list[bytes]) -> Iterator[int]:
    """Where every line says "errors=0", the one that matters is among those of a rare shape."""
    counts = Counter(shapes)
    first = _first_positions(shapes, set(counts))
    rarest_first = [first[shape] for shape, _ in reversed(counts.most_common())]
    for word in words:
        yield from islice((number for number in rarest_first if word in lines[number]), MAX_HITS)
