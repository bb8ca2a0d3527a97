//! Each rewrite of a density against the model without it, where it applies and where it must not.

use genjit::prelude::*;
use genjit::Rewrite;
use ndarray::{Array1, Array2, ArrayView2};
use rand::RngExt;
use rand_distr::StandardNormal;

use crate::common::{line_of, rng};
use crate::twofold::Twofold;

const ALL: [Rewrite; 5] =
    [Rewrite::Vectorize, Rewrite::Sums, Rewrite::Squares, Rewrite::IdenticalRows, Rewrite::Factorizations];

fn plain<F>(model: Model<F>) -> Model<F> {
    ALL.into_iter().fold(model, Model::without)
}

/// The log density, then its gradient.
fn evaluate(density: &mut LogDensity, position: &[f64]) -> Vec<f64> {
    let mut results = vec![0.0; position.len() + 1];
    results[0] = density.evaluate(position, &mut results[1..]).unwrap();
    results
}

/// Row i is Normal(x[i]·b + a[group[i]] + z[i]·c[group[i]], se[i]·sigma[group[i] or 0]), unless it is masked.
#[derive(Clone)]
struct Table {
    x: Array2<f64>,
    groups: usize,
    group: Vec<usize>,
    z: Vec<f64>,
    se: Vec<f64>,
    scales: usize,
    counts: Vec<bool>,
    y: Vec<f64>,
    /// Where the posterior is: b, a, c and ln sigma.
    truth: Vec<f64>,
}

#[derive(Clone, Copy, PartialEq)]
enum Spelling {
    Dot,
    Columns,
    Loops,
    /// A factor of masked terms, with the variance in place of the scale.
    Masked,
}

#[gen]
fn regression(table: &Table, spelling: Spelling) {
    let (x, group, z, se) = (table.x.view(), &table.group[..], &table.z[..], &table.se[..]);
    let b = sample!("b", Flat::new().iid(x.ncols()));
    let a = sample!("a", Flat::new().iid(table.groups));
    let c = sample!("c", Flat::new().iid(table.groups));
    let sigma = sample!("ln_sigma", Flat::new().iid(table.scales)).exp();
    if spelling == Spelling::Loops {
        for i in 0..x.nrows() {
            let mut mean = if table.groups > 0 { a[group[i]] + z[i] * c[group[i]] } else { 0.0.into() };
            for j in 0..x.ncols() {
                mean += x[[i, j]] * b[j];
            }
            sample!("y", Normal::new(mean, se[i] * if table.scales > 1 { sigma[group[i]] } else { sigma[0] }));
        }
        return;
    }
    let mut mean = match spelling {
        Spelling::Columns => (0..x.ncols()).fold(Real::from(0.0), |sum, j| sum + b[j] * x.column(j)),
        _ => Real::from(x).dot(b),
    };
    if table.groups > 0 {
        mean += a[group] + z * c[group];
    }
    let scale = se * if table.scales > 1 { sigma[group] } else { sigma[0] };
    if spelling == Spelling::Masked {
        let terms = -0.5 * (&table.y - mean).powi(2) / scale.powi(2) - scale.ln() - 0.5 * std::f64::consts::TAU.ln();
        factor!("y", Bool::from(&table.counts[..]).select(terms, 0.0));
    } else {
        sample!("y", Normal::new(mean, scale));
    }
}

impl Table {
    fn new(rows: usize, columns: usize, groups: usize) -> Table {
        let mut rng = rng();
        let mut normals = |len| (0..len).map(|_| rng.sample(StandardNormal)).collect::<Vec<f64>>();
        let x = Array2::from_shape_vec((rows, columns), normals(rows * columns)).unwrap();
        let (group, truth) = ((0..rows).map(|i| i * 7 % groups.max(1)).collect(), normals(columns + 2 * groups));
        let (z, se, counts) = (normals(rows), vec![1.0; rows], vec![true; rows]);
        Table { x, groups, group, z, se, scales: 1, counts, y: normals(rows), truth }
    }

    /// Each row's coordinates, with their columns.
    fn row(&self, i: usize) -> Vec<(usize, f64)> {
        let first = self.x.ncols() + self.group[i];
        let own = [(first, 1.0), (first + self.groups, self.z[i])].into_iter().filter(|_| self.groups > 0);
        self.x.row(i).iter().copied().enumerate().chain(own).collect()
    }

