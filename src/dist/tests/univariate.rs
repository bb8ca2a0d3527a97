//! The rows of the table whose reference values come from tests/fixtures/univariate.py.

use super::erased;
use super::table::*;
use crate::dist::*;
use crate::lang::Real;

pub static FIXTURE: &str = include_str!("../../../tests/fixtures/univariate.txt");

const NOT_FINITE: &[f64] = &[INF, -INF, NAN];
const MEAN: Impossible = ("mean", NOT_POSITIVE);
const DISPERSION: Impossible = ("dispersion", NOT_POSITIVE);
const LOGIT: Impossible = ("logit", &[INF, NAN]);
const FIRST_CUT: Impossible = ("cut point", &[2.0, -INF, NAN]);
const SECOND_CUT: Impossible = ("cut point", &[-2.0, INF, NAN]);
const FROM: Impossible = ("bounds", &[7.0, INF, NAN]);
const TO: Impossible = ("bounds", &[-2.0, -INF, NAN]);

pub static ROWS: &[Entry] = table! { FIXTURE, p;
    "Weibull": Weibull::new(p[0], p[1]), [SHAPE, SCALE], [&[-0.1]];
    "Frechet": Frechet::new(p[0], p[1]), [SHAPE, SCALE], [&[0.0]];
    "Gumbel": Gumbel::new(p[0], p[1]), [LOCATION, SCALE], [];
    "Rayleigh": Rayleigh::new(p[0]), [SCALE], [&[-0.1]];
    "Logistic": Logistic::new(p[0], p[1]), [LOCATION, SCALE], [];
    "LogLogistic": LogLogistic::new(p[0], p[1]), [SCALE, SHAPE], [&[0.0]];
    "Pareto": Pareto::new(p[0], p[1]), [("minimum", NOT_POSITIVE), SHAPE], [&[1.9]];
    "ParetoType2": ParetoType2::new(p[0], p[1], p[2]), [LOCATION, SCALE, SHAPE], [&[-1.1]];
    "ChiSquared": ChiSquared::new(p[0]), [NU], [&[-0.1]];
    "ScaledInvChiSquared": ScaledInvChiSquared::new(p[0], p[1]), [NU, SCALE], [&[0.0]];
    "SkewNormal": SkewNormal::new(p[0], p[1], p[2]), [LOCATION, SCALE, ("shape", NOT_FINITE)], [];
    "VonMises": VonMises::new(p[0], p[1]), [LOCATION, ("concentration", &[-0.5, INF, NAN])], [&[3.2], &[-3.2]];
    "InverseGaussian": InverseGaussian::new(p[0], p[1]), [MEAN, SHAPE], [&[0.0]];
    "ExpModNormal": ExpModNormal::new(p[0], p[1], p[2]), [LOCATION, SCALE, RATE], [];
    "Beta::proportion": Beta::proportion(p[0], p[1]), [("mean", &[0.0, 1.0, NAN]), ("precision", NOT_POSITIVE)], [&[1.1]];
    "Bernoulli::probit": Bernoulli::probit(p[0]), [("probit", &[NAN])], [];
    "Geometric": Geometric::new(p[0]), [("probability", &[0.0, 1.1, NAN])], [&[-1.0]];
    "Geometric::logit": Geometric::logit(p[0]), [("logit", NOT_FINITE)], [&[-1.0]];
    "NegativeBinomial": NegativeBinomial::new(p[0], p[1]), [MEAN, DISPERSION], [&[-1.0]];
    "NegativeBinomial::log": NegativeBinomial::log(p[0], p[1]), [("log mean", NOT_FINITE), DISPERSION], [&[-1.0]];
    "BetaBinomial": BetaBinomial::new(int(p[0]), p[1], p[2]), [TRIALS, SHAPE, SHAPE], [&[-1.0], &[11.0]];
    "DiscreteUniform": DiscreteUniform::new(int(p[0]), int(p[1])), [("bounds", &[6.0]), ("bounds", &[-3.0])], [&[6.0]];
    "Categorical::logit": Categorical::logit(Real::from(p).t()), [LOGIT; 3], [&[-1.0], &[3.0]];
    "OrderedLogistic": OrderedLogistic::new(p[0], Real::from(&p[1..]).t()), [LOCATION, FIRST_CUT, SECOND_CUT], [&[3.0]];
    "OrderedProbit": OrderedProbit::new(p[0], Real::from(&p[1..]).t()), [LOCATION, FIRST_CUT, SECOND_CUT], [&[-1.0]];

    "truncated Normal": Normal::new(p[0], p[1]).truncate(p[2], p[3]), [LOCATION, SCALE, FROM, TO], [&[-1.1], &[4.1]];
    "truncated Gamma": Gamma::new(p[0], p[1]).truncate(p[2], p[3]), [SHAPE, RATE, FROM, TO], [&[0.4], &[4.1]];
    "truncated StudentT": StudentT::new(p[0], p[1], p[2]).truncate(p[3], p[4]), [NU, LOCATION, SCALE, FROM, TO], [&[0.9]];
    "truncated Poisson": Poisson::new(p[0]).truncate(p[1], p[2]), [MEAN_COUNT, FROM, TO], [&[1.0], &[7.0]];
    "truncated Mixture":
        Mixture::new([p[0], 1.0 - p[0]], [Normal::new(-1.0, 2.0), Normal::new(p[1], p[2])]).truncate(p[3], p[4]),
        [("weight", &[-0.1, NAN]), LOCATION, SCALE, FROM, TO], [&[3.1]];
    "censored Normal": Normal::new(p[0], p[1]).censor(-1.0, 2.0), [LOCATION, SCALE], [&[-1.1], &[2.1]];
    "censored Poisson": Poisson::new(p[0]).censor(1, 5), [MEAN_COUNT], [&[0.0], &[6.0]];
    "right-censored Weibull": Weibull::new(p[0], p[1]).censor_right(true, 3.0), [SHAPE, SCALE], [&[-0.1], &[3.1]];
    "left-censored LogNormal": LogNormal::new(p[0], p[1]).censor_left(true, 0.5), [LOCATION, SCALE], [&[0.4]];
    "interval-censored Gamma": Gamma::new(p[0], p[1]).censor_interval(true, 1.0, 2.0), [SHAPE, RATE], [&[-0.1]];
    "zero-inflated Poisson": Poisson::new(p[0]).zero_inflated(p[1]), [MEAN_COUNT, PROBABILITY], [&[-1.0]];
    "hurdle NegativeBinomial": NegativeBinomial::new(p[0], p[1]).hurdle(p[2]), [MEAN, DISPERSION, PROBABILITY], [&[-1.0]];
    "hurdle Poisson::log": Poisson::log(p[0]).hurdle(p[1]), [("log rate", &[INF, NAN]), PROBABILITY], [&[-1.0]];
    "hurdle LogNormal": LogNormal::new(p[0], p[1]).hurdle(p[2]), [LOCATION, SCALE, PROBABILITY], [&[-0.1]];
};
