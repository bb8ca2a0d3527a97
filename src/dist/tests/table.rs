//! The distributions under test, and their reference values from tests/fixtures/distributions.py.

use super::erased;
use crate::dist::site::Batch;
use crate::dist::*;
use crate::ir::Dtype;
use crate::lang::{Int, Real};

pub const INF: f64 = f64::INFINITY;
pub const NAN: f64 = f64::NAN;

/// A word in the error for a parameter, and values that the parameter cannot take.
pub type Impossible = (&'static str, &'static [f64]);

pub const NOT_POSITIVE: &[f64] = &[0.0, -0.5, -2.0, INF, -INF, NAN];
pub const LOCATION: Impossible = ("location", &[INF, -INF, NAN]);
pub const SCALE: Impossible = ("scale", NOT_POSITIVE);
pub const RATE: Impossible = ("rate", NOT_POSITIVE);
pub const SHAPE: Impossible = ("shape", NOT_POSITIVE);
pub const NU: Impossible = ("degrees of freedom", NOT_POSITIVE);
pub const CONCENTRATION: Impossible = ("concentration", NOT_POSITIVE);
pub const PROBABILITY: Impossible = ("probability", &[-0.1, 1.1, INF, NAN]);
pub const TRIALS: Impossible = ("trials", &[-1.0]);
pub const MEAN_COUNT: Impossible = ("rate", &[-0.5, INF, NAN]);
pub const UPPER: Impossible = ("bound", &[-1.0, -5.0, INF, NAN]);

pub struct Entry {
    pub name: &'static str,
    /// The text of the file that holds its reference values.
    pub fixture: &'static str,
    pub build: fn(&[Real]) -> Batch,
    /// For each parameter, with the others as in the first case.
    pub impossible: &'static [Impossible],
    /// Values outside the support of the first case, besides NaN and the infinities.
    pub outside: &'static [&'static [f64]],
}

pub fn int(x: Real) -> Int {
    Int(x.0.convert(Dtype::I64))
}

macro_rules! table {
    ($fixture:expr, $p:ident; $($name:literal: $build:expr, $impossible:expr, $outside:expr;)*) => {
        &[$(Entry {
            name: $name,
            fixture: $fixture,
            build: |$p| erased($build),
            impossible: &$impossible,
            outside: &$outside,
        }),*]
    };
}

pub(super) use table;

/// The rows of all the parts of the table.
pub fn entries() -> impl Iterator<Item = &'static Entry> {
    [super::multivariate::ROWS, super::multivariate::SEQUENCES, BASIC, super::univariate::ROWS].into_iter().flatten()
}

static FIXTURE: &str = include_str!("../../../tests/fixtures/distributions.txt");