    /// Makes the response.
    fn with_noise(mut self, noise: f64) -> Table {
        for i in 0..self.y.len() {
            self.y[i] =
                noise * self.se[i] * self.y[i] + self.row(i).iter().map(|&(k, x)| x * self.truth[k]).sum::<f64>();
        }
        self.truth.extend(vec![noise.ln(); self.scales]);
        self
    }

    fn exact(&self, position: &[f64]) -> Vec<Twofold> {
        let (mut results, first_scale) = (vec![Twofold::from(0.0); position.len() + 1], position.len() - self.scales);
        let precisions: Vec<Twofold> = position[first_scale..].iter().map(|&u| Twofold::from(-2.0 * u).exp()).collect();
        for i in (0..self.y.len()).filter(|&i| self.counts[i]) {
            let (row, scale) = (self.row(i), if self.scales > 1 { self.group[i] } else { 0 });
            let residual =
                row.iter().fold(Twofold::from(self.y[i]), |rest, &(k, x)| rest + Twofold::from(-x) * position[k]);
            let (ln_se, weight) = match Twofold::from(self.se[i]) {
                _ if self.se[i] == 1.0 => (0.0.into(), 1.0.into()),
                se => (se.ln(), (se * se).recip()),
            };
            let pull = residual * precisions[scale] * weight;
            row.iter().for_each(|&(k, x)| results[k + 1] = results[k + 1] + pull * x);
            results[first_scale + scale + 1] = results[first_scale + scale + 1] + pull * residual + -1.0;
            let constant = Twofold::LN_SQRT_TAU + ln_se + position[first_scale + scale];
            results[0] = results[0] + pull * residual * -0.5 + constant * -1.0;
        }
        results
    }

    #[track_caller]
    fn check(&self, spelling: Spelling, collapses: bool) {
        let given = if spelling == Spelling::Masked {
            choices! {}
        } else {
            choices! { "y": &self.y }
        };
        let (model, noise) = (|| regression(self, spelling), self.truth[self.truth.len() - 1].exp());
        let explanation = model().explain(&given).unwrap();
        assert_eq!(explanation.applied(Rewrite::Squares), collapses, "{explanation}");
        let spread = |k: usize| if k + self.scales < self.truth.len() { noise } else { 1e-4 };
        assert_as_accurate(model, &given, &self.truth, spread, |position| self.exact(position));
    }
}

/// At 100 points, from 0.01 to 10,000 spreads away, compares the worst relative errors of the value and of the gradient.
#[track_caller]
fn assert_as_accurate<F: Fn()>(
    model: impl Fn() -> Model<F>,
    given: &Choices,
    centre: &[f64],
    spread: impl Fn(usize) -> f64,
    exact: impl Fn(&[f64]) -> Vec<Twofold>,
) {
    let mut densities = [model(), plain(model())].map(|model| model.log_density(given).unwrap());
    let (mut worst, mut rng) = ([[f64::EPSILON; 2]; 2], rng());
    for point in 0..100 {
        let distance = 10f64.powi(point % 7 - 2);
        let moved = |(k, x): (usize, &f64)| x + distance * spread(k) * rng.sample::<f64, _>(StandardNormal);
        let position: Vec<f64> = centre.iter().enumerate().map(moved).collect();
        let exact = exact(&position);
        for (density, worst) in densities.iter_mut().zip(&mut worst) {
            let found = evaluate(density, &position);
            assert!(found.iter().all(|x| x.is_finite()), "{found:?}");
            for (part, worst) in [0..1, 1..found.len()].into_iter().zip(worst) {
                let error = part.clone().map(|k| (exact[k] + -found[k]).rounded().abs()).fold(0.0, f64::max);
                *worst = worst.max(error / exact[part].iter().map(|it| it.rounded().abs()).fold(0.0, f64::max));
            }
        }
    }
    let [rewritten, plain] = worst;
    assert!((0..2).all(|k| rewritten[k] <= 10.0 * plain[k] && plain[k] < 1e-4), "{rewritten:?} against {plain:?}");
}

#[test]
fn a_regression_collapses_however_it_is_written() {
    let mut weighted = Table::new(300, 4, 6);
    weighted.se = weighted.z.iter().map(|z| (0.3 * z).exp()).collect();
    let by_group = Table { scales: 6, ..weighted.clone() };
    for table in [Table::new(300, 4, 0), weighted, by_group].map(|table| table.with_noise(0.5)) {
        [Spelling::Dot, Spelling::Columns, Spelling::Loops]
            .into_iter()
            .for_each(|spelling| table.check(spelling, true));
    }
}

