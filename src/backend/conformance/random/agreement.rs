//! Runs one function in every way, and compares each with the interpreter.

use genjit_kernels::Kernels;

use super::super::{reals, traced, xla};
use super::rounding::{Reference, Verdict};
use crate::autodiff::{jvp, value_and_gradient};
use crate::backend::stablehlo::Precision;
use crate::backend::Compiled;
use crate::ir::{interpret, Dtype, Function, Node, Options, Tensor};
use crate::optimize::{derivative, log_density_with_gradient, optimize};
use crate::{Error, Result};

/// The ways that cost most and find least. A random program gets one of them.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Extra {
    UnoptimisedGradient,
    OptimisedValues,
    OptimisedForward,
}

pub(super) const EXTRAS: [Extra; 3] = [Extra::UnoptimisedGradient, Extra::OptimisedValues, Extra::OptimisedForward];

/// The first result of `function` is a scalar. Gives the worst verdict of any way, or the first fault.
pub(super) fn verdict(function: &Function, args: &[Tensor], kernels: Kernels, extra: Extra) -> Result<Verdict, String> {
    let broken = |error: Error| error.to_string();
    let gradient = value_and_gradient(function, Options::default()).map_err(broken)?;
    function.verify("tracing").and(gradient.verify("differentiating")).map_err(broken)?;
    let (mut reference, values) = (Reference::new(&gradient, args), function.body.results.len());
    let mut judge = |way: &str, found| reference.judge(&found, values).map_err(|fault| format!("{way}: {fault}"));

    // This is what a sampler calls.
    let fast = log_density_with_gradient(function);
    if xla::is_at_hand() {
        return on_xla(fast, args).map_or(Ok(Verdict::AgreedOnFailure), |found| judge("on XLA", Ok(found)));
    }
    // A second run meets a used workspace.
    let native = |function: &Function| {
        let compiled = Compiled::with_kernels(function, kernels)?;
        let first = compiled.call(args);
        assert_eq!(first, compiled.call(args), "a second run differs");
        first
    };
    let plain = judge("native", native(if extra == Extra::UnoptimisedGradient { &gradient } else { function }))?;
    if plain == Verdict::AgreedOnAnotherFailure {
        return Err("native: another check fails first".to_owned());
    }
    let optimized = judge("optimised and native", fast.clone().and_then(|fast| native(&fast))).or_else(|fault| {
        judge("optimised and interpreted", fast.and_then(|fast| interpret(&fast, args.to_vec()))).and(Err(fault))
    });
    let mut worst = plain.max(optimized?);
    if extra == Extra::OptimisedValues {
        let found = optimize(function).and_then(|fast| interpret(&fast, args.to_vec()));
        worst = worst.max(judge("optimised values", found)?);
    }
    match &reference.exact {
        Ok(exact) if exact.iter().flat_map(Tensor::to_f64s).all(f64::is_finite) => {
            let forward = forward(function, &gradient, args, &exact[values..], extra == Extra::OptimisedForward);
            Ok(worst.max(forward.map_err(|fault| format!("forward mode: {fault}"))?))
        }
        _ => Ok(worst),
    }
}

/// The results, unless a check fails, as it then must in the interpreter.
fn on_xla(fast: Result<Function>, args: &[Tensor]) -> Option<Vec<Tensor>> {
    let fast = fast.ok()?;
    xla::run(&fast, args, Precision::F64).inspect_err(|_| xla::assert_agrees(&fast, args, 0.0, 0.0)).ok()
}

/// The tangent along a random direction is the product of that direction with the `slopes` that `gradient` gives.
fn forward(
    function: &Function,
    gradient: &Function,
    args: &[Tensor],
    slopes: &[Tensor],
    is_optimised: bool,
) -> Result<Verdict, String> {
    let (active, values): (Vec<bool>, _) =
        (args.iter().map(|arg| arg.ty().dtype == Dtype::F64).collect(), function.body.results.len());
    let directions: Vec<Tensor> = slopes.iter().zip(70..).map(|(slope, seed)| reals(slope.shape(), seed)).collect();
    let differentiate = |function: &Function, options| jvp(function, &active, options);
    let tangent = match is_optimised {
        true => derivative(function, differentiate).and_then(|tangent| optimize(&tangent)),
        false => differentiate(function, Options::default()),
    };
    let tangent = tangent.and_then(|it| it.verify("forward mode").map(|()| it)).map_err(|error| error.to_string())?;
    let all = [args, &directions].concat();
    let found = interpret(&tangent, all.clone()).map_err(|error| error.to_string())?[values].get(0).to_f64();

    let terms = slopes.iter().flat_map(Tensor::to_f64s).zip(directions.iter().flat_map(Tensor::to_f64s));
    let (expected, size) = terms.fold((0.0, 0.0), |(sum, size), (g, d)| (sum + g * d, size + (g * d).abs()));
    if (found - expected).abs() <= 64.0 * f64::EPSILON * size {
        return Ok(Verdict::Agreed);
    }
    // Both sides are rounded, so it is their difference whose rounding is measured.
    let difference = traced(&all, |all| {
        let (args, directions) = all.split_at(args.len());
        let terms = gradient.inline(args).into_iter().skip(values).zip(directions).map(|(g, &d)| (g * d).sum());
        vec![terms.fold(tangent.inline(all)[values], |rest: Node, term| rest - term) / size.max(1.0)]
    });
    let verdict = Reference::new(&difference, &all).judge(&Ok(vec![Tensor::scalar(0.0)]), 1);
    verdict.map_err(|fault| format!("the tangent is {found:e}, not {expected:e}; of their difference, {fault}"))
}
