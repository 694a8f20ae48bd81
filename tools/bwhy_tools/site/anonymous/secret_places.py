"""Where the secrets in a text are, so that they can be crossed out with no line changing length."""

import re
from collections.abc import Iterator

from bwhy_tools.base.masking import MASK, mask_secrets

# A mask reaches to the next blank, and must not swallow the end of a cell or a field.
_FIELD_END = re.compile(r'(\|[0-9a-f]{6}\||>[,;]|",?$)', re.M)
# They hold the text around a secret together.
_STRUCTURE = " \t\r\n\"'"


def secret_places(text: str) -> Iterator[int]:
    if mask_secrets(text) == text:
        return
    offset = 0
    for field in _FIELD_END.split(text):
        yield from (offset + at for at in _masked_places(field) if field[at] not in _STRUCTURE)
        offset += len(field)


def _masked_places(text: str) -> Iterator[int]:
    """Lay what masking leaves over the text. The secrets are what lies between."""
    first, *rest = mask_secrets(text).split(MASK)
    start = len(first)
    for number, piece in enumerate(rest, start=1):
        end = len(text) - len(piece) if number == len(rest) else text.index(piece, start)
        if text[start:end] != MASK:
            yield from range(start, end)
        start = end + len(piece)
