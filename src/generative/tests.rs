//! The methods as parts of a larger function.

use rand::rngs::StdRng;
use rand::SeedableRng;

use super::method::Method;
use crate::backend::Compiled;
use crate::ir::{repeat, trace, Binary, Dtype, Node, Options, Step, Tensor, Type};
use crate::model::Slot;
use crate::optimize::optimize;
use crate::prelude::*;

/// `(key) -> values`: the model's first site after each of many `mh` steps.
fn chain(model: &CompiledModel, given: &Choices, selection: &Selection, steps: usize) -> Compiled {
    let (start, _) = model.generate(given, &mut StdRng::seed_from_u64(1)).unwrap();
    let (layout, masks) = (&model.layout, selection.masks(&model.layout.program).unwrap());
    let mh = Method::Mh.function(layout).unwrap();
    let function = trace::function("chain", &[Type::scalar(Dtype::I64)], Options::default(), |key| {
        let [start, masks] =
            [start.arrays_from(0).collect(), masks].map(|it| it.into_iter().map(Node::data).collect::<Vec<_>>());
        let step = |index, old: &[Node]| {
            let mut new = mh.inline(&[&[key[0].binary(Binary::ChildKey, index)], old, &masks].concat());
            new.pop();
            let first = new[layout.position(Slot::Values(0)).unwrap()];
            Step::next(new, vec![first])
        };
        repeat((steps as i64).into(), steps, &start, step).stacks
    });
    Compiled::new(&optimize(&function.unwrap()).unwrap()).unwrap()
}

#[gen]
fn noisy() {
    let x = sample!("x", Normal::new(0.0, 1.0));
    sample!("y", Normal::new(x, 1.0));
}

/// The posterior is N(1, 1/2). Standard errors come from batch means.
#[test]
fn mh_runs_inside_a_compiled_loop() {
    let chain = chain(&noisy().compile().unwrap(), &choices! { "y": 2.0 }, &select!["x"], 50_000);
    let draws = chain.call(&[Tensor::scalar(1i64)]).unwrap()[0].to_f64s();
    for (power, expected) in [(1, 0.0), (2, 0.5)] {
        let mean = |batch: &[f64]| batch.iter().map(|x| (x - 1.0).powi(power)).sum::<f64>() / batch.len() as f64;
        let found = mean(&draws);
        let error = (draws.chunks(1000).map(|batch| (mean(batch) - found).powi(2)).sum::<f64>() / (50.0 * 49.0)).sqrt();
        assert!(error < 0.02 && (found - expected).abs() < 4.0 * error, "{found} ± {error}");
    }
}
