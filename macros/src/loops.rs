//! `for`, `while` and `loop`.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::visit_mut::VisitMut;
use syn::{Attribute, Block, Error, Expr, ExprForLoop, ExprLoop, ExprWhile, Label, Lit, Meta, RangeLimits};

use crate::branches::{block_at, rebraced, require_host};
use crate::rewrite::{Rewriter, statement};
use crate::scope::{Entry, Hazard};
use crate::syntax::{bare, call_at, generated, has_let, literal, start_of};

impl Hazard {
    fn in_traced_for(self) -> String {
        let unroll = "or run the loop on the host with `for i in unroll(a..b)`";
        match self {
            Hazard::Exits("continue") => format!(
                "`continue` cannot be traced, and a `for` over a range is; put the rest of the body in an `if`, \
                 {unroll}"
            ),
            Hazard::Exits(exit) => {
                format!("`{exit}` cannot leave a `for` over a range, which is traced; write a `while`, {unroll}")
            }
            Hazard::Grows => format!(
                "a `for` over a range is traced once, so this would add one item in all; \
                 assign `x[i] = ..` in a `let mut x = Real::zeros(n)`, {unroll}"
            ),
            Hazard::Initialises => {
                "a variable cannot get its first value in a traced loop; give it one where it is declared".to_owned()
            }
        }
    }
}

