//! `sample!`, `record!` and `factor!`: what they leave in the function being traced.
//!
//! Each emits one [`Op::Effect`], whose arguments are its loop indices, then the value of a record or a factor. A
//! random choice has a region for each [`Part`] of its distribution, and those capture the distribution's parameters.

use std::cell::RefCell;

use super::declaration::{Declaration, Distribution, Kind, Part, Turn};
use super::Model;
use crate::dist::{self, Density};
use crate::ir::{trace, user_code, Dtype, Function, Location, Node, Op, Options, Region, Type};
use crate::lang::frames::{self, Extent, FrameKind};
use crate::lang::{self, Key, Real, Traced};
use crate::{address, Error, ErrorKind, Result};

/// The most models inside one another.
const MAX_NESTING: usize = 256;

#[derive(Default)]
struct Recorder {
    declarations: Vec<Declaration>,
    /// Empty, or the address of the nested model being traced and a `/`.
    prefix: String,
    /// The outermost `untraced!` that is being traced.
    untraced: Option<Location>,
    /// How many nested models are being traced.
    depth: usize,
    /// How many frames were open before this model began.
    outer_frames: usize,
    /// The innermost statement that a panic passed through.
    interrupted: Option<String>,
}

thread_local! {
    static RECORDER: RefCell<Recorder> = RefCell::default();
}

/// Runs a model's body, and gives its function with the side table of its effects.
pub(super) fn trace_model(
    name: &str,
    location: Location,
    body: &dyn Fn() -> Vec<Node>,
) -> Result<(Function, Vec<Declaration>)> {
    let outer = RECORDER.replace(Recorder { outer_frames: frames::current().len(), ..Recorder::default() });
    let function = trace::function(name, &[], Options { limited: true, ..Options::default() }, |_| {
        trace::locate(location);
        user_code::run("the model", body, at_interrupted)
    });
    let declarations = RECORDER.replace(outer).declarations;
    Ok((function?, declarations))
}

fn at_interrupted(error: Error) -> Error {
    match RECORDER.with_borrow_mut(|recorder| recorder.interrupted.take()) {
        Some(path) => error.for_address(path),
        None => error,
    }
}

/// What `sample!` takes: a distribution or a model.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be sampled",
    label = "expected a distribution, such as `Normal::new(0.0, 1.0)`, or a call of a `#[gen]` function",
    note = "to keep a value with the draws, use `record!`"
)]
pub trait Sample {
    /// What `sample!` gives.
    type Value;

    /// Traces the statement.
    fn sample_as(&self, named: &Named) -> Self::Value;
}

impl<D: Density> Sample for D {
    type Value = D::Value;

    fn sample_as(&self, named: &Named) -> D::Value {
        dist::value::<D>(trace::pinned(named.location, || named.choose(&dist::site(self))))
    }
}

impl<F: Fn() -> R, R> Sample for Model<F> {
    type Value = R;

    fn sample_as(&self, named: &Named) -> R {
        named.emit(Kind::Call, Type::scalar(Dtype::F64), None, None, vec![]);
        nested(format!("{}/", named.path), None, &self.body)
    }
}

/// What `untraced!` expands to.
#[track_caller]
pub fn untraced<F: Fn() -> R, R>(model: &Model<F>) -> R {
    // No name holds a `.`, so this prefix is the call's own.
    let prefix = RECORDER.with_borrow(|it| format!("{}untraced.{}/", it.prefix, it.declarations.len()));
    nested(prefix, Some(std::panic::Location::caller()), &model.body)
}

/// Traces a nested model, which may be the call of an `untraced!`.
fn nested<R>(prefix: String, untraced: Option<Location>, body: impl FnOnce() -> R) -> R {
    let _outer = Outer::leave(prefix, untraced);
    body()
}

/// Returns to the enclosing model when it is dropped, since that model may catch a panic and go on.
struct Outer {
    prefix: String,
    untraced: Option<Location>,
}

impl Outer {
    fn leave(prefix: String, untraced: Option<Location>) -> Outer {
        if RECORDER.with_borrow(|recorder| recorder.depth) >= MAX_NESTING {
            let error = Error::new(ErrorKind::Limit, format!("models nest more than {MAX_NESTING} deep"));
            let outermost = prefix.split('/').next().filter(|name| !name.contains('.'));
            user_code::abandon(outermost.into_iter().fold(error, Error::for_address));
        }
        RECORDER.with_borrow_mut(|recorder| {
            let outer = Outer { prefix: std::mem::replace(&mut recorder.prefix, prefix), untraced: recorder.untraced };
            (recorder.untraced, recorder.depth) = (outer.untraced.or(untraced), recorder.depth + 1);
            outer
        })
    }
}

