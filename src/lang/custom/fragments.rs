//! A call of a custom operation in an export, where the author's StableHLO stands for the Rust functions.

use super::call::{Call, Role, Rules};
use crate::ir::{
    element_count, repeat, trace, Binary, Compare, Dtype, Fragment, Node, RunFragment, Step, Type, Window,
};
use crate::{Error, ErrorKind};

fn anywhere(arrays: &[Node], test: impl Fn(Node) -> Node) -> Node {
    arrays.iter().fold(false.into(), |found: Node, &array| found | test(array).reduce_all(Binary::Or))
}

/// The first elements of `numbers`, in a shape.
fn view(shape: &[usize], numbers: Node) -> Node {
    numbers.slice(Window::range(0, 0..element_count(shape))).reshape(shape)
}

impl Rules {
    /// What [`CustomRules::run`](crate::ir::CustomRules::run) gives. A fragment rejects its inputs by giving NaN.
    pub(super) fn exported(&self, args: &[Node], run: &mut RunFragment) -> Node {
        let call = &*self.call;
        let (inputs, rest) = args.split_at(call.inputs.len());
        let mut args: Vec<Node> = inputs.iter().zip(&call.inputs).map(|(input, shape)| input.reshape(shape)).collect();
        let (numbers, status) = match rest.split_first() {
            None => {
                let Some(text) = &call.op.stablehlo else { return call.lacks("it", "stablehlo") };
                let output = run(fragment(text, std::slice::from_ref(&call.output)), &args)[0].flatten();
                let is_rejected = anywhere(&[inputs, &[output]].concat(), |x| x.compare(Compare::Ne, x));
                (is_rejected.select(f64::NAN, output), is_rejected.select(-1.0, 0.0))
            }
            Some((&value, seeds)) => {
                let Some(text) = &call.op.stablehlo_vjp else { return call.lacks("its derivative", "stablehlo_vjp") };
                args.push(view(&call.output, value));
                let mut vjp = |cotangent: Node| {
                    let args = [&args[..], &[view(&call.output, cotangent)]].concat();
                    run(fragment(text, &call.inputs), &args).into_iter().map(Node::flatten).collect()
                };
                let slopes = self.slopes(seeds, &mut vjp);
                let has_failed = value.gather(&[(value.len() as i64 - 1).into()]).compare(Compare::Ne, 0.0);
                // What does not reach the result adds exactly 0, whatever its derivative.
                let is_used = anywhere(seeds, |seed| seed.compare(Compare::Ne, 0.0));
                (is_used.select(has_failed.select(f64::NAN, slopes), 0.0), 0.0.into())
            }
        };
        Node::concat(&[numbers, status.flatten()], 0)
    }

    /// A tangent goes row by row through the Jacobian.
    fn slopes(&self, seeds: &[Node], vjp: &mut dyn FnMut(Node) -> Vec<Node>) -> Node {
        match &self.role {
            Role::Adjoints(wanted) => {
                let gradients = vjp(seeds[0]);
                Node::concat(&wanted.iter().map(|&k| gradients[k]).collect::<Vec<_>>(), 0)
            }
            Role::Tangent(given) => {
                let len = element_count(&self.call.output);
                let looped = repeat((len as i64).into(), len, &[], |position, _| {
                    let row = vjp(Node::iota(len).compare(Compare::Eq, position).convert(Dtype::F64));
                    let terms = given.iter().zip(seeds).map(|(&k, seed)| seed.weigh(row[k]).sum());
                    Step::next(vec![], vec![terms.fold(0.0.into(), |sum: Node, term| sum + term)])
                });
                looped.stacks.first().copied().unwrap_or(Node::POISON)
            }
            Role::Value => unreachable!("a value takes the inputs alone"),
        }
    }
}

/// The fragment `text`, with results of the given shapes.
fn fragment(text: &str, results: &[Vec<usize>]) -> Fragment {
    Fragment { body: text.to_owned(), results: results.iter().map(|shape| Type::new(Dtype::F64, shape)).collect() }
}

impl Call {
    fn lacks(&self, what: &str, method: &str) -> Node {
        let name = &self.op.name;
        let message = format!("`{name}` cannot be exported, since {what} is plain Rust; give it `CustomOp::{method}`");
        trace::fail(Error::new(ErrorKind::Unsupported, message))
    }
}
