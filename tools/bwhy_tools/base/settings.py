"""What a site or a user can set. docs/settings.md explains each entry."""

import re
import shlex
from datetime import tzinfo
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, SecretStr

from bwhy_tools.base.addresses import is_address, split_list
from bwhy_tools.base.wording import Language

MemoryUnit = Literal["KB", "MB", "GB", "TB"]
WebhookShape = Literal["json", "slack", "feishu", "wecom", "dingtalk"]


def _as_words(value: object) -> object:
    return shlex.split(value) if isinstance(value, str) else value


def _as_list(value: object) -> object:
    return [value] if isinstance(value, str) else value


def _addresses(values: tuple[str, ...]) -> tuple[str, ...]:
    parts = tuple(part for value in values for part in split_list(value))
    for part in parts:
        if not is_address(part):
            raise ValueError(f"{part!r} is neither port@host nor the path of a license file")
    return parts


def _has_memory_field(template: str) -> str:
    if re.findall(r"\{[^}]*\}?|\}", template) != ["{amount}"]:
        raise ValueError("must hold {amount} once, as in rusage[mem={amount}]")
    return template


def _as_names(value: object) -> object:
    return re.findall(r"[^\s,，]+", value) if isinstance(value, str) else value


def _known_encoding(name: str) -> str:
    try:
        b"a".decode(name, errors="replace")
    except LookupError as error:
        raise ValueError(f"{name!r} is not an encoding, as utf-8 and gbk are") from error
    return name


def _known_zone(name: str) -> str:
    from zoneinfo import ZoneInfo

    try:
        ZoneInfo(name)
    except (KeyError, OSError, ValueError) as error:
        raise ValueError(f"{name!r} is not a time zone, as UTC and Asia/Shanghai are") from error
    return name


def _web_address(text: str) -> str:
    if not re.fullmatch(r"https?://\S+", text.strip()):
        raise ValueError("must start with https:// or http://, and hold no blank")
    return text.strip()


def _mail_address(text: str) -> str:
    if not re.fullmatch(r"[\w+-]+(\.[\w+-]+)*@[\w-]+(\.[\w-]+)*", text, re.ASCII):
        raise ValueError("must be one bare address, such as bwhy@example.com")
    return text


def _owner_address(template: str) -> str:
    mailbox, at, domain = template.partition("@")
    try:
        _mail_address(mailbox.replace("{user}", "user") + at + domain)
    except ValueError:
        raise ValueError("must be one bare address, such as {user}@example.com") from None
    return template


Names = Annotated[tuple[str, ...], BeforeValidator(_as_names)]
Words = Annotated[tuple[str, ...], BeforeValidator(_as_words)]
Addresses = Annotated[tuple[str, ...], BeforeValidator(_as_list), AfterValidator(_addresses)]
HomePath = Annotated[Path, AfterValidator(Path.expanduser)]
Paths = Annotated[tuple[HomePath, ...], BeforeValidator(_as_list)]
Seconds = Annotated[float, Field(gt=0, le=3600)]


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    lang: Language | None = None
    texts_dir: HomePath | None = None
    skills_dir: HomePath | None = None
    docs_dirs: Paths = ()
    log_level: Literal["info", "debug"] | None = None
    admin_contact: str | None = None
    memory_request: Annotated[str, AfterValidator(_has_memory_field)] = "rusage[mem={amount}]"
    scheduler: Literal["lsf", "slurm", "kubernetes"] | None = None
    kube_context: str | None = None
    log_encoding: Annotated[str, AfterValidator(_known_encoding)] | None = None
    lsf_unit: MemoryUnit | None = None

    license_servers: Addresses = ()
    rlm_servers: Addresses = ()
    lmstat: Words = ()
    rlmstat: Words = ()
    license_prefix: Words = ()
    license_messages: Paths = ()
    license_logs: Paths = ()
    license_log_zone: Annotated[str, AfterValidator(_known_zone)] | None = None
    license_options: Paths = ()
    expiry_days: Annotated[int, Field(ge=0, le=3650)] = 14

    site_checks: Paths = ()
    progress_counters: Paths = ()
    failure_kinds: Paths = ()
    triage_logs: Annotated[str, Field(min_length=1)] | None = None
    read_only: bool = False
    allowed_commands: Paths = ()
    read_roots: Paths = ()
    state_dir: HomePath | None = None
    menu_lifetime: Annotated[float, Field(gt=0, le=24 * 3600)] = 900

    probe: bool = True
    probe_queue: str | None = None
    probe_options: Words = ()
    stacks: bool = True
    inspect_seconds: Annotated[float, Field(ge=0.5, le=30)] = 3

    command_timeout: Seconds = 15
    probe_timeout: Seconds = 20
    file_timeout: Seconds = 5
    scan_timeout: Seconds = 120
    sample_interval: Seconds = 30
    verify_timeout: Seconds = 15

    operators: Names = ()
    sweep_timeout: Seconds = 120
    history_file: HomePath | None = None
    history_days: Annotated[float, Field(gt=0, le=3650)] = 30
    license_history_days: Annotated[float, Field(gt=0, le=3650)] = 400
    webhook_url: Annotated[str, AfterValidator(_web_address)] | None = None
    webhook_shape: WebhookShape = "json"
    webhook_secret: SecretStr | None = None
    alert_slot_hours: Annotated[float, Field(ge=0)] = 0.5

    mail_to: Annotated[str, AfterValidator(_owner_address)] | None = None
    mail_from: Annotated[str, AfterValidator(_mail_address)] | None = None
    mail_server: Annotated[str, Field(pattern=r"^\S+$")] = "localhost"
    mail_port: Annotated[int, Field(ge=1, le=65535)] | None = None
    mail_security: Literal["none", "starttls", "tls"] = "none"
    mail_login: str | None = None
    mail_password: SecretStr | None = None
    mail_after: Annotated[float, Field(ge=0, le=7 * 24 * 3600)] = 1800
    mail_interval: Annotated[float, Field(ge=0, le=7 * 24 * 3600)] = 3600

    metrics_file: HomePath | None = None
    metrics_features: Annotated[int, Field(ge=0, le=10_000)] = 200
    metrics_readers: Names = ()
    metrics_seconds: Seconds = 60

    server_actions: bool = False
    server_peeks: bool = True
    server_names: Names = ()
    server_origins: Names = ()
    cache_seconds: Annotated[float, Field(ge=0, le=600)] = 15
    requests_per_minute: Annotated[int, Field(ge=1)] = 600

    model: str | None = None
    model_timeout: Seconds = 120
    anonymize: bool = False
    max_steps: Annotated[int, Field(ge=1, le=100)] = 8
    max_turn_tokens: Annotated[int, Field(ge=1000)] = 80_000
    context_tokens: Annotated[int, Field(ge=2000)] = 16_000

    @property
    def may_probe(self) -> bool:
        return self.probe and not self.read_only

    @property
    def license_zone(self) -> tzinfo | None:
        from zoneinfo import ZoneInfo

        return ZoneInfo(self.license_log_zone) if self.license_log_zone else None


# These decide which commands are run, so a recording carries them and a replay uses its own.
RECORDED_SETTINGS = frozenset(
    {
        "scheduler",
        "lsf_unit",
        "license_servers",
        "rlm_servers",
        "lmstat",
        "rlmstat",
        "license_prefix",
        "probe_queue",
        "sample_interval",
        "triage_logs",
    }
)
