"""From the host's model to a `Program`. Every table, weight and threshold is read from the host."""

import copy
import itertools
from collections.abc import Sequence

import numpy as np

from firmware_sim import tables
from firmware_sim.program import DELAY, FAR, PHASES, Place, Program
from rtspk import methods
from rtspk.config import Config
from rtspk.encoders import bands, builtin
from rtspk.encoders.base import TICK, FrontEnd
from rtspk.encoders.network import Network
from rtspk.errors import InputError
from rtspk.identifier import Model
from rtspk.kernels import cepstrum, gate, levels, tracker
from rtspk.papers import cepstra
from rtspk.papers.neighbours import Knn
from rtspk.scoring.neural import Cosines, Neural
from rtspk.tracking.tracker import Rules

COLUMNS = 8  # a layer's outputs come in multiples of this
ALWAYS, LAST = slice(None), slice(PHASES - 1, None)
STEP = slice(builtin.FRAMES - 1, None, builtin.FRAMES)  # the half-frames in which a network starts
LATE = 1  # half-frames after that, it finishes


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


def lower(model: Model, voices: Sequence[int] | None = None) -> Program:
    """`voices` picks among the model's, with repeats, to see what another number would cost."""
    check(model.config)
    method = model.method
    front, matcher = method.front_end(), method.matcher(model.arrays)
    chosen = np.arange(len(matcher.bias)) if voices is None else np.array(voices)
    p = Program(model.config.method, model.names[: len(chosen)], front.rate)
    p.constants |= {"tiny": levels.TINY, "voices": len(chosen), "members": len(p.names)}
    if isinstance(method, Neural):
        assert isinstance(matcher, Cosines)
        _cosines(p, matcher.directions[chosen], _encoder(p, method.networks["compact"]))
    else:
        assert isinstance(method, Knn)
        _neighbours(p, method, model, chosen)
    _gate(p, front)
    _tracker(p, front, model.rules, matcher.bias[chosen])
    return p


