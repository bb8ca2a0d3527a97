//! Joins moves in sequence, by repetition and at random, into one traced iteration.

use super::atoms::require_point_masses_stay;
use super::gradient::Block;
use super::{Move, Now, Report, Sample, Space};
use crate::infer::sampler::Recipe;
use crate::ir::{branch, repeat, Node, Step};
use crate::lang::{nodes_of, with_nodes, Key};
use crate::{ErrorKind, Real, Result, Traced};

pub(super) struct Composition {
    pub space: Space,
    pub moves: Vec<(String, Box<dyn Move>)>,
    schedule: Schedule,
}

enum Schedule {
    /// A position among the moves.
    Move(usize),
    Sequence(Vec<Schedule>),
    Repeat(usize, Box<Schedule>),
    Mixture(Vec<(f64, Schedule)>),
}

/// What one move has done since warm-up.
#[derive(Clone, Copy, Traced)]
pub(super) struct Tally {
    pub runs: Real,
    pub acceptance: Real,
    pub limit_hits: Real,
}

/// All that moves change.
#[derive(Clone)]
pub(super) struct Carried {
    pub sample: Sample,
    /// For each move.
    pub tunings: Vec<Vec<Node>>,
    pub tallies: Vec<Tally>,
}

impl Composition {
    pub(super) fn new(space: Space, recipe: &Recipe, warmup: usize) -> Result<Composition> {
        let mut composition = Composition { space, moves: vec![], schedule: Schedule::Sequence(vec![]) };
        composition.schedule = composition.add(recipe, warmup)?;
        Ok(composition)
    }

    fn add(&mut self, recipe: &Recipe, warmup: usize) -> Result<Schedule> {
        let space = &self.space;
        let (kernel, moves) = match recipe {
            Recipe::Sequence(parts) => {
                return parts.iter().map(|part| self.add(part, warmup)).collect::<Result<_>>().map(Schedule::Sequence)
            }
            Recipe::Repeat(times, part) => return Ok(Schedule::Repeat(*times, Box::new(self.add(part, warmup)?))),
            Recipe::Mixture(parts) => {
                let parts = parts.iter().map(|(weight, part)| Ok((*weight, self.add(part, warmup)?)));
                return parts.collect::<Result<_>>().map(Schedule::Mixture);
            }
            Recipe::Gradient(settings) => {
                (settings.name().to_owned(), vec![Box::new(Block::new(space, settings, warmup)?) as _])
            }
            Recipe::Resimulate(settings) => ("Resimulate".to_owned(), settings.moves(space)?),
            Recipe::Walk(settings) => ("RandomWalk".to_owned(), settings.moves(space)?),
            Recipe::Gibbs(settings) => ("Gibbs".to_owned(), settings.moves(space)?),
            Recipe::Propose(settings) => {
                settings.compile(space).map(|(it, name)| (format!("Propose({name})"), vec![it]))?
            }
        };
        let first = self.moves.len();
        let redraws = matches!(recipe, Recipe::Resimulate(settings) if !settings.sweeps);
        for it in moves {
            require_point_masses_stay(&self.space, it.scope(), redraws)?;
            let sites: Vec<&str> = it.scope().moved.iter().map(|picked| &*self.space.site(picked.id).path).collect();
            self.moves.push((format!("{kernel} on {}", sites.join(", ")), it));
        }
        Ok(Schedule::Sequence((first..self.moves.len()).map(Schedule::Move).collect()))
    }

    /// Refuses a latent that no move names, whose draws would be its starting value.
    pub(super) fn require_all_moved(&self) -> Result<()> {
        let mut unmoved: Vec<Vec<bool>> = self.space.roles.iter().map(|role| role.drawn.clone()).collect();
        for picked in self.moves.iter().flat_map(|(_, it)| &it.scope().moved) {
            unmoved[picked.id].iter_mut().zip(&picked.flags).for_each(|(unmoved, &moved)| *unmoved &= !moved);
        }
        let first = self.space.choices().find_map(|id| Some((id, unmoved[id].iter().position(|&is| is)?)));
        first.map_or(Ok(()), |(id, flat)| {
            let message =
                "no kernel of the sampler moves this latent, so its draws would not be from the posterior; add \
                           it to a selection, or give its value";
            Err(self.space.site(id).error_at(flat, ErrorKind::Setting, message))
        })
    }

