"""The models of MODELS.md in NumPyro. Each takes the data file's fields."""

# The peers are installed apart, so mypy cannot see them.
# mypy: disable-error-code="import-not-found, untyped-decorator"

from collections.abc import Callable
from functools import reduce
from typing import Any

import design
import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from design import Data
from jax import lax
from numpyro import factor, sample
from numpyro.distributions import constraints

Tensor = Any  # a number or an array, traced or not

FORWARD_MODE = {"lotka_volterra"}  # reverse mode cannot pass through an adaptive loop
START_AT_PRIOR_MEDIAN = {"lotka_volterra"}  # from uniform starts, chains stick in false modes


def flat(name: str, support: Any = constraints.real, shape: tuple[int, ...] = ()) -> Tensor:
    return sample(name, dist.ImproperUniform(support, (), shape))


def normals(name: str, n: int, loc: Tensor = 0.0, scale: Tensor = 1.0) -> Tensor:
    return sample(name, dist.Normal(loc, scale).expand([n]))


def half_t(name: str, df: float, scale: Tensor, shape: tuple[int, ...] = ()) -> Tensor:
    x = flat(name, constraints.positive, shape)
    factor(f"{name}_prior", -0.5 * (df + 1) * jnp.log(df + (x / scale) ** 2).sum())
    return x


@jax.custom_jvp
def softplus(x: Tensor) -> Tensor:
    """log(1 + exp(x)), with value and slope sharing one exponential."""
    return jnp.maximum(x, 0) + jnp.log(1 + jnp.exp(-jnp.abs(x)))


@softplus.defjvp
def _(primals: Any, tangents: Any) -> tuple[Any, ...]:
    (x,), (dx,) = primals, tangents
    e = jnp.exp(-jnp.abs(x))
    return jnp.maximum(x, 0) + jnp.log(1 + e), dx * (jnp.where(x > 0, 1, e) / (1 + e))


def observe_bernoulli(y: Tensor, logits: Tensor) -> None:
    factor("likelihood", -softplus((1.0 - 2 * y) * logits).sum())


def observe_normal(y: Tensor, mean: Tensor, sd: Tensor) -> None:
    factor("likelihood", -0.5 * ((y - mean) ** 2).sum() / sd**2 - y.size * jnp.log(sd))


def eight_schools(data: Data) -> None:
    theta_trans = normals("theta_trans", data["J"])
    mu = sample("mu", dist.Normal(0, 5))
    tau = sample("tau", dist.HalfCauchy(5))
    sample("y", dist.Normal(mu + tau * theta_trans, data["sigma"]), obs=data["y"])


def kidiq(data: Data) -> None:
    beta = flat("beta", shape=(4,))
    sigma = sample("sigma", dist.HalfCauchy(2.5))
    observe_normal(data["kid_score"], jnp.dot(design.kidiq(data), beta), sigma)


def diamonds(data: Data) -> None:
    b = normals("b", data["K"] - 1)
    intercept = sample("Intercept", dist.StudentT(3, 8, 10))
    sigma = half_t("sigma", 3, 10)
    observe_normal(data["Y"], intercept + jnp.dot(design.diamonds(data), b), sigma)


def wells(data: Data) -> None:
    alpha, beta = flat("alpha"), flat("beta", shape=(6,))
    observe_bernoulli(data["switched"], alpha + jnp.dot(design.wells(data), beta))


def radon(data: Data) -> None:
    sd = {x: sample(f"sigma_{x}", dist.HalfNormal(1)) for x in ("y", "alpha", "beta")}
    level, slope = (
        sample(f"mu_{x}", dist.Normal(0, 10)) + sd[x] * normals(f"{x}_raw", data["J"]) for x in ("alpha", "beta")
    )
    county = data["county_idx"] - 1
    level, slope = (x.at[county].get(mode="promise_in_bounds") for x in (level, slope))
    observe_normal(data["log_radon"], level + data["floor_measure"] * slope, sd["y"])


def irt(data: Data) -> None:
    sd = {x: sample(f"sigma_{x}", dist.HalfCauchy(2)) for x in ("theta", "a", "b")}
    theta = normals("theta", data["J"], 0, sd["theta"])
    a = sample("a", dist.LogNormal(0, sd["a"]).expand([data["I"]]))
    b = normals("b", data["I"], sample("mu_b", dist.Normal(0, 5)), sd["b"])
    observe_bernoulli(data["y"], a[:, None] * (theta - b[:, None]))


def garch(data: Data) -> None:
    mu = flat("mu")
    alpha0 = flat("alpha0", constraints.positive)
    alpha1 = flat("alpha1", constraints.unit_interval)
    beta1 = sample("beta1", dist.Uniform(0, 1 - alpha1))
    factor("flat", jnp.log1p(-alpha1))
    shock = (data["y"] - mu) ** 2
    _, v = lax.scan(lambda v, x: (x + beta1 * v, v), data["sigma1"] ** 2, alpha0 + alpha1 * shock)
    factor("likelihood", -0.5 * (jnp.log(v) + shock / v).sum())


def hmm(data: Data) -> None:
    row1, row2 = (flat(f"theta{k}", constraints.simplex, (2,)) for k in (1, 2))
    mu = flat("mu", constraints.positive_ordered_vector, (2,))
    factor("mu_prior", -0.5 * ((mu - np.array([3, 10])) ** 2).sum())
    log_emission = -0.5 * (data["y"][:, None] - mu) ** 2
    shift = lax.stop_gradient(log_emission.max(axis=1, keepdims=True))

    def step(prior: Tensor, emission: Tensor) -> tuple[Any, ...]:
        f = prior * emission
        total = f[0] + f[1]
        return (f[0] * row1 + f[1] * row2) / total, total

    _, totals = lax.scan(step, jnp.ones(2), jnp.exp(log_emission - shift))
    factor("likelihood", jnp.log(totals).sum() + shift.sum())


