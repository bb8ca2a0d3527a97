//! Finds which events of one parameter each element of a function's results may depend on.
//!
//! The function is interpreted on sets of events in place of numbers. What depends on constants and loop indices alone is
//! also computed, so that indices from data are followed exactly. Any doubt makes a set larger, which costs a sweep time
//! and never its correctness.

use rustc_hash::FxHashMap;

use crate::ir::{
    element_count, evaluate, Block, Combine, Dtype, Function, Inst, LastUses, Layout, Op, Tensor, Type, Value,
};

/// The analysis gives up after this many steps for each element of the parameters and the results.
const STEPS_PER_ELEMENT: usize = 1 << 12;
const LEAST_STEPS: usize = 1 << 20;
const MAX_UNIONS: usize = 1 << 26;

/// The empty set is 0, the events follow from 1, and then the unions in the order in which they were made.
pub(super) type Set = u64;

pub(super) struct Reach {
    events: u64,
    unions: Vec<[u32; 2]>,
    /// For each set, the last search that met it.
    met: Vec<u32>,
    searches: u32,
}

impl Reach {
    /// The set for each element of the results, end to end. `None` if it takes too long to find.
    pub(super) fn of(function: &Function, param: usize, selected: &[bool]) -> Option<(Reach, Vec<Set>)> {
        let (body, last_uses) = (&function.body, LastUses::of(function));
        let size: usize = body.params.iter().chain(&body.results).map(|&value| function.ty(value).len()).sum();
        let reach = Reach { events: selected.len() as u64, unions: vec![], met: vec![], searches: 0 };
        let (values, steps) = (vec![None; function.value_count()], LEAST_STEPS + size * STEPS_PER_ELEMENT);
        let mut analysis = Analysis { function, last_uses: &last_uses, values, reach, steps };

        let (mut args, ty) = (vec![Array::default(); body.params.len()], function.ty(body.params[param]));
        let event_of = |flat| flat / (ty.len() / selected.len());
        args[param] =
            Array::of(ty, (0..ty.len()).map(event_of).map(|k| if selected[k] { Reach::only(k) } else { 0 }).collect());
        let results = analysis.block(body, args)?;
        let sets = results.into_iter().zip(&body.results).map(|(array, &value)| array.sets(function.ty(value)));
        Some((analysis.reach, sets.flat_map(|sets| sets.words().to_vec()).collect()))
    }

    pub(super) fn only(event: usize) -> Set {
        event as Set + 1
    }

    pub(super) fn union(&mut self, a: Set, b: Set) -> Set {
        if a == b || a == 0 || b == 0 {
            return a.max(b);
        }
        self.unions.push([a as u32, b as u32]);
        self.events + self.unions.len() as Set
    }

    fn union_of(&mut self, sets: impl IntoIterator<Item = Set>) -> Set {
        sets.into_iter().fold(0, |all, set| self.union(all, set))
    }

    /// The events of a set, unless there are more than `most`.
    pub(super) fn events(&mut self, set: Set, most: usize) -> Option<Vec<u32>> {
        self.met.resize(self.events as usize + self.unions.len() + 1, 0);
        self.searches += 1;
        let (mut pending, mut found) = (vec![set as u32], vec![]);
        while let Some(set) = pending.pop().filter(|_| found.len() <= most) {
            if set != 0 && std::mem::replace(&mut self.met[set as usize], self.searches) != self.searches {
                match set.checked_sub(self.events as u32 + 1) {
                    Some(union) => pending.extend(self.unions[union as usize]),
                    None => found.push(set - 1),
                }
            }
        }
        (found.len() <= most).then_some(found)
    }
}

/// What is known of an array. By default that is only that it depends on no event.
#[derive(Clone, Default)]
struct Array {
    known: Option<Tensor>,
    /// A [`Set`] for each element.
    sets: Option<Tensor>,
}

fn of_sets(ty: &Type) -> Type {
    Type::new(Dtype::I64, &ty.shape)
}

impl Array {
    fn of(ty: &Type, sets: Vec<Set>) -> Array {
        Array::from(Tensor::new(of_sets(ty), sets))
    }

    fn from(sets: Tensor) -> Array {
        Array { known: None, sets: Some(sets) }
    }

    fn sets(self, ty: &Type) -> Tensor {
        self.sets.unwrap_or_else(|| Tensor::zeros(&of_sets(ty)))
    }

