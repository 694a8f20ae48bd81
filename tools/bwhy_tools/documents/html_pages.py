"""Reading HTML, without its menus and scripts."""

from html.parser import HTMLParser

from bwhy_tools.documents.page import Page

_HIDDEN = {"script", "style", "nav", "footer", "noscript", "template", "svg", "select"}
# A manual page has each option in a <dt>.
_HEADINGS = {"h1", "h2", "h3", "h4", "h5", "h6", "dt"}
_BLOCKS = {"p", "div", "li", "dd", "dl", "ul", "ol", "pre", "tr", "table", "section", "body"}
_BOLD = {"b", "strong"}
MAX_HEADING_CHARS = 200


def read_html(text: str) -> Page:
    reader = _Reader()
    # The parser gives up at a marked section that it does not know, such as Word's.
    reader.feed(text.replace("<![", "<! ["))
    reader.close()
    reader.end_block()
    return reader.page


class _Reader(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.page = Page()
        self._hidden: list[str] = []
        self._block = ""
        self._parts: list[str] = []
        self._in_link = self._in_bold = False
        self._has_prose = self._has_plain = False

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag in _HIDDEN:
            self._hidden.append(tag)
        elif self._hidden:
            return
        elif tag in _HEADINGS or tag in _BLOCKS or tag == "title":
            self.end_block()
            self._block = tag
        elif tag == "a":
            self._in_link = "href" in dict(attrs)
        elif tag in _BOLD:
            self._in_bold = True
        elif tag == "br" and self._block == "p" and not self._has_plain:
            self.end_block()
        elif tag in ("br", "td", "th"):
            self._parts.append(" ")

    def handle_endtag(self, tag: str) -> None:
        if tag in self._hidden:
            del self._hidden[self._hidden.index(tag) :]
        elif tag in _HEADINGS or tag in _BLOCKS or tag == "title":
            self.end_block()
        elif tag == "a":
            self._in_link = False
        elif tag in _BOLD:
            self._in_bold = False

    def handle_data(self, data: str) -> None:
        if self._hidden:
            return
        self._parts.append(data)
        if any(map(str.isalnum, data)):
            self._has_prose |= not self._in_link
            self._has_plain |= not self._in_bold

    def end_block(self) -> None:
        text = " ".join("".join(self._parts).split())
        is_bold_line = self._block == "p" and self._has_prose and not self._has_plain
        is_heading = (self._block in _HEADINGS or is_bold_line) and len(text) <= MAX_HEADING_CHARS
        if self._block in ("title", "h1"):
            self.page.title = self.page.title or text
        if is_heading and text:
            self.page.add_heading(text)
        # What is nothing but links is a menu or a table of contents.
        elif self._has_prose and self._block != "title":
            self.page.add_paragraph(text)
        # A tag that is never closed must not swallow the rest of the page.
        if text:
            self._in_link = self._in_bold = False
        self._block, self._parts = "", []
        self._has_prose = self._has_plain = False
