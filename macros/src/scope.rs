//! Which names are in scope, and what the code visited so far does to them.

use proc_macro2::{Group, Span, TokenStream, TokenTree};
use quote::{format_ident, quote, quote_spanned};
use syn::{Expr, Ident, Lifetime};

use crate::syntax::{generated, root};

#[derive(Default)]
pub struct Variable {
    /// Declared `mut`.
    pub is_mutable: bool,
    /// An argument of type `&mut T`.
    pub is_exclusive: bool,
    pub is_uninitialised: bool,
    pub is_assigned: bool,
    /// Iterated, resized or otherwise used as only a host collection can be.
    pub is_collection: bool,
}

pub enum Entry {
    Variable(Ident, Variable),
    /// The function itself, or a closure: where `return` goes.
    Function,
    Loop(Option<Lifetime>),
    Block(Lifetime),
}

/// What keeps the code around it from being traced.
#[derive(Clone, Copy)]
pub enum Hazard {
    /// By this keyword or operator.
    Exits(&'static str),
    Grows,
    Initialises,
}

enum Action {
    Writes { variable: Ident, whole: bool },
    Hazard(Hazard, Span),
    BreaksWithoutValue,
}

/// The start of a region.
#[derive(Clone, Copy)]
pub struct Mark {
    entries: usize,
    actions: usize,
}

#[derive(Default)]
pub struct Scope {
    pub entries: Vec<Entry>,
    /// Each with the position of the entry that it reaches. It concerns every region that began after that entry.
    actions: Vec<(usize, Action)>,
}

impl Scope {
    pub fn mark(&self) -> Mark {
        Mark { entries: self.entries.len(), actions: self.actions.len() }
    }

    /// Ends the scope of all that was declared since `mark`.
    pub fn leave(&mut self, mark: Mark) {
        self.entries.truncate(mark.entries);
        let inner = self.actions.split_off(mark.actions);
        self.actions.extend(inner.into_iter().filter(|(target, _)| *target < mark.entries));
    }

    pub fn variable(&mut self, name: &Ident) -> Option<(usize, &mut Variable)> {
        self.entries.iter_mut().enumerate().rev().find_map(|(position, entry)| match entry {
            Entry::Variable(declared, variable) if declared == name => Some((position, variable)),
            _ => None,
        })
    }

    /// The position of the innermost function or closure.
    pub fn function(&self) -> usize {
        self.entries.iter().rposition(|entry| matches!(entry, Entry::Function)).unwrap_or(0)
    }

    /// Notes an assignment, and says whether it gives a variable its first value.
    pub fn assign(&mut self, place: &Expr) -> bool {
        let Some((name, whole)) = root(place) else { return false };
        let Some((position, variable)) = self.variable(name) else { return false };
        if variable.is_uninitialised {
            self.actions.push((position, Action::Hazard(Hazard::Initialises, name.span())));
            return true;
        }
        variable.is_assigned = true;
        self.actions.push((position, Action::Writes { variable: name.clone(), whole }));
        false
    }

    /// Notes that a place may change by other means than assignment.
    pub fn borrow_mutably(&mut self, place: &Expr) {
        let Some((name, _)) = root(place) else { return };
        if let Some((position, _)) = self.variable(name) {
            self.actions.push((position, Action::Writes { variable: name.clone(), whole: false }));
        }
    }

    /// A variable that was given a value by the statements since `mark` has one from here on, if it belongs to the
    /// block that began at `block`. One of an outer block may still lack it in another arm.
    pub fn settle(&mut self, block: Mark, mark: Mark) {
        for (position, action) in &self.actions[mark.actions..] {
            if let (Action::Hazard(Hazard::Initialises, _), Entry::Variable(_, variable)) =
                (action, &mut self.entries[*position])
            {
                variable.is_uninitialised &= *position < block.entries;
            }
        }
    }

    pub fn hazard(&mut self, target: usize, hazard: Hazard, span: Span) {
        self.actions.push((target, Action::Hazard(hazard, span)));
    }

    /// Notes a `break` or a `continue`.
    pub fn jump(&mut self, label: Option<&Lifetime>, keyword: &'static str, has_value: bool, span: Span) {
        let target = self.entries.iter().rposition(|entry| match entry {
            Entry::Loop(own) => {
                label.is_none() || own.as_ref().map(|own| &own.ident) == label.map(|label| &label.ident)
            }
            Entry::Block(own) => Some(&own.ident) == label.map(|label| &label.ident),
            _ => false,
        });
        let target = target.unwrap_or(0);
        self.hazard(target, Hazard::Exits(keyword), span);
        if keyword == "break" && !has_value {
            self.actions.push((target, Action::BreaksWithoutValue));
        }
    }

