//! `.iid`, `.ordered` and the forms that a mixture takes.

use super::*;
use crate::dist::*;

#[test]
fn the_size_of_a_trace_does_not_depend_on_the_number_of_copies() {
    let size = |copies: usize| {
        let function = traced(&[], |_| {
            let site = erased(Gamma::new(2.0, 1.0).iid(copies).ordered().iid(copies));
            let x = site.draw(key()).unwrap();
            vec![site.log_density(site.support().constrain(site.support().unconstrain(x), &site.ty().shape).0)]
        });
        function.unwrap().value_count()
    };
    assert_eq!(size(100), size(10_000));
}

#[test]
fn ordering_components_that_differ_only_restricts_them() {
    let found = run(&[], |_| {
        let site = erased(Exponential::new([1.0, 2.0]).iid(2).ordered());
        assert!(site.draw(key()).is_none());
        assert_eq!((site.event_rank(), site.support().describe()), (1, "positive and ordered".to_owned()));
        vec![observe(&site, [1.0, 3.0, 0.0, 0.5])]
    });
    assert_close(&found.unwrap()[0], &[2f64.ln() - 7.0, 2f64.ln() - 1.0], VALUE_TOLERANCE, "ln 2 - x - 2y");
}

#[test]
fn nothing_with_a_flat_part_can_be_drawn() {
    traced(&[], |_| {
        assert!(site(&Flat::positive().iid(2).ordered()).draw(key()).is_none());
        assert!(site(&Mixture::new([0.5, 0.5], (Normal::new(0.0, 1.0), Flat::new()))).draw(key()).is_none());
        vec![]
    })
    .unwrap();
}

#[test]
fn mixtures_take_any_number_of_components_and_nest() {
    let found = run(&[], |_| {
        let steps: Vec<Uniform> = (0..50).map(|k| Uniform::new(k, k + 2)).collect();
        let many = Mixture::new(vec![0.02; 50], &steps);
        let nested = Mixture::new([0.25, 0.75], (many.clone(), Mixture::new([1.0], [Uniform::new(60.0, 62.0)])));
        vec![observe(&erased(many.iid(2)), [0.5, 7.5]), observe(&erased(nested.iid(2)), [0.5, 61.0])]
    });
    assert_close(&found.unwrap().concat(), &[0.01, 0.02, 0.0025, 0.375].map(f64::ln), VALUE_TOLERANCE, "steps");
}

#[test]
fn a_mixture_of_bernoullis_is_a_bernoulli() {
    let found = run(&[], |_| {
        let mixture = Mixture::new([0.25, 0.75], [Bernoulli::new(1.0), Bernoulli::logit(0.0)]).iid(2);
        let _: crate::Bool = value::<Mixture<crate::Bool>>(site(&mixture).draw(key()).unwrap());
        vec![observe(&erased(mixture), [1.0, 0.0])]
    });
    assert_close(&found.unwrap()[0], &[0.625f64.ln(), 0.375f64.ln()], VALUE_TOLERANCE, "Bernoulli(0.625)");
}