#[test]
fn columns_may_be_constant_collinear_or_zero() {
    let mut table = Table::new(300, 7, 4);
    for mut row in table.x.rows_mut() {
        (row[1], row[2], row[3]) = (1.0, 0.0, 0.1 * row[0] + 0.7);
        (row[4], row[6]) = (row[0] + 1e-7 * row[4], row[5]);
    }
    table.with_noise(1.0).check(Spelling::Dot, true);
}

#[test]
fn a_large_response_and_a_near_perfect_fit_keep_their_digits() {
    for (columns, groups) in [(1, 0), (3, 0), (0, 5), (3, 5)] {
        let mut table = Table::new(600, columns, groups);
        table.clone().with_noise(1e-9).check(Spelling::Dot, true);
        table.truth.iter_mut().take(if groups > 0 { columns + groups } else { 1 }).for_each(|x| *x += 1e8);
        table.clone().with_noise(1.0).check(Spelling::Dot, true);
        // Beside the groups' own intercepts, no fit can tell which of the two holds the 10⁸.
        table.x.columns_mut().into_iter().take(1).for_each(|mut column| column.fill(1.0));
        table.with_noise(1.0).check(Spelling::Dot, columns == 0 || groups == 0);
    }
    // Years, whose slope and intercept cancel. `dot` would do that in one fused operation, and so without any rounding.
    let mut table = Table::new(600, 2, 0);
    table.x.rows_mut().into_iter().for_each(|mut row| (row[0], row[1]) = (1.0, 2000.0 + row[1]));
    table.truth = vec![-6000.0, 3.0];
    table.with_noise(0.1).check(Spelling::Columns, true);
}

#[test]
fn groups_may_be_empty_or_have_one_row() {
    let mut table = Table::new(400, 2, 12);
    table.group = (0..400).map(|i| [1, 3, 3, 4, 4, 10].get(i).copied().unwrap_or(5 + i % 3)).collect();
    (table.z[0], table.z[2]) = (0.0, table.z[1]);
    table.clone().with_noise(1.0).check(Spelling::Dot, true);
    Table { scales: 12, ..table }.with_noise(1.0).check(Spelling::Dot, true);
}

#[test]
fn masked_rows_may_hold_anything() {
    let mut table = Table::new(300, 3, 4).with_noise(1.0);
    for i in (0..300).filter(|i| i % 4 == 1 || i % 9 == 0) {
        (table.counts[i], table.y[i], table.se[i]) = (false, f64::INFINITY, 0.0);
    }
    table.check(Spelling::Masked, true);
}

#[test]
fn it_does_not_collapse_where_that_would_not_pay() {
    for (rows, columns, groups) in [(40, 60, 0), (64, 40, 0), (90, 1, 45), (20, 1, 0)] {
        Table::new(rows, columns, groups).with_noise(1.0).check(Spelling::Dot, false);
    }
}

/// Both agree wherever the density is finite, and on where it is not.
#[track_caller]
fn assert_same<F: Fn()>(model: impl Fn() -> Model<F>, given: Choices, applied: &[Rewrite]) {
    let explanation = model().explain(&given).unwrap();
    assert_eq!(ALL.into_iter().filter(|&it| explanation.applied(it)).collect::<Vec<_>>(), applied, "{explanation}");
    assert!(!ALL.into_iter().any(|it| plain(model()).explain(&given).unwrap().applied(it)));
    let ([mut rewritten, mut plain], mut rng) =
        ([model(), plain(model())].map(|it| it.log_density(&given).unwrap()), rng());
    for point in 0..30 + 3 * plain.dimension() {
        let mut position: Vec<f64> = (0..plain.dimension()).map(|_| rng.random_range(-1.5..1.5)).collect();
        if let Some(extreme) = position.get_mut(point / 3) {
            *extreme = [f64::INFINITY, f64::NEG_INFINITY, f64::NAN][point % 3];
        }
        let (found, wanted) = (evaluate(&mut rewritten, &position), evaluate(&mut plain, &position));
        let size = wanted.iter().fold(0.0, |size: f64, x| size.max(x.abs()));
        let is_close = |(a, b): (&f64, &f64)| !b.is_finite() || (a - b).abs() <= 1e-12 * size;
        assert_eq!(found[0].is_finite(), wanted[0].is_finite(), "at {position:?}");
        assert!(!wanted[0].is_finite() || found.iter().zip(&wanted).all(is_close), "{found:?} is not {wanted:?}");
    }
}

