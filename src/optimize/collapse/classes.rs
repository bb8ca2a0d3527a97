//! Sorts rows into classes, within each of which some terms are the same whatever the parameters.

use rustc_hash::{FxHashMap, FxHashSet};

use super::terms::{Term, TermId, Terms};

/// The rows that a sum runs over, each with a finite weight.
#[derive(Clone, Default)]
pub(super) struct Rows {
    pub numbers: Vec<u32>,
    pub weights: Vec<f64>,
}

impl Rows {
    pub(super) fn iter(&self) -> impl Iterator<Item = (u32, f64)> + '_ {
        self.numbers.iter().copied().zip(self.weights.iter().copied())
    }

    pub(super) fn filtered(&self, keep: impl Fn(u32) -> bool) -> Rows {
        let (numbers, weights) = self.iter().filter(|&(row, _)| keep(row)).unzip();
        Rows { numbers, weights }
    }

    /// `None` unless the new weights are finite.
    pub(super) fn reweighted(&self, weight: impl Fn(u32, f64) -> f64) -> Option<Rows> {
        let weights: Vec<f64> = self.iter().map(|(row, old)| weight(row, old)).collect();
        weights.iter().all(|weight| weight.is_finite()).then(|| Rows { numbers: self.numbers.clone(), weights })
    }
}

/// No class is empty. They ascend with the indices that tell them apart, so that a gather of all groups becomes a slice.
pub(super) struct Classes {
    /// Class after class.
    rows: Rows,
    ends: Vec<usize>,
}

impl Classes {
    /// The classes of rows in which the `alike` terms read the same indices and the same data, unless there are more than
    /// `most`.
    pub(super) fn of(terms: &Terms, alike: &[TermId], rows: &Rows, most: usize) -> Option<Classes> {
        let (mut labels, mut count) = (vec![0; rows.numbers.len()], 1);
        let mut refine = |key: &dyn Fn(u32) -> u64| {
            count = refined(&mut labels, rows.numbers.iter().map(|&row| key(row)), most)?;
            Some(())
        };
        for leaf in leaves(terms, alike) {
            match &terms[leaf] {
                Term::Element(_, places) => refine(&|row| places[row as usize].into())?,
                Term::Data(column) => refine(&|row| column.bits(row))?,
                Term::Product(columns, _) => columns.iter().try_for_each(|column| refine(&|row| column.bits(row)))?,
                Term::Scalar(_) | Term::Apply(..) => {}
            }
        }
        // A counting sort, which leaves each class's start at its end.
        let mut ends = vec![0; count];
        labels.iter().for_each(|&label| ends[label as usize] += 1);
        ends.iter_mut().fold(0, |start, size| start + std::mem::replace(size, start));
        let mut sorted = rows.clone();
        for (label, (row, weight)) in labels.into_iter().zip(rows.iter()) {
            let next = &mut ends[label as usize];
            (sorted.numbers[*next], sorted.weights[*next]) = (row, weight);
            *next += 1;
        }
        (count <= most).then_some(Classes { rows: sorted, ends })
    }

    pub(super) fn count(&self) -> usize {
        self.ends.len()
    }

    /// The rows of each class, and their weights.
    pub(super) fn iter(&self) -> impl Iterator<Item = (&[u32], &[f64])> {
        let ranges = [0].iter().chain(&self.ends).zip(&self.ends).map(|(&start, &end)| start..end);
        ranges.map(|range| (&self.rows.numbers[range.clone()], &self.rows.weights[range]))
    }

    /// A row from each.
    pub(super) fn representatives(&self) -> Vec<u32> {
        self.iter().map(|(rows, _)| rows[0]).collect()
    }
}

/// What the terms are computed from, with the indexed arrays first.
fn leaves(terms: &Terms, roots: &[TermId]) -> Vec<TermId> {
    let (mut pending, mut seen, mut leaves) = (roots.to_vec(), FxHashSet::default(), vec![]);
    while let Some(id) = pending.pop() {
        match &terms[id] {
            _ if !seen.insert(id) => {}
            Term::Apply(_, args) => pending.extend(args),
            _ => leaves.push(id),
        }
    }
    leaves.sort_by_key(|&id| (terms.has_data(id), id));
    leaves
}

/// Splits each class by a key, and gives their new number.
fn refined(labels: &mut [u32], keys: impl Iterator<Item = u64>, most: usize) -> Option<usize> {
    let mut found = FxHashMap::default();
    for (label, key) in labels.iter_mut().zip(keys) {
        let next = found.len() as u32;
        *label = *found.entry((*label, key)).or_insert(next);
        if found.len() > most {
            return None;
        }
    }
    let mut ordered: Vec<_> = found.into_iter().collect();
    ordered.sort_unstable();
    let mut ranks = vec![0; ordered.len()];
    ordered.iter().zip(0..).for_each(|(&(_, label), rank)| ranks[label as usize] = rank);
    labels.iter_mut().for_each(|label| *label = ranks[*label as usize]);
    Some(ranks.len())
}
