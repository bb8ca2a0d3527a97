//! The procedural macros of genjit. They parse, validate, and expand into calls of `genjit::__private`, where the
//! meaning lives.

mod branches;
mod derive;
mod function;
mod loops;
mod operators;
mod rewrite;
mod scope;
mod syntax;

use proc_macro::TokenStream;

/// Makes a function a generative model: calling it gives a `Model` that holds the arguments.
///
/// The body is traced code, as under [`macro@traced`], and may hold `sample!`, `record!` and `factor!`. It can run more
/// than once, so each run gets a clone of an argument that is passed by value, or a reference if that is not `Clone`.
///
/// A site under `while`, or in a loop with a traced bound, needs room for its values: write `#[max(50)]` above the loop.
/// The front page of genjit's documentation has an example.
///
/// Edition 2024 reserves `gen`; there, write `#[r#gen]` or [`macro@generative`].
#[proc_macro_attribute]
pub fn r#gen(options: TokenStream, item: TokenStream) -> TokenStream {
    function::expand(options.into(), item.into(), function::Kind::Model).into()
}

/// The same as [`macro@gen`], under a name that every edition accepts.
#[proc_macro_attribute]
pub fn generative(options: TokenStream, item: TokenStream) -> TokenStream {
    r#gen(options, item)
}

/// Lets a function or a method compare, branch on, loop over and assign traced values.
///
/// `for` over a written range, and `while` and `if` on a traced condition, become part of the compiled model. A
/// `let mut` number without a type becomes traced if it is assigned later. Everything else keeps Rust's meaning, and
/// runs while the model is traced.
#[proc_macro_attribute]
pub fn traced(options: TokenStream, item: TokenStream) -> TokenStream {
    function::expand(options.into(), item.into(), function::Kind::Helper).into()
}

/// Lets a loop carry, and an `if` choose, a struct whose fields are all `Traced`.
#[proc_macro_derive(Traced)]
pub fn derive_traced(item: TokenStream) -> TokenStream {
    syn::parse(item).and_then(derive::expand).unwrap_or_else(syn::Error::into_compile_error).into()
}
