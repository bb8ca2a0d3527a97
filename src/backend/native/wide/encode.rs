//! The few x86-64 instructions that wide loops use, as bytes. See volume 2 of Intel's manual, sections 2.3 and 2.7.

/// The vectors of a processor, and with them the encoding: VEX for AVX2, and EVEX for AVX-512.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::backend::native) enum Width {
    Avx2,
    Avx512,
}

impl Width {
    pub(super) fn lanes(self) -> usize {
        match self {
            Width::Avx2 => 4,
            Width::Avx512 => 8,
        }
    }

    pub(super) fn registers(self) -> usize {
        4 * self.lanes()
    }
}

/// An instruction with the prefix 66: its opcode map, its byte, and the W bit of its VEX form. That of EVEX is always 1.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Opcode(u8, u8, u8, Masking);

/// What AVX-512 does with the lanes that are not set in [`MASK`], as the bits that say so.
#[derive(Clone, Copy, PartialEq)]
enum Masking {
    None = 0,
    Blend = MASK as isize,
    Zero = 0x80 | MASK as isize,
}

const fn plain(map: u8, byte: u8, w: u8) -> Opcode {
    Opcode(map, byte, w, Masking::None)
}

pub(super) const MOVE: Opcode = plain(1, 0x10, 0);
pub(super) const STORE: Opcode = plain(1, 0x11, 0);
pub(super) const SQRT: Opcode = plain(1, 0x51, 0);
pub(super) const AND: Opcode = plain(1, 0x54, 0);
pub(super) const OR: Opcode = plain(1, 0x56, 0);
pub(super) const XOR: Opcode = plain(1, 0x57, 0);
pub(super) const ADD: Opcode = plain(1, 0x58, 0);
pub(super) const MUL: Opcode = plain(1, 0x59, 0);
pub(super) const SUB: Opcode = plain(1, 0x5c, 0);
pub(super) const DIV: Opcode = plain(1, 0x5e, 0);
/// This and [`MAX`] give their second operand if either is NaN.
pub(super) const MIN: Opcode = plain(1, 0x5d, 0);
pub(super) const MAX: Opcode = plain(1, 0x5f, 0);
pub(super) const SUB_BITS: Opcode = plain(1, 0xfb, 0);
pub(super) const SHIFT_RIGHT: Opcode = plain(2, 0x45, 1);
pub(super) const SHIFT_LEFT: Opcode = plain(2, 0x47, 1);
/// Picks from its second operand by its first. AVX2 picks halves of elements.
pub(super) const PERMUTE: Opcode = plain(2, 0x16, 0);
pub(super) const BROADCAST: Opcode = plain(2, 0x19, 0);
pub(super) const ROUND: Opcode = plain(3, 0x09, 0);
/// With AVX-512 it sets a mask register.
pub(super) const COMPARE: Opcode = plain(1, 0xc2, 0);
/// target·second + first.
pub(super) const FMA_132: Opcode = plain(2, 0x98, 1);
/// target·first + second.
pub(super) const FMA_213: Opcode = plain(2, 0xa8, 1);
/// first·second + target.
pub(super) const FMA_231: Opcode = plain(2, 0xb8, 1);
/// AVX2: the second operand where a third is set, and the first elsewhere.
pub(super) const BLEND_BY_VECTOR: Opcode = plain(3, 0x4b, 0);
/// AVX-512: the second operand where [`MASK`] is set, and the first elsewhere.
pub(super) const BLEND_BY_MASK: Opcode = Opcode(2, 0x65, 1, Masking::Blend);
/// AVX-512: the product where [`MASK`] is set, and 0 elsewhere.
pub(super) const MUL_BY_MASK: Opcode = Opcode(1, 0x59, 0, Masking::Zero);
/// AVX-512: sets a mask register where the operands share a bit.
pub(super) const TEST: Opcode = plain(2, 0x27, 1);
/// AVX-512: first·2^second.
pub(super) const SCALE: Opcode = plain(2, 0x2c, 1);

/// The one mask register in use.
pub(super) const MASK: u8 = 1;

impl Opcode {
    pub(super) fn commutes(self) -> bool {
        [AND, OR, XOR, ADD, MUL, MUL_BY_MASK].contains(&self)
    }
}

#[derive(Clone, Copy)]
pub(super) enum Base {
    /// The constants just before the code.
    Pool,
    Frame,
    /// Where a word of the frame points, moved by `stride` (−1, 0 or 1) times the loop's counter.
    Pointer {
        word: usize,
        stride: isize,
    },
}

#[derive(Clone, Copy)]
pub(super) struct Address {
    pub base: Base,
    pub words: isize,
    /// Whether it is one element, for every lane.
    pub is_repeated: bool,
}

#[derive(Clone, Copy)]
pub(super) enum Source {
    Register(u8),
    Memory(Address),
}

