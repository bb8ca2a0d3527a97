//! The tests of all the ranks, and what they mean.

use std::fmt;

use rustc_hash::FxHashMap;

use super::ranks::{BINS, MIN_ESS};
use super::simulator::LOG_LIKELIHOOD;
use super::study::{Fitted, Outcome, Simulation};
use super::uniformity::Uniformity;
use super::Settings;
use crate::analysis::{listed, MAX_LISTED};
use crate::plot::{ranks_of_truths, Svg, TruthRanks};
use crate::posterior::{significant, write_columns};
use crate::{address, Error, ErrorKind, Result};

/// How many quantities the table and the picture have.
const MAX_ROWS: usize = 10;
const MAX_DRAWN: usize = 12;

/// The result of simulation-based calibration. It prints as a table of the worst quantities, and a verdict.
#[derive(Clone)]
pub struct Calibration {
    /// The least uniform first.
    tested: Vec<Tested>,
    /// The quantities of which the inference gave no draws.
    lacking: Vec<String>,
    /// Those that equal their truth in every draw of every fit.
    constants: usize,
    failures: Vec<(Simulation, Error)>,
    diverged: usize,
    unmixed: usize,
    settings: Settings,
}

#[derive(Clone)]
struct Tested {
    name: String,
    ranks: Vec<u8>,
    /// Corrected for the number of tests.
    p_value: f64,
}

impl Calibration {
    /// `name` gives that of the quantity at a place among the ranks.
    pub(super) fn new(
        outcomes: Vec<Outcome>,
        name: impl Fn(usize) -> String,
        settings: Settings,
    ) -> Result<Calibration> {
        let (mut fits, mut failures): (Vec<Fitted>, _) = (vec![], vec![]);
        for outcome in outcomes {
            match outcome {
                Ok(fit) => fits.push(fit),
                Err(failure) => failures.push(failure),
            }
        }
        let Some(first) = fits.first() else {
            let (_, error): (Simulation, Error) = failures.swap_remove(0);
            let kind = error.kind();
            return Err(error.reworded(kind, |cause| format!("every fit failed, the first because {cause}")));
        };
        let (mut tested, mut lacking, mut constants) = (vec![], vec![], 0);
        for place in 0..first.ranks.len() {
            match fits.iter().map(|fit| fit.ranks[place]).collect::<Option<Vec<_>>>() {
                None => lacking.push(name(place)),
                Some(ranks) if ranks.iter().all(|rank| rank.is_tied) => constants += 1,
                Some(ranks) => {
                    let ranks = ranks.iter().map(|rank| rank.value).collect();
                    tested.push(Tested { name: name(place), ranks, p_value: 1.0 });
                }
            }
        }
        if tested.is_empty() && !lacking.is_empty() {
            let message = format!("the inference gives no draws of {}, so nothing can be ranked", listed(&lacking));
            return Err(Error::new(ErrorKind::Address, message));
        }
        // Bonferroni's correction holds however the quantities depend on each other.
        let (test, tests, mut chances) = (Uniformity::new(fits.len(), BINS), tested.len() as f64, FxHashMap::default());
        for quantity in &mut tested {
            let tail = test.least_tail(&quantity.histogram());
            quantity.p_value = tests * *chances.entry(tail.to_bits()).or_insert_with(|| test.chance(tail));
        }
        tested.sort_by(|a, b| a.p_value.total_cmp(&b.p_value));
        tested.iter_mut().for_each(|quantity| quantity.p_value = quantity.p_value.min(1.0));
        let diverged = fits.iter().filter(|fit| fit.diverged).count();
        let unmixed = fits.iter().filter(|fit| !fit.has_mixed).count();
        Ok(Calibration { tested, lacking, constants, failures, diverged, unmixed, settings })
    }

    /// Whether every fit gave draws, and no quantity is a [suspect](Self::suspects). Some may be [untested](Self::untested).
    pub fn passed(&self) -> bool {
        self.failures.is_empty() && self.suspects().is_empty()
    }

    /// The least p-value of any quantity, times the number of quantities, and at most 1.
    pub fn p_value(&self) -> f64 {
        self.tested.first().map_or(1.0, |quantity| quantity.p_value)
    }

