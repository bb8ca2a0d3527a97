//! The instruction sets, and the few operations that `pulp::Simd` does not offer on all of them.

use std::fmt;

use pulp::{NullaryFnOnce, Simd};

/// Work that is written once for every instruction set.
pub trait Job {
    /// Must be `#[inline(always)]`, like all that it calls: only inlined code gets the instruction set's features.
    fn run<S: Isa>(self, simd: S);
}

/// An instruction set. The default methods go lane by lane and define the meaning.
pub trait Isa: Simd {
    /// Whether `mul_add_e_f64s` rounds once.
    const FUSED: bool = true;

    /// Whether every lane is set.
    #[inline(always)]
    fn all(self, mask: Self::m64s) -> bool {
        self.first_true_m64s(self.not_m64s(mask)) == Self::F64_LANES
    }

    /// Each lane shifted left by `bits`, which lies in 1..64.
    #[inline(always)]
    fn shift_left(self, a: Self::u64s, bits: u64) -> Self::u64s {
        map_lanes(a, |lane: u64| lane << bits)
    }

    /// Each lane shifted right by `bits`, which lies in 1..64, filling with zeros.
    #[inline(always)]
    fn shift_right(self, a: Self::u64s, bits: u64) -> Self::u64s {
        map_lanes(a, |lane: u64| lane >> bits)
    }

    /// min(a, limit), but NaN where `a` is.
    #[inline(always)]
    fn at_most(self, a: Self::f64s, limit: f64) -> Self::f64s {
        map_lanes(a, |lane: f64| if lane > limit { limit } else { lane })
    }

    /// max(a, limit), but NaN where `a` is.
    #[inline(always)]
    fn at_least(self, a: Self::f64s, limit: f64) -> Self::f64s {
        map_lanes(a, |lane: f64| if lane < limit { limit } else { lane })
    }
}

#[inline(always)]
fn map_lanes<V: pulp::bytemuck::Pod, T: pulp::bytemuck::Pod>(mut vector: V, f: impl Fn(T) -> T) -> V {
    for lane in pulp::bytemuck::cast_slice_mut(std::slice::from_mut(&mut vector)) {
        *lane = f(*lane);
    }
    vector
}

impl Isa for pulp::Scalar {
    const FUSED: bool = false;
}

#[cfg(test)]
impl Isa for pulp::Scalar128b {}

#[cfg(test)]
impl Isa for pulp::Scalar512b {}

/// Given a NaN, x86's `min` and `max` return their second operand, so the limit goes first.
#[cfg(target_arch = "x86_64")]
macro_rules! x86 {
    ($isa:ty, $shift_left:ident, $shift_right:ident, |$simd:pat_param, $mask:ident| $all:expr) => {
        impl Isa for $isa {
            #[inline(always)]
            fn all(self, $mask: Self::m64s) -> bool {
                let $simd = self;
                $all
            }

            #[inline(always)]
            fn shift_left(self, a: Self::u64s, bits: u64) -> Self::u64s {
                self.$shift_left(a, self.splat_u64s(bits))
            }

            #[inline(always)]
            fn shift_right(self, a: Self::u64s, bits: u64) -> Self::u64s {
                self.$shift_right(a, self.splat_u64s(bits))
            }

            #[inline(always)]
            fn at_most(self, a: Self::f64s, limit: f64) -> Self::f64s {
                self.min_f64s(self.splat_f64s(limit), a)
            }

            #[inline(always)]
            fn at_least(self, a: Self::f64s, limit: f64) -> Self::f64s {
                self.max_f64s(self.splat_f64s(limit), a)
            }
        }
    };
}

#[cfg(target_arch = "x86_64")]
x86!(pulp::x86::V3, shl_dyn_u64x4, shr_dyn_u64x4, |simd, mask| simd.avx._mm256_movemask_pd(pulp::cast(mask)) == 0xf);

#[cfg(target_arch = "x86_64")]
x86!(pulp::x86::V4, shl_dyn_u64x8, shr_dyn_u64x8, |_, mask| mask.0 == 0xff);

