//! Reads data as JSON or as a table, and asks for its fields and columns in every form.

use genjit::data::{DecimalMark, Json, Table};

use crate::{read_fixture, shown};

/// How many of a file's names are asked for.
const MAX_NAMES: usize = 6;

pub fn json_seeds() -> Vec<Vec<u8>> {
    let own = [
        r#"{"N": 2, "y": [1, 2.5e3], "m": [[NaN, "-Inf"], [Infinity, null]], "e": [], "s": "a\"\\ NaN", "o": {"t": true}}"#,
        "\u{feff}{\r\n\"g\": [1, 2],\r\n\"é\": [[[\"NA\"]]]}",
    ];
    own.map(Vec::from).into_iter().chain([read_fixture("trace-format-1.json")]).collect()
}

pub fn run_json(input: &[u8]) {
    let Some(json) = shown(Json::parse("input", String::from_utf8_lossy(input))) else { return };
    for name in json.names().into_iter().take(MAX_NAMES).chain(["absent"]) {
        let stated = shown(json.count(name)).unwrap_or(1);
        shown(json.indices(name, 2, 2));
        shown(json.integers(name, stated));
        shown(json.matrix(name, 2, 2));
        for shape in [&[][..], &[2], &[1, 1, 1], &[0, stated, usize::MAX]] {
            shown(json.array_with_missing(name, shape));
        }
    }
}

pub fn table_seeds() -> Vec<Vec<u8>> {
    let own = [
        "Title\r\n\r\n;Höhe;ok;group\r\n1;1,5;true;\"a;\nb\"\r\n2;1.234;FALSE;Å\r\n3;NA;true;2\r\n",
        "sep=|\nx|y\n12kg|EUR 3\n15kg|EUR 4\nTotal|(7)\n",
        "a\tb\n\u{2212}1e3\t \"5%\"\n",
    ];
    let examples = ["../../examples/houses.csv", "../../examples/tutorial/harvest.csv"].map(read_fixture);
    own.map(Vec::from).into_iter().chain(examples).collect()
}

pub fn run_table(input: &[u8]) {
    let Some(mut table) = shown(Table::parse("input", String::from_utf8_lossy(input))) else { return };
    if input.len().is_multiple_of(4) {
        table = table.with_decimal_mark(DecimalMark::Comma);
    }
    let mut earlier = None;
    for name in table.names().into_iter().take(MAX_NAMES).chain(["absent"]) {
        shown(table.is_numeric(name));
        shown(table.integers(name));
        shown(table.numbers_with_missing(name));
        if let Some(numbers) = shown(table.numbers(name)) {
            assert!(numbers.len() == table.len() && numbers.iter().all(|x| x.is_finite()));
        }
        if let Some(factor) = shown(table.factor(name)) {
            assert!(factor.indices().iter().all(|&index| index < factor.levels()));
            shown(table.factor_with(name, earlier.get_or_insert(factor).axis()));
        }
    }
}
