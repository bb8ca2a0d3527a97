//! CSV tables, clean and as people save them.

use genjit::data::{from_one_based, DecimalMark, NamedAxis, Table};
use genjit::{ErrorKind, Result};

use super::assert_says;

const CLEAN: &str = "county,floor,y\nRamsey,1,1.5\nAnoka,0,-2.25\nRamsey,0,1200\n";

fn table(text: &str) -> Result<Table> {
    Table::parse("t.csv", text)
}

/// The labels and indices of `county`, then `floor` and `y`.
type Contents = (Vec<String>, Vec<usize>, Vec<i64>, Vec<f64>);

fn contents(text: &str) -> Result<Contents> {
    let table = table(text)?;
    let (y, county) = (table.numbers("y")?, table.factor("county")?);
    Ok((county.axis().labels().to_vec(), county.indices().to_vec(), table.integers("floor")?, y))
}

#[test]
fn files_as_people_save_them_give_the_clean_result() {
    let expected = (vec!["Anoka".into(), "Ramsey".into()], vec![1, 0, 1], vec![1, 0, 0], vec![1.5, -2.25, 1200.0]);
    let european = CLEAN.replace(',', ";").replace('.', ",");
    for text in [
        CLEAN.to_owned(),
        CLEAN.trim_end().to_owned(),
        format!("\u{feff}{CLEAN}"),
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace('\n', "\n\n  \n,,\n"),
        CLEAN.replace('\n', ",\n"),
        CLEAN.replace('\n', ",\n").replacen(",\n", "\n", 1),
        CLEAN.replace(',', ";"),
        CLEAN.replace(',', "\t"),
        CLEAN.replace(',', "|"),
        CLEAN.replace(',', " , "),
        CLEAN.replace(',', ",,"),
        format!("sep=:\n{}", CLEAN.replace(',', ":")),
        format!("Radon, in 1990\n\n{european}"),
        european,
        format!("Radon report,,\n,,\n# Exported on Monday\n{CLEAN}"),
        format!("Radon; all counties\n{CLEAN}"),
        CLEAN.replace("county,floor,y", " County ,FLOOR,Y"),
        CLEAN.replace("-2.25", "\u{2212}225e-2").replace(",1,", ",1.0,"),
        CLEAN.replace(",1,", ",TRUE,").replace(",0,", ",false,"),
        "\"y\", \"floor\", \"county\"\n\"1,5\", 1, \"Ramsey\"\n\"-2,25\",0,Anoka\n1200,0,Ramsey".to_owned(),
        ",county,floor,y,note\n0,Ramsey,1,1.5,\"two\r\n\"\"lines\"\"\"\n1,Anoka,0,-2.25,6\" deep\n2,Ramsey,0,1200,"
            .to_owned(),
    ] {
        assert_eq!(contents(&text).expect(&text), expected, "{text:?}");
    }
}

