//! The text form of a function, for tests and debugging.

use std::fmt::{self, Display, Formatter};

use super::{Block, Function, Op, Strategy, Value, Window};

impl Display for Value {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "v{}", self.0)
    }
}

impl Display for Window {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "[axis {}, {} from {} by {}]", self.axis, self.len, self.start, self.step)
    }
}

fn lowercase(name: impl fmt::Debug) -> String {
    format!("{name:?}").to_lowercase()
}

impl Display for Op {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Op::Const(value) => write!(f, "{value}"),
            Op::Data(_) => f.write_str("data"),
            Op::Iota(_) => f.write_str("iota"),
            Op::Unary(op) => f.write_str(&lowercase(op)),
            Op::Binary(op) => f.write_str(&lowercase(op)),
            Op::Compare(op) => f.write_str(&lowercase(op)),
            Op::Select => f.write_str("select"),
            Op::WithSlopes => f.write_str("with_slopes"),
            Op::Convert(_) => f.write_str("convert"),
            Op::Reshape(_) => f.write_str("reshape"),
            Op::Broadcast(_) => f.write_str("broadcast"),
            Op::Transpose(axes) => write!(f, "transpose{axes:?}"),
            Op::Slice(window) => write!(f, "slice{window}"),
            Op::UpdateSlice(window, combine) => write!(f, "update.{}{window}", lowercase(combine)),
            Op::Concat { axis } => write!(f, "concat[{axis}]"),
            Op::Reduce(op, axes) => write!(f, "reduce.{}{axes:?}", lowercase(op)),
            Op::Dot => f.write_str("dot"),
            Op::Cholesky => f.write_str("cholesky"),
            Op::Solve { transposed } => f.write_str(if *transposed { "solve.transposed" } else { "solve" }),
            Op::Lu => f.write_str("lu"),
            Op::Eigen => f.write_str("eigen"),
            Op::Gather => f.write_str("gather"),
            Op::Scatter(combine) => write!(f, "scatter.{}", lowercase(combine)),
            Op::ArgSort => f.write_str("argsort"),
            Op::Custom(custom) => write!(f, "custom[{}]", custom.name),
            Op::Draw(law, _) => write!(f, "draw.{}", lowercase(law)),
            Op::Collective(it) => write!(f, "{}{:?}", lowercase(it.exchange), it.groups.lists()),
            Op::Check(check) => write!(f, "check.{}", lowercase(check.severity)),
            Op::Loop { limit } => write!(f, "loop[{limit}]"),
            Op::If => f.write_str("if"),
            Op::Call(callee) => write!(f, "call[{}]", callee.name),
            Op::Effect { id, .. } => write!(f, "effect[{id}]"),
        }
    }
}

impl Display for Function {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "fn {}", self.name)?;
        self.print_block(f, &self.body, 0)
    }
}

impl Function {
    fn print_block(&self, f: &mut Formatter<'_>, block: &Block, indent: usize) -> fmt::Result {
        let typed =
            |values: &[Value]| values.iter().map(|&v| format!("{v}: {}", self.ty(v))).collect::<Vec<_>>().join(", ");
        let plain = |values: &[Value]| values.iter().map(|value| format!(" {value}")).collect::<String>();
        let margin = " ".repeat(indent);
        if block.strategy != Strategy::Plain {
            write!(f, " {}", lowercase(block.strategy))?;
        }
        writeln!(f, " ({}) {{", typed(&block.params))?;
        for inst in self.insts(block) {
            let equals = if inst.results.is_empty() { "" } else { " = " };
            write!(f, "{margin}  {}{equals}{}{}", typed(&inst.results), inst.op, plain(&inst.args))?;
            inst.regions.iter().try_for_each(|region| self.print_block(f, region, indent + 2))?;
            // `{:#}` adds the source locations.
            if f.alternate() {
                write!(f, "  // {}", inst.location)?;
            }
            writeln!(f)?;
        }
        write!(f, "{margin}  yield{}\n{margin}}}", plain(&block.results))
    }
}
