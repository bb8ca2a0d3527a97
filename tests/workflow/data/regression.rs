//! `examples/regression.rs`, on a table that was generated with known coefficients.

#[path = "../../../examples/regression.rs"]
#[expect(dead_code, reason = "its `main` is not called")]
mod example;

use genjit::data::Table;

const HOUSES: &str = include_str!("../../../examples/houses.csv");

fn summary(text: &str) -> anyhow::Result<genjit::Summary> {
    Ok(example::fit(&Table::parse("houses.csv", text)?)?.summary())
}

#[test]
fn the_coefficients_are_recovered_however_the_file_is_saved() {
    let clean = summary(HOUSES).unwrap();
    for (address, truth) in [
        ("intercept", 80.0),
        ("beta[area]", 2.5),
        ("beta[age]", -0.6),
        ("district[Harbour]", 45.0),
        ("district[Old Town]", 25.0),
        ("sigma", 15.0),
    ] {
        let row = clean.get(address).unwrap();
        assert!((row.mean() - truth).abs() < 3.0 * row.sd() && row.sd() < 0.25 * f64::abs(truth), "{address}\n{clean}");
    }
    assert!(clean.advice().is_empty(), "{clean}");

    let resaved = HOUSES.replace("district,area,age,y", "District,Area,AGE,Y").replace(',', ";").replace('.', ",");
    let resaved = format!("\u{feff}House prices;;;\r\n;;;\r\n{}", resaved.replace('\n', "\r\n"));
    assert_eq!(summary(&resaved).unwrap().to_string(), clean.to_string());
}

#[test]
fn a_word_among_numbers_does_not_make_groups() {
    let error = summary("x,y\n1,2\nabout 2,3\n3,5\n").unwrap_err().to_string();
    assert_eq!(error, r#"houses.csv, line 3, column 1 ("x"): "about 2" is not a number"#);
}

#[test]
fn any_text_can_name_a_column_or_a_group() {
    let summary = summary("sigma,a.b/c,y\n<b>,\"x,1\",1\n=1+1,\"x,1\",2\n<b>,z,4\n=1+1,z,3\n").unwrap();
    for name in ["sigma_effect[<b>]", "sigma_effect[=1+1]", "a_b_c[\"x,1\"]"] {
        assert_eq!(summary.get(name).unwrap().name(), name);
    }
}
