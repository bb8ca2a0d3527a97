//! Comparisons, casts, indices and assignments: the operators that Rust does not let a traced type overload.

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::visit_mut::{self, VisitMut};
use syn::{
    BinOp, Block, Expr, ExprAssign, ExprBinary, ExprCast, ExprMethodCall, Ident, Lit, Stmt, Type, parse_quote_spanned,
};

use crate::rewrite::Rewriter;
use crate::syntax::{
    argument, bare, call_at, generated, is_coercible, is_inferred, literal, never_returns, operand, start_of, type_name,
};

const NUMBER_TYPES: &[&str] =
    &["f64", "f32", "i8", "i16", "i32", "i64", "i128", "isize", "u8", "u16", "u32", "u64", "u128", "usize"];

/// Methods of one argument that host numbers and arrays share with traced ones.
const SHARED_METHODS: &[&str] = &["column", "dot", "max", "min", "powf", "powi", "row"];

/// A tag that says whether any of the values behind these references is traced.
fn side(span: Span, references: impl IntoIterator<Item = TokenStream>) -> TokenStream {
    let mut sides =
        references.into_iter().map(|value| generated!(span => ::genjit::__private::Probe::of(#value).side()));
    let first = sides.next();
    generated!(span => #first #(.or(#sides))*)
}

fn numbered(span: Span, name: &str, count: usize) -> Vec<Ident> {
    (0..count).map(|position| argument(span, &format!("{name}_{position}"))).collect()
}

impl Rewriter {
    pub fn binary(&mut self, binary: &mut ExprBinary) -> Option<Expr> {
        use BinOp::*;
        let comparison = match binary.op {
            And(_) | Or(_) => return self.short_circuit(binary),
            AddAssign(_) | SubAssign(_) | MulAssign(_) | DivAssign(_) | RemAssign(_) | BitXorAssign(_)
            | BitAndAssign(_) | BitOrAssign(_) | ShlAssign(_) | ShrAssign(_) => {
                self.scope.assign(&binary.left);
                visit_mut::visit_expr_binary_mut(self, binary);
                return assign_element(&binary.left, Some(binary.op), &binary.right, start_of(&binary.op));
            }
            Lt(_) => Some("less"),
            Le(_) => Some("at_most"),
            Gt(_) => Some("greater"),
            Ge(_) => Some("at_least"),
            Eq(_) => Some("equal"),
            Ne(_) => Some("unequal"),
            _ => None,
        };
        visit_mut::visit_expr_binary_mut(self, binary);
        let (left, op, right) = (bare(&binary.left), binary.op, bare(&binary.right));
        let span = start_of(&op);
        if is_inferred(left) || is_inferred(right) {
            return None;
        }
        if let Some(method) = comparison {
            let (a, b) = (argument(span, "left"), argument(span, "right"));
            let (compare, side) = (call_at(span, method, quote!(#a, #b)), side(span, [quote!(#a), quote!(#b)]));
            let code = generated!(span => match (&(#left), &(#right)) { (#a, #b) => #side #compare });
            return Some(operand(span, code));
        }
        // The type of `2 * i` would be unknown until that of the literal is, which is too late for a method call.
        if matches!(literal(left), Some(Lit::Int(n)) if n.suffix().is_empty()) && literal(right).is_none() {
            let value = argument(span, "operand");
            let side = side(span, [quote!(&#value)]);
            let left = operand(span, generated!(span => #side.literal(#left)));
            return Some(operand(span, generated!(span => match (#right) { #value => #left #op #value })));
        }
        None
    }

    /// In `decay.powi(t)`, a traced argument makes the host receiver traced.
    pub fn method_call(&mut self, call: &mut ExprMethodCall) -> Option<Expr> {
        self.visit_expr_method_call_mut(call);
        let (receiver, given, span) = (bare(&call.receiver), bare(call.args.first()?), call.method.span());
        let is_shared = SHARED_METHODS.iter().any(|name| call.method == name) && call.args.len() == 1;
        let is_host = literal(given).is_some() || is_inferred(given) || is_coercible(given);
        if !is_shared || is_host || call.turbofish.is_some() {
            return None;
        }
        let (this, value) = (argument(span, "receiver"), argument(span, "argument"));
        let (side, lift) = (side(span, [quote!(&#value)]), call_at(span, "receiver", quote!(#this)));
        let method = call_at(span, &call.method.to_string(), quote!(#value));
        let code = generated!(span => match (&(#receiver), #given) {
            (#this, #value) => (*#side.and(::genjit::__private::Probe::of(#this).may_lift()) #lift) #method,
        });
        Some(operand(span, code))
    }

    pub fn cast(&mut self, cast: &mut ExprCast) -> Option<Expr> {
        self.visit_expr_mut(&mut cast.expr);
        let (value, ty, span) = (bare(&cast.expr), &cast.ty, cast.as_token.span);
        if !NUMBER_TYPES.contains(&type_name(ty).as_str()) || literal(value).is_some() {
            return None;
        }
        let target = argument(span, "target");
        let finish = call_at(span, "after_cast", quote!(#target));
        let code = generated!(span => match (#value) {
            value => match ::genjit::__private::Probe::of(&value).side().before_cast(value) {
                (cast, value) => match value as #ty { #target => cast #finish },
            },
        });
        Some(operand(span, code))
    }

    pub fn assignment(&mut self, assignment: &mut ExprAssign) -> Option<Expr> {
        let span = assignment.eq_token.span;
        let is_element = matches!(bare(&assignment.left), Expr::Index(_));
        self.note_assignment(&assignment.left, (!is_element).then_some(&mut assignment.right));
        visit_mut::visit_expr_assign_mut(self, assignment);
        assign_element(&assignment.left, None, &assignment.right, span)
    }

    /// Notes each place of an assignment, and converts the value that it gets to its type.
    fn note_assignment(&mut self, place: &Expr, value: Option<&mut Expr>) {
        match (bare(place), value) {
            (Expr::Tuple(places), Some(Expr::Tuple(values))) if places.elems.len() == values.elems.len() => {
                let pairs = places.elems.iter().zip(&mut values.elems);
                pairs.for_each(|(place, value)| self.note_assignment(place, Some(value)));
            }
            (Expr::Tuple(syn::ExprTuple { elems: places, .. }), _)
            | (Expr::Array(syn::ExprArray { elems: places, .. }), _)
            | (Expr::Call(syn::ExprCall { args: places, .. }), _) => {
                places.iter().for_each(|place| self.note_assignment(place, None));
            }
            (Expr::Struct(places), _) => places.fields.iter().for_each(|field| self.note_assignment(&field.expr, None)),
            (Expr::Infer(_) | Expr::Range(_), _) => {}
            (place, value) => {
                let initialises = self.scope.assign(place);
                if let Some(value) = value.filter(|value| !initialises && !is_coercible(value)) {
                    convert(value, quote_spanned!(start_of(place)=> _));
                }
            }
        }
    }
}

fn convert(value: &mut Expr, ty: TokenStream) {
    let diverges = match bare(value) {
        Expr::Macro(call) => never_returns(&call.mac),
        other => matches!(other, Expr::Return(_) | Expr::Break(_) | Expr::Continue(_) | Expr::Loop(_)),
    };
    if !diverges && !is_inferred(value) {
        let (span, inner) = (start_of(value), bare(value));
        *value = parse_quote_spanned!(span=> <#ty as ::genjit::__private::Assign<_>>::assigned(#inner));
    }
}

/// Converts every value that `expr` may give to `ty`, as far as that is written with `Real`, `Int` and `Bool`.
pub fn convert_results(expr: &mut Expr, ty: &Type) {
    match (expr, ty) {
        (Expr::Block(block), _) => convert_tail(&mut block.block, ty),
        (Expr::Match(choice), _) => choice.arms.iter_mut().for_each(|arm| convert_results(&mut arm.body, ty)),
        (Expr::If(branch), _) => {
            convert_tail(&mut branch.then_branch, ty);
            branch.else_branch.iter_mut().for_each(|(_, otherwise)| convert_results(otherwise, ty));
        }
        (Expr::Tuple(values), Type::Tuple(types)) => {
            values.elems.iter_mut().zip(&types.elems).for_each(|(value, ty)| convert_results(value, ty));
        }
        (value, _) if ["Real", "Int", "Bool"].contains(&type_name(ty).as_str()) => convert(value, quote!(#ty)),
        _ => {}
    }
}

pub fn convert_tail(block: &mut Block, ty: &Type) {
    if let Some(Stmt::Expr(tail, None)) = block.stmts.last_mut() {
        convert_results(tail, ty);
    }
}

/// Makes a traced subscript a compile error, for the reason that the hook `method` gives.
pub fn require_host_subscript(subscript: &mut Expr, method: &str) {
    let (span, inner) = (start_of(subscript), bare(subscript));
    if literal(inner).is_none() && !is_inferred(inner) && !is_coercible(inner) {
        let value = argument(span, "subscript");
        let (side, check) = (side(span, [quote!(&#value)]), call_at(span, method, quote!(#value)));
        *subscript = operand(span, generated!(span => match (#inner) { #value => #side #check }));
    }
}

/// Lets the `[i, j]` of `x[[i, j]]` mix host and traced integers, and keeps the bounds of `x[a..b]` on the host.
pub fn rewrite_subscript(subscript: &mut Expr) {
    if let Expr::Range(range) = subscript {
        range.start.iter_mut().chain(&mut range.end).for_each(|bound| require_host_subscript(bound, "bound_slice"));
    }
    let Expr::Array(array) = subscript else { return };
    if array.elems.iter().all(|index| literal(index).is_some()) {
        return;
    }
    let span = array.bracket_token.span.open();
    let (values, names) = (array.elems.iter().map(bare), numbered(span, "index", array.elems.len()));
    let side = side(span, names.iter().map(|name| quote!(&#name)));
    let indices = call_at(span, "indices", quote_spanned!(span=> (#(#names,)*)));
    *subscript = Expr::Verbatim(generated!(span => match (#(#values,)*) { (#(#names,)*) => #side #indices }));
}

/// Rewrites `x[i][j] = value`, or a compound assignment by `op`. Gives `None` for any other place.
fn assign_element(place: &Expr, op: Option<BinOp>, value: &Expr, span: Span) -> Option<Expr> {
    let (mut array, mut subscripts) = (place, vec![]);
    while let Expr::Index(index) = bare(array) {
        subscripts.insert(0, bare(&index.index));
        array = &index.expr;
    }
    if subscripts.is_empty() {
        return None;
    }
    let names = numbered(span, "subscript", subscripts.len());
    let steps = names.iter().map(|name| call_at(span, "__genjit_at", quote!(#name)));
    let (slot, new) = (quote!(#array #(#steps)*), argument(span, "value"));
    let modify = |op| {
        let element = argument(span, "element");
        let assignment = quote_spanned!(span=> *#element #op #new);
        let change = generated!(span => |#element| { #assignment; });
        quote_spanned!(span=> ::genjit::__private::Slot::modify(#slot, #change))
    };
    let accumulate =
        |subtract| quote_spanned!(span=> ::genjit::__private::Accumulate::<_, #subtract>::accumulate(#slot, #new));
    let write = match op {
        None if is_inferred(value) || is_coercible(value) => modify(quote_spanned!(span=> =)),
        None => quote_spanned!(span=> ::genjit::__private::Set::set(#slot, #new)),
        Some(BinOp::AddAssign(_)) => accumulate(false),
        Some(BinOp::SubAssign(_)) => accumulate(true),
        Some(op) => modify(quote!(#op)),
    };
    let value = bare(value);
    // As in Rust, the value and the indices are evaluated before the array is borrowed.
    Some(Expr::Verbatim(generated!(span => match (#value, #(#subscripts),*) {
        (#new, #(#names),*) => {
            #[allow(unused_imports)]
            use ::genjit::__private::At as _;
            #write
        }
    })))
}
