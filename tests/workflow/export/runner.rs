use std::fs;
use std::net::TcpListener;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use genjit::prelude::*;
use genjit::xla::{Export, Reduction, Replicas, Rows};
use ndarray::{Array2, ArrayD, Axis};

use super::{fixture, in_repository, line, manifest, X, Y};

/// A process that ends with its test.
struct Running(Option<Child>);

impl Running {
    fn python(args: &[&str]) -> Running {
        let mut command = Command::new(std::env::var_os("GENJIT_XLA_PYTHON").expect("set GENJIT_XLA_PYTHON"));
        command.args(args).current_dir(in_repository("xla")).env("JAX_PLATFORMS", "cpu");
        Running(Some(command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()))
    }

    fn runner(dir: &Path, out: &Path, options: &str) -> Running {
        let paths = ["run.py", dir.to_str().unwrap(), "--out", out.to_str().unwrap()];
        Running::python(&paths.into_iter().chain(options.split_whitespace()).collect::<Vec<_>>())
    }

    /// It ends with this status and says these words. Gives its standard output.
    #[track_caller]
    fn ends(mut self, status: i32, words: &str) -> String {
        let output = self.0.take().unwrap().wait_with_output().unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(status) && said.contains(words), "{}: {said}", output.status);
        String::from_utf8(output.stdout).unwrap()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if let Some(child) = &mut self.0 {
            _ = child.kill().and_then(|()| child.wait());
        }
    }
}

/// The options of two processes on loopback, up to the number of this one.
fn pair() -> String {
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    format!("--coordinator {address} --processes 2 --process")
}

/// Copies the fixture, without the files whose paths hold `lacking`.
fn copy_fixture(to: &Path, lacking: &str) {
    for folder in ["", "arrays", "modules"] {
        fs::create_dir_all(to.join(folder)).unwrap();
        for entry in fs::read_dir(fixture().join(folder)).unwrap().map(Result::unwrap) {
            if entry.path().is_file() && !entry.file_name().to_str().unwrap().contains(lacking) {
                fs::copy(entry.path(), to.join(folder).join(entry.file_name())).unwrap();
            }
        }
    }
}

/// The rows of two chains of 500 draws of [`line`].
fn draws_in(out: &Path) -> Array2<f64> {
    let text = [1, 2].map(|k| fs::read_to_string(out.join(format!("chain-{k}.csv"))).unwrap()).concat();
    let cells = text.lines().filter(|line| !line.starts_with(['#', 'l'])).flat_map(|line| line.split(','));
    Array2::from_shape_vec((1000, 9), cells.map(|cell| cell.parse().unwrap()).collect()).unwrap()
}

fn assert_exact_posterior(draws: &Array2<f64>) {
    let sum = |f: &dyn Fn(usize) -> f64| (0..7).map(f).sum::<f64>();
    // The precision is XᵀX + 4·I, and the mean is its inverse times Xᵀy.
    let (a, b, c) = (7.0 + 4.0, sum(&|i| X[i]), sum(&|i| X[i] * X[i]) + 4.0);
    let (u, v, determinant) = (sum(&|i| Y[i]), sum(&|i| X[i] * Y[i]), a * c - b * b);
    for (k, mean, variance) in [(0, c * u - b * v, c), (1, a * v - b * u, a)] {
        let deviations = &draws.column(7 + k) - mean / determinant;
        for terms in [deviations.pow2() - variance / determinant, deviations] {
            let batches = terms.into_shape_with_order((25, 40)).unwrap().mean_axis(Axis(1)).unwrap();
            assert!(batches.mean().unwrap().abs() < 4.0 * batches.std(1.0) / 5.0, "{batches}");
        }
    }
}

#[test]
#[ignore = "needs XLA"]
fn split_nuts_has_the_exact_posterior() {
    let root = tempfile::tempdir().unwrap();
    let (model, [dir, out]) = (line(&X), ["dir", "out"].map(|name| root.path().join(name)));
    let infer = Infer::new(&model).given(choices! { "y": Y }).sampler(Nuts::new()).seed(1);
    Export::to(&dir).rows(Rows::shards(3).site("y").input("x", X)).sampler(&infer).unwrap();
    Running::runner(&dir, &out, "--chains 2 --warmup 200 --draws 500").ends(0, "wrote");
    assert_exact_posterior(&draws_in(&out));
}

#[test]
#[ignore = "needs XLA"]
fn nuts_in_single_precision_has_the_exact_posterior() {
    let root = tempfile::tempdir().unwrap();
    let (model, [dir, out]) = (line(&X), ["dir", "out"].map(|name| root.path().join(name)));
    Export::to(&dir).single_precision().sampler(&Infer::new(&model).given(choices! { "y": Y }).seed(1)).unwrap();
    Running::runner(&dir, &out, "--chains 2 --warmup 200 --draws 500").ends(0, "wrote");
    assert_exact_posterior(&draws_in(&out));
}

