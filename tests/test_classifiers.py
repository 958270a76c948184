"""Clusters, mixtures, neighbours and rules, against scikit-learn and scikit-fuzzy."""

import numpy as np
import pytest
import skfuzzy
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans
from sklearn.mixture import GaussianMixture
from sklearn.neighbors import KNeighborsClassifier

from rtspk import methods
from rtspk.config import Config
from rtspk.papers import clusters, neighbours
from rtspk.papers.gmm import Densities
from rtspk.papers.mixture import RELEVANCE, Mixture
from rtspk.papers.neighbours import NOBODY, Election, design_set
from rtspk.papers.search import random_search


@pytest.fixture(scope="module")
def voices(speech):
    method = methods.create(Config(method="knn"))
    return [method.profile([(samples, 16000)])["frames"] for samples in speech.values()]


def cloud(seed, count, width):
    return np.random.default_rng(seed).normal(size=(count, width)).astype(np.float32)


@given(st.integers(1, 50), st.integers(1, 70), st.integers(1, 32))
def test_distances_of_any_shape(frames, points, width):
    x, centres = cloud(0, frames, width), cloud(1, points, width)
    wanted = cdist(x, centres, "sqeuclidean")
    np.testing.assert_allclose(clusters.distances(x, centres), wanted, rtol=1e-5)


@pytest.mark.parametrize("m", [1.2, 2.0])
def test_fuzzy_c_means_agrees_with_scikit_fuzzy(voices, m):
    frames, start = voices[0], clusters.lbg(voices[0], 25)
    shares = skfuzzy.cmeans_predict(frames.T, start, m, 0, 2, seed=0)[0]
    wanted = skfuzzy.cmeans(frames.T, 25, m, 0, 10, init=shares)[0]
    np.testing.assert_allclose(clusters.fuzzy_c_means(frames, start, m, 10), wanted, atol=1e-3)


@pytest.mark.parametrize("count", [1, 25, 32])
def test_an_lbg_codebook_is_as_tight_as_k_means(voices, count):
    book = clusters.lbg(voices[0], count)
    wanted = KMeans(count, random_state=0).fit(voices[0]).inertia_
    assert len(book) == count
    assert clusters.distances(voices[0], book).min(axis=1).sum() < 1.08 * wanted


def test_clusters_survive_frames_that_are_all_alike():
    assert np.isfinite(neighbours.fcm_centres(np.ones((64, 14), np.float32), 25)).all()


def test_four_nearest_neighbours_agree_with_scikit_learn():
    groups, x = [cloud(seed, 90, 14) + 0.2 * seed for seed in range(3)], cloud(9, 501, 14)
    model = design_set(groups)
    oracle = KNeighborsClassifier(4).fit(model["centres"], model["owners"])
    tied = (oracle.predict_proba(x) == 0.5).sum(axis=1) == 2
    nearest = model["owners"][oracle.kneighbors(x)[1][:, 0]]
    assert 0 < tied.sum() < 250
    wanted = np.where(tied, nearest, oracle.predict(x))
    np.testing.assert_array_equal(Election(model, 4).classify(x), wanted)


def test_the_rule_that_fires_most_votes_unless_it_is_too_far_or_background():
    model, x = design_set([cloud(seed, 25, 14) for seed in range(3)], True), cloud(9, 400, 14)
    model["radii"] = np.random.default_rng(0).uniform(0.8, 1.2, 75).astype(np.float32)
    model["limits"][:] = 10
    firing = np.exp(-cdist(x, model["centres"], "sqeuclidean") / model["radii"] ** 2)
    near = firing.max(axis=1) >= np.exp(-10)
    assert 0.2 < near.mean() < 0.8
    wanted = np.where(near, model["owners"][firing.argmax(axis=1)], NOBODY)
    np.testing.assert_array_equal(Election(model, 1).classify(x), wanted)


def test_tuned_radii_raise_the_measure_of_representativeness(voices):
    whole, rules = design_set(voices), design_set([neighbours.fcm_centres(x, 8) for x in voices])
    tuned = rules | {"radii": neighbours.tune_radii(rules, whole)}
    before, after = (neighbours.representativeness(Election(m, 1), whole) for m in (rules, tuned))
    assert after > before + 0.005


def test_random_search_finds_the_bottom_of_a_bowl_within_its_evaluations():
    seen = []

    def cost(x):
        seen.append(x)
        return np.sum((x - [3, -2, 1]) ** 2)

    found = random_search(cost, np.zeros(3), 0.1, lambda done: done < 600)
    np.testing.assert_allclose(found, [3, -2, 1], atol=0.1)
    assert len(seen) in (600, 601)


def test_editing_leaves_no_frame_next_to_a_rival_and_condensing_meets_the_quota(voices):
    whole = design_set(voices)
    frames, owners = whole["centres"], whole["owners"]
    left = clusters.weed(frames, owners, np.array([1, 1]), alike=False)
    assert len(frames) / 2 < len(left) < len(frames)
    np.testing.assert_array_equal(owners[left], owners[left][clusters.neighbours(frames[left])])
    kept = neighbours.thin(voices, [30, 45])
    assert [len(group) for group in kept] == [30, 45]
    assert all(cdist(k, x).min(axis=1).max() == 0 for k, x in zip(kept, voices, strict=True))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_mixtures_agree_with_scikit_learn(voices):
    frames = np.vstack(voices).astype(float)
    start, fitted = Mixture.fit(frames, 16, 0), Mixture.fit(frames, 16, 3)
    oracle = GaussianMixture(
        16, covariance_type="diag", max_iter=3, tol=0, reg_covar=0, weights_init=start.weights,
        means_init=start.means, precisions_init=1 / start.variances,
    ).fit(frames)  # fmt: skip
    np.testing.assert_allclose(fitted.means, oracle.means_, atol=1e-3)
    np.testing.assert_allclose(fitted.variances, oracle.covariances_, atol=1e-3)
    np.testing.assert_allclose(fitted.weights, oracle.weights_, atol=1e-3)

    fitted = Mixture(oracle.weights_, oracle.means_, oracle.covariances_)
    found = Densities(fitted.terms()[None], len(frames))(frames)[:, 0]
    np.testing.assert_allclose(found, oracle.score_samples(frames), atol=2e-3)

    shares = oracle.predict_proba(voices[0].astype(float))
    counts = shares.sum(axis=0)[:, None] + 1e-30
    moved = counts / (counts + RELEVANCE)
    wanted = moved * (shares.T @ voices[0] / counts) + (1 - moved) * oracle.means_
    np.testing.assert_allclose(fitted.adapt(voices[0]).means, wanted, atol=1e-3)
