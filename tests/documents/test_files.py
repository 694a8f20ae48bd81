"""Files as people save them."""

import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bwhy_tools.documents import files, reading, text_pages
from bwhy_tools.documents.html_pages import read_html
from bwhy_tools.documents.page import PASSAGE_BYTES, pieces_of
from bwhy_tools.documents.reading import decode
from bwhy_tools.documents.text_pages import read_markdown, read_plain

CHINESE, TRADITIONAL = "磁盘配额已满时请清理目录。", "磁碟配額已滿時請清理目錄。"


def pdf(text):
    stream = f"BT /F1 12 Tf 72 700 Td ({text}) Tj ET"
    font = "<</Font<</F1<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>"
    objects = [
        "<</Type/Catalog/Pages 2 0 R>>",
        "<</Type/Pages/Kids[3 0 R]/Count 1>>",
        f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]/Resources{font}/Contents 4 0 R>>",
        f"<</Length {len(stream)}>>\nstream\n{stream}\nendstream",
    ]
    body, table = "%PDF-1.4\n", "xref\n0 5\n0000000000 65535 f \n"
    for number, each in enumerate(objects, 1):
        table += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{each}\nendobj\n"
    return f"{body}{table}trailer\n<</Size 5/Root 1 0 R>>\nstartxref\n{len(body)}\n%%EOF\n"


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        *((CHINESE, name) for name in ("utf-8-sig", "utf-16", "utf-32", "utf-16-be", "gbk")),
        (TRADITIONAL, "big5"),
        (TRADITIONAL, "gbk"),
        ("Größe, café and “quotes”.", "cp1252"),
    ],
)
def test_any_usual_encoding_is_read(docs, text, encoding):
    docs.write("A.MD", f"# Quota\r\n\r\n{text}\r\n".encode(encoding))
    [passage] = docs.search("quota").passages
    assert (passage.title, passage.text) == ("Quota", text)


def test_one_chinese_line_in_a_long_english_page_is_read():
    text = "| `bjobs -l` | Shows a job in full |\n" * 200
    assert decode(f"{text}{CHINESE}\n{text}".encode("gbk")) == f"{text}{CHINESE}\n{text}"


def test_a_file_in_no_known_encoding_is_named(docs):
    docs.write("cut.md", CHINESE.encode() + b"\xff")
    [note] = docs.search("配额").notes
    assert "unknown encoding" in note
    assert "cut.md" in note


@pytest.mark.parametrize("size", [1, 7, 30])
def test_markdown_is_read_in_parts_as_it_is_whole(monkeypatch, size):
    text = "A\nb\n===\n\n```\n# no\n\n- c\n```\n1. d\n\n   e\n2. f\n   - g\n\n> h\ni\n## J\nk"
    whole = read_markdown(text)
    monkeypatch.setattr(text_pages, "PART_CHARS", size)
    assert read_markdown(text) == whole
    assert [each.heading for each in whole.sections] == ["", "A\nb", "J"]


def test_html_loses_its_menus_and_scripts(docs):
    page = """<meta charset="koi8-r"><title>Guide</title><script>quota()</script><![bad]>
        <nav>quota</nav><li><a href="#q">Quota</a><h2>Disks</h2><p>Quota &amp; <b>квота</b>."""
    docs.write("guide.html", page.encode("koi8-r"))
    [passage] = docs.search("quota").passages
    assert (passage.title, passage.text) == ("Guide > Disks", "Quota & квота.")


def test_a_comment_in_a_script_is_no_heading(docs):
    docs.write("a.md", "---\ntitle: Guide\n---\n```sh\n# quota\ndu -s\n```\n")
    [passage] = docs.search("quota").passages
    assert (passage.title, passage.text) == ("Guide", "# quota du -s")


def test_a_pdf_is_searched_and_a_damaged_one_is_named(docs):
    docs.write("guide.pdf", pdf("Ask for more quota."))
    docs.write("torn.pdf", pdf("quota")[:90])
    result = docs.search("quota")
    assert [(each.title, each.text) for each in result.passages] == [
        ("guide > p. 1", "Ask for more quota.")
    ]
    assert "torn.pdf" in result.notes[0]


def test_a_pdf_waits_for_the_extra_to_be_installed(docs, monkeypatch):
    docs.write("guide.pdf", pdf("quota"))
    with monkeypatch.context() as patch:
        patch.setattr(reading, "find_spec", lambda name: None)
        assert "bwhy[pdf]" in docs.search("quota").notes[0]
    assert docs.names("quota") == ["guide.pdf"]


def test_odd_files_cost_no_other(docs):
    docs.write(os.fsdecode(b"\xff.md"), "quota")
    docs.write("empty.md", "")
    docs.write("digits.html", f"&#{'1' * 5000};")
    docs.write("binary.txt", b"\x7fELF\0quota\0" + bytes(range(256)))
    docs.write(".git/hidden.md", "quota hidden")
    os.truncate(docs.write("huge.txt", "quota"), files.MAX_FILE_MB * 2**20 + 1)
    os.mkfifo(docs.folder / "pipe.md")
    (docs.folder / "loop").symlink_to(".")
    (docs.folder / "dangling.md").symlink_to("nowhere")
    result = docs.search("quota")
    assert [passage.text for passage in result.passages] == ["quota"]
    binary, huge = sorted(result.notes, reverse=True)
    assert "binary.txt" in binary
    assert "over 10 MB" in huge


def test_too_many_files_are_said_to_be(docs, monkeypatch):
    monkeypatch.setattr(files, "MAX_FILES", 2)
    for number in range(3):
        docs.write(f"{number}.md", "quota")
    result = docs.search("quota")
    assert len(result.passages) == 2
    assert "the limit" in result.notes[0]


MARKUP = [
    "<",
    "<![",
    "<!--",
    "</",
    "<h1>",
    "<p>",
    "&#",
    "# ",
    "```",
    "\n",
    "---\n",
    "a",
    "队" * 300,
]


@given(st.lists(st.sampled_from(MARKUP).map(str.encode) | st.binary(max_size=8)).map(b"".join))
def test_any_bytes_give_short_passages_of_one_line(content):
    for read in (read_html, read_markdown, read_plain):
        for piece in pieces_of(read(decode(content) or ""), "name"):
            assert len(piece.text.encode()) <= PASSAGE_BYTES
            assert len(piece.text.splitlines()) == 1
