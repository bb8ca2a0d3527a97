//! Seeded random functions and models, on which every way of running and differentiating must agree.
//!
//! [`generate`] draws a program as plain data, in the [`syntax`], and a [`scope`] traces it. [`agreement`] runs it, and
//! allows what [`rounding`] measures. A program that fails is shrunk and printed. `docs/verification.md` has the commands.

mod agreement;
mod generate;
mod models;
mod rounding;
mod scope;
mod statements;
mod syntax;
mod tally;

use std::panic::{catch_unwind, AssertUnwindSafe};

use genjit_kernels::Kernels;
use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::{Config, RngAlgorithm, TestCaseError, TestError, TestRng, TestRunner};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use self::rounding::Verdict;
use self::syntax::Program;
use self::tally::Tally;
use super::xla;
use crate::backend::native::fences::chosen_kernels;
use crate::ir::rules::FIRED;
use crate::model::Rewrites;
use crate::optimize::journal::without;

const QUICK: u64 = 40;
/// It takes a second or two to compile each.
const ON_XLA: u64 = 20;
/// Programs in which the rarer rules fire. A long run prints such a list.
const WITNESSES: &[u64] = &[
    1998, 2662, 4548, 8367, 8906, 13369, 14770, 15177, 15966, 18588, 20788, 20868, 21370, 21868, 23885, 24140, 24355,
    29894, 29989,
];
/// Shrinking takes seconds, so later failures are only listed.
const MAX_SHRUNK: usize = 12;

impl Program {
    fn kernels(&self) -> Kernels {
        let own = || Kernels::available().into_iter().rev().nth(self.kernels);
        chosen_kernels().or_else(own).unwrap_or(Kernels::best())
    }

    fn verdict(&self) -> Result<Verdict, String> {
        let switched_off = self.switched_off.into_iter().fold(Rewrites::default(), Rewrites::with);
        let extra = agreement::EXTRAS[(self.seed / 8 % 3) as usize];
        let check = || {
            let (function, args) = self.traced().map_err(|error| format!("tracing: {error}"))?;
            without(switched_off, || agreement::verdict(&function, &args, self.kernels(), extra))
        };
        catch_unwind(AssertUnwindSafe(check)).unwrap_or_else(|_| Err("a panic".to_owned()))
    }
}

/// Goes on past a failure, and fails at the end.
fn run(seeds: impl Iterator<Item = u64>) -> Tally {
    let (programs, mut tally, mut failed) = (generate::programs(), Tally::default(), vec![]);
    for (count, seed) in (1..).zip(seeds) {
        let rng = TestRng::from_seed(RngAlgorithm::XorShift, &StdRng::seed_from_u64(seed).random::<[u8; 16]>());
        let config = Config { max_shrink_iters: 600, failure_persistence: None, ..Config::default() };
        let mut runner = TestRunner::new_with_rng(config, rng);
        let tree = programs.new_tree(&mut runner).expect("no program is rejected");
        let program = tree.current();
        FIRED.take();
        match program.verdict() {
            Ok(verdict) => tally.add(seed, &program, verdict, FIRED.take()),
            Err(fault) => {
                println!("program {seed} fails: {fault}");
                failed.push(seed);
                let check = |program: Program| program.verdict().map(drop).map_err(TestCaseError::fail);
                if let Some(Err(TestError::Fail(fault, least))) =
                    (failed.len() <= MAX_SHRUNK).then(|| runner.run_one(tree, check))
                {
                    println!("It shrinks to this, which fails with {fault}\n{least}");
                    least.traced().iter().for_each(|(function, _)| println!("{function}"));
                }
            }
        }
        if count % 1000 == 0 {
            println!("{count} programs have run, up to {seed}, and {} failed", failed.len());
        }
    }
    println!("{tally}");
    assert!(failed.is_empty(), "these programs failed: {failed:?}");
    tally
}

#[test]
fn a_few_programs_agree_and_reach_every_rule() {
    if xla::is_at_hand() {
        run(0..ON_XLA);
        return;
    }
    run((0..QUICK).chain(WITNESSES.iter().copied())).assert_thorough();
}

#[test]
#[ignore = "takes minutes"]
fn many_more_programs_agree() {
    let setting = |name: &str, default| std::env::var(name).map_or(default, |text| text.parse().expect(name));
    let (first, count): (u64, u64) = (setting("GENJIT_FIRST_PROGRAM", 0), setting("GENJIT_PROGRAMS", 10_000));
    let tally = run(first..first + count);
    // Fewer may miss a rule by chance.
    if count >= 10_000 {
        tally.assert_thorough();
    }
}
