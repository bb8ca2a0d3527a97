//! Each line is an address, which is given to all that takes one. The lines together are a selection.

use std::sync::LazyLock;

use genjit::prelude::*;
use genjit::rand::{rngs::StdRng, SeedableRng};
use genjit::Summary;

use crate::{fixture, shown};

#[gen]
fn group() {
    let tau = sample!("tau", HalfNormal::new(1.0));
    sample!("z", Normal::new(0.0, tau).iid(2));
}

#[gen]
fn nested() {
    sample!("prior", group());
    for _ in 0..3 {
        sample!("groups", group());
    }
    let m = sample!("m", Normal::new(0.0, 1.0).iid([2, 3]));
    sample!("p", Dirichlet::new(&[1.0, 2.0, 3.0][..]));
    sample!("none", Normal::new(0.0, 1.0).iid(0));
    if sample!("b", Bernoulli::new(0.5)) {
        sample!("k", Poisson::new(2.0));
    }
    record!("total", m.sum());
}

static MODEL: LazyLock<CompiledModel> = LazyLock::new(|| nested().compile().unwrap());
/// It has labels on two of its values.
static FIT: LazyLock<Fit> = LazyLock::new(|| Fit::read_csv(fixture("draws-format-1")).unwrap());
static SUMMARY: LazyLock<Summary> = LazyLock::new(|| FIT.summary());

pub fn seeds() -> Vec<Vec<u8>> {
    let own = ["prior\n!\ngroups[2]", "groups/z[1, 0]\n|\nm[1]\n!", "p[0]", "k\nb", "total", "none", "lp__"];
    SUMMARY.rows().iter().map(|row| row.name()).chain(own).map(Vec::from).collect()
}

pub fn run(input: &[u8]) {
    let rng = &mut StdRng::seed_from_u64(input.len() as u64);
    let trace = MODEL.simulate(rng).unwrap();
    let (mut earlier, mut selection, mut choices) = (Selection::none(), Selection::none(), Choices::new());
    for address in String::from_utf8_lossy(input).split('\n').take(8) {
        shown(FIT.draws(address));
        if let Some(row) = shown(SUMMARY.get(address)) {
            assert_eq!(SUMMARY.get(row.name()).unwrap().name(), row.name());
        }
        shown(trace.scalar(address));
        shown(trace.choices().get(address));
        match address {
            "!" => selection = !selection,
            "|" => earlier = std::mem::take(&mut selection) | earlier,
            _ => (selection, choices) = (selection.with(address), choices.with(address, 1.0)),
        }
    }
    let selection = earlier | selection;
    assert!(!format!("{selection:?} {choices:?}").is_empty());
    shown(MODEL.regenerate(&trace, &selection, rng));
    shown(MODEL.update(&trace, &choices, rng));
}
