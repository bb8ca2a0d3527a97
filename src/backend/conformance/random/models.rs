//! Traces the statements that models are made of: sites, regressions and factorisations.

use ndarray::ArrayD;

use super::scope::{positive, Scope};
use super::syntax::*;
use crate::dist::{self, Density, Site};
use crate::ir::{Binary, Compare, Dtype, Node, Step, Strategy, Tensor, Unary};
use crate::lang::Kind;
use crate::model::Named;
use crate::{Choices, Missing, Real};

impl Program {
    /// Traces the model's body, and gives its observations.
    pub(super) fn as_model(&self) -> Choices {
        let x = Named::new("x").sample(&dist::Flat::new().iid(self.lens[Axis::Short as usize] + 2)).0;
        let [first, second] = [0i64, 1].map(|k| x.gather(&[k.into()]));
        let mut scope = Scope::new(self, &[second, first, x], (first * 3.0 + 2.0).convert(Dtype::I64));
        scope.site_axes = Some(vec![]);
        let (total, ()) = scope.nested(&[], &self.statements, |_| ());
        Named::new("total").factor(Real(total));
        scope.given
    }
}

/// What is wanted of a distribution.
enum Request<'a> {
    /// The value of a site with this name.
    Site(&'a str),
    /// The log density of each element.
    Score(Node),
}

impl Request<'_> {
    fn of<D: Density>(self, distribution: D) -> Node {
        match self {
            Request::Site(name) => Named::new(name).sample(&distribution).leaf().0.convert(Dtype::F64),
            Request::Score(y) => {
                let site = dist::site(&distribution);
                site.log_density(y.convert(site.ty().dtype))
            }
        }
    }
}

impl Family {
    /// `location` has the shape of the value.
    fn answer(self, request: Request, location: Node, scale: Node) -> Node {
        use dist::*;
        let (shape, rate) = (location.shape(), Real(positive(location)));
        let (is_vector, location, scale) = (matches!(shape[..], [len] if len > 1), Real(location), Real(scale));
        match self {
            Family::Bernoulli => request.of(Bernoulli::logit(location)),
            Family::Poisson => request.of(Poisson::log(location * 0.004)),
            Family::LogNormal => request.of(LogNormal::new(location, scale)),
            Family::Exponential => request.of(Exponential::new(rate * scale)),
            Family::StudentT => request.of(StudentT::new(4.0, location, scale)),
            Family::Logistic => request.of(Logistic::new(location, scale)),
            Family::Laplace => request.of(Laplace::new(location, scale)),
            Family::Gamma => request.of(Gamma::new(scale, rate)),
            Family::NegativeBinomial => request.of(NegativeBinomial::new(rate, scale)),
            Family::Mixture => {
                request.of(Mixture::new([0.3, 0.7], [Normal::new(location, scale), Normal::new(-location, 1.0)]))
            }
            Family::NonCentered => request.of(Normal::new(location, scale).non_centered()),
            Family::NonCenteredLogNormal => request.of(LogNormal::new(rate, scale * 0.1).non_centered()),
            Family::Standard => request.of(Normal::new(0.0, 1.0).iid(&shape[..])),
            Family::Uniform => request.of(Uniform::new(location, location + scale)),
            Family::Simplex if is_vector => request.of(Dirichlet::new(rate)),
            Family::Ordered if is_vector => request.of(Normal::new(location, scale).ordered()),
            Family::Normal | Family::Simplex | Family::Ordered => request.of(Normal::new(location, scale)),
        }
    }

    fn is_discrete(self) -> bool {
        matches!(self, Family::Bernoulli | Family::Poisson | Family::NegativeBinomial)
    }

    /// A point of the support.
    fn outcome(self, x: f64) -> f64 {
        match self {
            Family::Bernoulli => f64::from(x > 0.1),
            Family::Poisson | Family::NegativeBinomial => (x.abs() * 3.0).floor(),
            Family::LogNormal | Family::Exponential | Family::Gamma => x.abs() + 0.1,
            _ => x,
        }
    }
}

/// The row of an array that a loop has reached, or all of it.
fn at(array: Node, row: Option<Node>) -> Node {
    row.map_or(array, |row| array.gather(&[row]))
}

