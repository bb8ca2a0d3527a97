//! Finds the year in which a rate changed: NUTS moves the two rates, and Gibbs the year.

use genjit::prelude::*;
use rand::SeedableRng;

const YEARS: usize = 100;

#[gen]
fn change_point(years: usize) {
    let first_late = sample!("first_late", DiscreteUniform::new(1, years - 1));
    let early = sample!("early", Exponential::new(0.5));
    let late = sample!("late", Exponential::new(0.5));
    for year in 0..years {
        sample!("events", Poisson::new(if year < first_late { early } else { late }));
    }
}

fn main() -> genjit::Result<()> {
    let model = change_point(YEARS);
    let truth = choices! { "first_late": 40, "early": 3.0, "late": 1.0 };
    let (simulated, _) = model.compile()?.generate(&truth, &mut rand::rngs::StdRng::seed_from_u64(1))?;

    let sampler = Nuts::new().then(Gibbs::new(select!["first_late"]));
    let fit = infer!(model, given = { "events": simulated.get("events")? }, sampler = sampler, seed = 1)?;
    println!("The rate fell from 3 to 1 in year 40.\n\n{}", fit.summary());
    Ok(())
}
