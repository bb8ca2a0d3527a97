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

#[traced]
fn numbered_names() {
    for i in 0..3 {
        let _ = format!("y{i}");
    }
}

#[traced]
fn rows_of_fields(rows: &[(f64, bool)], i: Int) -> Real {
    rows[i].0
}

#[traced]
fn traced_slice(data: &[f64], end: Int) -> Real {
    &data[..end]
}

fn main() {}
