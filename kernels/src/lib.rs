//! Wide SIMD kernels for genjit.