    fn at(&self, flat: usize) -> Set {
        self.sets.as_ref().map_or(0, |sets| sets.words()[flat])
    }

    fn flag(&self, flat: usize) -> Option<bool> {
        self.known.as_ref().map(|flags| flags.words()[flat] != 0)
    }
}

/// Like the interpreter, it lets go of each value at its last use, so that updating a loop's array does not copy it.
struct Analysis<'f> {
    function: &'f Function,
    last_uses: &'f LastUses,
    values: Vec<Option<Array>>,
    reach: Reach,
    steps: usize,
}

impl Analysis<'_> {
    fn spend(&mut self, steps: usize) -> Option<()> {
        self.steps = self.steps.checked_sub(steps + 1).filter(|_| self.reach.unions.len() < MAX_UNIONS)?;
        Some(())
    }

    fn all(&self, values: &[Value]) -> Vec<Array> {
        values.iter().map(|value| self.values[value.index()].clone().expect("a live value")).collect()
    }

    fn set_all(&mut self, values: &[Value], arrays: Vec<Array>) {
        values.iter().zip(arrays).for_each(|(value, array)| self.values[value.index()] = Some(array));
    }

    fn release<'v>(&mut self, values: impl IntoIterator<Item = &'v Value>) {
        values.into_iter().for_each(|value| self.values[value.index()] = None);
    }

    fn block(&mut self, block: &Block, args: Vec<Array>) -> Option<Vec<Array>> {
        self.set_all(&block.params, args);
        for (inst, dying) in self.last_uses.insts(self.function, block) {
            let args = self.all(&inst.args);
            self.release(dying.iter().filter(|value| inst.regions.iter().all(|it| !it.captures.contains(value))));
            let results = self.inst(inst, args)?;
            self.release(dying);
            self.set_all(&inst.results, results);
        }
        let results = self.all(&block.results);
        self.release(block.results.iter().filter(|value| !block.captures.contains(value)));
        Some(results)
    }

    fn inst(&mut self, inst: &Inst, mut args: Vec<Array>) -> Option<Vec<Array>> {
        let (op, function) = (&inst.op, self.function);
        let is_update = matches!(op, Op::Scatter(_) | Op::UpdateSlice(..));
        let written = if is_update { &inst.args[1..2] } else { &inst.results[..] };
        self.spend(written.iter().map(|&value| function.ty(value).len()).sum())?;
        let moves_elements = op.is_view() || matches!(op, Op::Concat { .. } | Op::UpdateSlice(_, Combine::Set));
        let is_followed =
            moves_elements || is_update || op.is_elementwise() || matches!(op, Op::Gather | Op::Reduce(..));
        let is_literal = matches!(op, Op::Const(_) | Op::Data(_) | Op::Iota(_));
        let ty = match (op, inst.results.first()) {
            (&Op::Loop { limit }, _) => return self.repeat(inst, limit, args),
            (Op::If, _) => return self.branch(inst, &args[0]),
            (_, None) => return Some(vec![]),
            (_, Some(&result)) => function.ty(result),
        };
        if (is_followed || is_literal) && args.iter().all(|arg| arg.known.is_some()) {
            let known = evaluate(op, args.into_iter().filter_map(|arg| arg.known).collect(), ty);
            return Some(vec![Array { known: Some(known), sets: None }]);
        }
        if args.iter().all(|arg| arg.sets.is_none()) {
            return Some(vec![Array::default(); inst.results.len()]);
        }
        let arg_type = |k: usize| function.ty(inst.args[k]);
        Some(vec![match op {
            _ if moves_elements => {
                let sets = args.into_iter().enumerate().map(|(k, arg)| arg.sets(arg_type(k)));
                Array::from(evaluate(op, sets.collect(), &of_sets(ty)))
            }
            Op::Select if args[0].known.is_some() => Array::of(
                ty,
                (0..ty.len()).map(|k| args[if args[0].flag(k) == Some(true) { 1 } else { 2 }].at(k)).collect(),
            ),
            _ if op.is_elementwise() => self.merged(ty, &args, 0)?,
            Op::UpdateSlice(window, _) => {
                let base = args.remove(0).sets(ty);
                self.folded(base, &Layout::row_major(&ty.shape).window(window), &args[0])?
            }
            Op::Reduce(_, axes) => self.reduced(&arg_type(0).shape, axes, ty, &args[0])?,
            Op::Dot => {
                let (left, right) = (&arg_type(0).shape, &arg_type(1).shape);
                let [rows, columns] = [&left[..left.len() - 1], &right[1..]].map(|shape| Type::new(Dtype::I64, shape));
                let by_row = self.reduced(left, &[left.len() - 1], &rows, &args[0])?;
                let by_column = self.reduced(right, &[0], &columns, &args[1])?;
                let sets = (0..ty.len())
                    .map(|k| self.reach.union(by_row.at(k / columns.len()), by_column.at(k % columns.len())));
                Array::of(ty, sets.collect())
            }
            Op::Gather => self.gather(&arg_type(0).shape, &args[0], &args[1..], ty)?,
            &Op::Scatter(combine) => {
                let base = args.remove(0).sets(ty);
                self.scatter(base, &args[0], &args[1..], arg_type(1).len(), combine)?
            }
            _ => {
                let sets = args.iter().flat_map(|arg| &arg.sets).flat_map(Tensor::words);
                self.spend(sets.clone().count())?;
                let all = self.reach.union_of(sets.copied());
                let filled = |&result: &Value| Array::of(function.ty(result), vec![all; function.ty(result).len()]);
                return Some(inst.results.iter().map(filled).collect());
            }
        }])
    }

    /// The union, element by element, of arrays of one shape and of a `common` set.
    fn merged(&mut self, ty: &Type, arrays: &[Array], common: Set) -> Option<Array> {
        if common == 0 && arrays.iter().all(|array| array.sets.is_none()) {
            return Some(Array::default());
        }
        self.spend(ty.len())?;
        let union = |k| self.reach.union_of(arrays.iter().map(|array| array.at(k)).chain([common]));
        Some(Array::of(ty, (0..ty.len()).map(union).collect()))
    }

    /// Joins each element of `source` to the element of `target` that `places` gives it.
    fn folded(&mut self, mut target: Tensor, places: &Layout, source: &Array) -> Option<Array> {
        let (sets, mut next) = (target.words_mut(), 0);
        places.for_each(|at| {
            sets[at] = self.reach.union(sets[at], source.at(next));
            next += 1;
        });
        self.spend(next).map(|()| Array::from(target))
    }

    fn reduced(&mut self, shape: &[usize], axes: &[usize], result: &Type, source: &Array) -> Option<Array> {
        if source.sets.is_none() {
            return Some(Array::default());
        }
        self.folded(Tensor::zeros(&of_sets(result)), &Layout::reducing(shape, axes), source)
    }

    fn gather(&mut self, shape: &[usize], source: &Array, indices: &[Array], ty: &Type) -> Option<Array> {
        let (places, mut by_first) = (Places::new(shape, indices), FxHashMap::default());
        let mut sets = Vec::with_capacity(ty.len());
        for k in 0..ty.len() {
            let first = places.first(k);
            let read = match by_first.get(&first) {
                _ if source.sets.is_none() || places.is_exact() => source.at(first),
                Some(&read) => read,
                None => {
                    self.spend(places.doubt())?;
                    *by_first.entry(first).or_insert(self.reach.union_of(places.all(first).map(|at| source.at(at))))
                }
            };
            sets.push(self.reach.union_of(places.deciding(k).chain([read])));
        }
        Some(Array::of(ty, sets))
    }

    fn scatter(
        &mut self,
        mut base: Tensor,
        update: &Array,
        indices: &[Array],
        len: usize,
        combine: Combine,
    ) -> Option<Array> {
        let (places, mut by_first) = (Places::new(base.shape(), indices), FxHashMap::<usize, Set>::default());
        let sets = base.words_mut();
        for k in 0..len {
            let (first, written) = (places.first(k), self.reach.union_of(places.deciding(k).chain([update.at(k)])));
            let target = if places.is_exact() { &mut sets[first] } else { by_first.entry(first).or_default() };
            *target =
                if places.is_exact() && combine == Combine::Set { written } else { self.reach.union(*target, written) };
        }
        for (first, written) in by_first {
            self.spend(places.doubt())?;
            places.all(first).for_each(|at| sets[at] = self.reach.union(sets[at], written));
        }
        Some(Array::from(base))
    }

    fn branch(&mut self, inst: &Inst, condition: &Array) -> Option<Vec<Array>> {
        if let Some(holds) = condition.flag(0) {
            return self.block(&inst.regions[usize::from(!holds)], vec![]);
        }
        let (captures, function) = (&inst.regions[1].captures, self.function);
        let captured = self.all(captures);
        let yes = self.block(&inst.regions[0], vec![])?;
        self.set_all(captures, captured);
        let arms = yes.into_iter().zip(self.block(&inst.regions[1], vec![])?);
        inst.results
            .iter()
            .zip(arms)
            .map(|(&it, (yes, no))| self.merged(function.ty(it), &[yes, no], condition.at(0)))
            .collect()
    }

    /// `carried` is the count, then the state. A loop that may end early gives the union of the states that it may end in.
    fn repeat(&mut self, inst: &Inst, limit: usize, mut carried: Vec<Array>) -> Option<Vec<Array>> {
        let (function, body, width) = (self.function, &inst.regions[0], inst.args.len());
        if carried.iter().chain(&self.all(&body.captures)).all(|array| array.sets.is_none()) {
            return Some(vec![Array::default(); inst.results.len()]);
        }
        let count = carried[0].known.as_ref().map(|count| count.get(0).to_i64().clamp(0, limit as i64) as usize);
        let (mut deciding, mut may_end) = (carried[0].at(0), count.is_none());
        let (mut ends, types) = (vec![Array::default(); width], function.types(&inst.results));
        let mut stacks = vec![vec![]; inst.results.len() - width];
        for trip in 0..count.unwrap_or(limit) {
            for k in (1..width).filter(|_| may_end) {
                ends[k] = self.merged(&types[k], &[std::mem::take(&mut ends[k]), carried[k].clone()], 0)?;
            }
            carried[0] = Array { known: Some(Tensor::scalar(trip as i64)), sets: None };
            carried = self.block(body, carried)?;
            for ((stack, row), &value) in stacks.iter_mut().zip(carried.split_off(width)).zip(&body.results[width..]) {
                stack.extend_from_slice(row.sets(function.ty(value)).words());
            }
            deciding = self.reach.union(deciding, carried[0].at(0));
            may_end |= carried[0].known.is_none();
            if carried[0].flag(0) == Some(false) {
                break;
            }
        }
        carried[0] = Array::default();
        for (mut stack, ty) in stacks.into_iter().zip(&types[width..]) {
            stack.resize(ty.len(), 0);
            carried.push(Array::of(ty, stack));
        }
        if !may_end {
            return Some(carried);
        }
        ends.resize(carried.len(), Array::default());
        types
            .iter()
            .zip(ends.into_iter().zip(carried))
            .map(|(ty, (end, last))| self.merged(ty, &[end, last], deciding))
            .collect()
    }
}

