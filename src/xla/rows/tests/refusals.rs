use super::{reals, Case, Rows, N};
use crate::prelude::*;
use crate::{Error, ErrorKind};

#[track_caller]
fn refusal(model: Model<impl Fn()>, rows: Rows) -> Error {
    Case::new(&model, &choices! { "y": reals(N, 2) }, &rows).err().expect("it is refused")
}

/// The error names the site, and the line that is so many `above` the call.
#[track_caller]
fn assert_refused(model: Model<impl Fn()>, address: &str, above: u32, words: &str) {
    let (error, call) = (refusal(model, Rows::shards(4).site("y").input("x", x())), std::panic::Location::caller());
    let place = error.location().map(|it| (it.file(), it.line()));
    assert_eq!((error.kind(), error.address()), (ErrorKind::Unsupported, Some(address)), "{error}");
    assert!(place == Some((call.file(), call.line() - above)) && error.to_string().contains(words), "{error}");
}

fn x() -> Vec<f64> {
    reals(N, 1)
}

#[gen]
fn through(link: fn(Real) -> Real) {
    let slope = sample!("slope", Normal::new(0.0, 1.0));
    sample!("y", Normal::new(link((slope * &x()).tanh()), 1.0));
}

#[test]
fn rows_that_depend_on_one_another_are_refused() {
    assert_refused(through(|eta| eta - eta.mean()), "y", 0, "`x` cannot be split across devices: a sum over them");
    assert_refused(through(|eta| eta.sum().exp().broadcast_to(N)), "y", 0, "a sum over them");
    assert_refused(through(|eta| eta / eta.max_element()), "y", 0, "combines or reorders");
    assert_refused(through(|eta| Real::concat([eta.slice(1..), eta.slice(..1)])), "y", 0, "combines or reorders");
    assert_refused(through(|eta| eta.cumsum_axis(0)), "y", 0, "from one row to the next");
}

#[test]
fn a_recurrence_over_rows_is_refused() {
    #[gen]
    fn volatility() {
        let (memory, x) = (sample!("memory", Uniform::new(0.0, 1.0)), x());
        let mut variance = 1.0;
        for i in 0..N {
            let y = sample!("y", Normal::new(x[i], variance.sqrt()));
            variance = 0.1 + y * y + memory * variance;
        }
    }
    assert_refused(volatility(), "y", 5, "carries a value from one row to the next");
}

#[test]
fn data_that_would_stay_whole_is_refused() {
    #[gen]
    fn differences() {
        let (slope, x) = (sample!("slope", Normal::new(0.0, 1.0)), Real::from(x()));
        factor!("smooth", -(slope * (x.slice(1..) - x.slice(..N - 1))).cos());
        sample!("y", Normal::new(slope * x, 1.0));
    }
    assert_refused(differences(), "y", 3, "every device would need all of them");
}

#[test]
fn a_record_of_the_rows_is_refused() {
    #[gen]
    fn recorded() {
        let slope = sample!("slope", Normal::new(0.0, 1.0));
        record!("double", 2.0 * slope);
        sample!("y", Normal::new(record!("mean", slope * &x()), 1.0));
    }
    assert_refused(recorded(), "mean", 2, "depends on rows that are split");
}

#[test]
fn what_is_named_must_be_there() {
    let cases = [
        (Rows::shards(0).site("y"), "from 1 to 65536 replicas, not 0"),
        (Rows::shards(N + 1).site("y"), "`y`: its shape is [25], which has too few rows for 26 shards"),
        (Rows::shards(2), "name an observed site"),
        (Rows::shards(2).site("slope"), "`slope`: only an observed site"),
        (Rows::shards(2).site("yy"), "`yy`"),
        (Rows::shards(2).site("y").input("z", [1.0, 2.0]), "`z` has shape [2], but the sites have [25] rows"),
        (Rows::shards(2).site("y").input("z", reals(N, 9)), "no array with the shape and the elements of `z`"),
    ];
    for (rows, words) in cases {
        let error = refusal(through(|eta| eta), rows).to_string();
        assert!(error.contains(words), "{error}");
    }
}

#[test]
fn a_fault_in_the_data_names_its_row() {
    #[gen]
    fn waits() {
        sample!("y", Exponential::new(sample!("rate", Gamma::new(2.0, 1.0))).iid(N));
    }
    let mut y = vec![1.0; N];
    y[20] = -1.0;
    let error = Case::new(&waits(), &choices! { "y": y }, &Rows::shards(4).site("y")).err().unwrap();
    assert_eq!((error.kind(), error.address()), (ErrorKind::Data, Some("y[20]")));
}
