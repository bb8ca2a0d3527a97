use genjit::prelude::*;

#[gen(fast)]
fn with_options() {}

#[traced]
struct NotAFunction;

#[traced]
const fn constant() {}

#[gen]
async fn asynchronous() {}

#[gen]
fn exclusive(_total: &mut f64) {}

fn main() {}