    /// The quantities whose ranks are not uniform at the [level](super::Calibrate::level), the worst first. They are
    /// named as elements, such as `"z[3]"`, or are `"log_likelihood__"`.
    pub fn suspects(&self) -> Vec<&str> {
        self.tested.iter().take_while(|it| self.is_suspect(it)).map(|it| it.name.as_str()).collect()
    }

    /// The quantities for which the inference gave too little. If `"log_likelihood__"` is one, an inference that ignores
    /// the data passes.
    pub fn untested(&self) -> Vec<&str> {
        self.lacking.iter().map(String::as_str).collect()
    }

    /// For each fit that gave draws, how many of its 49 thinned draws of a quantity lie below the truth.
    ///
    /// # Errors
    /// [`ErrorKind::Address`] if no quantity of this name was tested.
    pub fn ranks(&self, quantity: &str) -> Result<Vec<usize>> {
        let found = self.tested.iter().find(|it| it.name == quantity);
        let found = found.ok_or_else(|| address::unknown(quantity, self.tested.iter().map(|it| it.name.as_str())))?;
        Ok(found.ranks.iter().map(|&rank| rank.into()).collect())
    }

    /// The simulations whose fit ended in an error, which have no ranks.
    pub fn failures(&self) -> impl ExactSizeIterator<Item = (&Simulation, &Error)> {
        self.failures.iter().map(|(simulation, error)| (simulation, error))
    }

    /// How many fits had a divergence. They are ranked like the others.
    pub fn diverged_fits(&self) -> usize {
        self.diverged
    }

    /// How many fits never reached an effective size of 100. They are ranked like the others.
    pub fn unmixed_fits(&self) -> usize {
        self.unmixed
    }

    /// The ranks of the log-likelihood and of the least uniform quantities, 12 in all, with the suspects in red.
    ///
    /// Each has a histogram, which should be flat, and the difference of its ECDF from the uniform one. A quantity is a
    /// suspect just when that curve leaves the grey band.
    ///
    /// # Errors
    /// [`ErrorKind::Data`] if no quantity was tested.
    pub fn plot(&self) -> Result<Svg> {
        let (tests, failed) = (self.tested.len(), self.failures.len());
        if tests == 0 {
            return Err(Error::new(ErrorKind::Data, "every draw equals the truth, so there are no ranks to draw"));
        }
        let (likelihood, others): (Vec<_>, Vec<_>) = self.tested.iter().partition(|it| it.name == LOG_LIKELIHOOD);
        let shown = likelihood.into_iter().chain(others).take(MAX_DRAWN).map(|quantity| TruthRanks {
            name: &quantity.name,
            bins: quantity.histogram().into(),
            p_value: quantity.p_value,
            is_suspect: self.is_suspect(quantity),
        });
        let mut remark = format!("{} fits", self.count());
        if failed > 0 {
            remark += &format!(", without {failed} that failed");
        }
        if tests > MAX_DRAWN {
            remark += &format!("; {MAX_DRAWN} of {tests} tests");
        }
        let band = Uniformity::new(self.count(), BINS).band_at(self.settings.level / tests as f64);
        ranks_of_truths(&shown.collect::<Vec<_>>(), &band, &remark)
    }

    fn is_suspect(&self, quantity: &Tested) -> bool {
        quantity.p_value <= self.settings.level
    }

    /// How many fits gave ranks.
    fn count(&self) -> usize {
        self.settings.simulations - self.failures.len()
    }

    fn write_verdict(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Settings { level, seed, .. }, suspects) = (self.settings, self.suspects());
        let (count, tests, p) = (self.count(), self.tested.len(), significant(self.p_value(), 2));
        let basis = format!("p = {p} after correcting for {tests} tests, at the level {level}");
        if suspects.is_empty() {
            let word = match (self.passed(), self.lacking.is_empty()) {
                (true, true) => "Passed",
                (true, false) => "Passed in part",
                (false, _) => "Not passed, since some fits failed",
            };
            return write!(f, "{word}: the ranks of {count} simulations with seed {seed} look uniform ({basis}).");
        }
        write!(f, "Failed: the ranks of {count} simulations with seed {seed} are not uniform ({basis}).")?;
        let (named, more) = self.tested[..suspects.len()].split_at(suspects.len().min(MAX_LISTED));
        named.iter().try_for_each(|quantity| write!(f, "\n- `{}`: {}.", quantity.name, quantity.symptom()))?;
        if !more.is_empty() {
            write!(f, "\n- Also {}.", listed(more.iter().map(|quantity| &quantity.name)))?;
        }
        f.write_str(
            "\nEither the fitted density is not that of the simulation, as when a Jacobian, a prior or some data is \
             wrong or left out, or the inference does not draw from it.",
        )
    }
}

