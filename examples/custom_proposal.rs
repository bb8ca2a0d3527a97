//! A proposal of one's own, which jumps between two modes that NUTS alone would never cross.

use genjit::prelude::*;

/// The data tell only the square, and the prior leans to the positive root.
#[gen]
fn squared() {
    let x = sample!("x", Normal::new(1.0, 3.0));
    record!("positive", x > 0.0);
    sample!("y", Normal::new(x * x, 0.5));
}

#[gen]
fn mirror(current: Current, spread: f64) {
    sample!("x", Normal::new(-current.real("x"), spread));
}

fn main() -> genjit::Result<()> {
    let alone = infer!(squared(), given = { "y": 16.0 }, seed = 1)?;
    println!("NUTS alone stays in the mode where it starts:\n\n{}", alone.summary());

    let sampler = Nuts::new().then(Propose::new(|current| mirror(current, 0.01)));
    let fit = infer!(squared(), given = { "y": 16.0 }, sampler = sampler, seed = 1)?;
    // The prior odds of 4 against −4 are e^(8/9).
    println!("\nWith the jump, `positive` has a mean near 0.709:\n\n{}", fit.summary());
    Ok(())
}
