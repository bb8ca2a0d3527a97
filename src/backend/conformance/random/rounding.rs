//! Measures how far rounding may move each result of a function, by running it again with errors of the size of rounding.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::ir::{evaluate, interpret, Binary, Block, Combine, Dtype, Function, Inst, Op, Tensor, Unary};
use crate::{Error, Result};

/// How many times the measured spread is allowed. Random errors add up as √n, and real ones can add up as n: that is 70
/// times more for the longest sum here. The rest is for kernels that err by a few ulp, and for the luck of the runs.
const MARGIN: f64 = 1024.0;
/// Runs are added only while a difference is unexplained.
const MAX_RUNS: u64 = 12;
/// A difference beyond this, relative to the larger of the result and 1, is no agreement even if rounding explains it.
const CLOSE: f64 = 1e-8;
/// Rewrites may change where a number overflows or underflows, so they promise nothing beyond this range.
const MODERATE: std::ops::Range<f64> = 1e-150..1e150;

/// From best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Verdict {
    Agreed,
    /// On a value that is not finite, whose gradient means nothing.
    AgreedOnNonFinite,
    AgreedOnFailure,
    /// Several checks fail, and the optimiser has changed which comes first.
    AgreedOnAnotherFailure,
    SkippedAsIllConditioned,
    SkippedAsOutOfRange,
}

/// What the interpreter gives, and how much of that is rounding.
pub(super) struct Reference<'a> {
    function: &'a Function,
    args: &'a [Tensor],
    pub exact: Result<Vec<Tensor>>,
    /// For each element of each result, the most that a run has moved it.
    spreads: Vec<Vec<f64>>,
    runs: u64,
}

impl<'a> Reference<'a> {
    pub(super) fn new(function: &'a Function, args: &'a [Tensor]) -> Reference<'a> {
        let exact = interpret(function, args.to_vec());
        let last_digits = |result: &Tensor| result.to_f64s().iter().map(|x| x.abs() * f64::EPSILON).collect();
        Reference { function, args, spreads: exact.iter().flatten().map(last_digits).collect(), exact, runs: 0 }
    }

    fn run(&self, noise: Option<StdRng>) -> (Vec<Tensor>, Run) {
        let mut run = Run { noise, failures: vec![], is_extreme: false };
        (run.function(self.function, self.args.to_vec()), run)
    }

    /// Judges the first few results. Those from `derivatives` on count only where they and the first one are finite.
    pub(super) fn judge(&mut self, found: &Result<Vec<Tensor>>, derivatives: usize) -> Result<Verdict, String> {
        let verdict = match (found, self.exact.clone()) {
            (Ok(found), Ok(exact)) => self.compare(found, &exact, derivatives),
            (Err(found), Err(exact)) if *found == exact => Ok(Verdict::AgreedOnFailure),
            (Err(found), Err(_)) if self.run(None).1.failures.contains(found) => Ok(Verdict::AgreedOnAnotherFailure),
            (found, exact) => {
                let outcome = |it: &Result<_>| it.as_ref().map_or_else(Error::to_string, |_| "success".to_owned());
                Err(format!("{}, not {}", outcome(found), outcome(&exact)))
            }
        };
        verdict.or_else(|fault| self.run(None).1.is_extreme.then_some(Verdict::SkippedAsOutOfRange).ok_or(fault))
    }

    fn compare(&mut self, found: &[Tensor], exact: &[Tensor], derivatives: usize) -> Result<Verdict, String> {
        let is_finite = exact[0].get(0).to_f64().is_finite();
        let mut verdict = if is_finite { Verdict::Agreed } else { Verdict::AgreedOnNonFinite };
        for (k, (found, exact)) in found.iter().zip(exact).enumerate().filter(|&(k, _)| is_finite || k < derivatives) {
            if found.ty() != exact.ty() {
                return Err(format!("result {k} has type {}, not {}", found.ty(), exact.ty()));
            }
            for (at, (x, y)) in found.to_f64s().into_iter().zip(exact.to_f64s()).enumerate() {
                if !y.is_finite() && (k >= derivatives || !x.is_finite()) {
                    continue;
                }
                let gap = if x.is_finite() && y.is_finite() { (x - y).abs() } else { f64::INFINITY };
                while gap > MARGIN * self.spreads[k][at] || (self.runs == 0 && !y.is_finite()) {
                    if self.runs == MAX_RUNS {
                        let spread = self.spreads[k][at];
                        return Err(format!(
                            "result {k} has {x:e} at {at}, not {y:e}; rounding moves it by {spread:e}"
                        ));
                    }
                    self.measure();
                }
                if gap.is_infinite() || gap > CLOSE * y.abs().max(1.0) {
                    verdict = Verdict::SkippedAsIllConditioned;
                }
            }
        }
        Ok(verdict)
    }

    fn measure(&mut self) {
        let (moved, _) = self.run(Some(StdRng::seed_from_u64(self.runs)));
        for ((spreads, exact), moved) in self.spreads.iter_mut().zip(self.exact.iter().flatten()).zip(moved) {
            for ((spread, x), y) in spreads.iter_mut().zip(moved.to_f64s()).zip(exact.to_f64s()) {
                match (x.is_finite(), y.is_finite()) {
                    (true, true) => *spread = spread.max((x - y).abs()),
                    (false, false) if self.runs == 0 => *spread = 0.0,
                    (false, false) => {}
                    _ => *spread = f64::INFINITY,
                }
            }
        }
        self.runs += 1;
    }
}

