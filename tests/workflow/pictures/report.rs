use std::fs;

use genjit::data::NamedAxis;
use genjit::ndarray::Array2;
use genjit::prelude::*;
use genjit::{plot, Cancel, ErrorKind, Progress};

use super::reading::Marks;
use super::{awkward, page, AWKWARD, FUNNEL};

/// The class and the name of each site of the graph.
fn sites(marks: &Marks) -> Vec<(&str, &str)> {
    let starts = marks.0.iter().enumerate().filter(|(_, tag)| tag.get("class").starts_with("site"));
    let name = |from: usize| &*marks.0[from..].iter().find(|tag| tag.name == "text").unwrap().text;
    starts.map(|(k, tag)| (tag.get("class"), name(k))).collect()
}

#[test]
fn the_advice_comes_first_and_the_page_needs_no_other_file() {
    let page = page(&FUNNEL);
    let marks = Marks::of(&page);
    assert_eq!(marks.texts("h2"), ["Advice", "Summary", "Model", "Divergences", "Chains", "Intervals", "Energy"]);
    let advice = Marks::of(page.split_once("Summary").unwrap().0);
    assert!(
        advice.says("diverged")
            && ["tau", "theta", ".non_centered()"].iter().all(|it| advice.texts("code").contains(it))
    );
    assert!(["src=", "href=", "<script", "<link", "@import"].iter().all(|it| !page.contains(it)));

    let sites = sites(&marks);
    assert_eq!(sites[1..], [("site named", "tau"), ("site named", "theta [8]"), ("site observed", "y [8]")]);
    assert_eq!(marks.named("path").count(), 3);
}

#[gen]
fn needle_in_a_haystack(count: usize) {
    sample!("hay", Normal::new(0.0, 1.0).iid(count));
    let x = sample!("needle", Normal::new(0.0, 3.0));
    factor!("wells", -50.0 * (x * x - 1.0).powi(2));
    sample!("last", Normal::new(0.0, 1.0));
}

#[test]
fn a_large_fit_shows_its_worst_quantity_first_and_no_more_pictures() {
    let fit = infer!(needle_in_a_haystack(300), chains = 8, warmup = 100, draws = 50, seed = 1).unwrap();
    assert!(fit.summary().get("needle").unwrap().r_hat() > 1.2, "the chains should be in both wells");
    let page = page(&fit);
    let (open, folded) = page.split_once("<details>").unwrap();
    let rows = |part: &str| -> Vec<String> {
        let body = part.split_once("<tbody>").unwrap().1.split_once("</tbody>").unwrap().0;
        Marks::of(body).texts("th").into_iter().map(str::to_owned).collect()
    };
    let (open, folded) = (rows(open), rows(folded));
    assert_eq!((&*open[0], open.len(), folded.len()), ("needle", 16, 302));
    assert!(open.contains(&"last".to_owned()));
    let chains = Marks::of(page.split_once("<h2>Chains").unwrap().1.split_once("<h2>").unwrap().0);
    let drawn: Vec<_> = chains.named("text").filter(|tag| tag.get("font-weight") == "bold").collect();
    assert_eq!((&*drawn[0].text, drawn.len()), ("needle", 10));
}

#[gen]
fn named(address: &str) {
    sample!(address, Normal::new(0.0, 1.0).iid(4));
}

#[test]
fn users_text_stays_text() {
    let address = "=<u>\"a\",&lt;";
    let mut fit = infer!(named(address), warmup = 50, draws = 30, seed = 1).unwrap();
    fit.label(address, 0, &NamedAxis::new("<u>", ["<u>", "=1+1", "a,\"b", "\u{1}\u{ffff}"]).unwrap()).unwrap();
    let check = plot::predictive_check("<u>\"\u{0}", &[1.0], &Array2::<f64>::ones((3, 1))).unwrap();
    let mut pictures = vec![check.to_string()];
    for picture in [plot::trace, plot::rank, plot::density, plot::forest, plot::pair] {
        let picture = picture(&fit, &[address]).unwrap().to_string();
        assert!(Marks::of(&picture).texts("text").contains(&&*format!("{address}[<u>]")));
        pictures.push(picture);
    }
    // XML has no way to write these two.
    assert!(pictures.iter().all(|it| !it.contains("<u>") && !it.contains(['\u{0}', '\u{ffff}'])));

    let folder = tempfile::tempdir().unwrap();
    plot::Report::new(&fit).picture("<u>", check).save(folder.path().join("page")).unwrap();
    let page = fs::read_to_string(folder.path().join("page")).unwrap();
    let marks = Marks::of(&page);
    assert!(!page.contains("<u>") && marks.texts("h2").contains(&"<u>"));
    assert!(fit.summary().rows().iter().all(|row| marks.texts("th").contains(&row.name())));
    assert_eq!(sites(&marks)[0].1, format!("{address} [4]"));
}