/// Removes `#[max(n)]`, and gives the `Option<usize>` that it states.
fn take_max(attributes: &mut Vec<Attribute>) -> TokenStream {
    let stated: Vec<Attribute> = attributes.extract_if(.., |attribute| attribute.path().is_ident("max")).collect();
    match &stated[..] {
        [] => quote!(::core::option::Option::None),
        [max] if let Ok(max) = max.parse_args::<Expr>() => quote!(::core::option::Option::Some(#max)),
        [.., max] => Error::new_spanned(max, "state a loop's greatest number of iterations once, as `#[max(100)]`")
            .into_compile_error(),
    }
}

/// Removes `#[checkpoint]` or `#[checkpoint(condition)]`, and gives the method call that passes it on.
fn take_checkpoint(attributes: &mut Vec<Attribute>) -> Option<TokenStream> {
    let stated: Vec<Attribute> = attributes.extract_if(.., |it| it.path().is_ident("checkpoint")).collect();
    let is_wanted = match &stated[..] {
        [] => return None,
        [plain] if matches!(plain.meta, Meta::Path(_)) => quote!(true),
        [only] if let Ok(condition) = only.parse_args::<Expr>() => condition.into_token_stream(),
        [.., last] => Error::new_spanned(last, "write `#[checkpoint]` once, or `#[checkpoint(false)]` to forbid it")
            .into_compile_error(),
    };
    Some(call_at(start_of(&stated[0]), "checkpoint", is_wanted))
}

fn not_traced(checkpoint: TokenStream) -> Expr {
    let message =
        "this loop runs on the host, so it has no tape to checkpoint; write `for i in a..b` or a plain `while`";
    Expr::Verbatim(Error::new_spanned(checkpoint, message).into_compile_error())
}

/// The `Steps` of a range that is written out, with any `rev` and `step_by` after it.
fn steps(iterator: &Expr) -> Option<TokenStream> {
    match bare(iterator) {
        Expr::Range(range) => {
            let (start, end) = (bare(range.start.as_ref()?), bare(range.end.as_ref()?));
            let inclusive = matches!(range.limits, RangeLimits::Closed(_));
            let new =
                quote_spanned!(start_of(&range.limits)=> ::genjit::__private::Steps::new(#start, #end, #inclusive));
            (!matches!(literal(start), Some(Lit::Char(_)))).then_some(new)
        }
        Expr::MethodCall(call) if call.method == "rev" || call.method == "step_by" => {
            let steps = steps(&call.receiver)?;
            let call = call_at(call.method.span(), &call.method.to_string(), call.args.to_token_stream());
            Some(quote!(#steps #call))
        }
        _ => None,
    }
}

fn loop_entry(label: &Option<Label>) -> Option<Entry> {
    Some(Entry::Loop(label.as_ref().map(|label| label.name.clone())))
}

/// Begins each iteration of a host loop by entering its frame. `may_stop` lets it end once the trace has failed.
fn enter_iterations(span: Span, body: &mut Block, may_stop: bool) {
    let enter = match may_stop {
        true => {
            generated!(span =>
                let ::core::option::Option::Some(_iteration) = host_loop.next_iteration() else { break };
            )
        }
        false => generated!(span => let _iteration = host_loop.next_iteration();),
    };
    body.stmts.insert(0, statement(enter));
}

fn host_loop(span: Span, attributes: &[Attribute], max: TokenStream, the_loop: &impl ToTokens) -> Expr {
    let new = quote_spanned!(span=> ::genjit::__private::HostLoop::new(#max));
    block_at(span, attributes, generated!(span => let host_loop = #new; #the_loop))
}

impl Rewriter {
    pub fn for_loop(&mut self, for_loop: &mut ExprForLoop) -> Expr {
        let (span, max) = (for_loop.for_token.span, take_max(&mut for_loop.attrs));
        let checkpoint = take_checkpoint(&mut for_loop.attrs);
        let attributes = std::mem::take(&mut for_loop.attrs);
        match bare(&for_loop.expr) {
            Expr::Reference(items) => self.note_collection(&items.expr),
            items => self.note_collection(items),
        }
        self.visit_expr_mut(&mut for_loop.expr);
        let (hazard, state) = self.scoped(loop_entry(&for_loop.label), |this| {
            let mark = this.scope.mark();
            this.visit_pat_mut(&mut for_loop.pat);
            this.visit_block_mut(&mut for_loop.body);
            (this.scope.hazard_since(mark), this.scope.state_since(mark))
        });
        let Some(steps) = steps(&for_loop.expr) else {
            if let Some(checkpoint) = checkpoint {
                return not_traced(checkpoint);
            }
            enter_iterations(span, &mut for_loop.body, true);
            let (at, items) = (start_of(&for_loop.expr), bare(&for_loop.expr));
            *for_loop.expr = Expr::Verbatim(generated!(at => host_loop.over(#items)));
            return host_loop(span, &attributes, max, for_loop);
        };
        if let Some((hazard, at)) = hazard {
            return Expr::Verbatim(Error::new(at, hazard.in_traced_for()).into_compile_error());
        }
        let (index, body, leaving) = (&for_loop.pat, rebraced(&for_loop.body), state.leaving());
        let body = state.closure(
            span,
            generated!(span => index,),
            generated!(span => let #index = index; let () = #body; #leaving),
        );
        let (names, entering, (left, updates)) = (state.names(), state.entering(), state.left());
        let run = call_at(span, "run", generated!(span => max, #names, #entering, #body));
        block_at(
            span,
            &attributes,
            generated!(span => let (steps, max) = (#steps #checkpoint, #max); let #left = steps #run; #updates),
        )
    }

    pub fn while_loop(&mut self, while_loop: &mut ExprWhile) -> Expr {
        let (span, max) = (while_loop.while_token.span, take_max(&mut while_loop.attrs));
        let checkpoint = take_checkpoint(&mut while_loop.attrs);
        let attributes = std::mem::take(&mut while_loop.attrs);
        let binds = has_let(&while_loop.cond);
        let (hazard, state) = self.scoped(loop_entry(&while_loop.label), |this| {
            let mark = this.scope.mark();
            this.condition(&mut while_loop.cond);
            this.visit_block_mut(&mut while_loop.body);
            (this.scope.hazard_since(mark), this.scope.state_since(mark))
        });
        if binds || hazard.is_some() {
            if let Some(checkpoint) = checkpoint {
                return not_traced(checkpoint);
            }
            if let Some((hazard, _)) = hazard.filter(|_| !binds) {
                require_host(&mut while_loop.cond, hazard.guard());
            }
            enter_iterations(span, &mut while_loop.body, true);
            let ExprWhile { label, cond, body, .. } = while_loop;
            let the_loop = generated!(span => #label loop { host_loop.at_head(); if #cond #body else { break } });
            return host_loop(span, &attributes, max, &the_loop);
        }
        let (condition, body, leaving) = (bare(&while_loop.cond), rebraced(&while_loop.body), state.leaving());
        let body = state.closure(span, quote!(), generated!(span => let () = #body; #leaving));
        let pass = generated!(span => let condition = #condition; pass.run(condition, #leaving, #body));
        let pass = state.closure(span, generated!(span => pass,), pass);
        let (names, entering, (left, updates)) = (state.names(), state.entering(), state.left());
        let run = call_at(span, "run", generated!(span => max, #names, #entering, #pass));
        let statements = generated!(span =>
            let repeat = ::genjit::__private::repeat(
                if false { ::core::option::Option::Some(#condition) } else { ::core::option::Option::None }
            );
            let max = #max;
            let #left = repeat #checkpoint #run;
            #updates
        );
        block_at(span, &attributes, statements)
    }

    pub fn endless_loop(&mut self, endless: &mut ExprLoop) -> Expr {
        let (span, max) = (endless.loop_token.span, take_max(&mut endless.attrs));
        let attributes = std::mem::take(&mut endless.attrs);
        let gives_unit = self.scoped(loop_entry(&endless.label), |this| {
            let mark = this.scope.mark();
            this.visit_block_mut(&mut endless.body);
            this.scope.has_plain_break(mark)
        });
        enter_iterations(span, &mut endless.body, gives_unit);
        host_loop(span, &attributes, max, endless)
    }
}
