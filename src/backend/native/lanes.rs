//! Emits the fused loop of one phase, two elements at a time.

use rustc_hash::FxHashMap;

use super::arithmetic::has_vector_form;
use super::code::{vector_type, Code, Operand, Pointer, Reg, WORD};
use super::kernel::{AccessId, Index, Kernel, Sink, Target, Term, TermId};
use super::loops::Tile;
use super::tiling::GRAIN;
use crate::ir::{Binary, Dtype, Op};

/// A loop this short, in terms times pairs, is written out.
const STRAIGHT: usize = 96;

/// The pointers and the uniform vectors of a loop, which are set up before it.
pub(super) struct FusedLoop<'p> {
    tile: &'p Tile<'p>,
    kernel: &'p Kernel,
    sinks: &'p [Sink],
    /// The terms that the sinks need, with those that earlier phases computed turned into reads.
    terms: FxHashMap<TermId, Term>,
    pointers: FxHashMap<AccessId, Pointer>,
    splats: FxHashMap<TermId, Reg>,
}

/// A running vector for each sink that reduces along the loop.
type Partials = Vec<Option<Reg>>;

impl<'p> FusedLoop<'p> {
    pub(super) fn new(code: &mut Code, tile: &'p Tile<'p>, phase: usize) -> FusedLoop<'p> {
        let (plan, kernel) = (tile.plan, &tile.plan.kernel);
        let sinks = &plan.phases[phase].sinks[..];
        let mut fused =
            FusedLoop { tile, kernel, sinks, terms: <_>::default(), pointers: <_>::default(), splats: <_>::default() };
        for (id, mut term) in plan.terms_of(phase) {
            if let Term::Read(from, indices) = &term {
                let pointer = *fused.pointers.entry(*from).or_insert_with(|| code.locate(tile, *from));
                if indices.is_empty() && kernel.accesses[*from].inner_stride() == 0 {
                    term = Term::Uniform(Operand::Reg(code.load(kernel.dtypes[id], pointer)));
                }
            }
            if let Term::Uniform(value) = term {
                fused.splats.insert(id, code.splat(kernel.dtypes[id], value));
            }
            fused.terms.insert(id, term);
        }
        for sink in sinks.iter().filter(|sink| kernel.reducer(sink).is_none()) {
            if let Target::Memory { to, .. } = sink.target {
                fused.pointers.insert(to, code.locate(tile, to));
            }
        }
        fused
    }

    fn cost(&self) -> usize {
        self.terms.len() - self.splats.len() + self.sinks.len()
    }

    /// Pairs in one pass of the loop. A short body needs several, or it waits on its counter and on its sums.
    fn unrolling(&self, len: usize) -> usize {
        match self.cost() {
            ..=6 if len >= 64 => GRAIN / 2,
            ..=16 if len >= 32 => GRAIN / 4,
            _ => 1,
        }
    }

    pub(super) fn run_static(&self, code: &mut Code, len: usize) {
        let unrolling = self.unrolling(len);
        let is_short = len / 2 * self.cost() <= STRAIGHT || len < 4;
        let looped = if is_short { 0 } else { len - len % (2 * unrolling) };
        let mut partials = vec![None; self.sinks.len()];
        if looped > 0 {
            partials = self.repeat(code, Operand::Const((looped as i64 * WORD).into()), unrolling);
        }
        self.finish(code, None, looped..len, partials);
    }

    /// Runs over a positive whole number of grains.
    pub(super) fn run_dynamic(&self, code: &mut Code, bytes: Reg) {
        let partials = self.repeat(code, Operand::Reg(bytes), self.unrolling(usize::MAX));
        self.finish(code, None, 0..0, partials);
    }

    pub(super) fn run_remainder(&self, code: &mut Code, from_byte: Reg, len: usize) {
        self.finish(code, Some(from_byte), 0..len, vec![None; self.sinks.len()]);
    }

    fn repeat(&self, code: &mut Code, bytes: Operand, unrolling: usize) -> Partials {
        let reducers: Vec<(usize, Binary, Dtype)> = (self.sinks.iter().enumerate())
            .filter_map(|(k, sink)| Some((k, self.kernel.reducer(sink)?, self.kernel.dtypes[sink.term])))
            .collect();
        let identity = |&(_, op, dtype): &(usize, Binary, Dtype)| {
            code.splat(dtype, Operand::Const(op.identity(dtype).expect("a reducer has an identity")))
        };
        let start = reducers.iter().map(identity).collect::<Vec<_>>().repeat(unrolling);
        let sums = code.count_up(bytes, 2 * unrolling as i64 * WORD, &start, |code, at, sums| {
            let (mut cursor, mut next) = (Cursor::new(self, Some(at)), vec![]);
            for pair in 0..unrolling {
                let mut partials = vec![None; self.sinks.len()];
                reducers
                    .iter()
                    .zip(&sums[pair * reducers.len()..])
                    .for_each(|(&(k, ..), &sum)| partials[k] = Some(sum));
                cursor.pair(code, 2 * pair, &mut partials);
                next.extend(partials.into_iter().flatten());
            }
            next
        });
        let mut partials = vec![None; self.sinks.len()];
        for (&(k, op, dtype), &sum) in reducers.iter().cycle().zip(&sums) {
            merge(code, op, dtype, &mut partials[k], sum);
        }
        partials
    }

    /// Writes out `elements`, then folds each reduction into its target.
    fn finish(&self, code: &mut Code, at: Option<Reg>, elements: std::ops::Range<usize>, mut partials: Partials) {
        let mut cursor = Cursor::new(self, at);
        let paired = elements.start + elements.len() / 2 * 2;
        (elements.start..paired).step_by(2).for_each(|first| cursor.pair(code, first, &mut partials));
        cursor.move_to(paired, 1);
        for (sink, partial) in self.sinks.iter().zip(partials) {
            let (dtype, is_odd) = (self.kernel.dtypes[sink.term], paired < elements.end);
            let Some(op) = self.kernel.reducer(sink) else {
                if is_odd {
                    cursor.write_lane(code, sink, 0);
                }
                continue;
            };
            let mut total = is_odd.then(|| cursor.lane(code, sink.term, 0));
            for (vector, lane) in partial.into_iter().flat_map(|vector| [(vector, 0), (vector, 1)]) {
                let element = code.lane(dtype, vector, lane);
                merge(code, op, dtype, &mut total, element);
            }
            code.reduce_into(self.tile, sink, total.expect("a loop has an element"));
        }
    }
}

