use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use super::write_chain;
use crate::model::Variable;
use crate::posterior::testing::{fit_of, variable};
use crate::posterior::{Fit, STATISTICS};

fn text(fit: &Fit) -> String {
    let mut bytes = Vec::new();
    write_chain(fit, 0, &mut bytes).unwrap();
    String::from_utf8(bytes).unwrap()
}

/// The header and the draws, without the sampler's columns.
fn read_back(fit: &Fit) -> Vec<Vec<String>> {
    let text = text(fit);
    let reader = csv::ReaderBuilder::new().has_headers(false).comment(Some(b'#')).from_reader(text.as_bytes());
    let fields = |record: csv::StringRecord| record.iter().skip(STATISTICS.len()).map(String::from).collect();
    reader.into_records().map(|record| fields(record.unwrap())).collect()
}

#[test]
fn the_format_is_stable() {
    let x = Variable { present: Some(vec![true, false]), ..variable("x", &[2]) };
    let variables = vec![variable("prior/mu", &[]), variable("m", &[2, 3]), variable("empty", &[0]), x];
    let values = [
        [1.0 / 3.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, -0.0, 0.0],
        [1e-300, f64::INFINITY, f64::NEG_INFINITY, f64::NAN, 1e16, -2.5e-5, 5e-324, f64::MAX, 0.0],
    ];
    let fit = fit_of(variables, 2, 2, |_, draw, position| values[draw][position]);
    let this_version = concat!("genjit_version = ", env!("CARGO_PKG_VERSION"));
    assert_eq!(text(&fit).replace(this_version, "genjit_version = 0.1.0"), include_str!("../fixtures/format-1.csv"));
}

#[test]
fn columns_are_one_based_and_column_major() {
    let matrix = read_back(&fit_of(vec![variable("m", &[2, 3])], 1, 1, |_, _, at| at as f64 + 1.0));
    assert_eq!(matrix[0].join(","), "m.1.1,m.2.1,m.1.2,m.2.2,m.1.3,m.2.3");
    assert_eq!(matrix[1].join(","), "1,4,2,5,3,6");
    let cube = read_back(&fit_of(vec![variable("c", &[2, 3, 4])], 1, 1, |_, _, at| at as f64));
    assert_eq!((&*cube[0][9], &*cube[1][9]), ("c.2.2.2", "17"));
}

#[test]
fn values_read_back_bit_for_bit_and_stay_short() {
    let mut rng = StdRng::seed_from_u64(1);
    let random = (0..4000).map(|_| f64::from_bits(rng.next_u64())).filter(|x| !x.is_nan());
    let values: Vec<f64> = random.chain((-30..30).map(|power| 10f64.powi(power) / 3.0)).collect();
    let records = read_back(&fit_of(vec![variable("x", &[values.len()])], 1, 1, |_, _, at| values[at]));
    assert_eq!(records[1].len(), values.len());
    for (field, value) in records[1].iter().zip(&values) {
        assert!(field.parse::<f64>().unwrap().to_bits() == value.to_bits() && field.len() <= 24, "{field}");
    }
}

#[test]
fn users_text_stays_text() {
    let names = ["a,b", "say \"x\"", "#n", "=1+1", "-x", " +x", "@x", "'x", "a-b"];
    let mut fit = fit_of(names.map(|name| variable(name, &[])).to_vec(), 1, 1, |_, _, _| 0.0);
    fit.run.model = "a::f\n,=1".to_owned();
    assert_eq!(read_back(&fit)[0], ["a%2Cb", "say %22x%22", "%23n", "'=1+1", "'-x", "' +x", "'@x", "''x", "a-b"]);
    assert!(text(&fit).contains("# model = a::f___1\n"), "{}", text(&fit));
}

#[test]
fn running_out_of_room_anywhere_is_an_error() {
    let fit = fit_of(vec![variable("x", &[])], 1, 2, |_, _, _| 0.0);
    for room in 0..text(&fit).len() {
        assert!(write_chain(&fit, 0, &mut vec![0; room][..]).is_err(), "{room}");
    }
}