impl Drop for Outer {
    fn drop(&mut self) {
        RECORDER.with_borrow_mut(|recorder| {
            (recorder.prefix, recorder.untraced) = (std::mem::take(&mut self.prefix), self.untraced);
            recorder.depth -= 1;
        });
    }
}

/// Begins the address of an [`argument`]. No name holds a `.`, so no site of a user's has such an address.
pub(super) const ARGUMENT: &str = "argument.";

/// The `k`th array that a model is given anew in each run. It is a random choice of density 1 that every operation must
/// fix, so what depends on it is treated as varying from run to run. Users cannot name it.
pub(crate) fn argument(k: usize, ty: &Type) -> Node {
    let named = Named { path: format!("{ARGUMENT}{k}"), location: trace::location(), failed_before: trace::failed() };
    let value = std::slice::from_ref(ty);
    let regions = Part::ALL.map(|part| match part {
        Part::Support => checks(value, |_| {}),
        Part::Density => trace::region(value, None, |_| vec![Node::zeros(&Type::new(Dtype::F64, &ty.shape))]),
        Part::Draw => checks(&[Type::scalar(Dtype::I64), Type::scalar(Dtype::I64)], |_| {}),
        _ => Region::default(),
    });
    let (name, support) = ("an argument".to_owned(), "any value".to_owned());
    let distribution = Distribution { name, support, is_bounded: false, event_rank: 0, free_shape: None };
    named.emit(Kind::Choice, ty.clone(), Some(distribution), None, regions.into())
}

/// A statement whose name is known. An error that ends the trace while it lives, as its arguments are evaluated, gets
/// its address.
pub struct Named {
    path: String,
    location: Location,
    failed_before: bool,
}

impl Named {
    /// Begins a statement.
    #[track_caller]
    pub fn new(name: &(impl AsRef<str> + ?Sized)) -> Named {
        Named::at(name.as_ref(), std::panic::Location::caller())
    }

    pub(super) fn at(name: &str, location: Location) -> Named {
        trace::locate(location);
        user_code::step();
        if let Err(error) = address::check_name(name) {
            trace::fail(error);
        }
        let path = RECORDER.with_borrow(|recorder| format!("{}{name}", recorder.prefix));
        Named { path, location, failed_before: trace::failed() }
    }

    /// Ends a `sample!`.
    pub fn sample<S: Sample>(self, source: &S) -> S::Value {
        source.sample_as(&self)
    }

    /// Ends a `record!`.
    pub fn record<T: Traced>(self, value: T) -> T {
        self.keep(&trace::pinned(self.location, || lang::nodes_of(&value)));
        value
    }

    /// Ends a `factor!`.
    pub fn factor(self, log_weight: impl Into<Real>) {
        let term = trace::pinned(self.location, || log_weight.into().0.sum());
        self.emit(Kind::Factor, term.ty(), None, Some(term), vec![]);
    }

    fn keep(&self, nodes: &[Node]) {
        if let &[node] = nodes {
            self.emit(Kind::Record, node.ty(), None, Some(node), vec![]);
        } else {
            let message = format!("`record!` keeps one array, not {}; record each under its own name", nodes.len());
            trace::fail(Error::new(ErrorKind::Unsupported, message).at(self.location));
        }
    }

