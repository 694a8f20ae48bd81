"""The `bwhy` command."""

import ast
import io
import os
import signal
import sys
from collections.abc import Callable
from functools import cache, partial
from importlib import import_module
from importlib.util import find_spec
from typing import Annotated, Any, NoReturn

import typer

USAGE_ERROR = 2
# Each command, and the module that holds the function of that name.
COMMANDS = {
    "diagnose": "diagnose",
    "top": "top",
    "triage": "triage",
    "wait": "wait",
    "pid": "diagnose",
    "inspect": "inspect",
    "log": "logs",
    "docs": "docs",
    "demo": "diagnose",
    "job": "lookups",
    "jobs": "lookups",
    "licenses": "lookups",
    "ask": "ask",
    "chat": "ask",
    "approve": "approve",
    "audit": "approve",
    "check": "site",
    "capture": "site",
    "sweep": "sweep",
    "watch": "sweep",
    "history": "sweep",
    "serve": "serve",
    "token": "serve",
    "skills": "skills",
    "completion": "completion",
}


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print("bwhy", version("bwhy"))
        raise typer.Exit


def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    """Tells you why your batch job is stuck. `bwhy JOB` is short for `bwhy diagnose JOB`."""


def _places(word: str) -> dict[str, tuple[str, str]]:
    """Give the module and function of each command, or of `word` alone if it is one of ours."""
    own = {name: (f"{__name__}.{module}", name) for name, module in COMMANDS.items()}
    if word in own:
        return {word: own[word]}
    from importlib.metadata import entry_points

    # The harness depends on this package, so it joins by an entry point and not an import.
    joined = entry_points(group="bwhy.commands")
    return own | {entry.name: (entry.module, entry.attr) for entry in joined}


def command_names() -> list[str]:
    return list(_places(""))


@cache
def _docstrings(module: str) -> dict[str, str | None]:
    """Read them from the source, since importing every command would take over a second."""
    spec: Any = find_spec(module)
    parts = ast.parse(spec.loader.get_source(module)).body
    return {each.name: ast.get_docstring(each) for each in parts if type(each) is ast.FunctionDef}


def build_app(word: str) -> typer.Typer:
    """Load only the command that was typed. The others are there to be listed, or suggested."""
    app = typer.Typer(
        callback=_options,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for name, (module, function) in _places(word).items():
        if name == word:
            app.command(name)(getattr(import_module(module), function))
        else:
            app.command(name, help=_docstrings(module)[function])(lambda: None)
    return app


def with_default_command(arguments: list[str]) -> list[str]:
    """Put the command first. `bwhy 4711`, `bwhy --json` and `bwhy` all mean `bwhy diagnose`."""
    if arguments[:1] in (["-h"], ["--help"], ["--version"]):
        return arguments
    word = _first_word(arguments)
    if word.isalpha() and word in _places(word):
        at = _words(arguments)[0]
        return [word, *arguments[:at], *arguments[at + 1 :]]
    return ["diagnose", *arguments]


def _words(arguments: list[str]) -> list[int]:
    """Give the positions of those that are neither an option nor its value."""
    before = ["", *arguments]
    is_a_value = [each in ("--lang", "--replay") for each in before]
    return [at for at, x in enumerate(arguments) if not x.startswith("-") and not is_a_value[at]]


def _first_word(arguments: list[str]) -> str:
    return next((arguments[at] for at in _words(arguments)), "")


class OutputLost(Exception):
    """Stdout takes no more. This is no OSError, lest it pass for a failure of some other file."""

    def __init__(self, error: OSError):
        self.error = error


class _Outlet(io.FileIO):
    """Discards everything after a failed write, so that Python has no complaint at exit."""

    error: OSError | None = None

    def write(self, data: Any) -> int:
        if self.error is None:
            try:
                return super().write(data)
            except OSError as error:
                self.error = error
                # A remark that cannot be shown is no reason to stop.
                if self.fileno() == 1:
                    raise OutputLost(error) from error
        return len(data)


def _guard_stream(name: str, descriptor: int) -> _Outlet:
    old, outlet = getattr(sys, name), _Outlet(descriptor, "w", closefd=False)
    stream = io.TextIOWrapper(
        io.BufferedWriter(outlet),
        encoding=old.encoding if old else None,
        # Login hosts often run in the C locale, where a Chinese job name could not be printed.
        errors="backslashreplace",
        line_buffering=old is None or old.line_buffering or old.write_through,
    )
    setattr(sys, name, stream)
    return outlet


def _fill_closed_descriptors() -> None:
    """Or the next file to be opened would get our output. Writing to these still fails."""
    while (descriptor := os.open(os.devnull, os.O_RDONLY)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)
    if sys.stdin is None:
        sys.stdin = io.TextIOWrapper(io.FileIO(0, closefd=False))


def _end_without_output(error: OSError, arguments: list[str]) -> NoReturn:
    # A reader such as `head` has what it wanted.
    if isinstance(error, ConnectionError):
        sys.exit(128 + signal.SIGPIPE)
    _remark(arguments, "serve.output_lost", why=error.strerror)
    sys.exit(1)


def _suggest_a_command(arguments: list[str]) -> None:
    """What was taken for a job's name may be a mistyped command."""
    from difflib import get_close_matches

    word, names = _first_word(arguments), command_names()
    for command in get_close_matches(word, names, 1) if word not in names else ():
        _remark(arguments, "error.meant_command", command=command)


def _remark(arguments: list[str], key: str, **values: object) -> None:
    from bwhy_tools.base.settings_files import locale_language
    from bwhy_tools.base.wording import Language, Wording, say

    typed = " ".join(arguments).replace("=", " ")
    languages: tuple[Language, ...] = ("en", "zh")
    language = next((each for each in languages if f"--lang {each}" in typed), locale_language())
    print(f"bwhy: {Wording(language)(say(key, **values))}", file=sys.stderr)


def _run(app: typer.Typer, arguments: list[str], stdout: _Outlet) -> None:
    lost: OutputLost | None = None
    try:
        try:
            app(arguments, prog_name="bwhy")
        finally:
            sys.stdout.flush()
    except OutputLost as error:
        lost = error
    except SystemExit as end:
        if end.code == USAGE_ERROR:
            _suggest_a_command(sys.argv[1:])
        raise
    finally:
        # On its way here the exception may have been wrapped in a group, or swallowed.
        if failure := lost.error if lost else stdout.error:
            _end_without_output(failure, arguments)


def load_command_line() -> Callable[[], None]:
    """Import the command that was typed, and return the call that runs it."""
    _fill_closed_descriptors()
    _guard_stream("stderr", 2)
    stdout = _guard_stream("stdout", 1)
    arguments = with_default_command(sys.argv[1:])
    return partial(_run, build_app(arguments[0]), arguments, stdout)
