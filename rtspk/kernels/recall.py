"""How the voices that a stream remembers (`tracking.memory`) bear on the present turn."""

import math
from typing import Any

import numpy as np

from rtspk.kernels.jit import inner, kernel
from rtspk.kernels.turns import (
    ALIKE,
    CROWDING,
    DIRECTIONS,
    FAMILIAR,
    HEARD,
    LIFT,
    POSTERIOR,
    REMEMBERED,
    SAME,
    SCORES,
    WHOLE,
    at,
    dot,
)

DOUBT = 1.4  # off the odds that a rival is the same person, which an alike guest gets too easily
FAINT = -6.0  # log odds under which a claim changes nothing, as is so for most of a large store


@kernel
def relate(s: Any, sums: np.ndarray, first: int, last: int) -> None:
    """In some rows, set each remembered voice's column: the shape times its direction."""
    for row in range(first, last):
        for voice in range(s.heard):
            sums[row, voice - HEARD] = dot(s, sums, row, DIRECTIONS + voice)


@inner
def match(s: Any, voice: int, cosine: float, seconds: float) -> float:
    """The LLR that some speech is a remembered voice's."""
    return at(s.heard_gain, seconds) * (cosine - s.heard_bias[voice]) + at(s.heard_offset, seconds)


@inner
def give_way(s: Any, llrs: Any, claims: Any, matches: Any, count: int, own: int) -> None:
    """A member is only one voice, so lower a voice's LLRs for the members whom others claim.

    `claims` has the LLRs of `count` voices, of which row `own` is this one's, and `matches` the log
    odds that each is the same person as this. The fewer members are left, the less a name needs.
    """
    unclaimed = 0.0
    for member in range(s.members):
        claimed, compatible = 1.0, 1.0
        for other in range(count):
            claim = claims[other, member] + s.prior
            if other != own and claim > FAINT:
                odds = math.exp(min(claim, 30.0))
                claimed += odds
                compatible += odds * math.exp(min(matches[other] - SAME - DOUBT, 0.0))
        llrs[member] += math.log(compatible / claimed)
        unclaimed += compatible / claimed
    for voice in range(s.voices):
        llrs[voice] -= CROWDING * (s.prior + math.log(max(unclaimed, 1.0)))


@kernel
def contest(s: Any, claims: np.ndarray, matches: np.ndarray, llrs: np.ndarray) -> None:
    """Let each of a conversation's voices give way to the others. `llrs` starts as `claims`."""
    for own in range(len(claims)):
        give_way(s, llrs[own], claims, matches[own], len(claims), own)


@inner
def recall(s: Any, sums: Any, inverse: float, seconds: float, voices: Any) -> None:
    """Mix the turn's scores with those of each remembered voice, by the odds that it is speaking.

    If one is, the LLRs are those of all its speech, which their mean by length stands for. So
    `s.judged`, the seconds that the scores rest on, may be many more than the turn's.
    """
    scores, posterior, guest = voices[SCORES + s.reports], voices[POSTERIOR], 0.5
    odds_in_all, brevity = 1.0, 1 / (1 + seconds)
    for heard in range(s.heard):
        llr = match(s, heard, sums[WHOLE, heard - HEARD] * inverse, seconds)
        s.matches[heard] = s.heard_weight * llr + s.heard_extra[heard] + s.heard_prior
    give_way(s, scores, voices[REMEMBERED:], s.matches, s.heard, -1)
    for voice in range(s.voices):  # someone new is as likely a guest as a member
        posterior[voice] = 0.5 * math.exp(min(scores[voice] + s.prior, 30.0))
    for heard in range(s.heard):
        share, everyone = seconds / (seconds + s.heard_seconds[heard]), 1.0
        likelihood = math.exp(min(s.matches[heard], 30.0)) * s.heard_seconds[heard] / FAMILIAR
        odds_in_all += likelihood
        brevity += likelihood / (1 + seconds + s.heard_seconds[heard])
        for adding in range(2):  # first the sum that makes the odds a posterior
            likelihood /= everyone
            guest += adding * likelihood
            for voice in range(s.voices):
                llr = share * scores[voice] + (1 - share) * voices[REMEMBERED + heard, voice]
                odds = math.exp(min(llr + s.prior, 30.0))
                everyone += odds
                posterior[voice] += adding * likelihood * odds
    for voice in range(s.voices):
        mixed = math.log(posterior[voice] / guest + 1e-30) - s.prior
        scores[voice] = min(mixed, scores[voice] + LIFT)
    s.judged = odds_in_all / brevity - 1


@inner
def recognise(s: Any) -> int:
    """The number of the guest who is speaking, or 0. A number stays on weaker evidence."""
    guest, best = 0, 0.0
    for heard in range(s.heard):
        lead = s.matches[heard] - ALIKE - s.slack * (s.guests[heard] != s.guest)
        if lead > best:
            guest, best = s.guests[heard], lead
    return guest
