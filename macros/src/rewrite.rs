//! The walk over a function's body. Each expression is rewritten after those inside it, whose effects are then known.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::parse::{ParseStream, Parser};
use syn::visit_mut::{self, VisitMut};
use syn::{Block, Expr, ExprMethodCall, Ident, Local, Macro, Pat, Stmt, Token, Type};

use crate::operators::convert_results;
use crate::scope::{Entry, Hazard, Scope, Variable};
use crate::syntax::{call_at, generated, is_inferred, last_name, root};

/// Macros that evaluate their arguments as plain expressions. Any other may match on the tokens or print them.
const TRANSPARENT_MACROS: &[&str] = &[
    "sample", "record", "factor", "untraced", "vec", "array", "format", "print", "println", "eprint", "eprintln",
    "write", "writeln",
];

const GROWING_METHODS: &[&str] = &["push", "push_back", "push_front", "push_str", "extend_from_slice"];

/// Methods that host arrays have and traced arrays lack.
const COLLECTION_METHODS: &[&str] = &[
    "append",
    "as_slice",
    "chunks",
    "clear",
    "contains",
    "copy_from_slice",
    "extend",
    "fill",
    "first",
    "get",
    "insert",
    "into_iter",
    "iter",
    "iter_mut",
    "last",
    "mapv",
    "pop",
    "remove",
    "resize",
    "retain",
    "reverse",
    "sort",
    "sort_by",
    "sort_by_key",
    "sort_unstable",
    "swap",
    "to_vec",
    "truncate",
    "view",
    "windows",
];

pub struct Rewriter {
    pub scope: Scope,
    /// The type that the function returns.
    pub returns: Option<Type>,
}

impl Rewriter {
    /// Runs `visit` in a scope of its own, which begins with `entry`.
    pub fn scoped<T>(&mut self, entry: Option<Entry>, visit: impl FnOnce(&mut Rewriter) -> T) -> T {
        let mark = self.scope.mark();
        self.scope.entries.extend(entry);
        let result = visit(self);
        self.scope.leave(mark);
        result
    }

    pub fn note_collection(&mut self, place: &Expr) {
        if let Some((_, variable)) = root(place).and_then(|(name, _)| self.scope.variable(name)) {
            variable.is_collection = true;
        }
    }

    /// A method whose result is dropped is called for what it does to its receiver.
    fn note_command(&mut self, call: &ExprMethodCall) {
        let Some((position, variable)) = root(&call.receiver).and_then(|(name, _)| self.scope.variable(name)) else {
            return;
        };
        if GROWING_METHODS.iter().any(|name| call.method == name) {
            self.scope.hazard(position, Hazard::Grows, call.method.span());
        } else if variable.is_mutable || variable.is_exclusive {
            self.scope.borrow_mutably(&call.receiver);
        }
    }

