//! CmdStan's JSON.

use genjit::data::Json;
use genjit::ndarray::array;
use genjit::{ErrorKind, Result};

use super::assert_says;

fn json(text: &str) -> Result<Json> {
    Json::parse("d.json", text)
}

#[test]
fn fields_have_the_shapes_that_are_asked_for() {
    let text = r#"{"N": 2.0, "m": [[1, 2, 3], [4, 5, 6]], "g": [2, 1], "k": [true, 9007199254740993], "none": [], "t": {"1": "x"}}"#;
    for text in [text.to_owned(), format!("\u{feff}{}\r\n\r\n", text.replace(' ', "\r\n\t"))] {
        let data = json(&text).unwrap();
        assert_eq!((data.count("N").unwrap(), data.number("N").unwrap()), (2, 2.0));
        assert_eq!(data.matrix("m", 2, 3).unwrap(), array![[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]);
        assert_eq!(data.indices("g", 2, 2).unwrap(), [1, 0]);
        assert_eq!(data.integers("k", 2).unwrap(), [1, 9007199254740993]);
        assert_eq!(data.array("none", &[0, 3]).unwrap().shape(), [0, 3]);
        assert_eq!(data.matrix("left out", 0, 3).unwrap().shape(), [0, 3]);
        assert_says(data.matrix("none", 2, 2), "in `none`, the shape is [0], but it should be [2, 2]");
        assert_says(data.matrix("m", 3, 2), "in `m`, the shape is [2, 3], but it should be [3, 2]");
        assert_says(data.vector("m", 2), "in `m`, the shape is [2, 3], but it should be [2]");
        assert_eq!(data.vector("N", 1).unwrap_err().kind(), ErrorKind::Shape);
        assert_says(data.count("n"), r#"d.json: there is no field "n"; the fields are "N", "#);
    }
}

#[test]
fn numbers_that_are_not_finite_are_read_bare_and_quoted_and_null_is_never_zero() {
    let text = r#"{"a \" NaN \\": Inf, "x": [NaN,Infinity, -Infinity, "NaN", "Infinity", "-Infinity", "Inf", "-Inf"], "y": [1, null]}"#;
    let data = json(text).unwrap();
    assert_eq!(data.number("a \" NaN \\").unwrap(), f64::INFINITY);
    assert_eq!(format!("{:?}", data.vector("x", 8).unwrap()), "[NaN, inf, -inf, NaN, inf, -inf, inf, -inf]");
    assert_says(data.vector("y", 2), "in `y[1]`, null is not a number");
    let y = data.array_with_missing("y", &[2]).unwrap();
    assert!(y[0] == 1.0 && y[1].is_nan());
}

#[test]
fn faults_name_the_file_the_line_and_the_column() {
    for (text, words) in [
        (" \n", "d.json, line 1: the file is empty"),
        ("[1, 2]", "line 1, column 1: the data must be one object"),
        ("Radon data\n{}", "line 1, column 1: this is not JSON: expected value, at \"Radon data\""),
        ("{\"y\": [NaN, NaN,\r\n NaN, NaN,]}", "d.json, line 2, column 11: this is not JSON: trailing comma"),
        ("{\"y\": [[1, 2], [3, 4]]} {}", "trailing characters"),
        ("{\"y\": [[1, 2], [3,", "this is not JSON: EOF"),
        ("{\"y\": [[1, 2], [3, 1e999]]}", "number out of range"),
        (&*format!("{{\"y\": {}", "[".repeat(100_000)), "recursion limit"),
        ("{\"y\": 1,\n \"y\": 2}", "line 2, column 7: the field \"y\" comes twice"),
        (
            "{\"é\": NaN, \"y\": [[NaN, 2], [3]]}",
            "line 1, column 28: in `y[1]`, the shape is [1], but it should be [2]",
        ),
        ("{\"y\": [[1, 2],\r[3, \"4\"]]}", "line 2, column 7: in `y[1,1]`, the text \"4\" is not a number"),
    ] {
        assert_says(json(text).and_then(|data| data.matrix("y", 2, 2)), words);
    }
    let data = json(r#"{"g": [1, 0], "N": -1, "x": 1.5}"#).unwrap();
    assert_says(data.indices("g", 2, 3), "column 11: in `g[1]`, 0 is not an index from 1 to 3");
    assert_says(data.count("N"), "-1 is negative");
    assert_says(data.count("x"), "1.5 is not a whole number");
}
