"""The one decision rule: it adds up evidence through a turn, names it, and cuts it at a change.

`encoders.base.Matcher` describes a row of evidence, and `tracking.tracker.Rules` the parameters.
A score is a log-likelihood ratio (LLR) of a voice against a guest on the same microphone.
A stream may also remember the voices that it has heard (`tracking.memory`); a board does not.
"""

import math
from typing import Any

import numpy as np

from rtspk.kernels.jit import inner, kernel, plain
from rtspk.kernels.recall import match, recall, recognise, relate
from rtspk.kernels.turns import (
    BIAS,
    CALMING,
    CUES,
    ENDED,
    EXTRA,
    HEARD,
    IDENTITY,
    LAGS,
    LEAD,
    LIKE,
    OPENING,
    PAST,
    PATIENCE,
    POOLED,
    QUIET,
    RECENT,
    SCORES,
    SHORTEST,
    SHORTEST_CUT,
    SILENCE,
    SURE,
    TURN,
    UNKNOWN,
    UNLIKE,
    USUAL_TURN,
    WHOLE,
    add,
    at,
    dot,
    scale,
)


@kernel
def score(s: Any, sums: np.ndarray, row: int, seconds: float, voices: np.ndarray) -> int:
    """Give the next report each voice's LLR on sums[row], and return the best voice.

    A slow encoder joins in through `s.weight` and voices[EXTRA].
    """
    inverse, scores = 1 / math.sqrt(dot(s, sums, row, row) + 1e-20), voices[SCORES + s.reports]
    gain, offset, best = at(s.gain, seconds), at(s.offset, seconds), 0
    for voice in range(s.voices):
        own = gain * (sums[row, s.shape + voice] * inverse - voices[BIAS, voice]) + offset
        scores[voice] = s.weight * own + voices[EXTRA, voice]
    s.judged = seconds
    if row == WHOLE and s.heard:
        recall(s, sums, inverse, seconds, voices)
    for voice in range(s.voices):
        if scores[voice] > scores[best]:
            best = voice
    return best


@kernel
def verdict(
    s: Any, sums: np.ndarray, row: int, seconds: float, threshold: np.ndarray, voices: np.ndarray
) -> int:
    """The answer for sums[row]. A turn keeps its name on weaker evidence than it needed."""
    best, scores = score(s, sums, row, seconds, voices), voices[SCORES + s.reports]
    needed = at(threshold, s.judged)
    if s.named >= 0 and scores[s.named] >= max(needed - s.slack, scores[best]):
        return s.named
    if best >= s.members or scores[best] < needed or seconds < SHORTEST:
        return UNKNOWN
    for voice in range(s.voices):
        if voice != best and scores[best] - scores[voice] < s.tie:
            return UNKNOWN
    return best


@inner
def find_change(s: Any, sums: Any, voices: Any) -> int:
    """Set `s.change` to the highest log odds that the voice changed at a lag, and return the lag.

    The cues compare the speech since the lag with the turn before it: the pause between them, the
    cosine of their shapes, the brevity of the earlier part, how much likelihood is lost by giving
    both to one speaker (conflict), and how well both fit one member (support).
    """
    s.change, found, lag, count = -np.inf, 0, 0, 0
    whole, hazard = dot(s, sums, plain(WHOLE), plain(WHOLE)), math.log(1 + s.ticks / USUAL_TURN)
    scale(sums, plain(RECENT), 0.0)
    for i in range(len(LAGS)):
        if LAGS[i] >= s.ticks:
            break
        while lag < LAGS[i]:
            lag += 1
            add(sums, plain(RECENT), sums, (s.head - lag) % PAST, 1.0)
            count += s.counts[(s.head - lag) % PAST]
        recent = dot(s, sums, plain(RECENT), plain(RECENT))
        shared = dot(s, sums, plain(RECENT), plain(WHOLE))
        new, old = (
            1 / math.sqrt(recent + 1e-20),
            1 / math.sqrt(max(whole - 2 * shared + recent, 1e-20)),
        )
        since, before = count * s.period, (s.count - count) * s.period
        new_gain, new_offset = at(s.gain, since), at(s.offset, since) + s.prior
        old_gain, old_offset = at(s.gain, before), at(s.offset, before) + s.prior
        best_new, best_old, best_both, support = 0.0, 0.0, 0.0, 0.0  # a guest's LLR is 0
        for voice in range(-s.heard, s.voices):  # the remembered ones, and then the enrolled
            column = s.shape + voice if voice >= 0 else voice + s.heard - HEARD
            a, b = sums[RECENT, column] * new, (sums[WHOLE, column] - sums[RECENT, column]) * old
            if voice >= 0:
                a = new_gain * (a - voices[BIAS, voice]) + new_offset
                b = old_gain * (b - voices[BIAS, voice]) + old_offset
            else:
                a = match(s, voice + s.heard, a, since) + s.prior
                b = match(s, voice + s.heard, b, before) + s.prior
            best_new, best_old = max(best_new, a), max(best_old, b)
            best_both, support = max(best_both, a + b), max(support, min(a, b))
        cues = s.cues[i]
        cues[0], cues[1] = 1, min(s.pauses[(s.head - lag) % PAST] * s.period, QUIET)
        cues[2], cues[3] = (shared - recent) * new * old, 1 / (1 + before)
        cues[4] = cues[2] * cues[3]
        cues[5], cues[6] = min(best_new + best_old - best_both, SURE), min(support, SURE)
        odds = -hazard
        for k in range(len(CUES)):
            odds += s.changes[i, k] * cues[k]
        if odds > s.change:
            s.change, found = odds, lag
    return found


