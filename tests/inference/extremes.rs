//! Small cases that other libraries have got wrong, through optimised machine code.

use genjit::ndarray::{array, Axis};
use genjit::prelude::*;
use genjit::xla::Export;
use genjit::{ad, ErrorKind, Undefined};

use crate::common::{assert_close, assert_error, rng};

const INF: f64 = f64::INFINITY;

/// `f` and its slope at `x`, which is an argument of the compiled code.
fn value_and_slope(x: f64, f: impl FnOnce(Real) -> Real) -> [f64; 2] {
    let mut compiled = ad::compile(|x: Real| ad::value_and_gradient(f, x), &[&[]]).unwrap();
    let results = compiled.call(x).unwrap();
    [0, 1].map(|k| results.scalar(k).unwrap())
}

#[test]
fn a_negative_binomial_goes_smoothly_to_its_poisson_limit() {
    let score = |phi: Real| NegativeBinomial::new(9.0, phi).log_prob(60);
    let mut compiled = ad::compile(score, &[&[]]).unwrap();
    let mut at = |phi: f64| compiled.call(phi).unwrap().scalar(0).unwrap();
    let limit = -65.7946987834984;
    assert_close(at(2e5), -65.7883471063195);
    assert_close(at(1e17), limit);
    // The excess over the limit is ((k − μ)² − k) / 2φ, and the next term is −41,888 / φ².
    for phi in (400..=1700).map(|k| 10f64.powf(f64::from(k) / 100.0)) {
        assert!((at(phi) - limit - 1270.5 / phi).abs() < 5e4 / (phi * phi) + 1e-11, "at {phi}");
    }
    assert!((-3000..3000).all(|k| at(10f64.powf(f64::from(k) / 10.0)) < 0.0));
}

#[test]
fn sums_of_exponentials_at_minus_infinity() {
    let of_array = |a: Real, b: Real| Real::from([a, b]).log_sum_exp();
    for sum in [Real::log_add_exp, of_array] {
        assert_eq!(value_and_slope(-INF, |x| sum(x, x))[0], -INF);
        assert_eq!(value_and_slope(2.0, |x| sum((-INF).into(), x)), [2.0, 1.0]);
        let mut of_both =
            ad::compile(|a: Real, b: Real| ad::value_and_gradient(|b| sum(a, b), b), &[&[], &[]]).unwrap();
        assert_eq!([0, 1].map(|k| of_both.call((-INF, 2.0)).unwrap().scalar(k).unwrap()), [2.0, 1.0]);
    }
    assert_eq!(value_and_slope(2.0, |x| x.log_sub_exp(2.0))[0], -INF);
    assert_eq!(value_and_slope(2.0, |x| x.log_sub_exp(x))[0], -INF);
}

#[test]
fn powers_of_zero() {
    for len in [1, 100] {
        let slopes = |x: Real, p: Real| ad::gradient(|(x, p): (Real, Real)| x.powf(p).sum(), (x, p));
        let mut by_parameter = ad::compile(slopes, &[&[len], &[]]).unwrap();
        let zeros = vec![0.0; len];
        for (p, slope) in [(2.0, 0.0), (1.0, 1.0), (0.0, 0.0), (0.5, INF)] {
            let mut by_constant = ad::compile(|x: Real| ad::gradient(|x: Real| x.powf(p).sum(), x), &[&[len]]).unwrap();
            assert_eq!(by_constant.call(&zeros).unwrap().slice(0).unwrap(), vec![slope; len], "p = {p}");
            assert_eq!(by_parameter.call((&zeros, p)).unwrap().slice(0).unwrap(), vec![slope; len], "p = {p}");
        }
        assert_eq!(by_parameter.call((&zeros, 2.0)).unwrap().scalar(1).unwrap(), 0.0);
    }
}

#[test]
fn host_variables_follow_traced_loops_and_branches() {
    #[traced]
    fn all(x: Real, data: Real, c: Bool) -> [Real; 5] {
        let mut s = 0.0;
        for i in 0..3 {
            s += data[i];
        }
        let mut y = x;
        for _ in 0..3 {
            y *= 2.0;
        }
        let (mut a, mut b) = (0, 1);
        for _ in 0..10 {
            let t = a + b;
            a = b;
            b = t;
        }
        [s, if c { 1.0 } else { 0.0 }, x + y, a as f64, b as f64]
    }
    let mut compiled = ad::compile(all, &[&[], &[3], &[]]).unwrap();
    for (c, chosen) in [(true, 1.0), (false, 0.0)] {
        let results = compiled.call((1.5, &[1.0, 2.0, 4.0][..], c)).unwrap();
        assert_eq!([0, 1, 2, 3, 4].map(|k| results.scalar(k).unwrap()), [7.0, chosen, 13.5, 55.0, 89.0]);
    }
}

