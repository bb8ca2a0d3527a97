//! Running sums, products and extremes.

use super::{axis_len, misfit, moved, operation};
use crate::ir::{repeat, Binary, Node, Scalar, Step, Window};
use crate::lang::{Int, Real};
use crate::Result;

/// Each element merged with all those before it along `axis`.
pub(super) fn running(op: Binary, x: Node, axis: usize) -> Result<Node> {
    let mut shape = x.shape();
    if shape.is_empty() {
        return misfit("a cumulative operation needs an array, not a scalar".to_owned());
    }
    let part = |range| x.slice(Window::range(axis, range));
    Ok(match axis_len(&shape, axis)? {
        0 | 1 => x,
        // The commonest case needs no loop.
        2 => Node::concat(&[part(0..1), part(0..1).binary(op, part(1..2))], axis),
        len => {
            shape.remove(axis);
            let identity = op.identity(x.dtype()).unwrap_or(Scalar::from(1i64).convert(x.dtype()));
            let (rows, start) = (moved(x, axis, 0), Node::from(identity).broadcast(&shape));
            let looped = repeat((len as i64).into(), len, &[start], |index, total| {
                let total = total[0].binary(op, rows.gather(&[index]));
                Step::next(vec![total], vec![total])
            });
            moved(looped.stacks.first().copied().unwrap_or(Node::POISON), 0, axis)
        }
    })
}

macro_rules! cumulative {
    ($Kind:ident: $($first:ident $along:ident $op:ident $what:literal,)*) => {
        impl $Kind {$(
            #[doc = concat!("The running ", $what, " along the first axis.")]
            #[track_caller]
            pub fn $first(self) -> $Kind {
                self.$along(0)
            }

            #[doc = concat!("The running ", $what, " along one axis.")]
            #[track_caller]
            pub fn $along(self, axis: usize) -> $Kind {
                operation(|| running(Binary::$op, self.0, axis))
            }
        )*}
    };
    ($($Kind:ident)*) => {$(
        cumulative! { $Kind:
            cumsum cumsum_axis Add "sums",
            cumprod cumprod_axis Mul "products",
            cummin cummin_axis Min "minima",
            cummax cummax_axis Max "maxima",
        }
    )*};
}

cumulative!(Real Int);
