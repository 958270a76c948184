"""Calibration and the cohort, on made-up scores and embeddings whose truth is known."""

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression

from rtspk.scoring import calibration
from rtspk.scoring.calibration import Calibration, Trials
from rtspk.scoring.cohort import POOR, Cohort
from rtspk.scoring.homes import EmbeddedHome
from rtspk.scoring.profiles import unit

seeds = st.integers(0, 2**32 - 1).map(np.random.default_rng)
few = settings(max_examples=4)
WIDTH, PEOPLE = 48, 8
PARTS = {"first": 16, "second": WIDTH - 16}


def household(rng, size, count, apart=3.0, shared=True):
    """Trials, and their true LLRs. Half of the speech is a guest's.

    A clean score is normal, and `apart` higher for the speaker's own voice. The term `score` has a
    nuisance on top, which the term `nuisance` gives away, and `noise` says nothing.
    """
    speakers, seconds = rng.integers(2 * size, size=count), rng.uniform(0.3, 8, count)
    target = speakers[:, None] == np.arange(size)
    clean, nuisance, noise = rng.normal(size=(3, count, size))
    clean += apart * target
    terms = {"score": clean + 2 * nuisance + 5, "nuisance": nuisance, "noise": noise}
    return Trials(terms, target, seconds, shared), apart * clean - apart**2 / 2


@few
@given(seeds)
def test_logistic_regression_agrees_with_scikit_learn(rng):
    x = np.c_[rng.normal(size=(500, 3)) * [1, 30, 0.1], np.ones(500)]
    y, weights = x @ [1, 0.03, -5, 0.5] > rng.logistic(size=500), rng.uniform(0.2, 2, 500)
    oracle = LogisticRegression(C=1e9, fit_intercept=False, solver="newton-cholesky", tol=1e-9)
    wanted = oracle.fit(x, y, weights).coef_[0]
    np.testing.assert_allclose(calibration.logistic(x, y, weights), wanted, rtol=1e-2, atol=1e-3)


@few
@given(seeds, st.floats(2, 3.5))
def test_a_fit_recovers_known_llrs(rng, apart):
    found = calibration.fit([household(rng, size, 6000, apart)[0] for size in (1, 2, 4)])
    assert found.weights == pytest.approx({"score": 0.5, "nuisance": -1, "noise": 0}, abs=0.05)
    trials, truth = household(rng, 3, 1000, apart)
    assert abs(found.llrs(trials) - truth)[abs(truth) < 6].mean() < 0.2


@few
@given(seeds)
def test_a_fit_learns_that_longer_speech_is_worth_more(rng):
    def trials(count):
        """A score's variance is 1 over its worth, so its LLR is its worth * (3 * score - 4.5)."""
        target, seconds = rng.random((count, 1)) < 0.5, 20 ** rng.random(count) / 4
        worth = (1.5 - 1.4 / (1 + seconds))[:, None]
        score = 3 * target + rng.normal(size=(count, 1)) / np.sqrt(worth)
        return Trials({"score": score}, target, seconds, True), worth * (3 * score - 4.5)

    found, (fresh, truth) = calibration.fit([trials(20_000)[0]]), trials(1000)
    assert abs(found.llrs(fresh) - truth)[abs(truth) < 6].mean() < 0.2


