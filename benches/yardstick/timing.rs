//! Checks that two gradients agree, and times them against each other.

use std::hint::black_box;
use std::time::{Duration, Instant};

use anyhow::{ensure, Result};
use by_hand::Gradient;
use genjit::LogDensity;

use crate::Random;

const ROUNDS: usize = 200;
const BURST: Duration = Duration::from_micros(500);
/// Slow gradients get fewer rounds.
const PATIENCE: Duration = Duration::from_secs(3);
/// Relative to the value, or to the largest slope.
const TOLERANCE: f64 = 1e-11;

pub fn compiled(mut density: LogDensity) -> Gradient {
    Box::new(move |position, gradient| density.evaluate(position, gradient).expect("the lengths are right"))
}

/// Prints the least time of each over alternating bursts.
pub fn race(name: &str, subject: LogDensity, yardstick: Gradient) -> Result<()> {
    let (dimension, mut random) = (subject.dimension(), Random::new());
    let (mut both, mut position) = ([compiled(subject), yardstick], vec![]);
    for spread in [1.0, 0.1, 0.4] {
        position = random.normals(dimension, spread);
        let [(value, slopes), (expected, expected_slopes)] = both.each_mut().map(|evaluate| {
            let mut slopes = vec![f64::NAN; dimension];
            (evaluate(&position, &mut slopes), slopes)
        });
        ensure!((value / expected - 1.0).abs() <= TOLERANCE, "{name}: the densities are {value} and {expected}");
        let largest = expected_slopes.iter().fold(0.0, |largest, slope| slope.abs().max(largest));
        for (k, (slope, expected)) in slopes.iter().zip(&expected_slopes).enumerate() {
            ensure!((slope - expected).abs() <= TOLERANCE * largest, "{name}: slope {k} is {slope} and {expected}");
        }
    }

    let (mut least, mut slopes, began) = ([1.0; 2], vec![0.0; dimension], Instant::now());
    for _ in (0..ROUNDS).take_while(|&round| round < 5 || began.elapsed() < PATIENCE) {
        for (evaluate, least) in both.iter_mut().zip(&mut least) {
            let (calls, burst_began) = ((BURST.as_secs_f64() / *least).ceil(), Instant::now());
            for _ in 0..calls as usize {
                black_box(evaluate(black_box(&position), &mut slopes));
            }
            *least = f64::min(*least, burst_began.elapsed().as_secs_f64() / calls);
        }
    }
    println!("{name:24} {:>12.3} {:>12.3} {:>7.2}", 1e6 * least[0], 1e6 * least[1], least[0] / least[1]);
    Ok(())
}