impl Scope<'_> {
    fn name(&mut self) -> String {
        self.serial += 1;
        format!("site{}", self.serial)
    }

    pub(super) fn sample(&mut self, family: Family, axes: &[Axis], location: Operand, scale: Operand) -> Node {
        let shape = self.shape(axes);
        let (location, scale) = (self.operand(location, &shape), positive(self.operand(scale, &shape)));
        if self.site_axes.is_none() {
            return location + scale * self.fitted(2, &shape);
        }
        family.answer(Request::Site(&self.name()), location, scale)
    }

    fn outcomes(&self, Observation { family, values, .. }: Observation, shape: &[usize]) -> Vec<f64> {
        self.tensor(Data(values.0, values.1 + 3), shape).to_f64s().into_iter().map(|x| family.outcome(x)).collect()
    }

    /// Gives the values that are imputed, or the log density where there can be no site.
    pub(super) fn observe(&mut self, observation: Observation, location: Node, scale: Node) -> Option<Node> {
        let (Observation { family, gaps, .. }, shape) = (observation, location.shape());
        let Some(axes) = &self.site_axes else {
            let y = Node::data(Tensor::of(&shape, self.outcomes(observation, &shape)));
            return Some(family.answer(Request::Score(y), location, scale));
        };
        let shape = [axes, &shape[..]].concat();
        let (mut y, name) = (self.outcomes(observation, &shape), self.name());
        match gaps {
            Gaps::None => {}
            Gaps::Negative => y.last_mut().into_iter().filter(|_| family != Family::Bernoulli).for_each(|y| *y = -1.0),
            _ => y.iter_mut().zip(self.mask(2, &shape).words()).filter(|it| *it.1 == 0).for_each(|it| *it.0 = f64::NAN),
        }
        let y = ArrayD::from_shape_vec(shape, y).expect("the outcomes fill the shape");
        let is_imputed = gaps == Gaps::Imputed && !family.is_discrete();
        let y = if is_imputed { Missing::imputed(y) } else { Missing::dropped(y) };
        self.given = std::mem::take(&mut self.given).with(&name, y);
        Some(family.answer(Request::Site(&name), location, scale)).filter(|_| is_imputed)
    }

    /// Gives the effect as a function of the row.
    fn effect(&mut self, (effect, pick, data): (Effect, Pick, Data), rows: usize) -> impl Fn(Option<Node>) -> Node {
        let width = self.len(Axis::Short, rows);
        let (a, b, several) = (self.fitted(pick, &[]), self.fitted(pick + 1, &[]), self.fitted(pick, &[width]));
        let (x, matrix) = (Node::data(self.tensor(data, &[rows])), Node::data(self.tensor(data, &[rows, width])));
        let groups = self.groups(data.1, rows, width.max(1));
        let many = if let Effect::Many = effect { 18 } else { 0 };
        let many: Vec<Node> = (0..many).map(|salt| Node::data(self.tensor(Data(data.0, salt), &[rows]))).collect();
        move |row| {
            let (x, matrix, level) = (at(x, row), at(matrix, row), several.gather(&[at(groups, row)]));
            match effect {
                Effect::Slope => a * x,
                Effect::Intercept => a,
                Effect::Offset => x,
                Effect::Level => level,
                Effect::GroupSlope => -(level * x),
                Effect::TransposedProduct if row.is_none() => several.dot(matrix.transpose(&[1, 0])),
                Effect::SummedProduct if row.is_none() => {
                    (matrix * several.spread(&[rows], &[])).unary(Unary::Neg).reduce(Binary::Add, &[1])
                }
                Effect::Product | Effect::TransposedProduct | Effect::SummedProduct => matrix.dot(several),
                Effect::Shifted => a * (x - b),
                Effect::Ratio => x / positive(a),
                Effect::GroupScaled => (x + b) * level,
                Effect::Curve => (a * x).unary(Unary::Tanh),
                Effect::Many => many.iter().fold(b, |sum, &x| sum + a * at(x, row)),
            }
        }
    }

    pub(super) fn regression(&mut self, regression: &Regression) -> Vec<Node> {
        let &Regression { rows, is_loop, ref effects, noise: (noise, pick), weights, observation } = regression;
        let rows = self.affordable(rows, self.repeats);
        let effects: Vec<_> = effects.iter().map(|&effect| self.effect(effect, rows)).collect();
        let (shared, by_group) = (positive(self.fitted(pick, &[])), positive(self.fitted(pick, &[3])));
        let (groups, errors) = (self.groups(0, rows, 3), Node::data(self.tensor(Data(Fill::Positive, 9), &[rows])));

        let likelihood = |scope: &mut Self, row: Option<Node>| {
            let location = effects.iter().map(|effect| effect(row)).reduce(|sum, effect| sum + effect)?;
            let location = if row.is_none() { location.broadcast(&[rows]) } else { location };
            let scale = match noise {
                Noise::Shared => shared,
                Noise::Fixed => 0.8.into(),
                Noise::ByGroup => by_group.gather(&[at(groups, row)]),
                Noise::TimesData => shared * at(errors, row),
            };
            let mut y = scope.outcomes(observation, &[rows]);
            let score = |y| {
                let y = at(Node::data(Tensor::of(&[rows], y)), row);
                observation.family.answer(Request::Score(y), location, scale)
            };
            Some(match weights {
                Weights::None if scope.site_axes.is_some() => return scope.observe(observation, location, scale),
                Weights::None => score(y),
                Weights::Times(data) => at(Node::data(scope.tensor(data, &[rows])), row) * score(y),
                Weights::Weigh(data) => at(Node::data(scope.tensor(data, &[rows])), row).weigh(score(y)),
                Weights::Mask(salt) => {
                    let mask = scope.mask(salt, &[rows]);
                    // A model refuses data with a NaN in it, but many families make one of a negative number.
                    let hidden = if scope.program.is_model { -1.0 } else { f64::NAN };
                    y.iter_mut().zip(mask.words()).filter(|it| *it.1 == 0).for_each(|it| *it.0 = hidden);
                    at(Node::data(mask), row).select(score(y), 0.0)
                }
            })
        };
        if !is_loop {
            return likelihood(self, None).map(Node::sum).into_iter().collect();
        }
        let looped = self.repeat((Strategy::Plain, (rows as i64).into(), rows), &[0.0.into()], |scope, row, total| {
            Step::next(vec![likelihood(scope, Some(row)).map_or(total[0], |term| total[0] + term)], vec![])
        });
        looped.state
    }

    pub(super) fn factorize(&mut self, order: usize, matrix: Matrix, uses: &[Use], picks: [Pick; 3]) -> Vec<Node> {
        let n = if self.repeats > 1 { order.min(4) } else { order };
        let [s, t] = [0, 1].map(|k| positive(self.fitted(picks[k], &[])));
        let b = self.fitted(picks[2], &[n]);
        let gram = |rank: usize| {
            let factor = Node::data(self.tensor(Data(Fill::Uniform, 0), &[n, rank]));
            (factor.spread(&[n], &[]) * factor.spread(&[n], &[]).transpose(&[1, 0, 2])).reduce(Binary::Add, &[2])
        };
        let is_diagonal = Node::iota(n).spread(&[], &[n]).compare(Compare::Eq, Node::iota(n).spread(&[n], &[]));
        let diagonal = |entries: Node| is_diagonal.select(entries.broadcast(&[n]).spread(&[n], &[]), 0.0);
        let fixed = gram(n) / n as f64 + diagonal(0.5.into());
        let a = match matrix {
            Matrix::Scaled => s * fixed,
            Matrix::Divided => fixed / s,
            Matrix::Proportional => s * fixed + (t + 1.0) * (fixed * 2.0),
            Matrix::PlusIdentity => s * fixed + t * diagonal(1.0.into()),
            Matrix::LowRankPlusDiagonal => {
                s * gram(2) + t * diagonal(Node::data(self.tensor(Data(Fill::Positive, 0), &[n])))
            }
            Matrix::Varying => fixed + diagonal(positive(b)),
        };
        let (factor, norm) = (a.cholesky(), |x: Node| x.dot(x));
        let used = |how: &Use| match how {
            Use::Density => {
                let y = Node::data(self.tensor(Data(Fill::Uniform, 1), &[n]));
                Request::Score(y).of(dist::MultiNormal::new(Real(b), Real(a)))
            }
            Use::Whitened => norm(factor.solve(false, b)),
            Use::Solved => factor.solve(true, factor.solve(false, b)),
            Use::Stretched => norm(factor.transpose(&[1, 0]).dot(b)),
            Use::StretchedColumns => {
                let columns = Node::concat(&[b, b * b].map(|column| column.reshape(&[n, 1])), 1);
                let stretched = factor.transpose(&[1, 0]).dot(columns);
                (stretched * stretched).sum()
            }
            Use::StretchedRow => norm(b.dot(factor)),
            Use::Colored => factor.dot(b),
            Use::Triangular => a.solve(false, b),
            Use::Determinant => Real(a).ln_determinant().0,
            Use::Pivoted => Real(a).solve(Real(b)).0,
            Use::Eigenvalues => Real(a).symmetric_eigen().0 .0.unary(Unary::Ln).sum(),
        };
        uses.iter().map(used).collect()
    }
}