    fn choose(&self, site: &dyn dist::Site) -> Node {
        let (ty, support) = (site.ty(), site.support());
        let free_shape = support.free_shape(&ty.shape);
        let (value, key) = ([ty.clone()], [Type::scalar(Dtype::I64), Type::scalar(Dtype::I64)]);
        let regions = Part::ALL.map(|part| match (part, &free_shape) {
            (Part::Parameters, _) => checks(&[], |_| site.check_parameters()),
            (Part::Support, _) => checks(&value, |x| support.check_contains(x[0])),
            (Part::Density, _) => trace::region(&value, None, |x| vec![site.log_density(x[0])]),
            (Part::Draw, _) => {
                trace::region(&key, None, |key| site.draw(Key { key: key[0], stream: key[1] }).into_iter().collect())
            }
            (Part::Constrain, Some(shape)) => trace::region(&[Type::new(Dtype::F64, shape)], None, |free| {
                let (value, ln_jacobian) = site.constrain(free[0]);
                vec![value, ln_jacobian]
            }),
            (Part::Unconstrain, Some(_)) => trace::region(&value, None, |x| vec![site.unconstrain(x[0])]),
            (Part::Preimage, _) if support.is_many_to_one() => {
                trace::region(&[&value[..], &key].concat(), None, |args| {
                    vec![support.random_preimage(args[0], Key::new(args[1], args[2]))]
                })
            }
            (Part::Bounds, None) => {
                trace::region(&[], None, |_| support.finite_bounds().into_iter().flatten().collect())
            }
            (Part::Scale, _) if site.scale().is_some() => {
                trace::region(&[], None, |_| site.scale().into_iter().collect())
            }
            (Part::StandardDensity, Some(shape)) if site.is_non_centered() => {
                let free = [Type::new(Dtype::F64, shape)];
                trace::region(&free, None, |free| site.standard_log_density(free[0]).into_iter().collect())
            }
            (Part::PointMass, _) if support.has_atoms() => {
                trace::region(&value, None, |x| vec![support.atom_kind(x[0])])
            }
            _ => Region::default(),
        });
        let (name, event_rank) = (site.name(), site.event_rank());
        let distribution = Distribution {
            name,
            support: support.describe(),
            is_bounded: support.is_bounded(),
            event_rank,
            free_shape,
        };
        self.emit(Kind::Choice, ty, Some(distribution), None, regions.into())
    }

    /// Gives the value of a random choice.
    fn emit(
        &self,
        kind: Kind,
        ty: Type,
        distribution: Option<Distribution>,
        value: Option<Node>,
        regions: Vec<Region>,
    ) -> Node {
        if trace::failed() {
            return Node::POISON;
        }
        trace::locate(self.location);
        let kind = match (RECORDER.with_borrow(|recorder| recorder.untraced), kind) {
            (None, kind) => kind,
            (Some(call), Kind::Choice) => Kind::Untraced(call),
            (Some(call), Kind::Factor) => {
                let message = format!("the `untraced!` at {call} would lose this factor; call that model by `sample!`");
                return trace::fail(Error::new(ErrorKind::Unsupported, message));
            }
            (Some(_), _) => return Node::POISON,
        };
        // An untraced choice needs its indices only for its key, and no room for its values.
        let is_untraced = matches!(kind, Kind::Untraced(_));
        let (mut args, mut extents, mut turns) = (vec![], vec![], vec![]);
        for frame in &frames::current()[RECORDER.with_borrow(|recorder| recorder.outer_frames)..] {
            let (number, axis) = match frame.kind {
                FrameKind::Arm(side) => (usize::from(side), None),
                FrameKind::Unrolled { iteration, ref len } => {
                    (iteration, Some((Node::from(iteration as i64), Extent::unrolled(iteration, len))))
                }
                FrameKind::Rolled { iteration, len: Some(len) } => (0, Some((iteration, Extent::rolled(len)))),
                FrameKind::Rolled { iteration, len: None } if is_untraced => (0, Some((iteration, Extent::rolled(1)))),
                FrameKind::Rolled { len: None, .. } if kind == Kind::Call => (0, None),
                FrameKind::Rolled { len: None, .. } => return trace::fail(unbounded(frame.location)),
            };
            turns.push(Turn { frame: frame.id, number });
            if let Some((index, extent)) = axis.filter(|_| kind != Kind::Call) {
                args.push(index);
                extents.push(if is_untraced { Extent::rolled(1) } else { extent });
            }
        }
        args.extend(value);
        let results = if distribution.is_some() { vec![ty.clone()] } else { vec![] };
        let id = RECORDER.with_borrow_mut(|Recorder { declarations, .. }| {
            declarations.push(Declaration { path: self.path.clone(), kind, ty, extents, turns, distribution });
            declarations.len() - 1
        });
        let results = trace::emit(Op::Effect { id, results }, &args, regions);
        results.and_then(|results| results.first().copied()).unwrap_or(Node::POISON)
    }
}

impl Drop for Named {
    fn drop(&mut self) {
        if std::thread::panicking() {
            RECORDER.with_borrow_mut(|recorder| _ = recorder.interrupted.get_or_insert_with(|| self.path.clone()));
        }
        if !self.failed_before {
            trace::amend_error(|error| error.for_address(&self.path));
        }
    }
}

fn checks(params: &[Type], body: impl FnOnce(&[Node])) -> Region {
    trace::region(params, None, |args| {
        body(args);
        vec![]
    })
}

fn unbounded(the_loop: Location) -> Error {
    let message = format!(
        "a site has one entry for each iteration, but the loop at {the_loop} has no known length; state its maximum"
    );
    Error::new(ErrorKind::Limit, message)
}
