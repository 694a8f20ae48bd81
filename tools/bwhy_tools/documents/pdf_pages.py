"""Reading PDF, which needs the extra `pdf`."""

import io
import logging

from pypdf import PdfReader

from bwhy_tools.documents.page import Page

# It remarks on every flaw that it works around, which a reader of the manual cannot mend.
logging.getLogger("pypdf").setLevel(logging.CRITICAL)


def read_pdf(content: bytes) -> Page | None:
    """None: it is damaged, or needs a password."""
    try:
        reader = PdfReader(io.BytesIO(content))
        page = Page(str((reader.metadata and reader.metadata.title) or ""))
        for number, sheet in enumerate(reader.pages, 1):
            if text := sheet.extract_text().strip():
                page.add_heading(f"p. {number}")
                page.add_paragraph(text)
    except Exception:  # noqa: BLE001 (pypdf meets a damaged file with errors of every type)
        return None
    return page