#[test]
fn faults_name_the_file_the_line_and_the_column() {
    let with_note = |note: &str| format!("county,floor,y,note\nRamsey,1,1.5,{note}\nAnoka,0,2,{note}\nAnoka,0,3,\n");
    for (text, words) in [
        (String::new(), "t.csv, line 1: the file is empty"),
        (",,\n,,".to_owned(), "only empty cells"),
        ("county,floor,y\n".to_owned(), "line 1: there are no rows below the header"),
        (CLEAN.replace(",y", ",yy"), r#"line 1: there is no column "y"; the header has "#),
        (CLEAN.replace("floor", "y"), r#"line 1, column 3 ("y"): column 2 is also named "y""#),
        (CLEAN.replace(",-2.25", ""), r#"t.csv, line 3, column 3 ("y"): this row has 2 cells"#),
        (CLEAN.replace("1200", "1,200"), "line 4, column 4: this row has 4 cells, but the header on line 1 has 3"),
        (CLEAN.replace("-2.25", "low"), r#"t.csv, line 3, column 3 ("y"): "low" is not a number"#),
        (CLEAN.replace("-2.25", "low").replace('\n', "\r\n\r\n"), "line 5, column 3"),
        (CLEAN.replace("-2.25", "low").replace('\n', "\r"), "line 3, column 3"),
        (CLEAN.replace("-2.25", ""), r#"line 3, column 3 ("y"): the number is missing"#),
        (CLEAN.replace("-2.25", "inf"), "is not finite"),
        (CLEAN.replace("-2.25", "1e999"), "is too large"),
        (CLEAN.replace("-2.25", "(2.25)"), "is not a plain number"),
        (CLEAN.replace("1200", "\"1,200\""), "thousands separators"),
        (CLEAN.replace(",1,", ",0.5,"), r#"line 2, column 2 ("floor"): "0.5" is not a whole number"#),
        (CLEAN.replace("Anoka", "NA"), r#"line 3, column 1 ("county"): the label is missing ("NA")"#),
        (
            CLEAN.replace("Anoka", "ramsey."),
            r#"line 3, column 1 ("county"): "ramsey." is another spelling of "Ramsey" on line 2"#,
        ),
        (
            format!("{CLEAN}Total,1,1199.25\nCount,3,3\n"),
            r#"line 5, column 1 ("county"): "Total" marks a row of totals"#,
        ),
        (format!("Radon, in 1990\n{CLEAN}"), "if line 1 is a title, remove it"),
        (format!("Radon, Minnesota, 1990\n{CLEAN}"), "if the header is on line 2, remove the lines above it"),
        (with_note("\"deep"), "line 2, column 4: the quote that opens this cell is not closed"),
        (with_note("").replace("2,\n", "2,\"deep\n"), "line 3, column 4: the quote that opens this cell is not closed"),
        (CLEAN.chars().flat_map(|c| [c, '\0']).collect(), "save the file as UTF-8"),
    ] {
        assert_says(contents(&text), words);
        assert_eq!(contents(&text).unwrap_err().kind(), ErrorKind::Data);
    }
}

#[test]
fn a_file_that_is_absent_or_not_utf8_is_an_error() {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("latin.csv");
    assert_says(Table::read(&path), "latin.csv");
    std::fs::write(&path, b"county,y\nSk\xe5ne,1\n").unwrap();
    assert_says(Table::read(&path), "save the file as UTF-8");
}

#[test]
fn a_mark_that_could_be_either_is_not_guessed() {
    for (text, mark) in [("a;y\nx;1,234\nx;56\n", DecimalMark::Comma), ("a;y\nx;1.234\nx;56\n", DecimalMark::Point)] {
        assert_says(table(text).unwrap().numbers("y"), "may have decimals or a thousands separator");
        assert_eq!(table(text).unwrap().with_decimal_mark(mark).numbers("y").unwrap(), [1.234, 56.0]);
    }
    assert_eq!(table("a;y\n0,5;1,234\n").unwrap().numbers("y").unwrap(), [1.234]);
    assert_eq!(table("a,y\nx,1.234\n").unwrap().numbers("y").unwrap(), [1.234]);
    for text in ["day;x;y\n31.01;0,5;1.234\n", "items\ty\n1,2\t1,234\n", "x\ty\n0,5\t1.234\n"] {
        assert_says(table(text).unwrap().numbers("y"), "may have decimals or a thousands separator");
    }
    assert_says(table("a;y\n0,5;1.234\n").unwrap().numbers("y"), "thousands separators");
}

#[test]
fn one_column_is_a_table() {
    for text in ["y\n1\n\n2.5\n", ",y\n0,1\n1,2.5\n", ",y\nA,1\nB,2.5\n"] {
        assert_eq!(table(text).unwrap().numbers("y").unwrap(), [1.0, 2.5]);
    }
    assert_says(table("y\n1\n2,5\n3,5\n"), "line 3, column 2: this row has 2 cells");
}

#[test]
fn missing_cells_are_nan_and_the_marks_can_be_changed() {
    let table = table("land,y\nNA,1\nSE,\nSE,NA\nNO,-99\n").unwrap();
    assert_eq!(format!("{:?}", table.numbers_with_missing("y").unwrap()), "[1.0, NaN, NaN, -99.0]");
    let table = table.with_missing_marks(&["-99"]);
    assert_eq!(table.factor("land").unwrap().axis().labels(), ["NA", "NO", "SE"]);
    assert_says(table.numbers_with_missing("y"), r#"line 4, column 2 ("y"): "NA" is not a number"#);
}

#[test]
fn labels_are_sorted_and_keep_their_numbers_on_new_rows() {
    let text = "g\nb\n10\nA\n9\ne\u{301}\n\u{e9}\n9007199254740993\n9007199254740992\n";
    let factor = table(text).unwrap().factor("g").unwrap();
    assert_eq!(factor.axis().labels(), ["9", "10", "9007199254740992", "9007199254740993", "A", "b", "\u{e9}"]);
    assert_eq!((factor.indices(), factor.levels()), (&[5, 1, 4, 0, 6, 6, 3, 2][..], 7));
    assert_eq!(table("g\nb\n9\n").unwrap().factor_with("g", factor.axis()).unwrap().indices(), [5, 0]);
    assert_says(
        table("g\nb\nc\n").unwrap().factor_with("g", factor.axis()),
        r#"line 3, column 1 ("g"): "c" is not a label"#,
    );

    let alleles = table("g\nA\na\n").unwrap();
    assert_says(alleles.factor("g"), "another spelling");
    assert_eq!(alleles.factor_with("g", &NamedAxis::new("allele", ["a", "A"]).unwrap()).unwrap().indices(), [1, 0]);
}

#[test]
fn spoilt_numbers_are_not_taken_for_text() {
    let is_numeric =
        |cells: &str| table(&format!("x;y\n{};1", cells.replace('/', ";1\n"))).unwrap().is_numeric("x").unwrap();
    for cells in [
        "1/2/about 3",
        "1e-3/2E5",
        "1,5/2",
        "$3/$4",
        "5%/6%",
        "12kg/15kg",
        "3 months/12 months",
        "USD 1/USD 2",
        "1.5 kg/2 kg",
        "(1)/2-",
        "1 234/5",
        "NA/NA/1",
        "True/False",
    ] {
        assert!(is_numeric(cells), "{cells}");
    }
    for cells in
        ["a/b/7", "1st/2nd", "4th/5th", "10-20/20-30", "g1/g2", "2024-01-31/2024-02-01", "12 High Street/3 Low Road"]
    {
        assert!(!is_numeric(cells), "{cells}");
    }
}

#[test]
fn indices_from_one_are_lowered_and_never_clamped() {
    assert_eq!(from_one_based(&[1, 3, 2], 3).unwrap(), [0, 2, 1]);
    assert_says(
        from_one_based(&[1, 0], 3),
        "at entry 1, 0 is not an index from 1 to 3; the data may already count from 0",
    );
    assert_says(from_one_based(&[4], 3), "4 is not an index from 1 to 3");
    assert_eq!(from_one_based(&[i64::MIN], 3).unwrap_err().kind(), ErrorKind::Index);
}
