"""What the exported C needs to enrol a voice by itself, which c/household.c does.

A board keeps no audio, so it cannot play a voice in other rooms or at other speeds, and it has no
room for the cohort. It weighs only those of `Cohort.terms` that need neither and that earn names.
"""

from collections.abc import Iterable

import numpy as np

from firmware_sim.program import Program
from rtspk.encoders import builtin
from rtspk.encoders.base import TICK
from rtspk.scoring import calibration, codebook
from rtspk.scoring.cohort import Parts
from rtspk.scoring.neural import shipped_cohort
from rtspk.tracking import tracker

CALIBRATION = "compact board"  # its name in calibration.json
PIECE = 64  # steps of speech, about as many as one of the host's pieces has
FEWEST, ENOUGH = 2, 6  # pieces
MOST_MEMBERS = 64  # that there are thresholds for
# A microphone that colours speech strongly makes the embedding's `sound` part long, and everyone
# alike. From POOR times the usual length, a voice's LLRs fall by STEEP for each usual length more.
POOR, STEEP = 1.15, 4.0
_FACTORS = ("brevity", "alone", "quality", "consistency")
_SCALED = ("members", "own", *(f"own by {factor}" for factor in _FACTORS))


def terms(parts: Iterable[str]) -> dict[str, list[str]]:
    """The names of the terms, for each of the C's tables of weights and in its order."""
    of_part = ["own, members", "own, own", *(f"speech, {name}" for name in _SCALED)]
    return {
        "part_weights": [f"{part}: {name}" for part in parts for name in of_part],
        "codebook_weights": [f"codebook: {name}" for name in _SCALED],
        "factor_weights": [*_FACTORS],
    }


def add(p: Program, parts: Parts, stranger_rate: float) -> None:
    """Give a program the constants of enrolment."""
    scale, cohort = calibration.shipped(CALIBRATION), shipped_cohort("compact")
    for table, names in terms(parts).items():
        p.table(table, [scale.weights[name] for name in names])
    p.table("centre", cohort.centre)
    p.table("llr_line", [scale.gain, scale.offset])
    p.table("thresholds", [scale.threshold(stranger_rate, n) for n in range(MOST_MEMBERS + 1)])
    p.table("live_margin", tracker.shipped()["compact"].margin)
    sounds = np.linalg.norm(cohort.impostors[:, parts["compact"] :], axis=1)
    usual = float(sounds.mean() * cohort.length)
    gain = calibration.at(scale.gain, PIECE * TICK / builtin.ROWS)
    p.constants |= {
        "piece_rows": PIECE, "fewest_pieces": FEWEST, "enough_pieces": ENOUGH,
        "most_members": MOST_MEMBERS, "sound_start": parts["compact"],
        "usual_length": float(cohort.length), "relevance": codebook.RELEVANCE,
        "poor_sound": POOR * usual, "poor_slope": STEEP / gain / usual,
    }  # fmt: skip
    p.variables["enrolling"] = 0
