//! Fits read back from their CSV files, and from those of CmdStan.

use std::fs;
use std::path::Path;

use genjit::data::NamedAxis;
use genjit::ndarray::{array, Axis};
use genjit::prelude::*;
use genjit::{Cancel, ErrorKind, Progress, Result};

use super::{assert_says, fixture};

const STATISTICS: [&str; 7] =
    ["lp__", "accept_stat__", "stepsize__", "treedepth__", "n_leapfrog__", "divergent__", "energy__"];

#[gen]
fn scale() -> Real {
    sample!("tau", HalfCauchy::new(5.0))
}

/// A funnel, with awkward names, shapes and values.
#[gen]
fn awkward() {
    let tau = sample!("prior", scale());
    let theta = sample!("theta", Normal::new(0.0, tau).iid(3));
    sample!("y", Normal::new(theta, 10.0));
    sample!("p", Dirichlet::new([1.0; 3]));
    record!("m", Real::from(array![[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]].view()));
    record!("=a,\"b\": #c", tau * 1e-310);
    record!("odd", (theta.ln() * 1e3).exp());
    record!("none", Real::zeros(0));
}

fn labelled(sampler: impl Into<Sampler<'static>>, thin: usize, keep_warmup: bool) -> Fit {
    let (model, given) = (awkward(), choices! { "y": Missing::imputed([1.0, f64::NAN, 4.0]) });
    let infer = Infer::new(&model).given(given).sampler(sampler).thin(thin).keep_warmup(keep_warmup);
    let mut fit = infer.chains(2).warmup(100).draws(100).seed(u64::MAX).run().unwrap();
    let labels = NamedAxis::new("county", ["=1+1", "a,\"b\"\n", "Sk\u{e5}ne <b>"]).unwrap();
    fit.label("theta", 0, &labels).unwrap();
    fit.label("m", 1, &labels).unwrap();
    fit
}

/// The bits of every draw, and whatever else a fit shows.
fn everything(fit: &Fit) -> (Vec<Vec<u64>>, String) {
    let exact = |&x: &f64| if x.is_nan() { f64::NAN.copysign(x) } else { x }.to_bits();
    let addresses = STATISTICS.into_iter().chain(fit.addresses());
    let arrays = addresses.flat_map(|address| [fit.draws(address), fit.warmup_draws(address)]).flatten();
    let bits = arrays.map(|array| array.iter().map(exact).chain(array.shape().iter().map(|&n| n as u64)).collect());
    let totals =
        (fit.seed(), fit.leapfrogs(), fit.sampling_time(), fit.compile_time(), fit.step_sizes(), fit.rejections());
    (bits.collect(), format!("{fit:?} {totals:?} {:?} {}", fit.inverse_metric(1), fit.summary()))
}

fn text_of(dir: &Path, chain: usize) -> String {
    fs::read_to_string(dir.join(format!("chain-{chain}.csv"))).unwrap()
}

#[test]
fn a_fit_comes_back_bit_for_bit() {
    for fit in [
        labelled(Nuts::new(), 1, false),
        labelled(Nuts::new().metric(Metric::dense()).max_depth(2), 3, true),
        labelled(Nuts::new().metric(Metric::diagonal()), 1, false),
        labelled(Nuts::new().metric(Metric::identity()).max_depth(3), 1, false),
        labelled(Resimulate::new(select!["prior", "theta", "y[1]", "p"]), 7, true),
    ] {
        let [first, second] = [(); 2].map(|()| tempfile::tempdir().unwrap());
        fit.write_csv(&first).unwrap();
        let back = Fit::read_csv(&first).unwrap();
        assert_eq!(everything(&back), everything(&fit));
        assert!(back.is_complete() && back.labels("m", 1) == fit.labels("m", 1));
        back.write_csv(&second).unwrap();
        assert_eq!(text_of(second.path(), 2), text_of(first.path(), 2));
    }
}

#[gen]
fn pinned_sum() {
    let x = sample!("x", Normal::new(0.0, 1.0).iid(300));
    sample!("y", Normal::new(x.sum(), 0.2));
}

