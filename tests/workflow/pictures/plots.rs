use genjit::ndarray::{Array2, Array3};
use genjit::prelude::*;
use genjit::{plot, ErrorKind};

use super::reading::{Marks, BLUE, INK, ORANGE, RED};
use super::{draws, AWKWARD, FUNNEL, Y};

#[test]
fn a_forest_has_the_quantiles_at_any_scale() {
    let summary = AWKWARD.summary();
    for address in ["x", "tiny", "huge", "far", "widest"] {
        let (marks, row) = (Marks::of(plot::forest(&AWKWARD, &[address]).unwrap()), summary.get(address).unwrap());
        let (value, outer) = (marks.x_axis(), marks.coloured("polyline", BLUE).next().unwrap().points());
        let median = marks.coloured("circle", INK).next().unwrap().number("cx");
        for (position, expected) in [(outer[0].0, row.q5()), (median, row.median()), (outer[1].0, row.q95())] {
            assert!((value(position) - expected).abs() < 0.005 * row.sd(), "{address}: {}", value(position));
        }
    }
}

#[test]
fn a_trace_keeps_the_extremes_of_a_chain() {
    let marks = Marks::of(plot::trace(&FUNNEL, &["tau"]).unwrap());
    let (index, value, line) =
        (marks.x_axis(), marks.y_axis(|y| y), marks.coloured("polyline", ORANGE).next().unwrap());
    let second = &draws(&FUNNEL, "tau")[1000..2000];
    let (at, peak) = second.iter().enumerate().max_by(|a, b| a.1.total_cmp(b.1)).unwrap();
    let top = line.points().into_iter().min_by(|a, b| a.1.total_cmp(&b.1)).unwrap();
    assert!((index(top.0) - at as f64).abs() < 1.0 && (value(top.1) - peak).abs() < 0.2, "{top:?}");

    let divergent = draws(&FUNNEL, "divergent__");
    let expected: Vec<f64> = (0..4000).filter(|&k| divergent[k] == 1.0).map(|k| (k % 1000) as f64).collect();
    let marked: Vec<f64> = marks.coloured("polyline", RED).map(|mark| index(mark.points()[0].0)).collect();
    let covers = |all: &[f64], some: &[f64]| some.iter().all(|a| all.iter().any(|b| (a - b).abs() < 2.0));
    assert!(!expected.is_empty() && covers(&expected, &marked) && covers(&marked, &expected));
}

#[test]
fn a_pair_plot_marks_the_divergent_draws_on_a_logarithmic_axis() {
    let marks = Marks::of(plot::pair(&FUNNEL, &["mu", "tau"]).unwrap());
    let (x, y) = (marks.x_axis(), marks.y_axis(f64::ln));
    let marked: Vec<_> = marks.coloured("circle", RED).map(|dot| (x(dot.number("cx")), y(dot.number("cy")))).collect();
    let [mu, tau, divergent] = ["mu", "tau", "divergent__"].map(|address| draws(&FUNNEL, address));
    let expected: Vec<_> = (0..4000).filter(|&k| divergent[k] == 1.0).map(|k| (mu[k], tau[k].ln())).collect();
    let covers = |all: &[(f64, f64)], some: &[(f64, f64)]| {
        some.iter().all(|a| all.iter().any(|b| (a.0 - b.0).abs() < 0.2 && (a.1 - b.1).abs() < 0.08))
    };
    assert!(!expected.is_empty() && covers(&expected, &marked) && covers(&marked, &expected));
    assert!(marks.says(&format!("{} divergent", expected.len())) && marks.says("tau (log scale)"));
}

/// The heights of the bins of each chain, where 1 is what chains that agree have.
fn rank_heights(marks: &Marks) -> Vec<Vec<f64>> {
    let heights = |(outline, level): (Vec<(f64, f64)>, f64)| {
        let floor = outline[outline.len() - 1].1;
        outline[..outline.len() - 2].iter().step_by(2).map(|corner| (floor - corner.1) / (floor - level)).collect()
    };
    let levels = marks.coloured("polyline", INK).map(|line| line.points()[0].1);
    marks.named("polygon").map(|outline| outline.points()).zip(levels).map(heights).collect()
}

#[test]
fn ties_leave_ranks_flat() {
    let chains = rank_heights(&Marks::of(plot::rank(&AWKWARD, &["coin"]).unwrap()));
    assert_eq!(chains.iter().map(Vec::len).collect::<Vec<_>>(), [20; 4]);
    // Mean ranks would leave 18 of the 20 bins empty.
    assert!(chains.iter().flatten().all(|height| (0.6..1.4).contains(height)), "{chains:?}");
}