#[gen]
fn variety(table: &Table, case: usize) {
    let (x, group, z, y) = (Real::from(&table.x), &table.group[..], &table.z[..], Real::from(&table.y));
    let (b, a) = (sample!("b", Flat::new().iid(table.x.ncols())), sample!("a", Flat::new().iid(table.groups)));
    let sigma = sample!("sigma", Flat::positive());
    let (level, n) = (Real::from(z).round(), z.len());
    match case {
        0 => _ = sample!("y", Normal::new(0.0, sigma).iid(n)),
        1 => _ = sample!("y", Normal::new(a[0] * (b[0] * level).exp(), sigma)),
        2 => _ = sample!("y", Normal::new(b[0] + a[group] * (1.0 + x.dot(b)), (sigma / y.abs()).sqrt())),
        3 => {
            let slopes = a.reshape([table.groups, 1]) * b.reshape([1, b.len()]);
            sample!("y", Normal::new((x * slopes[group]).sum_axis(1), sigma));
        }
        4 => factor!("y", (y * (x.dot(b) + a[group])).sum() / sigma),
        5 => factor!("y", -(y.signum() * (a[group] + b[0] * level)).softplus()),
        6 => _ = sample!("y", Poisson::new(sigma * a[group].exp() * (z * Real::from(z)))),
        7 => factor!("y", y * (y - x.dot(b)).powi(2)),
        8 => _ = sample!("y", Normal::new(x.dot(b), (sigma + y * y).sqrt())),
        9 => _ = sample!("y", Normal::new((b[0] * z).tanh(), sigma)),
        10 => factor!("y", -((1e200 * y - b[0] * 1e200) / (1e200 * sigma)).powi(2)),
        11 => factor!("y", -((1e-200 * y - b[0] * 1e-200) / (1e-200 * y.abs())).powi(2)),
        _ => factor!("y", -(y / level - x.dot(b)).powi(2)),
    }
}

#[test]
fn other_sums_are_shortened_or_left_alone() {
    use Rewrite::{IdenticalRows, Squares, Sums};
    let table = Table::new(400, 2, 3).with_noise(1.0);
    let cases: [&[Rewrite]; 13] = [
        &[Sums],
        &[Squares],
        &[Sums, Squares],
        &[Squares],
        &[Sums, IdenticalRows],
        &[IdenticalRows],
        &[Sums, IdenticalRows],
        // Weights of both signs, a scale for each row, a curve, huge and tiny data, and infinite data.
        &[],
        &[],
        &[],
        &[],
        &[],
        &[],
    ];
    for (case, applied) in cases.into_iter().enumerate() {
        let given = match case {
            0..=3 | 8 | 9 => choices! { "y": &table.y },
            6 => choices! { "y": table.y.iter().map(|y| y.abs() as i64).collect::<Vec<_>>() },
            _ => choices! {},
        };
        println!("case {case}");
        assert_same(|| variety(&table, case), given, applied);
    }
}

#[gen]
fn overshoots(y: &[f64], x: ArrayView2<f64>) {
    factor!("y", y - Real::from(x).dot(sample!("b", Flat::new().iid(x.ncols()))));
}

#[test]
fn a_linear_sum_keeps_the_digits_of_its_residuals() {
    let mut table = Table::new(500, 2, 0);
    table.x.column_mut(0).fill(1.0);
    table.truth[0] = 1e8;
    let table = table.with_noise(1.0);
    let exact = |b: &[f64]| {
        let total = |column: Array1<f64>| column.iter().fold(Twofold::from(0.0), |sum, &x| sum + x);
        let slopes = [0, 1].map(|k| total(-&table.x.column(k)));
        vec![total(table.y.clone().into()) + slopes[0] * b[0] + slopes[1] * b[1], slopes[0], slopes[1]]
    };
    let model = || overshoots(&table.y, table.x.view());
    assert!(model().explain(&choices! {}).unwrap().applied(Rewrite::Sums));
    assert_as_accurate(model, &choices! {}, &table.truth[..2], |_| 1.0, exact);
}

#[gen]
fn drifts(t: &[f64], z: &[f64], is_known: bool) {
    let (origin, rate) = (sample!("origin", Flat::new()), sample!("rate", Flat::new()));
    let factor = if is_known { Real::from(z) } else { rate };
    sample!("y", Normal::new(rate + factor * (t - origin), 1.0));
}

