"""Loading settings: the site's file, then the user's, then BWHY_* variables."""

import difflib
import os
from pathlib import Path
from string import Formatter
from typing import Any, get_args

from pydantic import ValidationError

from bwhy_tools.base.errors import BwhyError, first_problem
from bwhy_tools.base.settings import Settings
from bwhy_tools.base.user_files import read_toml
from bwhy_tools.base.wording import Language, Wording, bundled_texts, flatten, say


def settings_files() -> list[Path]:
    """List the files to read, the stronger last. One named by a variable must exist."""
    config_home = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    usual = {
        "BWHY_SITE_CONFIG": Path("/etc/bwhy/config.toml"),
        "BWHY_CONFIG": config_home / "bwhy" / "config.toml",
    }
    paths = []
    for variable, path in usual.items():
        if named := os.environ.get(variable):
            paths.append(Path(named).expanduser())
        elif os.access(path, os.F_OK):
            paths.append(path)
    return paths


def load_settings() -> Settings:
    layers = [
        _checked(_anchored(read_toml(path), path.parent), str(path)) for path in settings_files()
    ]
    layers += [
        _checked({name: value}, origin=f"BWHY_{name.upper()}")
        for name, value in _from_environment().items()
    ]
    values = {name: value for layer in layers for name, value in layer.items()}
    # Any layer can take actions away, and none can give them back.
    values["read_only"] = any(Settings.model_validate(layer).read_only for layer in layers)
    return Settings.model_validate(values)


def _from_environment() -> dict[str, str]:
    variables = {name.upper(): value for name, value in os.environ.items()}
    found = {name: variables.get(f"BWHY_{name.upper()}") for name in Settings.model_fields}
    return {name: value for name, value in found.items() if value}


def _anchored(values: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Make relative paths start at the settings file, not at wherever bwhy is run."""

    def anchor(value: object) -> object:
        if isinstance(value, list):
            return [anchor(item) for item in value]
        return str(folder / Path(value).expanduser()) if isinstance(value, str) else value

    paths = {
        name for name, field in Settings.model_fields.items() if _holds_paths(field.annotation)
    }
    return {name: anchor(value) if name in paths else value for name, value in values.items()}


def _holds_paths(annotation: object) -> bool:
    return annotation is Path or any(map(_holds_paths, get_args(annotation)))


def _checked(values: dict[str, Any], origin: str) -> dict[str, Any]:
    for name in values.keys() - Settings.model_fields.keys():
        [nearest] = difflib.get_close_matches(name, Settings.model_fields, n=1, cutoff=0)
        raise BwhyError(say("error.unknown_setting", origin=origin, name=name, nearest=nearest))
    try:
        Settings.model_validate(values)
    except ValidationError as error:
        problem = say("error.bad_setting", origin=origin, why=first_problem(error))
        raise BwhyError(problem) from error
    return values


def locale_language() -> Language:
    for variable in ("LC_ALL", "LC_MESSAGES", "LANG"):
        if value := os.environ.get(variable):
            return "zh" if value.lower().startswith("zh") else "en"
    return "en"


def load_wording(settings: Settings) -> Wording:
    """Choose the language, and lay the site's own texts over the bundled ones."""
    language = settings.lang or locale_language()
    if settings.texts_dir is None:
        return Wording(language)
    return Wording(language, site_texts(settings.texts_dir, language))


def site_texts(folder: Path, language: Language) -> dict[str, str]:
    """A key that bwhy lacks is no error, since an upgrade may have taken it away."""
    if not folder.is_dir():
        raise BwhyError(say("error.no_folder", path=folder))
    path = folder / f"{language}.toml"
    texts = flatten(read_toml(path)) if path.exists() else {}
    bundled = bundled_texts(language)
    for key, text in texts.items():
        if key in bundled and not _fits(text, bundled[key]):
            raise BwhyError(say("error.bad_text", path=path, name=key))
    return texts


def _fits(text: str, original: str) -> bool:
    try:
        return placeholders(text) <= placeholders(original)
    except ValueError:
        return False


def placeholders(text: str) -> set[tuple[str, str | None, str | None]]:
    parts = Formatter().parse(text)
    return {(name, spec, conversion) for _, name, spec, conversion in parts if name is not None}
