//! From a CSV file to predictions. `docs/tutorial.md` explains each step.

use std::path::Path;

use genjit::analysis::compare;
use genjit::data::Table;
use genjit::prelude::*;
use genjit::{plot, Concern};

pub fn run(out: &Path) -> anyhow::Result<()> {
    std::fs::create_dir_all(out)?;

    let table = Table::read("examples/tutorial/harvest.csv")?;
    let harvest = table.numbers("yield")?;
    let dose: Vec<f64> = table.numbers("nitrogen")?.iter().map(|kg| kg / 100.0).collect();
    let farm = table.factor("farm")?;
    let given = choices! { "yield": harvest };

    #[gen]
    fn first(dose: &[f64], farm: &[usize], farms: usize, prior_sd: f64) {
        let base = sample!("base", Normal::new(5.0, prior_sd));
        let slope = sample!("slope", Normal::new(0.0, prior_sd));
        let spread = sample!("spread", HalfNormal::new(1.0));
        let soil = sample!("soil", Normal::new(0.0, spread).iid(farms));
        let noise = sample!("noise", HalfNormal::new(1.0));
        sample!("yield", Normal::new(base + soil[farm] + slope * dose, noise));
    }

    let plausible_share = |prior_sd| -> genjit::Result<f64> {
        let prior = first(&dose, farm.indices(), farm.levels(), prior_sd).prior_predictive(1000).seed(1).run()?;
        let yields = prior.draws("yield")?;
        Ok(yields.iter().filter(|y| (0.0..15.0).contains(*y)).count() as f64 / yields.len() as f64)
    };
    let (vague, informed) = (plausible_share(100.0)?, plausible_share(2.0)?);
    println!("Plausible yields: {vague:.2} under vague priors, {informed:.2} under informed ones");
    assert!(vague < 0.1 && informed > 0.8);

    let fit = infer!(first(&dose, farm.indices(), farm.levels(), 2.0), given = &given, seed = 1)?;
    let summary = fit.summary();
    println!("{summary}");
    fit.report(out.join("first.html"))?;
    assert_eq!(summary.advice_on(Concern::Divergences).and_then(|advice| advice.site_to_non_center()), Some("soil"));

    #[gen]
    fn straight(dose: &[f64], farm: &[usize], farms: usize) {
        let base = sample!("base", Normal::new(5.0, 2.0));
        let slope = sample!("slope", Normal::new(0.0, 2.0));
        let spread = sample!("spread", HalfNormal::new(1.0));
        let soil = sample!("soil", Normal::new(0.0, spread).iid(farms).non_centered());
        let noise = sample!("noise", HalfNormal::new(1.0));
        sample!("yield", Normal::new(base + soil[farm] + slope * dose, noise));
    }

    let careful = || Nuts::new().target_accept(0.95);
    let line = straight(&dose, farm.indices(), farm.levels());
    let mut line_fit = infer!(line, given = &given, sampler = careful(), seed = 1)?;
    line_fit.label("soil", 0, farm.axis())?;
    println!("{}", line_fit.summary());
    assert!(line_fit.summary().advice().is_empty());

    let replicates = line.posterior_predictive(&line_fit).fresh(select!["yield"]).seed(1).run()?;
    plot::predictive_intervals("yield", &harvest, &replicates.draws("yield")?)?.save(out.join("straight.svg"))?;

    #[gen]
    fn curved(dose: &[f64], farm: &[usize], farms: usize) {
        let base = sample!("base", Normal::new(5.0, 2.0));
        let slope = sample!("slope", Normal::new(0.0, 2.0));
        let bend = sample!("bend", Normal::new(0.0, 1.0));
        let spread = sample!("spread", HalfNormal::new(1.0));
        let soil = sample!("soil", Normal::new(0.0, spread).iid(farms).non_centered());
        let noise = sample!("noise", HalfNormal::new(1.0));
        sample!("yield", Normal::new(base + soil[farm] + (slope + bend * dose) * dose, noise));
    }

    let curve = curved(&dose, farm.indices(), farm.levels());
    let curve_fit = infer!(curve, given = &given, sampler = careful(), seed = 1)?;
    assert!(curve_fit.summary().advice().is_empty());

    let (line_loo, curve_loo) = (line.loo(&line_fit, &given)?, curve.loo(&curve_fit, &given)?);
    let ranking = compare([("straight", &line_loo), ("curved", &curve_loo)])?;
    println!("{ranking}");
    assert!(ranking.rows()[0].name() == "curved" && curve_loo.unreliable().is_empty());

    curve_fit.write_csv(out.join("curved"))?;
    let stored = Fit::read_csv(out.join("curved"))?;

    let (dale, new_farm) = (farm.axis().index_of("Dale").expect("Dale is in the file"), farm.levels());
    let (doses, places) = ([1.0, 1.8, 1.8], [dale, dale, new_farm]);
    let next_year = curved(&doses, &places, farm.levels() + 1);
    let predicted =
        next_year.posterior_predictive(&stored).extend(select!["soil"]).fresh(select!["yield"]).seed(1).run()?;
    let ends = predicted.hdi("yield", 0.9)?;
    for (k, plot) in ["100 kg at Dale", "180 kg at Dale", "180 kg at a new farm"].iter().enumerate() {
        println!("{plot}: {:.1} to {:.1} t/ha", ends[[k, 0]], ends[[k, 1]]);
    }
    assert!(ends[[2, 0]] < 6.8 && 6.8 < ends[[2, 1]]);
    Ok(())
}
