//! Fits that are read from files.

use genjit::analysis::compare;
use serde_json::{from_value, Value};

use super::comparison::{assert_as_arviz, fixture, numbers, AGREEMENT};
use super::*;

#[test]
fn a_stored_fit_predicts_and_is_scored_as_the_live_one() {
    let (given, folder) = (choices! { "y": Y }, tempfile::tempdir().unwrap());
    let live = fitted(groups(&GROUP, 3), &given);
    live.write_csv(&folder).unwrap();
    let stored = Fit::read_csv(&folder).unwrap();
    let model = groups(&[3, 0], 4);
    let predict = |fit| model.posterior_predictive(fit).fresh(select!["y"]).extend(select!["alpha"]).seed(1).run();
    assert_eq!(rows(predict(&live).unwrap().draws("y")), rows(predict(&stored).unwrap().draws("y")));
    let elpd = |fit| groups(&GROUP, 3).loo(fit, &given).unwrap().elpd();
    assert_eq!(elpd(&live), elpd(&stored));
    let mistaken = groups(&GROUP, 3).loo(&stored, &choices! { "y": X });
    assert_refused(mistaken, ErrorKind::Data, None, &["not the log density of this model"]);
}

/// Chains in CmdStan's layout, whose `lp__` has nothing to do with our densities.
fn written_elsewhere(columns: &str, chains: &[Vec<Vec<f64>>]) -> Fit {
    let folder = tempfile::tempdir().unwrap();
    let write = |(number, draws): (usize, &Vec<Vec<f64>>)| {
        let mut text = format!(
            "# stan_version_major = 2\n# method = sample (Default)\n#   sample\n#     num_samples = {}\n\
             #     num_warmup = 100\n#     thin = 1 (Default)\n\
             #     algorithm = hmc (Default)\n#       hmc\n#         engine = nuts (Default)\n\
             #           max_depth = 10 (Default)\n#         metric = diag_e (Default)\n# id = {number}\n\
             lp__,accept_stat__,stepsize__,treedepth__,n_leapfrog__,divergent__,energy__,{columns}\n",
            draws.len()
        );
        for draw in draws {
            text += &format!("-1,0.9,0.5,2,3,0,2,{}\n", draw.iter().map(f64::to_string).collect::<Vec<_>>().join(","));
        }
        let path = folder.path().join(format!("output_{number}.csv"));
        std::fs::write(
            &path,
            text + "#  Elapsed Time: 0.1 seconds (Warm-up)\n#                0.1 seconds (Sampling)\n",
        )
        .unwrap();
        path
    };
    Fit::read_csv_files((1..).zip(chains).map(write).collect::<Vec<_>>()).unwrap()
}

#[test]
fn two_regressions_are_scored_and_ranked_as_by_arviz() {
    #[gen]
    fn regression(x: &[f64], is_robust: bool) {
        let mean = sample!("a", Flat::new()) + sample!("b", Flat::new()) * x;
        let sigma = sample!("sigma", Flat::positive());
        if is_robust {
            sample!("y", StudentT::new(4.0, mean, sigma));
        } else {
            sample!("y", Normal::new(mean, sigma));
        }
    }
    let expected: &Value = &fixture()["regressions"];
    let (x, given) = (numbers(&expected["x"]), choices! { "y": numbers(&expected["y"]) });
    let [normal, student] = ["normal", "student"].map(|name| {
        let chains: Vec<_> = from_value(expected["fits"][name]["draws"].clone()).unwrap();
        let loo = regression(&x, name == "student").loo(&written_elsewhere("a,b,sigma", &chains), &given).unwrap();
        assert_as_arviz(&loo, &expected["fits"][name]["loo"]);
        loo
    });
    let table = compare([("normal", &normal), ("student", &student)]).unwrap();
    for (k, row) in table.rows().iter().enumerate() {
        let expected = &expected["table"][k];
        assert_eq!(row.name(), expected["name"]);
        assert_near(row.difference(), expected["difference"].as_f64().unwrap(), AGREEMENT);
        assert_near(row.difference_se(), expected["se"].as_f64().unwrap(), AGREEMENT);
    }
    assert_eq!(normal.unreliable()[0].address(), "y[4]");
    assert!(normal.mcse().is_nan() && table.to_string().contains("\nnormal: Pareto k is above"), "{table}");
}

#[test]
fn a_simplex_that_a_file_rounded_is_still_one() {
    #[gen]
    fn die() {
        sample!("face", Categorical::new(sample!("p", Dirichlet::new([1.0; 3]))));
    }
    let score = |share| {
        let fit = written_elsewhere("p.1,p.2,p.3", &[vec![vec![share; 3]; 2]]);
        die().log_likelihood(&fit, &choices! { "face": 1 })
    };
    assert_near(rows(score(0.333333).unwrap().draws("face"))[0][0], -3f64.ln(), 1e-5);
    assert_refused(score(0.3), ErrorKind::Parameter, "face", &["in draw 0"]);
}
