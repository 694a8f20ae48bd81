"""What two failures of the same cause have in common."""

import re

MAX_CHARS = 160
_PLACE = r"(?P<place>[\w.+-]+\.[A-Za-z]{1,4}(?:[:(]\d+|\", (?:line )?\d+))"
# In this order. A source file with its line stays, since it tells two assertions apart.
_MASKS = (
    (r"(?<![\w.])(?:[\w.~$+-]{0,80}/)+(?=" + _PLACE + ")", ""),
    (r"(?<![\w])(?:[\w.~$+-]{0,80}/)+[\w.+-]*", "PATH"),
    # Of tb.dut.core[3].a_req_ack, only the last part names the check.
    (r"(?<![\w.])(?:[A-Za-z_$][\w$]*(?:\[\d+\])*\.){2,}(?=[A-Za-z_])", ""),
)
_VALUE = re.compile(
    _PLACE + r"|(?P<code>\b[A-Z]{1,10}-?\d{2,5}\b|\ba(?:ssert)?_\w+|Errno \d+)"
    r"|\d*'[hdb][\da-fA-FxXzZ_]+|\b0x[\da-fA-F]+|\b(?=[a-fA-F]*\d)[\da-fA-F]{2,}\b|\b[a-f]{8}\b"
    r"|\d+(?:\.\d+)?(?:e[-+]?\d+)?"
)


def signature_of(words: str) -> str:
    """Mask seeds, times, values, paths and instance names."""
    for pattern, replacement in _MASKS:
        words = re.sub(pattern, replacement, words)
    words = _VALUE.sub(lambda found: found["place"] or found["code"] or "#", words)
    return " ".join(words.split())[:MAX_CHARS]
