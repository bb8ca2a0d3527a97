//! The text of a module: its types, constants, instructions and functions, in the generic form of MLIR.

use std::fmt::{Display, Write};

use rustc_hash::{FxHashMap, FxHashSet};

use super::fences::updated_arrays;
use super::lower::{Lowered, Special};
use super::{Options, Precision};
use crate::ir::{Block, Dtype, Function, Op, Scalar, Shared, Type, Value};

/// An SSA value of the text.
#[derive(Clone)]
pub(super) struct Val {
    pub name: String,
    pub ty: Type,
    precision: Precision,
}

impl Val {
    pub(super) fn spelled_type(&self) -> String {
        let element = match self.ty.dtype {
            Dtype::F64 => self.precision.name(),
            Dtype::I64 => "i64",
            Dtype::Bool => "i1",
        };
        format!("tensor<{}{element}>", self.ty.shape.iter().map(|len| format!("{len}x")).collect::<String>())
    }
}

pub(super) fn list<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

/// An attribute that is a list of integers.
pub(super) fn integers<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    match list(items) {
        items if items.is_empty() => "array<i64>".to_owned(),
        items => format!("array<i64: {items}>"),
    }
}

/// A string literal. All but a few harmless characters are escaped, byte by byte.
fn quoted(text: &str) -> String {
    let escaped = |byte: u8| match byte {
        b' ' | b'_' | b'0'..=b'9' | b'a'..=b'z' | b'A'..=b'Z' => char::from(byte).to_string(),
        _ => format!("\\{byte:02X}"),
    };
    format!("\"{}\"", text.bytes().map(escaped).collect::<String>())
}

/// The nearest `f32`, except that no other number becomes 0, 1 or infinite: such constants are guards and bounds.
pub(super) fn narrowed(x: f64) -> f32 {
    let size = match x.abs() {
        size if size == 0.0 || size == 1.0 || !size.is_finite() => return x as f32,
        size if size < 1.0 => (size as f32).clamp(f32::MIN_POSITIVE, 1f32.next_down()),
        size => (size as f32).clamp(1f32.next_up(), f32::MAX),
    };
    size.copysign(x as f32)
}

/// The block that is being written.
#[derive(Default)]
struct Scope {
    lines: String,
    /// Each block has its own, so that no loop carries one.
    constants: FxHashMap<(Scalar, Vec<usize>), Val>,
}

/// A function of the IR, and the values of the text that stand for its own.
pub(super) struct Frame<'f> {
    pub function: &'f Function,
    pub updated: FxHashSet<Value>,
    values: Vec<Option<Val>>,
}

impl Frame<'_> {
    /// The constant that fills `value`, if one does.
    pub(super) fn constant(&self, value: Value) -> Option<Scalar> {
        let inst = self.function.definition(value)?;
        self.function.constant(if matches!(inst.op, Op::Broadcast(_)) { inst.args[0] } else { value })
    }

    fn bind(&mut self, values: &[Value], vals: impl IntoIterator<Item = Val>) {
        values.iter().zip(vals).for_each(|(value, val)| self.values[value.index()] = Some(val));
    }
}

pub(super) struct Printer<'m> {
    pub(super) options: Options,
    special: &'m FxHashMap<Shared<Function>, Special>,
    symbols: FxHashMap<Shared<Function>, String>,
    functions: String,
    scope: Scope,
    names: usize,
}

pub(super) fn print(lowered: &Lowered, options: &Options) -> String {
    let (symbols, functions, scope) = Default::default();
    let mut printer = Printer { options: *options, special: &lowered.special, symbols, functions, scope, names: 0 };
    printer.function("public @main", &lowered.main, None);
    let grid = format!("mhlo.num_partitions = 1 : i32, mhlo.num_replicas = {} : i32", options.replicas);
    format!("module @genjit attributes {{{grid}}} {{\n{}}}\n", indented(&printer.functions))
}

fn indented(lines: &str) -> String {
    lines.lines().flat_map(|line| ["  ", line, "\n"]).collect()
}

fn declarations(params: &[Val]) -> String {
    list(params.iter().map(|param| format!("{}: {}", param.name, param.spelled_type())))
}

