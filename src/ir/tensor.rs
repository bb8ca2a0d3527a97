//! Arrays whose elements are known: data, and the values that the interpreter computes.

use std::hash::{Hash, Hasher};
use std::sync::{Arc, OnceLock};

use super::{Dtype, Scalar, Type};
use crate::{Error, ErrorKind, Result};

/// A row-major array of 64-bit words. Clones share the elements, and equality compares bits.
#[derive(Clone, Debug)]
pub(crate) struct Tensor {
    ty: Type,
    storage: Storage,
}

#[derive(Clone, Debug)]
enum Storage {
    Rows(Arc<Vec<u64>>),
    Columns(Arc<Columns>),
}

/// A matrix that is stored as its transpose, which is how a product reads a tall one.
#[derive(Debug)]
struct Columns {
    transpose: Tensor,
    /// A second copy, made only if something asks for the words in order.
    rows: OnceLock<Arc<Vec<u64>>>,
}

impl Columns {
    fn word(&self, flat: usize) -> u64 {
        let (columns, rows) = (self.transpose.shape()[0], self.transpose.shape()[1]);
        self.transpose.words()[flat % columns * rows + flat / columns]
    }

    #[cold]
    fn rows(&self) -> &Arc<Vec<u64>> {
        self.rows.get_or_init(|| Arc::new((0..self.transpose.ty.len()).map(|flat| self.word(flat)).collect()))
    }
}

impl Tensor {
    /// From this many elements on, a second copy of data is worth avoiding.
    pub(crate) const LARGE: usize = 1 << 20;

    pub(crate) fn new(ty: Type, words: Vec<u64>) -> Tensor {
        assert_eq!(ty.len(), words.len(), "the elements must fill {ty}");
        Tensor { ty, storage: Storage::Rows(Arc::new(words)) }
    }

    /// Makes room in `words` for a copy of a user's array, which may be a view that takes no memory itself.
    pub(crate) fn reserve(words: &mut Vec<u64>, shape: &[usize]) -> Result<()> {
        let ty = Type::new(Dtype::F64, shape);
        ty.require_within_limits()?;
        let refused = |_| Error::new(ErrorKind::Limit, format!("cannot allocate a copy of data of shape {shape:?}"));
        words.try_reserve_exact(ty.len().saturating_sub(words.len())).map_err(refused)
    }

    /// The transpose of a matrix, which shares its elements.
    pub(crate) fn lazily_transposed(self) -> Tensor {
        let ty = Type::new(self.ty.dtype, &[self.shape()[1], self.shape()[0]]);
        Tensor { ty, storage: Storage::Columns(Arc::new(Columns { transpose: self, rows: OnceLock::new() })) }
    }

    /// The transpose, if that is what is stored.
    pub(crate) fn stored_transpose(&self) -> Option<&Tensor> {
        match &self.storage {
            Storage::Rows(_) => None,
            Storage::Columns(columns) => Some(&columns.transpose),
        }
    }

    fn rows(&self) -> &Arc<Vec<u64>> {
        match &self.storage {
            Storage::Rows(words) => words,
            Storage::Columns(columns) => columns.rows(),
        }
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

    /// This copies a matrix with a [stored transpose](Self::stored_transpose), as `get` and `elements` do not.
    pub(crate) fn words(&self) -> &[u64] {
        self.rows()
    }

    /// The elements, for updating. They are copied first only if another tensor shares them.
    pub(crate) fn words_mut(&mut self) -> &mut [u64] {
        if let Storage::Columns(columns) = &self.storage {
            self.storage = Storage::Rows(columns.rows().clone());
        }
        let Storage::Rows(words) = &mut self.storage else { unreachable!("it is stored by rows now") };
        Arc::make_mut(words).as_mut_slice()
    }

    pub(crate) fn get(&self, flat: usize) -> Scalar {
        let bits = match &self.storage {
            Storage::Rows(words) => words[flat],
            Storage::Columns(columns) => columns.word(flat),
        };
        Scalar { dtype: self.ty.dtype, bits }
    }

    pub(crate) fn elements(&self) -> impl Iterator<Item = Scalar> + '_ {
        (0..self.ty.len()).map(|flat| self.get(flat))
    }

    /// The elements as numbers: true is 1.
    pub(crate) fn to_f64s(&self) -> Vec<f64> {
        self.elements().map(Scalar::to_f64).collect()
    }

    pub(crate) fn reshaped(&self, shape: &[usize]) -> Tensor {
        let ty = Type::new(self.ty.dtype, shape);
        assert_eq!(ty.len(), self.ty.len(), "the elements must fill {ty}");
        let storage = if ty == self.ty { self.storage.clone() } else { Storage::Rows(self.rows().clone()) };
        Tensor { ty, storage }
    }

    pub(crate) fn converted(&self, dtype: Dtype) -> Tensor {
        Tensor::new(Type::new(dtype, self.shape()), self.elements().map(|x| x.convert(dtype).bits).collect())
    }
}

impl PartialEq for Tensor {
    fn eq(&self, other: &Tensor) -> bool {
        self.ty == other.ty
            && match (&self.storage, &other.storage) {
                (Storage::Rows(own), Storage::Rows(other)) => Arc::ptr_eq(own, other) || own == other,
                (Storage::Columns(own), Storage::Columns(other)) => own.transpose == other.transpose,
                _ => self.elements().eq(other.elements()),
            }
    }
}

impl Eq for Tensor {}

/// Hashes a spread of the elements, so that looking up large data costs no more than looking up small data.
impl Hash for Tensor {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.ty.hash(state);
        let len = self.ty.len();
        (0..len).step_by(len / 64 + 1).for_each(|flat| self.get(flat).bits.hash(state));
    }
}

#[cfg(test)]
mod tests {
    use std::hash::BuildHasher;

    use super::*;

    #[test]
    fn a_matrix_is_the_same_however_it_is_stored() {
        let (plain, transpose) = (Tensor::of(&[3, 2], 0..6i64), Tensor::of(&[2, 3], [0i64, 2, 4, 1, 3, 5]));
        let mut lazy = transpose.clone().lazily_transposed();
        let hash = |tensor: &Tensor| rustc_hash::FxBuildHasher.hash_one(tensor);
        assert_eq!((&lazy, hash(&lazy), lazy.words()), (&plain, hash(&plain), plain.words()));
        assert_eq!(lazy.reshaped(&[2, 3]), plain.reshaped(&[2, 3]));
        assert_ne!(lazy, plain.reshaped(&[2, 3]).lazily_transposed());

        let before = lazy.clone();
        lazy.words_mut()[1] = 9;
        assert_eq!((lazy.words(), lazy.stored_transpose()), (&[0, 9, 2, 3, 4, 5][..], None));
        assert_eq!((&before, before.stored_transpose()), (&plain, Some(&transpose)));
    }
}
