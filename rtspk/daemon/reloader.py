"""Follows the store and the settings. Fitting takes time, so it has a thread of its own."""

import logging
import queue
import threading
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numba.core.event import install_recorder

from rtspk.audio.convert import Mixer
from rtspk.config import Config
from rtspk.errors import RtspkError
from rtspk.identifier import Identifier, Model
from rtspk.store import Store

log = logging.getLogger(__name__)
PERIOD = 0.5  # seconds between looks at the store


class Update(NamedTuple):
    config: Config
    store: Path
    model: Model
    naming: bool = True  # False if the model is out of date, and there is no other
    compiled: bool = False  # whether numba's compiler had to run

    @property
    def names(self) -> list[str]:
        return self.model.names if self.naming else []


class Reloader:
    """Puts an `Update` into `updates` at the start and on every change, or else the first error."""

    def __init__(
        self, config: Config, reread: Callable[[], Config], wake: Callable[[], object]
    ) -> None:
        self.updates: queue.SimpleQueue[Update | Exception] = queue.SimpleQueue()
        self.reread_wanted = False  # a plain flag, since a signal handler sets it
        self._config, self._reread, self._wake = config, reread, wake
        self._stopping = threading.Event()
        self._revision: object = None
        self._last: Update
        threading.Thread(target=self._run, name="reloader", daemon=True).start()

    def stop(self) -> None:
        self._stopping.set()

    def _run(self) -> None:
        try:
            self._load(self._config)
        except Exception as error:
            self._put(error)
            return
        while not self._stopping.wait(PERIOD):
            if self.reread_wanted:
                self.reread_wanted = False
                try:
                    self._load(self._reread())
                    log.info("the settings were read again")
                except Exception as error:
                    log.error("keeping the old settings: %s", error)
            try:
                self._follow_store()
            except Exception as error:
                self._fall_back(error)

    def _follow_store(self) -> None:
        revision = self._store.revision()
        if revision != self._revision:
            self._revision = revision
            self._load(self._config)
            log.info("the store has changed; voices: %d", len(self._last.names))

    def _load(self, config: Config) -> None:
        store = Store(config.store)
        revision = store.revision()
        with install_recorder("numba:compile") as compilations:
            # A proxy starts with nobody, since its users enrol through it.
            model = Model.load(store, config, empty=bool(config.wyoming.ports))
            _rehearse(model)
        self._config, self._store, self._revision = config, store, revision
        self._last = Update(config, store.path, model, compiled=bool(compilations.buffer))
        self._put(self._last)

    def _fall_back(self, error: Exception) -> None:
        """The old voices stay in use, unless that would name someone who was removed."""
        try:
            enrolled = {voice.name for voice in self._store.voices()}
        except (RtspkError, OSError):
            enrolled = set(self._last.names)
        if enrolled.issuperset(self._last.names):
            log.error("keeping the old voices: %s", error)
        else:
            log.error("naming nobody for now: %s", error)
            self._put(self._last._replace(naming=False, compiled=False))

    def _put(self, update: Update | Exception) -> None:
        self.updates.put(update)
        self._wake()


def _rehearse(model: Model) -> None:
    """Kernels load or compile here, and not while audio waits."""
    samples = Mixer(2).push(np.ones(8000, np.float32))
    stream, command = Identifier(model), Identifier(model, follow=False)
    stream.push(samples)
    stream.flush()
    command.push(samples)
    command.answer()
