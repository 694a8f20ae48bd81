"""Lists what a bundle is made of, and gives it the licenses of its conda packages.

Usage: list_contents.py CONDA_PREFIX BUNDLE. A wheel's license is in its own dist-info folder.
"""

import json
import shutil
import sys
from collections.abc import Iterator
from importlib.metadata import distributions
from pathlib import Path
from typing import Any


def conda_packages(conda: Path, prefix: Path) -> Iterator[dict[str, Any]]:
    """Yield those of which some file was kept."""
    for record in sorted(conda.glob("conda-meta/*.json")):
        package = json.loads(record.read_text(encoding="utf-8"))
        if any((prefix / name).exists() for name in package["files"] if "site-pack" not in name):
            yield package


def main(conda: Path, bundle: Path) -> None:
    lines = []
    for package in conda_packages(conda, bundle / "python"):
        lines.append(f"conda {package['name']} {package['version']} ({package['license']})")
        licenses = Path(package["extracted_package_dir"], "info", "licenses")
        if licenses.is_dir():
            shutil.copytree(licenses, bundle / "share" / "licenses" / package["name"])
    folders = [str(folder) for folder in bundle.glob("python/lib/python*/site-packages")]
    lines += sorted(f"wheel {each.name} {each.version}" for each in distributions(path=folders))
    (bundle / "share" / "contents.txt").write_text("\n".join(lines) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
