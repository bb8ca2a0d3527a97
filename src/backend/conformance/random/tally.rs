//! What a run of programs has shown, and which rules it has reached.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use genjit_kernels::Kernels;
use rustc_hash::FxHashSet;

use super::rounding::Verdict;
use super::syntax::Program;

/// How many seeds are listed for a verdict.
const EXAMPLES: usize = 8;
/// The greatest share of programs that may be skipped.
const MAX_SKIPPED: f64 = 0.02;

#[derive(Default)]
pub(super) struct Tally {
    /// The seeds with each verdict.
    verdicts: BTreeMap<Verdict, Vec<u64>>,
    kinds: BTreeMap<String, usize>,
    /// For each rule, the programs in which it fired and whose numbers agreed.
    rules: BTreeMap<&'static str, Vec<u64>>,
    /// The programs that ask for AVX-512, and so take other paths where there is none.
    unportable: FxHashSet<u64>,
}

impl Tally {
    pub(super) fn add(&mut self, seed: u64, program: &Program, verdict: Verdict, fired: FxHashSet<&'static str>) {
        self.verdicts.entry(verdict).or_default().push(seed);
        self.unportable.extend((program.kernels > 1).then_some(seed));
        let kind = if program.is_model { "models" } else { "functions" };
        *self.kinds.entry(format!("{kind} with {}", program.kernels().name())).or_default() += 1;
        fired
            .into_iter()
            .filter(|_| verdict == Verdict::Agreed)
            .for_each(|it| self.rules.entry(it).or_default().push(seed));
    }

    /// Every rule has fired, and few programs were skipped.
    pub(super) fn assert_thorough(&self) {
        let mut rules = vec![];
        add_named_rules(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"), &mut rules);
        rules.sort();
        assert!(rules.windows(2).all(|pair| pair[0] != pair[1]), "two rules share a name: {rules:?}");
        assert!(self.rules.keys().all(|fired| rules.iter().any(|rule| rule == fired)), "a name is no plain literal");
        let has_wide_loops = Kernels::best().name().starts_with("avx");
        rules.retain(|rule| !self.rules.contains_key(rule.as_str()) && (has_wide_loops || !rule.starts_with("wide ")));
        assert!(rules.is_empty(), "these rules never fired: {rules:?}");

        let count = |from: Verdict| self.verdicts.range(from..).map(|(_, seeds)| seeds.len() as f64).sum::<f64>();
        assert!(
            count(Verdict::SkippedAsIllConditioned) <= MAX_SKIPPED * count(Verdict::Agreed),
            "too many are skipped"
        );
    }

    /// A few programs in which all the rules fire, chosen greedily.
    fn witnesses(&self) -> Vec<u64> {
        let (mut left, mut witnesses): (Vec<&Vec<u64>>, _) = (self.rules.values().collect(), vec![]);
        while let Some(rarest) = left.iter().min_by_key(|seeds| seeds.len()) {
            let gain = |seed: &u64| left.iter().filter(|seeds| seeds.binary_search(seed).is_ok()).count();
            let merit = |seed: &u64| (!self.unportable.contains(seed), gain(seed));
            let best = rarest.iter().copied().max_by_key(merit).expect("the rule has fired");
            left.retain(|seeds| !seeds.contains(&best));
            witnesses.push(best);
        }
        witnesses.sort_unstable();
        witnesses
    }
}

/// The literals that are given to the two functions of [`crate::ir::rules`].
fn add_named_rules(path: &Path, rules: &mut Vec<String>) {
    if let Ok(entries) = path.read_dir() {
        return entries.for_each(|entry| add_named_rules(&entry.unwrap().path(), rules));
    }
    let text = std::fs::read_to_string(path).unwrap_or_default();
    if text.contains("ir::rules::") && !path.ends_with(file!()) {
        let calls = ["fired(\"", ".by(\""].into_iter().flat_map(|call| text.split(call).skip(1));
        rules.extend(calls.filter_map(|rest| Some(rest.split_once('"')?.0.to_owned())));
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut rules: Vec<_> = self.rules.iter().map(|(rule, seeds)| (seeds.len(), rule)).collect();
        rules.sort_unstable();
        writeln!(f, "{} rules fired, in so many programs:", rules.len())?;
        rules.iter().try_for_each(|(count, rule)| writeln!(f, "{count:>8} {rule}"))?;
        writeln!(f, "They all fire in the programs {:?}", self.witnesses())?;
        self.kinds.iter().try_for_each(|(kind, count)| writeln!(f, "{count:>8} {kind}"))?;
        self.verdicts.iter().try_for_each(|(verdict, seeds)| {
            writeln!(f, "{:>8} {verdict:?}, such as {:?}", seeds.len(), &seeds[..seeds.len().min(EXAMPLES)])
        })
    }
}
