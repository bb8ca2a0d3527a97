//! The memory and the time of a long recurrence's gradient, with and without checkpoints: `cargo bench --bench checkpointing`.
//!
//! The repeats alternate, and the ratio is that of the least times. Compare figures only within one run.

use std::time::Instant;

use genjit::ad;
use genjit::prelude::*;

const STEPS: usize = 1_000_000;
const STATE: usize = 32;
const REPEATS: usize = 9;

/// A ring of coupled cells, each of which follows its neighbour through a saturating response.
#[traced]
fn recurrence(weights: Real, is_checkpointed: bool) -> Real {
    let mut x = weights;
    #[checkpoint(is_checkpointed)]
    for _ in 0..STEPS {
        let neighbours = Real::concat([x[1..], x[..1]]);
        x = 0.9 * x + 0.1 * (weights * neighbours + 0.5).tanh();
    }
    x.sum()
}

fn main() -> genjit::Result<()> {
    let weights: Vec<f64> = (0..STATE).map(|k| (k as f64).cos()).collect();
    let compile =
        |is_checkpointed| ad::compile(|w: Real| ad::gradient(|w| recurrence(w, is_checkpointed), w), &[&[STATE]]);
    let mut ways = [compile(false)?, compile(true)?];

    // The first call also maps the tape's pages, and is not timed.
    let [taped, checkpointed] = ways.each_mut().map(|way| way.call(&weights)?.array(0).map(|slopes| slopes.to_owned()));
    let difference = (taped? - checkpointed?).fold(0.0, |most: f64, x| most.max(x.abs()));

    let mut times = [vec![], vec![]];
    for _ in 0..REPEATS {
        for (way, times) in ways.iter_mut().zip(&mut times) {
            let began = Instant::now();
            way.call(&weights)?;
            times.push(1e3 * began.elapsed().as_secs_f64());
        }
    }
    times.iter_mut().for_each(|times| times.sort_by(f64::total_cmp));

    println!("{STEPS} steps of {STATE} numbers; the gradients differ by {difference:.1e}");
    println!("{:14} {:>10} {:>10} {:>10}", "", "memory MB", "least ms", "median ms");
    for ((name, way), times) in ["taped", "checkpointed"].into_iter().zip(&ways).zip(&times) {
        println!("{name:14} {:>10.2} {:>10.1} {:>10.1}", way.memory() as f64 / 1e6, times[0], times[REPEATS / 2]);
    }
    let (memory, time) = (ways[1].memory() as f64 / ways[0].memory() as f64, times[1][0] / times[0][0]);
    println!("{:14} {:>9.2}% {time:>10.2}", "ratio", 100.0 * memory);
    Ok(())
}