#[test]
#[ignore = "needs XLA"]
fn the_fixture_has_its_exact_posterior_even_after_each_process_is_lost() {
    let root = tempfile::tempdir().unwrap();
    let [alone, out, first, second] = ["alone", "out", "first", "second"].map(|name| root.path().join(name));
    let settings = "--chains 2 --warmup 160 --draws 500 --seed 3";
    Running::runner(&fixture(), &alone, settings).ends(0, "wrote");
    assert_exact_posterior(&draws_in(&alone));

    copy_fixture(&first, "shard-1");
    copy_fixture(&second, "shard-0");
    let start = || {
        let options = format!("{settings} --checkpoint-every 30 {}", pair());
        [(&first, 0), (&second, 1)].map(|(dir, k)| Running::runner(dir, &out, &format!("{options} {k}")))
    };
    let kill_after_warmup = |mut process: Running, file: &str| {
        while !fs::read_to_string(out.join("checkpoint").join(file)).is_ok_and(|it| it.contains("Adaptation")) {
            assert_eq!(process.0.as_mut().unwrap().try_wait().unwrap(), None);
            std::thread::sleep(Duration::from_millis(10));
        }
    };
    let [survivor, lost] = start();
    kill_after_warmup(lost, "chain-1.csv");
    survivor.ends(1, "another process was lost");
    Running::runner(&fixture(), &out, "--chains 2 --warmup 160 --draws 500").ends(1, "its seed is 3, and not 1");

    // Without the coordinator, JAX may end the process before the runner does.
    let [lost, mut survivor] = start();
    kill_after_warmup(lost, "chain-2.csv");
    let output = survivor.0.take().unwrap().wait_with_output().unwrap();
    let said = String::from_utf8_lossy(&output.stderr);
    let is_told = said.contains("another process was lost") || said.contains("another task died");
    assert!(!output.status.success() && is_told, "{}: {said}", output.status);

    for process in start() {
        process.ends(0, "resuming");
    }
    assert_eq!(draws_in(&out), draws_in(&alone));
    assert!(!out.join("checkpoint").exists());
}

#[test]
#[ignore = "needs XLA"]
fn a_checkpoint_of_the_first_format_resumes() {
    let (out, saved) = (tempfile::tempdir().unwrap(), in_repository("tests/fixtures/export-checkpoint-1"));
    fs::create_dir(out.path().join("checkpoint")).unwrap();
    for name in ["chain-1.csv", "chain-1.npz"] {
        fs::copy(saved.join(name), out.path().join("checkpoint").join(name)).unwrap();
    }
    Running::runner(&fixture(), out.path(), "--chains 2 --warmup 160 --draws 500 --seed 3").ends(0, "resuming");
    let [before, after] = [&saved, out.path()].map(|dir| fs::read_to_string(dir.join("chain-1.csv")).unwrap());
    assert!(after.starts_with(&before));
    assert_exact_posterior(&draws_in(out.path()));
}

#[test]
#[ignore = "needs XLA"]
fn unequal_hosts_keep_nothing_of_an_earlier_fit() {
    let root = tempfile::tempdir().unwrap();
    let (model, [dir, first, second]) = (line(&X), ["dir", "first", "second"].map(|name| root.path().join(name)));
    let infer = Infer::new(&model).given(choices! { "y": Y }).sampler(Hmc::steps(3).metric(Metric::diagonal()));
    let infer = infer.chains(4).warmup(50).draws(10).seed(1);
    Export::to(&dir).sampler(&infer).unwrap();
    infer.run().unwrap().write_csv(&first).unwrap();
    let options = pair();
    let start = |out: &Path, k: usize| Running::runner(&dir, out, &format!("{options} {k} --devices {}", k + 1));
    for process in [start(&first, 0), start(&second, 1)] {
        process.ends(0, "wrote");
    }
    let chains = |out: &Path| [1, 2, 3, 4].map(|k| out.join(format!("chain-{k}.csv")).exists());
    assert_eq!((chains(&first), chains(&second)), ([true, false, true, false], [false, true, false, true]));
}

#[test]
#[ignore = "needs XLA"]
fn an_unforeseen_error_ends_all_the_processes() {
    let (out, options) = (tempfile::tempdir().unwrap(), pair());
    let [survivor, mut mute] = [0, 1].map(|k| Running::runner(&fixture(), out.path(), &format!("{options} {k}")));
    // Its first message fails, and so does the report of that.
    drop(mute.0.as_mut().unwrap().stderr.take());
    mute.ends(1, "");
    survivor.ends(1, "another process was lost");
}