/// An interpreter that adds noise, and goes on past a check that fails.
struct Run {
    noise: Option<StdRng>,
    failures: Vec<Error>,
    /// Whether a number has left the [`MODERATE`] range.
    is_extreme: bool,
}

impl Run {
    fn function(&mut self, function: &Function, args: Vec<Tensor>) -> Vec<Tensor> {
        self.block(function, &mut vec![Tensor::scalar(0.0); function.value_count()], &function.body, args)
    }

    fn block(&mut self, function: &Function, values: &mut [Tensor], block: &Block, args: Vec<Tensor>) -> Vec<Tensor> {
        block.params.iter().zip(args).for_each(|(param, arg)| values[param.index()] = arg);
        for inst in function.insts(block) {
            let args: Vec<Tensor> = inst.args.iter().map(|arg| values[arg.index()].clone()).collect();
            let results = match &inst.op {
                Op::Check(check) => {
                    self.failures.extend(check.run(&args).err());
                    continue;
                }
                Op::If => self.block(function, values, &inst.regions[usize::from(args[0].words()[0] == 0)], vec![]),
                Op::Call(callee) => self.function(callee, args),
                Op::Loop { limit } => self.repeat(function, values, inst, *limit, args),
                _ => vec![self.operation(function, inst, args)],
            };
            inst.results.iter().zip(results).for_each(|(result, tensor)| values[result.index()] = tensor);
        }
        block.results.iter().map(|result| values[result.index()].clone()).collect()
    }

    fn repeat(
        &mut self,
        function: &Function,
        values: &mut [Tensor],
        inst: &Inst,
        limit: usize,
        mut carried: Vec<Tensor>,
    ) -> Vec<Tensor> {
        let mut stacks: Vec<Tensor> =
            function.types(&inst.results[carried.len()..]).iter().map(Tensor::zeros).collect();
        let count = std::mem::replace(&mut carried[0], Tensor::scalar(0i64)).get(0).to_i64();
        for trip in 0..count.clamp(0, limit as i64) {
            carried = self.block(function, values, &inst.regions[0], carried);
            for (stack, row) in stacks.iter_mut().zip(carried.split_off(inst.args.len())) {
                stack.words_mut()[trip as usize * row.ty().len()..][..row.ty().len()].copy_from_slice(row.words());
            }
            if std::mem::replace(&mut carried[0], Tensor::scalar(trip + 1)).words()[0] == 0 {
                break;
            }
        }
        [carried, stacks].concat()
    }

    fn operation(&mut self, function: &Function, inst: &Inst, args: Vec<Tensor>) -> Tensor {
        use {Binary::*, Unary::*};
        let (op, ty) = (&inst.op, function.ty(inst.results[0]));
        let result = evaluate(op, args.clone(), ty);
        if ty.dtype != Dtype::F64 {
            return result;
        }
        let is_extreme = |x: &f64| x.is_finite() && *x != 0.0 && !MODERATE.contains(&x.abs());
        self.is_extreme |= result.to_f64s().iter().any(is_extreme)
            || (*op == Op::Unary(Exp)
                && args[0].to_f64s().iter().any(|x| x.is_finite() && x.abs() > MODERATE.end.ln()));
        // A sum may be taken in any order, so its error goes with the sizes of its terms.
        let sizes =
            || args.iter().map(|arg| if arg.ty().dtype == Dtype::F64 { mapped(arg, f64::abs) } else { arg.clone() });
        let scales = match op {
            Op::Binary(Add | Sub) => evaluate(&Op::Binary(Add), sizes().collect(), ty),
            Op::Reduce(Add, _) | Op::Dot | Op::Scatter(Combine::Add) | Op::UpdateSlice(_, Combine::Add) => {
                evaluate(op, sizes().collect(), ty)
            }
            // A sum of logarithms may be the logarithm of a product.
            Op::Unary(Ln) => mapped(&result, |x| x.abs() + 1.0),
            Op::Unary(Neg | Abs | Floor | Trunc) | Op::Binary(Min | Max) => return result,
            Op::Unary(_) | Op::Binary(_) | Op::Scatter(Combine::Mul) => result.clone(),
            // These are backward stable.
            Op::Cholesky | Op::Solve { .. } | Op::Lu | Op::Eigen => {
                return evaluate(op, args.iter().map(|arg| self.shaken(arg, arg)).collect(), ty)
            }
            _ => return result,
        };
        self.shaken(&result, &scales)
    }

    /// Moves each element by up to an ulp of its scale.
    fn shaken(&mut self, exact: &Tensor, scales: &Tensor) -> Tensor {
        let Some(noise) = &mut self.noise else { return exact.clone() };
        let shake = |(x, scale): (f64, f64)| match scale.is_finite() {
            true => x + scale * f64::EPSILON * noise.random_range(-1.0..1.0),
            false => x,
        };
        Tensor::of(exact.shape(), exact.to_f64s().into_iter().zip(scales.to_f64s()).map(shake))
    }
}

fn mapped(tensor: &Tensor, map: impl Fn(f64) -> f64) -> Tensor {
    Tensor::of(tensor.shape(), tensor.to_f64s().into_iter().map(map))
}
