"""Sangwan and Malik's experiment, and what must hold for their integral."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rtspk import methods
from rtspk.config import Config
from rtspk.kernels import linear
from rtspk.papers import clusters, codebooks, sugeno

ENROLLED = np.array([  # table 5.1
    [-27.7020, 0.2300, -0.6928, 0.0862], [-28.0880, -0.0324, -1.0803, -0.3086],
    [-39.1189, -5.4464, 0.5683, -0.7025], [-41.4200, -7.7150, 0.8154, 0.1369],
    [-43.8300, -2.3321, -0.4223, 0.0652], [-45.6500, -1.7834, 0.4581, -0.4312],
    [-48.2300, 0.7823, 0.6514, -0.6518], [-50.5800, -4.2414, 0.5547, -0.5421],
    [-52.8700, -9.8314, -0.9823, 0.1162], [-59.7800, -6.2813, -0.4512, 0.0952],
    [-55.2300, -3.2817, 0.3818, 0.0782],
])  # fmt: skip
TRAINING = np.array([  # table 5.3: speakers 1 to 8
    [-26.7020, 0.1900, -0.7528, 0.0562], [-26.0880, -0.0124, -1.1203, -0.2786],
    [-40.1189, -4.5464, 0.4683, -0.9025], [-41.9200, -7.9150, 0.6954, 0.1669],
    [-43.3300, -2.2321, -0.4923, 0.0752], [-44.9500, -1.1034, 0.4881, -0.4712],
    [-47.6300, 0.8323, 0.6114, -0.6918], [-49.6800, -4.1614, 0.5047, -0.4721],
])  # fmt: skip
TESTING = np.array([  # table 5.4
    [-26.7020, 0.1900, -0.7528, 0.0562], [-48.2300, 0.7823, 0.6514, -0.6518],
    [-50.5800, -4.2414, 0.5547, -0.5421], [-56.0300, -3.2017, 0.3118, 0.0892],
    [-43.3300, -2.2321, -0.4923, 0.0752], [-44.9500, -1.1034, 0.4881, -0.4712],
    [-39.1189, -5.4464, 0.5683, -0.7025], [-52.8700, -9.8314, -0.9823, 0.1162],
])  # fmt: skip


@st.composite
def cases(draw, most=24):
    """Patterns, with ties among their sources, and densities that sum to more or less than 1."""
    random = np.random.default_rng(draw(st.integers(0, 999)))
    sources, whole = draw(st.integers(2, most)), draw(st.sampled_from([0.3, 0.9, 1.0, 1.1, 1.6]))
    densities = random.uniform(0.7, 1, sources)
    return random.integers(0, 9, (6, sources)) / 8, whole * densities / densities.sum()


def equation_3_2(h, densities):
    """As the paper has it: a sort, and the measure of each set of higher sources."""
    roots = np.roots(np.polysub(np.poly(-1 / densities) * densities.prod(), [1, 1])[:-1])
    lam = max(root.real for root in roots if abs(root.imag) < 1e-9)
    value, measure = 0.0, 0.0
    for i in np.argsort(h)[::-1]:
        wider = measure + densities[i] + lam * measure * densities[i]
        value, measure = value + h[i] * (wider - measure), wider
    return value


def test_table_5_5():
    radii, found, errors = ENROLLED.std(axis=0), [], np.zeros(2)
    for speaker, stored in enumerate(ENROLLED / radii):
        h, wanted = codebooks.h_function(TRAINING / radii, stored[None]), np.arange(8) == speaker
        densities = sugeno.train(h, wanted, start=0.2, rate=0.2, cycles=100)
        errors += [
            np.sum((sugeno.integral(h, g) - wanted) ** 2) for g in (np.full(4, 0.2), densities)
        ]
        found.append(
            sugeno.integral(codebooks.h_function(TESTING / radii, stored[None]), densities)
        )
    assert (np.argmax(found, axis=0) + 1).tolist() == [1, 7, 8, 11, 5, 6, 3, 9]
    assert errors[1] < errors[0] / 2


@given(cases())
def test_lambda_solves_equation_3_1_and_has_the_right_sign(case):
    densities = case[1]
    lam, spare = sugeno.lam(densities), round(1 - densities.sum(), 9)
    assert np.prod(1 + lam * densities) == pytest.approx(1 + lam)
    assert lam > -1 and np.sign(round(lam, 6)) == np.sign(spare)


@given(cases(most=8))
def test_the_integral_is_equation_3_2(case):
    h, densities = case
    wanted = [equation_3_2(row, densities) for row in h]
    np.testing.assert_allclose(sugeno.integral(h, densities), wanted, atol=1e-5)


@given(cases())
def test_the_integral_is_bounded_by_its_inputs_and_monotone(case):
    h, densities = case
    found, raised = sugeno.integral(h, densities), np.maximum(h, h[::-1])
    assert np.all((h.min(axis=1) - 1e-5 <= found) & (found <= h.max(axis=1) + 1e-5))
    assert np.all(sugeno.integral(raised, densities) >= found - 1e-5)


@given(cases())
def test_the_integral_is_a_weighted_mean_when_lambda_is_zero(case):
    h, densities = case[0], case[1] / case[1].sum()
    np.testing.assert_allclose(sugeno.integral(h, densities), h @ densities, atol=1e-5)


@given(cases())
def test_the_gradient_matches_finite_differences(case):
    h, densities = case
    gradients = sugeno.Node(h)(densities)[1]
    for source, step in enumerate(np.diag(0.02 * densities)):
        change = sugeno.integral(h, densities + step) - sugeno.integral(h, densities - step)
        np.testing.assert_allclose(gradients[:, source], change / (2 * step[source]), atol=3e-3)


def test_the_live_matcher_uses_the_trained_integral(speech):
    method = methods.create(Config(method="choquet"))
    profiles = [method.profile([(samples, 16000)]) for samples in speech.values()]
    model, frames = method.combine(profiles, 2), profiles[0]["frames"][:200]
    matcher = method.matcher(model)
    matcher.compare(linear.padded(frames), np.ones(200, bool), 200)
    for voice, densities in enumerate(model["densities"]):
        assert np.ptp(densities) > 0
        own, others = (
            sugeno.integral(codebooks.h_function(frames, model["books"][i]), densities)
            for i in (voice, -1)
        )
        apart = clusters.distances(frames, model["books"][voice]).min(axis=1)
        near = apart < 2 * codebooks.FARTHEST * frames.shape[1]
        wanted = np.clip((own - others) / codebooks.WIDEST_MARGIN, -1, near)
        np.testing.assert_allclose(matcher.scores[:200, voice], wanted, atol=1e-3)
