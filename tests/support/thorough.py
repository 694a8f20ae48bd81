"""Some tests go through every recorded case or pattern, or thousands of seeds, which takes minutes.

They take a fixed fifth, unless THOROUGH is set, as it is in CI.
"""

import os
from zlib import crc32

IS_THOROUGH = bool(os.environ.get("THOROUGH"))


def some(items, name=str):
    """Chosen by name, so that a new case does not change which others are tried."""
    items = list(items)
    chosen = [each for each in items if crc32(name(each).encode()) % 5 == 0]
    return items if IS_THOROUGH else chosen or items[:1]
