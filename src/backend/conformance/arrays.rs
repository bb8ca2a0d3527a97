//! Views, reductions, products, gathers and scatters against `ndarray`, and kernels of every awkward length.

use ndarray::{s, Array, ArrayD, Axis, Dimension, Ix1, Ix2};

use super::*;
use crate::ir::{Binary, Combine, Compare, Law, Unary, Window};

fn array(tensor: &Tensor) -> ArrayD<f64> {
    ArrayD::from_shape_vec(tensor.shape(), tensor.to_f64s()).unwrap()
}

fn tensor<D: Dimension>(array: Array<f64, D>) -> Tensor {
    Tensor::of(array.shape(), array.iter().copied())
}

#[test]
fn kernels_of_several_phases_at_every_length() {
    for n in LENGTHS {
        let args = [reals(&[n], 1), reals(&[n], 2), Tensor::scalar(0.3)];
        let (x, y) = (array(&args[0]), array(&args[1]));
        let z = &x * 0.3 - &y;
        let (softplus, sigmoid) = (z.mapv(|z| z.exp().ln_1p()), z.mapv(|z| 1.0 / (1.0 + (-z).exp())));
        let last = (&softplus + 1.0).ln() * &z + &sigmoid;
        let peak = last.fold(f64::NEG_INFINITY, |peak, &x| peak.max(x));
        let scalars =
            [Tensor::scalar(softplus.sum()), Tensor::scalar(peak), Tensor::scalar(z.iter().all(|&z| z < 1.2))];
        let body = |args: &[Node]| {
            let z = args[0] * args[2] - args[1];
            let (softplus, sigmoid) = (z.unary(Unary::Softplus), z.unary(Unary::Sigmoid));
            let last = (softplus + 1.0).unary(Unary::Ln) * z + sigmoid;
            vec![
                softplus.sum(),
                last.reduce_all(Binary::Max),
                z.compare(Compare::Lt, 1.2).reduce_all(Binary::And),
                last,
                sigmoid,
            ]
        };
        conforms(&args, body, &[&scalars[..], &[tensor(last), tensor(sigmoid)]].concat());
    }
}

#[test]
fn broadcasts_and_reductions_along_each_axis() {
    for shape in [[3, 1, 5], [2, 40, 3], [4, 3, 300], [2, 0, 3], [1, 1, 1]] {
        let args = [reals(&shape, 1), reals(&[shape[0], 1, shape[2]], 2), reals(&[1, shape[1], 1], 3)];
        let all = (array(&args[0]) * array(&args[1]) + array(&args[2])).exp();
        let mut expected: Vec<Tensor> = (0..3).map(|axis| tensor(all.sum_axis(Axis(axis)))).collect();
        expected.push(tensor(all.sum_axis(Axis(2)).sum_axis(Axis(0))));
        expected.push(tensor(all.fold_axis(Axis(1), f64::INFINITY, |least, &x| least.min(x))));
        let body = |args: &[Node]| {
            let all = (args[0] * args[1] + args[2]).unary(Unary::Exp);
            let sums = [&[0][..], &[1], &[2], &[0, 2]].map(|axes| all.reduce(Binary::Add, axes));
            [&sums[..], &[all.reduce(Binary::Min, &[1])]].concat()
        };
        conforms(&args, body, &expected);
    }
}

#[test]
fn views_and_joins() {
    let args = [reals(&[4, 6], 1), reals(&[4, 2], 2)];
    let (x, y) =
        (array(&args[0]).into_dimensionality::<Ix2>().unwrap(), array(&args[1]).into_dimensionality::<Ix2>().unwrap());
    let (mut set, mut added) = (x.clone(), x.clone());
    set.slice_mut(s![.., 1..6;3]).assign(&y);
    added.slice_mut(s![.., 2..4;-1]).scaled_add(1.0, &y);
    let expected = [
        tensor(x.t().to_owned()),
        tensor(x.t().to_shape([3, 8]).unwrap().to_owned()),
        tensor(x.slice(s![..;-1, 1..6;2]).to_shape([2, 2, 3]).unwrap().to_owned()),
        tensor(ndarray::concatenate![Axis(1), y, x, y]),
        tensor(set),
        tensor(added),
        Tensor::scalar(x[[2, 5]]),
    ];
    let body = |args: &[Node]| {
        let (x, y) = (args[0], args[1]);
        let columns = |start, step, len| Window { axis: 1, start, step, len };
        vec![
            x.transpose(&[1, 0]),
            x.transpose(&[1, 0]).reshape(&[3, 8]),
            x.slice(Window::reversed(0, 4)).slice(columns(1, 2, 3)).reshape(&[2, 2, 3]),
            Node::concat(&[y, x, x.slice(columns(0, 1, 0)), y], 1),
            x.update_slice(columns(1, 3, 2), Combine::Set, y),
            x.update_slice(columns(3, -1, 2), Combine::Add, y),
            x.slice(Window::range(0, 2..3)).slice(columns(5, 1, 1)).reshape(&[]),
        ]
    };
    conforms(&args, body, &expected);
}

