"""The config file. Relative paths in it start at its own folder."""

import os
import tomllib
from ipaddress import ip_address
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    Field,
    IPvAnyNetwork,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from analyzers.findings import Site
from analyzers.media.character_sets import check_character_set
from analyzers.models.folder import ModelChoice
from analyzers.segment_names import DEFAULT_NAMES
from dicom_node.config.rules import AeTitle, Rule
from dicom_node.config.time_zone import check_time_zone
from dicom_node.errors import ConfigError
from reporting.kinds import ObjectKind
from reporting.oru_settings import OruSettings


def _beside_config(path: Path, info: ValidationInfo) -> Path:
    return Path(info.context or "", path.expanduser()).resolve()


def _postgres_url(url: str) -> str:
    if not url.startswith(("postgresql://", "postgres://")):
        raise ValueError("it must begin with postgresql://; leave it out to use SQLite")
    return url


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


LocalPath = Annotated[Path, AfterValidator(_beside_config)]
Port = Annotated[int, Field(ge=1, le=65535)]
Host = Annotated[str, Field(min_length=1)]


class Section(BaseModel, extra="forbid", frozen=True):
    pass


class ServerTls(Section):
    certificate: LocalPath
    key: LocalPath
    client_ca: LocalPath | None = None
    """The authority that must have signed a caller's certificate, if one is required."""


class ClientTls(Section):
    ca: LocalPath | None = None
    """The system's authorities if unset."""
    certificate: LocalPath | None = None
    key: LocalPath | None = None


class Caller(Section):
    ae_title: AeTitle
    address: IPvAnyNetwork | None = None
    issuer: str = ""
    """The issuer of the Patient ID, for objects that name none."""
    character_set: Annotated[str, AfterValidator(check_character_set)] = ""
    """The character set for objects that declare none."""

    def may_call_from(self, address: str) -> bool:
        return self.address is None or ip_address(address) in self.address


class Dicom(Section):
    ae_title: AeTitle = "ENDONODE"
    host: Host = "127.0.0.1"
    port: Port = 11112
    callers: list[Caller] = []
    tls: ServerTls | None = None
    max_associations: PositiveInt = 32
    max_object_gb: PositiveFloat = 64
    timeout_seconds: PositiveFloat = 120

    @model_validator(mode="after")
    def _no_strangers(self) -> Self:
        if not is_loopback(self.host) and not self.callers:
            raise ValueError(f"listening on {self.host} needs at least one [[dicom.callers]] entry")
        return self

    def caller(self, calling_ae: str, address: str) -> Caller | None:
        return next((one for one in self.callers if one.ae_title == calling_ae and one.may_call_from(address)), None)

    def character_set(self, calling_ae: str) -> str:
        """The stated character set, for an object whose sender's address is no longer known."""
        stated = {one.character_set for one in self.callers if one.ae_title == calling_ae}
        return stated.pop() if len(stated) == 1 else ""


class Studies(Section):
    quiet_seconds: PositiveFloat = 30
    stall_seconds: PositiveFloat = 300
    """The time without progress after which an analysis has hung."""
    drain_seconds: NonNegativeFloat = 30
    exhaustive: bool = False


class Storage(Section):
    reserve_gb: NonNegativeFloat = 1
    """The space that must stay free. Objects are refused rather than leave less."""
    keep_days: NonNegativeFloat | None = None
    disk_mark_percent: Annotated[float, Field(gt=0, le=100)] | None = None


class Console(Section):
    host: Host = "127.0.0.1"
    port: Port = 8080
    tls: ServerTls | None = None
    organization: Annotated[str, Field(pattern=r"^[^\\\x00-\x1f]{1,64}$")] = "Endoscopy unit"
    """The organization on whose behalf clinicians sign."""
    idle_minutes: PositiveFloat = 30
    max_upload_gb: PositiveFloat = 8


class Peer(Section):
    name: Annotated[str, Field(pattern=r"^\w[\w .-]{0,63}$")]
    host: Host
    port: Port
    tls: ClientTls | None = None
    timeout_seconds: PositiveFloat = 30
    max_retry_seconds: PositiveFloat = 120
    hold_until_signed: bool = False


class Pacs(Peer):
    kind: Literal["dicom"]
    ae_title: AeTitle
    objects: Annotated[list[ObjectKind], Field(min_length=1)] | None = None
    """The objects to send. If unset, they are the SR and whichever of the others the PACS takes."""


class Ehr(Peer, OruSettings):
    kind: Literal["hl7"]


Destination = Annotated[Pacs | Ehr, Field(discriminator="kind")]


class Config(Section):
    data_dir: LocalPath
    database_url: Annotated[str, AfterValidator(_postgres_url)] | None = None
    time_zone: Annotated[str, AfterValidator(check_time_zone)] | None = None
    """The system's if unset."""
    dicom: Dicom = Dicom()
    studies: Studies = Studies()
    storage: Storage = Storage()
    console: Console | None = None
    models: ModelChoice = ModelChoice()
    rules: list[Rule] = []
    segments: dict[Site, list[str]] = {}
    """More names for segments."""
    destinations: list[Destination] = []

    @field_validator("models")
    @classmethod
    def _models_beside_config(cls, choice: ModelChoice, info: ValidationInfo) -> ModelChoice:
        return ModelChoice(**{task: _beside_config(folder, info) for task, folder in choice})

    @field_validator("segments", mode="before")
    @classmethod
    def _known_segments(cls, names: object) -> object:
        if isinstance(names, dict) and (unknown := [key for key in names if key not in DEFAULT_NAMES]):
            raise ValueError(f"{unknown[0]!r} is not one of {', '.join(DEFAULT_NAMES)}")
        return names

    @field_validator("destinations")
    @classmethod
    def _names_differ(cls, destinations: list[Destination]) -> list[Destination]:
        if len({destination.name for destination in destinations}) < len(destinations):
            raise ValueError("two destinations have the same name")
        return destinations

    def called_titles(self) -> set[str]:
        return {self.dicom.ae_title, *(rule.called_ae for rule in self.rules if rule.called_ae)}


def load_config(path: Path) -> Config:
    try:
        settings = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        if url := os.environ.get("ENDONODE_DATABASE_URL"):
            settings["database_url"] = url
        return Config.model_validate(settings, context=path.parent)
    except OSError as error:
        raise ConfigError(f"cannot read {path}: {error.strerror}") from error
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise ConfigError(f"{path} is not valid TOML: {error}") from error
    except ValidationError as error:
        raise ConfigError(f"{path}: {explain(error)}") from error


def explain(error: ValidationError) -> str:
    plainer = {"extra_forbidden": "no such setting", "missing": "this setting is required"}
    return "; ".join(
        "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in fault["loc"]).lstrip(".")
        + f": {plainer.get(fault['type'], fault['msg'].removeprefix('Value error, '))}"
        for fault in error.errors()
    )