#[test]
fn a_difference_of_timestamps_is_not_multiplied_out() {
    let Table { x, z, y, .. } = Table::new(500, 1, 0);
    for (level, is_known) in [(1.7e9, false), (1.7e9, true), (0.0, false), (0.0, true)] {
        let (t, given): (Vec<f64>, _) = (x.iter().map(|x| level + x).collect(), choices! { "y": &y });
        let exact = |position: &[f64]| {
            let (origin, rate, mut results) = (position[0], position[1], vec![Twofold::from(0.0); 3]);
            for i in 0..y.len() {
                let (elapsed, factor) = (Twofold::from(t[i]) + -origin, if is_known { z[i] } else { rate });
                let residual = elapsed * -factor + y[i] + -rate;
                results[0] = results[0] + residual * residual * -0.5 + Twofold::LN_SQRT_TAU * -1.0;
                results[1] = results[1] + residual * -factor;
                results[2] = results[2] + residual + residual * elapsed * if is_known { 0.0 } else { 1.0 };
            }
            results
        };
        let model = || drifts(&t, &z, is_known);
        assert_as_accurate(model, &given, &[level, 0.3], |_| 0.01, exact);
        assert_eq!(model().explain(&given).unwrap().applied(Rewrite::Squares), level == 0.0);
    }
}

#[test]
fn a_long_sum_of_scaled_columns_collapses() {
    let Table { x, y, .. } = Table::new(300, 70, 0);
    let (model, given) = (|| columns(x.view()), choices! { "y": &y });
    assert!(model().explain(&given).unwrap().applied(Rewrite::Squares));
    let b = Array1::linspace(-1.0, 2.0, x.ncols());
    let residuals = Array1::from(y.clone()) - x.dot(&b);
    let value = -0.5 * (residuals.dot(&residuals) + y.len() as f64 * std::f64::consts::TAU.ln());
    let found = evaluate(&mut model().log_density(&given).unwrap(), &b.to_vec());
    let wanted = [value].into_iter().chain(residuals.dot(&x));
    assert!(found.iter().zip(wanted).all(|(a, b)| (a - b).abs() < 1e-13 * value.abs()), "{found:?}");
}

#[gen]
fn columns(x: ArrayView2<f64>) {
    let b = sample!("b", Flat::new().iid(x.ncols()));
    sample!("y", Normal::new((0..x.ncols()).fold(Real::from(0.0), |sum, j| sum + b[j] * x.column(j)), 1.0));
}

#[gen]
fn recorded(x: &[f64]) {
    let slope = sample!("slope", Normal::new(0.0, 1.0));
    sample!("y", Normal::new(record!("mean", slope * x), 1.0));
}

#[test]
fn a_collapsed_model_has_its_posterior_and_its_records() {
    let Table { z, y, .. } = Table::new(50, 0, 0);
    let fit = crate::common::long_fit(recorded(&z), choices! { "y": &y });
    let precision = 1.0 + z.iter().map(|z| z * z).sum::<f64>();
    let mean = z.iter().zip(&y).map(|(z, y)| z * y).sum::<f64>() / precision;
    crate::common::assert_moments(&fit.summary(), "slope", (mean, 1.0 / precision));
    assert_eq!(fit.draws("mean[7]").unwrap(), fit.draws("slope").unwrap() * z[7]);
}

#[gen]
fn looping(x: &[f64]) {
    let rate = sample!("rate", Exponential::new(1.0));
    let logs = Real::from(x).ln();
    let mut level = 0.0;
    for t in 0..x.len() {
        level = (rate * level + logs[t]).tanh();
    }
    for i in 0..x.len() {
        let scale = rate.sqrt();
        sample!("y", Cauchy::new(level * x[i], scale));
    }
    #[max(50)]
    while level < 9.0 {
        level += 1.0 + rate;
    }
    factor!("end", -level);
}

#[test]
fn the_explanation_names_each_line() {
    let x: Vec<f64> = (1..=20).map(f64::from).collect();
    let explanation = looping(&x).explain(&choices! { "y": &x }).unwrap();
    let text = explanation.to_string();
    let line = |code: &str| {
        let lines = include_str!("rewrites.rs").lines().zip(1..).skip(line_of("fn looping") as usize);
        lines.into_iter().find(|(text, _)| text.contains(code)).unwrap().1
    };
    for (code, says) in [
        ("let logs", "1 operation on data alone is done once"),
        ("for t in", "the loop stays one, since each iteration needs the one before"),
        ("for i in", "the loop has become array code (Vectorize)"),
        ("let scale", "1 operation that no iteration changes is done before the loop"),
        ("while level", "the loop stays one, since its number of iterations is known only when it runs"),
    ] {
        assert!(text.contains(&format!("{}:{}: {says}", file!(), line(code))), "{says}:\n{text}");
    }
    assert_eq!(explanation.loops().map(|it| it.line()).collect::<Vec<_>>(), [line("for t in"), line("while level")]);
}
