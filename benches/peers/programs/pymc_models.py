"""The models of MODELS.md in PyMC. Call each, with the data file's fields, inside a pm.Model.

lotka_volterra is missing: PyMC's ODE solver calls SciPy, which numba cannot compile.
"""

# The peers are installed apart, so mypy cannot see them.
# mypy: disable-error-code="import-not-found"

from typing import Any

import design
import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from design import Data
from pymc.distributions import transforms

Tensor = Any  # a number or an array, symbolic or not


def observe_bernoulli(y: Tensor, logits: Tensor) -> None:
    pm.Potential("likelihood", -pt.softplus((1.0 - 2 * y) * logits).sum())


def observe_normal(y: Tensor, mean: Tensor, sd: Tensor) -> None:
    pm.Potential("likelihood", -0.5 * pt.sqr(y - mean).sum() / sd**2 - y.size * pt.log(sd))


def eight_schools(data: Data) -> None:
    theta_trans = pm.Normal("theta_trans", shape=data["J"])
    mu = pm.Normal("mu", 0, 5)
    tau = pm.HalfCauchy("tau", 5)
    pm.Normal("y", mu + tau * theta_trans, data["sigma"], observed=data["y"])


def kidiq(data: Data) -> None:
    beta = pm.Flat("beta", shape=4)
    sigma = pm.HalfCauchy("sigma", 2.5)
    observe_normal(data["kid_score"], pt.dot(np.asfortranarray(design.kidiq(data)), beta), sigma)


def diamonds(data: Data) -> None:
    b = pm.Normal("b", shape=data["K"] - 1)
    intercept = pm.StudentT("Intercept", nu=3, mu=8, sigma=10)
    sigma = pm.HalfStudentT("sigma", nu=3, sigma=10)
    mean = intercept + pt.dot(np.asfortranarray(design.diamonds(data)), b)
    observe_normal(data["Y"], mean, sigma)


def wells(data: Data) -> None:
    alpha, beta = pm.Flat("alpha"), pm.Flat("beta", shape=6)
    observe_bernoulli(data["switched"], alpha + pt.dot(np.asfortranarray(design.wells(data)), beta))


def radon(data: Data) -> None:
    sd = {x: pm.HalfNormal(f"sigma_{x}", 1) for x in ("y", "alpha", "beta")}
    level, slope = (
        pm.Normal(f"mu_{x}", 0, 10) + sd[x] * pm.Normal(f"{x}_raw", shape=data["J"]) for x in ("alpha", "beta")
    )
    county = data["county_idx"] - 1
    mean = level[county] + data["floor_measure"].astype(float) * slope[county]
    observe_normal(data["log_radon"], mean, sd["y"])


def irt(data: Data) -> None:
    sd = {x: pm.HalfCauchy(f"sigma_{x}", 2) for x in ("theta", "a", "b")}
    theta = pm.Normal("theta", 0, sd["theta"], shape=data["J"])
    a = pm.LogNormal("a", 0, sd["a"], shape=data["I"], initval=np.ones(data["I"]))
    b = pm.Normal("b", pm.Normal("mu_b", 0, 5), sd["b"], shape=data["I"])
    observe_bernoulli(data["y"], a[:, None] * (theta - b[:, None]))


def garch(data: Data) -> None:
    mu, alpha0 = pm.Flat("mu"), pm.HalfFlat("alpha0")
    alpha1 = pm.Uniform("alpha1", 0, 1)
    beta1 = pm.Uniform("beta1", 0, 1 - alpha1)
    pm.Potential("flat", pt.log1p(-alpha1))
    shock = pt.sqr(data["y"] - mu)
    first = pt.constant(data["sigma1"] ** 2, dtype="float64")
    rest = pytensor.scan(
        lambda x, v, beta1: x + beta1 * v,
        sequences=[alpha0 + alpha1 * shock[:-1]],
        outputs_info=[first],
        non_sequences=[beta1],
        return_updates=False,
    )
    v = pt.concatenate([first[None], rest])
    pm.Potential("likelihood", -0.5 * (pt.log(v) + shock / v).sum())


def hmm(data: Data) -> None:
    row1, row2 = (pm.Dirichlet(f"theta{k}", np.ones(2)) for k in (1, 2))
    positive_ordered = transforms.Ordered(positive=True)
    mu = pm.Normal("mu", [3, 10], 1, transform=positive_ordered, initval=np.array([1.0, 2.0]))
    log1, log2 = (-0.5 * pt.sqr(data["y"] - mu[k]) for k in (0, 1))

    # With two states, the rescaled forward vector is one number: the chance of being in state 1.
    def predict(ratio: Tensor, p: Tensor, stay: Tensor, enter: Tensor) -> Tensor:
        return enter + (stay - enter) * p / (p + (1 - p) * ratio)

    first, ratio = pt.constant(0.5, dtype="float64"), pt.exp(log2 - log1)
    rest = pytensor.scan(
        predict,
        sequences=[ratio[:-1]],
        outputs_info=[first],
        non_sequences=[row1[0], row2[0]],
        return_updates=False,
    )
    p = pt.concatenate([first[None], rest])
    pm.Potential("likelihood", (log1 + pt.log(p + (1 - p) * ratio)).sum())


def mixture(data: Data) -> None:
    mu = pm.Normal("mu", 0, 2, shape=2, transform=transforms.ordered, initval=np.array([0.0, 1.0]))
    sigma = pm.HalfNormal("sigma", 2, shape=2)
    theta = pm.Beta("theta", 5, 5)
    first, second = (
        pt.log(weight / sigma[k]) - 0.5 / sigma[k] ** 2 * pt.sqr(data["y"] - mu[k])
        for k, weight in enumerate([theta, 1 - theta])
    )
    pm.Potential("likelihood", (first + pt.softplus(second - first)).sum())


def gp(data: Data) -> None:
    rho = pm.Gamma("rho", 25, 4)
    alpha = pm.HalfNormal("alpha", 2)
    f_tilde = pm.Normal("f_tilde", shape=data["N"])
    gaps = np.subtract.outer(data["x"], data["x"]) ** 2
    cov = alpha**2 * pt.exp(-0.5 * gaps / rho**2) + 1e-10 * np.eye(data["N"])
    f = pt.linalg.cholesky(cov) @ f_tilde
    pm.Potential("likelihood", (data["k"] * f - pt.exp(f)).sum())


def horseshoe(data: Data) -> None:
    beta0 = pm.Normal("beta0", 0, data["scale_icept"])
    z = pm.Normal("z", shape=data["d"])
    tau = pm.HalfStudentT("tau", nu=data["nu_global"], sigma=2 * data["scale_global"])
    local = pm.HalfFlat("lambda", shape=data["d"])
    nu = data["nu_local"]
    pm.Potential("lambda_prior", -0.5 * (nu + 1) * pt.log(nu + local**2).sum())
    caux = pm.InverseGamma("caux", data["slab_df"] / 2, data["slab_df"] / 2)
    w = z * local / pt.sqrt(tau**-2 + local**2 / (data["slab_scale"] ** 2 * caux))
    observe_bernoulli(data["y"], beta0 + pt.dot(data["x"], w))
