//! The collectives on four replicas: in lockstep, optimised and not, and on XLA.

use super::{difference, integers, reals, traced, vector, DIFFERENCES, PROGRAM};
use crate::autodiff::{gradient, jvp};
use crate::backend::Compiled;
use crate::ir::{
    branch, interpret_replicas, repeat, Binary, Compare, Dtype, Exchange, Function, Groups, Node, Step, Tensor, Unary,
};
use crate::optimize::{derivative, optimize};
use crate::xla::{Reduction, Replicas};
use crate::{ad, ErrorKind, Real};

const REDUCERS: [Binary; 4] = [Binary::Add, Binary::Mul, Binary::Min, Binary::Max];

type Each = Vec<Vec<Tensor>>;

fn all() -> Groups {
    Groups::all(4).unwrap()
}

/// Neither group is in ascending order, and they interleave.
fn pairs() -> Groups {
    Groups::new(vec![vec![3, 0], vec![2, 1]]).unwrap()
}

fn each(arg: impl Fn(usize) -> Tensor) -> Each {
    (0..4).map(|replica| vec![arg(replica)]).collect()
}

fn exchanges() -> Vec<Exchange> {
    let merging = REDUCERS.map(|by| [Exchange::AllReduce(by), Exchange::ReduceScatter { by, axis: 1 }]);
    let moving = [0, 1].map(|k| [Exchange::AllGather { axis: k }, Exchange::AllToAll { split: 1, join: k }]);
    [merging.as_flattened(), moving.as_flattened()].concat()
}

/// What the lockstep interpreter gives, on which every other way of running `function` agrees.
#[track_caller]
fn run(function: &Function, args: &Each) -> Each {
    let (expected, optimized) = (interpret_replicas(function, args.clone()).unwrap(), optimize(function).unwrap());
    let mut ways = vec![interpret_replicas(&optimized, args.clone()).unwrap()];
    ways.extend(super::xla::run_replicas(&optimized, args).map(|each| each.into_iter().map(Result::unwrap).collect()));
    for (found, expected) in ways.iter().flat_map(|way| way.iter().zip(&expected)) {
        assert_eq!(difference(found, expected, PROGRAM, 1.0), None, "\n{optimized}");
    }
    expected
}

#[test]
fn each_collective_moves_what_its_definition_says() {
    let args = each(|replica| vector(&[1.0, 10.0].map(|x| x * (replica + 1) as f64)));
    let function = traced(&args[0], |x| {
        let mut kinds = REDUCERS.map(Exchange::AllReduce).to_vec();
        kinds.push(Exchange::AllGather { axis: 0 });
        kinds.extend([Exchange::ReduceScatter { by: Binary::Add, axis: 0 }, Exchange::AllToAll { split: 0, join: 0 }]);
        vec![Node::concat(&kinds.into_iter().map(|kind| x[0].exchange(kind, &pairs())).collect::<Vec<_>>(), 0)]
    });
    let outer = [5.0, 50.0, 4.0, 400.0, 1.0, 10.0, 4.0, 40.0, 4.0, 40.0, 1.0, 10.0];
    let inner = [5.0, 50.0, 6.0, 600.0, 2.0, 20.0, 3.0, 30.0, 3.0, 30.0, 2.0, 20.0];
    let own =
        [(outer, [50.0, 40.0, 10.0]), (inner, [50.0, 30.0, 20.0]), (inner, [5.0, 3.0, 2.0]), (outer, [5.0, 4.0, 1.0])];
    assert_eq!(run(&function, &args), each(|replica| vector(&[&own[replica].0[..], &own[replica].1].concat())));
}

#[test]
fn every_collective_agrees_for_every_type_and_at_the_edges() {
    let edges = [f64::NAN, f64::INFINITY, f64::NEG_INFINITY, 0.0, 1.0, -2.0, 0.5];
    let args = (0..4).map(|replica| {
        let edges = Tensor::of(&[2, 4], (0..8).map(|k| edges[(k + replica * replica) % edges.len()]));
        vec![reals(&[3, 4], replica as u64), integers(&[3, 4], -9..9, replica as u64), edges, reals(&[0, 4], 0)]
    });
    let args: Each = args.collect();
    for groups in [all(), pairs()] {
        let function = traced(&args[0], |args| {
            let flags = args[0].compare(Compare::Lt, 0.0);
            let operands = |kind: Exchange| args.iter().copied().chain(kind.reducer().is_none().then_some(flags));
            let pairs = exchanges().into_iter().flat_map(|kind| operands(kind).map(move |x| (kind, x)));
            pairs.map(|(kind, x)| x.exchange(kind, &groups)).collect()
        });
        run(&function, &args);
    }
}