#[test]
fn odd_fits_have_reports() {
    let marks = Marks::of(page(&AWKWARD));
    assert!(marks.says("infinite or NaN") && marks.says("constant in all draws") && marks.says("no finite draws"));
    for (chains, draws, says) in [(1, 30, "ranks need two chains"), (2, 1, "too few draws"), (2, 3, "too few draws")] {
        let fit = infer!(awkward(), chains = chains, warmup = 50, draws = draws, seed = 1).unwrap();
        assert!(Marks::of(page(&fit)).says(says), "{says}");
    }
}

#[test]
fn an_incomplete_fit_says_so_and_draws_what_it_has() {
    for (done, has_draws) in [(1, false), (600, true)] {
        let token = Cancel::new();
        let stop = |progress: &Progress| {
            if progress.done() >= done {
                token.cancel();
            }
        };
        let model = named("x");
        let fit = Infer::new(&model).warmup(500).threads(1).seed(1).cancel(&token).on_progress(stop).run().unwrap();
        let marks = Marks::of(page(&fit));
        assert!(marks.says("this fit is incomplete") && sites(&marks).len() == 1);
        assert_eq!((marks.says("chain 1"), marks.says("no draws after warm-up")), (has_draws, !has_draws));
        assert_eq!(plot::trace(&fit, &["x"]).err().map(|error| error.kind()), (!has_draws).then_some(ErrorKind::Data));
    }
}

#[test]
fn a_fit_from_files_has_the_same_page_but_for_the_graph() {
    let folder = tempfile::tempdir().unwrap();
    FUNNEL.write_csv(&folder).unwrap();
    let [live, read] = [page(&FUNNEL), page(&Fit::read_csv(&folder).unwrap())];
    let around_graph = |page: &str| {
        let (before, rest) = page.split_once("<h2>Model</h2>").unwrap();
        [before, rest.split_once("<h2>").unwrap().1].concat()
    };
    assert!(around_graph(&live) == around_graph(&read) && read.contains("No graph is kept"));
}

#[gen]
fn walk(steps: usize) {
    let scale = sample!("scale", HalfNormal::new(1.0));
    let mut place = sample!("start", Normal::new(0.0, 1.0));
    for _ in 0..steps {
        place = sample!("place", Normal::new(place, 1.0));
        sample!("seen", Normal::new(place, scale));
    }
    sample!("end", Normal::new(place, scale));
}

#[test]
fn the_graph_tells_what_was_observed_from_what_was_not_kept() {
    let given = choices! { "seen": [1.0, 2.0] };
    let fit = infer!(walk(2), given = given, keep = ["start"], warmup = 50, draws = 30, seed = 1).unwrap();
    let marks = Marks::of(page(&fit));
    let observed: Vec<&str> = sites(&marks).into_iter().filter(|it| it.0.contains("observed")).map(|it| it.1).collect();
    assert_eq!((observed, sites(&marks).len()), (vec!["seen [2]"], 5));
    assert!(marks.says("Normal ↻"));
}

#[test]
fn a_failed_write_leaves_what_was_there() {
    let folder = tempfile::tempdir().unwrap();
    let (path, picture) = (folder.path().join("picture"), plot::forest(&FUNNEL, &["mu"]).unwrap());
    fs::write(&path, "earlier").unwrap();
    picture.save(&path).unwrap();
    let writable = fs::metadata(&path).unwrap().permissions();
    let mut read_only = writable.clone();
    read_only.set_readonly(true);
    fs::set_permissions(&path, read_only).unwrap();

    let fit = infer!(named("x"), warmup = 20, draws = 10, seed = 1).unwrap();
    for bad in [path.clone(), path.join("page"), folder.path().join("none/page"), folder.path().to_owned()] {
        let error = fit.report(&bad).unwrap_err();
        assert!(error.kind() == ErrorKind::Io && error.to_string().contains(bad.to_str().unwrap()), "{error}");
    }
    assert_eq!(fs::read_to_string(&path).unwrap(), picture.to_string());
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    fs::set_permissions(&path, writable).unwrap();
}
