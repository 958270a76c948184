"""What the trials of one method come to. Every rate is in percent."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rtspk.evaluation.trials import LENGTHS, NOBODY, Cost

JUDGED = 2.0  # the length of clip behind the rates, the confusion matrix and the trade-off
BINS = 10  # of confidence


@dataclass(frozen=True)
class Rates:
    recognised: float  # members' clips whose best score is their own
    named: float  # members' clips that got their name
    misnamed: float  # members' clips that got another member's
    strangers_named: float


@dataclass(frozen=True)
class Figures:
    rates: Rates
    cost: Cost
    confusion: list[list[float]]  # rows: each speaker, then strangers; columns: each, then no name
    recognised_by_length: list[list[float]]  # rows: each speaker, then everyone; columns: LENGTHS
    trade_off: list[tuple[float, float]]  # strangers named and members missed, as thresholds fall
    reliability: list[tuple[float, float, int]]  # mean confidence, share right, number of answers


def percent(cases: np.ndarray) -> float:
    return round(100 * float(cases.mean()), 2)


def equal_error_rate(own: np.ndarray, others: np.ndarray) -> float:
    """In percent, from the scores of speakers for themselves and for others."""
    thresholds = np.unique(own)
    missed = np.searchsorted(np.sort(own), thresholds) / len(own)
    passed = 1 - np.searchsorted(np.sort(others), thresholds) / len(others)
    return 100 * float(np.maximum(missed, passed).min())


def rates(trials: np.ndarray) -> Rates:
    judged = trials[trials["seconds"] == JUDGED]
    members, strangers = judged[judged["enrolled"]], judged[~judged["enrolled"]]
    right = members["named"] == members["speaker"]
    return Rates(
        percent(members["best"] == members["speaker"]),
        percent(right),
        percent(~right & (members["named"] != NOBODY)),
        percent(strangers["named"] != NOBODY),
    )


def confusion(trials: np.ndarray, count: int) -> np.ndarray:
    table = np.zeros((count + 1, count + 1))
    np.add.at(table, (np.where(trials["enrolled"], trials["speaker"], count), trials["named"]), 1)
    return 100 * table / table.sum(axis=1, keepdims=True)


def recognised_by_length(members: np.ndarray, count: int) -> np.ndarray:
    """Everyone's rate is the mean of the speakers', as Jang and Chen take it."""
    right, asked = np.zeros((2, count, len(LENGTHS)))
    cells = members["speaker"], np.searchsorted(LENGTHS, members["seconds"])
    np.add.at(right, cells, members["best"] == members["speaker"])
    np.add.at(asked, cells, 1)
    return 100 * np.vstack([right / asked, (right / asked).mean(axis=0)])


def trade_off(trials: np.ndarray) -> list[tuple[float, float]]:
    members, scores = trials[trials["enrolled"]], trials["score"][~trials["enrolled"]]
    own = np.where(members["best"] == members["speaker"], members["score"], -np.inf)
    return [(percent(scores > t), percent(own <= t)) for t in np.unique(scores)[::-1]]


def reliability(trials: np.ndarray) -> list[tuple[float, float, int]]:
    """`confidence` takes a stranger to be as likely as a member, so the two weigh the same."""
    heard = trials[trials["best"] != NOBODY]
    right = heard["named"] == np.where(heard["enrolled"], heard["speaker"], NOBODY)
    weights = 1 / np.bincount(heard["enrolled"])[heard["enrolled"].astype(int)]
    bins, points = np.minimum(heard["confidence"] * BINS, BINS - 1).astype(int), []
    for inside in (bins == number for number in np.unique(bins)):
        pair = np.stack([heard["confidence"], right])[:, inside]
        stated, found = (100 * np.average(pair, axis=1, weights=weights[inside])).round(2).tolist()
        points.append((stated, found, int(inside.sum())))
    return points


def summarise(trials: np.ndarray, names: Sequence[str], cost: Cost) -> Figures:
    judged = trials[trials["seconds"] == JUDGED]
    return Figures(
        rates(trials),
        cost,
        confusion(judged, len(names)).round(2).tolist(),
        recognised_by_length(trials[trials["enrolled"]], len(names)).round(2).tolist(),
        trade_off(judged),
        reliability(trials),
    )


COLUMNS = {  # of the table, in a terminal and in the report
    "recognised": "members' clips whose best score is their own",
    "named": "members' clips that got their name",
    "misnamed": "members' clips that got another member's name",
    "strangers named": "strangers' clips that got a name",
    "x real time": "seconds of speech for a second of CPU",
    "enrol": "CPU time to fit one round's members",
    "model": "the size of what was fitted to them",
}


def row(figures: Figures) -> list[str]:
    """The cells under `COLUMNS`."""
    cost = figures.cost
    return [
        *(f"{rate:.1f}%" for rate in vars(figures.rates).values()),
        f"{cost.times_real_time:,.0f}",
        f"{cost.enrol_seconds:.2f} s",
        f"{cost.model_kb:,.0f} kB",
    ]
