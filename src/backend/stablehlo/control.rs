//! Writes loops and branches.

use super::printer::{Frame, Printer, Val};
use crate::ir::{Compare, Dtype, Inst, Type};

impl Printer<'_> {
    /// A `while` that carries the index, the state and whether to go on. XLA finds the number of trips only where the
    /// condition is just that the index is below a constant, so nothing else is tested without need.
    pub(super) fn run_loop(&mut self, frame: &mut Frame, inst: &Inst, limit: usize, args: &[Val]) -> Vec<Val> {
        let (body, limit) = (&inst.regions[0], i64::try_from(limit).unwrap_or(i64::MAX));
        let can_exit = frame.constant(body.results[0]) != Some(true.into());
        let known_count = frame.constant(inst.args[0]).map(|count| count.to_i64().min(limit));
        let count = known_count.ok_or_else(|| {
            let limit = self.constant(limit, &[]);
            self.op("minimum", &[&args[0], &limit], "", &limit.ty)
        });
        let mut start = [&[self.constant(0i64, &[])], &args[1..]].concat();
        start.extend(can_exit.then(|| self.constant(true, &[])));
        let types: Vec<Type> = start.iter().map(|val| val.ty.clone()).collect();

        let condition = self.region(&types, |printer, carried| {
            let count = count.map_or_else(|computed| computed, |known| printer.constant(known, &[]));
            let is_below = printer.compare(Compare::Lt, &carried[0], &count);
            vec![match carried.get(args.len()) {
                Some(again) => printer.op("and", &[&is_below, again], "", &Type::scalar(Dtype::Bool)),
                None => is_below,
            }]
        });
        let step = self.region(&types, |printer, carried| {
            let mut next = printer.inline(frame, body, &carried[..args.len()]);
            let one = printer.constant(1i64, &[]);
            let again = std::mem::replace(&mut next[0], printer.op("add", &[&carried[0], &one], "", &one.ty));
            next.extend(can_exit.then_some(again));
            next
        });
        self.instruction("stablehlo.while", &start.iter().collect::<Vec<_>>(), "", &[condition, step], &types)
    }

    pub(super) fn branch(&mut self, frame: &mut Frame, inst: &Inst, condition: &Val) -> Vec<Val> {
        let arms = [0, 1].map(|arm| self.region(&[], |printer, _| printer.inline(frame, &inst.regions[arm], &[])));
        self.instruction("stablehlo.if", &[condition], "", &arms, &frame.function.types(&inst.results))
    }
}
