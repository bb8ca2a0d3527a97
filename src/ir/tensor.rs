//! Arrays whose elements are known: data, and the values that the interpreter computes.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use super::{Dtype, Scalar, Type};

/// A row-major array of 64-bit words. Clones share the elements, and equality compares bits.
#[derive(Clone, Debug)]
pub(crate) struct Tensor {
    ty: Type,
    words: Arc<Vec<u64>>,
}

impl Tensor {
    pub(crate) fn new(ty: Type, words: Vec<u64>) -> Tensor {
        assert_eq!(ty.len(), words.len(), "the elements must fill {ty}");
        Tensor { ty, words: Arc::new(words) }
    }

    /// An array of `f64`, `i64` or `bool`, from its elements in row-major order.
    pub(crate) fn of<T: Into<Scalar> + Default>(shape: &[usize], elements: impl IntoIterator<Item = T>) -> Tensor {
        let dtype = T::default().into().dtype;
        Tensor::new(Type::new(dtype, shape), elements.into_iter().map(|x| x.into().bits).collect())
    }

    pub(crate) fn scalar(value: impl Into<Scalar>) -> Tensor {
        Tensor::full(&[], value)
    }

    pub(crate) fn full(shape: &[usize], value: impl Into<Scalar>) -> Tensor {
        let value = value.into();
        let ty = Type::new(value.dtype, shape);
        let words = vec![value.bits; ty.len()];
        Tensor::new(ty, words)
    }

    pub(crate) fn zeros(ty: &Type) -> Tensor {
        Tensor::full(&ty.shape, Scalar::zero(ty.dtype))
    }

    pub(crate) fn ty(&self) -> &Type {
        &self.ty
    }

    pub(crate) fn shape(&self) -> &[usize] {
        &self.ty.shape
    }

    pub(crate) fn words(&self) -> &[u64] {
        &self.words
    }

    /// The elements, for updating. They are copied first only if another tensor shares them.
    pub(crate) fn words_mut(&mut self) -> &mut [u64] {
        Arc::make_mut(&mut self.words).as_mut_slice()
    }

    pub(crate) fn get(&self, flat: usize) -> Scalar {
        Scalar { dtype: self.ty.dtype, bits: self.words[flat] }
    }

    pub(crate) fn elements(&self) -> impl Iterator<Item = Scalar> + '_ {
        self.words.iter().map(|&bits| Scalar { dtype: self.ty.dtype, bits })
    }

    /// The elements as numbers: true is 1.
    pub(crate) fn to_f64s(&self) -> Vec<f64> {
        self.elements().map(Scalar::to_f64).collect()
    }

    pub(crate) fn reshaped(&self, shape: &[usize]) -> Tensor {
        let ty = Type::new(self.ty.dtype, shape);
        assert_eq!(ty.len(), self.words.len(), "the elements must fill {ty}");
        Tensor { ty, words: self.words.clone() }
    }

    pub(crate) fn converted(&self, dtype: Dtype) -> Tensor {
        Tensor::new(Type::new(dtype, self.shape()), self.elements().map(|x| x.convert(dtype).bits).collect())
    }
}

impl PartialEq for Tensor {
    fn eq(&self, other: &Tensor) -> bool {
        self.ty == other.ty && (Arc::ptr_eq(&self.words, &other.words) || self.words == other.words)
    }
}

impl Eq for Tensor {}

/// Hashes a spread of the elements, so that looking up large data costs no more than looking up small data.
impl Hash for Tensor {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.ty.hash(state);
        self.words.iter().step_by(self.words.len() / 64 + 1).for_each(|word| word.hash(state));
    }
}
