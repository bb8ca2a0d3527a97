//! Element types, tensor types and single elements.

use std::fmt;
use std::hash::{Hash, Hasher};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Dtype {
    F64,
    I64,
    Bool,
}

#[derive(Clone, Debug, Eq)]
pub(crate) struct Type {
    pub dtype: Dtype,
    pub shape: Vec<usize>,
}

/// Comparing slices would call `memcmp`, which costs far more than a shape's few elements.
impl PartialEq for Type {
    fn eq(&self, other: &Type) -> bool {
        self.dtype == other.dtype && self.has_shape(&other.shape)
    }
}

impl Hash for Type {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.dtype, &self.shape).hash(state);
    }
}

impl Type {
    pub(crate) fn new(dtype: Dtype, shape: &[usize]) -> Type {
        Type { dtype, shape: shape.to_vec() }
    }

    pub(crate) fn scalar(dtype: Dtype) -> Type {
        Type::new(dtype, &[])
    }

    pub(crate) fn is_scalar(&self) -> bool {
        self.shape.is_empty()
    }

    pub(crate) fn has_shape(&self, shape: &[usize]) -> bool {
        self.shape.iter().eq(shape)
    }

    pub(crate) fn len(&self) -> usize {
        element_count(&self.shape)
    }

    /// The type of `rows` values of this type, along a new leading axis.
    pub(crate) fn stacked(&self, rows: usize) -> Type {
        Type { dtype: self.dtype, shape: [&[rows], &self.shape[..]].concat() }
    }
}

/// The product of the lengths. It saturates, so that an absurd shape meets a size limit and not an overflow.
pub(crate) fn element_count(shape: &[usize]) -> usize {
    shape.iter().fold(1, |count: usize, &length| count.saturating_mul(length))
}

/// The indices of the element at row-major position `flat`.
pub(crate) fn unravel(mut flat: usize, shape: &[usize]) -> Vec<usize> {
    let mut indices = vec![0; shape.len()];
    for (index, &length) in indices.iter_mut().zip(shape).rev() {
        *index = flat % length;
        flat /= length;
    }
    indices
}

/// One element. Every element is a 64-bit word; true is all ones, which is what SIMD comparisons give.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Scalar {
    pub dtype: Dtype,
    pub bits: u64,
}

impl Scalar {
    pub(crate) fn zero(dtype: Dtype) -> Scalar {
        Scalar { dtype, bits: 0 }
    }

    /// The element as a number: true is 1.
    pub(crate) fn to_f64(self) -> f64 {
        match self.dtype {
            Dtype::F64 => f64::from_bits(self.bits),
            Dtype::I64 | Dtype::Bool => self.to_i64() as f64,
        }
    }

    /// The element as Rust's `as i64` gives it.
    pub(crate) fn to_i64(self) -> i64 {
        match self.dtype {
            Dtype::F64 => f64::from_bits(self.bits) as i64,
            Dtype::I64 => self.bits as i64,
            Dtype::Bool => (self.bits & 1) as i64,
        }
    }

    pub(crate) fn convert(self, dtype: Dtype) -> Scalar {
        match dtype {
            Dtype::F64 => self.to_f64().into(),
            Dtype::I64 => self.to_i64().into(),
            Dtype::Bool => (self.to_f64() != 0.0).into(),
        }
    }
}

impl From<f64> for Scalar {
    fn from(x: f64) -> Scalar {
        Scalar { dtype: Dtype::F64, bits: x.to_bits() }
    }
}

impl From<i64> for Scalar {
    fn from(x: i64) -> Scalar {
        Scalar { dtype: Dtype::I64, bits: x as u64 }
    }
}

impl From<bool> for Scalar {
    fn from(x: bool) -> Scalar {
        Scalar { dtype: Dtype::Bool, bits: if x { u64::MAX } else { 0 } }
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.dtype {
            // `Debug` switches to an exponent for very large and very small numbers.
            Dtype::F64 => write!(f, "{:?}", self.to_f64()),
            Dtype::I64 => write!(f, "{}", self.to_i64()),
            Dtype::Bool => write!(f, "{}", self.bits != 0),
        }
    }
}

impl fmt::Display for Dtype {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Dtype::F64 => "f64",
            Dtype::I64 => "i64",
            Dtype::Bool => "bool",
        })
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_scalar() {
            write!(f, "{}", self.dtype)
        } else {
            write!(f, "{}{:?}", self.dtype, self.shape)
        }
    }
}
