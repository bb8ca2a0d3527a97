//! The ways to write a shape.

/// The lengths of an array's axes: `n`, `[rows, columns]`, `(rows, columns)`, or a slice or vector of lengths.
///
/// `()` and `[]` are the shape of a scalar.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a shape",
    note = "a shape is made of host `usize` values; a `let mut` integer stays on the host if it is annotated `: usize`"
)]
pub trait IntoShape: Lengths {}

/// Not nameable outside the crate, which seals [`IntoShape`].
pub trait Lengths {
    /// The length of each axis.
    fn into_shape(self) -> Vec<usize>;
}

macro_rules! shapes {
    ($([$($generics:tt)*] $Shape:ty, |$shape:pat_param| $lengths:expr;)*) => {$(
        impl<$($generics)*> IntoShape for $Shape {}

        impl<$($generics)*> Lengths for $Shape {
            fn into_shape(self) -> Vec<usize> {
                let $shape = self;
                $lengths
            }
        }
    )*};
}

shapes! {
    [] usize, |len| vec![len];
    [const N: usize] [usize; N], |lengths| lengths.to_vec();
    [const N: usize] &[usize; N], |lengths| lengths.to_vec();
    [] &[usize], |lengths| lengths.to_vec();
    [] Vec<usize>, |lengths| lengths;
    [] &Vec<usize>, |lengths| lengths.clone();
    [] (), |()| vec![];
    [] (usize,), |(a,)| vec![a];
    [] (usize, usize), |(a, b)| vec![a, b];
    [] (usize, usize, usize), |(a, b, c)| vec![a, b, c];
    [] (usize, usize, usize, usize), |(a, b, c, d)| vec![a, b, c, d];
}
