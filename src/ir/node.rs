//! An untyped handle to a value of the function being traced, with a method for each operation.

use std::ops;

use super::{
    element_count, trace, Binary, Check, Combine, Compare, Dtype, Evidence, Law, Op, Range, Scalar, Severity, Shared,
    Tensor, Type, Unary, Value, Window,
};
use crate::{Error, ErrorKind};

/// Elementwise methods broadcast their operands, but never convert them: element types must agree.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Node {
    value: Value,
    trace: u32,
}

impl<T: Into<Scalar>> From<T> for Node {
    fn from(value: T) -> Node {
        Node::apply(Op::Const(value.into()), &[])
    }
}

impl Node {
    /// What operations give once the trace has failed. It reads as a scalar `f64`.
    pub(crate) const POISON: Node = Node { value: Value(0), trace: u32::MAX };

    pub(super) fn new(value: Value, trace: u32) -> Node {
        Node { value, trace }
    }

    pub(super) fn trace(self) -> u32 {
        self.trace
    }

    /// The value in the finished function.
    pub(crate) fn value(self) -> Value {
        self.value
    }

    /// Emits an operation with one result and no regions.
    pub(crate) fn apply(op: Op, args: &[Node]) -> Node {
        trace::emit(op, args, vec![]).map_or(Node::POISON, |results| results[0])
    }

    pub(crate) fn data(tensor: Tensor) -> Node {
        if tensor.ty().is_scalar() {
            return tensor.get(0).into();
        }
        Node::apply(Op::Data(tensor), &[])
    }

    pub(crate) fn iota(len: usize) -> Node {
        Node::apply(Op::Iota(len), &[])
    }

    pub(crate) fn zeros(ty: &Type) -> Node {
        Node::from(Scalar::zero(ty.dtype)).broadcast(&ty.shape)
    }

    pub(crate) fn ty(self) -> Type {
        trace::inspect(self, |function, value| function.ty(value).clone()).unwrap_or(Type::scalar(Dtype::F64))
    }

    pub(crate) fn dtype(self) -> Dtype {
        trace::inspect(self, |function, value| function.ty(value).dtype).unwrap_or(Dtype::F64)
    }

    pub(crate) fn shape(self) -> Vec<usize> {
        self.ty().shape
    }

    fn has_shape(self, shape: &[usize]) -> bool {
        trace::inspect(self, |function, value| function.ty(value).has_shape(shape)).unwrap_or(shape.is_empty())
    }

    pub(crate) fn rank(self) -> usize {
        trace::inspect(self, |function, value| function.ty(value).shape.len()).unwrap_or(0)
    }

    /// The number of elements.
    pub(crate) fn len(self) -> usize {
        trace::inspect(self, |function, value| function.ty(value).len()).unwrap_or(1)
    }

    pub(crate) fn range(self) -> Range {
        trace::inspect(self, |function, value| function.range(value)).unwrap_or(Range::any(Dtype::I64))
    }

    /// The type that `op`, which has one result and no regions, would give.
    pub(crate) fn result_type(op: &Op, args: &[Node]) -> Option<Type> {
        let types: Vec<Type> = args.iter().map(|arg| arg.ty()).collect();
        op.result_types(&types.iter().collect::<Vec<_>>(), &[]).ok()?.pop()
    }

    /// The range that `op`, which has one result and no regions, would give.
    pub(crate) fn result_range(op: &Op, args: &[Node], result: &Type) -> Range {
        let types: Vec<Type> = args.iter().map(|arg| arg.ty()).collect();
        Range::of(op, &types.iter().zip(args).map(|(ty, arg)| (ty, arg.range())).collect::<Vec<_>>(), result)
    }

    /// The operation and the operands that give this value, unless it is a parameter or comes from a region, a call
    /// or other replicas.
    pub(crate) fn definition(self) -> Option<(Op, Vec<Node>)> {
        trace::inspect_with(self, |tracer| {
            let inst = tracer.builder.function.definition(self.value).filter(|inst| inst.regions.is_empty())?;
            let args = tracer.nodes(&inst.args);
            (!matches!(inst.op, Op::Call(_) | Op::Collective(_) | Op::Effect { .. })).then(|| (inst.op.clone(), args))
        })?
    }

    /// The line of the operation that gives this value, or the current one for a parameter.
    pub(crate) fn location(self) -> super::Location {
        trace::inspect(self, |function, value| Some(function.definition(value)?.location))
            .flatten()
            .unwrap_or_else(trace::location)
    }

    /// Whether an operation that passes `test` gives this value. It costs far less than [`Node::definition`].
    pub(crate) fn is_given_by(self, test: impl FnOnce(&Op) -> bool) -> bool {
        trace::inspect(self, |function, value| function.definition(value).is_some_and(|inst| test(&inst.op)))
            == Some(true)
    }

