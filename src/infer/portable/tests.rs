use super::{Portable, Schedules};
use crate::backend::Compiled;
use crate::ir::{interpret, trace, Dtype, Options, Tensor, Type};
use crate::optimize::{log_density_with_gradient, optimize};
use crate::posterior::STATISTICS;
use crate::prelude::*;

#[test]
fn the_table_has_the_windows_of_each_warmup() {
    let stan = || Nuts::new().metric(Metric::diagonal());
    let cases = [
        (Nuts::new(), 1000, 20..=1_000_000_000),
        (stan(), 1000, 20..=1_000_000_000),
        (stan().windows(5, 10, 0), 100, 15..=1_000_000_000),
        (Nuts::new(), 7, 1..=19),
        (Nuts::new(), 0, 0..=0),
        (Nuts::new().metric(Metric::identity()).step_size(0.1), 7, 0..=1_000_000_000),
    ];
    for (nuts, warmup, warmups) in cases {
        let sampler = nuts.0;
        let schedules = Schedules::like(&sampler, warmup);
        assert_eq!(schedules.warmups, warmups);
        let lookup =
            trace::function("", &[Type::scalar(Dtype::I64)], Options::default(), |it| vec![schedules.windows(it[0])]);
        for warmup in (0..1200).chain((7..19).map(|k| 3usize.pow(k))).filter(|it| warmups.contains(it)) {
            let found = interpret(lookup.as_ref().unwrap(), vec![Tensor::scalar(warmup as i64)]).unwrap();
            let mut found: Vec<usize> = found[0].words().iter().map(|&word| word as usize).collect();
            found.dedup();
            assert_eq!(found, sampler.boundaries(warmup), "{warmup}");
        }
    }
}

#[test]
fn a_chunk_gives_the_draws_of_a_native_fit_at_any_warmup() {
    let model = crate::density(2, |x| -0.5 * (x[0].powi(2) + (5.0 * (x[1] - x[0])).powi(2)));
    for sampler in [Nuts::new(), Nuts::new().metric(Metric::dense()).windows(5, 10, 0)] {
        let infer = Infer::new(&model).sampler(sampler).start(choices! { "x": [0.5, 0.25] }).draws(5).chains(2).seed(9);
        let portable = Portable::of(&infer).unwrap();
        let density = log_density_with_gradient(&portable.target.log_density).unwrap();
        let outputs = optimize(&portable.target.outputs().unwrap()).unwrap();
        let chunk = Compiled::new(&portable.chunk(&density, &outputs, 400).unwrap()).unwrap();
        for warmup in [20, 333] {
            let [seed, chain, length, count] = [9, 1, warmup, warmup + 5].map(|n| Tensor::scalar(n as i64));
            let mut args = interpret(&portable.begin(&density).unwrap(), vec![seed, chain, length.clone()]).unwrap();
            let state = args.len() - 2;
            (args[0], args[state + 1]) = (Tensor::of(&[2], [0.5, 0.25]), length);
            args.push(count);
            let rows = chunk.call(&args).unwrap()[state].to_f64s();
            let draws = rows.chunks(STATISTICS.len() + 2).skip(warmup).take(5).flat_map(|row| &row[STATISTICS.len()..]);
            let native = infer.clone().warmup(warmup).run().unwrap().draws("x").unwrap();
            assert_eq!(draws.collect::<Vec<_>>(), native.iter().skip(10).collect::<Vec<_>>(), "{warmup}");
        }
    }
}
