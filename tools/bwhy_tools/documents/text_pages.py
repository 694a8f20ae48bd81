"""Reading Markdown and plain text."""

import re
from collections.abc import Iterator
from itertools import chain, pairwise

from markdown_it import MarkdownIt
from markdown_it.token import Token

from bwhy_tools.documents.html_pages import read_html
from bwhy_tools.documents.page import Page

PART_CHARS = 2**16
# Inline marks stay as they were typed, so that no <jobid> and no address is lost.
_BLOCKS = MarkdownIt("commonmark").disable("inline")
_FRONT_MATTER = re.compile(r"---\n(\w+:.*?\n)---\n", re.S)
_UNDERLINED = re.compile(r"(?:[=~-]{3,}\n)?(.{1,100})\n[=~-]{3,}(?:\n|$)")


def read_markdown(text: str) -> Page:
    page = Page()
    if front := _FRONT_MATTER.match(text):
        title = re.search(r"^title:(.*)", front[1], re.M)
        page.title = title[1].strip(" \"'") if title else ""
        text = text[front.end() :]
    for before, token in pairwise(chain([None], _tokens(text))):
        if token is None or not token.content:
            continue
        if before and before.type == "heading_open":
            page.title = page.title or token.content
            page.add_heading(token.content)
        elif token.type == "html_block":
            for heading, paragraphs in read_html(token.content).sections:
                page.add_paragraph("\n".join([heading, *paragraphs]))
        else:
            page.add_paragraph(token.content)
    return page


def _tokens(text: str) -> Iterator[Token]:
    """Parse a part at a time, since the tokens take thirty times the memory of the text."""
    start, size = 0, PART_CHARS
    while end := text.find("\n", start + size) + 1:
        tokens = _BLOCKS.parse(part := text[start:end])
        # The last block, or item of a list, may go on in the next part.
        places = (
            (at, token.map[0])
            for at, token in enumerate(tokens)
            if token.map and token.level == (token.type == "list_item_open")
        )
        last, line = max(places, default=(0, 0))
        yield from tokens[:last] if line else ()
        start = end - len(part.split("\n", line)[-1])
        size = PART_CHARS if line else 2 * size
    yield from _BLOCKS.parse(text[start:])


def read_plain(text: str) -> Page:
    page = Page()
    for paragraph in re.split(r"\n[ \t]*\n", text):
        paragraph = paragraph.strip()
        if underlined := _UNDERLINED.match(paragraph):
            page.title = page.title or underlined[1]
            page.add_heading(underlined[1])
            paragraph = paragraph[underlined.end() :]
        page.add_paragraph(paragraph)
    return page
