//! Many traces from one call of compiled code.

use rand::Rng;

use super::layout::Layout;
use super::method::Method;
use super::{CompiledModel, Trace};
use crate::ir::trace::{self, MAX_ELEMENTS};
use crate::ir::{repeat, Dtype, Function, Options, Step, Tensor, Type};
use crate::model::Constraints;
use crate::{Choices, Error, ErrorKind, Result};

/// Buffers have fixed sizes, so one call fills about this many words with traces, and a new count compiles nothing.
const WORDS_PER_CALL: usize = 1 << 13;

fn capacity(layout: &Layout) -> usize {
    (WORDS_PER_CALL / layout.words()).max(1)
}

/// `(count, keys, operands…) -> stacks`: the method's results for each of the first `count` keys.
fn batched(method: Method, layout: &Layout) -> Result<Function> {
    let (single, capacity) = (method.function(layout)?, capacity(layout));
    let mut params = vec![Type::scalar(Dtype::I64), Type::new(Dtype::I64, &[capacity])];
    params.extend(single.types(&single.body.params[1..]));
    trace::function(&single.name, &params, Options::default(), |args| {
        let body =
            |index, _: &[_]| Step::next(vec![], single.inline(&[&[args[1].gather(&[index])], &args[2..]].concat()));
        repeat(args[0], capacity, &[], body).stacks
    })
}

impl CompiledModel {
    /// What `count` calls of [`simulate`](Self::simulate) give, up to rounding, with the loop in compiled code.
    ///
    /// # Errors
    ///
    /// If one of those calls would fail, or the traces would take more than 8 GiB.
    pub fn simulate_many(&self, count: usize, rng: &mut (impl Rng + ?Sized)) -> Result<Vec<Trace>> {
        let weighted = self.run_many(Method::Simulate, count, &[], &mut || rng.next_u64())?;
        Ok(weighted.into_iter().map(|(trace, _)| trace).collect())
    }

    /// What `count` calls of [`generate`](Self::generate) give, up to rounding, with the loop in compiled code.
    ///
    /// # Errors
    ///
    /// If one of those calls would fail, or the traces would take more than 8 GiB.
    pub fn generate_many(
        &self,
        choices: &Choices,
        count: usize,
        rng: &mut (impl Rng + ?Sized),
    ) -> Result<Vec<(Trace, f64)>> {
        let given = Constraints::new(&self.layout.program, choices)?;
        let weighted = self.run_many(Method::Generate, count, &self.operands(&given), &mut || rng.next_u64())?;
        weighted.iter().try_for_each(|(trace, _)| self.check_reached(&given, trace))?;
        Ok(weighted)
    }

    fn run_many(
        &self,
        method: Method,
        count: usize,
        operands: &[Tensor],
        key: &mut dyn FnMut() -> u64,
    ) -> Result<Vec<(Trace, f64)>> {
        let (layout, capacity) = (&self.layout, capacity(&self.layout));
        let most = MAX_ELEMENTS / layout.words();
        if count > most {
            let message = format!("{count} traces pass the limit of 8 GiB; ask for at most {most} at a time");
            return Err(Error::new(ErrorKind::Limit, message));
        }
        let kernel = self.batch_kernels[usize::from(method == Method::Generate)]
            .get(layout.program.switched_off, || batched(method, layout))?;
        let (mut weighted, mut keys) = (Vec::with_capacity(count), vec![0; capacity]);
        kernel.with_workspace(|workspace| {
            while weighted.len() < count {
                let rows = capacity.min(count - weighted.len());
                keys[..rows].fill_with(&mut *key);
                let own: [&[u64]; 2] = [&[rows as u64], &keys];
                workspace.run(&own.into_iter().chain(operands.iter().map(Tensor::words)).collect::<Vec<_>>())?;
                weighted.extend((0..rows).map(|row| {
                    let part = |k: usize| {
                        let len = layout.span(k).len();
                        &workspace.result(k)[row * len..][..len]
                    };
                    (Trace::of(layout, part), f64::from_bits(workspace.result(layout.arrays.len())[row]))
                }));
            }
            Ok(weighted)
        })
    }
}