#[gen]
fn two_modes() {
    let x = sample!("x", Normal::new(0.0, 3.0));
    factor!("wells", -50.0 * (x * x - 1.0).powi(2));
}

#[test]
fn of_many_chains_those_in_the_rarer_mode_are_shown() {
    let fit = infer!(two_modes(), chains = 13, warmup = 100, draws = 200, seed = 1).unwrap();
    let is_high: Vec<bool> = draws(&fit, "x").chunks(200).map(|chain| chain[0] > 0.0).collect();
    let is_high_rarer = is_high.iter().filter(|&&it| it).count() <= 6;
    let rarer: Vec<usize> = (0..13).filter(|&chain| is_high[chain] == is_high_rarer).collect();
    let marks = Marks::of(plot::rank(&fit, &["x"]).unwrap());
    let shown: Vec<usize> =
        marks.texts("text").iter().filter_map(|it| it.strip_prefix("chain ")?.parse().ok()).collect();
    assert!(!rarer.is_empty() && shown.len() == 8 && marks.says("least typical of 13"));
    let heights = rank_heights(&marks);
    for chain in rarer {
        let own = &heights[shown.iter().position(|&number| number == chain + 1).unwrap()];
        let other_half = if is_high_rarer { &own[..10] } else { &own[10..] };
        assert!(other_half.iter().all(|&height| height == 0.0), "{own:?}");
    }
}

#[test]
fn a_density_has_its_closed_form_up_to_its_bound() {
    let quantiles: Vec<f64> = (0..20_000).map(|k| -(1.0 - (f64::from(k) + 0.5) / 20_000.0).ln()).collect();
    let replicated = Array3::from_shape_vec((1, 1, quantiles.len()), quantiles.clone()).unwrap();
    let marks = Marks::of(plot::predictive_check("y", &quantiles, &replicated).unwrap());
    let (x, curve) = (marks.x_axis(), marks.coloured("polyline", INK).next().unwrap().points());
    let floor = curve[curve.len() - 1].1;
    let height = |at: f64| {
        let nearest = curve.iter().min_by(|a, b| (x(a.0) - at).abs().total_cmp(&(x(b.0) - at).abs())).unwrap();
        (floor - nearest.1) / (-x(nearest.0)).exp()
    };
    assert!([0.5, 2.0].iter().all(|&at| (height(at) / height(1.0) - 1.0).abs() < 0.02));
    // Without reflection this would be about a half.
    assert!(height(0.0) / height(1.0) > 0.9);
}

#[test]
fn a_discrete_check_has_the_shares_and_drops_missing_entries() {
    let observed = [0.0, 1.0, 1.0, 1.0, f64::NAN];
    let replicated = Array3::from_shape_fn((2, 5, 5), |(_, _, k)| [0.0, 0.0, 1.0, 1.0, 7.0][k]);
    let marks = Marks::of(plot::predictive_check("k", &observed, &replicated).unwrap());
    let share = marks.y_axis(|y| y);
    let rounded = |y: f64| (100.0 * share(y)).round();
    assert_eq!(marks.named("polygon").map(|bar| rounded(bar.points()[0].1)).collect::<Vec<_>>(), [25.0, 75.0]);
    assert_eq!(marks.named("circle").map(|dot| rounded(dot.number("cy"))).collect::<Vec<_>>(), [50.0, 50.0]);
}

#[test]
fn predictive_intervals_count_the_observations_inside() {
    // The 90% interval of entry k is from k + 5 to k + 95.
    let replicated = Array3::from_shape_fn((1, 101, 1000), |(_, draw, k)| (draw + k) as f64);
    let observed: Vec<f64> = (0..1000).map(|k| f64::from(k) + [4.5, 5.5, 94.5, 95.5, 50.0][k as usize % 5]).collect();
    let marks = Marks::of(plot::predictive_intervals("y", &observed, &replicated).unwrap());
    assert!(marks.says("600 of 1000 inside their 90% interval; 300 are shown"));
    assert_eq!(marks.named("circle").count(), 300);

    let half_reached = Array3::from_shape_fn((1, 5, 2), |(_, _, k)| [1.0, f64::NAN][k]);
    let marks = Marks::of(plot::predictive_intervals("y", &[1.0, 2.0], &half_reached).unwrap());
    assert!(marks.says("1 of 1 inside") && marks.says("5 not finite"));
}

