"""Where events go, following the settings: a ZeroMQ socket, and perhaps an MQTT broker."""

import logging
from collections.abc import Callable

from rtspk.config import Config
from rtspk.daemon import endpoint, mqtt, proxy
from rtspk.daemon.publisher import Guests, Publisher
from rtspk.daemon.sensors import Sensors
from rtspk.errors import RtspkError

log = logging.getLogger(__name__)


def check(config: Config) -> Config:
    """Refuse settings that the daemon could not run with. Nothing is opened or written."""
    endpoint.check(config)
    proxy.check(config.wyoming)
    Guests.read(config.curve)
    if config.mqtt.host:
        mqtt.client(config.mqtt)
    return config


class Outputs:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._guests = Guests.read(config.curve)
        self.zmq = Publisher(config.endpoint, self._guests)
        self.mqtt: Sensors | None = None

    def configure(self, config: Config, names: list[str]) -> None:
        """Reopen what has changed. Subscribers reconnect by themselves, if they still may."""
        try:
            self._configure_zmq(config)
            if self.mqtt and self.mqtt.settings != config.mqtt:
                self.mqtt.close()
                self.mqtt = None
            if config.mqtt.host and not self.mqtt:
                self.mqtt = Sensors(config.mqtt, config.sources)
        except RtspkError as error:
            log.error("%s", error)
        if self.mqtt:
            self.mqtt.keep_only(names)

    def delivery(self, source: str) -> Callable[[], None] | None:
        return self.mqtt.delivery(source) if self.mqtt else None

    def forget(self, source: str) -> None:
        if self.mqtt:
            self.mqtt.forget(source)

    def close(self) -> None:
        if self.mqtt:
            self.mqtt.close()
        self.zmq.close()

    def _configure_zmq(self, config: Config) -> None:
        guests = Guests.read(config.curve)
        if (config.endpoint, guests) == (self._config.endpoint, self._guests):
            return
        self.zmq.lossless(False)
        self.zmq.close()
        try:
            self.zmq = Publisher(config.endpoint, guests)
            self._config, self._guests = config, guests
        except RtspkError as error:
            log.error("keeping the old endpoint: %s", error)
            self.zmq = Publisher(self._config.endpoint, self._guests)
