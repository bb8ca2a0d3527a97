//! A fault ends the process, so these tests run others in processes of their own.

use std::process::{Command, Output};

use genjit_kernels::Kernels;

use crate::backend::native::memory::{Cell, Content};
use crate::backend::Compiled;
use crate::ir::{trace, Dtype, Node, Options, Tensor, Type};
use crate::Real;

/// Which array is moved, and by how many words.
const PLANT: &str = "GENJIT_PLANT";

fn run_fenced(fence: &str, variables: &[(&str, &str)], tests: &[&str]) -> Output {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.env("GENJIT_FENCE", fence).envs(variables.iter().copied()).arg("--include-ignored").args(tests);
    command.output().unwrap()
}

#[track_caller]
fn assert_passed(output: &Output, count: usize) {
    let text = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && text.contains(&format!(" {count} passed")), "{}\n{text}", output.status);
}

#[test]
fn nothing_is_touched_beyond_an_array() {
    for fence in ["after", "before"] {
        assert_passed(&run_fenced(fence, &[], &["tiles_of_every_remainder", "fits::a_logistic"]), 2);
    }
}

/// It has a result, data and a tile of `len` elements, and a sum.
fn swept(len: usize, kernels: Kernels) -> Compiled {
    let data: Vec<f64> = (0..len).map(|k| k as f64 / 100.0).collect();
    let body = |args: &[Node]| {
        let y = (Real(args[0]) * &data[..]).tanh();
        vec![y.0, y.sum().0]
    };
    let function = trace::function("swept", &[Type::new(Dtype::F64, &[len])], Options::default(), body).unwrap();
    Compiled::with_kernels(&function, kernels).unwrap()
}

#[test]
fn tiles_of_every_remainder() {
    for kernels in Kernels::available() {
        for len in [7, 33, 263].into_iter().chain(1008..1017) {
            let results = swept(len, kernels).call(&[Tensor::full(&[len], 0.5)]).unwrap();
            let sum: f64 = (0..len).map(|k| (k as f64 / 200.0).tanh()).sum();
            assert!((results[1].get(0).to_f64() - sum).abs() < 1e-10, "{len} with {}", kernels.name());
        }
    }
}

#[test]
#[ignore = "it reaches outside an array, if GENJIT_PLANT is set"]
fn planted_overrun() {
    const LEN: usize = 37;
    let Ok(plant) = std::env::var(PLANT) else { return };
    let (array, words) = plant.split_once(' ').unwrap();
    let compiled = swept(LEN, super::super::best_kernels());
    let is_array = |content: &Content| matches!(content, Content::Buffer(LEN) | Content::Data { .. });
    let cells = &compiled.program.memory.cells;
    let arrays: Vec<usize> = (0..cells.len()).filter(|&k| is_array(&cells[k])).collect();
    assert_eq!(arrays.len(), 3, "there should be a result, data and a tile");
    let mut workspace = compiled.workspace().unwrap();
    workspace.displace(Cell(arrays[array.parse::<usize>().unwrap()]), words.parse().unwrap());
    workspace.call(&[Tensor::full(&[LEN], 0.5)]).unwrap();
}

#[test]
#[cfg(unix)]
fn an_overrun_of_one_word_is_a_fault() {
    use std::os::unix::process::ExitStatusExt;
    let run = |fence, plant: &str| run_fenced(fence, &[(PLANT, plant)], &["planted_overrun"]);
    for (fence, words) in [("after", 1), ("before", -1)] {
        assert_passed(&run(fence, "0 0"), 1);
        for array in 0..3 {
            let status = run(fence, &format!("{array} {words}")).status;
            assert!(status.signal().is_some(), "array {array} with a fence {fence} it: {status}");
        }
    }
}

/// The flags are such as the unwritten rows of a stack may hold. Mixing 3 and 4 by them would give 7 or 0, and −1 and 0
/// anything.
#[test]
fn a_flag_of_any_bits_selects_one_of_two_indices() {
    for (kernels, len) in Kernels::available().into_iter().flat_map(|kernels| [(kernels, 9), (kernels, 40)]) {
        let body = |args: &[Node]| vec![args[0].select(3i64, 4i64), args[0].select(-1i64, 0i64)];
        let function = trace::function("picks", &[Type::new(Dtype::Bool, &[len])], Options::default(), body).unwrap();
        let flags: Vec<u64> = [3, 4, 0.1f64.to_bits()].into_iter().cycle().take(len).collect();
        let mut workspace = Compiled::with_kernels(&function, kernels).unwrap().workspace().unwrap();
        workspace.run(&[&flags]).unwrap();
        for (position, allowed) in [[3, 4], [u64::MAX, 0]].into_iter().enumerate() {
            let picked = workspace.result(position);
            assert!(picked.iter().all(|word| allowed.contains(word)), "{picked:?} with {}", kernels.name());
        }
    }
}
