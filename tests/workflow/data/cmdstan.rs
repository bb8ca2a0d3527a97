//! Files that CmdStan 2.39 wrote. `tests/fixtures/cmdstan/shapes.stan` has the model and the commands.

use std::fs;

use genjit::{Fit, Result};

use super::{assert_says, fixture};

fn read(names: &[&str]) -> Result<Fit> {
    Fit::read_csv_files(names.iter().map(|name| fixture(&format!("cmdstan/{name}.csv"))))
}

fn changed(name: &str, change: impl Fn(String) -> String) -> Result<Fit> {
    let dir = tempfile::tempdir().unwrap();
    let text = fs::read_to_string(fixture(&format!("cmdstan/{name}.csv"))).unwrap();
    fs::write(dir.path().join("output.CSV"), change(text)).unwrap();
    Fit::read_csv(&dir)
}

fn last_draw(fit: &Fit, address: &str) -> Vec<f64> {
    let draws: Vec<f64> = fit.draws(address).unwrap().into_iter().collect();
    draws[draws.len() - draws.len() / (fit.chains() * fit.draws_per_chain())..].to_vec()
}

#[test]
fn columns_become_arrays_and_warm_up_is_kept_apart() {
    let fit = read(&["nuts_1", "nuts_2"]).unwrap();
    assert_eq!(fit.addresses(), ["mu", "p", "m", "z/real", "z/imag", "t/1", "t/2", "odd"]);
    assert_eq!(fit.draws("m").unwrap().shape(), [2, 10, 2, 3]);
    assert_eq!(fit.warmup_draws("t/2").unwrap().shape(), [2, 10, 2, 2]);
    assert_eq!(last_draw(&fit, "m"), [1.0, 2.0, 3.0, 4.0, 5.0, 6.0]);
    assert_eq!(last_draw(&fit, "t/2"), [11.0, 12.0, 21.0, 22.0]);
    assert_eq!((last_draw(&fit, "t/1"), last_draw(&fit, "z/imag")), (vec![10.0, 20.0], vec![8.0]));
    assert_eq!(format!("{:?}", last_draw(&fit, "odd")), "[NaN, inf, -inf]");
    assert!(fit.is_complete() && fit.seed() == 1 && fit.inverse_metric(1).unwrap().len() == 3);
    // As `stansummary` prints them.
    let summary = fit.summary();
    for (address, expected) in
        [("mu", [0.10019305, 1.1355185, 1.1306012]), ("p[2]", [0.24162306, 0.19953944, 1.2861609])]
    {
        let row = summary.get(address).unwrap();
        let found = [row.mean(), row.sd(), row.r_hat()];
        assert!(found.iter().zip(expected).all(|(a, b)| (a / b - 1.0).abs() < 1e-7), "{address}: {found:?}");
    }
    assert_eq!((fit.max_depth_hits(), fit.divergences()), (20, 0));

    let dir = tempfile::tempdir().unwrap();
    fit.write_csv(&dir).unwrap();
    assert_eq!(Fit::read_csv(&dir).unwrap().summary().to_string(), summary.to_string());
}

#[test]
fn every_sampler_is_read() {
    let [hmc, fixed, unadapted] = ["static", "fixed", "unadapted"].map(|name| read(&[name]).unwrap());
    for fit in [&hmc, &fixed, &unadapted] {
        assert!(fit.is_complete() && fit.draws_per_chain() == 4, "{fit:?}");
        assert_eq!(fit.summary().get("m[1,0]").unwrap().mean(), 4.0);
    }
    assert!(hmc.inverse_metric(0).unwrap().shape() == [3, 3] && last_draw(&hmc, "treedepth__")[0].is_nan());
    assert!(fixed.step_sizes()[0].is_nan() && fixed.warmup_draws("mu").is_err());
    assert_eq!(unadapted.warmup_draws("mu").unwrap().shape(), [1, 3]);
}

#[test]
fn what_is_not_one_fit_is_refused() {
    assert_says(read(&["optimize"]), "the method is \"optimize\"");
    assert_says(read(&["nuts_1", "static"]), "are not from one fit: they differ in `num_samples`");
    assert_says(read(&["nuts_1", "nuts_1"]), "hold the same chain");
    assert_says(changed("static", |text| text.replace("m.2.3", "m.2.4")), "do not fill its shape [2, 4]");
    assert_says(changed("static", |text| text.replace("m.2.2", "m.1.2")), "the column \"m.1.2\" comes twice");
    assert_says(changed("static", |text| text.replace("p.1", "p.0")), "\"p.0\" cannot name a column");
    let (dir, text) = (tempfile::tempdir().unwrap(), fs::read_to_string(fixture("cmdstan/nuts_2.csv")).unwrap());
    let other = dir.path().join("other.csv");
    fs::write(&other, text.replacen("#   file =  (Default)", "#   file = other.json", 1)).unwrap();
    assert_says(Fit::read_csv_files([fixture("cmdstan/nuts_1.csv"), other]), "they differ in `file`");
    let diagnostic = |text: String| {
        let header = text.lines().find(|line| line.starts_with("lp__")).unwrap();
        text.replace(header, "lp__,accept_stat__,a,b.1,p_a,p_b.1,g_a,g_b.1")
    };
    assert_says(changed("nuts_1", diagnostic), "this is a `diagnostic_file`");
    let bare = |text: String| text.split_inclusive('\n').filter(|line| !line.starts_with('#')).collect();
    assert_says(changed("nuts_1", bare), "warm-up cannot be told from draws");
}