#[test]
fn draws_at_tiny_shapes_keep_their_means_and_a_finite_score() {
    const COUNT: usize = 10_000;
    #[gen]
    fn tiny() {
        sample!("p", Dirichlet::new([1e-4, 2e-4, 1e-4]));
        sample!("x", Beta::new(0.005, 0.005));
    }
    let model = tiny().compile().unwrap();
    let traces = model.simulate_many(COUNT, &mut rng()).unwrap();
    assert!(traces.iter().all(|trace| trace.score().is_finite()));
    assert!(traces.iter().all(|trace| (trace.get("p").unwrap().sum() - 1.0).abs() < 1e-15));
    traces[..100].iter().for_each(|trace| assert_close(model.assess(&trace.choices()).unwrap(), trace.score()));
    for (address, mean) in [("p[0]", 0.25), ("p[1]", 0.5), ("p[2]", 0.25), ("x", 0.5)] {
        let found = traces.iter().map(|trace| trace.scalar(address).unwrap()).sum::<f64>() / COUNT as f64;
        assert!((found - mean).abs() < 4.5 * (mean * (1.0 - mean) / COUNT as f64).sqrt(), "{address}: {found}");
    }
}

#[test]
fn a_poisson_draw_at_an_absurd_rate_is_refused() {
    #[gen]
    fn counted(rate: f64) {
        // The factor is not known until the code runs.
        let rate = rate * sample!("unit", Bernoulli::new(1.0));
        sample!("k", Poisson::new(rate));
    }
    for (rate, text) in [(1e307, "1e307"), (INF, "inf"), (f64::NAN, "NaN")] {
        let error = counted(rate).compile().unwrap().simulate(&mut rng()).unwrap_err();
        let kind = if rate.is_finite() { ErrorKind::Limit } else { ErrorKind::Parameter };
        assert_error(error, kind, "k", "Poisson::new(rate)", &["the rate of Poisson", text]);
    }
}

#[test]
fn a_misspelt_observation_is_refused_wherever_it_is_given() {
    #[gen]
    fn heights() -> Real {
        sample!("height", Normal::new(sample!("mu", Normal::new(0.0, 1.0)), 1.0))
    }
    let (model, given, dir) = (heights(), choices! { "hieght": 1.0 }, tempfile::tempdir().unwrap());
    let fit = infer!(model, given = { "height": 1.0 }, chains = 1, draws = 100, seed = 1).unwrap();
    let (compiled, export) = (model.compile().unwrap(), Export::to(dir.path().join("export")));
    let (infer, trace) = (Infer::new(&model).given(&given), compiled.simulate(&mut rng()).unwrap());
    let errors = [
        infer.clone().run().err(),
        infer.clone().sampler(RandomWalk::new(select!["mu"])).run().err(),
        infer.clone().run_to_csv(dir.path().join("csv")).err(),
        model.log_density(&given).err(),
        model.explain(&given).err(),
        model.optimize(&given).run().err(),
        model.laplace(&given).run().err(),
        model.prior_predictive(1).given(&given).run().err(),
        model.posterior_predictive(&fit).fresh(select!["mu"]).given(&given).run().err(),
        model.log_likelihood(&fit, &given).err(),
        model.loo(&fit, &given).err(),
        compiled.generate(&given, &mut rng()).err(),
        compiled.generate_many(&given, 1, &mut rng()).err(),
        compiled.importance(&given, 1, &mut rng()).err(),
        compiled.assess(&given).err(),
        compiled.update(&trace, &given, &mut rng()).err(),
        ParticleFilter::builder(heights(), |_, ()| heights()).start(&given, &mut rng()).err(),
        export.sampler(&infer).err(),
        export.log_density(&model, &given).err(),
        export.generate(&model, &given).err(),
    ];
    for error in errors.map(Option::unwrap) {
        assert_eq!((error.kind(), error.address()), (ErrorKind::Address, Some("hieght")), "{error}");
    }
}

#[test]
fn a_constant_simplex_and_a_matrix_from_json_come_back_from_csv() {
    #[gen]
    fn constants(m: genjit::ndarray::ArrayView2<f64>) {
        sample!("x", Normal::new(0.0, 1.0));
        record!("c", Real::from(2.5));
        record!("p", Real::full(3, 1.0 / 3.0));
        record!("m", Real::from(m));
    }
    let m = genjit::data::Json::parse("data", r#"{"m": [[1,2,3],[4,5,6]]}"#).unwrap().matrix("m", 2, 3).unwrap();
    let (fit, dir) = (infer!(constants(m.view()), draws = 100, seed = 1).unwrap(), tempfile::tempdir().unwrap());
    fit.write_csv(&dir).unwrap();
    let text = std::fs::read_to_string(dir.path().join("chain-1.csv")).unwrap();
    assert!(text.contains(",m.1.1,m.2.1,m.1.2,m.2.2,m.1.3,m.2.3\n"));
    assert_eq!(text.matches(",1,4,2,5,3,6\n").count(), 100);

    let read = Fit::read_csv(&dir).unwrap();
    assert!(read.draws("p").unwrap().iter().all(|share| share.to_bits() == (1f64 / 3.0).to_bits()));
    let last = read.draws("m").unwrap().index_axis_move(Axis(0), 3).index_axis_move(Axis(0), 99);
    assert_eq!(last, array![[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]].into_dyn());

    let summary = read.summary();
    let [c, x] = ["c", "x"].map(|address| summary.get(address).unwrap());
    assert!([c.r_hat(), c.ess_bulk(), c.ess_tail()].iter().all(|it| it.is_nan()));
    assert_eq!((c.mean(), c.why_undefined()), (2.5, &[Undefined::Constant][..]));
    assert_eq!((summary.max_r_hat(), summary.min_ess_bulk()), (x.r_hat(), x.ess_bulk()));
}