fn merge(code: &mut Code, op: Binary, dtype: Dtype, total: &mut Option<Reg>, x: Reg) -> Reg {
    *total.insert(total.map_or(x, |total| code.binary(op, dtype, total, x)))
}

/// Evaluates terms for one or two neighbouring elements, as vectors or lane by lane, whichever each use asks for.
struct Cursor<'a> {
    fused: &'a FusedLoop<'a>,
    /// The loop's counter, in bytes of a contiguous array.
    at: Option<Reg>,
    pointers: FxHashMap<AccessId, Pointer>,
    first: usize,
    width: usize,
    vectors: FxHashMap<TermId, Reg>,
    lanes: FxHashMap<(TermId, usize), Reg>,
}

impl<'a> Cursor<'a> {
    fn new(fused: &'a FusedLoop<'a>, at: Option<Reg>) -> Cursor<'a> {
        Cursor {
            fused,
            at,
            pointers: <_>::default(),
            first: 0,
            width: 2,
            vectors: <_>::default(),
            lanes: <_>::default(),
        }
    }

    fn move_to(&mut self, first: usize, width: usize) {
        (self.first, self.width) = (first, width);
        self.vectors.clear();
        self.lanes.clear();
    }

    fn is_contiguous(&self, access: AccessId, indices: &[Index]) -> bool {
        indices.is_empty() && self.fused.kernel.accesses[access].inner_stride() == 1
    }

    fn pair(&mut self, code: &mut Code, first: usize, partials: &mut Partials) {
        self.move_to(first, 2);
        for (sink, partial) in self.fused.sinks.iter().zip(partials) {
            let dtype = self.fused.kernel.dtypes[sink.term];
            match (self.fused.kernel.reducer(sink), &sink.target) {
                (Some(op), _) => {
                    let x = self.vector(code, sink.term);
                    merge(code, op, dtype, partial, x);
                }
                (None, Target::Memory { to, indices, merge }) if self.is_contiguous(*to, indices) => {
                    let (mut x, place) = (self.vector(code, sink.term), self.place(code, *to, &[], 0));
                    if let Some(op) = merge {
                        let old = code.load_as(vector_type(dtype), place);
                        x = code.binary(*op, dtype, old, x);
                    }
                    code.store(x, place);
                }
                _ => (0..2).for_each(|lane| self.write_lane(code, sink, lane)),
            }
        }
    }

    fn write_lane(&mut self, code: &mut Code, sink: &Sink, lane: usize) {
        let Target::Memory { to, indices, merge } = &sink.target else { unreachable!("the others reduce or call") };
        let dtype = self.fused.kernel.dtypes[sink.term];
        let (mut x, place) = (self.lane(code, sink.term, lane), self.place(code, *to, indices, lane));
        if let Some(op) = merge {
            let old = code.load(dtype, place);
            x = code.binary(*op, dtype, old, x);
        }
        code.store(x, place);
    }

    fn place(&mut self, code: &mut Code, access: AccessId, indices: &[Index], lane: usize) -> Pointer {
        let (start, stride) = (self.fused.pointers[&access], self.fused.kernel.accesses[access].inner_stride());
        let mut pointer = *self.pointers.entry(access).or_insert_with(|| match self.at {
            Some(at) if stride != 0 => {
                let bytes = code.times(at, stride as i64);
                code.advance(start, bytes)
            }
            _ => start,
        });
        for index in indices {
            let position = self.lane(code, index.term, lane);
            let position = index.clamp.map_or(position, |len| code.clamp(position, len));
            pointer = code.step(pointer, position, index.stride);
        }
        pointer.offset((self.first + lane) as isize * stride)
    }

    fn operand_dtype(&self, args: &[TermId]) -> Dtype {
        self.fused.kernel.dtypes[args[args.len() - 1]]
    }

    fn is_zero(&self, id: TermId) -> bool {
        matches!(self.fused.terms[&id], Term::Uniform(Operand::Const(value)) if value.bits == 0)
    }

    fn vector(&mut self, code: &mut Code, id: TermId) -> Reg {
        if let Some(&vector) = self.vectors.get(&id).or(self.fused.splats.get(&id)) {
            return vector;
        }
        let dtype = self.fused.kernel.dtypes[id];
        let vector = match &self.fused.terms[&id] {
            Term::Read(from, indices) if self.is_contiguous(*from, indices) => {
                let place = self.place(code, *from, &[], 0);
                code.load_as(vector_type(dtype), place)
            }
            Term::Read(from, indices)
                if indices.is_empty() && self.fused.kernel.accesses[*from].inner_stride() == -1 =>
            {
                let place = self.place(code, *from, &[], 1);
                let backwards = code.load_as(vector_type(dtype), place);
                code.reversed(backwards)
            }
            Term::Apply(Op::Select, args)
                if dtype != Dtype::I64 && (self.is_zero(args[1]) || self.is_zero(args[2])) =>
            {
                let side = self.is_zero(args[2]);
                let (mask, x) = (self.vector(code, args[0]), self.vector(code, args[if side { 1 } else { 2 }]));
                code.keep_where(mask, side, x)
            }
            Term::Apply(op, args) if has_vector_form(op, self.operand_dtype(args)) => {
                let operands: Vec<Reg> = args.iter().map(|&arg| self.vector(code, arg)).collect();
                code.apply(op, self.operand_dtype(args), &operands)
            }
            _ => {
                let lanes = [0, 1].map(|lane| self.lane(code, id, lane));
                code.pack(dtype, lanes)
            }
        };
        self.vectors.insert(id, vector);
        vector
    }

    fn lane(&mut self, code: &mut Code, id: TermId, lane: usize) -> Reg {
        if let Some(&element) = self.lanes.get(&(id, lane)) {
            return element;
        }
        let dtype = self.fused.kernel.dtypes[id];
        let element = match &self.fused.terms[&id] {
            Term::Uniform(value) => code.reg(*value),
            Term::Read(from, indices) => {
                let place = self.place(code, *from, indices, lane);
                code.load(dtype, place)
            }
            // Integers that are wanted by lane are indices, which are best kept out of vector registers.
            Term::Apply(op, args)
                if self.width == 2 && dtype != Dtype::I64 && has_vector_form(op, self.operand_dtype(args)) =>
            {
                let vector = self.vector(code, id);
                code.lane(dtype, vector, lane)
            }
            Term::Apply(op, args) => {
                let operands: Vec<Reg> = args.iter().map(|&arg| self.lane(code, arg, lane)).collect();
                code.apply(op, self.operand_dtype(args), &operands)
            }
            Term::CombineRows(_) => unreachable!("a product is a call"),
        };
        self.lanes.insert((id, lane), element);
        element
    }
}