@few
@given(seeds, st.sampled_from([(1, 2, 4), (3,)]))
def test_thresholds_give_the_stated_rate_at_any_size_and_length(rng, sizes):
    found = calibration.fit([household(rng, size, 24_000 // len(sizes))[0] for size in sizes])
    for size in sizes:
        trials = household(rng, size, 40_000)[0]
        best, guests = found.llrs(trials).max(axis=1), ~trials.target.any(axis=1)
        for rate in 0.02, 0.1:
            named = best > calibration.at(found.threshold(rate, size), trials.seconds)
            assert 0.6 * rate < named[guests].mean() < 1.25 * rate
            assert 0.4 * rate < named[guests & (trials.seconds < 2)].mean() < 1.5 * rate


def test_only_guests_on_the_members_channel_set_the_thresholds():
    rng = np.random.default_rng(0)
    near, far = household(rng, 2, 20_000)[0], household(rng, 2, 20_000, shared=False)[0]
    far.terms["score"] -= 3 * ~far.target
    found = calibration.fit([near, far])
    named = found.llrs(near).max(axis=1) > calibration.at(found.threshold(0.05, 2), near.seconds)
    assert 0.035 < named[~near.target.any(axis=1)].mean() < 0.055


def test_long_speech_of_guests_alone_does_not_count_against_long_speech():
    rng = np.random.default_rng(0)
    usual, (guests, _) = household(rng, 2, 20_000)[0], household(rng, 2, 20_000, apart=0)
    guests = guests._replace(target=guests.target & False, seconds=guests.seconds + 4)
    found, (fresh, truth) = calibration.fit([usual, guests]), household(rng, 2, 1000)
    assert abs(found.llrs(fresh) - truth)[abs(truth) < 6].mean() < 0.2


def test_a_calibration_goes_by_the_names_of_its_terms():
    trials = household(np.random.default_rng(0), 2, 2000)[0]
    found = calibration.fit([trials])
    stored = msgspec.json.decode(msgspec.json.encode(found), type=Calibration)
    reordered = trials._replace(terms=dict(reversed(trials.terms.items())))
    np.testing.assert_allclose(stored.llrs(reordered), found.llrs(trials))


def home(rng, harshness=None):
    """Everyone's embeddings have the home's channel in them, which lies in the first four axes."""
    harshness = rng.uniform(0, 1.5) if harshness is None else harshness
    channel = harshness * unit(rng.normal(size=WIDTH) * (np.arange(WIDTH) < 4))
    people, speakers = unit(rng.normal(size=(PEOPLE, WIDTH))), np.arange(4 * PEOPLE) % PEOPLE

    def heard(voices, noise):
        return unit(voices + channel + noise * unit(rng.normal(size=voices.shape)))

    voices = {"own": heard(people, 0.4), "rooms": heard(people, 0.6), "length": rng.random(PEOPLE)}
    voices |= {"self_impostors": heard(0.3 * people, 1), "brevity": np.full(PEOPLE, 0.2)}
    tests, seconds = heard(people[speakers], 1), rng.uniform(0.5, 4, len(speakers))
    return EmbeddedHome(
        voices, tests, speakers, seconds, 2 << np.arange(len(speakers)) // PEOPLE, True
    )


def trials_in(cohort, people):
    return [cohort.trials(household, PARTS) for household in people.households()]


@pytest.fixture(scope="module")
def fitted():
    rng = np.random.default_rng(0)
    cohort = Cohort.fit([home(rng) for _ in range(80)])
    return cohort, calibration.fit([t for _ in range(40) for t in trials_in(cohort, home(rng))])


@few
@given(seeds)
def test_a_cohort_finds_the_axes_along_which_homes_differ(rng):
    cohort = Cohort.fit([home(rng, harshness=1) for _ in range(100)])
    order = np.argsort(-cohort.variances)
    assert cohort.variances[order[3]] > 5 * cohort.variances[order[4:]].max(initial=0)
    assert (np.linalg.norm(unit(cohort.from_channel[order[:4]])[:, :4], axis=1) > 0.95).all()
    np.testing.assert_allclose(
        cohort.from_channel @ cohort.to_channel, np.eye(len(order)), atol=1e-4
    )


@given(seeds)
def test_a_model_scores_as_the_trials_that_it_was_calibrated_on(fitted, rng):
    (cohort, scale), people = fitted, home(rng)
    for trials in trials_in(cohort, people):
        members = people.speakers[trials.target.argmax(axis=0)]
        voices = {name: rows[members] for name, rows in people.voices.items()}
        model = cohort.model(voices, len(members), PARTS, scale)
        wanted = sum(weight * trials.terms[name] for name, weight in scale.weights.items())
        found = people.tests @ model["directions"].T - model["bias"]
        own, others = (unit(voices[name] - cohort.centre) for name in ("own", "self_impostors"))
        good = (own * others).sum(axis=1) < POOR
        np.testing.assert_allclose(found[:, good], wanted[:, good], atol=1e-4)
        assert (found < wanted + 1e-4).all()


@given(seeds, st.integers(1, PEOPLE - 1))
def test_neither_order_nor_enrolled_strangers_change_a_members_model(fitted, rng, members):
    (cohort, scale), voices, order = fitted, home(rng).voices, rng.permutation(members)
    everyone = cohort.model(voices, members, PARTS, scale)
    alone = cohort.model({name: x[order] for name, x in voices.items()}, members, PARTS, scale)
    for name, values in alone.items():
        np.testing.assert_allclose(values, everyone[name][order], atol=1e-4)


@few
@given(seeds)
def test_the_cohort_keeps_guests_out_on_a_channel_that_makes_everyone_alike(fitted, rng):
    """The rate of 2% is a mean over all homes, and these are among the worst."""
    (cohort, scale), guests, members = fitted, [], []
    harsh, clean = ([home(rng, harshness) for _ in range(10)] for harshness in (1.3, 0))
    for trials in (trials for people in harsh for trials in trials_in(cohort, people)):
        needed = calibration.at(scale.threshold(0.02, trials.target.shape[1]), trials.seconds)
        named, own = scale.llrs(trials).max(axis=1) > needed, trials.target.any(axis=1)
        guests.extend(named[~own])
        members.extend(named[own])

    def guests_cosines(homes):
        return np.concatenate([(h.tests @ h.voices["own"][0])[h.speakers != 0] for h in homes])

    assert np.mean(guests_cosines(harsh) > np.quantile(guests_cosines(clean), 0.98)) > 0.8
    assert np.mean(guests) < 0.1
    assert np.mean(members) > 0.6
