//! `if`, `&&` and `||`, and the conditions that loops share with them.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::visit_mut::VisitMut;
use syn::{Attribute, BinOp, Block, Expr, ExprBinary, ExprIf, Ident};

use crate::rewrite::Rewriter;
use crate::scope::{Hazard, State};
use crate::syntax::{
    argument, bare, call_at, generated, has_let, is_coercible, is_inferred, operand, panics, start_of, tail,
};

impl Hazard {
    /// The trait that insists on a host condition.
    pub fn guard(self) -> &'static str {
        match self {
            Hazard::Exits(_) => "MayExit",
            Hazard::Grows => "MayGrow",
            Hazard::Initialises => "MayInitialise",
        }
    }
}

/// Makes a traced condition a compile error, for the reason that the trait `guard` gives.
pub fn require_host(condition: &mut Expr, guard: &str) {
    let (span, inner) = (start_of(condition), bare(condition));
    let guard = Ident::new(guard, span);
    *condition = Expr::Verbatim(quote_spanned!(span=> ::genjit::__private::#guard::holds(#inner)));
}

/// A block that takes the place of a statement or an operand.
pub fn block_at(span: Span, attributes: &[Attribute], statements: TokenStream) -> Expr {
    Expr::Verbatim(quote_spanned!(span=> #(#attributes)* { #statements }))
}

/// The statements of `block`, in braces that are not the user's and so are not warned about.
pub fn rebraced(block: &Block) -> TokenStream {
    let statements = &block.stmts;
    generated!(block.brace_token.span.join() => { #(#statements)* })
}

/// The statements of an `if` on a condition that may be traced. `value` is an expression in `side`.
fn either_branch(span: Span, condition: &Expr, state: &State, value: TokenStream) -> TokenStream {
    let (condition, leaving, (left, updates)) = (bare(condition), state.leaving(), state.left());
    let arms =
        state.closure(span, generated!(span => side,), generated!(span => let value = #value; (#leaving, value)));
    let (names, entering) = (state.names(), state.entering());
    let run = call_at(span, "run", quote!(#names, #entering, #arms));
    generated!(span =>
        let branch = ::genjit::__private::Condition::branch(#condition);
        let (#left, value) = branch #run;
        #updates
        value
    )
}

/// Chooses between arms whose types may differ, as a number and a traced value do.
fn joined(span: Span, first: TokenStream, second: TokenStream) -> TokenStream {
    let value = argument(span, "arms");
    let join = call_at(span, "join", quote!(#value));
    generated!(span => {
        let #value = if side {
            ::genjit::__private::Either::First(#first)
        } else {
            ::genjit::__private::Either::Second(#second)
        };
        ::genjit::__private::Probe::of(&#value).joiner() #join
    })
}

/// The blocks of an `if` and of every `else` after it.
fn arms(branch: &ExprIf) -> Vec<&Block> {
    let others = match branch.else_branch.as_ref().map(|(_, otherwise)| &**otherwise) {
        Some(Expr::If(next)) => arms(next),
        Some(Expr::Block(last)) => vec![&last.block],
        _ => vec![],
    };
    [vec![&branch.then_branch], others].concat()
}

impl Rewriter {
    /// Visits a condition. The `&&` of one that binds a pattern is syntax, and not an operator.
    pub fn condition(&mut self, condition: &mut Expr) {
        if !has_let(condition) {
            return self.visit_expr_mut(condition);
        }
        let Expr::Binary(chain) = condition else { return self.visit_expr_mut(condition) };
        for link in [&mut chain.left, &mut chain.right] {
            let binds = has_let(link);
            self.condition(link);
            if !binds {
                require_host(link, "MayMatch");
            }
        }
    }

    pub fn branch(&mut self, branch: &mut ExprIf) -> Option<Expr> {
        let span = branch.if_token.span;
        let tails: Vec<&Expr> = arms(branch).into_iter().filter_map(tail).collect();
        let has_one_type = tails.is_empty() || tails.iter().any(|tail| is_inferred(tail));
        let guard = match () {
            () if arms(branch).into_iter().any(panics) => Some("MayPanic"),
            () if tails.into_iter().any(is_coercible) => Some("MayBorrow"),
            () => None,
        };
        let binds = has_let(&branch.cond);
        let outside = self.scope.mark();
        self.condition(&mut branch.cond);
        let mark = self.scope.mark();
        self.visit_block_mut(&mut branch.then_branch);
        if binds {
            self.scope.leave(outside);
        }
        branch.else_branch.iter_mut().for_each(|(_, otherwise)| self.visit_expr_mut(otherwise));
        if binds {
            return None;
        }
        if let Some(guard) = self.scope.hazard_since(mark).map(|(hazard, _)| hazard.guard()).or(guard) {
            require_host(&mut branch.cond, guard);
            return None;
        }
        let first = rebraced(&branch.then_branch);
        let second = branch.else_branch.as_ref().map(|(_, otherwise)| match &**otherwise {
            Expr::Block(last) => rebraced(&last.block),
            next => next.to_token_stream(),
        });
        let value = match second {
            None => generated!(span => if side #first),
            Some(second) if has_one_type => generated!(span => if side #first else #second),
            Some(second) => joined(span, first, second),
        };
        Some(block_at(span, &branch.attrs, either_branch(span, &branch.cond, &self.scope.state_since(mark), value)))
    }

    /// `a && b` is `if a { b } else { false }`, so that `b` is evaluated only where Rust would evaluate it.
    pub fn short_circuit(&mut self, binary: &mut ExprBinary) -> Option<Expr> {
        let span = start_of(&binary.op);
        self.visit_expr_mut(&mut binary.left);
        let mark = self.scope.mark();
        self.visit_expr_mut(&mut binary.right);
        if let Some((hazard, _)) = self.scope.hazard_since(mark) {
            require_host(&mut binary.left, hazard.guard());
            return None;
        }
        let right = bare(&binary.right).to_token_stream();
        let value = match binary.op {
            BinOp::And(_) => joined(span, right, quote!(false)),
            _ => joined(span, quote!(true), right),
        };
        let statements = either_branch(span, &binary.left, &self.scope.state_since(mark), value);
        Some(operand(span, generated!(span => { #statements })))
    }
}
