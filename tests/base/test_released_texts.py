"""A site's `texts_dir` may reword any text of a release, with any of its placeholders."""

import json
from pathlib import Path

import pytest

from bwhy_tools.base.settings import Settings
from bwhy_tools.base.settings_files import load_wording

# One line a text: its key, and its placeholders.
RELEASED = Path(__file__).with_name("released_texts.txt").read_text(encoding="utf-8").splitlines()


@pytest.mark.parametrize("language", ["en", "zh"])
def test_a_file_that_rewords_every_released_text_still_opens(tmp_path, language):
    reworded = {key: f"ours {fields}" for key, _, fields in (t.partition(" ") for t in RELEASED)}
    lines = [f"{key} = {json.dumps(text)}" for key, text in reworded.items()]
    (tmp_path / f"{language}.toml").write_text("\n".join(lines))
    wording = load_wording(Settings(texts_dir=tmp_path, lang=language))
    assert {key: wording.label(key) for key in reworded} == reworded
