//! The multivariate rows of the table, whose reference values are from tests/fixtures/multivariate.py.

mod batches;
mod draws;
mod supports;

use super::erased;
use super::table::*;
use crate::dist::*;
use crate::lang::Real;

/// An event of this shape for each element of the entries.
fn events(entries: &[Real], shape: &[usize]) -> Real {
    let batch = entries.iter().map(|entry| entry.shape()).max_by_key(Vec::len).unwrap();
    let stacked = Real::stack(entries.iter().map(|entry| entry.broadcast_to(&batch)));
    Real(last_axis::from_front(stacked.0)).reshape([&batch, shape].concat())
}

fn triple(entries: [Real; 3]) -> Real {
    events(&entries, &[3])
}

fn location(m: Real) -> Real {
    triple([m, 0.0.into(), -m])
}

fn factor(s: Real, r: Real) -> Real {
    events(&[s, s * 0.0, s * 0.0, s * r, s * 0.5, s * 0.0, s * 0.25, s * -0.125, s * 0.75], &[3, 3])
}

fn symmetric(s: Real, r: Real) -> Real {
    Real(crate::lang::linalg::matrix::mirrored(factor(s, r).0))
}

const fn matrix(word: &'static str) -> [Impossible; 2] {
    [(word, NOT_POSITIVE), (word, &[INF, -INF, NAN])]
}

const COVARIANCE: [Impossible; 2] = matrix("covariance");
const PRECISION: [Impossible; 2] = matrix("precision");
const SPREAD: [Impossible; 2] = matrix("scale");
const FACTOR: [Impossible; 2] = matrix("Cholesky factor");
const WISHART_NU: Impossible = ("degrees of freedom", &[2.0, -1.0, INF, NAN]);
const NOT_FINITE: &[f64] = &[INF, -INF, NAN];

const ASYMMETRIC: &[f64] = &[1.0, 0.5, 0.0, 0.25, 1.0, 0.0, 0.0, 0.0, 1.0];
const INDEFINITE: &[f64] = &[1.0, 0.9, 0.9, 0.9, 1.0, -0.9, 0.9, -0.9, 1.0];
const DOUBLED: &[f64] = &[2.0, 0.0, 0.0, 0.0, 2.0, 0.0, 0.0, 0.0, 2.0];
const UPPER_FACTOR: &[f64] = &[0.6, 0.8, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0];
const FLIPPED: &[f64] = &[1.0, 0.0, 0.0, 0.0, -1.0, 0.0, 0.0, 0.0, 1.0];
const MISCOUNTS: [&[f64]; 3] = [&[4.0, 1.0, 4.0], &[-1.0, 5.0, 6.0], &[11.0, 0.0, 0.0]];

static FIXTURE: &str = include_str!("../../../../tests/fixtures/multivariate.txt");

pub static ROWS: &[Entry] = table! { FIXTURE, p;
    "MultiNormal": MultiNormal::new(location(p[0]), symmetric(p[1], p[2])), [LOCATION, COVARIANCE[0], COVARIANCE[1]], [];
    "MultiNormal::cholesky": MultiNormal::cholesky(location(p[0]), factor(p[1], p[2])),
        [LOCATION, FACTOR[0], FACTOR[1]], [];
    "MultiNormal::precision": MultiNormal::precision(location(p[0]), symmetric(p[1], p[2])),
        [LOCATION, PRECISION[0], PRECISION[1]], [];
    "MultiStudentT": MultiStudentT::new(p[0], location(p[1]), symmetric(p[2], p[3])),
        [NU, LOCATION, SPREAD[0], SPREAD[1]], [];
    "MultiStudentT::cholesky": MultiStudentT::cholesky(p[0], location(p[1]), factor(p[2], p[3])),
        [NU, LOCATION, FACTOR[0], FACTOR[1]], [];
    "Wishart": Wishart::new(p[0], symmetric(p[1], p[2])), [WISHART_NU, SPREAD[0], SPREAD[1]], [ASYMMETRIC, INDEFINITE];
    "Wishart::cholesky": Wishart::cholesky(p[0], factor(p[1], p[2])),
        [WISHART_NU, FACTOR[0], FACTOR[1]], [UPPER_FACTOR, FLIPPED];
    "InvWishart": InvWishart::new(p[0], symmetric(p[1], p[2])), [WISHART_NU, SPREAD[0], SPREAD[1]], [FLIPPED];
    "InvWishart::cholesky": InvWishart::cholesky(p[0], factor(p[1], p[2])),
        [WISHART_NU, FACTOR[0], FACTOR[1]], [UPPER_FACTOR];
    "Lkj": Lkj::new(3, p[0]), [SHAPE], [ASYMMETRIC, INDEFINITE, DOUBLED];
    "Lkj::cholesky": Lkj::cholesky(3, p[0]), [SHAPE], [UPPER_FACTOR, FLIPPED, DOUBLED];
    "Multinomial": Multinomial::new(int(p[0]), triple([p[1], 0.25.into(), 0.75 - p[1]])),
        [TRIALS, ("probability", &[-0.1, INF, NAN])], MISCOUNTS;
    "Multinomial::logit": Multinomial::logit(int(p[0]), triple([p[1], 0.0.into(), 1.0.into()])),
        [TRIALS, ("logit", &[INF, NAN])], MISCOUNTS;
    "DirichletMultinomial": DirichletMultinomial::new(int(p[0]), triple([p[1], p[2], p[3]])),
        [TRIALS, CONCENTRATION, CONCENTRATION, CONCENTRATION], MISCOUNTS;
    "GaussianRandomWalk": GaussianRandomWalk::new(p[0], 3).drift(p[1]).start(p[2]),
        [SCALE, ("drift", NOT_FINITE), ("start", NOT_FINITE)], [];
    "ZeroSumNormal": ZeroSumNormal::new(p[0], 3), [SCALE], [&[1.0, 0.5, -1.499]];
    "UniformSphere": UniformSphere::new(3 + p.len()), [], [&[0.6, 0.0, 0.799], &[0.0; 3]];
};

static HIDDEN_MARKOV_FIXTURE: &str = include_str!("../../../../tests/fixtures/hidden_markov.txt");

fn hidden_markov(p: &[Real]) -> HiddenMarkov<Real> {
    let (initial, transition) =
        (events(&[p[0], 1.0 - p[0]], &[2]), events(&[1.0 - p[1], p[1], p[2], 1.0 - p[2]], &[2, 2]));
    let emissions = [Normal::new(-1.0, 1.0), Normal::new(events(&p[3..4], &[1]), events(&p[4..], &[1]))];
    HiddenMarkov::new(initial, transition, emissions, 3)
}

const NEGATIVE: &[f64] = &[-0.1, NAN];

pub static SEQUENCES: &[Entry] = table! { HIDDEN_MARKOV_FIXTURE, p;
    "HiddenMarkov": hidden_markov(p), [("initial", NEGATIVE), ("row 0", NEGATIVE), ("row 1", NEGATIVE), LOCATION, SCALE], [];
};