    /// Whether the loop whose body began at `mark` is known to have the type `()`.
    pub fn has_plain_break(&self, mark: Mark) -> bool {
        self.since(mark)
            .any(|(target, action)| target + 1 == mark.entries && matches!(action, Action::BreaksWithoutValue))
    }

    fn since(&self, mark: Mark) -> impl Iterator<Item = &(usize, Action)> {
        self.actions[mark.actions..].iter().filter(move |(target, _)| *target < mark.entries)
    }

    /// The first thing that keeps the region since `mark` from being traced.
    pub fn hazard_since(&self, mark: Mark) -> Option<(Hazard, Span)> {
        self.since(mark).find_map(|(_, action)| match action {
            Action::Hazard(hazard, span) => Some((*hazard, *span)),
            _ => None,
        })
    }

    /// The outer variables that the region since `mark` changes.
    pub fn state_since(&self, mark: Mark) -> State {
        let mut variables: Vec<(Ident, bool)> = vec![];
        for (position, action) in self.since(mark) {
            let (Action::Writes { variable, whole }, Entry::Variable(_, declared)) = (action, &self.entries[*position])
            else {
                continue;
            };
            // A closure cannot move out of what it has borrowed.
            let moves = *whole || (declared.is_mutable && *position > self.function());
            match variables.iter_mut().find(|(known, _)| known == variable) {
                Some((_, known_to_move)) => *known_to_move |= moves,
                None => variables.push((variable.clone(), moves)),
            }
        }
        State(variables)
    }
}

/// Variables that pass through a region: each moves in and back out, or else is borrowed.
pub struct State(Vec<(Ident, bool)>);

impl State {
    pub fn names(&self) -> TokenStream {
        let names = self.0.iter().map(|(variable, _)| format!("`{variable}`"));
        quote!(&[#(#names),*])
    }

    fn list(&self, item: impl Fn(usize, &Ident, bool) -> TokenStream) -> TokenStream {
        self.0.iter().enumerate().rev().fold(quote!(()), |rest, (position, (variable, moves))| {
            let (link, item) = (if *moves { quote!(Var) } else { quote!(Ref) }, item(position, variable, *moves));
            generated!(variable.span() => ::genjit::__private::#link(#item, #rest))
        })
    }

    /// The state as an expression, outside the region.
    pub fn entering(&self) -> TokenStream {
        self.list(|_, variable, moves| match moves {
            true => quote!(#variable),
            false => generated!(variable.span() => { use ::genjit::__private::Place as _; #variable.__genjit_place() }),
        })
    }

    /// The state as an expression, inside the region.
    pub fn leaving(&self) -> TokenStream {
        self.list(|_, variable, _| quote!(#variable))
    }

    /// A closure that takes `first` and the state, under the variables' own names.
    pub fn closure(&self, span: Span, first: TokenStream, body: TokenStream) -> TokenStream {
        let pattern = self.list(|_, variable, moves| match moves {
            true => generated!(variable.span() => mut #variable),
            false => quote!(#variable),
        });
        // Borrowing each one forestalls warnings about a `mut` that is needless or a value that is never read.
        let moved = self.moved().map(|(_, variable)| variable);
        let body = generated!(span => #(let _ = &mut #moved;)* #body);
        let closure = quote_spanned!(span=> |#first #pattern| { #body });
        if self.0.iter().any(|(variable, _)| variable == "self") { rename_self(closure) } else { closure }
    }

    fn moved(&self) -> impl Iterator<Item = (Ident, &Ident)> {
        let moved = self.0.iter().enumerate().filter(|(_, (_, moves))| *moves);
        moved.map(|(position, (variable, _))| (final_value(position), variable))
    }

    /// The pattern that receives the state after the region, and the statements that then update the variables.
    pub fn left(&self) -> (TokenStream, TokenStream) {
        let pattern = self.list(|position, _, moves| {
            let value = final_value(position);
            if moves { quote!(#value) } else { quote!(_) }
        });
        let updates = self.moved().map(|(value, name)| generated!(name.span() => #name = #value; let _ = &#name;));
        (pattern, updates.collect())
    }
}

fn final_value(position: usize) -> Ident {
    format_ident!("final_{position}", span = Span::mixed_site())
}

/// A closure cannot bind `self`, so inside one that takes it as state it has another name.
fn rename_self(tokens: TokenStream) -> TokenStream {
    let mut tokens = tokens.into_iter().peekable();
    std::iter::from_fn(|| {
        let token = tokens.next()?;
        let starts_path = matches!(tokens.peek(), Some(TokenTree::Punct(next)) if next.as_char() == ':');
        Some(match token {
            TokenTree::Ident(name) if name == "self" && !starts_path => Ident::new("genjit_self", name.span()).into(),
            TokenTree::Group(group) => {
                let mut renamed = Group::new(group.delimiter(), rename_self(group.stream()));
                renamed.set_span(group.span());
                renamed.into()
            }
            other => other,
        })
    })
    .collect()
}