static BASIC: &[Entry] = table! { FIXTURE, p;
    "Normal": Normal::new(p[0], p[1]), [LOCATION, SCALE], [];
    "HalfNormal": HalfNormal::new(p[0]), [SCALE], [&[-0.1]];
    "Cauchy": Cauchy::new(p[0], p[1]), [LOCATION, SCALE], [];
    "HalfCauchy": HalfCauchy::new(p[0]), [SCALE], [&[-0.1]];
    "StudentT": StudentT::new(p[0], p[1], p[2]), [NU, LOCATION, SCALE], [];
    "HalfStudentT": HalfStudentT::new(p[0], p[1]), [NU, SCALE], [&[-0.1]];
    "LogNormal": LogNormal::new(p[0], p[1]), [LOCATION, SCALE], [&[0.0], &[-1.0]];
    "Exponential": Exponential::new(p[0]), [RATE], [&[-1.0]];
    "Gamma": Gamma::new(p[0], p[1]), [SHAPE, RATE], [&[-1.0]];
    "InvGamma": InvGamma::new(p[0], p[1]), [SHAPE, SCALE], [&[0.0], &[-1.0]];
    "Beta": Beta::new(p[0], p[1]), [SHAPE, SHAPE], [&[-0.1], &[1.1]];
    "Uniform": Uniform::new(p[0], p[1]), [("bound", &[3.0, 4.0, -INF, NAN]), UPPER], [&[-1.5], &[3.5]];
    "Laplace": Laplace::new(p[0], p[1]), [LOCATION, SCALE], [];
    "Bernoulli": Bernoulli::new(p[0]), [PROBABILITY], [];
    "Bernoulli::logit": Bernoulli::logit(p[0]), [("logit", &[NAN])], [];
    "Binomial": Binomial::new(int(p[0]), p[1]), [TRIALS, PROBABILITY], [&[-1.0], &[11.0]];
    "Binomial::logit": Binomial::logit(int(p[0]), p[1]), [TRIALS, ("logit", &[INF, -INF, NAN])], [&[11.0]];
    "Poisson": Poisson::new(p[0]), [MEAN_COUNT], [&[-1.0]];
    "Poisson::log": Poisson::log(p[0]), [("log rate", &[INF, NAN])], [&[-1.0]];
    "Dirichlet": Dirichlet::new(Real::from(p).t()), [CONCENTRATION; 3], [&[-0.5, 0.75, 0.75], &[0.5, 0.5, 0.5]];
    "Mixture of Normals": Mixture::new([p[0], 1.0 - p[0]], [Normal::new(-1.0, 2.0), Normal::new(p[1], p[2])]),
        [("weight", &[-0.1, INF, NAN]), LOCATION, SCALE], [];
    "Mixture of families":
        Mixture::new([0.25, 0.25, 0.5], (Normal::new(p[0], 1.0), Gamma::new(p[1], 2.0), Uniform::new(1.0, p[2]))),
        [LOCATION, SHAPE, UPPER], [];
    "Mixture of counts": Mixture::new([0.75, 0.25], (Poisson::new(p[0]), Binomial::new(5, p[1]))),
        [MEAN_COUNT, PROBABILITY], [&[-1.0]];
    "ordered Normal": Normal::new(p[0], p[1]).iid(3).ordered(), [LOCATION, SCALE], [&[2.0, 1.0, 3.0]];
    "ordered Beta": Beta::new(p[0], p[1]).iid(3).ordered(), [SHAPE, SHAPE], [&[0.3, 0.1, 0.5], &[-0.1, 0.3, 0.5]];
};

#[derive(Debug)]
pub struct Case {
    pub parameters: Vec<f64>,
    pub x: Vec<f64>,
    pub log_density: f64,
    /// For the parameters and then `x`; NaN where there is none.
    pub gradient: Vec<f64>,
    /// How far rounding the inputs would move each derivative.
    pub slack: Vec<f64>,
}

impl Case {
    pub fn inputs(&self) -> Vec<f64> {
        [&self.parameters[..], &self.x].concat()
    }
}

impl Entry {
    pub fn cases(&self) -> Vec<Case> {
        let case = |row: Vec<Vec<f64>>| {
            let [parameters, x, value, gradient, slack] = row.try_into().unwrap();
            Case { parameters, x, log_density: value[0], gradient, slack }
        };
        self.rows("density").into_iter().map(case).collect()
    }

    /// Parameters, cuts, and the probability that an event's first element is at most each cut.
    pub fn quantiles(&self) -> Vec<[Vec<f64>; 3]> {
        self.rows("draws").into_iter().map(|row| row.try_into().unwrap()).collect()
    }

    pub fn rows(&self, kind: &str) -> Vec<Vec<Vec<f64>>> {
        let prefix = format!("{kind} | {} | ", self.name);
        let numbers = |group: &str| group.split_whitespace().map(|number| number.parse().unwrap()).collect();
        let lines = self.fixture.lines();
        let rows: Vec<_> =
            lines.filter_map(|line| Some(line.strip_prefix(&prefix)?.split('|').map(numbers).collect())).collect();
        assert!(!rows.is_empty(), "the fixture has no `{prefix}`");
        rows
    }
}
