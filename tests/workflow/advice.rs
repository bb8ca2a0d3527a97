//! Each kind of trouble gets its advice, and a healthy fit none.

use genjit::prelude::*;
use genjit::{Advice, Concern, Summary};

const SIGMA: [f64; 8] = [15.0, 10.0, 16.0, 11.0, 9.0, 11.0, 10.0, 18.0];
const EFFECTS: [f64; 8] = [28.0, 8.0, -3.0, 7.0, -1.0, 1.0, 18.0, 12.0];

#[track_caller]
fn advice<'a>(summary: &'a Summary, concern: Concern, says: &[&str]) -> &'a Advice {
    let found = summary.advice_on(concern).unwrap_or_else(|| panic!("no {concern:?} in\n{summary}"));
    assert!(says.iter().all(|text| found.to_string().contains(text)), "{found}");
    assert!(summary.to_string().contains(&format!("\n- {found}")), "{summary}");
    found
}

#[gen]
fn schools(is_centered: bool) {
    let mu = sample!("mu", Normal::new(0.0, 5.0));
    let tau = sample!("tau", HalfCauchy::new(5.0));
    let effects = Normal::new(mu, tau).iid(8);
    let theta = if is_centered { sample!("theta", effects) } else { sample!("theta", effects.non_centered()) };
    record!("precision", tau.powi(-2));
    sample!("y", Normal::new(theta, &SIGMA[..]));
}

/// How often it diverges varies widely with the seed, and a few divergences cannot show where they cluster.
#[test]
fn centred_eight_schools_names_tau_and_the_site_to_non_centre() {
    let mut clustered = 0;
    for seed in 1..=10 {
        let fit = infer!(schools(true), given = { "y": EFFECTS }, seed = seed).unwrap();
        let (summary, count) = (fit.summary(), format!("{} of 4000 transitions", fit.divergences()));
        let says = ["`tau`", "`.non_centered()` on the distribution of `theta`", file!()];
        if fit.divergences() == 0 {
            assert!(summary.advice().iter().any(|it| it.site_to_non_center() == Some("theta")), "{summary}");
            continue;
        }
        let found = advice(&summary, Concern::Divergences, &[&says[..], &[&count, "a funnel"]].concat());
        assert_eq!(found.site_to_non_center(), Some("theta"));
        assert!(!found.quantities().contains(&"precision".to_owned()), "{found}");
        clustered += usize::from(found.to_string().contains("They cluster where `tau` is low"));
    }
    assert!(clustered > 5, "{clustered}");
}

#[test]
fn after_that_change_under_one_draw_in_a_thousand_diverges() {
    let sampler = Nuts::new().target_accept(0.95);
    let fit = |seed| infer!(schools(false), given = { "y": EFFECTS }, sampler = sampler.clone(), seed = seed).unwrap();
    let divergences: Vec<usize> = (1..=10).map(|seed| fit(seed).divergences()).collect();
    assert!(divergences.iter().sum::<usize>() < 40, "{divergences:?}");
}

#[test]
fn a_site_that_is_non_centred_is_not_blamed() {
    let sampler = Nuts::new().target_accept(0.3);
    let summary = infer!(schools(false), given = { "y": EFFECTS }, sampler = sampler, seed = 1).unwrap().summary();
    advice(&summary, Concern::Divergences, &["`target_accept(0.95)`"]);
    assert!(summary.advice().iter().all(|it| it.site_to_non_center().is_none()), "{summary}");
}

#[gen]
fn hierarchy(groups: usize) -> Real {
    let log_scale = sample!("log_scale", Normal::new(0.0, 1.5));
    sample!("effect", Normal::new(0.0, log_scale.exp()).iid(groups))
}

/// The data pins `pinned/effect` down, so only the second hierarchy is a funnel.
#[gen]
fn two_hierarchies() {
    sample!("y", Normal::new(sample!("pinned", hierarchy(8)), 0.1));
    sample!("free", hierarchy(8));
}

#[test]
fn of_two_hierarchies_the_funnel_is_named() {
    let sampler = Nuts::new().metric(Metric::diagonal()).target_accept(0.6);
    let fit = infer!(two_hierarchies(), given = { "y": EFFECTS }, sampler = sampler, seed = 1).unwrap();
    let summary = fit.summary();
    let found = advice(&summary, Concern::Divergences, &["`free/log_scale` is low"]);
    assert_eq!(found.site_to_non_center(), Some("free/effect"));
}

#[test]
fn a_wide_funnel_has_a_low_e_bfmi() {
    let fit = infer!(hierarchy(100), keep = ["log_scale"], seed = 1).unwrap();
    let (summary, e_bfmi) = (fit.summary(), fit.e_bfmi());
    let low: Vec<usize> = (0..4).filter(|&chain| e_bfmi[chain] < 0.3).collect();
    assert_eq!(advice(&summary, Concern::Energy, &["E-BFMI is 0."]).chains(), low);
    assert!(summary.advice().iter().any(|it| it.site_to_non_center() == Some("effect")), "{summary}");
}

#[gen]
fn standard(len: usize) {
    sample!("x", Normal::new(0.0, 1.0).iid(len));
}

#[track_caller]
fn assert_healthy(summary: &Summary) {
    assert!(summary.advice().is_empty(), "{:#?}", summary.advice());
    assert!(summary.to_string().contains("\n\nThe diagnostics found no problem."));
}

