"""`bwhy completion`.

Each shell's script only hands the typed line back to this command, so it outlives an upgrade.
This runs at every Tab, and so imports no more than the answer needs.
"""

import os
import re
import shlex
import threading
from collections.abc import Callable, Iterator
from enum import Enum, StrEnum
from pathlib import Path
from typing import Annotated, Any, get_args, get_type_hints

import typer

from bwhy_agent.cli import build_app, command_names, with_default_command

SCHEDULER_SECONDS = 2.0
# Among the candidates, this asks the shell to add the names of files.
FILES = "<files>"
# An array stands for its elements, which are many and need quotes.
_JOB = re.compile(r"\d+|[\w./-]+$")


class Shell(StrEnum):
    BASH = "bash"
    ZSH = "zsh"
    TCSH = "tcsh"


_BASH = """\
_bwhy() {
    local word
    COMPREPLY=()
    while IFS= read -r word; do
        if [ "$word" = '<files>' ]; then compopt -o default; else COMPREPLY+=("$word"); fi
    done <<<"$(COMMAND_LINE=${COMP_LINE:0:COMP_POINT} bwhy completion bash --candidates 2>&-)"
    [ -n "${COMPREPLY[0]-}" ] || COMPREPLY=()
}
complete -F _bwhy bwhy"""

_ZSH = """\
_bwhy() {
    local line="${words[1,CURRENT-1]} $PREFIX"
    local -a found=(${(f)"$(COMMAND_LINE=$line bwhy completion zsh --candidates 2>&-)"})
    compset -P '--[^=]#='
    compadd -- ${found:#'<files>'}
    if (( ${found[(Ie)<files>]} )); then _files; fi
    (( compstate[nmatches] ))
}
if [[ -o interactive ]]; then
    (( $+functions[compdef] )) || { autoload -Uz compinit && compinit -i -D }
    compdef _bwhy bwhy
fi"""

# tcsh sets COMMAND_LINE itself. It completes a path well only if a rule says that it is one.
_ASK = "`bwhy completion tcsh --candidates`"
_TCSH = f"complete bwhy 'C@{{vcjob,gang}}/*@{_ASK}@' 'C@[^-]*/*@f@' 'C@/*@f@' 'p@*@{_ASK}@'"

SCRIPTS = {Shell.BASH: _BASH, Shell.ZSH: _ZSH, Shell.TCSH: _TCSH}


def completion(
    shell: Annotated[Shell, typer.Argument(metavar="SHELL", help="bash, zsh or tcsh.")],
    candidates: Annotated[bool, typer.Option("--candidates", hidden=True)] = False,
) -> None:
    """Print the script that makes Tab complete commands, options and jobs."""
    if not candidates:
        print(SCRIPTS[shell])
        return
    # Any remark would land in the line that is being typed, and tcsh cannot drop stderr alone.
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    *earlier, typed = _words(os.environ.pop("COMMAND_LINE", ""))
    option = ""
    if typed.startswith("--") and "=" in typed:
        option, _, typed = typed.partition("=")
        earlier.append(option)
    found = [
        word for word in _offers(earlier[1:], typed) if word == FILES or word.startswith(typed)
    ]
    if shell is Shell.TCSH:
        found = _for_tcsh(found, option, typed)
    for word in dict.fromkeys(found):
        print(word)


def _words(line: str) -> list[str]:
    """Split the line's last command. The last word is the one being typed, and may be empty."""
    # The mark keeps an empty last word, and the endings close a quote that is still open.
    for ending in ("", "'", '"'):
        lexer = shlex.shlex(f"{line}\0{ending}", posix=True, punctuation_chars=";&|(")
        lexer.whitespace_split, lexer.commenters = True, ""
        words: list[str] = []
        try:
            for word in lexer:
                words = [] if re.fullmatch(r"[;&|(]+", word) else [*words, word.rstrip("\0")]
        except ValueError:
            continue
        return words
    return [""]


def _offers(earlier: list[str], typed: str) -> list[str]:
    if not earlier and not typed.startswith("-"):
        names = [name for name in command_names() if name.startswith(typed)]
        # `bwhy JOB` is a command too, but a command's name must not wait for the scheduler.
        return names if typed and names else [*names, *_job_ids()]
    name, *arguments = with_default_command(earlier)
    app = build_app(name)
    function = next(each.callback for each in app.registered_commands if each.name == name)
    group: Any = typer.main.get_command(app)
    parameters = group.commands[name].params
    options = [each for each in parameters if each.param_type_name == "option"]
    valued = {word: each for each in options if not each.is_flag for word in each.opts}

    if arguments and arguments[-1] in valued:
        return _values(valued[arguments[-1]], function)
    if typed.startswith("-"):
        words = [word for each in options if not each.hidden for word in each.opts]
        return [*words, "--help", *([] if earlier else ["--version"])]
    given = sum(
        not word.startswith("-") and before not in valued
        for before, word in zip(["", *arguments], arguments, strict=False)
    )
    for position, parameter in enumerate(each for each in parameters if each not in options):
        if position == given or parameter.nargs == -1:
            return _values(parameter, function)
    return []


def _values(parameter: Any, function: Callable[..., Any] | None) -> list[str]:
    # typer's own record of a parameter's type differs between its versions.
    for kind in _kinds_in(get_type_hints(function)[parameter.name]):
        if issubclass(kind, Enum):
            return [member.value for member in kind]
        if kind is Path:
            return [FILES]
    match parameter.metavar:
        case "JOB":
            return _job_ids()
        case "WHAT":
            return [*_job_ids(), FILES]
        case "PATH":
            return [FILES]
        case "CAUSE":
            from bwhy_tools.service.causes import cause_names, demos

            is_demo = parameter.param_type_name == "argument"
            return ["sweep", "triage", "usage", *demos()] if is_demo else cause_names()
    return []


def _kinds_in(annotation: Any) -> Iterator[type]:
    if isinstance(annotation, type):
        yield annotation
    for part in get_args(annotation):
        yield from _kinds_in(part)


def _job_ids() -> list[str]:
    """List the user's unfinished jobs, or none if the scheduler is absent, fails or is slow."""
    import anyio

    from bwhy_agent.cli.common import run, started
    from bwhy_tools.service.lookups import list_jobs

    async def ask() -> list[str]:
        with anyio.move_on_after(SCHEDULER_SECONDS):
            listing = await list_jobs(service, None, None, None, None, None)
            return [found[0] for info in listing.jobs if (found := _JOB.match(info.job))]
        return []

    # What blocks outside the event loop, such as a kubeconfig's login program, cannot be cancelled.
    last_resort = threading.Timer(2 * SCHEDULER_SECONDS, os._exit, [0])
    last_resort.start()
    try:
        with started(None) as service:
            return run(ask)
    except typer.Exit:
        return []
    finally:
        last_resort.cancel()


def _for_tcsh(found: list[str], option: str, typed: str) -> list[str]:
    """tcsh cannot be asked for files from here, and takes `--lang=zh` for one word."""
    words = [word for word in found if word != FILES]
    if FILES in found:
        from glob import escape, glob

        paths = sorted(glob(f"{escape(typed)}*"))  # noqa: PTH207 (it leaves out hidden files)
        words += [f"{path}/" if Path(path).is_dir() else path for path in paths]
    # After a lone candidate tcsh types a space, which would end the path at this folder.
    if len(words) == 1 and words[0].endswith("/"):
        words.append(f"{words[0]}.")
    return [f"{option}={word}" if option else word for word in words]