    /// The constant that every element equals, if this is a constant or a broadcast of one.
    pub(crate) fn constant(self) -> Option<Scalar> {
        trace::inspect(self, |function, mut value| loop {
            let inst = function.definition(value)?;
            match inst.op {
                Op::Const(scalar) => return Some(scalar),
                Op::Broadcast(_) => value = inst.args[0],
                _ => return None,
            }
        })?
    }

    /// The scalar that this array repeats, if it is a broadcast of one.
    pub(crate) fn repeated_scalar(self) -> Option<Node> {
        match self.definition()? {
            (Op::Broadcast(_), args) if args[0].rank() == 0 => Some(args[0]),
            _ => None,
        }
    }

    /// Whether this is data or a constant, or a view of one, with no NaN and no infinity.
    pub(crate) fn is_finite_data(self) -> bool {
        match self.definition() {
            Some((Op::Const(value), _)) => value.to_f64().is_finite(),
            Some((Op::Data(tensor), _)) => tensor.elements().all(|value| value.to_f64().is_finite()),
            Some((op, args)) => (op.is_view() || op == Op::Gather) && args[0].is_finite_data(),
            None => false,
        }
    }

    /// The shape to which all of `shapes` broadcast: scalars stretch, and so do axes of length 1 at equal rank.
    pub(crate) fn common_shape(shapes: impl IntoIterator<Item = Vec<usize>>) -> Result<Vec<usize>, Error> {
        shapes.into_iter().filter(|shape| !shape.is_empty()).try_fold(vec![], |common, shape| {
            if common.is_empty() {
                return Ok(shape);
            }
            let reason = if common.len() != shape.len() {
                "ranks are never promoted, so reshape one of them"
            } else if common.iter().zip(&shape).any(|(&a, &b)| a != b && a != 1 && b != 1) {
                "only an axis of length 1 is repeated"
            } else {
                return Ok(common.iter().zip(&shape).map(|(&a, &b)| if a == 1 { b } else { a }).collect());
            };
            Err(Error::new(ErrorKind::Shape, format!("shapes {common:?} and {shape:?} do not match: {reason}")))
        })
    }

    /// Broadcasts all of `nodes` to their common shape.
    pub(crate) fn aligned(nodes: &[Node]) -> Vec<Node> {
        if nodes.iter().all(|node| node.rank() == 0) {
            return nodes.to_vec();
        }
        match Node::common_shape(nodes.iter().map(|node| node.shape())) {
            Ok(shape) => nodes.iter().map(|node| node.broadcast(&shape)).collect(),
            Err(error) => vec![trace::fail(error); nodes.len()],
        }
    }

    pub(crate) fn unary(self, op: Unary) -> Node {
        Node::apply(Op::Unary(op), &[self])
    }

    pub(crate) fn binary(self, op: Binary, other: impl Into<Node>) -> Node {
        Node::apply(Op::Binary(op), &Node::aligned(&[self, other.into()]))
    }

    pub(crate) fn compare(self, op: Compare, other: impl Into<Node>) -> Node {
        Node::apply(Op::Compare(op), &Node::aligned(&[self, other.into()]))
    }

    /// `self · other`, but 0 where `self` is 0.
    pub(crate) fn weigh(self, other: impl Into<Node>) -> Node {
        self.binary(Binary::Weigh, other)
    }

    pub(crate) fn recip(self) -> Node {
        Node::from(1.0) / self
    }

    pub(crate) fn select(self, if_true: impl Into<Node>, if_false: impl Into<Node>) -> Node {
        Node::apply(Op::Select, &Node::aligned(&[self, if_true.into(), if_false.into()]))
    }

    /// The same value, with a derivative written by hand: each pair is an operand and the slope with respect to it.
    pub(crate) fn with_slopes(self, slopes: &[(Node, Node)]) -> Node {
        let args: Vec<Node> =
            [self].into_iter().chain(slopes.iter().flat_map(|&(operand, slope)| [operand, slope])).collect();
        Node::apply(Op::WithSlopes, &Node::aligned(&args))
    }

    /// As Rust's `as`; a number becomes true if it is not zero.
    pub(crate) fn convert(self, to: Dtype) -> Node {
        match (self.dtype(), to) {
            (from, to) if from == to => self,
            (from, Dtype::Bool) => self.compare(Compare::Ne, Scalar::zero(from)),
            _ => Node::apply(Op::Convert(to), &[self]),
        }
    }

    pub(crate) fn reshape(self, shape: &[usize]) -> Node {
        if self.has_shape(shape) {
            return self;
        }
        Node::apply(Op::Reshape(shape.to_vec()), &[self])
    }

    pub(crate) fn flatten(self) -> Node {
        self.reshape(&[self.len()])
    }

    pub(crate) fn broadcast(self, shape: &[usize]) -> Node {
        if self.has_shape(shape) {
            return self;
        }
        Node::apply(Op::Broadcast(shape.to_vec()), &[self])
    }

    /// Repeats the array along new axes before and after its own.
    pub(crate) fn spread(self, before: &[usize], after: &[usize]) -> Node {
        let own = self.shape();
        let padded = [vec![1; before.len()], own.clone(), vec![1; after.len()]].concat();
        let source = if own.is_empty() { self } else { self.reshape(&padded) };
        source.broadcast(&[before, &own, after].concat())
    }

