"""The addresses of license servers, as settings and variables list them."""

import re

# Addresses can come from someone else's job and may pass through a site's prefix command and
# its shell, so nothing else counts as one. It also keeps license *keys* out of recordings.
_SERVER = r"[0-9]{0,5}@[A-Za-z0-9_][A-Za-z0-9_.-]*"

_ADDRESS = re.compile(rf"{_SERVER}(?:,{_SERVER})*|/[\w./+@-]+")


def split_list(value: str) -> list[str]:
    return re.findall(r"[^:;\s]+", re.sub(r", +", ",", value.strip("\"' ")))


def is_address(text: str) -> bool:
    return bool(_ADDRESS.fullmatch(text))


def split_addresses(value: str) -> list[str]:
    return [part for part in split_list(value) if is_address(part)]
