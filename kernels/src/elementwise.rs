//! Applies a function to slices of any length.
//!
//! An element's result never depends on its neighbours or its position: every lane runs the same operations.

use std::marker::PhantomData;

use pulp::Scalar;

use crate::isa::{Isa, Job};
use crate::wide::{Mask, Wide};

/// A function of `I` numbers with `O` results.
pub trait Function<const I: usize = 1, const O: usize = 1> {
    /// How many vectors go through the main loop together: 2 or 4.
    const INTERLEAVE: usize = 4;

    /// The results, right in the ordinary lanes.
    fn wide<S: Isa, const N: usize>(x: [Wide<S, N>; I]) -> [Wide<S, N>; O];

    /// The lanes that [`Self::wide`] gets right, or `None` if that is always all of them.
    #[inline(always)]
    fn ordinary<S: Isa, const N: usize>(_: [Wide<S, N>; I]) -> Option<Mask<S, N>> {
        None
    }

    /// The results for a lane that is not ordinary.
    fn rare(_: [f64; I]) -> [f64; O] {
        unreachable!("every lane is ordinary")
    }
}

/// The job of computing `F` for each element.
pub struct Map<'a, F, const I: usize, const O: usize> {
    inputs: [&'a [f64]; I],
    outputs: [&'a mut [f64]; O],
    function: PhantomData<F>,
}

impl<'a, F: Function<I, O>, const I: usize, const O: usize> Map<'a, F, I, O> {
    #[inline(always)]
    pub fn new(_: F, inputs: [&'a [f64]; I], outputs: [&'a mut [f64]; O]) -> Self {
        Map { inputs, outputs, function: PhantomData }
    }

    /// Computes `N` vectors from element `at` on, and clears `ordinary` somewhere if any of their lanes is rare.
    #[inline(always)]
    fn step<S: Isa, const N: usize>(&mut self, simd: S, at: usize, ordinary: &mut Mask<S, 1>) {
        let mut x = [Wide::<S, N>::splat(simd, 0.0); I];
        for (x, input) in x.iter_mut().zip(self.inputs) {
            *x = Wide::load(simd, input, at);
        }
        let y = Self::evaluate(x, ordinary);
        for (y, output) in y.iter().zip(&mut self.outputs) {
            y.store(output, at);
        }
    }

    /// Computes slices that are shorter than one vector, but not empty.
    #[inline(always)]
    fn short_step<S: Isa>(&mut self, simd: S, ordinary: &mut Mask<S, 1>) {
        let mut x = [Wide::<S, 1>::splat(simd, 0.0); I];
        for (x, input) in x.iter_mut().zip(self.inputs) {
            *x = Wide::load_short(simd, input);
        }
        let y = Self::evaluate(x, ordinary);
        for (y, output) in y.iter().zip(&mut self.outputs) {
            y.store_short(output);
        }
    }

    #[inline(always)]
    fn evaluate<S: Isa, const N: usize>(x: [Wide<S, N>; I], ordinary: &mut Mask<S, 1>) -> [Wide<S, N>; O] {
        if let Some(mask) = F::ordinary(x) {
            *ordinary = *ordinary & mask.fold();
        }
        F::wide(x)
    }

    #[cold]
    #[inline(never)]
    fn redo_rare_elements(mut self) {
        for at in 0..self.inputs[0].len() {
            let x = self.inputs.map(|input| input[at]);
            if F::ordinary(x.map(|x| Wide::<_, 1>::splat(Scalar, x))).is_some_and(|mask| !mask.all()) {
                for (y, output) in F::rare(x).into_iter().zip(&mut self.outputs) {
                    output[at] = y;
                }
            }
        }
    }
}

impl<F: Function<I, O>, const I: usize, const O: usize> Job for Map<'_, F, I, O> {
    #[inline(always)]
    fn run<S: Isa>(mut self, simd: S) {
        let (len, lanes) = (self.inputs[0].len(), S::F64_LANES);
        assert!(
            self.inputs.iter().all(|x| x.len() == len) && self.outputs.iter().all(|y| y.len() == len),
            "a kernel's slices must have equal lengths"
        );
        let mut ordinary = Mask::full(simd);
        if len >= lanes {
            let mut at = 0;
            while len - at >= F::INTERLEAVE * lanes {
                match F::INTERLEAVE {
                    2 => self.step::<S, 2>(simd, at, &mut ordinary),
                    _ => self.step::<S, 4>(simd, at, &mut ordinary),
                }
                at += F::INTERLEAVE * lanes;
            }
            // The last vector ends at the last element, and so may repeat a few.
            while at < len {
                self.step::<S, 1>(simd, at.min(len - lanes), &mut ordinary);
                at += lanes;
            }
        } else if len > 0 {
            self.short_step(simd, &mut ordinary);
        }
        if !ordinary.all() {
            self.redo_rare_elements();
        }
    }
}
