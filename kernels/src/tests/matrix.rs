//! The matrix kernels against naive sums.

use super::*;

/// A matrix of `k` rows and `n` columns that ends with its last row and has NaN between the rows.
struct Case {
    m: Vec<f64>,
    stride: usize,
    weights: Vec<f64>,
    v: Vec<f64>,
}

impl Case {
    fn new(k: usize, n: usize, mut draw: impl FnMut(usize) -> Vec<f64>) -> Case {
        let rows: Vec<_> = (0..k).map(|_| draw(n)).collect();
        Case { m: rows.join(&[f64::NAN; 3][..]), stride: n + 3, weights: draw(k), v: draw(n) }
    }

    /// The results of both kernels, with every slice moved by `offset` elements. `sums` starts as the weights.
    fn run(&self, kernels: Kernels, offset: usize) -> Vec<f64> {
        let moved = |values: &[f64]| [&vec![f64::NAN; offset], values].concat();
        let (m, v, mut sums) = (moved(&self.m), moved(&self.v), moved(&self.weights));
        let mut out = vec![f64::NAN; v.len()];
        kernels.combine_rows(&m[offset..], self.stride, &sums[offset..], &mut out[offset..]);
        kernels.add_row_dots(&m[offset..], self.stride, &v[offset..], &mut sums[offset..]);
        [&out[offset..], &sums[offset..]].concat()
    }

    fn naive(&self) -> Vec<f64> {
        let (k, n) = (self.weights.len(), self.v.len());
        let at = |r: usize, t: usize| self.m[r * self.stride + t];
        let out = (0..n).map(|t| (0..k).map(|r| self.weights[r] * at(r, t)).sum::<f64>());
        let sums = (0..k).map(|r| self.weights[r] + (0..n).map(|t| at(r, t) * self.v[t]).sum::<f64>());
        out.chain(sums).collect()
    }
}

fn shapes() -> impl Iterator<Item = (usize, usize)> {
    (0..=17).chain([24, 54, 203]).flat_map(|k| (0..=40).chain([63, 64, 65, 255, 256, 257]).map(move |n| (k, n)))
}

/// Sums of small integers are exact in any order.
#[test]
fn every_shape_matches_naive_sums() {
    let rng = &mut seeded();
    for (k, n) in shapes() {
        let case = Case::new(k, n, |count| uniform(rng, -1e5, 1e5, count).into_iter().map(f64::round).collect());
        for kernels in every_path() {
            assert_eq!(case.run(kernels, 0), case.naive(), "{kernels:?}, {k} by {n}");
        }
    }
}

#[test]
fn rounding_is_small_and_does_not_depend_on_alignment() {
    let rng = &mut seeded();
    for (k, n) in shapes() {
        let case = Case::new(k, n, |count| uniform(rng, 0.0, 1.0, count));
        for kernels in every_path() {
            let got = case.run(kernels, 0);
            for (got, expected) in got.iter().zip(case.naive()) {
                assert!((got - expected).abs() <= (k + n) as f64 * f64::EPSILON * expected, "{kernels:?}, {k} by {n}");
            }
            for offset in [1, 2, 5] {
                assert_eq!(case.run(kernels, offset), got, "{kernels:?}, {k} by {n}");
            }
        }
    }
}

/// Columns that two vectors share must not turn an infinity into 0·∞.
#[test]
fn an_infinite_entry_reaches_only_its_row_and_column() {
    for (n, t) in (1..=20).flat_map(|n| (0..n).map(move |t| (n, t))) {
        let mut case = Case::new(5, n, |count| vec![1.0; count]);
        case.m[2 * case.stride + t] = f64::INFINITY;
        for kernels in every_path() {
            assert_eq!(case.run(kernels, 0), case.naive(), "{kernels:?}, column {t} of {n}");
        }
    }
}
