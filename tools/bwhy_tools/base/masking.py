"""Masking keys, tokens and passwords in text that is on its way to a model."""

import re

MASK = "[masked]"
PRIVATE_KEY = "PRIVATE KEY-----"

_SECRET_NAME = (
    r"(?:passw(?:or)?d|passphrase|secret|(?:api|access|private|secret)[_-]?key|token(?!s|i[sz])|密码)"
    # "secretName" and "password_file" only say where a secret is kept.
    r"\w{0,20}+(?<!_name|_file|_path)(?<!secretname)(?-i:(?<!Name|File|Path))"
)
_NAME_FIELD = rf"""\bname"?:[ \t]*["']?[\w.-]{{0,80}}?{_SECRET_NAME}["']?"""
# Group 1, where there is one, is the part that stays.
_SECRETS = (
    r"-----BEGIN [A-Z ]*PRIVATE KEY-----[\s\S]*?(?:-----END [A-Z ]*PRIVATE KEY-----|\Z)",
    r"(?i)(\b(?:bearer|authorization:\s*(?:basic|token))\s+)[\w.~+/=-]{8,}",
    # A variable in a manifest. In YAML, its value goes on in the lines that are indented further.
    rf"(?i)({_NAME_FIELD}[ \t\r]*\n([ \t]*)value:[ \t]+)\S[^\r\n]*(?:\r?\n\2[ \t][^\r\n]*)*",
    rf'(?i)({_NAME_FIELD},\s*"value":\s*")(?:[^"\\\n]|\\.)+',
    # "tokens: 16" is a license count, and "token is 'end'" a compiler's message.
    rf"(?i)({_SECRET_NAME}\\?[\"']?[ \t]*[=:：][ \t]*)(?!\d{{1,4}}\b|{re.escape(MASK)})"
    r"(?:\"[^\"\n]+\"|'[^'\n]+'|[^\s,;]+)",
    r"(?i)(--(?:password|passwd|token|api-key|secret)[ \t]+)[^\s-]\S*",
    r"(://[^\s/:@]{1,100}:)[^\s/@]+(?=@)",
    r"\b(?:AKIA|ASIA)[A-Z0-9]{16}\b|\bAIza[\w-]{30,}",
    r"\b(?:sk|pk|rk|glpat|xox[abprs])-[\w-]{16,}|\b(?:gh[pousr]|github_pat|hf)_\w{20,}",
    # A web token. Only the first "eyJ" of a word is tried, since the others end where it does.
    r"(?<![\w-])(?>([\w-]*?)\beyJ)[\w-]{8,}+\.[\w-]{8,}+\.[\w-]+",
)


def mask_secrets(text: str) -> str:
    """Masking the result again changes nothing."""
    # One mask can bring another secret into shape, as by shortening the user's name in a URL.
    while (masked := _mask_once(text)) != text:
        text = masked
    return text


def _mask_once(text: str) -> str:
    for pattern in _SECRETS:
        text = re.sub(pattern, lambda found: (found[1] if found.lastindex else "") + MASK, text)
    return text
