use genjit::prelude::*;

#[traced]
fn counter() {
    let mut count: usize = 0;
    for _ in 0..3 {
        count += 1;
    }
}

#[traced]
fn annotated(x: Real) {
    let mut total: f64 = 0.0;
    total = total + x;
}

#[traced]
fn host_array(i: Int, data: &mut [f64]) {
    data[i] = 1.0;
}

#[traced]
fn captured(mut next: impl FnMut() -> f64 + Sync, mut x: Real) -> Real {
    for _ in 0..3 {
        x += next();
    }
    x
}

#[traced]
fn cell(count: &std::cell::Cell<u32>) {
    for _ in 0..3 {
        count.set(count.get() + 1);
    }
}

#[traced]
fn narrowed(x: Real) {
    let _ = x as f32;
}

#[traced]
fn traced_shape() -> Real {
    let mut n = 1;
    n += 1;
    Real::zeros(n)
}

fn main() {}
