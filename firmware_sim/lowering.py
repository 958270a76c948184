"""From the host's model to a `Program`. Every table, weight and threshold is read from the host."""

import copy
import itertools
import zlib
from collections.abc import Sequence

import numpy as np

from firmware_sim import block, enrolment, layers, matcher, tables
from firmware_sim.layers import LATE, STEP
from firmware_sim.program import DELAY, FAR, PHASES, Place, Program
from rtspk import methods
from rtspk.config import Config
from rtspk.encoders import bands, builtin
from rtspk.encoders.base import TICK, Arrays, FrontEnd
from rtspk.encoders.network import Network
from rtspk.errors import InputError
from rtspk.identifier import Model
from rtspk.kernels import cepstrum, gate, levels, turns
from rtspk.papers import cepstra
from rtspk.papers.neighbours import Knn
from rtspk.scoring.neural import Neural
from rtspk.tracking.tracker import Rules

ROOM = 8  # unless it is compiled otherwise, the C has room for a multiple of this many voices
ALWAYS, LAST = slice(None), slice(PHASES - 1, None)


def check(config: Config) -> None:
    """Refuse what no board can run, before any time goes into fitting it."""
    method = methods.create(config)
    if config.method != "compact" and not isinstance(method, Knn):
        raise InputError(
            f"{config.method} cannot be exported or run on a board; "
            "use --method compact, fuzzy, knn, knn-condensed or knn-fcm"
        )
    if isinstance(method, Knn):
        settings = method.settings
        if settings.kind != "cepstrum" or settings.rasta or settings.frame.bit_count() > 1:
            raise InputError(
                "these features cannot be exported or run on a board, which needs features.kind "
                "cepstrum, no rasta, and a frame that is a power of two"
            )


def lower(model: Model, voices: Sequence[int] | None = None, c31: bool = False) -> Program:
    """A program for the exported C, or for the C31.

    `voices` picks among the model's, with repeats, to see what another number would cost.
    """
    check(model.config)
    method = model.method
    front, bias = method.front_end(), method.matcher(model.arrays).bias
    chosen = np.arange(len(bias)) if voices is None else np.array(voices, int)
    count = len(chosen)
    p = Program(model.config.method, model.names[:count], front.rate, c31)
    p.constants["tiny"] = levels.TINY
    p.household |= {"voices": count, "members": len(p.names)}
    p.household["room"] = count if c31 else max(ROOM, count + -count % ROOM)
    if isinstance(method, Neural):
        network, points = method.networks["compact"], {}
        identity = b"".join(x.weights.tobytes() + x.bias.tobytes() for x in network.layers)
        work, records = _encoder(p, network, {name: x[chosen] for name, x in model.arrays.items()})
        if not c31:
            enrolment.add(p, method.parts, model.config.stranger_rate)
    else:
        assert isinstance(method, Knn)
        records, points = {}, _points(model.arrays, chosen)
        identity, work = f"{p.method} {method.settings}".encode(), np.zeros(PHASES)
        _neighbours(p, method, points)
    _gate(p, front)
    _tracker(p, front, model.rules)
    _schedule_tracker(p, front, model.rules, work)
    if c31:
        _c31_scores(p, model.rules, bias[chosen])
    else:
        p.constants["model_id"] = zlib.crc32(identity) >> 1  # 31 bits suit any int32_t
        records = {"bias": bias[chosen]} | records
        p.constants["voice_bytes"] = block.voice_bytes(records)
        p.block = block.pack(p["model_id"], p.names, model.rules, records, points)
    return p


def stressed(program: Program) -> Program:
    """The same work at its worst: every row is speech, and turns are cut at the longest lag."""
    program = copy.copy(program)
    changes = program.tables["changes"].reshape(len(turns.LAGS), -1) * np.float32(1e-6)
    changes[:, 0] = np.arange(len(changes)) - 100
    changes[-1, 0] = 100
    program.tables = program.tables | {"changes": changes.ravel()}
    program.constants = program.constants | {"margin": 0.0, "gate_depth": 0.0, "least_odds": -FAR}
    return program


