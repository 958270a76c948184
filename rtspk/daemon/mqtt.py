"""Connections to an MQTT broker, each kept up by a thread of paho's."""

import logging
import socket
from collections.abc import Callable
from typing import Any

from rtspk.config import Mqtt
from rtspk.errors import InputError

log = logging.getLogger(__name__)
KEEPALIVE = 15  # seconds; the broker sends the last will after one and a half of these


def client(settings: Mqtt) -> Any:
    """A paho client that has not connected yet."""
    try:
        from paho.mqtt.client import Client
        from paho.mqtt.enums import CallbackAPIVersion
    except ImportError:
        raise InputError("MQTT needs an extra: pip install 'rtspk[mqtt]'") from None
    paho = Client(CallbackAPIVersion.VERSION2)
    if settings.username:
        paho.username_pw_set(settings.username, settings.password)
    if settings.tls or settings.ca_file:
        try:
            paho.tls_set(settings.ca_file)
        except OSError as error:
            raise InputError(f"mqtt.ca_file: {settings.ca_file}: {error.strerror}") from None
    return paho


class Broker:
    """Opens connections, and logs how they fare: once for all of them."""

    def __init__(self, settings: Mqtt) -> None:
        self.settings = settings
        self._trouble: str | None = "is new"

    def connect(
        self, paho: Any, connected: Callable[[], object], received: Callable[[str, bytes], object]
    ) -> None:
        def on_connect(_: Any, __: Any, flags: Any, reason: Any, properties: Any) -> None:
            if reason.is_failure:
                return self._complain(
                    f"refuses the connection ({reason}); check mqtt.username and password"
                )
            if self._trouble:
                log.info("connected to the MQTT broker %s", settings.host)
            self._trouble = None
            paho.socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            connected()
            return None

        settings = self.settings
        paho.on_connect = on_connect
        paho.on_message = lambda _, __, message: received(message.topic, message.payload)
        paho.on_connect_fail = lambda *_: self._complain("cannot be reached, or is not trusted")
        paho.on_disconnect = self._disconnected
        paho.suppress_exceptions = True
        paho.reconnect_delay_set(1, 4)
        port = settings.port or (8883 if settings.tls or settings.ca_file else 1883)
        paho.connect_async(settings.host, port, KEEPALIVE)
        paho.loop_start()

    def _disconnected(self, *_: Any) -> None:
        if not self._trouble:
            self._complain("has closed the connection")

    def _complain(self, trouble: str) -> None:
        if trouble != self._trouble:
            log.warning("the MQTT broker %s %s; trying again", self.settings.host, trouble)
        self._trouble = trouble


def disconnect(paho: Any) -> None:
    """It does not wait for paho's thread, which may be stuck on a dead broker."""
    paho.on_connect = paho.on_connect_fail = paho.on_disconnect = paho.on_message = None
    paho.disconnect()