#[test]
fn a_healthy_fit_says_nothing_alarming() {
    for seed in 1..=5 {
        assert_healthy(&infer!(standard(3), seed = seed).unwrap().summary());
    }
}

#[test]
fn an_r_hat_that_is_high_by_chance_is_no_alarm() {
    let summary = infer!(standard(300), draws = 500, seed = 1).unwrap().summary();
    assert_healthy(&summary);
    assert!(summary.max_r_hat() > 1.01 && summary.to_string().ends_with("of 300 quantities, which chance explains."));
}

#[test]
#[ignore = "takes minutes"]
fn nor_is_it_among_3000_parameters() {
    let summary = infer!(standard(3000), seed = 1).unwrap().summary();
    assert_healthy(&summary);
}

#[gen]
fn two_modes() {
    sample!("calm", Normal::new(0.0, 1.0));
    let x = sample!("x", Normal::new(0.0, 1.0));
    sample!("y", Normal::new(x * x, 0.1));
}

#[test]
fn chains_in_different_modes_disagree() {
    let summary = infer!(two_modes(), given = { "y": 4.0 }, chains = 12, draws = 400, seed = 1).unwrap().summary();
    assert_eq!(advice(&summary, Concern::RHat, &["`x` (1.", "several modes"]).quantities()[0], "x");
    assert!(!advice(&summary, Concern::LowEss, &["below 1200"]).to_string().contains("Try"));
}

#[test]
fn the_advised_number_of_draws_cures_a_low_ess() {
    let fit = |draws| infer!(standard(1), sampler = RandomWalk::new(select!["x"]), draws = draws, seed = 1).unwrap();
    let text = advice(&fit(200).summary(), Concern::LowEss, &["below 400 for `x[0]`", "Monte Carlo error"]).to_string();
    let draws = text.split_once("`draws = ").unwrap().1.trim_end_matches(['`', '.']).parse().unwrap();
    assert!(fit(draws).summary().advice_on(Concern::LowEss).is_none(), "{text}");
}

#[test]
fn chains_that_never_leave_one_start_are_stuck() {
    let sampler = Nuts::new().step_size(1e3);
    let fit = infer!(standard(1), sampler = sampler, start = { "x": [1.0] }, warmup = 0, draws = 50, seed = 1).unwrap();
    let summary = fit.summary();
    assert_eq!(advice(&summary, Concern::StuckChain, &["chain 1 for 50"]).chains(), [0, 1, 2, 3]);
    advice(&summary, Concern::Divergences, &["lower `step_size`"]);
    advice(&summary, Concern::Unjudged, &["No quantity ever changes"]);
}

#[test]
fn limits_on_trajectories_name_their_settings() {
    let fit = |sampler: Sampler| infer!(standard(1), sampler = sampler, draws = 100, seed = 1).unwrap().summary();
    advice(&fit(Nuts::new().max_depth(2).step_size(0.01).into()), Concern::TreeDepth, &["depth of 2", "`max_depth`"]);
    let cut_short = Hmc::trajectory_length(1.0).max_steps(2).step_size(0.1);
    advice(&fit(cut_short.into()), Concern::MaxSteps, &["400 of 400 transitions", "`max_steps`"]);
}

#[gen]
fn walled() {
    let x = sample!("x", Normal::new(1.0, 1.0));
    record!("excess", (x - 1.0).max(0.0).ln());
    sample!("k", Poisson::new(x));
}

#[test]
fn a_wall_is_told_from_a_funnel() {
    let summary = infer!(walled(), given = { "k": 0 }, seed = 1).unwrap().summary();
    let found = advice(&summary, Concern::Divergences, &["All met a point with no density, most often at `k`"]);
    assert!(!found.to_string().contains("target_accept"), "{found}");
    assert_eq!(advice(&summary, Concern::Unjudged, &["infinite or NaN"]).quantities(), ["excess"]);
}

#[gen]
fn switch() {
    if sample!("is_on", Bernoulli::new(0.5)) {
        sample!("level", Normal::new(0.0, 1.0));
    }
}

#[test]
fn a_latent_that_comes_and_goes_is_not_passed_as_healthy() {
    let sampler = Resimulate::new(select!["is_on"]).then(Resimulate::new(select!["level"]));
    let summary = infer!(switch(), sampler = sampler, seed = 1).unwrap().summary();
    assert_eq!(advice(&summary, Concern::Unjudged, &["Some draws lack `level`"]).quantities(), ["level"]);
}

#[test]
fn a_move_that_never_accepts_is_named() {
    let sampler = Nuts::new().on(select!["x[0]"]).then(RandomWalk::new(select!["x[1]"]).scale(1e9));
    let summary = infer!(standard(2), sampler = sampler, start = { "x[1]": 3.0 }, seed = 1).unwrap().summary();
    advice(&summary, Concern::StuckChain, &["Hardly any proposal of `RandomWalk"]);
}

#[test]
fn a_fit_that_cannot_be_judged_never_looks_healthy() {
    advice(&infer!(standard(1), chains = 1, seed = 1).unwrap().summary(), Concern::Unjudged, &["One chain"]);
    for draws in 0..4 {
        advice(&infer!(standard(1), draws = draws, seed = 1).unwrap().summary(), Concern::Unjudged, &["too few draws"]);
    }
}
