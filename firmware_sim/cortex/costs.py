"""A Cortex-M budget with no Arm toolchain: each kernel's cycles, as a sum over its loops.

benchmarks/cortex_costs.py measures the cycles of each loop in the emulator, and writes costs.yaml.
A test checks the sums against the emulator.
"""

import functools
from importlib import resources
from typing import Any

import numpy as np
import yaml

from firmware_sim.program import Call, Program

LINE = 4  # words that one read of flash brings


@functools.cache
def measured() -> dict[str, Any]:
    return yaml.safe_load((resources.files("firmware_sim.cortex") / "costs.yaml").read_text())


def loops(p: Program, call: Call) -> dict[str, float]:
    """How often each loop of a kernel goes round, at worst."""
    arguments: Any = call.arguments
    match call.kernel:
        case "take" | "logarithm":
            return {"samples": p["frame"]}
        case "spectrum":
            return {"samples": p["frame"], "stages": p["frame"] * np.log2(p["frame"])}
        case "fold" | "copy":
            return {"words": arguments[2]}
        case "sparse":
            return {"outputs": arguments[3], "weights": len(p.tables["sparse_weights"])}
        case "measure":
            return {"points": p["points"], "weights": len(p.tables["centres"])}
        case "elect":
            return {"points": p["points"] * p["neighbours"], "voices": p["voices"]}
        case "relative_log":
            return {"bands": p["band_count"]}
        case "layer":
            _, taps, _, run, positions, _, _, columns, *_ = arguments
            pairs, singles = (count * columns for count in divmod(positions, 2))
            products = {"pairs": pairs * taps * run, "singles": singles * taps * run}
            return products | {"outputs": positions * columns, "runs": (pairs + singles) * taps}
        case "gather" | "advance":
            return {"words": p["width"]}
        case "try_lag":
            more = arguments[0]
            return {"ticks": more, "words": more * p["width"]} | {
                name: p[name] for name in ("shape", "voices")
            }
        case "decide":
            return {"shapes": p["shape"], "voices": p["voices"]}
    return {}


def cycles(p: Program, call: Call, flash_wait: int) -> int:
    cost = measured()["cycles"][call.kernel]
    executed = cost["call"] + sum(cost[loop] * count for loop, count in loops(p, call).items())
    return round(executed) + flash_wait * flash_reads(p, call)


def flash_reads(p: Program, call: Call) -> int:
    """The lines of constants that a call reads. No cache is taken to keep any between reads."""
    tables = {
        "spectrum": ("window", "twiddles", "twiddles", "order"),
        "sparse": ("sparse_spans", "sparse_weights"),
        "measure": ("centres",),
    }.get(call.kernel, ())
    words = sum(len(p.tables[name]) for name in tables)
    if call.kernel == "layer":
        count = loops(p, call)
        words = int(count["pairs"] + count["singles"] + count["outputs"])
    return words // LINE
