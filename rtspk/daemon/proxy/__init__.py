"""The Wyoming proxy, between a voice assistant and its speech-to-text server.

A `Room` is an input on the audio loop. Its `Server` has a thread, and a `Session` for each client,
which passes audio on while an `Utterance` identifies it.
"""

import importlib.util

from rtspk.config import Wyoming, address
from rtspk.daemon.endpoint import is_loopback
from rtspk.errors import InputError


def check(settings: Wyoming) -> None:
    """Refuse a proxy that could not run, or that anyone could use."""
    for port in settings.ports:
        if not (settings.allow or is_loopback(address(port.uri)[0])):
            raise InputError(
                f"{port.uri} would be open to other machines, and Wyoming has no password: "
                "list the addresses that may connect in the setting `wyoming.allow`"
            )
    if settings.ports and not all(map(importlib.util.find_spec, ["wyoming", "zeroconf"])):
        raise InputError("the Wyoming proxy needs an extra: pip install 'rtspk[wyoming]'")
