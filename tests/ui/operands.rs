use genjit::prelude::*;

#[traced]
fn compared(x: Real, text: &str) -> Bool {
    x < text
}

#[traced]
fn indexed_by_a_float(x: Real) -> Real {
    x[x]
}

#[traced]
fn float_into_an_integer(x: Real) -> Int {
    let mut total = 0;
    total += x;
    total
}

#[traced]
fn arms_differ(x: Real) {
    let _ = if x > 0.0 { 1 } else { 2.0 };
}

fn main() {}
