"""Settings. config.yaml describes each one."""

import functools
import ipaddress
import os
import re
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
import platformdirs
from msgspec import Meta

from rtspk import validation
from rtspk.errors import InputError

ENDPOINT = "tcp://127.0.0.1:5560"
PROXY = "tcp://127.0.0.1:10301"
_LARGEST_FILE = 1 << 16
MethodName = Literal[
    "robust", "compact", "fuzzy", "knn", "knn-condensed", "knn-fcm", "vq", "gmm", "choquet"
]
SourceName = Annotated[str, Meta(min_length=1, max_length=64)]
_fields = functools.cache(msgspec.structs.fields)


class Section(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Checks itself in the same way, whether it comes from a file or from Python."""

    def __post_init__(self) -> None:
        for field in _fields(type(self)):
            if (value := getattr(self, field.name)) is not field.default:
                value = validation.convert_field(value, field)
                msgspec.structs.force_setattr(self, field.name, value)
        self._check()

    def _check(self) -> None:
        """Refuse what the fields' types cannot."""


class Features(Section, frozen=True):
    """The front end of the papers' methods. What is left blank is the method's own."""

    kind: Literal["cepstrum", "mfcc", "lpc"] | None = None
    frame: Annotated[int, Meta(ge=128, le=1024, multiple_of=64)] = 256
    coefficients: Annotated[tuple[Annotated[int, Meta(ge=0, le=31)], ...], Meta(max_length=32)] = ()
    radii: Annotated[tuple[Annotated[float, Meta(ge=1e-3, le=1e3)], ...], Meta(max_length=32)] = ()
    rasta: bool = False

    def _check(self) -> None:
        usual = min(len(self.radii), 31)  # c1 onwards
        if self.radii and len(self.radii) != (len(self.coefficients) or usual):
            raise InputError("give as many radii as coefficients")
        if len(set(self.coefficients or range(len(self.radii)))) == 1:
            raise InputError("choose at least two coefficients")


class Input(Section, frozen=True):
    source: SourceName = "microphone"
    device: str | None = None
    channel: Annotated[int, Meta(ge=0, le=31)] | None = None


class Port(Section, frozen=True):
    """An input that takes Wyoming audio."""

    source: SourceName = "assistant"
    uri: str = PROXY

    def _check(self) -> None:
        address(self.uri)


class Wyoming(Section, frozen=True):
    listen: str | Annotated[tuple[Port, ...], Meta(max_length=64)] | None = None
    upstream: str | None = None
    allow: tuple[str, ...] = ()
    tag: bool = False
    strangers: Literal["pass", "drop"] = "pass"

    @property
    def ports(self) -> tuple[Port, ...]:
        if isinstance(self.listen, str):
            return (Port(uri=self.listen),)
        return self.listen or ((Port(),) if self.upstream else ())

    def _check(self) -> None:
        ours = [address(port.uri) for port in self.ports]
        if len(set(ours)) < len(ours):
            raise InputError("each of the ports needs a `uri` of its own")
        if self.upstream is not None and address(self.upstream) in ours:
            raise InputError("`upstream` is the proxy itself; give the speech-to-text server")
        for client in self.allow:
            try:
                ipaddress.ip_network(client, strict=False)
            except ValueError:
                raise InputError(
                    f"`allow` takes addresses such as 192.168.1.5 or 10.0.0.0/24, not {client!r}"
                ) from None


class Curve(Section, frozen=True):
    key: str | None = None
    clients: tuple[str, ...] = ()

    def _check(self) -> None:
        if bool(self.key) != bool(self.clients):
            raise InputError("give both the daemon's key and the clients that may subscribe")


class Mqtt(Section, frozen=True):
    host: str | None = None
    port: Annotated[int, Meta(ge=1, le=65535)] | None = None
    username: str | None = None
    password: str | None = None
    tls: bool = False
    ca_file: str | None = None
    node: Annotated[str, Meta(max_length=64)] | None = None
    discovery_prefix: Annotated[str, Meta(pattern=r"^[\w/-]+\Z", max_length=64)] = "homeassistant"

    def _check(self) -> None:
        if self.password and not self.username:
            raise InputError("a password needs a username")
        if self.host and not _is_host(self.host):
            raise InputError("`host` should be a host name or an IP address, and nothing more")

    def __repr__(self) -> str:
        return f"Mqtt(host={self.host!r}, ...)"  # never the password


class Config(Section, frozen=True):
    store: Annotated[str, Meta(min_length=1)] | None = None
    method: MethodName = "robust"
    verifier: str | None = None
    verifier_family: Literal["wespeaker", "3d-speaker"] | None = None
    stranger_rate: Annotated[float, Meta(ge=0.001, le=0.5)] = 0.02
    pause: Annotated[float, Meta(ge=0.5, le=10)] = 0.7
    features: Features = Features()
    inputs: Annotated[tuple[Input, ...], Meta(min_length=1, max_length=64)] = (Input(),)
    endpoint: str = ENDPOINT
    curve: Curve = Curve()
    insecure_endpoint: bool = False
    mqtt: Mqtt = Mqtt()
    wyoming: Wyoming = Wyoming()

    @property
    def microphones(self) -> tuple[Input, ...]:
        """Beside the Wyoming proxy, no microphone opens unless one is named."""
        return () if self.wyoming.ports and self.inputs == (Input(),) else self.inputs

    @property
    def sources(self) -> list[str]:
        return [entry.source for entry in self.microphones + self.wyoming.ports]

    def _check(self) -> None:
        if len(set(self.sources)) < len(self.sources):
            raise InputError("each of the inputs needs a `source` of its own")


def address(uri: str) -> tuple[str, int]:
    """The host and the port of a Wyoming URI."""
    parts = re.fullmatch(r"tcp://(\[.+\]|[^:]+):([0-9]{1,5})/?", uri)
    if not (parts and _is_host(host := parts[1].strip("[]")) and 0 < int(parts[2]) < 65536):
        raise InputError(f"a Wyoming address has the form {PROXY}")
    return host, int(parts[2])


def _is_host(host: str) -> bool:
    try:
        host.encode("idna")  # as the resolver will; it refuses an empty or overlong label
        return bool(re.fullmatch(r"[\w.-]+", host) or ipaddress.ip_address(host))
    except ValueError:
        return False


def default_file() -> Path:
    return platformdirs.user_config_path("rtspk") / "config.yaml"


def load(source: Config | str | os.PathLike[str] | None = None, **flags: Any) -> Config:
    """Settings from a `Config`, a file or the user's file, under the flags that are not None."""
    if source is None:
        source = default_file() if os.path.lexists(default_file()) else Config()
    config = source if isinstance(source, Config) else _read(Path(source))
    if given := {name: value for name, value in flags.items() if value is not None}:
        return validation.convert(msgspec.to_builtins(config) | given, Config)
    return config


def save(config: Config, path: str) -> None:
    """Write what is not a default to a new file. It may hold a password, so it is private."""
    import yaml

    ours, usual = msgspec.to_builtins(config), msgspec.to_builtins(Config())
    changed = {name: value for name, value in ours.items() if value != usual[name]}
    with open(path, "x", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        yaml.safe_dump(changed, file, sort_keys=False, default_flow_style=None)


def _read(path: Path) -> Config:
    try:
        with open(path, "rb") as file:
            content = file.read(_LARGEST_FILE + 1)
        if len(content) > _LARGEST_FILE:
            raise InputError("too large to be a settings file")
        data = validation.parse(content) or {}
        if not isinstance(data, dict):
            raise InputError("should hold lines of the form `name: value`")
        config = validation.convert(data, Config)
    except OSError as error:
        raise InputError(f"cannot read the settings in {path}: {error.strerror}") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None

    def beside(name: str | None) -> Any:
        return None if name is None else str(path.parent.absolute() / os.path.expanduser(name))

    is_file = config.verifier and any(mark in config.verifier for mark in "./")  # or a short name
    return msgspec.structs.replace(
        config,
        verifier=beside(config.verifier) if is_file else config.verifier,
        store=beside(config.store),
        curve=Curve(beside(config.curve.key), tuple(map(beside, config.curve.clients))),
        mqtt=msgspec.structs.replace(config.mqtt, ca_file=beside(config.mqtt.ca_file)),
    )
