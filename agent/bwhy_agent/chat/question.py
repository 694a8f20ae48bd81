"""What a question is about, decided by code so that the facts can be fetched before any model."""

import re
import unicodedata
from typing import Literal, NamedTuple

from bwhy_tools.base.patterns import any_of
from bwhy_tools.schedulers.registry import BACK_ENDS, BATCH_BACK_ENDS

Topic = Literal["greeting", "job", "regression", "documents", "license", "other"]

MAX_JOB_IDS = 5

_GREETING = re.compile(
    r"(?:\W*(?:hi|hello|hey|there|good (?:morning|afternoon|evening)|thanks?|thank you|a lot|ok|"
    r"okay|great|bye|bwhy|how are you|who are you|what can you do|help|"
    r"你好|您好|嗨|早上好|下午好|晚上好|在吗|谢谢|多谢|好的|再见|你是谁|你能做什么|啊|呀))*\W*",
    re.I,
)
# A later back end's ids begin like an earlier one's, so they are tried first.
_NUMBERED = "|".join(each.id_pattern for each in reversed(BATCH_BACK_ENDS))
_NAMED = "|".join(each.id_pattern for each in BACK_ENDS if each not in BATCH_BACK_ENDS)
_ID = (
    rf"(?<![A-Za-z0-9_@./=-])(?<![0-9][:,])({_NUMBERED})"
    r"(?![A-Za-z0-9_@]|[.:,][0-9])"
)
_POD_JOB = re.compile(rf"(?<![A-Za-z0-9])(?:{_NAMED})", re.ASCII)
_NAMED_ID = any_of(rf"(?:\bjob(?: ?id)?s?|\bid|作业(?:id|号)?|任务)[ #:<为是]*{_ID}")
_NOT_AN_ID = any_of(
    r"(?<![0-9])[0-9]++(?:\.[0-9]++)? ?"
    r"(?:%|[ap]m\b|(?:h|hrs?|hours?|m|mins?|minutes?|s|secs?|seconds?|days?|"
    r"weeks?|[kmgt]b?|cores?|cpus?|slots?|seats?|licen[sc]es?|tokens?|jobs|times|lines|hosts)\b|"
    r"个|小时|分|秒|天|核|次|行|点|台|多)",
    r"(?:code|status|signal|option|port|pid|line|last|top|exit(?:ed)?(?: with)?|since|at|-[A-Za-z]|"
    r"退出码|返回值|选项|端口|第)[ :为是]*[0-9][0-9:.]*",
)
_ABOUT_A_JOB = any_of(
    r"\b(?:jobs?|stuck|slow|dead|h[au]ng\w*|pending|pend|fail\w*|crash\w*|killed|suspended|sim\w*|"
    r"output|running|started|finish\w*)\b|作业|任务|卡|慢|输出|失败|挂|仿真|跑"
)
_ABOUT_A_REGRESSION = any_of(r"regression|\bfailures\b|triage|\barray\b|回归|哪些.{0,6}失败|数组")
_ABOUT_DOCUMENTS = any_of(r"\bwiki\b|\bdocs?\b|documentation|runbook|\bmanual\b|文档|手册|知识库")
_HOGGING = any_of(r"\bwho\b.{0,30}(?:hog|hold|using|has\b)|谁.{0,8}(?:占|用)")
_ABOUT_LICENSES = any_of(r"licen[sc]e|\bseats?\b|\bholders?\b|lmstat|who has|许可|授权|席位|占用")
_ABOUT_THE_CLUSTER = any_of(
    r"\b(?:queues|hosts?|nodes?|cluster|how (?:do|can) i)\b|队列|节点|集群|怎么申请"
)
# By the kind of option: the verbs in English and in Chinese.
_LOSSES = {
    "kill": ("b?kill|s?cancel|terminate|abort|end", "杀|终止|取消|干掉|kill ?掉"),
    "requeue": ("b?re-?queue|restart|re-?run", "重跑|重启|重新(?:排队|运行)"),
}
_THE_JOB = r"(?:(?:it|them|(?:the |my |this |that )?job)\b|this\b(?! \w)|[0-9]|vcjob/)"
_LOSS = {
    kind: any_of(rf"\b(?:{english}) {_THE_JOB}", rf"(?:{chinese})(?!.?[后前过的时])")
    for kind, (english, chinese) in _LOSSES.items()
}
# Matched against the words before the verb.
_NOT_WANTED = any_of(
    r"(?:\bnot|\bnever|n't)(?: \w{1,9}){0,2} $|\b(?:why|who|what|did)\b[^.,;?]{0,30}$",
    r"(?:别|不要|不用|不想|勿)[^。,;?]{0,12}$|[不被会]$|(?:谁|为什么|为啥|会)[^。,;?]{0,12}$",
)
_ANY_ID = re.compile(f"{_NAMED}|{_NUMBERED}", re.ASCII)
_IN_ENGLISH = (
    r"(?:^|[.,;:!?。] ?|\b(?:please|just|then|and|so|now|ok|yes|you|let's|me) "
    r"|\b(?:want|need|like) to )"
    r"(?:VERB) (?:it|this|(?:the |my |this |that )?(?:job(?: #?ID)?|ID))"
    r"(?: (?:now|please|again|anyway|for me)){0,3}(?= ?[.,;:!?。]|$| (?:and|then|because|so)\b)"
)
_OBJECT = r"(?:它|(?:这个|该|我的)?(?:作业|任务)?(?: ?ID ?号?(?:作业|任务)?)?)"
_IN_CHINESE = (
    rf"(?:(?:^|[.,;:!?。] ?|请|帮我|给我|直接|那就|我要|我想)|把{_OBJECT}给?)"
    rf"(?:VERB)(?:掉|死|一下)?{_OBJECT}[了吧吗]{{0,2}}(?= ?[.,;:!?。]|$)"
)
# A request has a plain object. "Kill the job that holds it" is about some other job.
_REQUEST = {
    kind: any_of(
        _IN_ENGLISH.replace("VERB", english).replace("ID", f"(?:{_ANY_ID.pattern})"),
        _IN_CHINESE.replace("VERB", chinese).replace("ID", f"(?:{_ANY_ID.pattern})"),
    )
    for kind, (english, chinese) in _LOSSES.items()
}
_PROCESS = re.compile(r"(?i)(?:\bpid|\bprocess|进程)[/ #:]{0,3}([1-9][0-9]{0,9})(?![0-9])")
_PICK = re.compile(
    r"(?:(?:ok|yes|please|do|run|pick|choose|take|go with|option|number|no\.|"
    r"执行|选择?|就?用|第|选项|#)"
    r"[ ,]*)*([0-9]{1,2})(?:[ ,]*(?:please|个|项|号|吧))*[.!。]?",
    re.I,
)