    /// Makes the variables that a `let` declares traced, if they are assigned later. Their entries are `declared`.
    fn promote(&mut self, local: &mut Local, declared: std::ops::Range<usize>) -> Vec<Stmt> {
        if matches!(local.pat, Pat::Type(_)) || local.init.as_ref().is_none_or(|init| is_inferred(&init.expr)) {
            return vec![];
        }
        let promoted = self.scope.entries[declared].iter().filter_map(|entry| match entry {
            Entry::Variable(name, variable) if variable.is_mutable && variable.is_assigned => {
                (!variable.is_collection).then(|| name.clone())
            }
            _ => None,
        });
        let mut promoted = Immutable(promoted.collect());
        promoted.visit_pat_mut(&mut local.pat);
        let attributes = &local.attrs;
        promoted.0.iter().map(promotion).map(|promotion| statement(quote!(#(#attributes)* #promotion))).collect()
    }

    /// Rewrites the arguments of a macro, and leaves the separators and the `name =` of a format argument as they are.
    fn macro_arguments(&mut self, tokens: TokenStream) -> syn::Result<TokenStream> {
        let parse = |input: ParseStream| {
            let mut arguments = vec![];
            while !input.is_empty() {
                let argument: Expr = input.parse()?;
                let separator = match () {
                    () if input.is_empty() => quote!(),
                    () if input.peek(Token![;]) => input.parse::<Token![;]>()?.into_token_stream(),
                    () => input.parse::<Token![,]>()?.into_token_stream(),
                };
                arguments.push((argument, separator));
            }
            Ok(arguments)
        };
        let rewritten = parse.parse2(tokens)?.into_iter().map(|(mut argument, separator)| {
            match &mut argument {
                Expr::Assign(named) => self.visit_expr_mut(&mut named.right),
                unnamed => self.visit_expr_mut(unnamed),
            }
            quote!(#argument #separator)
        });
        Ok(rewritten.collect())
    }
}

pub fn statement(tokens: TokenStream) -> Stmt {
    Stmt::Expr(Expr::Verbatim(tokens), None)
}

/// Declares `variable` again, as a traced value if it is a number or an array of numbers.
pub fn promotion(variable: &Ident) -> TokenStream {
    let promote = call_at(variable.span(), "promote", quote!(#variable));
    generated!(variable.span() => let mut #variable = ::genjit::__private::Probe::of(&#variable).promoter()#promote;)
}

/// Takes the `mut` off these variables in a pattern.
struct Immutable(Vec<Ident>);

impl VisitMut for Immutable {
    fn visit_pat_ident_mut(&mut self, pattern: &mut syn::PatIdent) {
        if self.0.contains(&pattern.ident) {
            pattern.mutability = None;
        }
        visit_mut::visit_pat_ident_mut(self, pattern);
    }
}

impl VisitMut for Rewriter {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        let replacement = match expr {
            Expr::If(branch) => self.branch(branch),
            Expr::ForLoop(for_loop) => Some(self.for_loop(for_loop)),
            Expr::While(while_loop) => Some(self.while_loop(while_loop)),
            Expr::Loop(endless) => Some(self.endless_loop(endless)),
            Expr::Binary(binary) => self.binary(binary),
            Expr::Assign(assignment) => self.assignment(assignment),
            Expr::Cast(cast) => self.cast(cast),
            Expr::MethodCall(call) => self.method_call(call),
            _ => return visit_mut::visit_expr_mut(self, expr),
        };
        if let Some(replacement) = replacement {
            *expr = replacement;
        }
    }

    fn visit_expr_index_mut(&mut self, index: &mut syn::ExprIndex) {
        visit_mut::visit_expr_index_mut(self, index);
        crate::operators::rewrite_subscript(&mut index.index);
    }

    fn visit_expr_field_mut(&mut self, field: &mut syn::ExprField) {
        visit_mut::visit_expr_field_mut(self, field);
        if let Expr::Index(row) = &mut *field.base {
            crate::operators::require_host_subscript(&mut row.index, "pick_struct");
        }
    }

    fn visit_block_mut(&mut self, block: &mut Block) {
        let start = self.scope.mark();
        let mut declared = vec![];
        for statement in &mut block.stmts {
            let (mark, first) = (self.scope.mark(), self.scope.entries.len());
            if let Stmt::Expr(Expr::MethodCall(call), Some(_)) = statement {
                self.note_command(call);
                self.visit_expr_method_call_mut(call);
            } else {
                self.visit_stmt_mut(statement);
            }
            self.scope.settle(start, mark);
            declared.push(first..self.scope.entries.len());
        }
        for (mut statement, declared) in std::mem::take(&mut block.stmts).into_iter().zip(declared) {
            let promotions =
                if let Stmt::Local(local) = &mut statement { self.promote(local, declared) } else { vec![] };
            block.stmts.push(statement);
            block.stmts.extend(promotions);
        }
        self.scope.leave(start);
    }

    fn visit_local_mut(&mut self, local: &mut Local) {
        if let Some(init) = &mut local.init {
            if let Pat::Type(typed) = &local.pat {
                convert_results(&mut init.expr, &typed.ty);
            }
            self.visit_local_init_mut(init);
        }
        let first = self.scope.entries.len();
        self.visit_pat_mut(&mut local.pat);
        for entry in &mut self.scope.entries[first..] {
            if let Entry::Variable(_, variable) = entry {
                variable.is_uninitialised = local.init.is_none();
            }
        }
    }

    fn visit_pat_ident_mut(&mut self, pattern: &mut syn::PatIdent) {
        let is_mutable = pattern.mutability.is_some() && pattern.by_ref.is_none();
        self.scope.entries.push(Entry::Variable(pattern.ident.clone(), Variable { is_mutable, ..Variable::default() }));
        visit_mut::visit_pat_ident_mut(self, pattern);
    }

    fn visit_pat_type_mut(&mut self, typed: &mut syn::PatType) {
        self.visit_pat_mut(&mut typed.pat);
        if let (Pat::Ident(pattern), Type::Reference(reference)) = (&*typed.pat, &*typed.ty)
            && let Some((_, variable)) = self.scope.variable(&pattern.ident)
        {
            variable.is_exclusive = reference.mutability.is_some();
        }
    }

    fn visit_expr_let_mut(&mut self, binding: &mut syn::ExprLet) {
        self.visit_expr_mut(&mut binding.expr);
        self.visit_pat_mut(&mut binding.pat);
    }

    fn visit_arm_mut(&mut self, arm: &mut syn::Arm) {
        self.scoped(None, |this| visit_mut::visit_arm_mut(this, arm));
    }

    fn visit_pat_guard_mut(&mut self, guarded: &mut syn::PatGuard) {
        self.visit_pat_mut(&mut guarded.pat);
        self.condition(&mut guarded.guard);
    }

    fn visit_expr_closure_mut(&mut self, closure: &mut syn::ExprClosure) {
        self.scoped(Some(Entry::Function), |this| visit_mut::visit_expr_closure_mut(this, closure));
    }

    fn visit_expr_block_mut(&mut self, block: &mut syn::ExprBlock) {
        let entry = block.label.as_ref().map(|label| Entry::Block(label.name.clone()));
        self.scoped(entry, |this| this.visit_block_mut(&mut block.block));
    }

    fn visit_expr_return_mut(&mut self, exit: &mut syn::ExprReturn) {
        let function = self.scope.function();
        if let (0, Some(value), Some(ty)) = (function, &mut exit.expr, &self.returns) {
            convert_results(value, ty);
        }
        self.scope.hazard(function, Hazard::Exits("return"), exit.return_token.span);
        visit_mut::visit_expr_return_mut(self, exit);
    }

    fn visit_expr_try_mut(&mut self, attempt: &mut syn::ExprTry) {
        self.scope.hazard(self.scope.function(), Hazard::Exits("?"), attempt.question_token.span);
        visit_mut::visit_expr_try_mut(self, attempt);
    }

    fn visit_expr_break_mut(&mut self, exit: &mut syn::ExprBreak) {
        self.scope.jump(exit.label.as_ref(), "break", exit.expr.is_some(), exit.break_token.span);
        visit_mut::visit_expr_break_mut(self, exit);
    }

    fn visit_expr_continue_mut(&mut self, exit: &mut syn::ExprContinue) {
        self.scope.jump(exit.label.as_ref(), "continue", false, exit.continue_token.span);
    }

    fn visit_expr_reference_mut(&mut self, reference: &mut syn::ExprReference) {
        if reference.mutability.is_some() {
            self.scope.borrow_mutably(&reference.expr);
        }
        visit_mut::visit_expr_reference_mut(self, reference);
    }

    fn visit_expr_method_call_mut(&mut self, call: &mut ExprMethodCall) {
        if GROWING_METHODS.iter().chain(COLLECTION_METHODS).any(|name| call.method == name) {
            self.note_collection(&call.receiver);
        }
        visit_mut::visit_expr_method_call_mut(self, call);
    }

    fn visit_macro_mut(&mut self, call: &mut Macro) {
        // Arguments that do not parse are the macro's to report.
        if TRANSPARENT_MACROS.contains(&last_name(&call.path).as_str())
            && let Ok(tokens) = self.macro_arguments(call.tokens.clone())
        {
            call.tokens = tokens;
        }
    }

    // Constants and nested items are not traced code.

    fn visit_expr_repeat_mut(&mut self, repeat: &mut syn::ExprRepeat) {
        self.visit_expr_mut(&mut repeat.expr);
    }

    fn visit_expr_const_mut(&mut self, _: &mut syn::ExprConst) {}
    fn visit_generic_argument_mut(&mut self, _: &mut syn::GenericArgument) {}
    fn visit_type_mut(&mut self, _: &mut Type) {}
    fn visit_item_mut(&mut self, _: &mut syn::Item) {}
    fn visit_attribute_mut(&mut self, _: &mut syn::Attribute) {}
}