impl Printer<'_> {
    fn named(&self, name: String, ty: &Type) -> Val {
        Val { name, ty: ty.clone(), precision: self.options.precision }
    }

    fn fresh(&mut self, ty: &Type) -> Val {
        self.names += 1;
        self.named(format!("%{}", self.names), ty)
    }

    /// Writes `results = "name"(args) (regions) {attributes} : (types) -> (types)`.
    pub(super) fn instruction(
        &mut self,
        name: &str,
        args: &[&Val],
        attributes: &str,
        regions: &[String],
        results: &[Type],
    ) -> Vec<Val> {
        let results: Vec<Val> = results.iter().map(|ty| self.fresh(ty)).collect();
        let unless_empty =
            |before, text: String, after| if text.is_empty() { text } else { format!("{before}{text}{after}") };
        writeln!(
            self.scope.lines,
            "{}\"{name}\"({}){}{} : ({}) -> ({})",
            unless_empty("", list(results.iter().map(|result| &result.name)), " = "),
            list(args.iter().map(|arg| &arg.name)),
            unless_empty(" (", list(regions), ")"),
            unless_empty(" {", attributes.to_owned(), "}"),
            list(args.iter().map(|arg| arg.spelled_type())),
            list(results.iter().map(Val::spelled_type)),
        )
        .expect("a string takes any text");
        results
    }

    /// An operation of StableHLO with one result.
    pub(super) fn op_with(
        &mut self,
        name: &str,
        args: &[&Val],
        attributes: &str,
        regions: &[String],
        result: &Type,
    ) -> Val {
        self.instruction(&format!("stablehlo.{name}"), args, attributes, regions, std::slice::from_ref(result))
            .remove(0)
    }

    pub(super) fn op(&mut self, name: &str, args: &[&Val], attributes: &str, result: &Type) -> Val {
        self.op_with(name, args, attributes, &[], result)
    }

    /// A float is written as its bits.
    pub(super) fn constant(&mut self, value: impl Into<Scalar>, shape: &[usize]) -> Val {
        let key @ (value, _) = &(value.into(), shape.to_vec());
        if let Some(known) = self.scope.constants.get(key) {
            return known.clone();
        }
        let val = if shape.is_empty() {
            let literal = match (value.dtype, self.options.precision) {
                (Dtype::F64, Precision::F64) => format!("0x{:016X}", value.bits),
                (Dtype::F64, Precision::F32) => format!("0x{:08X}", narrowed(value.to_f64()).to_bits()),
                _ => value.to_string(),
            };
            let ty = Type::scalar(value.dtype);
            let attribute = format!("value = dense<{literal}> : {}", self.named(String::new(), &ty).spelled_type());
            self.op("constant", &[], &attribute, &ty)
        } else {
            let scalar = self.constant(*value, &[]);
            self.broadcast(&scalar, shape)
        };
        self.scope.constants.insert(key.clone(), val.clone());
        val
    }

    pub(super) fn value(&mut self, frame: &Frame, value: Value) -> Val {
        match frame.constant(value) {
            Some(constant) => self.constant(constant, &frame.function.ty(value).shape),
            None => frame.values[value.index()].clone().expect("a value is defined before its uses"),
        }
    }

    pub(super) fn values(&mut self, frame: &Frame, values: &[Value]) -> Vec<Val> {
        values.iter().map(|&value| self.value(frame, value)).collect()
    }

    /// Writes the instructions of `block` into the current one, and gives its results.
    pub(super) fn inline(&mut self, frame: &mut Frame, block: &Block, args: &[Val]) -> Vec<Val> {
        frame.bind(&block.params, args.iter().cloned());
        for inst in frame.function.insts(block) {
            if inst.results.first().is_none_or(|&result| frame.constant(result).is_none()) {
                let results = self.inst(frame, inst);
                frame.bind(&inst.results, results);
            }
        }
        self.values(frame, &block.results)
    }

    /// The indented lines of a block that returns what `body` gives.
    fn block(&mut self, terminator: &str, body: impl FnOnce(&mut Self) -> Vec<Val>) -> String {
        let outer = std::mem::take(&mut self.scope);
        let results = body(self);
        self.instruction(terminator, &results.iter().collect::<Vec<_>>(), "", &[], &[]);
        indented(&std::mem::replace(&mut self.scope, outer).lines)
    }

    pub(super) fn region(&mut self, params: &[Type], body: impl FnOnce(&mut Self, &[Val]) -> Vec<Val>) -> String {
        let params: Vec<Val> = params.iter().map(|ty| self.fresh(ty)).collect();
        let lines = self.block("stablehlo.return", |printer| body(printer, &params));
        let label = if params.is_empty() { String::new() } else { format!("^bb0({}):\n", declarations(&params)) };
        format!("{{\n{label}{lines}}}")
    }

    fn function(&mut self, symbol: &str, function: &Function, fragment: Option<&str>) {
        let typed = |values: &[Value]| -> Vec<Val> {
            values.iter().enumerate().map(|(k, &value)| self.named(format!("%arg{k}"), function.ty(value))).collect()
        };
        let (params, results) = (typed(&function.body.params), typed(&function.body.results));
        let lines = match fragment {
            Some(text) => {
                // From the last, so that `!arg1` does not take the start of `!arg10`.
                let text = text.replace("!float", self.options.precision.name());
                let params = params.iter().enumerate().rev();
                indented(
                    &params.fold(text, |text, (k, param)| text.replace(&format!("!arg{k}"), &param.spelled_type())),
                )
            }
            None => {
                let values = vec![None; function.value_count()];
                let mut frame = Frame { function, updated: updated_arrays(function), values };
                self.block("func.return", |printer| printer.inline(&mut frame, &function.body, &params))
            }
        };
        let signature = format!("({}) -> ({})", declarations(&params), list(results.iter().map(Val::spelled_type)));
        let name = quoted(&function.name);
        self.functions += &format!("func.func {symbol}{signature} attributes {{genjit.name = {name}}} {{\n{lines}}}\n");
    }

    /// Writes the callee too, the first time.
    pub(super) fn call(&mut self, callee: &Shared<Function>, args: &[Val]) -> Vec<Val> {
        let (special, outer) = (self.special.get(callee), self.options.precision);
        if let Some(Special::Wide) = special {
            self.options.precision = Precision::F64;
        }
        if !self.symbols.contains_key(callee) {
            let symbol = format!("@f{}", self.symbols.len());
            self.symbols.insert(callee.clone(), symbol.clone());
            let fragment = if let Some(Special::Fragment(text)) = special { Some(text.as_str()) } else { None };
            self.function(&format!("private {symbol}"), callee, fragment);
        }
        let args: Vec<Val> = args.iter().map(|arg| self.in_precision(arg)).collect();
        let (symbol, types) = (format!("callee = {}", self.symbols[callee]), callee.types(&callee.body.results));
        let results = self.instruction("func.call", &args.iter().collect::<Vec<_>>(), &symbol, &[], &types);
        self.options.precision = outer;
        results.iter().map(|result| self.in_precision(result)).collect()
    }

    fn in_precision(&mut self, x: &Val) -> Val {
        if x.ty.dtype == Dtype::F64 && x.precision != self.options.precision {
            return self.op("convert", &[x], "", &x.ty);
        }
        x.clone()
    }
}
