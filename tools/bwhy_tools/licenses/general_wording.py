"""Telling what a log line says about licenses when its vendor's text is unknown to us."""

import re
from collections.abc import Collection
from enum import StrEnum

from bwhy_tools.base.patterns import any_of


class Meaning(StrEnum):
    WAITING = "waiting"
    RETRYING = "retrying"
    DENIED = "denied"
    UNUSABLE = "unusable"
    UNREACHABLE = "unreachable"
    ACQUIRED = "acquired"
    SKIPPED = "skipped"
    BENIGN = "benign"


# Options, variables and paths mention licenses without saying anything about them.
_NOT_PROSE = any_of(r"(?<!\S)[+-]{1,2}[a-z]\S*", r"\b[A-Z_]+=\S*", r"(?<![\w:])\.{0,2}/\S+")
_ABOUT_LICENSES = any_of(
    r"\blicen[sc](?:es?|ed|ing)\b|\blic(?:en[sc]e)?_?(?:manager|server|wait|queue)|\blic\b",
    r"flex(?:net|lm)|\brlm\b|lmgrd|vendor daemon|\b\w+(?:lmd|gcld)\b|许可|授权(?:不足|已满|文件)",
    # Software says these of other things too, so they count only in a phrase about getting one.
    r"(?:waiting|queu\w{1,9}) for (?:an? |the |free |available )*(?:feature|seat|checkout)",
    r"\b(?:feature|seats?)\b.{0,60}\b(?:in use|not available|unavailable|queued|checked out)",
    r"\bno (?:free |more )?seats?\b|\b\d+ ?(?:of|/) ?\d+ (?:seats |tokens )?in use",
    r"(?:obtain|acquire|check ?out|waiting for) (?:feature\b|\d+ (?:\S+ )?tokens)",
    r"\bcheck-?out\b.{0,40}\b(?:queued|succe\w+)|\bchecked out (?:feature|\d+ tokens)",
    r"connect.{0,40}\b\d{2,5}@[a-z]|clude list for feature",
)
# With one of these, a feature's name is enough to make a line about licenses.
_ABOUT_SEATS = any_of(
    r"available|in use|\bqueu|\bfree\b|check(?:ed|ing)?[ -]?out|\bseats?\b|\btokens?\b|\bbusy\b",
    r"\b(?:acquired?|obtain(?:ed)?|granted)\b|waiting for (?:an? )?\w{1,80}[_-][\w-]++\W*$",
)
_GOT = r"(?:checked[ -]out|acquired|granted|obtained|received|reconnected|re-?established|restored)"
# Policies, statistics and hopes. They are cut out, and what is left says what happened.
_ASIDES = any_of(
    r"queu\w{1,9} (?:is |has been |mode )?(?:enabled|disabled|(?:on|off)\W*$)",
    r"\bwill (?:wait|queue|retry)\b.{0,200}\b(?:if|when|unless)\b.*",
    r"\b(?:wait|queue|queuing)[ _-]?(?:time(?:out)?|limit|mode|policy)\b",
    r"\bwithout (?:waiting|queu\w{1,9})|\bno (?:wait|queu)\w*|time spent.*",
    r"will expire|expires (?:in|on)|\b(?:until|once|when|to be)\b.{0,60}?" + _GOT,
)
_WAIT = r"\b(?:a?wait(?:ing|s)?|(?:re-?)?queu(?:e|ed|ing|eing)|block(?:ed|ing))\b|_wait\b"

