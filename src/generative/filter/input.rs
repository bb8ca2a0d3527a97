//! Host values for the traced input of a filter's step.

use crate::ir::{Dtype, Tensor};
use crate::model::{array_of, fits, Unusable};
use crate::{Bool, ChoiceValue, Error, ErrorKind, Int, Real, Result};

/// A host value for the input `I` of a [`ParticleFilter`](super::ParticleFilter)'s step: `()` for `()`, any
/// [`ChoiceValue`] for a [`Real`], an [`Int`] or a [`Bool`], and a tuple of up to six such values for a tuple.
pub trait StepInput<I>: Supply<I> {}

impl<T: Supply<I>, I> StepInput<I> for T {}

/// Not nameable outside the crate, which seals [`StepInput`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be given to a step whose input is `{I}`",
    note = "an input is `()`, a `Real`, an `Int`, a `Bool` or a tuple of them, given as host numbers or arrays"
)]
pub trait Supply<I> {
    fn supply(&self, supplied: &mut Supplied);
}

/// Each array as it was given, with the type of element that the step takes.
pub struct Supplied(Vec<(Result<Tensor, Unusable>, Dtype)>);

pub(super) fn arrays<I>(input: &impl Supply<I>) -> Result<Vec<Tensor>> {
    let mut supplied = Supplied(vec![]);
    input.supply(&mut supplied);
    let refuse = |kind, fault: &str| Error::new(kind, format!("the input cannot be used: {fault}"));
    let checked = supplied.0.into_iter().map(|(array, dtype)| {
        let array = array.map_err(|(kind, fault)| refuse(kind, fault))?;
        let unfit = array.elements().find(|&value| !fits(value, dtype));
        let wanted = match dtype {
            Dtype::F64 => "a number",
            Dtype::I64 => "an integer",
            Dtype::Bool => "a bool, 0 or 1",
        };
        unfit.map_or_else(
            || Ok(array.converted(dtype)),
            |value| Err(refuse(ErrorKind::Data, &format!("{value} is not {wanted}"))),
        )
    });
    checked.collect()
}

macro_rules! arrays {
    ($($Kind:ident $dtype:ident),*) => {$(
        impl<V: ChoiceValue> Supply<$Kind> for V {
            fn supply(&self, supplied: &mut Supplied) {
                supplied.0.push((array_of(self), Dtype::$dtype));
            }
        }
    )*};
}

arrays!(Real F64, Int I64, Bool Bool);

macro_rules! tuples {
    ($(($($V:ident $I:ident $field:tt),*))*) => {$(
        impl<$($V: Supply<$I>, $I),*> Supply<($($I,)*)> for ($($V,)*) {
            fn supply(&self, _supplied: &mut Supplied) {
                $(self.$field.supply(_supplied);)*
            }
        }
    )*};
}

tuples! {
    ()
    (V0 I0 0, V1 I1 1)
    (V0 I0 0, V1 I1 1, V2 I2 2)
    (V0 I0 0, V1 I1 1, V2 I2 2, V3 I3 3)
    (V0 I0 0, V1 I1 1, V2 I2 2, V3 I3 3, V4 I4 4)
    (V0 I0 0, V1 I1 1, V2 I2 2, V3 I3 3, V4 I4 4, V5 I5 5)
}
