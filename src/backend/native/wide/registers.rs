//! Gives registers to straight code over vectors. When none is free, the vector that is wanted last makes room.

use super::encode::{self, Address, Assembler, Base, Opcode, Source, Width};
use crate::backend::native::memory::LINE;

/// A vector is loaded, and not read from memory by each instruction, if it is wanted again within this many steps.
const SOON: usize = 6;

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Vector(usize);

#[derive(Clone, Copy)]
pub(super) enum Action {
    /// Of one or two vectors, or of three for a blend. It may end in a byte.
    Compute(Opcode, Option<u8>),
    SetMask(Opcode, Option<u8>),
    /// a·b + c, rounded once.
    MulAdd,
    Store(Address),
}

struct Step {
    action: Action,
    inputs: Vec<Vector>,
    output: Vector,
}

#[derive(Default)]
struct Whereabouts {
    memory: Option<Address>,
    register: Option<u8>,
    /// The steps that read it, in order, and how many of them are past.
    uses: Vec<usize>,
    used: usize,
}

/// Steps that run in order.
#[derive(Default)]
pub(super) struct Straight {
    steps: Vec<Step>,
    vectors: Vec<Whereabouts>,
}

impl Straight {
    pub(super) fn len(&self) -> usize {
        self.steps.len()
    }

    /// A vector in memory, which must not change before its last use.
    pub(super) fn read(&mut self, from: Address) -> Vector {
        self.vectors.push(Whereabouts { memory: Some(from), ..Whereabouts::default() });
        Vector(self.vectors.len() - 1)
    }

    pub(super) fn push(&mut self, action: Action, inputs: &[Vector]) -> Vector {
        let output = Vector(self.vectors.len());
        self.vectors.push(Whereabouts::default());
        inputs.iter().for_each(|input| self.vectors[input.0].uses.push(self.steps.len()));
        self.steps.push(Step { action, inputs: inputs.to_vec(), output });
        output
    }

    /// Gives the number of vectors that it spills, to the lines of the frame from `first_line` on.
    pub(super) fn assemble(self, assembler: &mut Assembler, first_line: usize) -> usize {
        let holders = vec![None; assembler.width.registers()];
        let mut allocator = Allocator { assembler, vectors: self.vectors, holders, next_line: first_line, now: 0 };
        for step in &self.steps {
            allocator.step(step);
            allocator.now += 1;
        }
        allocator.next_line - first_line
    }
}

pub(super) fn frame_line(line: usize) -> Address {
    Address { base: Base::Frame, words: (line * LINE) as isize, is_repeated: false }
}

struct Allocator<'a> {
    assembler: &'a mut Assembler,
    vectors: Vec<Whereabouts>,
    holders: Vec<Option<Vector>>,
    next_line: usize,
    now: usize,
}

