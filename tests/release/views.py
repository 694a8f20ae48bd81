"""A version's options, settings and history as plain data, so that two can be compared."""

import json
import os
import sqlite3
import tempfile
import tomllib
from contextlib import closing
from itertools import count
from unittest.mock import patch

import typer
from pydantic import TypeAdapter

from bwhy_agent.cli import build_app


def command_line():
    """Describe each command as a JSON schema, with each spelling of an option as a property."""
    group = typer.main.get_command(build_app("--help"))
    commands = {"bwhy": group}
    for name in group.commands:
        commands[name] = typer.main.get_command(build_app(name)).commands[name]
    return {name: _as_schema(command.params) for name, command in commands.items()}


def _as_schema(parameters):
    properties, required, position = {}, [], count(1)
    for each in parameters:
        is_option = each.param_type_name == "option"
        words = each.opts + each.secondary_opts if is_option else [f"argument {next(position)}"]
        schema = TypeAdapter(each.type_descriptor.annotation).json_schema()
        for key, attribute in {"default": "default", "minimum": "min", "maximum": "max"}.items():
            if (value := getattr(each, attribute, None)) is not None:
                schema[key] = value
        properties |= dict.fromkeys(words, schema)
        required += words if each.required else []
    return {"type": "object", "properties": properties, "required": required}


def history_rows(path):
    with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as db:
        db.row_factory = sqlite3.Row
        tables = db.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
        return {name: list(map(dict, db.execute(f"SELECT * FROM {name}"))) for (name,) in tables}


def loaded_settings(load_settings, stored):
    """Load no settings, then the stored file, then its values as BWHY_* variables."""
    config = stored / "config.toml"
    variables = {
        f"BWHY_{name.upper()}": str(value[0] if isinstance(value, list) else value)
        for name, value in tomllib.loads(config.read_text(encoding="utf-8")).items()
    }
    layers = {"defaults": {}, "file": {"BWHY_CONFIG": str(config)}, "variables": variables}
    loaded = {}
    with tempfile.NamedTemporaryFile() as empty:
        no_files = {"BWHY_SITE_CONFIG": empty.name, "BWHY_CONFIG": empty.name}
        for name, env in layers.items():
            with patch.dict(os.environ, no_files | env):
                loaded[name] = load_settings().model_dump_json().replace(f"{stored}/", "")
    return {name: json.loads(text) for name, text in loaded.items()}