# The first that matches decides.
_RULES = (
    (
        Meaning.SKIPPED,
        any_of(
            r"(?:continu|proceed|runn?)\w{0,9} without|\bskipp(?:ing|ed)\b|\bdisabl(?:ed|ing)\b",
            r"\bnot waiting|fall(?:ing)? ?back|\bignor(?:ed|ing)\b|\binstead\b",
        ),
    ),
    (
        Meaning.ACQUIRED,
        any_of(
            rf"^(?!.*\b(?:no|not|all|still)\b)(?>.*?{_GOT}).*\bafter\b",
            r"(?:is|are) now available",
            r"\bcheck-?out\b.{0,120}(?<!not )\b(?:succeeded|was successful)",
            r"(?:done|finished|stopped|no longer) (?:waiting|queu)|\b(?:was|been) satisfied",
            r"\bwait (?:is )?(?:over|ended|finished|complete)",
            r"^(?!.*(?:waiting|still|retry|so far)).*\bwaited\b",
        ),
    ),
    (
        Meaning.UNREACHABLE,
        any_of(
            r"(?:cannot|can't|could ?not|unable to|failed to|error) "
            r"(?:re)?(?:connect|reach|contact|communicate|talk)",
            r"(?:lost|no|broken) (?:\w+ )?(?:connection|contact|heartbeat|response)",
            r"(?:connect(?:ion)?|heartbeat|communications?)\b.{0,60}"
            r"\b(?:lost|refused|timed out|fail\w*|reset|error)",
            r"(?:server|daemon|machine|system|lmgrd|lmd|gcld)\b.{0,40}"
            r"\b(?:down|not responding|not running|unreachable|not reachable|does not respond)",
            r"(?:server|daemon)(?: [^\s@]++@\S++)? (?:is )?(?:unavailable|not available)",
            r"waiting for (?:the )?licen[sc]e (?:server|daemon)(?: \S++)?"
            r"(?:\W*$| to (?:come|respond|restart|return|recover))",
            r"\breconnect(?:ing|ion)?\b|cannot (?:read|write) data|cannot find license file",
            "无法连接|连接失败",
        ),
    ),
    (
        Meaning.UNUSABLE,
        any_of(
            r"\bexpired\b|no such feature|does not support|invalid host|已过期",
            r"\bhost ?id\b.{0,80}(?:mismatch|not match|differs)|(?:in|ex)clude list",
            r"licen[sc]e file\b.{0,200}(?:not exist|not (?:be )?found|no such file)",
            r"licen[sc]e file\b.{0,200}is (?:corrupt|invalid|missing)",
            r"invalid licen[sc]e|licen[sc]e (?:\w+ )?is (?:invalid|not valid)|\bnot licen[sc]ed\b",
        ),
    ),
    (Meaning.WAITING, any_of(_WAIT, r"(?:request|checkout)\b.{0,40}\bpending|等待|排队")),
    (
        Meaning.DENIED,
        any_of(
            r"already reached|\b(?:all|are)\b.{0,60}\b(?:in use|taken|checked[ -]out)|\bbusy\b",
            r"unavailable|not (?:currently |yet )?available|exhausted|insufficient|not enough",
            r"\bno (?:[\w'\"-]+ ){0,3}(?:licen[sc]es?|seats?|tokens?)\b|\b(?:denied|refused)\b",
            r"(?:cannot|could ?not|unable to|fail\w{0,9} to|error) "
            r"(?:be )?(?:obtain|get|check|acquire)",
            r"(?:check-?out|request|call)\b.{0,40}\b(?:fail|unsuccessful)|limit (?:\w+ )?reached",
            rf"\bnot (?:yet )?{_GOT}|\b0 (?:of \d+ )?(?:free|available)|不足|已满|失败",
        ),
    ),
    (Meaning.RETRYING, any_of(r"\bretry|\btry(?:ing)? again|\bre-?acquire|重试")),
    (Meaning.ACQUIRED, any_of(_GOT, r"\bgot\b|succe(?:ss|eded)|\bcheckout \d|成功")),
)

# "(-4,342)", "error:-15,570", "ERROR(-5, 0, 0)", "License Manager Error -4"
_FLEXNET_CODE = any_of(r"(?:\(|error:? ?)-(\d{1,3})(?:, ?\d|\.?$)")
_CODES = {
    Meaning.DENIED: {4, 24, 87, 101},
    Meaning.WAITING: {35},
    Meaning.UNUSABLE: {5, 9, 10, 18, 21, 25, 26, 31, 38, 39, 83},
    Meaning.UNREACHABLE: {1, 14, 15, 16, 17, 20, 52, 96, 97, 106},
}
_NAME = r"['\"]?([A-Za-z0-9][\w.+-]*\w)"
_FEATURE_NAMES = any_of(
    rf"\bfeature(?: name)?['\"]?(?: *[:=] *| (?=['\"])){_NAME}",
    rf"\blicen[sc]es?:? (?=['\"]){_NAME}",
    # Unquoted, a name counts only if it does not look like a plain word, or stands in its place.
    rf"\b(?:feature|licen[sc]es?|for|of):? (?=\w+[_-]\w|(?-i:[A-Z][a-z]+[A-Z])){_NAME}",
    r"\bfor (?:an? |the )?(?!(?:an?|the|any|one|more|new|available|free|valid|another|\d+) )"
    rf"{_NAME} licen[sc]e",
    rf"\bcheck ?out (?!(?:an?|the|any) ){_NAME} licen[sc]e feature",
)
WILL_ASK_AGAIN = any_of(
    r"\bretry|\btry again|\btrying|\bwait|\bsleep|queu|\battempt|will (?:continue|resume)|重试|等待"
)


def words_of(text: str) -> list[str]:
    return [word.rstrip(".-") for word in re.findall(r"[\w.+-]+", text.lower())]


def is_about_licenses(line: str) -> bool:
    return bool(_ABOUT_LICENSES.search(_NOT_PROSE.sub(" ", line)))


def general_meaning(line: str, known_features: Collection[str] = ()) -> Meaning | None:
    """Return None for a line that is not about licenses. Known features are in lower case."""
    prose = _NOT_PROSE.sub(" ", line)
    names_a_feature = any(word in known_features for word in words_of(prose))
    if not _ABOUT_LICENSES.search(prose) and not (names_a_feature and _ABOUT_SEATS.search(prose)):
        return None
    prose = _ASIDES.sub(" ", prose)
    meaning = next((meaning for meaning, rule in _RULES if rule.search(prose)), Meaning.BENIGN)
    code = _FLEXNET_CODE.search(line)
    if code and meaning is not Meaning.SKIPPED:
        return next((each for each, codes in _CODES.items() if int(code[1]) in codes), meaning)
    return meaning


def named_features(line: str) -> list[str]:
    return ["".join(groups) for groups in _FEATURE_NAMES.findall(line)]