const CUT_SHORT: &str = r#"
import sys
from pathlib import Path
from cmdstan import SIGNATURE, Totals
from journal import Journal, Output

out = Path(sys.argv[1])
output, journals = Output(out, 2, 0), [Journal(out, k, {}) for k in range(2)]
for k, journal in enumerate(journals):
    journal.save(SIGNATURE.decode() + str(k), {}, Totals())
journals[0].publish()

assert all(journal.restore() for journal in journals)
output.clear()
output.publish(journals)
print(*(f"{path.name}: {path.read_text()[-1]}" for path in sorted(out.iterdir())), end="")
"#;

#[test]
#[ignore = "needs XLA"]
fn a_run_that_is_cut_short_as_it_publishes_loses_no_chain() {
    let out = tempfile::tempdir().unwrap();
    let printed = Running::python(&["-c", CUT_SHORT, out.path().to_str().unwrap()]).ends(0, "");
    assert_eq!(printed, "chain-1.csv: 0 chain-2.csv: 1");
}

#[test]
#[ignore = "needs XLA"]
fn the_files_are_those_of_write_csv() {
    #[gen]
    fn awkward() {
        let m = sample!("=m, \"x\": #", Normal::new(0.0, 1.0).iid([2, 3]));
        sample!("y", Normal::new(0.0, 1.0 + m[[0, 1]]));
        for i in 0..2 {
            if i == 1 {
                record!("small", 1e-7 * m[[1, 0]]);
            }
        }
    }
    let root = tempfile::tempdir().unwrap();
    let (model, [dir, out, native]) = (awkward(), ["dir", "out", "native"].map(|name| root.path().join(name)));
    let infer = Infer::new(&model).given(choices! { "y": 0.1 }).thin(3).keep_warmup(true);
    Export::to(&dir).sampler(&infer).unwrap();
    Running::runner(&dir, &out, "--chains 2 --warmup 110 --draws 250 --seed 5 --devices 1").ends(0, "wrote");
    infer.chains(2).warmup(110).draws(250).seed(5).run().unwrap().write_csv(&native).unwrap();

    let again = root.path().join("again");
    Fit::read_csv(&out).unwrap().write_csv(&again).unwrap();
    let [out, again, native] = [out, again, native].map(|dir| fs::read_to_string(dir.join("chain-2.csv")).unwrap());
    assert_eq!(out, again);
    let heading = |file: &str| {
        let (before, after) = file.split_once("\"compile_time\"").unwrap();
        [before, after.split_once('}').unwrap().1.split_once("small.2\n").unwrap().0].concat()
    };
    assert_eq!(heading(&out), heading(&native));
    // Each line but the last, without the numbers that are not NaN.
    let outline = |file: &str| {
        let lines = file.rsplit_once("# genjit_chain").unwrap().0.replace("-nan", "nan");
        lines.replace(|c: char| c.is_ascii_digit() || ".-e".contains(c), "")
    };
    assert_eq!(outline(&out), outline(&native));
    let [out, native] = [&out, &native].map(|file| {
        serde_json::from_str::<serde_json::Value>(file.rsplit_once("# genjit_chain = ").unwrap().1).unwrap()
    });
    assert_eq!(super::outline(&out, ""), super::outline(&native, ""));
    assert_eq!((&out["transitions"], &out["rejections"][0]["address"]), (&250.into(), &"y".into()));
}

#[test]
#[ignore = "needs XLA"]
fn the_runner_names_what_does_not_match() {
    let root = tempfile::tempdir().unwrap();
    let (dir, out) = (root.path().join("dir"), root.path().join("out"));
    let file = dir.join("arrays/1-shard-1.npy");
    copy_fixture(&dir, "nothing");
    Running::runner(&dir, &out, "--warmup 5").ends(1, "takes a warm-up from 20 to");
    for (len, words) in
        [(5, "1-shard-1.npy` is float64[5], but the manifest has float64[4]"), (4, "1-shard-1.npy` has other")]
    {
        ndarray_npy::write_npy(&file, &ArrayD::<f64>::zeros(vec![len])).unwrap();
        Running::runner(&dir, &out, "").ends(1, words);
    }
    let mut later = manifest(&dir);
    later["genjit_export_format"] = 2.into();
    fs::write(dir.join("manifest.json"), later.to_string()).unwrap();
    Running::runner(&dir, &out, "").ends(1, "manifest.json` has format 2");
    assert!(!out.exists());
}

