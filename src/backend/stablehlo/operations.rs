//! Writes each operation that lowering leaves as the one of StableHLO that means the same.

use super::printer::{integers, list, Frame, Printer, Val};
use crate::ir::{Binary, Combine, Compare, Dtype, Inst, Op, Type, Unary, Window};

fn unary_name(op: Unary) -> &'static str {
    match op {
        Unary::Neg => "negate",
        Unary::Abs => "abs",
        Unary::Not => "not",
        Unary::CountOnes => "popcnt",
        Unary::Sqrt => "sqrt",
        Unary::Floor => "floor",
        Unary::Exp => "exponential",
        Unary::ExpM1 => "exponential_minus_one",
        Unary::Ln => "log",
        Unary::Ln1p => "log_plus_one",
        Unary::Tanh => "tanh",
        Unary::Sin => "sine",
        Unary::Cos => "cosine",
        Unary::Atan => "atan2",
        Unary::TrailingZeros
        | Unary::Trunc
        | Unary::Softplus
        | Unary::Sigmoid
        | Unary::LnGamma
        | Unary::Digamma
        | Unary::Erfc => unreachable!("lowering expands {op:?}"),
    }
}

fn binary_name(op: Binary) -> &'static str {
    match op {
        Binary::Add => "add",
        Binary::Sub => "subtract",
        Binary::Mul => "multiply",
        Binary::Div => "divide",
        Binary::Rem => "remainder",
        Binary::Min => "minimum",
        Binary::Max => "maximum",
        Binary::Pow => "power",
        Binary::And => "and",
        Binary::Or => "or",
        Binary::Xor => "xor",
        Binary::Shl => "shift_left",
        Binary::Shr => "shift_right_arithmetic",
        Binary::Weigh | Binary::ChildKey => unreachable!("lowering expands {op:?}"),
    }
}