    /// A sample with the tunings that a chain starts with.
    pub(super) fn first(&self, sample: Sample, key: Key) -> Carried {
        let tunings = self.moves.iter().zip(0i64..).map(|((_, it), k)| it.first_tuning(key.child(k))).collect();
        let zero = Real::from(0.0);
        Carried {
            sample,
            tunings,
            tallies: vec![Tally { runs: zero, acceptance: zero, limit_hits: zero }; self.moves.len()],
        }
    }

    /// The sample, then the tallies, then the tunings.
    pub(super) fn pack(&self, carried: &Carried) -> Vec<Node> {
        [self.space.pack(&carried.sample), nodes_of(&carried.tallies), carried.tunings.concat()].concat()
    }

    /// Refills `carried` from the first of `nodes`, and gives the rest.
    pub(super) fn unpack<'n>(&self, carried: &mut Carried, mut nodes: &'n [Node]) -> &'n [Node] {
        let mut take = |len: usize| nodes.split_off(..len).map_or(vec![Node::POISON; len], <[Node]>::to_vec);
        carried.sample = self.space.unpack(&take(self.space.slots.len()));
        carried.tallies = with_nodes(&carried.tallies, &take(nodes_of(&carried.tallies).len()));
        carried.tunings.iter_mut().for_each(|tuning| *tuning = take(tuning.len()));
        nodes
    }

    pub(super) fn iterate(&self, carried: &mut Carried, now: Now) -> Report {
        for (((_, it), tuning), k) in self.moves.iter().zip(&mut carried.tunings).zip(1i64..) {
            it.prepare(&self.space, &carried.sample, tuning, now.key.child(k));
        }
        let report = self.follow(&self.schedule, carried, Now { key: now.key.child(0), ..now });
        self.moves.iter().zip(&mut carried.tunings).for_each(|((_, it), tuning)| it.conclude(tuning));
        report
    }

    fn follow(&self, schedule: &Schedule, carried: &mut Carried, now: Now) -> Report {
        match schedule {
            &Schedule::Move(k) => {
                let report = self.moves[k].1.apply(&self.space, &mut carried.sample, &mut carried.tunings[k], now);
                let (tally, counted) = (&mut carried.tallies[k], |x: Real| now.is_warmup.select(0.0, x));
                tally.runs += counted(report.moves);
                tally.acceptance += counted(report.acceptance);
                tally.limit_hits += counted(report.limited.into());
                report
            }
            Schedule::Sequence(parts) if parts.len() == 1 => self.follow(&parts[0], carried, now),
            Schedule::Sequence(parts) => parts.iter().zip(0i64..).fold(Report::nothing(), |so_far, (part, k)| {
                so_far.then(self.follow(part, carried, Now { key: now.key.child(k), ..now }))
            }),
            Schedule::Repeat(times, part) => {
                let start = [self.pack(carried), nodes_of(&Report::nothing())].concat();
                let looped = repeat((*times as i64).into(), *times, &start, |k, state| {
                    let so_far = with_nodes(&Report::nothing(), self.unpack(carried, state));
                    let report =
                        so_far.then(self.follow(part, carried, Now { key: now.key.child(crate::Int(k)), ..now }));
                    Step::next([self.pack(carried), nodes_of(&report)].concat(), vec![])
                });
                with_nodes(&Report::nothing(), self.unpack(carried, &looped.state))
            }
            Schedule::Mixture(parts) => {
                let level = now.key.child(0).uniform(&[]) * parts.iter().map(|part| part.0).sum::<f64>();
                self.choose(parts, level, carried, Now { key: now.key.child(1), ..now })
            }
        }
    }

    /// Follows the part in whose share of the weights `level` lies, found by bisection.
    fn choose(&self, parts: &[(f64, Schedule)], level: Real, carried: &mut Carried, now: Now) -> Report {
        let (first, rest) = parts.split_at(parts.len() / 2);
        if first.is_empty() {
            return self.follow(&rest[0].1, carried, now);
        }
        let share: f64 = first.iter().map(|part| part.0).sum();
        let results = branch(level.lt(share).0, |is_first| {
            let mut carried = carried.clone();
            let (parts, level) = if is_first { (first, level) } else { (rest, level - share) };
            let report = self.choose(parts, level, &mut carried, now);
            [self.pack(&carried), nodes_of(&report)].concat()
        });
        with_nodes(&Report::nothing(), self.unpack(carried, &results))
    }
}