#[test]
#[ignore = "needs XLA"]
fn a_fault_in_the_model_names_its_site() {
    #[gen]
    fn walled() {
        let x = sample!("x", Normal::new(0.0, 1.0));
        sample!("y", Normal::new(0.0, -1.0 - x * x));
    }
    #[gen]
    fn indexed() {
        let x = sample!("x", Normal::new(9.0, 1.0));
        sample!("y", Normal::new(Real::from([0.0, 0.1, 0.2])[x.abs() as i64], 1.0));
    }
    let (root, sampler) = (tempfile::tempdir().unwrap(), Hmc::steps(3).step_size(0.5).metric(Metric::identity()));
    let ([dir, out], given) = (["dir", "out"].map(|name| root.path().join(name)), choices! { "y": 0.0 });
    Export::to(&dir).sampler(&Infer::new(&walled()).given(&given).sampler(sampler.clone()).chains(1)).unwrap();
    Running::runner(&dir, &out, "").ends(1, "no starting point was found in 200 tries; at the first, `y`: the");
    let (model, start) = (indexed(), choices! { "x": 0.5 });
    Export::to(&dir).sampler(&Infer::new(&model).given(&given).sampler(sampler).chains(1).start(start)).unwrap();
    Running::runner(&dir, &out, "").ends(1, "is outside an axis of length 3");
}

const CALLS: &str = r#"
import json, sys
from pathlib import Path
from exported import Export
from manifest import Failure

def load(folder, name):
    return Export(Path(sys.argv[1], folder)).load(name)

def show(call):
    try:
        print(json.dumps({name: x.tolist() for name, x in call().items()}))
    except Failure as failure:
        print(json.dumps(str(failure)))

function, generate = load("function", "function"), load("generate", "generate")
for last in (0, 2):
    show(lambda: function.each([{"argument_0": [1, 2], "argument_1": 1}, {"argument_0": [10, 20], "argument_1": last}])[0])
show(lambda: load("simulate", "simulate")(key=1))
show(lambda: generate(key=1))
show(lambda: load("single", "log_density")(position=[0.5, 1]))
show(lambda: load("unreached", "generate")(key=1))
"#;

#[test]
#[ignore = "needs XLA"]
fn python_calls_the_other_modules_by_name() {
    #[gen]
    fn never() {
        if sample!("x", Normal::new(0.0, 1.0)) > 100.0 {
            sample!("z", Normal::new(0.0, 1.0));
        }
    }
    let (root, model, given) = (tempfile::tempdir().unwrap(), line(&X), choices! { "y": Y });
    let to = |folder: &str| Export::to(root.path().join(folder));
    let (total, at) = (|x: Real, i: Int| Replicas::all(2).all_reduce(x[i], Reduction::Sum), line!());
    to("function").function(total, &[&[2], &[]]).unwrap();
    to("simulate").simulate(&model).unwrap();
    to("generate").generate(&model, &given).unwrap();
    to("single").single_precision().log_density(&model, &given).unwrap();
    to("unreached").generate(&never(), &choices! { "z": 1.0 }).unwrap();
    let printed = Running::python(&["-c", CALLS, root.path().to_str().unwrap()]).ends(0, "");
    let lines: Vec<serde_json::Value> = printed.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let [sum, outside, simulated, generated, single, unreached] = &lines[..] else { panic!("{printed}") };

    assert_eq!(sum["result_0"], 12.0);
    let (outside, unreached) = (outside.as_str().unwrap(), unreached.as_str().unwrap());
    assert!(outside.contains("index 2") && outside.contains(&format!("runner.rs:{at}:")), "{outside}");
    assert!(unreached.starts_with("`z`: a value is given, but the model does not reach it"), "{unreached}");

    let floats = |json: &serde_json::Value| serde_json::from_value::<Vec<f64>>(json.clone()).unwrap();
    let normal = |x: f64, sd: f64| -0.5 * (x / sd).powi(2) - (sd * std::f64::consts::TAU.sqrt()).ln();
    let likelihood =
        |beta: &[f64], y: &[f64]| (0..7).map(|i| normal(y[i] - beta[0] - beta[1] * X[i], 1.0)).sum::<f64>();
    let joint = |beta: &[f64], y: &[f64]| normal(beta[0], 0.5) + normal(beta[1], 0.5) + likelihood(beta, y);
    let cases = [
        (&simulated["score"], joint(&floats(&simulated["values/beta"]), &floats(&simulated["values/y"])), 1e-12),
        (&generated["weight"], likelihood(&floats(&generated["values/beta"]), &Y), 1e-12),
        (&single["log_density"], joint(&[0.5, 1.0], &Y), 1e-5),
        (&single["gradient"][0], -2.0 + (0..7).map(|i| Y[i] - 0.5 - X[i]).sum::<f64>(), 1e-5),
    ];
    for (found, exact, tolerance) in cases {
        assert!((found.as_f64().unwrap() - exact).abs() < tolerance, "{found}, not {exact}");
    }
}