@kernel
def report(s: Any, kind: int, answer: int, voices: np.ndarray, reports: np.ndarray) -> None:
    """Add a report on the present turn, whose scores are already set.

    Its confidence is the answer's posterior, if a guest is as likely as all the members together.
    """
    entry = reports[s.reports]
    entry.kind, entry.answer, entry.now = kind, answer, s.now
    entry.start, entry.end, entry.confidence = s.start, s.end, 1.0
    entry.guest = s.guest if answer == UNKNOWN else 0
    if answer != SILENCE:
        chosen, everyone = 1.0, 1.0
        for voice in range(s.voices):
            odds = math.exp(min(voices[SCORES + s.reports, voice] + s.prior, 80.0))
            everyone += odds
            if voice == answer:
                chosen = odds
            elif answer == UNKNOWN and voice >= s.members:
                chosen += odds
        entry.confidence = chosen / everyone
    if kind == IDENTITY:
        s.shown, s.shown_guest = answer, entry.guest
    s.reports += 1


@kernel
def end_turn(s: Any, sums: np.ndarray, voices: np.ndarray, reports: np.ndarray) -> None:
    """Report the present turn, if it is long enough, and move its speech to the pool.

    There it counts by its mean power, so that a command outweighs a television behind it.
    """
    seconds, scores = s.count * s.period, voices[SCORES + s.reports]
    if seconds >= SHORTEST:
        answer = verdict(s, sums, plain(WHOLE), seconds, s.live, voices)
        if answer >= 0 and voices[UNLIKE, answer] > max(OPENING, seconds / 3):
            answer = UNKNOWN  # a guest began it, and the change was missed
        report(s, plain(TURN), answer, voices, reports)
        if s.remembers:
            scale(sums, plain(ENDED), 0.0)
            add(sums, plain(ENDED), sums, plain(WHOLE), 1.0)
            s.to_remember, s.ended_seconds = s.reports, seconds
    if s.count:
        s.loudness = max(s.energy / s.count, 1e-30)
        older, s.loudest = s.loudest / max(s.loudest, s.loudness), max(s.loudest, s.loudness)
        scale(sums, plain(POOLED), older)
        add(sums, plain(POOLED), sums, plain(WHOLE), s.loudness / s.loudest)
        weight = seconds * s.loudness / s.loudest
        s.pooled = s.pooled * older + weight
        for voice in range(s.voices):
            vote = 0 if seconds < SHORTEST else 1 if scores[voice] > 0 else -1
            voices[LEAD, voice] = voices[LEAD, voice] * older + vote * weight
        s.turns, s.ended = s.turns + 1, s.end
    scale(sums, plain(WHOLE), 0.0)
    s.count, s.ticks, s.energy, s.named, s.weight = 0, 0, 0, UNKNOWN, 1
    s.guest, s.heard_weight = 0, 1
    for voice in range(s.voices):
        voices[EXTRA, voice] = voices[UNLIKE, voice] = 0
    for heard in range(HEARD):
        s.heard_extra[heard] = 0


@inner
def include(s: Any, sums: Any, tick: int, sign: int) -> None:
    """Add a past tick to the turn, or with a sign of -1 take it out."""
    add(sums, plain(WHOLE), sums, tick % PAST, float(sign))
    s.count += sign * s.counts[tick % PAST]
    s.energy += sign * s.energies[tick % PAST]
    s.ticks += sign


