"""The marginals and their native samplers."""

import copy
import math
import os
import pickle
import subprocess
import sys
from itertools import pairwise

import numpy as np
import pytest
from scipy import integrate, special, stats

from halfspaces import _core
from halfspaces import marginals as m

RADIAL = [m.Gaussian, m.LogConcave, m.ExponentialTail, m.StudentT, m.UniformBall, m.UniformSphere]
ALL = [*RADIAL, m.Laplace]
DTYPES = [np.float32, np.float64]
MASK = 2**64 - 1
LEAST_P = 1e-4


def closed_form_tail(marginal, z):
    d = marginal.d
    match marginal:
        case m.Gaussian():
            return np.exp(-(z**2) / 2)
        case m.ExponentialTail():
            return (1 + 3**0.5 * z) * np.exp(-(3**0.5) * z)
        case m.LogConcave():
            k, cz = (d + 1) / 2, (d + 1) ** 0.5 * z
            return 2 * (cz / 2) ** k * special.kv(k, cz) / special.gamma(k)
        case m.StudentT(dof=dof):
            return (1 + z**2 / (dof - 2)) ** (-dof / 2)
        case m.UniformSphere():
            return np.maximum(1 - z**2 / d, 0) ** (d / 2 - 1)
        case m.UniformBall():
            return np.maximum(1 - z**2 / (d + 2), 0) ** (d / 2)


def assert_count(count, n, probability):
    assert stats.binomtest(int(count), n, probability).pvalue > LEAST_P, (count, n * probability)


def xoshiro(s):
    def rotate(x, k):
        return (x << k | x >> 64 - k) & MASK

    while True:
        yield rotate(s[0] + s[3] & MASK, 23) + s[0] & MASK
        two, three = s[2] ^ s[0], s[3] ^ s[1]
        s = [s[0] ^ three, s[1] ^ two, two ^ s[1] << 17 & MASK, rotate(three, 45)]


def reference_words(seed, block, generator, steps):
    def mix(x):
        return _core.sampling.split_mix(x & MASK)

    a = mix(seed)
    b = mix(a)
    c = mix(b + block)
    lanes = []
    for lane in range(8):
        state = [mix(c + 8 * generator + lane)]
        for key in (a, b, c):
            state.append(mix(key + state[-1]))
        lanes.append(xoshiro(state))
    outputs = [next(lane) for _ in range(steps) for lane in lanes]
    return np.array(outputs, np.uint64).view(np.int32).astype(float)


@pytest.mark.parametrize("lane", range(8))
def test_xoshiro_matches_its_published_vector(lane):
    state = np.full((4, 8), 99, np.uint64)
    state[:, lane] = [1, 2, 3, 4]
    assert _core.sampling.generator_words(state, 10)[:, lane].tolist() == [
        *(41943041, 58720359, 3588806011781223, 3591011842654386, 9228616714210784205),
        *(9973669472204895162, 14011001112246962877, 12406186145184390807),
        *(15849039046786891736, 10450023813501588000),
    ]


def test_split_mix_matches_its_published_vector():
    states = [1234567 + i * 0x9E3779B97F4A7C15 & MASK for i in range(3)]
    expected = [6457827717110365317, 3203168211198807973, 9817491932198370423]
    assert [_core.sampling.split_mix(state) for state in states] == expected


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 2e-5), (np.float64, 1e-13)])
def test_variates_match_numpy_on_the_same_bits(dtype, tolerance):
    centred = (reference_words(7, 3, 0, 256) + 0.5) / 2**31
    if dtype == np.float64:
        centred += (reference_words(7, 3, 1, 256) + 0.5) / 2**63
    radii, turns = centred.reshape(-1, 2, 16).transpose(1, 0, 2)
    radii, turns = np.sqrt(-2 * np.log(np.abs(radii))), np.pi * turns
    normals = np.hstack([-radii * np.cos(turns), radii * np.sin(turns)]).ravel()
    laplace = np.sign(centred) * np.log(np.abs(centred)) / 2**0.5
    for kind, expected in [(m.Gaussian, normals), (m.Laplace, laplace)]:
        row = kind(4096).sample(1, 7, dtype, start=3)[0]
        np.testing.assert_allclose(row, expected, rtol=0, atol=tolerance)


@pytest.mark.parametrize("kind", ALL)
@pytest.mark.parametrize("d", [2, 5, 37])
def test_mean_and_covariance(kind, d):
    marginal = kind(d, dof=9) if kind is m.StudentT else kind(d)
    n = 50_000
    X = marginal.sample(n, seed=d).astype(float)
    assert np.abs(X.mean(axis=0)).max() < 4.5 / n**0.5
    assert np.abs(X.T @ X / n - np.eye(d)).max() < 10 / n**0.5


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("d", [3, 21])
@pytest.mark.parametrize("kind", RADIAL)
def test_projections_on_a_random_plane(kind, d, dtype):
    marginal = kind(d)
    plane = np.linalg.qr(np.random.default_rng(d).normal(size=(d, 2)))[0]
    a, b = (marginal.sample(50_000, 11, dtype) @ plane).T
    radius = stats.kstest(np.hypot(a, b), lambda z: 1 - closed_form_tail(marginal, z))
    assert radius.pvalue > LEAST_P
    assert stats.kstest(np.arctan2(a, b), stats.uniform(-np.pi, 2 * np.pi).cdf).pvalue > LEAST_P


