"""The settings file of `offnormal serve`."""

import os
import re
import tomllib
from collections import Counter
from ipaddress import ip_address
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    SecretStr,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from offnormal.api.settings import TABLES
from offnormal.asset.stored import KEPT_ROWS, SNAPSHOT_ROWS
from offnormal.core.errors import InputError
from offnormal.store.outbox import Route

TOKEN_VARIABLE = "OFFNORMAL_TOKEN"
ADMIN = "admin"  # the name of the token that every service has


def is_loopback(host: str) -> bool:
    """Whether a host name or address can only mean this machine."""
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def is_remote(url: str) -> bool:
    """Whether the environment's proxy applies: none stands between us and this machine."""
    return not is_loopback(urlsplit(url).hostname or "")


def asset_name(name: str) -> str:
    """A name that is one segment of a URL's path, and one line of a log."""
    if not (0 < len(name) <= 100 and name.isprintable() and "/" not in name and name.strip(". ")):
        raise ValueError("an asset's name is 1 to 100 printable characters, without a slash")
    return name


def _plain_name(*taken: str) -> AfterValidator:
    def check(name: str) -> str:
        if not re.fullmatch(r"\w[\w.@ -]{0,63}", name):
            raise ValueError("a name is up to 64 letters, digits, spaces and the signs _ - . @")
        if name.lower() in taken:
            raise ValueError(f"the name {name} is taken")
        return name

    return AfterValidator(check)


def header_token(token: SecretStr) -> SecretStr:
    """A token that fits in a header. An HTTP client would quote any other in its error."""
    text = token.get_secret_value()
    if not (text.isascii() and text.isprintable()) or " " in text:
        raise ValueError("a token holds only ASCII letters, digits and punctuation")
    return token


def _file(path: Path, info: ValidationInfo) -> Path:
    path = (info.context or Path()) / path
    try:
        path.open("rb").close()
    except PermissionError:
        raise ValueError(f"the user that runs the service may not read {path}") from None
    except OSError:
        raise ValueError(f"{path} is not a file") from None
    return path


def _secret(source: Any, info: ValidationInfo) -> str:
    match source:
        case {"env": str(variable)}:
            text, place = os.environ.get(variable, ""), f"the environment variable {variable}"
        case {"file": str(path)}:
            text, place = _file(Path(path), info).read_text(encoding="utf-8-sig"), path
        case _:
            raise ValueError('a secret stays out of this file: write { env = "VARIABLE" } or { file = "PATH" }')
    if not text.strip():
        raise ValueError(f"{place} is empty or not set")
    return text.strip()


def checked_url(url: str, *schemes: str) -> str:
    """An address without credentials, which libraries would print."""
    if "@" in url.partition("://")[2].partition("/")[0]:
        raise ValueError("a user name or password must not be part of an address")
    try:
        parts = urlsplit(url)
        sound = parts.scheme in schemes and parts.hostname and parts.port != 0
    except ValueError:  # its message quotes the address
        sound = False
    if not sound:
        raise ValueError(f"give an address such as {' or '.join(f'{scheme}://HOST:PORT' for scheme in schemes)}")
    return url


def _webhook_url(source: Any, info: ValidationInfo) -> str:
    return checked_url(source if isinstance(source, str) else _secret(source, info), "http", "https")


def _sparkplug_path(path: str) -> str:
    if not re.fullmatch(r"[^/+#\x00]+(/[^/+#\x00]+){1,2}", path):
        raise ValueError("write GROUP/NODE/DEVICE, or GROUP/NODE for a node's own metrics")
    return path


AssetName = Annotated[str, AfterValidator(asset_name)]
File = Annotated[Path, AfterValidator(_file)]
Secret = Annotated[SecretStr, BeforeValidator(_secret)]
Token = Annotated[Secret, AfterValidator(header_token)]
Seconds = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Topic = Annotated[str, Field(pattern=r"^[^+#\x00]+$", max_length=1000)]


class _Table(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)


class _Identity(_Table):
    certificate: File | None = None
    key: File | None = None

    @model_validator(mode="after")
    def _paired(self) -> Self:
        if (self.certificate is None) != (self.key is None):
            raise ValueError("certificate and key go together")
        return self


class _Login(_Identity):
    username: str | None = None
    password: Secret | None = None

    @model_validator(mode="after")
    def _named(self) -> Self:
        if self.password and not self.username:
            raise ValueError("a password needs a username")
        return self


class NamedToken(_Table):
    role: Literal["source", "viewer", "operator", "engineer"]
    token: Token | None = None  # by default made in the state folder


class HttpSettings(_Identity):
    token: Token | None = None  # the admin's
    url: Annotated[str, AfterValidator(lambda url: checked_url(url, "http", "https"))] | None = None  # of the page
    tokens: dict[Annotated[str, _plain_name(ADMIN)], NamedToken] = {}


class Limits(_Table):
    assets: int = Field(default=5000, ge=1)
    batch: int = Field(default=5000, ge=1)
    body_bytes: int = Field(default=16 * 2**20, ge=1024)
    rows: int = Field(default=KEPT_ROWS, ge=SNAPSHOT_ROWS)  # kept of each asset
    events: int = Field(default=100_000, ge=1)  # kept in all
    silence_s: Seconds | None = None
    outage_s: Seconds = 30.0  # for which a link or a receiver may fail before that is announced
    connections: int = Field(default=5000, ge=10)
    unpublished: int = Field(default=1_000_000, ge=1)  # rows that wait for the broker