#[test]
fn no_pass_folds_hoists_or_vectorises_a_collective() {
    let args = each(|replica| Tensor::scalar(replica as f64));
    let function = traced(&args[0], |x| {
        let sum = |x: Node| x.exchange(Exchange::AllReduce(Binary::Add), &all());
        let total = |term: &dyn Fn(Node) -> Node| {
            let step = |i: Node, total: &[Node]| Step::next(vec![total[0] + term(i.convert(Dtype::F64))], vec![]);
            repeat(10i64.into(), 10, &[0.0.into()], step).state[0]
        };
        let early = |i: Node| branch(i.compare(Compare::Lt, 2.0), |side| vec![if side { sum(x[0]) } else { i }])[0];
        let until = repeat(99i64.into(), 99, &[x[0]], |_, state| {
            let next = sum(state[0]);
            Step { again: next.compare(Compare::Lt, 50.0), state: vec![next], rows: vec![] }
        });
        let position = Replicas::groups(pairs().lists()).position().0.convert(Dtype::F64);
        let results =
            [sum(1.0.into()), total(&sum), total(&|i| sum(i * x[0])), total(&early), until.state[0], position];
        vec![Node::concat(&results.map(Node::flatten), 0)]
    });
    assert_eq!(run(&function, &args), each(|k| vector(&[4.0, 180.0, 270.0, 56.0, 96.0, f64::from(k < 2)])));
}

#[test]
fn the_public_exchanges_take_their_axes_in_order() {
    let args = each(|k| reals(&[4, 3], k as u64));
    let function = traced(&args[0], |x| {
        let replicas = Replicas::all(4);
        vec![replicas.all_gather(Real(x[0]), 1).0, replicas.all_to_all(Real(x[0]), 0, 1).0]
    });
    for (k, results) in interpret_replicas(&function, args.clone()).unwrap().iter().enumerate() {
        // Row k of each replica's array, side by side.
        let row: Vec<f64> = args.iter().flat_map(|own| own[0].to_f64s()[3 * k..][..3].to_vec()).collect();
        assert_eq!((results[0].shape(), &results[0].to_f64s()[12 * k..][..12]), (&[4, 12][..], &row[..]));
        assert_eq!(results[1], Tensor::of(&[1, 12], row));
    }
}

/// The sum over the replicas of their first results.
fn total(function: &Function, args: &Each) -> f64 {
    interpret_replicas(function, args.clone()).unwrap().iter().map(|results| results[0].get(0).to_f64()).sum()
}

#[test]
fn both_modes_give_the_derivative_of_the_sum_over_replicas() {
    let (args, along) = (each(|k| reals(&[2, 4], k as u64)), each(|k| reals(&[2, 4], 10 + k as u64)));
    let moved = |step: f64| {
        each(|k| Tensor::of(&[2, 4], args[k][0].to_f64s().iter().zip(along[k][0].to_f64s()).map(|(x, d)| x + step * d)))
    };
    for (kind, groups) in exchanges().into_iter().zip([all(), pairs(), pairs()].into_iter().cycle()) {
        // Each replica scales the result by a number of its own.
        let function = traced(&args[0], |x| vec![x[0].exchange(kind, &groups).unary(Unary::Sin).sum() * x[0].sum()]);
        let numeric = (total(&function, &moved(1e-6)) - total(&function, &moved(-1e-6))) / 2e-6;
        let reversed = run(&derivative(&function, |f, options| gradient(f, &[true], options)).unwrap(), &args);
        let slope =
            |k: usize| reversed[k][1].to_f64s().iter().zip(along[k][0].to_f64s()).map(|(g, d)| g * d).sum::<f64>();
        let with_tangents = args.iter().zip(&along).map(|(x, dx)| [&x[..], dx].concat()).collect();
        let pushed = interpret_replicas(&jvp(&function, &[true], Default::default()).unwrap(), with_tangents).unwrap();
        for exact in [(0..4).map(slope).sum::<f64>(), pushed.iter().map(|own| own[1].get(0).to_f64()).sum()] {
            assert!((exact - numeric).abs() < DIFFERENCES * numeric.abs().max(1.0), "{kind:?}: {exact}, not {numeric}");
        }
    }
}

#[test]
fn zeros_and_ties_have_derivatives() {
    let args = each(|k| vector(&[[0.0, 2.0, 3.0, 3.0][k], [0.0, 0.0, 1.0, 2.0][k]]));
    let function = traced(&args[0], |x| {
        let slope = |by| ad::gradient(|x: Real| Replicas::all(4).all_reduce(x, by).sum() / 4.0, Real(x[0])).0;
        vec![Node::concat(&[slope(Reduction::Product), slope(Reduction::Max)], 0)]
    });
    let expected = [[18.0, 0.0, 0.0, 0.0], [0.0; 4], [0.0, 0.0, 0.5, 0.0], [0.0, 0.0, 0.5, 1.0]];
    assert_eq!(run(&function, &args), each(|k| vector(&expected[k])));
}

#[test]
fn replicas_that_part_ways_are_an_error_and_so_is_native_code() {
    let args = each(|replica| Tensor::scalar(replica as i64));
    let sum = |x: Node| x.exchange(Exchange::AllReduce(Binary::Add), &all());
    let branching = traced(&args[0], |x| branch(x[0].compare(Compare::Lt, 2i64), |_| vec![sum(x[0])]));
    let looping = traced(&args[0], |x| repeat(x[0], 9, x, |_, state| Step::next(vec![sum(state[0])], vec![])).state);
    for function in [branching, looping] {
        assert!(interpret_replicas(&function, args.clone()).unwrap_err().to_string().contains("part ways"));
        assert_eq!(Compiled::new(&function).err().map(|error| error.kind()), Some(ErrorKind::Unsupported));
    }
}