class Question(NamedTuple):
    text: str
    topic: Topic
    job_ids: list[str]
    # The kind of option that it asks for in so many words.
    asks_for: str | None = None
    # Then a model may ask for such an option, on the person's behalf.
    mentions_a_loss: bool = False
    # The job that the request names. With none, it means the one that the talk is about.
    target: str | None = None


def read_question(text: str) -> Question:
    plain = unicodedata.normalize("NFKC", text)
    job_ids = _POD_JOB.findall(plain) + _NAMED_ID.findall(plain)
    job_ids += re.findall(_ID, _NOT_AN_ID.sub(" ", plain))
    processes = _PROCESS.findall(plain)
    job_ids = [each for each in job_ids if each not in processes]
    job_ids = list(dict.fromkeys(job_ids or [f"pid/{pid}" for pid in processes]))[:MAX_JOB_IDS]
    wanted = {
        kind: verb.start()
        for kind, pattern in _LOSS.items()
        if (verb := pattern.search(plain)) and not _NOT_WANTED.search(plain[: verb.start()][-60:])
    }
    question = Question(text, _topic(plain, job_ids), job_ids, None, bool(wanted))
    for kind, verb_at in wanted.items():
        if (request := _REQUEST[kind].search(plain)) and request.start() <= verb_at:
            named = _ANY_ID.search(request[0])
            target = named[0] if named else None
            # "It" may as well mean a process, or any of several jobs.
            is_clear = target in job_ids if target else len(job_ids) <= 1 and not processes
            if is_clear:
                return question._replace(asks_for=kind, target=target)
    return question


def _topic(text: str, job_ids: list[str]) -> Topic:
    if len(text) < 80 and _GREETING.fullmatch(text):
        return "greeting"
    if _ABOUT_DOCUMENTS.search(text):
        return "documents"
    if _ABOUT_A_REGRESSION.search(text):
        return "regression"
    if _HOGGING.search(text) and _ABOUT_LICENSES.search(text) and not job_ids:
        return "license"
    if job_ids or _ABOUT_A_JOB.search(text):
        return "job"
    if _ABOUT_LICENSES.search(text):
        return "license"
    return "other" if _ABOUT_THE_CLUSTER.search(text) else "job"


def picked_number(text: str) -> int | None:
    """Read "2", "do 2" or "选 2". Anything more, such as "don't do 2" or "2?", is no pick."""
    match = _PICK.fullmatch(unicodedata.normalize("NFKC", text).strip()[:80])
    return int(match[1]) if match else None


def is_chinese(text: str) -> bool:
    return bool(re.search(r"[\u4e00-\u9fff]", text))