impl Tested {
    /// How many ranks have each value.
    fn histogram(&self) -> [usize; BINS] {
        let mut histogram = [0; BINS];
        self.ranks.iter().for_each(|&rank| histogram[usize::from(rank)] += 1);
        histogram
    }

    /// The mean of a function of the ranks, which are placed between −1 and 1.
    fn mean(&self, of: fn(f64) -> f64) -> f64 {
        let placed = self.ranks.iter().map(|&rank| (2.0 * f64::from(rank) + 1.0) / BINS as f64 - 1.0);
        placed.map(of).sum::<f64>() / self.ranks.len() as f64
    }

    /// Which departs further from a uniform distribution, the mean of the ranks or their variance. Each is scaled by its
    /// standard error.
    fn symptom(&self) -> &'static str {
        let mean = self.mean(|x| x);
        let (shift, spread) = (3f64.sqrt() * mean, 11.25f64.sqrt() * (self.mean(|x| x * x) - mean * mean - 1.0 / 3.0));
        match (shift.abs() >= spread.abs(), self.name == LOG_LIKELIHOOD) {
            (true, true) if shift > 0.0 => "the draws fit the data worse than the truth does, as if some were ignored",
            (true, true) => "the draws fit the data better than the truth does, as if some counted twice",
            (true, false) if shift > 0.0 => "the draws are too low",
            (true, false) => "the draws are too high",
            (false, _) if spread > 0.0 => "the draws are too narrow, or are off to either side by turns",
            (false, _) => "the draws are too wide",
        }
    }

    fn cells(&self) -> [String; 3] {
        let share = |holds| format!("{:.2}", self.mean(holds));
        [share(|x| f64::from(x < 0.0)), share(|x| f64::from(x.abs() < 0.8)), significant(self.p_value, 2)]
    }
}

impl fmt::Display for Calibration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rows = self.tested.iter().take(MAX_ROWS).map(|quantity| (&quantity.name, quantity.cells()));
        write_columns(f, ["below median", "within 80%", "p"], rows)?;
        if self.tested.len() > MAX_ROWS {
            writeln!(f, "and {} more, whose ranks are nearer to uniform", self.tested.len() - MAX_ROWS)?;
        }
        writeln!(f)?;
        self.write_verdict(f)?;
        let (simulations, max_draws) = (self.settings.simulations, self.settings.cap());
        if let Some((_, error)) = self.failures.first() {
            let failed = self.failures.len();
            write!(
                f,
                "\n{failed} of {simulations} fits failed, and the ranks of the rest may be biased by their loss. "
            )?;
            write!(f, "`failures()` has their data. The first: {error}")?;
        }
        if self.unmixed > 0 {
            write!(
                f,
                "\n{} of {simulations} fits had an effective size below {MIN_ESS} when asked for up to {max_draws} \
                 draws, which pushes their ranks to both ends. Raise `max_draws`, or use a sampler that mixes better.",
                self.unmixed
            )?;
        }
        if self.diverged > 0 {
            write!(
                f,
                "\n{} of {simulations} fits diverged, and are ranked like the others. Raise `target_accept`, or \
                 reparameterise.",
                self.diverged
            )?;
        }
        if !self.lacking.is_empty() {
            write!(f, "\nNot tested, since the inference does not give what they need: {}.", listed(&self.lacking))?;
        }
        if self.constants > 0 {
            write!(f, "\nNot tested, since every draw equals the truth: {} of the quantities.", self.constants)?;
        }
        Ok(())
    }
}

/// The same text as `Display`.
impl fmt::Debug for Calibration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
