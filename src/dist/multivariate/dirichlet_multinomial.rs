//! The Dirichlet-multinomial distribution.

use super::multinomial::{categories, draw_counts, ln_poisson};
use super::{at_caller, batch_of, density, ln_rising, per_vector};
use crate::dist::last_axis::{self, restored};
use crate::dist::parameter::Domain;
use crate::dist::site::{lifted, Family};
use crate::dist::{Dirichlet, Support};
use crate::ir::{Node, Severity};
use crate::lang::special::saddle_point::{gamma_term, unless_large};
use crate::lang::{Int, Key, Real};

const NAME: &str = "DirichletMultinomial";

/// [`Multinomial`](super::Multinomial) counts whose probabilities are a [`Dirichlet`] draw:
/// n!·Γ(A)/Γ(n + A)·Π Γ(xᵢ + αᵢ)/(xᵢ!·Γ(αᵢ)), where A = Σαᵢ.
#[derive(Clone, Copy, Debug)]
pub struct DirichletMultinomial {
    trials: Int,
    concentration: Real,
}

impl DirichletMultinomial {
    /// The last axis of `concentration` holds one vector α. The counts that are observed must sum to `trials`.
    #[track_caller]
    pub fn new(trials: impl Into<Int>, concentration: impl Into<Real>) -> DirichletMultinomial {
        at_caller(|| {
            let concentration = categories(NAME, concentration.into());
            DirichletMultinomial { trials: trials.into(), concentration }.validated()
        })
    }

    fn own_shape(&self) -> Vec<usize> {
        batch_of(NAME, &[(self.trials.0, 0), (self.concentration.0, 1)])
    }
}

density!(DirichletMultinomial, Int);

impl Family for DirichletMultinomial {
    fn name(&self) -> String {
        NAME.to_owned()
    }

    fn event_shape(&self) -> Vec<usize> {
        vec![last_axis::len(self.concentration.0)]
    }

    fn is_homogeneous(&self) -> bool {
        self.has_one_law()
    }

    fn support(&self, batch: &[usize]) -> Support {
        Support::tallies(lifted(restored(self.trials.0), batch.len() + 1))
    }

    fn check_parameters(&self, batch: &[usize], visible: Severity) {
        Domain::Count.check("number of trials", NAME, lifted(self.trials.0, batch.len()), visible);
        Domain::Positive.check("concentration", NAME, lifted(self.concentration.0, batch.len() + 1), visible);
    }

    /// The counts are independent negative binomial variates, given their sum.
    fn log_density(&self, batch: &[usize], x: Node) -> Node {
        let (counts, alpha) = (Real::from(Int(x)), Real(lifted(self.concentration.0, batch.len() + 1)));
        let (n, total) = (per_vector(self.trials.into(), batch), Real(restored(last_axis::sum(alpha.0))));
        let given_sum =
            |term: &dyn Fn(Real, Real) -> Real| Real(restored(last_axis::sum(term(counts, alpha).0))) - term(n, total);
        let usual = given_sum(&|k, a| ln_rising(a, k) - (k + 1.0).ln_gamma());
        // By Bayes' rule, each is likelihood times prior over posterior at any rate p. Near the posterior's peak none of
        // the three is large.
        let stable = |k: Real, a: Real| {
            let p = ((k + a) / (n + total)).max(f64::MIN_POSITIVE);
            ln_poisson(k, n, p, p.ln()) + (gamma_term(a, total, p, p.ln()) - gamma_term(k + a, n + total, p, p.ln()))
        };
        // Many trials cost the usual form its value, but not its slopes.
        last_axis::sum(unless_large(n, usual, given_sum(&stable)).0.with_slopes(&[(usual.0, 1.0.into())]))
    }

    fn draw(&self, batch: &[usize], key: Key) -> Option<Node> {
        let probabilities = Dirichlet::new(self.concentration).draw(batch, key.child(0))?;
        Some(draw_counts(NAME, key.child(1), self.trials, Real(probabilities), batch))
    }
}
