"""Turning a file's bytes into text, however its editor saved it."""

import codecs
import re
from contextlib import suppress

# UTF-32's mark starts with UTF-16's, so it comes first.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
)
_DECLARED = re.compile(rb"<meta[^>]{0,200}charset=[\"']?([\w-]+)", re.I)
SAMPLE_BYTES = 64_000


def decode(content: bytes, site_encoding: str | None = None) -> str | None:
    """None: it is not text."""
    for mark, encoding in _MARKS:
        if content.startswith(mark):
            return content.decode(encoding, errors="replace")
    if b"\0" in content[:1000].rstrip(b"\0"):
        return _as_unmarked_utf16(content)
    declared = _DECLARED.search(content[:2000])
    for named in ("utf-8", declared[1].decode() if declared else None, site_encoding):
        with suppress(UnicodeError, LookupError):
            if named:
                return content.decode(named)
    return content.decode(_guess(content[:SAMPLE_BYTES]), errors="replace")


def _as_unmarked_utf16(content: bytes) -> str | None:
    """Its ASCII characters put their NULs all on one side."""
    even, odd = content[:1000:2].count(0), content[1:1000:2].count(0)
    if min(even, odd) * 10 > max(even, odd) or max(even, odd) * 10 < len(content[:1000]):
        return None
    return content.decode("utf-16-be" if even > odd else "utf-16-le", errors="replace")


def _guess(sample: bytes) -> str:
    """Nearly any bytes are valid GB18030, so what counts is whether the characters are common."""
    if _share(sample, "utf-8", r"[^\ufffd]") >= 0.8:
        return "utf-8"
    common = sample.decode("gb18030", "replace").encode("gb2312", "ignore").decode("gb2312")
    if len(_not_ascii(common)) >= 0.9 * len(_not_ascii(sample.decode("gb18030", "replace"))):
        return "gb18030"
    # Western accents stand alone, and Chinese characters come in runs.
    for encoding in ("cp950", "gb18030"):
        if _share(sample, encoding, r"[\u3000-\u9fff\uff00-\uffef]{3,}") >= 0.8:
            return encoding
    return "cp1252"


def _not_ascii(text: str) -> str:
    return re.sub(r"[\x00-\x7f]+", "", text)


def _share(sample: bytes, encoding: str, pattern: str) -> float:
    """Of the characters beyond ASCII, how many fit the pattern."""
    text = sample.decode(encoding, errors="replace")
    fitting = _not_ascii("".join(re.findall(pattern, text)))
    return len(fitting) / max(1, len(_not_ascii(text)))