@pytest.mark.parametrize(
    ("marginal", "statistic", "law"),
    [
        (m.Gaussian(1), "entry", stats.norm()),
        (m.Laplace(7), "entry", stats.laplace(scale=0.5**0.5)),
        (m.LogConcave(1), "entry", stats.laplace(scale=0.5**0.5)),
        (m.UniformBall(1), "entry", stats.uniform(-(3**0.5), 2 * 3**0.5)),
        (m.UniformSphere(2), "entry", stats.arcsine(-(2**0.5), 2 * 2**0.5)),
        *[
            (m.StudentT(4, dof), "entry", stats.t(dof, scale=(1 - 2 / dof) ** 0.5))
            for dof in (2.001, 2.5, 3, 4, 30)
        ],
        (m.StudentT(4, 1e300), "entry", stats.norm()),
        (m.Gaussian(70), "length", stats.chi(70)),
        (m.LogConcave(70), "length", stats.gamma(70, scale=71**-0.5)),
        (m.UniformBall(70), "length", stats.powerlaw(70, scale=72**0.5)),
    ],
    ids=lambda value: str(value) if isinstance(value, m.Marginal) else None,
)
def test_against_scipy(marginal, statistic, law):
    X = marginal.sample(50_000, seed=2).astype(float)
    values = X[:, -1] if statistic == "entry" else np.linalg.norm(X, axis=1)
    assert stats.kstest(values, law.cdf).pvalue > LEAST_P


@pytest.mark.parametrize("d", [2, 3, 4, 7, 8, 9, 16, 17, 5000])
def test_the_sphere_has_its_radius(d):
    for dtype in DTYPES:
        lengths = np.linalg.norm(m.UniformSphere(d).sample(100, 0, dtype).astype(float), axis=1)
        np.testing.assert_allclose(lengths, d**0.5, rtol=10 * np.finfo(dtype).eps)


@pytest.mark.parametrize(
    ("marginal", "law", "n"),
    [
        (m.Gaussian(1), stats.norm(), 2**28),
        (m.Laplace(1), stats.laplace(scale=0.5**0.5), 2**25),
        (m.LogConcave(1), stats.laplace(scale=0.5**0.5), 2**24),
        (m.StudentT(1), stats.t(3, scale=3**-0.5), 2**24),
        (m.StudentT(1, 2.5), stats.t(2.5, scale=0.2**0.5), 2**24),
    ],
    ids=lambda value: str(value) if isinstance(value, m.Marginal) else None,
)
def test_far_tails_in_float32(marginal, law, n):
    out, far = np.empty((2**16, 1), np.float32), []
    threshold = np.float32(law.isf(1e-3))
    for start in range(0, n, len(out)):
        marginal.sample(len(out), 5, out=out, start=start)
        far.append(out[np.abs(out) > threshold])
    far = np.concatenate(far)
    for probability in (1e-3, 1e-4, 1e-5, 20 / n):
        assert_count((far > law.isf(probability)).sum(), n, probability)
        assert_count((far < -law.isf(probability)).sum(), n, probability)


@pytest.mark.parametrize("kind", [m.Gaussian, m.Laplace, m.ExponentialTail, m.LogConcave])
def test_lanes_blocks_and_seeds_are_independent(kind):
    n = 2**17
    streams = [kind(1).sample(n, seed)[:, 0].astype(float) for seed in (0, 1, 2**32)]
    for feature in (np.sign, np.abs):
        spectra = [np.fft.rfft(stats.zscore(feature(stream))) for stream in streams]
        for i, spectrum in enumerate(spectra):
            # Correlations at every lag; lag 0 of a stream with itself is left out.
            correlations = np.fft.irfft(spectra[0].conj() * spectrum)[int(i == 0) :] / n
            assert np.abs(correlations).max() < 6 / n**0.5


@pytest.mark.parametrize("kind", ALL)
@pytest.mark.parametrize("d", [2, 19, 300, 4100])
def test_a_row_depends_on_seed_and_index_alone(kind, d):
    marginal, n = kind(d), 30_000 // d
    whole = marginal.sample(n, 4)
    cuts = [0, 1, *sorted(np.random.default_rng(d).integers(1, n, 6)), n]
    pieces = [marginal.sample(b - a, 4, start=a) for a, b in pairwise(cuts)]
    np.testing.assert_array_equal(np.vstack(pieces), whole)
    np.testing.assert_allclose(marginal.sample(n, 4, np.float64), whole, rtol=1e-3, atol=1e-3)
    assert not np.any(marginal.sample(n, 5)[:, 0] == whole[:, 0])


