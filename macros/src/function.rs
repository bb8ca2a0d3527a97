//! `#[gen]` and `#[traced]`.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::visit_mut::VisitMut;
use syn::{Error, FnArg, ItemFn, Pat, ReceiverKind, ReturnType, Signature, Type, parse_quote};

use crate::operators::convert_tail;
use crate::rewrite::{Rewriter, promotion, statement};
use crate::scope::{Entry, Scope, Variable};
use crate::syntax::{generated, type_name};

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Model,
    Helper,
}

/// The item is emitted even beside an error, so that its uses raise no others.
pub fn expand(options: TokenStream, item: TokenStream, kind: Kind) -> TokenStream {
    let mut function: ItemFn = match syn::parse2(item.clone()) {
        Ok(function) => function,
        Err(_) => {
            let error = Error::new(Span::call_site(), "this attribute belongs on a function or a method with a body");
            return [error.into_compile_error(), item].into_iter().collect();
        }
    };
    let errors = validate(&options, &mut function.sig, kind);
    rewrite_body(&mut function);
    if kind == Kind::Model {
        wrap_in_model(&mut function);
    }
    errors.into_iter().map(Error::into_compile_error).chain([function.into_token_stream()]).collect()
}

/// Reports, and removes where it can, what cannot be traced.
fn validate(options: &TokenStream, signature: &mut Signature, kind: Kind) -> Vec<Error> {
    let mut errors = vec![];
    if !options.is_empty() {
        errors.push(Error::new_spanned(options, "this attribute takes no arguments"));
    }
    if let Some(keyword) = signature.constness.take() {
        errors.push(Error::new_spanned(keyword, "traced code runs when the model is compiled; remove `const`"));
    }
    if let Some(keyword) = signature.asyncness.take() {
        errors.push(Error::new_spanned(keyword, "traced code runs at once, on one thread; remove `async`"));
    }
    for argument in signature.inputs.iter().filter(|argument| kind == Kind::Model && is_exclusive(argument)) {
        let message = "a model may run more than once, so it cannot take `&mut`; take a value, and return the new one";
        errors.push(Error::new_spanned(argument, message));
    }
    errors
}

fn is_exclusive(argument: &FnArg) -> bool {
    match argument {
        FnArg::Receiver(receiver) => matches!(receiver.kind, ReceiverKind::Reference(_, _, Some(_))),
        FnArg::Typed(typed) => matches!(&*typed.ty, Type::Reference(reference) if reference.mutability.is_some()),
    }
}

fn rewrite_body(function: &mut ItemFn) {
    let returns = match &function.sig.output {
        ReturnType::Type(_, ty) => Some((**ty).clone()),
        ReturnType::Default => None,
    };
    returns.iter().for_each(|ty| convert_tail(&mut function.block, ty));
    let mut rewriter = Rewriter { scope: Scope::default(), returns };
    rewriter.scope.entries.push(Entry::Function);
    for argument in &mut function.sig.inputs {
        let is_exclusive = is_exclusive(argument);
        match argument {
            FnArg::Typed(typed) => rewriter.visit_pat_type_mut(typed),
            FnArg::Receiver(receiver) => {
                let variable =
                    Variable { is_mutable: receiver.mutability.is_some(), is_exclusive, ..Default::default() };
                rewriter.scope.entries.push(Entry::Variable(receiver.self_token.into(), variable));
            }
        }
    }
    rewriter.visit_block_mut(&mut function.block);

    // An argument cannot omit its type, so `f64` there does not mean that it should stay on the host.
    for argument in &mut function.sig.inputs {
        if let FnArg::Typed(typed) = argument
            && let Pat::Ident(pattern) = &mut *typed.pat
            && type_name(&typed.ty) == "f64"
            && rewriter.scope.variable(&pattern.ident).is_some_and(|(_, known)| known.is_mutable && known.is_assigned)
        {
            pattern.mutability = None;
            function.block.stmts.insert(0, statement(promotion(&pattern.ident)));
        }
    }
}

/// Moves the body into a closure that can be called again and again.
fn wrap_in_model(function: &mut ItemFn) {
    let mut bindings = vec![];
    for (position, argument) in function.sig.inputs.iter_mut().enumerate() {
        let FnArg::Typed(typed) = argument else { continue };
        let name = match &*typed.pat {
            Pat::Ident(pattern) => pattern.ident.clone(),
            _ => format_ident!("argument_{position}", span = Span::mixed_site()),
        };
        let pattern = std::mem::replace(&mut *typed.pat, parse_quote!(#name));
        let conditions = typed.attrs.iter().filter(|attribute| attribute.path().is_ident("cfg"));
        bindings.push(generated!(name.span() =>
            #(#conditions)* let #pattern = ::genjit::__private::Probe::of(&#name).passer().pass(&#name);
        ));
    }
    let (name, output, statements) = (&function.sig.ident, &function.sig.output, &function.block.stmts);
    let body = quote_spanned!(function.block.brace_token.span.join()=> { #(#bindings)* #(#statements)* });
    let output_or_unit = if let ReturnType::Default = output { quote!(-> ()) } else { quote!(#output) };
    let (closure, text) = (generated!(name.span() => move || #output_or_unit #body), name.unraw().to_string());
    // Only here is it known whether the result is `Traced`.
    let run = quote!(|__body| ::genjit::__private::Probe::of_result(__body).runner().run(__body));
    let model = quote_spanned!(name.span()=> ::genjit::__private::model(#text, #closure, #run));
    function.block.stmts = vec![statement(model)];
    // This `impl` is of the macro's edition, so it captures every lifetime of the signature.
    function.sig.output = parse_quote!(-> ::genjit::Model<impl ::core::ops::Fn() #output>);
}
