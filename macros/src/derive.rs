//! `#[derive(Traced)]`.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Data, DeriveInput, Error, Result, parse_quote};

pub fn expand(mut item: DeriveInput) -> Result<TokenStream> {
    let Data::Struct(data) = &item.data else {
        let message = "only a struct can derive `Traced`; for a choice between cases, keep an `Int` or a `Bool` in one";
        return Err(Error::new(item.ident.span(), message));
    };
    for parameter in item.generics.type_params_mut() {
        parameter.bounds.push(parse_quote!(::genjit::Traced));
    }
    let (name, (generics, arguments, bounds)) = (&item.ident, item.generics.split_for_impl());
    let members: Vec<_> = data.fields.members().collect();
    let types = data.fields.iter().map(|field| &field.ty);
    let types: Vec<_> = types.map(|ty| quote_spanned!(ty.span()=> <#ty as ::genjit::Traced>)).collect();
    Ok(quote! {
        #[automatically_derived]
        impl #generics ::genjit::Traced for #name #arguments #bounds {
            fn map_leaves(&self, _leaves: &mut ::genjit::__private::Leaves) -> Self {
                Self { #(#members: #types::map_leaves(&self.#members, _leaves)),* }
            }

            fn poisoned() -> Self {
                Self { #(#members: #types::poisoned()),* }
            }
        }

        #[automatically_derived]
        impl #generics ::genjit::__private::Promote for #name #arguments #bounds {
            type Traced = Self;

            fn promote(self) -> Self {
                self
            }
        }

        #[automatically_derived]
        impl #generics ::genjit::__private::Join<Self> for #name #arguments #bounds {
            type Joined = Self;

            fn first(first: Self) -> Self {
                first
            }

            fn second(second: Self) -> Self {
                second
            }
        }
    })
}
