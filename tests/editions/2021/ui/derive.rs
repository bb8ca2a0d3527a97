use genjit::prelude::*;

#[derive(Traced)]
enum Choice {
    Left(Real),
    Right(Real),
}

#[derive(Traced)]
struct WithHostField {
    position: Real,
    steps: usize,
}

fn main() {}
