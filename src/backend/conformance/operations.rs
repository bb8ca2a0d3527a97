//! The public operations of the language: against NumPy's values and central differences, in both modes of
//! differentiation, and inside a loop.

use ndarray::{array, Slice};

use super::*;
use crate::ir::{repeat, Step};
use crate::lang::SortOrder::Descending;
use crate::lang::{Int, KeepDims, Real, Sliding};

/// It has a line in `tests/fixtures/operations.txt`, which gives the shapes of its inputs.
type Case = (&'static str, fn(&[Real]) -> Real);

const IDS: &[usize] = &[2, 0, 2, 3, 0, 2, 3];

/// Small integers, with ties.
fn whole(x: Real) -> Int {
    Int((3.0 * x).0.convert(Dtype::I64))
}

fn rows<const N: usize>(parts: [Int; N]) -> Real {
    Int::stack(parts).into()
}

const ELEMENTWISE: &[Case] = &[
    ("sin", |x| (9.0 * x[0]).sin_cos().0),
    ("cos", |x| (9.0 * x[0]).sin_cos().1),
    ("tan", |x| (3.0 * x[0]).tan()),
    ("asin", |x| (0.9 * x[0]).asin()),
    ("acos", |x| (0.9 * x[0]).acos()),
    ("atan", |x| (3.0 * x[0]).atan()),
    ("atan2", |x| x[0].atan2(x[1])),
    ("sinh", |x| (3.0 * x[0]).sinh()),
    ("cosh", |x| (3.0 * x[0]).cosh()),
    ("asinh", |x| (3.0 * x[0]).asinh()),
    ("acosh", |x| (x[0] + 2.1).acosh()),
    ("atanh", |x| (0.9 * x[0]).atanh()),
    ("angles", |x| x[0].to_radians() + x[1].to_degrees()),
    ("exp2", |x| x[0].exp2()),
    ("log2", |x| (x[0] + 1.1).log2()),
    ("log10", |x| (x[0] + 1.1).log10()),
    ("log", |x| (x[0] + 1.1).log(x[1] + 3.0)),
    ("cbrt", |x| x[0].cbrt()),
    ("hypot", |x| x[0].hypot(x[1])),
    ("fract", |x| (3.0 * x[0]).fract()),
    ("copysign", |x| x[0].copysign(x[1])),
    ("rem_euclid", |x| (3.0 * x[0]).rem_euclid(x[1])),
    ("relu", |x| x[0].relu()),
    ("clamp", |x| x[0].clamp(x[1] - 1.2, 0.4)),
];

const REDUCTIONS: &[Case] = &[
    ("sum_axis", |x| x[0].sum_axis([2, 0])),
    ("sum_axis kept", |x| x[0].sum_axis(KeepDims(1))),
    ("product", |x| x[0].product()),
    ("product_axis", |x| x[0].product_axis(KeepDims([0, 1]))),
    ("min_element", |x| x[0].min_element()),
    ("max_element", |x| x[0].max_element()),
    ("min_axis", |x| x[0].min_axis(1)),
    ("max_axis", |x| x[0].max_axis(KeepDims([0, 2]))),
    ("argmin", |x| x[0].argmin().into()),
    ("argmax", |x| x[0].argmax().into()),
    ("argmin_axis", |x| x[0].argmin_axis(KeepDims(2)).into()),
    ("argmax_axis", |x| x[0].argmax_axis([0, 2]).into()),
    ("mean", |x| x[0].mean()),
    ("mean_axis", |x| x[0] - x[0].mean_axis(KeepDims(0))),
    ("var", |x| x[0].var(0)),
    ("std", |x| x[0].std(1)),
    ("var_axis", |x| x[0].var_axis([1, 2], 1)),
    ("std_axis", |x| x[0].std_axis(KeepDims(1), 0)),
    ("log_sum_exp", |x| x[0].log_sum_exp()),
    ("log_sum_exp_axis", |x| (900.0 * x[0]).log_sum_exp_axis([0, 2]) / 900.0),
    ("softmax", |x| x[0].softmax()),
    ("softmax_axis", |x| x[0].softmax_axis([0, 2])),
    ("log_softmax", |x| x[0].log_softmax()),
    ("log_softmax_axis", |x| x[0].log_softmax_axis(0)),
    ("integer reductions", |x| {
        let n = whole(x[0]);
        rows([n.sum_axis(0), n.product_axis(0), n.min_axis(0), n.max_axis(0), n.argmax_axis(0)])
    }),
    ("boolean reductions", |x| {
        let (most, few) = (x[0].gt(-0.5), x[0].gt(0.8));
        rows([most.sum_axis(0), most.all_axis(0).into(), most.argmax_axis(0), few.any_axis(0).into()])
    }),
    ("cumsum", |x| x[0].cumsum()),
    ("cumsum_axis", |x| x[0].cumsum_axis(2) + x[0].cumsum_axis(0)),
    ("cumprod", |x| x[0].cumprod()),
    ("cumprod_axis", |x| x[0].cumprod_axis(1)),
    ("cummin", |x| x[0].cummin()),
    ("cummax_axis", |x| x[0].cummax_axis(1)),
    ("integer cumulatives", |x| rows([Int::cumsum, Int::cumprod, Int::cummax].map(|f| f(whole(x[0]) + 3)))),
];

const REARRANGEMENTS: &[Case] = &[
    ("flatten", |x| x[0].t().flatten()),
    ("permuted_axes", |x| x[0].permuted_axes([2, 0, 1])),
    ("swapped_axes", |x| x[0].swapped_axes(0, 1)),
    ("insert_axis", |x| x[0].insert_axis(1).insert_axis(3)),
    ("remove_axis", |x| x[0].slice_axis(1, 2..=2).remove_axis(1)),
    ("slice_axis", |x| x[0].slice_axis(1, -2..).slice_axis(2, Slice::from(1..).step_by(2))),
    ("slice_axis backwards", |x| x[0].slice_axis(0, Slice::from(1..6).step_by(-3))),
    ("flip", |x| x[0].flip([0, 2])),
    ("concat_axis", |x| Real::concat_axis(1, [x[0], x[1], x[0]])),
    ("stack_axis", |x| Real::stack_axis(2, [x[0], x[1]])),
    ("pad", |x| x[0].pad(1, 2, 1, x[1])),
    ("pad_interior", |x| x[0].pad_interior(0, 2, x[1])),
    ("iota", |x| x[0] * Int::iota(7) + Real::ones(7)),
    ("linspace", |x| Real::linspace(x[0], x[1], 5)),
    ("sorted", |x| x[0].sorted()),
    ("sorted_axis", |x| x[0].sorted_axis(1, Descending)),
    ("argsort", |x| x[0].argsort().into()),
    ("argsort_axis", |x| whole(x[0]).argsort_axis(1, Descending).into()),
    ("boolean sort", |x| x[0].gt(0.0).sorted().into()),
];

const INDEXING: &[Case] = &[
    ("index_axis", |x| x[0].index_axis(1, x[0][0].column(0).argmax())),
    ("index_axis of many", |x| x[0].index_axis(1, &array![[2, 0], [2, 1]])),
    ("take_along_axis", |x| x[0].take_along_axis(1, x[0].argmax_axis(KeepDims(1)))),
    ("take_along_axis broadcast", |x| x[0].take_along_axis(1, &array![[3, 3, 0]])),
    ("dynamic_slice", |x| x[0].dynamic_slice(2, x[0][0].column(0).argmin(), 2)),
    ("dynamic_update_slice", |x| x[0].dynamic_update_slice(1, x[0].column(0).argmax(), x[1])),
    ("scatter_set", |x| x[0].scatter_set(IDS, x[1])),
    ("scatter_add", |x| x[0].scatter_add(IDS, x[1])),
    ("scatter_mul", |x| x[0].scatter_mul(IDS, x[1])),
    ("scatter_min", |x| x[0].scatter_min(IDS, x[1])),
    ("scatter_max", |x| x[0].scatter_max([Int::from(IDS), Int::from(IDS) % 2], x[1])),
    ("scatter_mul of a row", |x| x[0].scatter_mul(x[0].column(0).argmax(), x[1])),
    ("sparse scatter_set", |x| x[0].scatter_set(Int::from([9, 9]), x[1])),
    ("sparse scatter_mul", |x| x[0].scatter_mul([Int::from(&array![[5, 1], [5, 5]]), Int::full([2, 1], 2)], x[1])),
    ("sparse scatter_min", |x| x[0].scatter_min(Int::from([8, 1, 8]), x[1])),
    ("sparse scatter_max", |x| x[0].scatter_max(x[0].column(0).argmin(), x[1])),
    ("integer scatters", |x| {
        let (n, row) = (whole(x[0]), whole(x[1]));
        rows([n.scatter_add(1, row), n.scatter_mul(1, row), n.scatter_min(1, row), n.scatter_max(1, row)])
    }),
    ("segment_sum", |x| x[0].segment_sum(IDS, 5)),
    ("segment_mean", |x| x[0].segment_mean(Int::from(IDS) / 2, 2)),
    ("segment_min", |x| x[0].segment_min(Int::from(IDS) / 2, 2)),
    ("segment_max", |x| x[0].segment_max(Int::from(IDS) / 2, 2)),
    ("segment_log_sum_exp", |x| x[0].segment_log_sum_exp(Int::from(IDS) / 2, 2)),
];

const PRODUCTS: &[Case] = &[
    ("matmul of matrices", |x| x[0].matmul(x[1])),
    ("matmul of a stack and a matrix", |x| x[0].matmul(x[1])),
    ("matmul of a stack and a vector", |x| x[0].matmul(x[1])),
    ("matmul of a matrix and a stack", |x| x[0].matmul(x[1])),
    ("matmul of a vector and a stack", |x| x[0].matmul(x[1])),
    ("matmul of stacks", |x| x[0].matmul(x[1])),
    ("matmul of large stacks", |x| x[0].matmul(x[1])),
    ("window_sum", |x| x[0].window_sum(3, Sliding::new())),
    ("window_sum long", |x| x[0].window_sum(18, Sliding::new().stride(4).dilation(2).padding(3, 1))),
    ("window_product", |x| x[0].window_product(3, Sliding::new().full())),
    ("window_min", |x| x[0].window_min([2, 3], Sliding::new().stride([2, 1]).dilation([1, 2]).padding([0, 1], [1, 0]))),
    ("window_max", |x| x[0].window_max([4, 5], Sliding::new().stride(2).same())),
    ("window_mean", |x| x[0].window_mean(4, Sliding::new().same())),
    ("integer windows", |x| {
        rows([Int::window_sum, Int::window_product, Int::window_max].map(|f| f(whole(x[0]), 2, Sliding::new())))
    }),
    ("convolve", |x| x[0].convolve(x[1], Sliding::new())),
    ("convolve full", |x| x[0].convolve(x[1], Sliding::new().full())),
    ("convolve same", |x| x[0].convolve(x[1], Sliding::new().same())),
    ("convolve in two dimensions", |x| x[0].convolve(x[1], Sliding::new().same())),
    ("convolve in blocks", |x| x[0].convolve(x[1], Sliding::new().same())),
    ("window_max in blocks", |x| x[0].window_max([3, 2, 3], Sliding::new().dilation([1, 2, 2]))),
    ("conv", |x| x[0].conv(x[1], Sliding::new().stride([2, 1]).dilation([1, 2]).padding([1, 0], [0, 1]))),
    ("conv of many channels", |x| x[0].conv(x[1], Sliding::new().stride(2).same())),
    ("conv in three dimensions", |x| x[0].conv(x[1], Sliding::new())),
];

const FIXTURE: &str = include_str!("../../../tests/fixtures/operations.txt");

/// The inputs of a case, and NumPy's result.
fn reference(name: &str) -> (Vec<Tensor>, Tensor) {
    let mut lines = FIXTURE.lines().map(|line| line.split('|').collect::<Vec<_>>());
    let fields = lines.find(|fields| fields[0] == name).expect("each case has a line");
    let shape = |text: &str| serde_json::from_str::<Vec<usize>>(text).unwrap();
    let input = |(j, shape): (u32, Vec<usize>)| {
        Tensor::of(&shape, (0..shape.iter().product()).map(|k: usize| (1.7 * k as f64 + f64::from(j) + 0.3).sin()))
    };
    let elements = fields[3].split(' ').map(|x| x.parse::<f64>().unwrap());
    ((0..).zip(fields[1].split(' ').map(shape)).map(input).collect(), Tensor::of(&shape(fields[2]), elements))
}

fn check(cases: &[Case]) {
    for &(name, operation) in cases {
        println!("{name}");
        let (args, expected) = reference(name);
        let apply = |args: &[Node]| operation(&args.iter().map(|&arg| Real(arg)).collect::<Vec<_>>()).0;
        let weighted = |y: Node| vec![(y * Node::data(reals(&y.shape(), 42))).sum()];
        conforms(&args, |args| vec![apply(args)], &[expected]);
        assert_gradient(&traced(&args, |args| weighted(apply(args))), &args);
        if xla::is_at_hand() {
            continue;
        }

        // Each iteration has inputs of its own, which the optimiser may stack.
        let looped = traced(&args, |args| {
            let step = |index: Node, _: &[Node]| {
                let scale = Node::data(vector(&[1.0, -0.9, 0.8, -0.7, 0.6])).gather(&[index]);
                Step::next(vec![], vec![apply(&args.iter().map(|&arg| arg * scale).collect::<Vec<_>>())])
            };
            weighted(repeat(5i64.into(), 5, &[], step).stacks[0])
        });
        let plain = interpret(&value_and_gradient(&looped, Options::default()).unwrap(), args.clone()).unwrap();
        let fast = Compiled::new(&log_density_with_gradient(&looped).unwrap()).unwrap().call(&args).unwrap();
        assert_eq!(difference(&fast, &plain, PROGRAM, 1.0), None, "in a loop");
    }
}

#[test]
fn elementwise() {
    check(ELEMENTWISE);
}

#[test]
fn reductions() {
    check(REDUCTIONS);
}

#[test]
fn rearrangements() {
    check(REARRANGEMENTS);
}

#[test]
fn indexing() {
    check(INDEXING);
}

#[test]
fn products_and_windows() {
    check(PRODUCTS);
}

#[test]
fn every_reference_value_has_a_case() {
    assert_eq!([ELEMENTWISE, REDUCTIONS, REARRANGEMENTS, INDEXING, PRODUCTS].concat().len(), FIXTURE.lines().count());
}
