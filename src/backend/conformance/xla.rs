//! Runs functions on XLA's CPU client, if `GENJIT_XLA_PYTHON` names a Python that has `xla/requirements.txt`.
//! Tests that need it are ignored, and `.ci/run xla` includes them.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;

use serde::{Deserialize, Serialize};

use super::*;
use crate::backend::stablehlo::{self, Module, Precision};
use crate::ir::{Env, Inst, Law, Op, Replay};
use crate::{Error, ErrorKind};

const PYTHON: &str = "GENJIT_XLA_PYTHON";

pub(super) fn is_at_hand() -> bool {
    std::env::var_os(PYTHON).is_some()
}

#[derive(Serialize, Deserialize)]
struct Array {
    dtype: String,
    shape: Vec<usize>,
    words: Vec<u64>,
}

impl Array {
    fn new(tensor: &Tensor, precision: Precision) -> Array {
        let dtype = match (tensor.ty().dtype, precision) {
            (Dtype::F64, Precision::F64) => "float64",
            (Dtype::F64, Precision::F32) => "float32",
            (Dtype::I64, _) => "int64",
            (Dtype::Bool, _) => "bool",
        };
        Array { dtype: dtype.to_owned(), shape: tensor.shape().to_vec(), words: tensor.words().to_vec() }
    }

    fn tensor(self) -> Tensor {
        let dtype = match self.dtype.as_str() {
            "int64" => Dtype::I64,
            "bool" => Dtype::Bool,
            _ => Dtype::F64,
        };
        Tensor::new(Type::new(dtype, &self.shape), self.words)
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Reply {
    replicas: Vec<Vec<Array>>,
    compiled: String,
    error: Option<String>,
}

/// Asks an idle process of `xla/conformance.py`, or a new one. Each ends when the tests close its input.
fn ask(request: &serde_json::Value) -> Reply {
    static IDLE: Mutex<Vec<Child>> = Mutex::new(vec![]);
    let idle = IDLE.lock().unwrap().pop();
    let mut server = idle.unwrap_or_else(|| {
        let mut python = Command::new(std::env::var_os(PYTHON).expect(PYTHON));
        python.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/xla/conformance.py"));
        python.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap()
    });
    server.stdin.as_mut().unwrap().write_all(format!("{request}\n").as_bytes()).unwrap();
    let mut line = String::new();
    BufReader::new(server.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
    assert!(!line.is_empty(), "Python has ended, on\n{}", request["text"].as_str().unwrap());
    IDLE.lock().unwrap().push(server);
    serde_json::from_str(&line).unwrap()
}

fn emitted(function: &Function, precision: Precision, replicas: usize) -> Module {
    stablehlo::emit(function, &stablehlo::Options { precision, replicas }).unwrap()
}

/// The outcome of each replica, and if asked to `show` it, the program that XLA compiled.
fn execute(module: &Module, args: &[Vec<Tensor>], precision: Precision, show: bool) -> (Vec<Outcome>, String) {
    let arrays = |own: &Vec<Tensor>| module.data.iter().chain(own).map(|x| Array::new(x, precision)).collect();
    let replicas: Vec<Vec<Array>> = args.iter().map(arrays).collect();
    let reply = ask(&serde_json::json!({ "text": module.text, "replicas": replicas, "show": show }));
    if let Some(error) = reply.error {
        panic!("{error}\n{}", module.text);
    }
    let outcome = |arrays: Vec<Array>| {
        let mut results: Vec<Tensor> = arrays.into_iter().map(Array::tensor).collect();
        let status = results.split_off(results.len() - 2);
        module.failure(&status[0], &status[1]).map_or(Ok(results), |text| Err(Error::new(ErrorKind::Data, text)))
    };
    (reply.replicas.into_iter().map(outcome).collect(), reply.compiled)
}

/// The results, or an error that has the words of the failed check.
type Outcome = Result<Vec<Tensor>>;

/// `args` has the arguments of each replica. It gives `None` unless XLA is at hand.
pub(super) fn run_replicas(function: &Function, args: &[Vec<Tensor>]) -> Option<Vec<Outcome>> {
    is_at_hand().then(|| execute(&emitted(function, Precision::F64, args.len()), args, Precision::F64, false).0)
}

pub(super) fn run(function: &Function, args: &[Tensor], precision: Precision) -> Outcome {
    runner(function, precision)(args)
}

pub(crate) fn runner(function: &Function, precision: Precision) -> impl Fn(&[Tensor]) -> Outcome {
    let module = emitted(function, precision, 1);
    move |args| execute(&module, &[args.to_vec()], precision, false).0.remove(0)
}

/// The text of the program that XLA compiles.
pub(super) fn compiled(function: &Function, args: &[Tensor]) -> String {
    execute(&emitted(function, Precision::F64, 1), &[args.to_vec()], Precision::F64, true).1
}

/// XLA's CPU takes a subnormal number for 0.
fn flushed(x: Scalar) -> Scalar {
    if x.dtype == Dtype::F64 && x.to_f64().is_subnormal() {
        return 0f64.copysign(x.to_f64()).into();
    }
    x
}

fn all_flushed(tensors: &[Tensor]) -> Vec<Tensor> {
    tensors.iter().map(|x| Tensor::new(x.ty().clone(), x.elements().map(|x| flushed(x).bits).collect())).collect()
}

struct FlushConstants<'f>(Env<'f>);

impl<'f> Replay<'f> for FlushConstants<'f> {
    fn env(&mut self) -> &mut Env<'f> {
        &mut self.0
    }

    fn inst(&mut self, inst: &'f Inst) {
        match inst.op {
            Op::Const(x) => self.0.set(inst.results[0], flushed(x).into()),
            _ => self.copy(inst),
        }
    }
}

/// XLA gives the interpreter's results, or its error word for word, once subnormal numbers are taken for 0. With draws
/// other than uniform ones, which have [their own tests](super::exported_draws), only the types are compared.
#[track_caller]
pub(super) fn assert_agrees(function: &Function, args: &[Tensor], tolerance: f64, floor: f64) {
    let mut draws = false;
    function.walk(&function.body, &mut |inst| draws |= matches!(inst.op, Op::Draw(law, _) if law != Law::Uniform));
    let (function, args) = (FlushConstants(Env::new(function)).run(Options::default()).unwrap(), all_flushed(args));
    let fault = match (run(&function, &args, Precision::F64), interpret(&function, args)) {
        (Ok(found), Ok(expected)) if draws => {
            (!found.iter().map(Tensor::ty).eq(expected.iter().map(Tensor::ty))).then(|| "the types differ".to_owned())
        }
        (Ok(found), Ok(expected)) => difference(&all_flushed(&found), &all_flushed(&expected), tolerance, floor),
        (Err(found), Err(expected)) if found.to_string() == expected.to_string() => None,
        (found, expected) => Some(format!("{found:?}, not {expected:?}")),
    };
    if let Some(fault) = fault {
        panic!("on XLA: {fault}\n{function}");
    }
}
