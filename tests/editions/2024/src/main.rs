//! The library's first examples, in edition 2024.

use genjit::prelude::*;

#[generative]
fn schools(sigma: &[f64]) -> Real {
    let mu = sample!("mu", Normal::new(0.0, 5.0));
    let tau = sample!("tau", HalfCauchy::new(5.0));
    let z = sample!("z", Normal::new(0.0, 1.0).iid(sigma.len()));
    let theta = record!("theta", mu + tau * z); // a derived quantity, kept with the draws
    sample!("y", Normal::new(theta, sigma));
    theta
}

#[generative]
fn volatility(n: usize, v0: f64) {
    let mu = sample!("mu", Normal::new(0.0, 1.0));
    let a = sample!("a", Uniform::new(0.0, 1.0));
    let b = sample!("b", Uniform::new(0.0, 1.0 - a));
    let mut v = v0; // a host number becomes loop state by itself
    for _ in 0..n {
        // stays one loop in the IR, whatever n is
        let y = sample!("y", Normal::new(mu, v.sqrt())); // stacks: "y" has shape [n]
        v = 0.1 + a * (y - mu).powi(2) + b * v;
    }
}

#[expect(unused_variables, reason = "`mu` only shows the call")]
fn fit(sigma: &[f64], y: &[f64]) -> genjit::Result<()> {
    let fit = infer!(schools(sigma), given = { "y": y }, chains = 4, warmup = 1000, draws = 1000, seed = 1)?;
    println!("{}", fit.summary());
    let mu = fit.draws("mu")?; // ndarray, [chain, draw, ...]
    fit.write_csv("out") // out/chain-1.csv ..., CmdStan's format
}

#[expect(unused_variables, reason = "the results only show the calls")]
fn by_hand(sigma: &[f64], y: &[f64], rng: &mut impl rand::Rng) -> genjit::Result<()> {
    let model = schools(sigma).compile()?;
    let prior = model.simulate(rng)?;
    let (trace, weight) = model.generate(&choices! { "y": y }, rng)?;
    let (moved, weight) = model.regenerate(&trace, &select!["mu"], rng)?;
    let (trace, accepted) = model.mh(&trace, &select!["mu", "tau"], rng)?;
    let log_joint: f64 = model.assess(&trace.choices())?;
    println!("{} {}", trace.scalar("mu")?, trace.score());
    Ok(())
}

fn main() -> genjit::Result<()> {
    let y = [28.0, 8.0, -3.0, 7.0, -1.0, 1.0, 18.0, 12.0];
    let sigma = [15.0, 10.0, 16.0, 11.0, 9.0, 11.0, 10.0, 18.0];
    by_hand(&sigma, &y, &mut rand::rng())?;
    fit(&sigma, &y)?;
    let file = std::fs::read_to_string("out/chain-4.csv").expect("the last chain is written");
    assert_eq!(file.lines().filter(|line| !line.starts_with('#')).count(), 1001);

    let returns: Vec<f64> = (0..200).map(|t| (0.9 * f64::from(t)).sin()).collect();
    let summary = infer!(volatility(returns.len(), 1.0), given = { "y": returns }, seed = 1)?.summary();
    println!("{summary}");
    assert!(summary.max_r_hat() < 1.02);
    Ok(())
}

#[test]
fn it_runs() -> genjit::Result<()> {
    main()
}