#[test]
fn a_metric_with_a_correction_of_low_rank_comes_back() {
    let fit = infer!(pinned_sum(), given = { "y": 1.0 }, chains = 1, warmup = 500, draws = 4, seed = 1).unwrap();
    let dir = tempfile::tempdir().unwrap();
    fit.write_csv(&dir).unwrap();
    assert!(text_of(dir.path(), 1).contains(r#""low_rank":[["#));
    let [before, after] = [fit, Fit::read_csv(&dir).unwrap()].map(|fit| {
        let sampler = Nuts::new().metric(Metric::from_fit(&fit, 0).unwrap());
        let again =
            infer!(pinned_sum(), given = { "y": 1.0 }, sampler = sampler, chains = 1, warmup = 20, draws = 4, seed = 2);
        again.unwrap().draws("x").unwrap()
    });
    assert_eq!(before, after);
}

#[test]
fn a_stopped_run_comes_back_incomplete_whether_it_was_streamed_or_written() {
    let model = scale();
    for stop_at in [50, 400] {
        let [streamed, written] = [(); 2].map(|()| tempfile::tempdir().unwrap());
        let tokens = [Cancel::new(), Cancel::new()];
        let [streaming, holding] = tokens.each_ref().map(|token| {
            let watch = move |progress: &Progress| {
                if progress.chain() == 0 && progress.done() >= stop_at {
                    token.cancel();
                }
            };
            let infer = Infer::new(&model).chains(2).threads(1).warmup(300).draws(100_000).thin(3).keep_warmup(true);
            infer.seed(1).cancel(token).on_progress(watch)
        });
        streaming.run_to_csv(&streamed).unwrap();
        let fit = holding.run().unwrap();
        fit.write_csv(&written).unwrap();
        let [streamed, written] = [streamed, written].map(|dir| Fit::read_csv(&dir).unwrap());
        assert!(!streamed.is_complete() && !written.is_complete());
        assert_eq!(everything(&written), everything(&fit));
        let [a, b] = [&streamed, &fit].map(|fit| fit.warmup_draws("tau").unwrap());
        assert!(!a.is_empty() && a.iter().zip(&b).all(|(a, b)| a == b));
    }
}

/// The stored fit of format 1, with its second file changed.
fn stored_with(change: impl Fn(&str) -> String) -> Result<Fit> {
    let (dir, stored) = (tempfile::tempdir().unwrap(), fixture("draws-format-1"));
    fs::write(dir.path().join("chain-1.csv"), text_of(&stored, 1)).unwrap();
    fs::write(dir.path().join("chain-2.csv"), change(&text_of(&stored, 2))).unwrap();
    fs::write(dir.path().join("data.csv"), "x,y\n1,2\n").unwrap();
    Fit::read_csv(&dir)
}

/// The last row of draws, with its line end.
fn last_row(text: &str) -> &str {
    text.split_inclusive('\n').rfind(|line| !line.starts_with('#')).unwrap()
}

#[test]
fn files_of_format_1_are_still_read() {
    let fit = stored_with(str::to_owned).unwrap();
    assert_eq!(fit.addresses(), ["prior/tau", "theta", "y", "p", "m", "=a,\"b\": #c", "odd", "none"]);
    assert_eq!((fit.chains(), fit.draws_per_chain(), fit.seed()), (2, 5, u64::MAX));
    assert_eq!(fit.warmup_draws("m").unwrap().shape(), [2, 5, 2, 3]);
    assert_eq!(fit.summary().get("m[1,Sk\u{e5}ne <b>]").unwrap().mean(), 6.0);
    let cell = last_row(&text_of(&fixture("draws-format-1"), 2)).split(',').nth(7).unwrap().to_owned();
    assert_eq!(fit.draws("prior/tau").unwrap()[[1, 4]], cell.parse::<f64>().unwrap());

    let windows = stored_with(|text| format!("\u{feff}{}", text.replace('\n', "\r\n\r\n"))).unwrap();
    assert_eq!(everything(&windows), everything(&fit));
}

#[test]
fn a_file_cut_anywhere_is_an_error_or_an_incomplete_fit_of_real_draws() {
    let (whole, text) = (stored_with(str::to_owned).unwrap(), text_of(&fixture("draws-format-1"), 2));
    let [odd, theta] =
        [whole.draws("odd").unwrap(), whole.draws("theta").unwrap()].map(|it| it.index_axis_move(Axis(0), 1));
    let rows_start = text.find(",odd.3\n").unwrap() + 7;
    for end in (0..text.len() - 1).step_by(23).filter(|&end| text.is_char_boundary(end)) {
        match stored_with(|text| text[..end].to_owned()) {
            Err(error) => assert!(end < rows_start && error.to_string().contains("chain-2.csv"), "{end}: {error}"),
            Ok(fit) => {
                assert!(!fit.is_complete(), "{end}");
                for (address, real) in [("odd", &odd), ("theta", &theta)] {
                    let draws = fit.chain(1).unwrap().draws(address).unwrap();
                    assert!(draws.iter().zip(real).all(|(a, b)| a.to_bits() == b.to_bits()), "{end}");
                }
            }
        }
    }
}

#[test]
fn damaged_files_are_errors_that_name_the_place() {
    let row_with = |text: &str, change: fn(&str) -> String| text.replace(last_row(text), &change(last_row(text)));
    let line = text_of(&fixture("draws-format-1"), 2).lines().count() - 6;
    let word = stored_with(|text| row_with(text, |row| row.replace(",1,4,", ",1,four,")));
    assert_says(word, &format!(r#"chain-2.csv, line {line}, column 19: "four" under "m.2.1" is not a number"#));
    for (result, words) in [
        (stored_with(|_| String::new()), "chain-2.csv, line 1: the file is empty"),
        (stored_with(|text| row_with(text, |row| row.replace(",1,4,", ",1,"))), "has 26 cells between commas"),
        (stored_with(|text| row_with(text, |_| String::new())), "4 rows of draws, where the comments promise 5"),
        (stored_with(|text| row_with(text, |row| row.repeat(2))), "6 rows of draws"),
        (stored_with(|text| text.replace("theta.1,theta.2", "theta.2,theta.1")), "column 9: the column is \"theta.2\""),
        (stored_with(|text| text.replace(',', ";")), "as it is when a spreadsheet saves the file"),
        (stored_with(|text| format!("My draws\n{text}")), "but this line is \"My draws\""),
        (stored_with(|text| text.replace("csv_format = 1", "csv_format = 2")), "the format is \"2\""),
        (stored_with(|text| text.replace("thin = 20", "thin = 0")), "`thin` cannot be \"0\""),
        (stored_with(|text| text.replace("seed = 1", "seed = ")), "not from one fit: they differ in `seed`"),
        (stored_with(|text| text.replace("id = 2", "id = 1")), "hold the same chain"),
    ] {
        assert_says(result, words);
    }
    assert_eq!(Fit::read_csv(tempfile::tempdir().unwrap()).unwrap_err().kind(), ErrorKind::Io);
}

#[test]
fn a_folder_that_lacks_a_chain_is_incomplete_but_a_choice_of_files_is_not() {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("chain-2.csv");
    fs::copy(fixture("draws-format-1/chain-2.csv"), &path).unwrap();
    assert!(!Fit::read_csv(&dir).unwrap().is_complete() && Fit::read_csv_files([path]).unwrap().is_complete());
}

#[test]
fn comments_that_cannot_be_true_are_errors() {
    let (most, too_large, damaged) = (u64::MAX, "too large to be true", "is damaged");
    let failure =
        format!(r#""shortfall":{{"chains":2,"draws":5,"transitions":5,"failures":[[{most},""]]}},"structure""#);
    for (old, new, words) in [
        (r#""divergences":"#, format!(r#""divergences":{most},"was":"#), too_large),
        (r#""warmup_time":"#, format!(r#""warmup_time":{{"secs":{most},"nanos":0}},"was":"#), too_large),
        ("num_samples = 100", format!("num_samples = {most}"), "`num_samples` cannot be"),
        (r#""low_rank":null"#, r#""low_rank":[[[],[1]],[[],[1]],[[],[1]]]"#.to_owned(), damaged),
        (r#""address":"none""#, r#""address":"theta""#.to_owned(), damaged),
        (r#""structure""#, failure, damaged),
    ] {
        assert_says(stored_with(|text| text.replace(old, &new)), words);
    }
}

#[test]
fn a_file_cut_within_its_dense_metric_gives_no_metric() {
    let fit = stored_with(|text| text[..text.find("# 0, 0, 0, ").unwrap()].to_owned()).unwrap();
    assert_says(genjit::Metric::from_fit(&fit.chain(1).unwrap(), 0), "only a part of its dense metric, of 21 entries");
}
