use genjit::prelude::*;

#[traced]
fn exits(x: Real) -> Real {
    if x > 0.0 {
        return x;
    }
    while x > 0.0 {
        break;
    }
    -x
}

#[traced]
fn pushes(x: Real, items: &mut Vec<Real>) {
    if x > 0.0 {
        items.push(x);
    }
}

#[traced]
fn initialises(x: Real) -> Real {
    let y;
    if x > 0.0 {
        y = x;
    } else {
        y = -x;
    }
    y
}

#[traced]
fn panics(x: Real) {
    if x < 0.0 {
        panic!("negative");
    }
}

#[traced]
fn borrows(x: Real) -> &'static str {
    if x > 0.0 { "positive" } else { "negative" }
}

// Chains of `let` need edition 2024, which rustc reports too.
#[traced]
fn matches(x: Option<Real>) {
    if let Some(x) = x && x > 0.0 {}
}

#[traced]
fn gives_a_host_value(x: Real) {
    let _ = if x > 0.0 { Some(x) } else { None };
}

#[traced]
fn not_a_condition(x: Real) {
    if x {}
}

fn main() {}