def _spectrum(p: Program, window: np.ndarray, hop: int, bins: np.ndarray) -> Place:
    frame = len(window)
    p.constants |= {"frame": frame, "hop": hop, "hops": frame // hop, "per_frame": 1 / frame}
    p.table("window", window / 2**15)
    p.table("twiddles", tables.twiddles(frame))
    p.table("order", tables.places(frame, bins))
    p.buffer("scratch", frame)
    if not p.c31:  # whose interrupt keeps the samples in a ring
        p.buffer("samples", frame, np.int16(0))
    return p.buffer("bins", frame // 2)


def _sparse(p: Program, when: slice, stage: str, matrix: np.ndarray, out: Place) -> None:
    spans, weights = tables.spans(matrix)
    arguments = p.table("sparse_spans", spans), p.table("sparse_weights", weights)
    p.call(when, stage, "sparse", Place("bins"), *arguments, len(spans), out)


def _points(arrays: Arrays, voices: np.ndarray) -> Arrays:
    """A point's row of `centres` weighs |x|^2, 1 and x into its scaled squared distance from x."""
    groups = [np.flatnonzero(arrays["owners"] == voice) for voice in [*voices, -1]]
    points = np.concatenate(groups)
    centres, scale = arrays["centres"][points].astype(float), arrays["radii"][points, None] ** -2.0
    terms = [np.ones(len(points)), np.sum(centres**2, axis=1), -2 * centres]
    return {
        "owners": np.repeat([*range(len(voices)), -1], [len(group) for group in groups]),
        "limits": arrays["limits"][points].clip(max=FAR),
        "centres": scale * np.column_stack(terms),
    }


def _neighbours(p: Program, method: Knn, points: Arrays) -> None:
    # Bins k and N/2 - k meet each cosine alike but for sign, so their sums serve the even
    # coefficients and their differences the odd ones. That halves the work.
    half, matrix = method.settings.frame // 2, cepstra.matrices(method.settings)[1]
    low, alone = np.arange(2, half // 2), np.array([1, half - 1, half // 2, half])
    a, b = matrix[low - 1], matrix[half - low - 1]
    order = np.concatenate([low, alone, half - low])
    bins = _spectrum(p, cepstra.WINDOW(2 * half), cepstra.HOP, order)
    power, features = p.buffer("power", 1), p.buffer("features", matrix.shape[1])
    p.call(ALWAYS, "spectrum", "spectrum", power)
    p.call(ALWAYS, "cepstrum", "logarithm", power)
    p.call(ALWAYS, "cepstrum", "fold", bins, bins.at(len(low) + len(alone)), len(low))
    _sparse(
        p, ALWAYS, "cepstrum", np.vstack([(a + b) / 2, matrix[alone - 1], (a - b) / 2]), features
    )

    p.constants |= {"dimensions": matrix.shape[1], "neighbours": method.k}
    p.constants |= {"log_depth": cepstrum.DEPTH, "shape": 1}
    p.household["points"] = len(points["owners"])
    p.buffer("distances", p["points"] if p.c31 else method.k)
    p.buffer("ballots", method.k, 0)
    _row(p, "evidence")
    p.buffers["evidence"][0] = 1
    for name, values in points.items() if p.c31 else ():
        p.table(name, values)
    p.call(ALWAYS, "matcher", "measure")
    p.call(ALWAYS, "matcher", "elect")
    p.call(ALWAYS, "gate", "gate", power, 1, 1.0, p.table("certain", [1.0]))


def _encoder(p: Program, network: Network, voices: Arrays) -> tuple[np.ndarray, Arrays]:
    """Returns the products in each half-frame of a tick, and the fields of the voices' records."""
    frames, rising = builtin.FRAMES, np.arange(1, bands.FRAME // 2 + 1)
    _spectrum(p, bands.WINDOW, bands.HOP, rising)
    p.constants |= {"band_count": bands.BANDS, "per_band": 1 / bands.BANDS}
    p.constants |= {"level_memory": levels.MEMORY, "log_depth": levels.DEPTH}
    p.variables["level"] = 0.0
    net = layers.Layers(p, network)
    power, banded = p.buffer("power", frames), p.buffer("bands", bands.BANDS + 1)
    for frame in range(frames):
        when = slice(frame, None, frames)
        p.call(when, "spectrum", "spectrum", power.at(frame))
        _sparse(p, when, "bands", bands.bank(rising), banded)
        p.call(when, "bands", "relative_log", net.new[0].at(frame), frames, power.at(frame))
    work, odds = net.run(), net.new[net.outputs.odds]
    p.call(STEP, "gate", "gate", power, frames, 1 / frames, odds, delay=LATE)
    p.constants["shape"] = voices["directions"].shape[1]
    return work, matcher.add(p, net, _row(p, "evidence"), voices)


def _row(p: Program, name: str) -> Place:
    """A row is a shape, a score for each voice, in the C a power, and last a count."""
    place = p.buffer(name, p["shape"] + (1 if p.c31 else 2), per_voice=1)
    p.household["width"] = len(p.buffers[name])
    return place


def _gate(p: Program, front: FrontEnd) -> None:
    p.constants |= {"spans": gate.SPANS, "span_rows": gate.SPAN * front.rows, "least_odds": 0.0}
    p.constants |= {"margin": float(front.margin), "gate_depth": gate.DEPTH}
    p.variables |= {"span_fill": 0, "speech": 0}
    p.buffer("lows", gate.SPANS, FAR)
    p.buffer("highs", gate.SPANS)


def _tracker(p: Program, front: FrontEnd, rules: Rules) -> None:
    period = float(np.float32(TICK / front.rows))

    def rows(seconds: float) -> int:
        return next(count for count in itertools.count() if count * period >= seconds)

    ticks = turns.LAGS[-1] + 1  # with the one that is being gathered
    p.buffer("past", ticks * (p["width"] - p["room"] + 1), per_voice=ticks)
    p.buffer("scores", 0, per_voice=2)
    for name in ("whole", "recent", "since"):
        _row(p, name)
    p.buffer("before", p["width"] - p["room"] - p["shape"], per_voice=1)  # a row with no shape
    p.constants |= {
        "period": period, "tick_rows": front.rows,
        "slack": float(rules.slack), "tie": float(rules.tie), "sure": turns.SURE,
        "cut_odds": float(rules.cut), "hide_odds": float(rules.hide),
        "show_odds": float(rules.show), "shortest_cut": turns.SHORTEST_CUT,
        "calming": turns.CALMING,
        "longest_pause": turns.QUIET, "per_usual_turn": 1 / turns.USUAL_TURN,
        "patience_rows": rows(turns.PATIENCE), "quiet_rows": rows(turns.QUIET),
        "pause_rows": rows(float(np.float32(rules.pause))),
    }  # fmt: skip
    p.variables |= {"quiet": 0, "silent": 0, "ticks": 0, "head": 0, "place": 0}
    p.variables |= {"square": 0.0, "hazard": 0.0, "change": 0.0, "doubt": 0.0, "lag": 0}
    p.variables |= {"named": turns.UNKNOWN, "shown": turns.SILENCE}
    if p.c31:
        p.buffers["evidence"][-1] = 1
        p.constants |= {
            "past_words": len(p.buffers["past"]),
            "shortest_rows": rows(turns.SHORTEST),
        }
    else:  # which also gives confidences, and an answer for a whole utterance
        _row(p, "pooled")
        p.buffer("lead", 0, per_voice=1)
        p.constants |= {"past_ticks": ticks, "shortest": turns.SHORTEST}
        p.variables |= {"loudest": 0.0, "confidence": 1.0, "phase": -p.warm_up}


def _schedule_tracker(p: Program, front: FrontEnd, rules: Rules, work: np.ndarray) -> None:
    """The lags are shared among the half-frames from the tick's last evidence to its answer.

    `work` is the products that each half-frame of a tick already has.
    """
    every, changes = PHASES // front.rows, p.table("changes", rules.changes)
    ready = max(call.delay for phase in p.phases for call in phase)
    delays, steps = np.arange(ready, DELAY + 1), np.diff([0, *turns.LAGS])
    costs = 300 + (8 + 4 * steps) * (p["shape"] + ROOM)  # of each lag, roughly, in products
    before = work[(delays - 1) % PHASES] + 150 * np.isin(delays, [ready, DELAY])  # and the rest
    shares = min(
        itertools.combinations_with_replacement(range(len(delays)), len(steps)),
        key=lambda shares: max(before + np.bincount(shares, costs, len(delays))),
    )
    p.call(slice(every - 1, None, every), "tracker", "gather", delay=ready)
    p.call(LAST, "tracker", "advance", delay=ready)
    for n, (more, lag) in enumerate(zip(steps.tolist(), turns.LAGS, strict=True)):
        weights = changes.at(n * len(turns.CUES))
        p.call(LAST, "tracker", "try_lag", more, lag, weights, delay=ready + shares[n])
    p.call(LAST, "tracker", "decide", delay=DELAY)


def _c31_scores(p: Program, rules: Rules, bias: np.ndarray) -> None:
    """A board's scores are log odds: the host's log-likelihood ratios plus the prior."""
    p.table("bias", bias)
    prior = np.array([rules.prior, 0])
    pairs = {"gain": rules.gain, "offset": rules.offset + prior, "needed": rules.live + prior}
    for name, (long, short) in pairs.items():
        p.household |= {name: float(long), f"{name}_short": float(short)}
