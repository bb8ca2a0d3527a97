//! Whether a value lies in a support, and what to say when it does not.

use super::joint::tolerance;
use super::{Bounds, Joint, Kind, Support};
use crate::dist::last_axis;
use crate::ir::{Binary, Compare, Dtype, Node, Scalar, Severity};
use crate::lang::linalg::Rule;
use crate::lang::Real;
use crate::{Error, ErrorKind};

impl Bounds {
    pub(super) fn holds(&self, x: Node) -> Node {
        let lower =
            self.lower.map(|lower| lower.compare(if self.excludes_lower { Compare::Lt } else { Compare::Le }, x));
        let upper = self.upper.map(|upper| x.compare(Compare::Le, upper));
        let finite = (x.dtype() == Dtype::F64).then(|| Real(x).is_finite().0);
        let all = [lower, upper, finite].into_iter().flatten().reduce(|a, b| a & b);
        all.unwrap_or_else(|| Node::from(true).broadcast(&x.shape()))
    }

    /// The requirement in words. It takes the values of its bounds from `values`.
    fn requirement(&self, values: &mut impl Iterator<Item = Scalar>) -> String {
        match [self.lower, self.upper].map(|bound| bound.and_then(|_| values.next())) {
            [None, None] => "finite".to_owned(),
            [Some(_), None] if self.excludes_lower => "positive and finite".to_owned(),
            [Some(lower), None] if lower == 0.0.into() => "positive or zero, and finite".to_owned(),
            [Some(lower), None] if lower.dtype == Dtype::I64 => format!("at least {lower}"),
            [Some(lower), None] => format!("at least {lower}, and finite"),
            [None, Some(upper)] => format!("at most {upper}, and finite"),
            [Some(lower), Some(upper)] => format!("between {lower} and {upper}"),
        }
    }
}

fn ascends(x: Node) -> Node {
    last_axis::previous(x, f64::NEG_INFINITY).compare(Compare::Le, x)
}

fn is_one(sum: Node) -> Node {
    Real(sum - 1.0).abs().le(tolerance()).0
}

impl Support {
    fn is_in_range(&self, x: Node) -> Node {
        self.pieces[1..].iter().chain(&self.atoms).fold(self.pieces[0].holds(x), |any, piece| any | piece.holds(x))
    }

    /// What each event must satisfy as a whole, for the kinds that state it as rules.
    fn rules(&self, x: Node) -> Vec<Rule> {
        if let Kind::Joint(set) = self.kind {
            return set.rules(x);
        }
        let sum = last_axis::sum(x);
        let totals: Vec<Node> = self
            .pieces
            .iter()
            .filter_map(|piece| Some(last_axis::entry(piece.upper?.broadcast(&x.shape()), 0)))
            .collect();
        let holds = totals.iter().fold(false.into(), |any: Node, &total| any | sum.compare(Compare::Eq, total));
        vec![Rule::new(holds, &[vec![sum], totals].concat(), |found| {
            let totals: Vec<_> = found.values[1..].iter().map(Scalar::to_string).collect();
            format!("sum to {}, but sums to {}", totals.join(" or "), found.values[0])
        })]
    }

    /// Whether each event of `x` is in the support.
    pub(crate) fn contains(&self, x: Node) -> Node {
        let in_range = self.is_in_range(x);
        let holds = match self.kind {
            Kind::Real | Kind::Integer | Kind::Bool => in_range,
            Kind::Ordered => last_axis::reduce(in_range & ascends(x), Binary::And),
            Kind::Simplex => last_axis::reduce(in_range, Binary::And) & is_one(last_axis::sum(x)),
            Kind::Joint(_) | Kind::Tally => {
                let event_rank = self.joint_set().map_or(1, Joint::event_rank);
                let rank = x.rank().saturating_sub(event_rank);
                let in_range = in_range.reduce(Binary::And, &(rank..x.rank()).collect::<Vec<_>>());
                self.rules(x).iter().fold(in_range, |all, rule| all & rule.holds(rank))
            }
        };
        self.over_sequences(holds, Binary::And)
    }

    /// Emits checks that fail wherever [`Support::contains`] is false.
    pub(crate) fn check_contains(&self, x: Node) {
        if self.kind == Kind::Bool {
            return;
        }
        let bounds = self.pieces.iter().flat_map(|piece| [piece.lower, piece.upper]).flatten();
        let pieces = self.pieces.clone();
        let subject = if self.kind == Kind::Simplex { "an entry of a simplex" } else { "it" };
        self.is_in_range(x).check(
            Severity::Rejects,
            &[x].into_iter().chain(bounds).collect::<Vec<_>>(),
            move |found| {
                let mut bounds = found.values[1..].iter().copied();
                let requirements: Vec<_> = pieces.iter().map(|piece| piece.requirement(&mut bounds)).collect();
                let (value, requirement) = (found.values[0], requirements.join(" or "));
                let message = format!("the value {value} is outside the support: {subject} must be {requirement}");
                Error::new(ErrorKind::Data, message)
            },
        );

        match self.kind {
            Kind::Ordered => ascends(x).check(Severity::Rejects, &[x, last_axis::previous(x, 0.0)], |found| {
                let (value, before) = (found.values[0], found.values[1]);
                let message =
                    format!("the value {value} is outside the support: it follows {before} in an ordered vector");
                Error::new(ErrorKind::Data, message)
            }),
            Kind::Simplex => Support::check_sum(last_axis::sum(x), ErrorKind::Data, "the entries of a simplex"),
            Kind::Joint(_) | Kind::Tally => {
                let subject = format!("the value is outside the support: {}", self.describe());
                self.rules(x).into_iter().for_each(|rule| rule.check(ErrorKind::Data, &subject));
            }
            Kind::Real | Kind::Integer | Kind::Bool => {}
        }
    }

    /// Checks that `sum`, the sum of `what`, is 1.
    pub(in crate::dist) fn check_sum(sum: Node, kind: ErrorKind, what: &'static str) {
        is_one(sum).check(Severity::Rejects, &[sum], move |found| {
            let sum = found.values[0];
            let is_close = (sum.to_f64() - 1.0).abs() < 0.02;
            let advice = if is_close { "; if they were rounded, give more precision or divide by the sum" } else { "" };
            Error::new(kind, format!("{what} must sum to 1 within {:e}, but sum to {sum}{advice}", tolerance()))
        });
    }
}
