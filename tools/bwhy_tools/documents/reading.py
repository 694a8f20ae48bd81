"""From one file to its passages, or to the reason why it has none."""

import os
from collections.abc import Callable
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Literal, NamedTuple

from bwhy_tools.base.masking import PRIVATE_KEY
from bwhy_tools.base.regular_files import open_regular, real_path_of
from bwhy_tools.base.wording import printable
from bwhy_tools.documents.files import HTML, MARKDOWN, MAX_FILE_MB, PDF, SUFFIXES, stamp_of
from bwhy_tools.documents.html_pages import read_html
from bwhy_tools.documents.page import Page, Piece, pieces_of
from bwhy_tools.documents.text_pages import read_markdown, read_plain

_USUAL = ("utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "gb18030", "cp950")
# Each has a text under `documents.skipped`.
Skipped = Literal["too_large", "unreadable", "no_text", "secret", "needs_pdf"]


class Document(NamedTuple):
    stamp: str  # of the file that was opened, which may no longer be the one that was listed
    pieces: list[Piece]
    skipped: Skipped | None = None


def read_document(
    path: str, stamp: str, is_secret: Callable[[str, str], bool], encoding: str | None
) -> Document:
    real = os.path.realpath(path)
    # A link called notes.md must not make a document of just any file.
    if is_secret(path, real) or not real.lower().endswith(SUFFIXES):
        return Document(stamp, [], "secret")
    try:
        with open_regular(real) as file:
            status = os.fstat(file.fileno())
            # A link may have taken the place of the file, or of a folder above it.
            if real_path_of(file, real) != real:
                return Document(stamp, [], "unreadable")
            if status.st_size > MAX_FILE_MB * 2**20:
                return Document(stamp, [], "too_large")
            content = file.read(status.st_size)
    except OSError:
        return Document(stamp, [], "unreadable")
    page = _as_page(real.lower(), content, encoding)
    if isinstance(page, str):
        return Document(stamp, [], page)
    if any(PRIVATE_KEY in text for section in page.sections for text in section.paragraphs):
        return Document(stamp, [], "secret")
    return Document(stamp_of(status), list(pieces_of(page, Path(path).stem)))


def decode(content: bytes, site_encoding: str | None = None) -> str | None:
    """None: it is no text, or in no encoding that we know."""
    with suppress(UnicodeError):
        if b"\0" not in content:
            return content.decode("utf-8-sig")
    from charset_normalizer import from_bytes, utils

    # Left to choose among all, it takes a short Chinese page for Korean. Left to take small
    # samples, it misses a line of Chinese, and takes a Markdown table for garbage.
    named = utils.any_specified_encoding(content) or site_encoding or "cp1252"
    found = from_bytes(
        content,
        cp_isolation=[named, *_USUAL],
        chunk_size=2**16,
        threshold=0.5,
        language_threshold=1,
    )
    return str(found.best()) if found else None


def _as_page(name: str, content: bytes, encoding: str | None) -> Page | Skipped:
    if name.endswith(PDF):
        if not find_spec("pypdf"):
            return "needs_pdf"
        from bwhy_tools.documents.pdf_pages import read_pdf

        page = read_pdf(content)
        return page if page and any(each.paragraphs for each in page.sections) else "no_text"
    text = decode(content, encoding)
    if text is None:
        return "no_text"
    try:
        if name.endswith(HTML):
            return read_html(printable(text))
        return (read_markdown if name.endswith(MARKDOWN) else read_plain)(printable(text))
    except ValueError:
        # Python refuses a character reference with thousands of digits.
        return "no_text"