#[test]
fn matrix_products() {
    for (m, k, n) in [(1, 1, 1), (3, 5, 2), (300, 7, 70), (6, 775, 3), (30, 300, 1), (0, 3, 2), (2, 0, 3)] {
        let args = [reals(&[m, k], 1), reals(&[k, n], 2), reals(&[k], 3)];
        let [a, b] = [0, 1].map(|arg| array(&args[arg]).into_dimensionality::<Ix2>().unwrap());
        let v = array(&args[2]).into_dimensionality::<Ix1>().unwrap();
        let expected = [tensor(a.dot(&b)), tensor(v.dot(&b)), tensor(a.dot(&v).exp().dot(&a)), tensor(b.t().dot(&v))];
        let body = |args: &[Node]| {
            let (a, b, v) = (args[0], args[1], args[2]);
            vec![a.dot(b), v.dot(b), a.dot(v).unary(Unary::Exp).dot(a), b.transpose(&[1, 0]).dot(v)]
        };
        conforms(&args, body, &expected);
    }
}

#[test]
fn gathers_and_scatters_clamp_and_keep_their_order() {
    for n in [0, 1, 9, 300] {
        let args = [reals(&[5, 3], 1), integers(&[n], -2..7, 2), integers(&[n], 0..3, 3), reals(&[n, 3], 4)];
        let (x, updates) = (array(&args[0]), array(&args[3]));
        let [rows, columns] =
            [1, 2].map(|arg| args[arg].elements().map(|i| i.to_i64().clamp(0, 4) as usize).collect::<Vec<_>>());
        let (mut set, mut added) = (x.clone(), x.clone());
        for (k, &row) in rows.iter().enumerate() {
            set.index_axis_mut(Axis(0), row).assign(&updates.index_axis(Axis(0), k));
            added[[row, columns[k]]] += x[[row, columns[k]]].exp();
        }
        let body = |args: &[Node]| {
            let (x, picked) = (args[0], args[0].gather(&args[1..3]).unary(Unary::Exp));
            vec![
                x.gather(&[args[1]]),
                x.scatter(&[args[1]], Combine::Set, args[3]),
                x.scatter(&args[1..3], Combine::Add, picked),
            ]
        };
        conforms(&args, body, &[tensor(x.select(Axis(0), &rows)), tensor(set), tensor(added)]);
    }
}

#[test]
fn an_update_leaves_earlier_readers_their_values() {
    let body = |args: &[Node]| {
        let x = args[0] * 2.0;
        let reversed = x.slice(Window::reversed(0, 3));
        let updated = x.update_slice(Window::range(0, 0..3), Combine::Add, reversed).scatter(
            &[args[1]],
            Combine::Set,
            0.0.into(),
        );
        vec![updated, reversed, updated.scatter(&[args[1]], Combine::Add, x.sum())]
    };
    let expected = [vector(&[10.0, 0.0, 10.0]), vector(&[8.0, 4.0, 2.0]), vector(&[10.0, 14.0, 10.0])];
    conforms(&[vector(&[1.0, 2.0, 4.0]), Tensor::scalar(1i64)], body, &expected);
}

#[test]
fn draws_are_the_same_everywhere() {
    let args = [Tensor::scalar(7i64), Tensor::scalar(3i64), Tensor::scalar(0.4)];
    let function = traced(&args, |args| {
        let laws = [
            (Law::Uniform, vec![]),
            (Law::Normal, vec![]),
            (Law::LnGamma, vec![args[2]]),
            (Law::Poisson, vec![args[2] * 50.0]),
            (Law::Binomial, vec![args[0], args[2]]),
        ];
        laws.iter()
            .flat_map(|(law, parameters)| {
                [&[][..], &[2, 3]].map(|shape| Node::draw(*law, args[0], args[1], parameters, shape))
            })
            .collect()
    });
    let draws = agrees(&function, &args);
    assert!(draws[1].to_f64s().windows(2).all(|pair| pair[0] != pair[1] && (0.0..1.0).contains(&pair[0])));
}