/// Where the elements of a gather or a scatter lie, as far as its indices are known.
struct Places<'a> {
    indices: &'a [Array],
    /// The length and the stride of each indexed axis.
    axes: Vec<(usize, usize)>,
    row_len: usize,
}

impl<'a> Places<'a> {
    fn new(shape: &[usize], indices: &'a [Array]) -> Places<'a> {
        let axes = (0..indices.len()).map(|axis| (shape[axis], element_count(&shape[axis + 1..])));
        Places { indices, axes: axes.collect(), row_len: element_count(&shape[indices.len()..]) }
    }

    fn unknown_axes(&self) -> impl Iterator<Item = (usize, usize)> + '_ {
        self.indices.iter().zip(&self.axes).filter(|(index, _)| index.known.is_none()).map(|(_, &axis)| axis)
    }

    fn is_exact(&self) -> bool {
        self.unknown_axes().next().is_none()
    }

    /// The number of places at which an element may lie.
    fn doubt(&self) -> usize {
        self.unknown_axes().map(|(len, _)| len).product()
    }

    /// The place of element `k`, were every unknown index 0.
    fn first(&self, k: usize) -> usize {
        let offsets = self.indices.iter().zip(&self.axes).filter_map(|(index, &(len, stride))| {
            Some(index.known.as_ref()?.get(k / self.row_len).to_i64().clamp(0, len as i64 - 1) as usize * stride)
        });
        offsets.sum::<usize>() + k % self.row_len
    }

    fn all(&self, first: usize) -> impl Iterator<Item = usize> + '_ {
        let place =
            move |n| self.unknown_axes().fold((first, n), |(at, n), (len, stride)| (at + n % len * stride, n / len)).0;
        (0..self.doubt()).map(place)
    }

    /// The sets of the indices of element `k`.
    fn deciding(&self, k: usize) -> impl Iterator<Item = Set> + '_ {
        self.indices.iter().map(move |index| index.at(k / self.row_len))
    }
}
