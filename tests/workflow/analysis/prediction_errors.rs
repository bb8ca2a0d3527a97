//! Nothing is drawn from its prior unless the user asks for it.

use super::*;

#[test]
fn a_latent_that_the_fit_lacks_or_has_with_another_shape_is_refused() {
    let fit = fitted(groups(&GROUP, 3), &choices! { "y": Y });
    let predict = |count, fresh| groups(&[0], count).posterior_predictive(&fit).fresh(fresh).run();
    for (count, fresh) in [(4, select!["y"]), (2, select!["y"]), (5, select!["y", "alpha[4]"])] {
        let shapes = format!("the fit has shape [3] for this site, but the model has [{count}]");
        assert_refused(predict(count, fresh), ErrorKind::Shape, "alpha", &[&shapes, "`fresh`", "`extend`"]);
    }
    let other = line(&X).posterior_predictive(&fit).fresh(select!["y"]).run();
    assert_refused(other, ErrorKind::Address, "a", &["the fit has no draws of this site", "`fresh`"]);
    assert_refused(predict(3, select!["yy"]), ErrorKind::Address, "yy", &["did you mean `y`"]);
    assert_refused(predict(3, select![]), ErrorKind::Setting, None, &["nothing to predict"]);
    assert_refused(predict(3, select!["y", "tau"]), ErrorKind::Setting, "alpha", &["depend on those of `tau`"]);

    let both = groups(&GROUP, 3).posterior_predictive(&fit).fresh(select!["y"]).given(choices! { "y": Y }).run();
    assert_refused(both, ErrorKind::Setting, "y[0]", &["both `given` and `fresh`"]);
    let past_the_end = groups(&[3], 3).posterior_predictive(&fit).fresh(select!["y"]).run();
    assert_refused(past_the_end, ErrorKind::Index, "y", &["index 3"]);
}

#[test]
fn a_latent_that_was_fitted_but_not_kept_is_not_drawn_from_its_prior() {
    let (model, given) = (groups(&GROUP, 3), choices! { "y": Y });
    let fit = infer!(model, given = &given, keep = ["mu", "tau"], draws = 50, seed = 1, progress = false).unwrap();
    let extended = model.posterior_predictive(&fit).fresh(select!["y"]).extend(select!["alpha"]).run();
    assert_refused(extended, ErrorKind::Address, "alpha", &["did not keep", "`keep`"]);
    assert_refused(model.loo(&fit, &given), ErrorKind::Address, "alpha", &["did not keep"]);
    assert!(model.posterior_predictive(&fit).fresh(select!["y", "alpha"]).run().is_ok());
}

#[test]
fn fitted_values_are_not_paired_with_a_parent_that_is_partly_new() {
    #[gen]
    fn nested(count: usize) {
        let school = sample!("school", Normal::new(0.0, 1.0).iid(count));
        sample!("y", Normal::new(sample!("class", Normal::new(school, 1.0)), 1.0));
    }
    let fit = fitted(nested(6), &choices! { "y": Y });
    let predict = |count, fresh| nested(count).posterior_predictive(&fit).fresh(fresh).extend(select!["class"]).run();
    assert_refused(predict(6, select!["y", "school[2]"]), ErrorKind::Setting, "class", &["those of `school`"]);
    assert!(predict(6, select!["y", "school[2]", "class[2]"]).is_ok());
    assert!(predict(7, select!["y", "school[6]"]).is_ok());
}

#[test]
fn one_multivariate_draw_cannot_be_extended_and_a_discrete_site_takes_no_fraction() {
    #[gen]
    fn joint(count: usize) {
        sample!("y", Normal::new(sample!("alpha", ZeroSumNormal::new(1.0, count)), 1.0));
    }
    #[gen]
    fn counted() {
        sample!("y", Binomial::new(sample!("tau", Poisson::new(3.0)), 0.5));
    }
    let fit = fitted(groups(&GROUP, 3), &choices! { "y": Y });
    let longer = joint(4).posterior_predictive(&fit).fresh(select!["y"]).extend(select!["alpha"]).run();
    assert_refused(longer, ErrorKind::Shape, "alpha", &["[3]", "[4]"]);
    let fraction = counted().posterior_predictive(&fit).fresh(select!["y"]).run();
    assert_refused(fraction, ErrorKind::Data, "tau", &["discrete"]);
}

#[test]
fn a_prior_that_cannot_be_drawn_as_written_is_refused() {
    #[gen]
    fn improper() {
        let x = sample!("x", Normal::new(sample!("mu", Flat::new()), 1.0));
        factor!("pull", -x * x);
    }
    let model = improper();
    let start = || model.prior_predictive(1000).seed(1);
    assert_refused(start().run(), ErrorKind::Unsupported, "pull", &["weighs `x`", "ignore_factors"]);
    assert_refused(start().ignore_factors(true).run(), ErrorKind::Unsupported, "mu", &["cannot be drawn", "`given`"]);
    assert_standard(start().ignore_factors(true).given(choices! { "mu": 0.0 }).run().unwrap().draws("x").unwrap());
}

#[test]
fn a_failing_draw_is_named_and_too_many_are_refused() {
    #[gen]
    fn careless() {
        sample!("y", Normal::new(0.0, sample!("scale", Normal::new(3.0, 1.0))));
    }
    assert_refused(
        careless().prior_predictive(20_000).seed(1).run(),
        ErrorKind::Parameter,
        "y",
        &["in draw ", "scale"],
    );
    assert_refused(careless().prior_predictive(usize::MAX).run(), ErrorKind::Limit, None, &["8 GiB"]);
    assert_eq!(careless().prior_predictive(0).run().unwrap().draws("y").unwrap().shape(), [1, 0]);
}
