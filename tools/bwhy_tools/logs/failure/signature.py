"""What two failures of the same cause have in common."""

import re

from bwhy_tools.base.masking import mask_secrets

MAX_CHARS = 240
# tb.v:20, sb.sv(88), (./tb.sv,45), "tb.sv", 45, "run.py", line 3, and File: tb.sv Line: 12
_PLACE = re.compile(r"(?<![\w.+-])[\w.+-]+\.[A-Za-z]{1,4}(?:[:(,]\d+|\", (?:line )?\d+| Line: \d+)")
_SCOPE = r"(?<![\w.])(?:[A-Za-z_$][\w$]{0,200}(?:\[\d{1,20}\]){0,4}\.)"
_BEFORE_A_VALUE = (
    r"(?:[=:<>]|\b(?:(?:exp|act|addr)\w{0,20}|got|read|wrote|data|value|was|vs|is|seed))"
)
# In this order.
_MASKS = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"(?<![\w.])(?:[\w.~$+-]{0,80}/){1,60}(?=\0)", ""),
        (r"(?<![\w])(?:[\w.~$+-]{0,80}/){1,60}[\w.+-]*", "PATH"),
        # UVM names the reporter, and then the message in brackets.
        (_SCOPE + r"{1,60}[\w$@]{1,200}(?:\[\d+\])*(?= \[)", ""),
        # Of tb.dut.core[3].a_req_ack, only the last part names the check.
        (_SCOPE + r"{2,60}(?=[A-Za-z_])", ""),
        # Data may be all letters, as ff and xx are.
        (rf"((?i:{_BEFORE_A_VALUE}) ?)(?:[\da-fxz]+|[\dA-FXZ]+)\b(?![.-]\w)", r"\1#"),
    )
]
_VALUE = re.compile(
    r"(?P<code>\b(?![A-F]+\d+\b)[A-Z]{1,10}-?\d{2,5}\b|\ba(?:ssert)?_\w+|Errno \d+)"
    r"|\d{0,9}'[hdb][\da-fA-FxXzZ_]+|\b0x[\da-fA-FxXzZ_]+|\b(?=[a-fA-F]*\d)[\da-fA-F]{2,}\b"
    r"|\b[a-f]{8}\b|(?<![\w#])-?\d+(?:\.\d+)?(?:e[-+]?\d+)?|\d+"
)


# A sign, a fraction and a unit of time come and go with the figure.
_REST_OF_A_VALUE = re.compile(r"(?:(?<![\w#])-)?#(?:\.#)?(?: ?[fpnum]?s\b)?", re.I)


def place_in(text: str) -> str | None:
    """Find a source file with its line."""
    found = _PLACE.search(text)
    return found[0] if found else None


def cites_the_design(text: str) -> bool:
    """Tell whether a line names a place in Verilog or VHDL."""
    return bool(re.search(r"\.(?:s?vh?|vhdl?)(?:[:(,] ?|\",? (?:line )?| Line: )\d", text))


def is_a_comparison(text: str) -> bool:
    return bool(re.search(r"mismatch|miscompar|\bexp(?:ect\w{0,9})?\b|\bgot\b", text, re.I))


def signature_of(words: str) -> str:
    """Mask seeds, times, values, paths and instance names."""
    # Secrets first, since nothing tells a password once its URL has become PATH.
    words = mask_secrets(words)
    # A place tells two assertions apart, so each is put aside while the masks work.
    places = iter(_PLACE.findall(words))
    words = _PLACE.sub("\0", words.replace("\0", ""))
    for pattern, replacement in _MASKS:
        words = pattern.sub(replacement, words)
    words = _VALUE.sub(lambda found: found["code"] or "#", words)
    words = _REST_OF_A_VALUE.sub("#", words)
    words = re.sub("\0", lambda _: next(places), words)
    return " ".join(words.split())[:MAX_CHARS]
