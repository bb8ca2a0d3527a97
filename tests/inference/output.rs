//! What a real fit reports: its statistics, its summary, its files, and nothing on the standard streams.

use std::process::Command;

use genjit::prelude::*;
use genjit::Undefined;

use crate::common::{assert_close, assert_moments, draws, ln_normal, long_fit};

#[gen]
fn inner() -> Real {
    sample!("x", Normal::new(0.0, 1.0))
}

#[gen]
fn reported() {
    let a = sample!("a", inner());
    let b = sample!("b", inner());
    record!("product", a * b);
    sample!("p", Dirichlet::new([1.0; 3]));
    record!("m", Real::from(ndarray::array![[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]].view()));
    sample!("y", Normal::new(0.0, 1.0));
}

#[test]
fn one_model_under_two_addresses_gives_independent_choices() {
    let summary = long_fit(reported(), choices! { "y": 1.0 }).summary();
    for address in ["a/x", "b/x", "product"] {
        assert_moments(&summary, address, (0.0, 1.0));
    }
}

#[test]
fn the_files_hold_the_draws_exactly_under_cmdstans_names() {
    let fit = infer!(reported(), given = { "y": 1.0 }, chains = 2, warmup = 100, draws = 300, seed = 1).unwrap();
    let folder = tempfile::tempdir().unwrap();
    fit.write_csv(&folder).unwrap();
    let statistics = "lp__,accept_stat__,stepsize__,treedepth__,n_leapfrog__,divergent__,energy__";
    let header = format!("{statistics},a/x,b/x,product,p.1,p.2,p.3,m.1.1,m.2.1,m.1.2,m.2.2,m.1.3,m.2.3");
    let addresses = statistics.split(',').chain(["a/x", "b/x", "product", "p[0]", "p[1]", "p[2]"]);
    let columns: Vec<Vec<f64>> = addresses.map(|address| draws(&fit, address)).collect();
    for chain in 0..2 {
        let text = std::fs::read_to_string(folder.path().join(format!("chain-{}.csv", chain + 1))).unwrap();
        let lines: Vec<&str> = text.lines().filter(|line| !line.starts_with('#')).collect();
        assert_eq!((lines[0], lines.len()), (&*header, 301));
        for (draw, line) in lines[1..].iter().enumerate() {
            let found: Vec<f64> = line.split(',').map(|field| field.parse().unwrap()).collect();
            let expected = columns.iter().map(|column| column[300 * chain + draw]);
            assert_eq!(found, expected.chain([1.0, 4.0, 2.0, 5.0, 3.0, 6.0]).collect::<Vec<_>>());
        }
    }
}

#[test]
fn a_constant_record_leaves_the_diagnostics_of_the_rest() {
    let summary = infer!(reported(), draws = 100, seed = 1).unwrap().summary();
    let constant = summary.get("m[1, 0]").unwrap();
    assert_eq!((constant.mean(), constant.why_undefined()), (4.0, &[Undefined::Constant][..]));
    assert!(constant.r_hat().is_nan() && summary.max_r_hat() < 1.2 && summary.min_ess_bulk() > 50.0, "{summary}");
}

#[test]
fn fewer_than_four_draws_have_no_diagnostics() {
    for draws in 0..4 {
        let fit = infer!(inner(), warmup = 50, draws = draws, seed = 1).unwrap();
        assert_eq!(fit.draws("x").unwrap().shape(), [4, draws]);
        let summary = fit.summary();
        assert_eq!(summary.get("x").unwrap().why_undefined(), [Undefined::TooFewDraws]);
        assert!(summary.max_r_hat().is_nan() && summary.min_ess_bulk().is_nan(), "{summary}");
    }
}

#[gen]
fn positive() {
    let scale = sample!("scale", Exponential::new(2.0));
    sample!("y", Normal::new(0.0, scale));
}

#[test]
fn the_statistics_describe_the_draw_beside_them() {
    let fit = infer!(positive(), given = { "y": 1.5 }, seed = 1).unwrap();
    let [scale, lp, energy, depth, leapfrogs, acceptance] =
        ["scale", "lp__", "energy__", "treedepth__", "n_leapfrog__", "accept_stat__"].map(|name| draws(&fit, name));
    for k in 0..4000 {
        assert_close(lp[k], 2f64.ln() - 2.0 * scale[k] + ln_normal(1.5, 0.0, scale[k]) + scale[k].ln());
        assert!((depth[k].exp2() - 1.0..2.0 * depth[k].exp2()).contains(&leapfrogs[k]));
        assert!((0.0..=1.0).contains(&acceptance[k]));
    }
    // The momentum of a draw is standard normal and independent of the last, so the kinetic energy is χ²/2.
    let kinetic = energy.iter().zip(&lp).map(|(energy, lp)| energy + lp).sum::<f64>() / 4000.0;
    assert!((kinetic - 0.5).abs() < 5.0 * (0.5f64 / 4000.0).sqrt(), "{kinetic}");
    assert!(fit.leapfrogs() as f64 > leapfrogs.iter().sum::<f64>() + 4000.0);
}

/// Runs the test above in a process of its own, whose streams are pipes.
#[test]
fn nothing_is_printed_off_a_terminal() {
    let arguments = ["--exact", "output::the_statistics_describe_the_draw_beside_them", "--nocapture", "--quiet"];
    let output = Command::new(std::env::current_exe().unwrap()).args(arguments).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stderr), "");
    let stdout = String::from_utf8_lossy(&output.stdout);
    assert!(stdout.starts_with("\nrunning 1 test\n.\ntest result: ok. 1 passed"), "{stdout}");
}