#[test]
fn awkward_draws_are_drawn_or_explained() {
    let all = AWKWARD.addresses();
    let missing = draws(&AWKWARD, "partly").iter().filter(|x| !x.is_finite()).count();
    for picture in [plot::trace, plot::rank, plot::density, plot::forest] {
        let marks = Marks::of(picture(&AWKWARD, &all).unwrap());
        assert!(all.iter().all(|address| marks.texts("text").contains(address)));
        assert!(marks.says(&format!("{missing} not finite")) && marks.says("4000 not finite"));
        assert!(!marks.says("NaN") && !marks.says("inf"));
    }
    assert!(Marks::of(plot::rank(&AWKWARD, &["constant"]).unwrap()).says("a constant has no ranks"));
    assert!(Marks::of(plot::density(&AWKWARD, &["overflow"]).unwrap()).says("off the axis"));
    let constant = Marks::of(plot::density(&AWKWARD, &["constant"]).unwrap());
    let (x, share) = (constant.x_axis(), constant.y_axis(|y| y));
    let mut corners = constant.named("polygon").map(|bar| bar.points()[0]).peekable();
    assert!(
        corners.peek().is_some() && corners.all(|it| (x(it.0) - 2.5).abs() < 0.5 && (share(it.1) - 1.0).abs() < 0.01)
    );
    for some in all.chunks(6) {
        assert_eq!(Marks::of(plot::pair(&AWKWARD, some).unwrap()).says("no finite draws"), some.contains(&"never"));
    }
}

#[test]
fn all_text_lies_inside_its_picture() {
    let (some, ramp) =
        (["mu", "tau", "theta[0]", "lp__"], Array3::from_shape_fn((1, 20, 8), |(_, a, b)| (a * b) as f64));
    let mut pictures =
        [plot::trace, plot::rank, plot::density, plot::forest, plot::pair].map(|it| it(&FUNNEL, &some)).to_vec();
    pictures.extend([
        plot::energy(&FUNNEL),
        plot::predictive_check("y", &Y, &ramp),
        plot::predictive_intervals("y", &Y, &ramp),
    ]);
    for marks in pictures.into_iter().map(|picture| Marks::of(picture.unwrap())) {
        let drawing = marks.named("svg").last().unwrap();
        for text in marks.named("text") {
            let margin = 0.5 * text.number("font-size");
            assert!((margin..drawing.number("height") - margin).contains(&text.number("y")), "{}", text.text);
            assert!((0.0..drawing.number("width")).contains(&text.number("x")), "{}", text.text);
        }
    }
}

#[test]
fn the_energy_plot_gives_the_lowest_e_bfmi() {
    let of_chain = |energy: &[f64]| {
        let mean = energy.iter().sum::<f64>() / 1000.0;
        let changes: f64 = energy.windows(2).map(|pair| (pair[1] - pair[0]).powi(2)).sum();
        changes / energy.iter().map(|level| (level - mean).powi(2)).sum::<f64>()
    };
    let lowest = draws(&FUNNEL, "energy__").chunks(1000).map(of_chain).fold(f64::MAX, f64::min);
    assert!(Marks::of(plot::energy(&FUNNEL).unwrap()).says(&format!("lowest E-BFMI {lowest:.2}")));
}

#[test]
fn bad_requests_are_errors() {
    let walk = infer!(two_modes(), sampler = RandomWalk::new(select!["x"]), draws = 20, seed = 1).unwrap();
    let (ones, nans) = (Array3::<f64>::ones((2, 3, 4)), Array2::from_elem((3, 1), f64::NAN));
    for (result, kind, why) in [
        (plot::trace(&FUNNEL, &["thetta"]), ErrorKind::Address, "did you mean `theta`?"),
        (plot::rank(&FUNNEL, &["theta[8]"]), ErrorKind::Index, "out of range"),
        (plot::density(&FUNNEL, &[""; 0]), ErrorKind::Data, "needs a quantity"),
        (plot::pair(&FUNNEL, &["mu"]), ErrorKind::Data, "a second quantity"),
        (plot::pair(&FUNNEL, &["theta"]), ErrorKind::Limit, "`theta`: a pair plot shows at most 6"),
        (plot::energy(&walk), ErrorKind::Unsupported, "lone gradient sampler"),
        (plot::predictive_check("y", &[1.0; 3], &ones), ErrorKind::Shape, "[2, 3, 4], and 3 observed"),
        (plot::predictive_check("y", &[1.0; 1000], &FUNNEL.draws("mu").unwrap()), ErrorKind::Shape, "[4, 1000]"),
        (plot::predictive_check("y", &[], &ones), ErrorKind::Data, "no observed value"),
        (plot::predictive_intervals("y", &[1.0], &nans), ErrorKind::Data, "no replicated value"),
    ] {
        let error = result.expect_err(why);
        assert!(error.kind() == kind && error.to_string().contains(why), "{error}");
    }
}
