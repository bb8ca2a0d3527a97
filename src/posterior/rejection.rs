//! Why trajectories met points that have no density.

use std::fmt;

use crate::Error;

/// Past this many causes in a chain, further ones are told apart by their place alone.
const MAX_CAUSES: usize = 32;

/// One cause for which NUTS or HMC rejected proposals, from [`Fit::rejections`](crate::Fit::rejections).
///
/// It prints as the error that the first such proposal would have been in data.
#[derive(Clone, Debug, PartialEq)]
pub struct Rejection {
    /// The site, the line and the words of the error, without its numbers.
    pub(crate) cause: String,
    /// Empty if no site is to blame.
    pub(crate) address: String,
    pub(crate) example: String,
    pub(crate) count: usize,
}

impl Rejection {
    /// The number of transitions after warm-up, in all chains, whose trajectory it ended.
    pub fn count(&self) -> usize {
        self.count
    }

    /// The site at fault, without indices, or else the first site that the faulty value reaches.
    pub fn address(&self) -> Option<&str> {
        Some(&*self.address).filter(|address| !address.is_empty())
    }

    /// Counts one more in a chain's `tally`.
    pub(crate) fn record(error: &Error, tally: &mut Vec<Rejection>) {
        let address = error.address().and_then(|address| address.split('[').next()).unwrap_or_default().to_owned();
        let (example, place) =
            (error.to_string(), format!("{address} {:?}", error.location().map(|at| at.to_string())));
        let is_word = |word: &&str| word.chars().all(char::is_alphabetic) && !["", "inf", "NaN"].contains(word);
        let words = example.split(|c: char| !c.is_alphanumeric()).filter(is_word);
        let mut cause = words.fold(place.clone(), |cause, word| cause + " " + word);
        if tally.len() >= MAX_CAUSES && tally.iter().all(|known| known.cause != cause) {
            cause = place;
        }
        Rejection { cause, address, example, count: 1 }.add_to(tally);
    }

    pub(super) fn add_to(self, tally: &mut Vec<Rejection>) {
        match tally.iter_mut().find(|known| known.cause == self.cause) {
            Some(known) => known.count += self.count,
            None => tally.push(self),
        }
    }
}

impl fmt::Display for Rejection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.example)
    }
}