impl Allocator<'_> {
    fn next_use(&self, vector: Vector) -> Option<usize> {
        let Whereabouts { uses, used, .. } = &self.vectors[vector.0];
        uses.get(*used).copied()
    }

    fn use_after_now(&self, vector: Vector) -> Option<usize> {
        let Whereabouts { uses, used, .. } = &self.vectors[vector.0];
        uses[*used..].iter().copied().find(|&step| step > self.now)
    }

    fn is_loaded(&self, vector: Vector) -> bool {
        self.vectors[vector.0].register.is_some()
    }

    fn source(&self, vector: Vector) -> Source {
        let Whereabouts { register, memory, .. } = self.vectors[vector.0];
        register.map(Source::Register).or(memory.map(Source::Memory)).expect("a live vector is somewhere")
    }

    /// The inputs of this step are wanted soonest, so until they are retired they keep their registers.
    fn vacant_register(&mut self) -> u8 {
        if let Some(register) = self.holders.iter().position(Option::is_none) {
            return register as u8;
        }
        let last_wanted = self.holders.iter().flatten().copied().max_by_key(|&holder| self.next_use(holder));
        let evicted = &mut self.vectors[last_wanted.expect("there are registers").0];
        let register = evicted.register.take().expect("a holder has a register");
        if evicted.memory.is_none() {
            self.assembler.store(register, *evicted.memory.insert(frame_line(self.next_line)));
            self.next_line += 1;
        }
        self.holders[register as usize] = None;
        register
    }

    fn hold(&mut self, vector: Vector, register: u8) {
        if self.next_use(vector).is_some() {
            (self.holders[register as usize], self.vectors[vector.0].register) = (Some(vector), Some(register));
        }
    }

    fn in_register(&mut self, vector: Vector) -> u8 {
        self.vectors[vector.0].register.unwrap_or_else(|| {
            let register = self.vacant_register();
            self.assembler.load(register, self.source(vector));
            self.hold(vector, register);
            register
        })
    }

    /// The last operand of an instruction, which may be in memory.
    fn operand(&mut self, vector: Vector) -> Source {
        match self.source(vector) {
            Source::Memory(address)
                if (!address.is_repeated || self.assembler.width == Width::Avx512)
                    && self.use_after_now(vector).is_none_or(|step| step > self.now + SOON) =>
            {
                Source::Memory(address)
            }
            _ => Source::Register(self.in_register(vector)),
        }
    }

    fn retire(&mut self, inputs: &[Vector]) {
        for &input in inputs {
            self.vectors[input.0].used += 1;
            if self.next_use(input).is_none() {
                if let Some(register) = self.vectors[input.0].register.take() {
                    self.holders[register as usize] = None;
                }
            }
        }
    }

    fn step(&mut self, Step { action, inputs, output }: &Step) {
        match *action {
            Action::Store(to) => {
                let register = self.in_register(inputs[0]);
                self.assembler.store(register, to);
                self.retire(inputs);
            }
            Action::MulAdd => self.mul_add(inputs, *output),
            Action::Compute(opcode, immediate) | Action::SetMask(opcode, immediate) => {
                let (first, second) = match inputs[..] {
                    [a, b] if opcode.commutes() && !self.is_loaded(a) => (self.in_register(b), a),
                    [a, b, ..] => (self.in_register(a), b),
                    _ => (0, inputs[0]),
                };
                let immediate = inputs.get(2).map(|&third| self.in_register(third) << 4).or(immediate);
                let second = self.operand(second);
                self.retire(inputs);
                let target = if let Action::SetMask(..) = action { encode::MASK } else { self.vacant_register() };
                self.assembler.emit(opcode, target, first, second, immediate);
                self.hold(*output, target);
            }
        }
    }

    /// The instruction overwrites an operand, which must be dead or a copy.
    fn mul_add(&mut self, inputs: &[Vector], output: Vector) {
        let is_spent = |vector: Vector| self.is_loaded(vector) && self.use_after_now(vector).is_none();
        let loaded_first = |a: Vector, b: Vector| if self.is_loaded(a) { (a, b) } else { (b, a) };
        let (a, b, c) = (inputs[0], inputs[1], inputs[2]);
        let (factor, other) = if is_spent(a) { (a, b) } else { (b, a) };
        let (opcode, overwritten, (first, second)) = match () {
            _ if is_spent(c) || !is_spent(factor) => (encode::FMA_231, c, loaded_first(a, b)),
            _ if self.is_loaded(other) => (encode::FMA_213, factor, (other, c)),
            _ => (encode::FMA_132, factor, (c, other)),
        };
        let needs_copy = !is_spent(overwritten);
        let (first, second) = (self.in_register(first), self.operand(second));
        let target = if needs_copy { self.vacant_register() } else { self.in_register(overwritten) };
        if needs_copy {
            self.assembler.load(target, self.source(overwritten));
        }
        self.assembler.emit(opcode, target, first, second, None);
        self.retire(inputs);
        self.hold(output, target);
    }
}