def mixture(data: Data) -> None:
    mu = flat("mu", constraints.ordered_vector, (2,))
    factor("mu_prior", dist.Normal(0, 2).log_prob(mu).sum())
    sigma = sample("sigma", dist.HalfNormal(2).expand([2]))
    theta = sample("theta", dist.Beta(5, 5))
    first, second = (
        jnp.log(weight / sigma[k]) - 0.5 / sigma[k] ** 2 * (data["y"] - mu[k]) ** 2
        for k, weight in enumerate([theta, 1 - theta])
    )
    factor("likelihood", (first + softplus(second - first)).sum())


def gp(data: Data) -> None:
    rho = sample("rho", dist.Gamma(25, 4))
    alpha = sample("alpha", dist.HalfNormal(2))
    f_tilde = normals("f_tilde", data["N"])
    gaps = np.subtract.outer(data["x"], data["x"]) ** 2
    cov = alpha**2 * jnp.exp(-0.5 * gaps / rho**2) + 1e-10 * np.eye(data["N"])
    f = lax.linalg.cholesky(cov, symmetrize_input=False) @ f_tilde
    factor("likelihood", (data["k"] * f - jnp.exp(f)).sum())


# The Dormand-Prince 5(4) tableau; the last row of STAGES is also the fifth-order solution.
STAGES: list[list[float]] = [
    [1 / 5],
    [3 / 40, 9 / 40],
    [44 / 45, -56 / 15, 32 / 9],
    [19372 / 6561, -25360 / 2187, 64448 / 6561, -212 / 729],
    [9017 / 3168, -355 / 33, 46732 / 5247, 49 / 176, -5103 / 18656],
    [35 / 384, 0, 500 / 1113, 125 / 192, -2187 / 6784, 11 / 84],
]
ERROR = [71 / 57600, 0, -71 / 16695, 71 / 1920, -17253 / 339200, 22 / 525, -1 / 40]


def solve(
    f: Callable[[list[Tensor]], list[Tensor]], z0: list[Tensor], ts: Tensor, rtol: float, atol: float, max_steps: int
) -> Tensor:
    """Solves z' = f(z) from time 0, for a list z of scalars, allowing forward sensitivities."""

    def blend(weights: list[float], slopes: list[list[Tensor]]) -> list[Tensor]:
        return [sum(w * k for w, k in zip(weights, ks) if w) for ks in zip(*slopes)]

    def advance(carry: Any, end: Tensor) -> tuple[Any, ...]:
        def attempt(state: Any) -> tuple[Any, ...]:
            t, z, h, count = state
            dt = jnp.minimum(h, end - t)
            slopes = [f(z)]
            for row in STAGES:
                new = [x + dt * k for x, k in zip(z, blend(row, slopes))]
                slopes.append(lax.optimization_barrier(f(new)))  # or XLA recomputes the stages
            errors = [abs(dt * e) / (atol + rtol * abs(x)) for e, x in zip(blend(ERROR, slopes), z)]
            error = lax.stop_gradient(reduce(jnp.maximum, errors))
            ok, grown = error <= 1, dt * jnp.clip(0.9 * error**-0.2, 0.2, 5)
            t = jnp.where(ok, jnp.where(dt < h, end, t + dt), t)
            z = [jnp.where(ok, a, b) for a, b in zip(new, z)]
            return t, z, jnp.where(ok & (dt < h), h, grown), count + 1

        def unfinished(state: Any) -> Tensor:
            return (state[0] < end) & (state[2] > 0) & (state[3] < max_steps)

        t, z, h, _ = lax.while_loop(unfinished, attempt, (*carry, 0))
        h = jnp.where(t < end, 0, h)  # a failed solve stays failed
        return (t, z, h), jnp.where(t < end, jnp.nan, jnp.stack(z))

    return lax.scan(advance, (0.0, z0, 0.1), ts.astype(float))[1]


def lotka_volterra(data: Data) -> None:
    loc, scale = np.array([1, 0.05, 1, 0.05]), np.array([0.5, 0.05, 0.5, 0.05])
    theta = sample("theta", dist.TruncatedNormal(loc, scale, low=0.0))
    z_init = sample("z_init", dist.LogNormal(np.log(10), 1).expand([2]))
    sigma = sample("sigma", dist.LogNormal(-1, 1).expand([2]))
    a, b, c, d = theta

    def growth(z: list[Tensor]) -> list[Tensor]:
        return [z[0] * (a - b * z[1]), z[1] * (d * z[0] - c)]

    path = solve(growth, list(z_init), data["ts"], 1e-5, 1e-3, 500)
    log_count = np.log(np.vstack([data["y_init"], data["y"]]))
    sample("y", dist.Normal(jnp.log(jnp.vstack([z_init, path])), sigma), obs=log_count)


def horseshoe(data: Data) -> None:
    beta0 = sample("beta0", dist.Normal(0, data["scale_icept"]))
    z = normals("z", data["d"])
    tau = half_t("tau", data["nu_global"], 2 * data["scale_global"])
    local = half_t("lambda", data["nu_local"], 1, (data["d"],))
    caux = sample("caux", dist.InverseGamma(data["slab_df"] / 2, data["slab_df"] / 2))
    w = z * local / jnp.sqrt(tau**-2 + local**2 / (data["slab_scale"] ** 2 * caux))
    observe_bernoulli(data["y"], beta0 + jnp.dot(data["x"], w))