impl Printer<'_> {
    pub(super) fn inst(&mut self, frame: &mut Frame, inst: &Inst) -> Vec<Val> {
        let args = self.operands(frame, inst);
        match &inst.op {
            Op::Loop { limit } => self.run_loop(frame, inst, *limit, &args),
            Op::If => self.branch(frame, inst, &args[0]),
            Op::Call(callee) => self.call(callee, &args),
            op => {
                let result = self.operation(op, &args.iter().collect::<Vec<_>>(), frame.function.ty(inst.results[0]));
                vec![if frame.reads_before_update(inst) { self.barrier(&result) } else { result }]
            }
        }
    }

    fn operation(&mut self, op: &Op, args: &[&Val], ty: &Type) -> Val {
        match op {
            Op::Const(value) => self.constant(*value, &[]),
            Op::Iota(_) => self.op("iota", &[], "iota_dimension = 0 : i64", ty),
            Op::Unary(op @ Unary::Atan) => {
                let one = self.constant(1.0, &ty.shape);
                self.op(unary_name(*op), &[args[0], &one], "", ty)
            }
            Op::Unary(op) => self.op(unary_name(*op), args, "", ty),
            Op::Binary(op) => self.op(binary_name(*op), args, "", ty),
            Op::Compare(op) => self.compare(*op, args[0], args[1]),
            Op::Select => self.op("select", args, "", ty),
            Op::Convert(_) => self.op("convert", args, "", ty),
            Op::Reshape(shape) => self.reshape(args[0], shape),
            Op::Broadcast(shape) => self.broadcast(args[0], shape),
            Op::Transpose(axes) => self.op("transpose", args, &format!("permutation = {}", integers(axes)), ty),
            Op::Slice(window) => self.slice(args[0], window, ty),
            Op::UpdateSlice(Window { axis, start, step: 1, .. }, Combine::Set) => {
                let corner =
                    (0..ty.shape.len()).map(|k| self.constant(if k == *axis { *start as i64 } else { 0 }, &[]));
                let corner: Vec<Val> = corner.collect();
                self.op("dynamic_update_slice", &args.iter().copied().chain(&corner).collect::<Vec<_>>(), "", ty)
            }
            Op::Concat { axis } => self.op("concatenate", args, &format!("dimension = {axis} : i64"), ty),
            Op::Reduce(op, axes) => {
                let identity = self.constant(op.identity(ty.dtype).expect("the type rule wants a reducer"), &[]);
                let (axes, combiner) = (format!("dimensions = {}", integers(axes)), self.combiner(*op, ty.dtype));
                self.op_with("reduce", &[args[0], &identity], &axes, &[combiner], ty)
            }
            Op::Dot => self.dot(args, ty),
            Op::Cholesky => self.op("cholesky", args, "lower = true", ty),
            Op::Solve { transposed } => {
                let form = format!("#stablehlo<transpose {}>", if *transposed { "TRANSPOSE" } else { "NO_TRANSPOSE" });
                let attributes = format!("left_side = true, lower = true, unit_diagonal = false, transpose_a = {form}");
                self.op("triangular_solve", args, &attributes, ty)
            }
            Op::Gather if args[1].ty.is_scalar() => self.part(args[0], &args[1..], ty),
            Op::Gather => self.gather(args[0], args[1], ty),
            Op::Scatter(Combine::Set) if args[2].ty.is_scalar() => self.with_part(args[0], args[1], &args[2..]),
            Op::Scatter(combine) => self.scatter(args[0], args[1], args[2], *combine),
            Op::ArgSort => self.argsort(args[0], ty),
            Op::Collective(collective) => self.collective(collective, args[0], ty),
            Op::Loop { .. } | Op::If | Op::Call(_) => unreachable!("`{op}` may have several results"),
            Op::Data(_)
            | Op::WithSlopes
            | Op::UpdateSlice(..)
            | Op::Lu
            | Op::Eigen
            | Op::Custom(_)
            | Op::Draw(..)
            | Op::Check(_)
            | Op::Effect { .. } => unreachable!("lowering replaces `{op}`"),
        }
    }

    /// The region `(a, b) -> a op b`, on scalars.
    pub(super) fn combiner(&mut self, op: Binary, dtype: Dtype) -> String {
        let ty = Type::scalar(dtype);
        self.region(&[ty.clone(), ty.clone()], |printer, x| vec![printer.op(binary_name(op), &[&x[0], &x[1]], "", &ty)])
    }

    pub(super) fn compare(&mut self, op: Compare, left: &Val, right: &Val) -> Val {
        let direction = format!("#stablehlo<comparison_direction {}>", format!("{op:?}").to_uppercase());
        let order = match left.ty.dtype {
            Dtype::F64 => "FLOAT",
            Dtype::I64 => "SIGNED",
            Dtype::Bool => "UNSIGNED",
        };
        let attributes =
            format!("comparison_direction = {direction}, compare_type = #stablehlo<comparison_type {order}>");
        self.op("compare", &[left, right], &attributes, &Type::new(Dtype::Bool, &left.ty.shape))
    }

    pub(super) fn reshape(&mut self, x: &Val, shape: &[usize]) -> Val {
        self.op("reshape", &[x], "", &Type::new(x.ty.dtype, shape))
    }

    pub(super) fn broadcast(&mut self, x: &Val, shape: &[usize]) -> Val {
        let axes = format!("broadcast_dimensions = {}", integers(0..x.ty.shape.len()));
        self.op("broadcast_in_dim", &[x], &axes, &Type::new(x.ty.dtype, shape))
    }

    /// Strides are positive, so a window that runs backwards is taken forwards and reversed.
    fn slice(&mut self, x: &Val, &Window { axis, start, step, len }: &Window, ty: &Type) -> Val {
        let span = step.unsigned_abs() * (len - 1);
        let first = if step < 0 { start - span } else { start };
        let along = |own: usize, others: &[usize]| {
            integers(others.iter().enumerate().map(|(k, &other)| if k == axis { own } else { other }))
        };
        let attributes = format!(
            "start_indices = {}, limit_indices = {}, strides = {}",
            along(first, &vec![0; ty.shape.len()]),
            along(first + span + 1, &ty.shape),
            along(step.unsigned_abs(), &vec![1; ty.shape.len()]),
        );
        let forwards = self.op("slice", &[x], &attributes, ty);
        if step > 0 {
            return forwards;
        }
        self.op("reverse", &[&forwards], &format!("dimensions = {}", integers([axis])), ty)
    }

    /// By default an accelerator may round the factors to fewer digits.
    fn dot(&mut self, args: &[&Val], ty: &Type) -> Val {
        let attributes = format!(
            "dot_dimension_numbers = #stablehlo.dot<lhs_contracting_dimensions = [{}], rhs_contracting_dimensions = [0]>, \
             precision_config = [#stablehlo<precision HIGHEST>, #stablehlo<precision HIGHEST>]",
            args[0].ty.shape.len() - 1,
        );
        self.op("dot_general", args, &attributes, ty)
    }

    /// Where `x[indices…]` starts, and its shape with the indexed axes kept.
    fn place(&mut self, x: &Val, indices: &[&Val]) -> (Vec<Val>, Vec<usize>) {
        let axis = |(k, &len): (usize, &usize)| match indices.get(k) {
            Some(&index) => (index.clone(), 1),
            None => (self.constant(0i64, &[]), len),
        };
        x.ty.shape.iter().enumerate().map(axis).unzip()
    }

    /// `x[indices…]` for scalars, which `dynamic_slice` clamps.
    fn part(&mut self, x: &Val, indices: &[&Val], ty: &Type) -> Val {
        let (corner, shape) = self.place(x, indices);
        let (args, sizes): (Vec<&Val>, _) = ([x].into_iter().chain(&corner).collect(), integers(&shape));
        let part = self.op("dynamic_slice", &args, &format!("slice_sizes = {sizes}"), &Type::new(ty.dtype, &shape));
        self.reshape(&part, &ty.shape)
    }

    fn with_part(&mut self, base: &Val, part: &Val, indices: &[&Val]) -> Val {
        let (corner, shape) = self.place(base, indices);
        let part = self.reshape(part, &shape);
        self.op("dynamic_update_slice", &[base, &part].into_iter().chain(&corner).collect::<Vec<_>>(), "", &base.ty)
    }

    /// The rows of `x` at a vector of indices, which are in range.
    fn gather(&mut self, x: &Val, rows: &Val, ty: &Type) -> Val {
        let attributes = format!(
            "dimension_numbers = #stablehlo.gather<offset_dims = [{}], collapsed_slice_dims = [0], start_index_map = [0], \
             index_vector_dim = 1>, slice_sizes = {}, indices_are_sorted = false",
            list(1..ty.shape.len()),
            integers([&1].into_iter().chain(&ty.shape[1..])),
        );
        self.op("gather", &[x, rows], &attributes, ty)
    }

    /// Updates the rows of `base` at a vector of indices, which are in range, in any order.
    fn scatter(&mut self, base: &Val, update: &Val, rows: &Val, combine: Combine) -> Val {
        let element = Type::scalar(base.ty.dtype);
        let merge = match combine.merge() {
            Some(op) => self.combiner(op, element.dtype),
            None => self.region(&[element.clone(), element], |_, x| vec![x[1].clone()]),
        };
        let attributes = format!(
            "scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [{}], inserted_window_dims = [0], \
             scatter_dims_to_operand_dims = [0], index_vector_dim = 1>, indices_are_sorted = false, unique_indices = false",
            list(1..base.ty.shape.len()),
        );
        self.op_with("scatter", &[base, rows, update], &attributes, &[merge], &base.ty)
    }

    /// A stable sort of the keys together with their positions, in which a number comes before NaN.
    fn argsort(&mut self, keys: &Val, ty: &Type) -> Val {
        let axis = ty.shape.len() - 1;
        let positions = self.op("iota", &[], &format!("iota_dimension = {axis} : i64"), ty);
        let params = [keys.ty.dtype, keys.ty.dtype, Dtype::I64, Dtype::I64].map(Type::scalar);
        let comes_first = self.region(&params, |printer, x| {
            let is_less = printer.compare(Compare::Lt, &x[0], &x[1]);
            let (is_number, is_nan) =
                (printer.compare(Compare::Eq, &x[0], &x[0]), printer.compare(Compare::Ne, &x[1], &x[1]));
            let is_before_nan = printer.op("and", &[&is_number, &is_nan], "", &is_less.ty);
            vec![printer.op("or", &[&is_less, &is_before_nan], "", &is_less.ty)]
        });
        let (attributes, types) =
            (format!("dimension = {axis} : i64, is_stable = true"), [keys.ty.clone(), ty.clone()]);
        self.instruction("stablehlo.sort", &[keys, &positions], &attributes, &[comes_first], &types).remove(1)
    }
}