def test_threads_change_nothing():
    marginal = m.StudentT(33, dof=5)
    one, three = (marginal.sample(120_001, 1, start=17, n_jobs=jobs) for jobs in (1, 3))
    assert np.array_equal(one, three)


@pytest.mark.parametrize("isa", [isa for isa in _core.available_isas if isa != _core.isa])
def test_other_instruction_sets_draw_the_same_rows(isa):
    script = (
        "import sys, pickle\n"
        "jobs = pickle.load(sys.stdin.buffer)\n"
        "pickle.dump([m.sample(2000, 1, dtype) for m, dtype in jobs], sys.stdout.buffer)"
    )
    jobs = [(kind(d), dtype) for kind in ALL for d in (3, 19) for dtype in DTYPES]
    environment = {**os.environ, "HALFSPACES_ISA": isa}
    command = [sys.executable, "-c", script]
    output = subprocess.check_output(command, input=pickle.dumps(jobs), env=environment)
    for (marginal, dtype), rows in zip(jobs, pickle.loads(output), strict=True):
        tolerance = 100 * np.finfo(dtype).eps
        np.testing.assert_allclose(rows, marginal.sample(2000, 1, dtype), tolerance, tolerance)


@pytest.mark.parametrize("d", [3, 20, 200])
@pytest.mark.parametrize("kind", RADIAL)
def test_tail_functions(kind, d):
    z = np.array([[0.05, 0.5, 1.5], [3, 8, 20]])
    np.testing.assert_allclose(kind(d).tail(z), closed_form_tail(kind(d), z), rtol=1e-9)
    assert kind(d).tail([-1, 0, math.inf]) == pytest.approx([1, 1, 0])
    assert isinstance(kind(d).tail(1), float)


def test_log_concave_tail_in_high_dimension():
    marginal = m.LogConcave(10**6)
    assert marginal.tail(3) == pytest.approx(math.exp(-4.5), rel=1e-4)
    assert integrate.quad(lambda z: 2 * z * marginal.tail(z), 0, 12)[0] == pytest.approx(2)


def test_out_is_filled_and_its_dtype_wins():
    guarded = np.full(3 * 700 + 2, 7.0)
    out = guarded[1:-1].reshape(700, 3)
    assert m.UniformBall(3).sample(700, 1, np.float32, out) is out
    np.testing.assert_array_equal(out, m.UniformBall(3).sample(700, 1, np.float64))
    assert guarded[0] == guarded[-1] == 7


def test_no_seed_is_a_fresh_seed():
    assert not np.array_equal(m.Gaussian(4).sample(2), m.Gaussian(4).sample(2))
    assert m.Gaussian(4).sample(0).shape == (0, 4)


@pytest.mark.parametrize("marginal", [*(kind(3) for kind in ALL), m.StudentT(3, 4.5)], ids=str)
def test_marginals_are_values(marginal):
    assert pickle.loads(pickle.dumps(marginal)) == copy.deepcopy(marginal) == marginal
    assert eval(repr(marginal), vars(m)) == marginal != type(marginal)(4)
    with pytest.raises(AttributeError):
        marginal.d = 5


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: m.StudentT(3, dof=2), r"dof must be in \(2, inf\)"),
        (lambda: m.StudentT(3, dof=math.nan), r"dof must be in \(2, inf\)"),
        (lambda: m.Gaussian(0), "d must be at least 1"),
        (lambda: m.Gaussian(2.5), "d must be an integer"),
        (lambda: m.UniformSphere(1), "d must be at least 2"),
        (lambda: m.Laplace(3).tail(1), "no tail function"),
        (lambda: m.Gaussian(1).tail(1), "at least 2"),
        (lambda: m.Gaussian(2).tail(math.nan), "NaN"),
        (lambda: m.Gaussian(3).sample(-1), "n must be at least 0"),
        (lambda: m.Gaussian(3).sample(1, seed=-1), "seed must be at least 0"),
        (lambda: m.Gaussian(3).sample(1, seed=2**64), "seed must be at most"),
        (lambda: m.Gaussian(3).sample(1, dtype=int), "float32 or float64"),
        (lambda: m.Gaussian(3).sample(2, start=2**62), r"rows must lie in \[0, 2\^62\)"),
        (lambda: m.Gaussian(3).sample(2, out=[[0] * 3] * 2), "NumPy array of shape"),
        (lambda: m.Gaussian(3).sample(2, out=np.empty((3, 2))), r"expected \(2, 3\)"),
        (lambda: m.Gaussian(3).sample(2, out=np.empty((2, 3), ">f4")), "float32 or float64"),
        (lambda: m.Gaussian(3).sample(2, out=np.empty((3, 2)).T), "C-contiguous"),
        (lambda: m.Gaussian(1).sample(1, out=np.frombuffer(bytes(8))[None]), "writeable"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()
