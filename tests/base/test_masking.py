"""What is masked on its way to a model, and what is not."""

from pathlib import Path

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from bwhy_tools.base.masking import mask_arguments, mask_secrets

WEB_TOKEN = "eyJhbGciOiJI.eyJzdWIiOiIx.c2ln"


@pytest.mark.parametrize(
    "text",
    [
        "secretName: registry-login",
        "tokenizer: bert-base",
        "tokenizer_class=BertTokenizer",
        "--password_file=/etc/db/pw",
        "TOKEN_PATH=/run/token",
        "- name: TOKENIZER\n  value: bert",
        "- name: DB_PASSWORD_FILE\n  value: /etc/pw",
        "- name: DB_PASSWORD\n  valueFrom:\n    secretKeyRef:\n      name: db",
    ],
)
def test_names_and_places_are_no_secrets(text):
    assert mask_secrets(text) == text


@pytest.mark.parametrize(
    ("shape", "secret"),
    [
        ("- name: DB_PASSWORD\n  value: %s\n- name: A\n  value: b", "x"),
        ('- name: "API_KEY"\r\n  value: %s\r\n', "two words"),
        ("- name: HF_TOKEN\n  value: %s\n  other: 1", "|\n    one\n    two"),
        ('{"name": "DB_PASSWORD", "value": "%s"}', 'a\\"b'),
        ('{"password":%s}', '"a b"'),
        ("got id-%s here", WEB_TOKEN),
        ("password=%s", f"sk-{'a' * 20}!rest"),
    ],
)
def test_only_the_secret_is_masked(shape, secret):
    assert mask_secrets(shape % secret) == mask_secrets(shape % "[masked]") == shape % "[masked]"


def lines_of(name):
    text = (Path(__file__).parent / name).read_text(encoding="utf-8")
    return text.replace("<ESC>", "\x1b").splitlines()


@pytest.mark.parametrize("line", lines_of("secret_spellings.txt"))
def test_a_labelled_secret_is_masked_and_the_text_around_it_stays(line):
    before, after = line.split("<SECRET>")
    masked = mask_secrets(f"start {before}Zq7xK2mPv9{after} | end")
    assert "Zq7x" not in masked
    assert "mPv9" not in masked
    assert masked.startswith(f"start {before[:4]}")
    assert masked.endswith(" | end")


@pytest.mark.parametrize("line", lines_of("ordinary_lines.txt"))
def test_ordinary_text_is_left_alone(line):
    assert mask_secrets(line) == line


def test_no_real_log_loses_anything():
    for path in (Path(__file__).parents[1] / "logs" / "real").glob("*.log"):
        text = path.read_text(encoding="utf-8")
        assert mask_secrets(text) == text, path.name


@pytest.mark.parametrize(
    ("shape", "secret"),
    [
        ("password=%s", "1234"),
        ("API_TOKEN=%s", "12-ab"),
        ("DB_PASS=%s", "123456"),
        ("--export=ALL,DB_PASS=%s,SEED=4", "a,b;c"),
        ("\x1b[1mpassword\x1b[0m=\x1b[31m%s\x1b[0m is wrong", "x"),
        ("redis://:%s@h:6379/0", "p@ss"),
        ("sshpass -p %s ssh -p 2222 h", "x"),
        ("mysql -P3306 -p%s db; mkdir -pv a", "x"),
        ("tool --password \\\n  %s --fast", "x"),
        ("args:\n- --db-password\n- %s\n- --fast", "x"),
        ("['up', '--password', '%s', '--fast']", "two words"),
    ],
)
def test_the_whole_of_a_value_is_masked_and_no_more(shape, secret):
    assert mask_secrets(shape % secret) == shape % "[masked]"


@pytest.mark.parametrize(
    "words",
    [
        ["tool", "--api_key", "%s", "--fast"],
        ["tool", "-password", "%s"],
        ["mysql", "-u", "bob", "-p%s", "db"],
        ["curl", "-u", "bob:%s", "http://h/"],
        ["sh", "-c", "DB_PASS=%s run a b"],
    ],
)
def test_a_secret_is_known_by_the_arguments_before_it(words):
    given = [word.replace("%s", "hunter2") for word in words]
    assert mask_arguments(given) == [word.replace("%s", "[masked]") for word in words]


PIECES = ["mysql -p", "\x1b[0m", "DB_PASS", "', '", "curl -u ", "\\"]
PIECES += ["password", "--token ", "Bearer ", "name: SECRET\n", "value: ", "://", "[masked]"]
PIECES += [WEB_TOKEN, "ghp_" + "a" * 120, "abcdefgh", *"=:\"'@ \n,1}"]


@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
@example(f"://ghp_{'a' * 120}:pw@host")
@example('password="a"b')
def test_masking_twice_is_masking_once(text):
    masked = mask_secrets(text)
    assert mask_secrets(masked) == masked


def test_secrets_are_masked_and_license_tokens_are_not():
    secrets = "DB_PASSWORD=hunter2 'api_key': 'hunter2' https://u:hunter2@h Bearer hunter2hunter2"
    assert "hunter2" not in mask_secrets(f"{secrets} --password hunter2 ghp_{'hunter2' * 5}")
    assert mask_secrets("checked out 16 tokens: abaqus, token: 5").count("[masked]") == 0
