"""What is masked on its way to a model, and what is not."""

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from bwhy_tools.base.masking import mask_secrets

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


PIECES = ["password", "--token ", "Bearer ", "name: SECRET\n", "value: ", "://", "[masked]"]
PIECES += [WEB_TOKEN, "ghp_" + "a" * 120, "abcdefgh", *"=:\"'@ \n,1}"]


@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
@example(f"://ghp_{'a' * 120}:pw@host")
@example('password="a"b')
def test_masking_twice_is_masking_once(text):
    masked = mask_secrets(text)
    assert mask_secrets(masked) == masked
