"""Real-time speaker identification.

Example:
    store = rtspk.Store("voices")
    store.enroll("Ada", ["ada.wav"])
    identifier = rtspk.Identifier(store, rate=16000)
    events = identifier.push(samples) + identifier.flush()
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rtspk.config import Config
    from rtspk.daemon.client import subscribe
    from rtspk.errors import InputError, RtspkError
    from rtspk.events import Answer, Event, Identity, Status, Turn
    from rtspk.identifier import Identifier
    from rtspk.store import Store

__version__ = "0.1.0"
__all__ = [
    "Answer", "Config", "Event", "Identifier", "Identity", "InputError", "RtspkError", "Status",
    "Store", "Turn", "subscribe",
]  # fmt: skip

_HOMES = {
    "Config": "config",
    "Identifier": "identifier",
    "InputError": "errors",
    "RtspkError": "errors",
    "Store": "store",
    "subscribe": "daemon.client",
} | dict.fromkeys(["Answer", "Event", "Identity", "Status", "Turn"], "events")


def __getattr__(name: str) -> Any:
    """Import on first use, so that a subscriber never waits for numba."""
    if name not in _HOMES:
        raise AttributeError(f"module 'rtspk' has no attribute {name!r}")
    return getattr(importlib.import_module(f"rtspk.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