@kernel
def advance(
    state: np.ndarray, sums: np.ndarray, voices: np.ndarray, reports: np.ndarray,
    evidence: np.ndarray, speech: np.ndarray, power: np.ndarray, tick: int,
) -> bool:  # fmt: skip
    """Take one tick, end or cut the turn if that is due, and tell if the tick had speech."""
    s = state[0]
    slot, count, s.clock = s.head % PAST, 0, s.clock + 1
    for row in range(tick * s.rows, (tick + 1) * s.rows):
        if speech[row]:
            if count == 0:
                scale(sums, slot, 0.0)
                s.starts[slot], s.pauses[slot], s.energies[slot] = s.now, s.now - s.end, 0
            add(sums, slot, evidence, row, 1.0)
            s.energies[slot] += power[row]
            count, s.end = count + 1, s.now + 1
        s.now += 1
    if not count:
        quiet = (s.now - s.end) * s.period
        if quiet >= QUIET and s.shown != SILENCE:
            report(s, plain(IDENTITY), plain(SILENCE), voices, reports)
        if quiet >= s.pause and s.count:
            end_turn(s, sums, voices, reports)
        return False
    s.start, s.counts[slot] = s.start if s.count else s.starts[slot], count
    relate(s, sums, slot, slot + 1)
    include(s, sums, s.head, plain(1))
    s.head += 1
    lag = find_change(s, sums, voices)
    if s.change > s.cut and SHORTEST_CUT <= lag <= s.ticks - SHORTEST_CUT:
        end, first = s.end, (s.head - lag) % PAST
        for past in range(s.head - lag, s.head):
            include(s, sums, past, plain(-1))
        s.end = s.starts[first] - s.pauses[first]
        end_turn(s, sums, voices, reports)
        for past in range(s.head - lag, s.head):
            include(s, sums, past, plain(1))
        s.start, s.end, s.change = s.starts[first], end, -np.inf
    return True


@kernel
def decide(state: np.ndarray, sums: np.ndarray, voices: np.ndarray, reports: np.ndarray) -> None:
    """After a tick of speech, report the answer if it has changed."""
    s = state[0]
    answer = verdict(s, sums, plain(WHOLE), s.count * s.period, s.live, voices)
    for voice in range(s.voices):
        if voices[SCORES + s.reports, voice] < LIKE:
            voices[UNLIKE, voice] = s.count * s.period
    # The odds dip while a change lies between two lags, and that must not bring a name back.
    s.doubt = max(s.change, s.doubt - CALMING) if s.change > -np.inf else s.change
    if (s.change > s.hide) if answer == s.shown else (s.doubt > s.show):
        answer = UNKNOWN
    else:
        s.named, s.guest = answer, recognise(s) if answer == UNKNOWN else 0
    needed = SHORTEST if s.guest else PATIENCE  # seconds of speech, to call it a stranger's
    early = s.named >= 0 or s.count * s.period < needed
    other = answer != s.shown or (answer == UNKNOWN and s.guest != s.shown_guest)
    if other and not (answer == UNKNOWN and s.shown == SILENCE and early):
        report(s, plain(IDENTITY), answer, voices, reports)


@kernel
def track(
    state: np.ndarray, sums: np.ndarray, voices: np.ndarray, reports: np.ndarray,
    evidence: np.ndarray, speech: np.ndarray, power: np.ndarray, first: int, last: int,
) -> int:  # fmt: skip
    """Take some ticks, and return the number of reports that wait. A tick adds at most two.

    If the memory needs attention it stops early, and returns minus the next tick.
    """
    s = state[0]
    for tick in range(first, last):
        if advance(state, sums, voices, reports, evidence, speech, power, tick):
            decide(state, sums, voices, reports)
        if s.to_remember or s.clock >= s.expiry:
            return -1 - tick
    return s.reports


@kernel
def finish(state: np.ndarray, sums: np.ndarray, voices: np.ndarray, reports: np.ndarray) -> None:
    """End the turn because the audio has ended."""
    s = state[0]
    if s.shown != SILENCE:
        report(s, plain(IDENTITY), plain(SILENCE), voices, reports)
    end_turn(s, sums, voices, reports)


@kernel
def judge(
    state: np.ndarray, sums: np.ndarray, voices: np.ndarray, reports: np.ndarray,
    row: int, seconds: float,
) -> None:  # fmt: skip
    """Report one answer for the speech in a row, judged once and by itself.

    A mix of voices is somewhat like each, so `POOLED` gets no name unless most of it agrees.
    """
    s, answer = state[0], plain(SILENCE)
    named, s.named = s.named, UNKNOWN
    if seconds:
        answer = verdict(s, sums, row, seconds, s.clip, voices)
    if row == POOLED and answer >= 0 and voices[LEAD, answer] < 0:
        answer = UNKNOWN
    report(s, plain(TURN), answer, voices, reports)
    s.named = named
