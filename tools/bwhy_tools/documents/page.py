"""A document as headings and paragraphs, and the passages that are cut from it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from bwhy_tools.base.masking import mask_secrets
from bwhy_tools.base.wording import one_line, printable

# In bytes of UTF-8, by which Chinese and English say about as much.
PASSAGE_BYTES = 700
TITLE_CHARS = 100
SENTENCE_END = re.compile(r"(?<=[.!?;] )|(?<=[。！？；])")


class Section(NamedTuple):
    heading: str
    paragraphs: list[str]


@dataclass
class Page:
    title: str = ""
    sections: list[Section] = field(default_factory=lambda: [Section("", [])])

    def add_heading(self, heading: str) -> None:
        self.sections.append(Section(heading, []))

    def add_paragraph(self, text: str) -> None:
        self.sections[-1].paragraphs.append(text)


class Piece(NamedTuple):
    title: str
    heading: str
    text: str


def pieces_of(page: Page, name: str) -> Iterator[Piece]:
    title = one_line(page.title, TITLE_CHARS) or one_line(name, TITLE_CHARS)
    for heading, paragraphs in page.sections:
        # A cut could part a secret from the word that gives it away, so masking comes first.
        whole = " ".join(mask_secrets(printable("\n".join(paragraphs))).split())
        # A heading with nothing under it may be all that there is to say.
        for text in _packed(whole or one_line(heading, PASSAGE_BYTES)):
            yield Piece(title, one_line(heading, TITLE_CHARS), text)


def _packed(text: str) -> Iterator[str]:
    """Fill each passage with whole sentences."""
    passage, size = "", 0
    for part in _parts(text):
        if size + len(part.encode()) > PASSAGE_BYTES:
            yield passage.strip()
            passage, size = "", 0
        passage, size = passage + part, size + len(part.encode())
    if passage.strip():
        yield passage.strip()


def _parts(text: str) -> Iterator[str]:
    for sentence in SENTENCE_END.split(text):
        if len(sentence.encode()) <= PASSAGE_BYTES:
            yield sentence
        else:
            yield from re.findall(r"\S{1,100} ?", sentence)
