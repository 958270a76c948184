"""The enrolled voices as one method sees them, and as the verifier does if there is one."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import msgspec
import numpy as np

from rtspk import methods
from rtspk.config import Config
from rtspk.encoders.base import Arrays, Audio, Method
from rtspk.errors import InputError
from rtspk.scoring import calibration
from rtspk.scoring.neural import Neural
from rtspk.store import Store, Voice
from rtspk.tracking import tracker
from rtspk.tracking.clusters import Clusters

if TYPE_CHECKING:
    from rtspk.scoring.verifier import Fusion, Verifier


def prepare(config: Config) -> tuple[Method, Verifier | None]:
    """What the settings ask for. It raises whatever is wrong with them, and needs no store."""
    method = methods.create(config)
    if config.verifier is None:
        return method, None
    from rtspk.scoring.verifier import Verifier

    return method, Verifier(config, method)


def nobody(store: Store) -> InputError:
    return InputError(f"nobody is enrolled in {store.path}: add a voice with `rtspk enroll NAME`")


@dataclass(frozen=True)
class Model:
    """Fitted and unchanging, so any number of identifiers and threads can share one."""

    config: Config
    method: Method
    names: list[str]
    arrays: Arrays
    rules: tracker.Rules
    fusion: Fusion | None
    store: Store | None = None  # where it came from,
    revision: object = None  # and in which state

    @classmethod
    def load(cls, store: Store, config: Config, empty: bool = False) -> Model:
        """From the store's cache, fitting whatever is not there yet. It may be `empty` if asked."""
        revision, voices = store.revision(), store.voices()
        names = [voice.name for voice in voices if voice.name is not None]
        if not names and empty:
            return replace(cls.fit({}, config), store=store, revision=revision)
        if not names:
            raise nobody(store)

        def fitted(learner: Method | Verifier) -> Arrays:
            label = f"model of {len(names)} {learner.key}"
            return store.cached(
                label,
                voices,
                lambda: learner.combine(
                    [cls.profile(store, learner, v) for v in voices], len(names)
                ),
            )

        return replace(cls._assemble(config, names, fitted), store=store, revision=revision)

    def refreshed(self) -> Model:
        """Itself, or a new model if its store has changed. An emptied store names nobody."""
        if self.store is None or self.store.revision() == self.revision:
            return self
        return Model.load(self.store, self.config, empty=True)

    def clusters(self) -> Clusters:
        """None yet, of the kind that this model can compare."""
        assert isinstance(self.method, Neural)
        none = np.zeros((0, 0), np.float32)
        return Clusters(self.method, self.fusion, none, none)

    @staticmethod
    def profile(store: Store, learner: Method | Verifier, voice: Voice) -> Arrays:
        """What is learned from one voice alone, from the store's cache if it is there."""
        learn = learner.strangers if voice.name is None else learner.profile
        label = f"{learn.__name__} {learner.key}"
        return store.cached(label, [voice], lambda: learn([*map(store.read, voice.recordings)]))

    @classmethod
    def fit(cls, voices: Mapping[str, Sequence[Audio]], config: Config) -> Model:
        """From recordings in memory, with no store."""

        def fitted(learner: Method | Verifier) -> Arrays:
            return learner.combine([*map(learner.profile, voices.values())], len(voices))

        return cls._assemble(config, list(voices), fitted)

    @classmethod
    def _assemble(
        cls, config: Config, names: list[str], fitted: Callable[[Method | Verifier], Arrays]
    ) -> Model:
        chosen, members = config, len(names)
        if not names and config.method in methods.PAPERS:  # which cannot do without voices
            chosen = msgspec.structs.replace(config, method=Config().method)
        method, verifier = prepare(chosen)
        scale, fusion = calibration.shipped(chosen.method, members), None
        if verifier is not None:
            fusion = verifier.fusion(fitted(verifier), config.stranger_rate, members)
        clip = scale.threshold(config.stranger_rate, members)
        rules = tracker.Rules.of(
            scale, tracker.shipped()[chosen.method], clip, members, config.pause
        )
        return cls(config, method, names, fitted(method), rules, fusion)
