//! Spans, and the questions that the rewriting asks of an expression's form.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote_spanned};
use syn::{Block, Expr, Ident, Lit, Macro, Path, Stmt, Type, UnOp};

/// Quotes generated code that is reported at `$span`. Its variables are hygienic, and lints know it for a macro's.
macro_rules! generated {
    ($span:expr => $($tokens:tt)*) => {
        quote::quote_spanned!($span.resolved_at(proc_macro2::Span::mixed_site())=> $($tokens)*)
    };
}
pub(crate) use generated;

/// `.method(arguments)`, as if the user had written it at `span`. In generated code `#[track_caller]` would see the
/// line of the attribute.
pub fn call_at(span: Span, method: &str, arguments: TokenStream) -> TokenStream {
    let method = Ident::new(method, span);
    quote_spanned!(span=> .#method(#arguments))
}

/// A variable that is passed to such a call. Were it hygienic, an error in its type would be reported at the attribute.
pub fn argument(span: Span, name: &str) -> Ident {
    Ident::new(&format!("genjit_{name}"), span)
}

/// Generated code that can stand as an operand, and gives the operator the user's line.
pub fn operand(span: Span, code: TokenStream) -> Expr {
    Expr::Verbatim(quote_spanned!(span=> ::genjit::__private::spanned(#code)))
}

/// The span of the first token. Unlike that of the whole, it is the same on every compiler.
pub fn start_of(tokens: &impl ToTokens) -> Span {
    tokens.to_token_stream().into_iter().next().map_or_else(Span::call_site, |token| token.span())
}

/// Without outer parentheses, which would be needless, and warned about, where the expression is moved to.
pub fn bare(expr: &Expr) -> &Expr {
    match expr {
        Expr::Paren(inner) => bare(&inner.expr),
        Expr::Group(inner) => bare(&inner.expr),
        _ => expr,
    }
}

pub fn last_name(path: &Path) -> String {
    path.segments.last().map(|segment| segment.ident.to_string()).unwrap_or_default()
}

/// The name of a type that is written as a path.
pub fn type_name(ty: &Type) -> String {
    match ty {
        Type::Path(path) => last_name(&path.path),
        Type::Group(inner) => type_name(&inner.elem),
        Type::Paren(inner) => type_name(&inner.elem),
        _ => String::new(),
    }
}

/// The variable that a place belongs to, and whether the place is the whole of it.
pub fn root(place: &Expr) -> Option<(&Ident, bool)> {
    let part_of = |whole| root(whole).map(|(variable, _)| (variable, false));
    match bare(place) {
        Expr::Path(path) => path.path.get_ident().map(|variable| (variable, true)),
        Expr::Field(field) => part_of(&field.base),
        Expr::Index(index) => part_of(&index.expr),
        Expr::Unary(unary) if matches!(unary.op, UnOp::Deref(_)) => part_of(&unary.expr),
        _ => None,
    }
}

pub fn literal(expr: &Expr) -> Option<&Lit> {
    match bare(expr) {
        Expr::Lit(literal) => Some(&literal.lit),
        Expr::Unary(unary) if matches!(unary.op, UnOp::Neg(_)) => literal(&unary.expr),
        _ => None,
    }
}

/// Whether the last two names of a called path are among `functions`.
fn calls(expr: &Expr, functions: &[(&str, &str)]) -> bool {
    let Expr::Call(call) = bare(expr) else { return false };
    let Expr::Path(function) = &*call.func else { return false };
    let mut names = function.path.segments.iter().rev().map(|segment| &segment.ident);
    let (Some(name), Some(owner)) = (names.next(), names.next()) else { return false };
    functions.iter().any(|function| owner == function.0 && name == function.1)
}

/// Whether its type comes from its context, so that it must be left where Rust can infer it.
pub fn is_inferred(expr: &Expr) -> bool {
    const ITERATORS: &[&str] =
        &["iter", "into_iter", "map", "filter", "filter_map", "copied", "cloned", "take", "skip"];
    match bare(expr) {
        Expr::MethodCall(call) if call.turbofish.is_none() => match call.method.to_string().as_str() {
            "into" | "try_into" | "collect" | "parse" => true,
            "unwrap" | "expect" => is_inferred(&call.receiver),
            "sum" | "product" => {
                matches!(&*call.receiver, Expr::MethodCall(from) if ITERATORS.iter().any(|name| from.method == name))
            }
            _ => false,
        },
        Expr::Try(attempt) => is_inferred(&attempt.expr),
        Expr::Macro(call) => call.mac.tokens.is_empty() && last_name(&call.mac.path) == "vec",
        call => calls(call, &[("Default", "default"), ("Vec", "new"), ("Vec", "with_capacity")]),
    }
}

/// Whether it is a host value that Rust may coerce, which a generic call around it would prevent.
pub fn is_coercible(expr: &Expr) -> bool {
    matches!(bare(expr), Expr::Reference(_) | Expr::Closure(_))
        || matches!(literal(expr), Some(Lit::Str(_) | Lit::ByteStr(_)))
        || calls(expr, &[("Box", "new"), ("Rc", "new"), ("Arc", "new")])
}

pub fn never_returns(call: &Macro) -> bool {
    ["panic", "unreachable", "todo", "unimplemented", "bail"].contains(&last_name(&call.path).as_str())
}

pub fn tail(block: &Block) -> Option<&Expr> {
    match block.stmts.last()? {
        Stmt::Expr(tail, None) => Some(tail),
        _ => None,
    }
}

/// Whether one of the block's own statements is a panic.
pub fn panics(block: &Block) -> bool {
    block.stmts.iter().any(|statement| match statement {
        Stmt::Macro(call) => never_returns(&call.mac),
        Stmt::Expr(Expr::Macro(call), _) => never_returns(&call.mac),
        _ => false,
    })
}

/// Whether a condition binds a pattern.
pub fn has_let(condition: &Expr) -> bool {
    match condition {
        Expr::Let(_) => true,
        Expr::Binary(chain) => has_let(&chain.left) || has_let(&chain.right),
        _ => false,
    }
}
