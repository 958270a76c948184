"""Users' names where other programs read some words or characters as their own."""

import hashlib
import re

_STATE = re.compile(r"(none|unknown|unavailable|nobody|stranger)( \(enrolled\))*", re.IGNORECASE)


def label(speaker: str) -> str:
    """A speaker's name that cannot be mistaken for a state. Different names stay different."""
    return f"{speaker} (enrolled)" if _STATE.fullmatch(speaker) else speaker


def slug(name: str) -> str:
    """Any text as one level of a topic or path. Different texts stay different."""
    plain = re.sub(r"[^A-Za-z0-9_-]+", "_", name)
    return plain if plain == name else f"{plain}-{hashlib.sha256(name.encode()).hexdigest()[:8]}"
