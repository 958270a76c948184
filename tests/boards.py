"""What the tests of the boards share."""

import functools
import sys

import numpy as np
import soundfile
import soxr
from conftest import SHARED

from rtspk.config import Config
from rtspk.identifier import Identifier, Model


@functools.cache
def trials():
    """The yardstick's own module, which makes its conversations."""
    sys.path.append(str(SHARED / "yardstick"))
    import trials

    return trials


def conversation(household, room=False):
    """Thirty turns among the household and a stranger, at 16 kHz."""
    files = household.clips | {"stranger": household.stranger}
    pool = {name: [trials().trim(soundfile.read(f)[0]) for f in files[name]] for name in files}
    random = np.random.default_rng(0)
    samples, _ = trials().conversation(list(pool), pool, random)
    return trials().Room(SHARED / "corpus/test", random)(samples) if room else samples


def roll_call(household):
    """Each member's own enrolment and then a pause, which earns every name by a wide margin."""
    takes = [soundfile.read(path, 6 * 16000)[0] for path in household.enrolment.values()]
    return np.concatenate([np.pad(take, (0, 16000)) for take in takes])


def pcm(samples, model, seconds=None):
    """At the method's rate, in 16 bits."""
    samples = samples[: seconds and 16000 * seconds]
    return np.rint(soxr.resample(samples, 16000, model.method.front_end().rate) * 32000).astype(
        "<i2"
    )


def load(household, method, **settings):
    return Model.load(household.store, Config(method=method, **settings))


def identities(model, samples):
    identifier = Identifier(model, model.method.front_end().rate)
    return [e for e in identifier.push(samples) + identifier.flush() if e.type == "identity"]