/// The general registers: the counter in bytes, a pointer, the counter negated, and the frame, which is the argument.
const RAX: u8 = 0;
const RCX: u8 = 1;
const RDX: u8 = 2;
const RDI: u8 = 7;
const NO_INDEX: u8 = 4;

/// Writes a function of the System V convention. It changes only registers that the caller saves, and has no stack.
pub(super) struct Assembler {
    pub width: Width,
    pub bytes: Vec<u8>,
    /// The word of the frame that `rcx` holds.
    pointer: Option<usize>,
}

impl Assembler {
    /// The function starts just after the pool.
    pub(super) fn new(width: Width, pool: &[u64]) -> Assembler {
        let mut bytes: Vec<u8> = bytemuck::cast_slice(pool).to_vec();
        // xor eax, eax; xor edx, edx
        bytes.extend([0x31, 0xc0, 0x31, 0xd2]);
        Assembler { width, bytes, pointer: None }
    }

    fn with_number(&mut self, bytes: &[u8], number: isize) {
        self.bytes.extend_from_slice(bytes);
        self.bytes.extend_from_slice(&i32::try_from(number).expect("a wide loop has short offsets").to_le_bytes());
    }

    /// Runs `body` for each `step` of elements up to `end`, at which the counter then stays.
    pub(super) fn repeat<T>(&mut self, step: usize, end: usize, body: impl FnOnce(&mut Self) -> T) -> T {
        let head = self.bytes.len() as isize;
        self.pointer = None;
        let result = body(self);
        // add rax; sub rdx; cmp rax; jb
        self.with_number(&[0x48, 0x05], 8 * step as isize);
        self.with_number(&[0x48, 0x81, 0xea], 8 * step as isize);
        self.with_number(&[0x48, 0x3d], 8 * end as isize);
        self.with_number(&[0x0f, 0x82], head - (self.bytes.len() as isize + 6));
        result
    }

    pub(super) fn finish(mut self) -> Vec<u8> {
        // vzeroupper; ret
        self.bytes.extend([0xc5, 0xf8, 0x77, 0xc3]);
        self.bytes
    }

    pub(super) fn load(&mut self, target: u8, from: Source) {
        match from {
            Source::Memory(address) if address.is_repeated => {
                self.emit(BROADCAST, target, 0, Source::Memory(Address { is_repeated: false, ..address }), None)
            }
            _ => self.emit(MOVE, target, 0, from, None),
        }
    }

    pub(super) fn store(&mut self, register: u8, to: Address) {
        self.emit(STORE, register, 0, Source::Memory(to), None);
    }

    /// `first` is 0 for an instruction with one operand. Only AVX-512 can repeat `second`.
    pub(super) fn emit(&mut self, opcode: Opcode, target: u8, first: u8, second: Source, immediate: Option<u8>) {
        let (low, is_repeated) = match second {
            Source::Register(register) => (register, false),
            Source::Memory(address) => {
                if let Base::Pointer { word, .. } = address.base {
                    self.point_to(word);
                }
                (0, address.is_repeated)
            }
        };
        // The prefixes hold the high bits of the registers, inverted.
        let not = |register: u8, bit: u8| !register >> bit & 1;
        let Opcode(map, byte, w, masking) = opcode;
        let (high, operand) = (not(target, 3) << 7 | not(low, 4) << 6 | not(low, 3) << 5 | map, (!first & 15) << 3 | 5);
        if self.width == Width::Avx512 {
            let last = 0x40 | u8::from(is_repeated) << 4 | not(first, 4) << 3 | masking as u8;
            self.bytes.extend_from_slice(&[0x62, high | not(target, 4) << 4, 0x80 | operand, last, byte]);
        } else {
            assert!(!is_repeated);
            self.bytes.extend_from_slice(&[0xc4, high, w << 7 | operand, byte]);
        }
        let field = (target & 7) << 3;
        match second {
            Source::Register(register) => self.bytes.push(0xc0 | field | register & 7),
            Source::Memory(address) => self.address(field, address, immediate.is_some()),
        }
        self.bytes.extend(immediate);
    }

    fn point_to(&mut self, word: usize) {
        if self.pointer.replace(word) != Some(word) {
            // mov rcx, [rdi + …]
            self.with_number(&[0x48, 0x8b, 0x80 | RCX << 3 | RDI], 8 * word as isize);
        }
    }

    fn address(&mut self, field: u8, Address { base, words, .. }: Address, has_immediate: bool) {
        let (base, index) = match base {
            Base::Pool => {
                let end = self.bytes.len() + 5 + usize::from(has_immediate);
                return self.with_number(&[field | 5], 8 * words - end as isize);
            }
            Base::Frame => (RDI, NO_INDEX),
            Base::Pointer { stride, .. } => (RCX, [RDX, NO_INDEX, RAX][(stride + 1) as usize]),
        };
        self.with_number(&[0x84 | field, index << 3 | base], 8 * words);
    }
}