/// NEON's `min` and `max` return NaN if either operand is NaN. Its shifts take a signed count, negative to the right.
#[cfg(target_arch = "aarch64")]
impl Isa for pulp::aarch64::Neon {
    #[inline(always)]
    fn all(self, mask: Self::m64s) -> bool {
        mask.0.is_set() & mask.1.is_set()
    }

    #[inline(always)]
    fn shift_left(self, a: Self::u64s, bits: u64) -> Self::u64s {
        self.shl_dyn_u64x2(a, self.splat_i64s(bits as i64))
    }

    #[inline(always)]
    fn shift_right(self, a: Self::u64s, bits: u64) -> Self::u64s {
        self.shl_dyn_u64x2(a, self.splat_i64s(-(bits as i64)))
    }

    #[inline(always)]
    fn at_most(self, a: Self::f64s, limit: f64) -> Self::f64s {
        self.min_f64s(a, self.splat_f64s(limit))
    }

    #[inline(always)]
    fn at_least(self, a: Self::f64s, limit: f64) -> Self::f64s {
        self.max_f64s(a, self.splat_f64s(limit))
    }
}

/// An instruction set that this CPU has; pulp's tokens are the proof.
#[derive(Clone, Copy)]
pub enum Path {
    #[cfg(target_arch = "x86_64")]
    Avx512(pulp::x86::V4),
    #[cfg(target_arch = "x86_64")]
    Avx2(pulp::x86::V3),
    #[cfg(target_arch = "aarch64")]
    Neon(pulp::aarch64::Neon),
    Portable,
    /// NEON's width and rounding, on any CPU.
    #[cfg(test)]
    Emulated2,
    /// AVX-512's width and rounding, on any CPU.
    #[cfg(test)]
    Emulated8,
}

impl Path {
    /// The paths that this CPU can run, fastest first.
    pub fn detect() -> impl Iterator<Item = Path> {
        let paths = [
            #[cfg(target_arch = "x86_64")]
            pulp::x86::V4::try_new().map(Path::Avx512),
            #[cfg(target_arch = "x86_64")]
            pulp::x86::V3::try_new().map(Path::Avx2),
            #[cfg(target_arch = "aarch64")]
            pulp::aarch64::Neon::try_new().map(Path::Neon),
            Some(Path::Portable),
        ];
        paths.into_iter().flatten()
    }

    pub fn name(self) -> &'static str {
        match self {
            #[cfg(target_arch = "x86_64")]
            Path::Avx512(_) => "avx512",
            #[cfg(target_arch = "x86_64")]
            Path::Avx2(_) => "avx2",
            #[cfg(target_arch = "aarch64")]
            Path::Neon(_) => "neon",
            Path::Portable => "portable",
            #[cfg(test)]
            Path::Emulated2 => "2 emulated lanes",
            #[cfg(test)]
            Path::Emulated8 => "8 emulated lanes",
        }
    }

    #[inline(always)]
    pub fn run(self, job: impl Job) {
        match self {
            #[cfg(target_arch = "x86_64")]
            Path::Avx512(simd) => simd.vectorize(Call(simd, job)),
            #[cfg(target_arch = "x86_64")]
            Path::Avx2(simd) => simd.vectorize(Call(simd, job)),
            #[cfg(target_arch = "aarch64")]
            Path::Neon(simd) => simd.vectorize(Call(simd, job)),
            Path::Portable => out_of_line(Call(pulp::Scalar, job)),
            #[cfg(test)]
            Path::Emulated2 => out_of_line(Call(pulp::Scalar128b, job)),
            #[cfg(test)]
            Path::Emulated8 => out_of_line(Call(pulp::Scalar512b, job)),
        }
    }
}

impl fmt::Debug for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

struct Call<S, J>(S, J);

impl<S: Isa, J: Job> NullaryFnOnce for Call<S, J> {
    type Output = ();

    #[inline(always)]
    fn call(self) {
        self.1.run(self.0)
    }
}

/// Keeps the portable code's stack frame out of the dispatch that every path goes through.
#[inline(never)]
fn out_of_line(call: impl NullaryFnOnce<Output = ()>) {
    call.call()
}
