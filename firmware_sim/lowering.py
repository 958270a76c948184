"""From the host's model to a `Program`. Every table, weight and threshold is read from the host."""

import copy
import itertools
from collections.abc import Sequence

import numpy as np

from firmware_sim import tables
from firmware_sim.program import FAR, PHASES, Place, Program
from rtspk import methods
from rtspk.config import Config
from rtspk.errors import InputError
from rtspk.identifier import Model
from rtspk.kernels import cepstrum, gate, levels, voter
from rtspk.papers import bands, cepstra, encoder
from rtspk.encoders.base import TICK, FrontEnd, Matcher, Method
from rtspk.papers.neighbours import Knn
from rtspk.papers.robust import Likeness, Robust

COLUMNS = 8  # a layer's outputs come in multiples of this
ALWAYS, FIRST, LAST = slice(None), slice(1), slice(PHASES - 1, None)
STEP = slice(encoder.FRAMES - 1, None, encoder.FRAMES)  # the half-frames in which a network runs


def check(config: Config) -> None:
    """Refuse what no board can run, before any time goes into fitting it."""
    method = methods.create(config)
    if not isinstance(method, Robust | Knn):
        raise InputError(
            f"{config.method} cannot be exported or run on a board; "
            "use --method robust, fuzzy, knn, knn-condensed or knn-fcm"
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
    method: Method = model.method
    front, matcher = method.front_end(), method.matcher(model.arrays, len(model.names))
    chosen = np.arange(len(matcher.bias)) if voices is None else np.array(voices)
    p = Program(model.config.method, model.names[: len(chosen)], front.rate)
    p.constants |= {"tiny": levels.TINY, "voices": len(chosen), "members": len(p.names)}
    if isinstance(method, Robust):
        assert isinstance(matcher, Likeness)
        outputs = _encoder(p, method)
        _likeness(p, matcher, chosen, outputs[method.embedding], outputs[method.cepstra])
    else:
        assert isinstance(method, Knn)
        _neighbours(p, method, model, chosen)
    _gate(p, front)
    _voter(p, front, matcher, matcher.bias[chosen], model.config.pause)
    return p


def stressed(program: Program) -> Program:
    """The same work at its worst: every row is speech, and turns are cut at the longest lag."""
    program = copy.copy(program)
    changes = program.tables["changes"].reshape(2, -1, 6).copy()
    changes[..., 1] = np.arange(changes.shape[1]) - 100
    changes[..., 2:] *= 1e-6
    changes[:, -2, 1] = 100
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


def _encoder(p: Program, method: Robust) -> list[Place]:
    """Returns where the input and each layer's output are."""
    frames, layers = encoder.FRAMES, method.network.layers
    rising = np.arange(1, bands.FRAME // 2 + 1)
    _spectrum(p, bands.WINDOW, bands.HOP, rising)
    p.constants |= {"band_count": bands.BANDS, "per_band": 1 / bands.BANDS}
    p.constants |= {"level_memory": levels.MEMORY, "log_depth": levels.DEPTH}
    p.variables["level"] = 0.0

    # Each layer's output is a few steps of history and then the new step, as [bands, channels].
    heights = method.network.plan["positions"].tolist()
    channels = [frames, *(-(-len(layer.bias) // COLUMNS) * COLUMNS for layer in layers)]
    sizes = [height * count for height, count in zip(heights, channels, strict=True)]
    kept = [
        size * max((layer.reach for layer in layers if layer.source == n), default=0)
        for n, size in enumerate(sizes)
    ]
    new = [p.buffer(f"values{n}", kept[n] + size).at(kept[n]) for n, size in enumerate(sizes)]

    power, heard = p.buffer("power", frames), p.buffer("bands", bands.BANDS + 1)
    for frame in range(frames):
        when = slice(frame, None, frames)
        p.call(when, "spectrum", "spectrum", power.at(frame))
        _sparse(p, when, "bands", bands.bank(rising), heard)
        p.call(when, "bands", "relative_log", new[0].at(frame), frames, power.at(frame))

    def stage(n: int) -> str:
        return "matcher" if n == method.cepstra else "encoder" if n <= method.embedding else "gate"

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
        )  # fmt: skip
    for n in np.flatnonzero(kept).tolist():
        oldest = new[n].at(-kept[n])
        p.call(STEP, stage(n), "copy", oldest, oldest.at(sizes[n]), kept[n])
    p.call(STEP, "gate", "gate", power, frames, 1 / frames, new[-1])
    return new


def _likeness(
    p: Program, matcher: Likeness, voices: np.ndarray, embedding: Place, cepstra: Place
) -> None:
    sounds, shape = matcher.sounds[..., voices].transpose(0, 2, 1), matcher.shape
    p.constants |= {"shape": shape, "sound_count": len(sounds), "cepstra": sounds.shape[2] - 1}
    p.table("sounds", sounds)
    columns = np.pad(matcher.columns[:, voices], [(0, 1), (0, 1)])
    columns[-1, -1] = 1  # which counts the rows
    p.call(STEP, "matcher", "copy", Place("evidence"), embedding, shape)
    _dense(p, embedding, columns, Place("evidence", shape))
    p.call(STEP, "matcher", "squares", cepstra)
    _dense(p, p.buffer("terms", 2 * p["cepstra"]), matcher.costs, Place("costs"))
    p.call(STEP, "matcher", "add_sound")


def _dense(p: Program, x: Place, matrix: np.ndarray, out: Place) -> None:
    """A layer of the matcher, and the buffer for its output."""
    weights, columns = _weights(p, f"{out.array}_weights", matrix)
    p.buffer(out.array, out.offset + columns)
    p.call(STEP, "matcher", "layer", x, 1, 0, len(matrix) - 1, 1, 0, weights, columns, -FAR, out)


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


def _voter(p: Program, front: FrontEnd, matcher: Matcher, bias: np.ndarray, pause: float) -> None:
    rules, period = matcher.rules, float(np.float32(TICK / front.rows))

    def rows(seconds: float) -> int:
        return next(count for count in itertools.count() if count * period >= seconds)

    width, longest = p["shape"] + len(bias) + 1, int(rules.changes[..., 0].max())
    end = np.full((2, 1, 6), 2.0**30)  # a lag that no turn reaches
    changes = np.concatenate([rules.changes, end], axis=1)
    p.table("changes", changes)
    p.table("bias", bias)
    p.buffer("past", longest * (width + 1))
    p.buffer("whole", width)
    p.buffer("recent", changes.shape[1] * (width + 1))
    p.buffer("scores", len(bias))
    pairs = {"needed": rules.live, "gain": rules.gain, "offset": rules.offset}
    for name, pair in (pairs | {"slope": rules.slope, "prior": rules.odds}).items():
        p.constants |= {name: float(pair[0]), f"{name}_short": float(pair[1])}
    p.constants |= {
        "width": width, "period": period, "slack": float(rules.slack), "tie": float(rules.tie),
        "past_words": longest * (width + 1), "changes_words": changes[0].size,
        "cut_odds": float(voter.CUT), "hide_odds": float(voter.HIDE),
        "show_odds": float(voter.SHOW),
        "shortest_cut": voter.SHORTEST_CUT, "shortest_rows": rows(voter.SHORTEST),
        "quiet_rows": rows(voter.QUIET), "patience_rows": rows(voter.PATIENCE),
        "pause_rows": rows(float(np.float32(pause))), "brief": float(voter.BRIEF),
    }  # fmt: skip
    p.variables |= {"heard": 0, "quiet": 0, "ticks": 0, "head": 0, "odds": 0.0}
    p.variables |= {"named": voter.UNKNOWN, "shown": voter.SILENCE}
    every = PHASES // front.rows
    p.call(FIRST, "voter", "recall")
    p.call(slice(every - 1, None, every), "voter", "gather")
    p.call(LAST, "voter", "doubt")
    p.call(LAST, "voter", "decide")