def stressed(program: Program) -> Program:
    """The same work at its worst: every row is speech, and turns are cut at the longest lag."""
    program = copy.copy(program)
    changes = program.tables["changes"].reshape(len(tracker.LAGS), -1) * np.float32(1e-6)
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
    return p.buffer("bins", frame // 2)


def _sparse(p: Program, when: slice, stage: str, matrix: np.ndarray, out: Place) -> None:
    spans, weights = tables.spans(matrix)
    arguments = p.table("sparse_spans", spans), p.table("sparse_weights", weights)
    p.call(when, stage, "sparse", Place("bins"), *arguments, len(spans), out)


def _neighbours(p: Program, method: Knn, model: Model, voices: np.ndarray) -> None:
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

    arrays = model.arrays
    groups = [np.flatnonzero(arrays["owners"] == voice) for voice in [*voices, -1]]
    points = np.concatenate(groups)
    centres, scale = arrays["centres"][points].astype(float), arrays["radii"][points, None] ** -2.0
    terms = [np.ones(len(points)), np.sum(centres**2, axis=1), -2 * centres]
    p.table("centres", scale * np.column_stack(terms))
    p.table("owners", np.repeat([*range(len(voices)), -1], [len(group) for group in groups]))
    p.table("limits", arrays["limits"][points])
    p.buffer("distances", len(points))
    p.buffer("ballots", method.k, 0)
    p.buffer("evidence", len(voices) + 2)
    p.buffers["evidence"][[0, -1]] = 1
    p.constants |= {"dimensions": matrix.shape[1], "points": len(points), "neighbours": method.k}
    p.constants |= {"log_depth": cepstrum.DEPTH, "shape": 1}
    p.call(ALWAYS, "matcher", "measure")
    p.call(ALWAYS, "matcher", "elect")
    p.call(ALWAYS, "gate", "gate", power, 1, 1.0, p.table("certain", [1.0]))


def _encoder(p: Program, network: Network) -> Place:
    """Returns where the embedding is."""
    frames, layers = builtin.FRAMES, network.layers
    embedding = builtin.embedding_layer(network)
    rising = np.arange(1, bands.FRAME // 2 + 1)
    _spectrum(p, bands.WINDOW, bands.HOP, rising)
    p.constants |= {"band_count": bands.BANDS, "per_band": 1 / bands.BANDS}
    p.constants |= {"level_memory": levels.MEMORY, "log_depth": levels.DEPTH}
    p.variables["level"] = 0.0

    # Each layer's output is a few steps of history and then the new step, as [bands, channels].
    heights = network.plan["positions"].tolist()
    channels = [frames, *(-(-len(layer.bias) // COLUMNS) * COLUMNS for layer in layers)]
    sizes = [height * count for height, count in zip(heights, channels, strict=True)]
    kept = [
        size * max((layer.reach for layer in layers if layer.source == n), default=0)
        for n, size in enumerate(sizes)
    ]
    new = [p.buffer(f"values{n}", kept[n] + size).at(kept[n]) for n, size in enumerate(sizes)]

    power, banded = p.buffer("power", frames), p.buffer("bands", bands.BANDS + 1)
    for frame in range(frames):
        when = slice(frame, None, frames)
        p.call(when, "spectrum", "spectrum", power.at(frame))
        _sparse(p, when, "bands", bands.bank(rising), banded)
        p.call(when, "bands", "relative_log", new[0].at(frame), frames, power.at(frame))

    def stage(n: int) -> str:
        return "encoder" if n <= embedding else "gate"

    # The layers are shared between two half-frames, with about as many products in each.
    products = np.cumsum(np.multiply(heights[1:], [layer.weights.size for layer in layers]))
    early = 1 + np.abs(products - products[-1] / 2).argmin()
    for n, layer in enumerate(layers, 1):
        size, width = sizes[layer.source], channels[layer.source]
        weights = np.pad(
            layer.weights, [(0, 0), (0, 0), (0, width - layer.weights.shape[2]), (0, 0)]
        )
        matrix = np.vstack([weights.reshape(-1, len(layer.bias)), layer.bias])
        p.call(
            STEP, stage(n), "layer", new[layer.source].at(-layer.reach * size), len(weights),
            layer.dilation * size, weights.shape[1] * width, heights[n], layer.stride * width,
            *_weights(p, f"weights{n}", matrix), 0.0 if layer.relu else -FAR, new[n],
            delay=0 if n <= early else LATE,
        )  # fmt: skip
    for n in np.flatnonzero(kept).tolist():
        oldest = new[n].at(-kept[n])
        p.call(STEP, stage(n), "copy", oldest, oldest.at(sizes[n]), kept[n], delay=LATE)
    p.call(STEP, "gate", "gate", power, frames, 1 / frames, new[-1], delay=LATE)
    return new[embedding]


def _cosines(p: Program, directions: np.ndarray, embedding: Place) -> None:
    """The evidence is the embedding, its product with each voice's direction, and a 1."""
    p.constants["shape"] = shape = directions.shape[1]
    matrix = np.pad(directions.T, [(0, 1), (0, 1)])
    matrix[-1, -1] = 1
    weights, columns = _weights(p, "directions", matrix)
    evidence = p.buffer("evidence", shape + columns)
    p.call(STEP, "matcher", "copy", evidence, embedding, shape, delay=LATE)
    p.call(
        STEP, "matcher", "layer", embedding, 1, 0, shape, 1, 0, weights, columns, -FAR,
        evidence.at(shape), delay=LATE,
    )  # fmt: skip


def _weights(p: Program, name: str, matrix: np.ndarray) -> tuple[Place, int]:
    """A matrix whose last row is the bias, and its number of columns, once padded."""
    matrix = np.pad(matrix, [(0, 0), (0, -matrix.shape[1] % COLUMNS)])
    p.buffer("scratch", max(len(p.buffers["scratch"]), len(matrix)))  # for the C31's copy of x
    return p.table(name, matrix), matrix.shape[1]


def _gate(p: Program, front: FrontEnd) -> None:
    p.constants |= {"spans": gate.SPANS, "span_rows": gate.SPAN * front.rows, "least_odds": 0.0}
    p.constants |= {"margin": float(front.margin), "gate_depth": gate.DEPTH}
    p.variables |= {"span_fill": 0, "speech": 0}
    p.buffer("lows", gate.SPANS, FAR)
    p.buffer("highs", gate.SPANS)


def _tracker(p: Program, front: FrontEnd, rules: Rules, bias: np.ndarray) -> None:
    period = float(np.float32(TICK / front.rows))

    def rows(seconds: float) -> int:
        return next(count for count in itertools.count() if count * period >= seconds)

    width = p["shape"] + len(bias) + 1
    past_words = (tracker.LAGS[-1] + 1) * (width + 1)  # with the tick that is being gathered
    p.table("bias", bias)
    p.buffer("past", past_words)
    p.buffer("scores", 2 * len(bias))
    for name in ("whole", "recent", "before", "since"):
        p.buffer(name, width)
    # A board's scores are log odds: the host's log-likelihood ratios plus the prior.
    prior = np.array([rules.prior, 0])
    pairs = {"gain": rules.gain, "offset": rules.offset + prior, "needed": rules.live + prior}
    for name, (long, short) in pairs.items():
        p.constants |= {name: float(long), f"{name}_short": float(short)}
    p.constants |= {
        "width": width, "past_words": past_words, "period": period, "tick_rows": front.rows,
        "slack": float(rules.slack), "tie": float(rules.tie), "sure": tracker.SURE,
        "cut_odds": float(rules.cut), "hide_odds": float(rules.hide),
        "show_odds": float(rules.show), "shortest_cut": tracker.SHORTEST_CUT,
        "longest_pause": tracker.QUIET, "per_usual_turn": 1 / tracker.USUAL_TURN,
        "shortest_rows": rows(tracker.SHORTEST), "patience_rows": rows(tracker.PATIENCE),
        "quiet_rows": rows(tracker.QUIET), "pause_rows": rows(float(np.float32(rules.pause))),
    }  # fmt: skip
    p.variables |= {"quiet": 0, "silent": 0, "ticks": 0, "head": 0, "place": 0}
    p.variables |= {"hazard": 0.0, "change": 0.0, "lag": 0}
    p.variables |= {"named": tracker.UNKNOWN, "shown": tracker.SILENCE}

    # The lags are shared among the half-frames from the tick's last evidence to its answer.
    every, changes = PHASES // front.rows, p.table("changes", rules.changes)
    ready = max(call.delay for phase in p.phases for call in phase)
    p.call(slice(every - 1, None, every), "tracker", "gather", delay=ready)
    p.call(LAST, "tracker", "advance", delay=ready)
    for n, (last, lag) in enumerate(itertools.pairwise([0, *tracker.LAGS])):
        delay = ready + n * (DELAY + 1 - ready) // len(tracker.LAGS)
        weights = changes.at(n * len(tracker.CUES))
        p.call(LAST, "tracker", "try_lag", lag - last, lag, weights, delay=delay)
    p.call(LAST, "tracker", "decide", delay=DELAY)
