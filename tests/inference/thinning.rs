//! Thinning, kept warm-up and the debug switch change what is shown of a chain, and never the chain.

use std::process::Command;

use genjit::prelude::*;
use genjit::ErrorKind;
use ndarray::s;

use crate::common::{assert_close, draws};

#[gen]
fn funnel() {
    let scale = sample!("scale", LogNormal::new(0.0, 1.5));
    sample!("x", Normal::new(0.0, scale).iid(3));
}

#[test]
fn thinning_keeps_every_fifth_draw_and_counts_them_all() {
    let model = funnel();
    let infer = || Infer::new(&model).sampler(Nuts::new().max_depth(4)).warmup(203).draws(1001).seed(1);
    let [plain, all, thinned] =
        [infer(), infer().keep_warmup(true), infer().keep_warmup(true).thin(5)].map(|infer| infer.run().unwrap());
    let totals = |fit: &Fit| (fit.divergences(), fit.max_depth_hits(), fit.leapfrogs(), fit.step_sizes());
    assert!(plain.divergences() > 0 && plain.max_depth_hits() > 0);
    assert_eq!(draws(&plain, "treedepth__").iter().filter(|&&depth| depth == 4.0).count(), plain.max_depth_hits());
    assert!(totals(&all) == totals(&plain) && totals(&thinned) == totals(&plain));
    assert!(thinned.summary().to_string().contains(&format!("Divergences: {} of 4004", plain.divergences())));
    for address in ["scale", "x[2]", "lp__", "divergent__"] {
        let (sampled, warmup) = (plain.draws(address).unwrap(), all.warmup_draws(address).unwrap());
        assert_eq!((&all.draws(address).unwrap(), warmup.shape()), (&sampled, &[4, 203][..]));
        assert_eq!(thinned.draws(address).unwrap(), sampled.slice(s![.., ..;5]).into_dyn());
        assert_eq!(thinned.warmup_draws(address).unwrap(), warmup.slice(s![.., ..;5]).into_dyn());
    }
    assert_eq!(plain.warmup_draws("x").unwrap_err().kind(), ErrorKind::Setting);

    let folder = tempfile::tempdir().unwrap();
    thinned.write_csv(&folder).unwrap();
    let text = std::fs::read_to_string(folder.path().join("chain-1.csv")).unwrap();
    assert!(["num_samples = 1001\n", "save_warmup = 1\n", "thin = 5\n"].iter().all(|line| text.contains(line)));
    let rows = text
        .split("# Adaptation terminated")
        .map(|part| part.lines().filter(|it| it.contains(',') && !it.starts_with(['#', 'l'])).count());
    assert_eq!(rows.collect::<Vec<_>>(), [41, 201]);
}

#[gen]
fn standard() {
    sample!("x", Normal::new(0.0, 1.0));
}

fn short_fit(debug: bool) -> Fit {
    infer!(standard(), chains = 1, warmup = 30, draws = 5, keep_warmup = !debug, debug = debug, seed = 1).unwrap()
}

#[test]
fn debugging_leaves_the_draws_alone() {
    assert_eq!(draws(&short_fit(true), "x"), draws(&short_fit(false), "x"));
}

/// Runs the test above in a process of its own, to read its standard error.
#[test]
fn debugging_prints_the_values_of_each_iteration() {
    let arguments = ["--exact", "thinning::debugging_leaves_the_draws_alone"];
    let output = Command::new(std::env::current_exe().unwrap()).args(arguments).output().unwrap();
    let (text, fit) = (String::from_utf8(output.stderr).unwrap(), short_fit(false));
    let printed = |name: &str| -> Vec<f64> {
        let values = text.split_whitespace().filter_map(|pair| pair.strip_prefix(name)?.strip_prefix('='));
        values.map(|value| value.trim_matches(['[', ']']).parse().unwrap()).collect()
    };
    let kept = |address| fit.warmup_draws(address).unwrap().into_iter().chain(draws(&fit, address)).collect::<Vec<_>>();
    assert_eq!(printed("iteration"), (0..35).map(f64::from).collect::<Vec<_>>());
    assert_eq!((printed("position"), printed("stepsize__")), (kept("x"), kept("stepsize__")));
    assert_eq!(printed("gradient"), kept("x").iter().map(|x| -x).collect::<Vec<_>>());
    assert_close(printed("metric_factor")[34].powi(2), fit.inverse_metric(0).unwrap().to_slice().unwrap()[0]);
}
