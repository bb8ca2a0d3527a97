use genjit::prelude::*;

#[traced]
fn exits(x: Real) -> Option<Real> {
    for _ in 0..3 {
        break;
    }
    for _ in 0..3 {
        continue;
    }
    for _ in 0..3 {
        return None;
    }
    for _ in 0..3 {
        Some(x)?;
    }
    None
}

#[traced]
fn pushes(x: Real) -> Vec<Real> {
    let mut items = vec![];
    for i in 0..3 {
        items.push(x[i]);
    }
    items
}

#[traced]
fn initialises(x: Real) {
    let mut last: Real;
    for i in 0..3 {
        last = x[i];
    }
}

#[traced]
fn malformed_maximum(n: Int) {
    #[max = 3]
    for _ in 0..n {}
}

fn main() {}
