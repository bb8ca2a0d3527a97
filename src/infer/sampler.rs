//! The samplers that a user can choose, and the ways to compose them.

use std::fmt;

use super::gradient::Gradient;
use super::settings::{check, check_count, check_positive};
use super::{Gibbs, Hmc, Nuts, Propose, RandomWalk, Resimulate};
use crate::Result;

const MAX_KERNELS: usize = 1000;
const MAX_NESTING: usize = 32;
const MAX_REPEATS: usize = 1_000_000_000;

/// Any sampler that [`Infer::sampler`](crate::Infer::sampler) takes: one kernel, or a composition that is compiled whole.
///
/// [`Nuts`], [`Hmc`], [`Gibbs`], [`Resimulate`], [`RandomWalk`] and [`Propose`] convert into it. The lifetime is that of
/// what a proposal borrows.
///
/// ```
/// use genjit::prelude::*;
///
/// let jump = Sampler::mixture([(0.8, RandomWalk::new(select!["k"]).into()), (0.2, Resimulate::new(select!["k"]).into())]);
/// let sampler = Nuts::new().then(jump.repeat(5));
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Sampler<'a>(pub(super) Recipe<'a>);

#[derive(Clone, Debug)]
#[allow(clippy::large_enum_variant, reason = "a fit has few, and most are the large one")]
pub(super) enum Recipe<'a> {
    Gradient(Gradient),
    Resimulate(Resimulate),
    Walk(RandomWalk),
    Gibbs(Gibbs),
    Propose(Propose<'a>),
    Sequence(Vec<Recipe<'a>>),
    Repeat(usize, Box<Recipe<'a>>),
    Mixture(Vec<(f64, Recipe<'a>)>),
}

impl<'a> Sampler<'a> {
    /// Each of `parts` in turn.
    pub fn sequence(parts: impl IntoIterator<Item = Sampler<'a>>) -> Sampler<'a> {
        Sampler(Recipe::Sequence(parts.into_iter().map(|part| part.0).collect()))
    }

    /// One of `parts`, picked anew each time in proportion to their weights, which are positive.
    pub fn mixture(parts: impl IntoIterator<Item = (f64, Sampler<'a>)>) -> Sampler<'a> {
        Sampler(Recipe::Mixture(parts.into_iter().map(|(weight, part)| (weight, part.0)).collect()))
    }
}

macro_rules! kernels {
    ($([$($life:lifetime)?] $Kind:ty $(=> $recipe:expr)?;)*) => {$(
        $(impl<'a> From<$Kind> for Sampler<'a> {
            fn from(kernel: $Kind) -> Sampler<'a> {
                Sampler(($recipe as fn($Kind) -> Recipe<'a>)(kernel))
            }
        })?

        /// The ways to compose kernels.
        impl<$($life)?> $Kind {
            /// This, and then `next`.
            pub fn then<'s>(self, next: impl Into<Sampler<'s>>) -> Sampler<'s> $(where $life: 's)? {
                let mut parts = match Sampler::from(self).0 {
                    Recipe::Sequence(parts) => parts,
                    first => vec![first],
                };
                parts.push(next.into().0);
                Sampler(Recipe::Sequence(parts))
            }

            /// This, so many times over, from 1 to 10⁹.
            pub fn repeat<'s>(self, times: usize) -> Sampler<'s> $(where $life: 's)? {
                Sampler(Recipe::Repeat(times, Box::new(Sampler::from(self).0)))
            }
        }
    )*};
}

kernels! {
    ['a] Sampler<'a>;
    [] Nuts => |nuts| Recipe::Gradient(nuts.0);
    [] Hmc => |hmc| Recipe::Gradient(hmc.0);
    [] Gibbs => Recipe::Gibbs;
    [] Resimulate => Recipe::Resimulate;
    [] RandomWalk => Recipe::Walk;
    ['a] Propose<'a> => Recipe::Propose;
}

impl Recipe<'_> {
    /// Checks all that does not need the model. Without a `warmup`, nothing can be left to tuning.
    pub(super) fn validate(&self, warmup: Option<usize>) -> Result<()> {
        let (mut pending, mut kernels) = (vec![(self, 0)], 0);
        while let Some((recipe, depth)) = pending.pop() {
            check("sampler", depth, depth <= MAX_NESTING, &format!("nested at most {MAX_NESTING} deep"))?;
            let parts: Vec<&Recipe> = match recipe {
                Recipe::Sequence(parts) => parts.iter().collect(),
                Recipe::Repeat(times, part) => check_count("repeat", *times, 1, MAX_REPEATS).map(|()| vec![&**part])?,
                Recipe::Mixture(parts) => {
                    parts.iter().try_for_each(|part| check_positive("weight", part.0))?;
                    check_positive(
                        "sum of the weights",
                        parts.iter().fold(f64::MIN_POSITIVE, |sum, part| sum + part.0),
                    )?;
                    parts.iter().map(|part| &part.1).collect()
                }
                kernel => {
                    kernels += 1;
                    check("sampler", "longer", kernels <= MAX_KERNELS, &format!("at most {MAX_KERNELS} kernels"))?;
                    kernel.validate_kernel(warmup)?;
                    continue;
                }
            };
            check("sampler", format_args!("{recipe}"), !parts.is_empty(), "made of at least one kernel")?;
            pending.extend(parts.into_iter().rev().map(|part| (part, depth + 1)));
        }
        Ok(())
    }

    fn validate_kernel(&self, warmup: Option<usize>) -> Result<()> {
        let require = |name, is_given: bool| {
            check(name, format_args!("missing"), is_given || warmup.is_some(), "given for a kernel on traces")
        };
        match self {
            Recipe::Gradient(settings) => {
                require("on", settings.selection.is_some())?;
                require("step_size", settings.step_size.is_some())?;
                settings.validate(warmup.unwrap_or(0))
            }
            Recipe::Walk(walk) => {
                walk.scale.map_or_else(|| require("scale", false), |scale| check_positive("scale", scale))
            }
            _ => Ok(()),
        }
    }
}

/// All but the settings of the gradient samplers. Checkpoints hold this text, so it must not change.
impl fmt::Display for Recipe<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let manner = |sweeps| if sweeps { " sweep" } else { "" };
        let listed = |parts: Vec<String>| parts.join(", ");
        match self {
            Recipe::Gradient(it @ Gradient { selection: Some(selection), .. }) => {
                write!(f, "{}({selection:?})", it.name())
            }
            Recipe::Gradient(it) => f.write_str(it.name()),
            Recipe::Resimulate(it) => write!(f, "Resimulate({:?}){}", it.selection, manner(it.sweeps)),
            Recipe::Walk(it) => {
                write!(f, "RandomWalk({:?}){}", it.selection, manner(it.sweeps))?;
                it.scale.map_or(Ok(()), |scale| write!(f, " with scale {scale}"))
            }
            Recipe::Gibbs(it) => write!(f, "Gibbs({:?})", it.selection),
            Recipe::Propose(_) => f.write_str("Propose"),
            Recipe::Sequence(parts) => write!(f, "sequence[{}]", listed(parts.iter().map(Recipe::to_string).collect())),
            Recipe::Repeat(times, part) => write!(f, "repeat[{times} of {part}]"),
            Recipe::Mixture(parts) => write!(
                f,
                "mixture[{}]",
                listed(parts.iter().map(|(weight, part)| format!("{weight} of {part}")).collect())
            ),
        }
    }
}
