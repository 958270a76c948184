"""What it costs to round `compact`'s weights to 8 bits.

    python benchmarks/quantising.py WORK/unrounded.npz --trials DIR

`python -m training --work WORK` leaves that file. Both networks get the shipped calibration.
"""

import argparse
from pathlib import Path
from unittest import mock

import numpy as np
from in_process import InProcess
from yardsticks import heading, row, yardstick

from rtspk.encoders import builtin, network

KINDS = ("1s", "2s", "2s-room")

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("unrounded", type=Path)
    parser.add_argument("--trials", type=Path, required=True)
    args = parser.parse_args()
    unrounded = builtin.build(network.unpack(np.load(args.unrounded)))
    heading("`named_at_2pct`", *KINDS)
    for name, net in ("unrounded", unrounded), ("8 bits", builtin.shipped("compact")):
        with mock.patch.object(builtin, "shipped", return_value=net):
            figures = yardstick.measure(InProcess("--method compact"), args.trials)
        row(name, *(figures[kind]["named_at_2pct"] for kind in KINDS))