class AssetSettings(_Table):
    model: File | None = None
    period_s: Seconds | None = None
    silence_s: Seconds | None = None
    hold_s: Seconds | None = None
    wait_s: Seconds | None = None
    tags: dict[str, str] = {}  # channel -> its name in samples


class MqttSettings(_Login):
    url: Annotated[str, AfterValidator(lambda url: checked_url(url, "mqtt", "mqtts"))]
    ca: File | None = None
    client_id: str | None = None
    prefix: Topic = "offnormal"
    publish: frozenset[Literal["rows", "expected"]] = frozenset({"rows"})
    topics: dict[AssetName, Topic] = {}  # asset -> a topic of whole samples
    tags: dict[AssetName, dict[str, Topic]] = {}  # asset -> channel -> a topic of bare values
    sparkplug: dict[AssetName, Annotated[str, AfterValidator(_sparkplug_path)]] = {}  # asset -> its node or device
    rebirth: bool = True
    reorder_s: Seconds = 2.0  # for which Sparkplug messages wait for one that they overtook

    @model_validator(mode="after")
    def _encrypted(self) -> Self:
        if (self.ca or self.certificate) and urlsplit(self.url).scheme != "mqtts":
            raise ValueError("certificates need an mqtts:// address")
        return self


class OpcuaSettings(_Login):
    url: Annotated[str, AfterValidator(lambda url: checked_url(url, "opc.tcp"))]
    server_certificate: File | None = None
    policy: Literal["Basic256Sha256", "Aes128Sha256RsaOaep", "Aes256Sha256RsaPss"] = "Basic256Sha256"
    unencrypted_password: bool = False
    delay_s: Seconds = 2.0
    history_s: float = Field(default=7 * 86_400, ge=0, allow_inf_nan=False)  # the most that is read after an outage
    tags: dict[AssetName, Annotated[dict[str, str], Field(min_length=1)]]  # asset -> channel -> node

    @model_validator(mode="after")
    def _encrypted(self) -> Self:
        if (self.certificate is None) != (self.server_certificate is None):
            raise ValueError("an encrypted session needs certificate, key and server_certificate")
        if self.password and not (self.certificate or self.unencrypted_password):
            raise ValueError("a password needs certificate, key and server_certificate, or unencrypted_password = true")
        return self


class _Routed(_Table):
    assets: tuple[str, ...] = Field(default=("*",), min_length=1)
    severity: Literal["warning", "urgent"] = "warning"


class NotifySettings(_Routed):
    url: Secret  # as Apprise reads it


class WebhookSettings(_Routed):
    url: Annotated[SecretStr, BeforeValidator(_webhook_url)]  # chat services put their secret in the path
    token: Token | None = None
    ca: File | None = None


class Settings(_Table):
    http: HttpSettings = HttpSettings()
    limits: Limits = Limits()
    assets: dict[AssetName, AssetSettings] = {}
    mqtt: MqttSettings | None = None
    opcua: tuple[OpcuaSettings, ...] = ()
    webhook: WebhookSettings | None = None
    notify: dict[Annotated[str, _plain_name("webhook", "mqtt")], NotifySettings] = {}

    def routes(self) -> dict[str, Route]:
        """What each receiver of announcements wants."""
        routed: dict[str, _Routed] = self.notify | ({"webhook": self.webhook} if self.webhook else {})
        routes = {name: Route(own.assets, own.severity) for name, own in routed.items()}
        return routes | ({"mqtt": Route()} if self.mqtt else {})

    def asset(self, name: str) -> AssetSettings:
        return self.assets.get(name, _UNLISTED)

    def tagged(self) -> list[tuple[str, dict[str, str]]]:
        """Each asset whose rows the service builds from single tags, with those tags."""
        pairs = [pair for source in (self.mqtt, *self.opcua) if source for pair in source.tags.items()]
        return pairs + [(name, {}) for name in (self.mqtt.sparkplug if self.mqtt else ())]

    def by_exception(self, name: str) -> bool:
        """Whether the asset's source tells of every change, so that a reading stands until then."""
        return any(name in server.tags for server in self.opcua) or bool(self.mqtt and name in self.mqtt.sparkplug)

    def names(self) -> set[str]:
        """Every asset that the file mentions."""
        return {*self.assets, *dict(self.tagged()), *(self.mqtt.topics if self.mqtt else ())}

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        for name, sources in Counter(name for name, _ in self.tagged()).items():
            if sources > 1:
                raise ValueError(f"the tags of {name!r} must all come from one server")
        if len(self.names()) > self.limits.assets:
            raise ValueError(f"it names more than {self.limits.assets} assets: raise limits.assets")
        return self


_UNLISTED = AssetSettings()


def load_settings(path: Path | None) -> Settings:
    """Read the file. Paths in it start from its folder, and no message repeats a value, which may be a secret."""
    if path is None:
        return Settings()
    try:
        tables = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        ours = {name: table for name, table in tables.items() if name not in TABLES}
        return Settings.model_validate(ours, context=path.parent)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"])) or "the file"
        raise InputError(f"{path}: {place}: {first['msg'].removeprefix('Value error, ')}.") from None
    except ValueError as error:
        raise InputError(f"{path} is not UTF-8 TOML: {error}.") from None


def environment_token() -> SecretStr | None:
    """The token of OFFNORMAL_TOKEN."""
    text = os.environ.get(TOKEN_VARIABLE, "").strip()
    try:
        return header_token(SecretStr(text)) if text else None
    except ValueError as error:
        raise InputError(f"{TOKEN_VARIABLE}: {error}.") from None
