"""`compact`'s evidence for each voice, from the outputs of its network."""

import numpy as np

from firmware_sim import layers
from firmware_sim.layers import LATE, STEP, Layers
from firmware_sim.program import FAR, Place, Program
from rtspk.encoders.base import Arrays

_LARGEST = 2**15 - 1


def add(p: Program, net: Layers, evidence: Place, voices: Arrays) -> Arrays:
    """Fill the evidence with the shape, and then each voice's score of the step.

    `voices` are the host's arrays. Returns the fields that the C's record of each voice gains.
    """
    end = evidence
    for part, width in map(net.output, (net.outputs.embedding, net.outputs.sound)):
        p.call(STEP, "matcher", "copy", end, part, width, delay=LATE)
        end = end.at(width)
    assert end.offset == p["shape"]
    cepstra, width = net.output(net.outputs.cepstra)
    closeness, codewords = net.output(net.outputs.closeness)
    directions, count = voices["directions"], p["voices"]
    exact = voices["tables"] if count else np.zeros((0, codewords * width))
    units = np.abs(exact).max(axis=1).clip(1e-20) / _LARGEST
    tables = np.rint(exact / units[:, None]).astype("<i2")
    if p.c31:
        matrix = layers.table(p, "directions", np.vstack([np.zeros(count), directions.T]))
        arguments = evidence, 1, 0, p["shape"], 1, 0, matrix, count, -FAR, end
        p.call(STEP, "matcher", "layer", *arguments, delay=LATE)
        rows = tables.reshape(count, codewords, width).swapaxes(0, 1)
        packed = layers.pairs(p, "tables", rows, units, 16)
        p.call(STEP, "matcher", "add_tables", cepstra, *packed, closeness, codewords, delay=LATE)
        return {}
    p.constants |= {"codewords": codewords, "cepstra": width, "dimensions": 0}  # it has no points
    p.call(STEP, "matcher", "compare", cepstra, closeness, delay=LATE)
    return {
        "direction": directions,
        "table_weights": np.tile([1.0, 0.0], (count, 1)),
        "unit": units,
        "table": tables.view("<u4"),
        "profile": np.zeros((count, 2 + p["shape"])),
    }
