import pytest

from bwhy_tools.base.wording import Wording, say


@pytest.mark.parametrize(
    ("who", "sentence"),
    [
        ("simv", "让 simv 退出"),
        ("进程（12）", "让进程（12）退出"),
        ("我的 作业", "让我的 作业退出"),
    ],
)
def test_chinese_has_a_space_only_beside_latin_text_and_a_value_keeps_its_own(who, sentence):
    wording = Wording("zh", {"end": "让 {who} 退出"})
    assert wording(say("end", who=who)) == sentence
