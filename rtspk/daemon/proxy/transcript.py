"""What the client is told that a speaker said."""

import unicodedata

from rtspk.config import Wyoming
from rtspk.daemon.labels import label

_BRACKETS = {"Ps": "(", "Pe": ")"}  # by Unicode category, so look-alikes count too


def rewrite(text: str | None, speaker: str | None, settings: Wyoming) -> str:
    """`text` is the speech-to-text server's, or None if there is no server."""
    name = "unknown" if speaker is None else label(speaker)
    if speaker is None and settings.strangers == "drop":
        return ""
    if text is None:
        return name
    if settings.tag and text.strip():
        return f"[{_plain(name)}] {_plain(text)}"
    return text


def _plain(text: str) -> str:
    """On one line, and with round brackets only, so that nothing in it can pass for a tag."""
    return "".join(_BRACKETS.get(unicodedata.category(c), c) for c in " ".join(text.split()))