    pub(crate) fn transpose(self, axes: &[usize]) -> Node {
        Node::apply(Op::Transpose(axes.to_vec()), &[self])
    }

    pub(crate) fn slice(self, window: Window) -> Node {
        Node::apply(Op::Slice(window), &[self])
    }

    pub(crate) fn update_slice(self, window: Window, combine: Combine, update: Node) -> Node {
        Node::apply(Op::UpdateSlice(window, combine), &[self, update])
    }

    pub(crate) fn concat(parts: &[Node], axis: usize) -> Node {
        Node::apply(Op::Concat { axis }, parts)
    }

    /// Folds away `axes`, which ascend.
    pub(crate) fn reduce(self, op: Binary, axes: &[usize]) -> Node {
        if axes.is_empty() {
            return self;
        }
        Node::apply(Op::Reduce(op, axes.to_vec()), &[self])
    }

    pub(crate) fn reduce_all(self, op: Binary) -> Node {
        self.reduce(op, &(0..self.rank()).collect::<Vec<_>>())
    }

    pub(crate) fn sum(self) -> Node {
        self.reduce_all(Binary::Add)
    }

    /// The product of two matrices or vectors.
    pub(crate) fn dot(self, other: Node) -> Node {
        if self.rank() == 1 && self.shape() == other.shape() {
            return (self * other).sum();
        }
        Node::apply(Op::Dot, &[self, other])
    }

    pub(crate) fn cholesky(self) -> Node {
        Node::apply(Op::Cholesky, &[self])
    }

    /// Solves a system whose matrix is this lower triangular one, or its transpose.
    pub(crate) fn solve(self, transposed: bool, right_side: Node) -> Node {
        Node::apply(Op::Solve { transposed }, &[self, right_side])
    }

    /// Indexes the leading axes. Indices broadcast together and clamp: a user's index needs a [`Node::check`] too.
    /// An empty axis gives zeros.
    pub(crate) fn gather(self, indices: &[Node]) -> Node {
        let (indices, ty) = (Node::aligned(indices), self.ty());
        match ty.shape.split_at_checked(indices.len()) {
            Some((indexed, rest)) if indexed.contains(&0) => {
                Node::zeros(&Type::new(ty.dtype, &[&indices[0].shape(), rest].concat()))
            }
            _ => Node::apply(Op::Gather, &[&[self], &indices[..]].concat()),
        }
    }

    /// Writes where [`Node::gather`] reads. A scalar update is broadcast.
    pub(crate) fn scatter(self, indices: &[Node], combine: Combine, mut update: Node) -> Node {
        let (indices, shape) = (Node::aligned(indices), self.shape());
        match (shape.split_at_checked(indices.len()), indices.first()) {
            (Some((indexed, _)), _) if element_count(indexed) == 0 => return self,
            (Some((_, rest)), Some(index)) if update.rank() == 0 => {
                update = update.broadcast(&[&index.shape(), rest].concat());
            }
            _ => {}
        }
        Node::apply(Op::Scatter(combine), &[&[self, update], &indices[..]].concat())
    }

    /// Independent draws from one stream of a key. The parameters are broadcast to `shape`.
    pub(crate) fn draw(law: Law, key: Node, stream: Node, parameters: &[Node], shape: &[usize]) -> Node {
        let parameters = parameters.iter().map(|parameter| parameter.broadcast(shape));
        Node::apply(Op::Draw(law, shape.to_vec()), &[key, stream].into_iter().chain(parameters).collect::<Vec<_>>())
    }

    /// Ends the run unless every element of `self` is true. `describe` is given `values` at the first false one, and
    /// its error gets the current location.
    pub(crate) fn check(
        self,
        severity: Severity,
        values: &[Node],
        describe: impl Fn(&Evidence) -> Error + Send + Sync + 'static,
    ) {
        let args = Node::aligned(&[&[self], values].concat());
        let location = trace::location();
        let describe = Box::new(move |evidence: &Evidence| describe(evidence).at(location));
        trace::emit(Op::Check(Shared::new(Check { severity, rank: args[0].rank(), describe })), &args, vec![]);
    }
}

macro_rules! operators {
    ($($Trait:ident $method:ident $op:ident),*) => {$(
        impl<T: Into<Node>> ops::$Trait<T> for Node {
            type Output = Node;

            fn $method(self, other: T) -> Node {
                self.binary(Binary::$op, other)
            }
        }
    )*};
}

operators!(Add add Add, Sub sub Sub, Mul mul Mul, Div div Div, BitAnd bitand And, BitOr bitor Or);

impl ops::Neg for Node {
    type Output = Node;

    fn neg(self) -> Node {
        self.unary(Unary::Neg)
    }
}

impl ops::Not for Node {
    type Output = Node;

    fn not(self) -> Node {
        self.unary(Unary::Not)
    }
}
