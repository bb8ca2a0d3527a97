//! CSV tables, whose named columns are read as numbers or as labels.

mod factor;
mod grid;
mod numbers;

use std::fmt;
use std::path::Path;
use std::sync::OnceLock;

use rustc_hash::FxHashMap;
use unicode_normalization::UnicodeNormalization;

pub use factor::Factor;
use grid::Grid;
pub use numbers::DecimalMark;
use numbers::{resembles_number, share_a_unit, truth, Notation};

use super::indices::whole;
use super::source::Source;
use super::{listed, shown, NamedAxis};
#[cfg(doc)]
use crate::ErrorKind;
use crate::{Error, Result};

/// What R, pandas, databases and spreadsheets write in a cell that has no value.
const MISSING_MARKS: [&str; 10] = ["NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "."];

/// A CSV file with a header, whose columns are taken by name.
///
/// A name is matched exactly if it can be, and otherwise without regard to letter case or spacing. Every fault in the text is
/// an [`ErrorKind::Data`] that names the file, the line and the column.
#[derive(Clone)]
pub struct Table {
    grid: Grid,
    names: Vec<String>,
    /// The columns that have each [`folded`] name.
    columns: FxHashMap<String, Vec<usize>>,
    missing_marks: Vec<String>,
    stated_mark: Option<DecimalMark>,
    /// What the numbers of all columns show, for a column whose own show nothing.
    notation: OnceLock<Notation>,
}

impl Table {
    /// Reads a UTF-8 file whose cells are separated by commas, semicolons, tabs or `|`.
    ///
    /// Empty rows, titles above the header, and a first column with no name are passed over.
    ///
    /// # Errors
    /// [`ErrorKind::Io`] if the file cannot be read as text. [`ErrorKind::Data`] if it has no rows, a row of the wrong length,
    /// a quote that is not closed, or a last row of totals.
    pub fn read(path: impl AsRef<Path>) -> Result<Table> {
        Table::new(Source::read(path.as_ref())?)
    }

    /// As [`read`](Self::read), for text in memory, which errors call `name`.
    ///
    /// # Errors
    /// As for `read`.
    pub fn parse(name: impl Into<String>, text: impl Into<String>) -> Result<Table> {
        Table::new(Source::new(name.into(), text.into())?)
    }

    fn new(source: Source) -> Result<Table> {
        let (grid, mut columns) = (Grid::new(source)?, FxHashMap::<_, Vec<_>>::default());
        grid.header.filled().for_each(|(column, name)| columns.entry(folded(name)).or_default().push(column));
        Ok(Table {
            names: grid.header.filled().map(|(_, name)| name.to_owned()).collect(),
            grid,
            columns,
            missing_marks: MISSING_MARKS.map(String::from).into(),
            stated_mark: None,
            notation: OnceLock::new(),
        })
    }

    /// Sets what marks a missing cell, in place of `NA`, `NaN`, `NULL` and the like. An empty cell is always missing.
    #[must_use]
    pub fn with_missing_marks(self, marks: &[&str]) -> Table {
        Table { missing_marks: marks.iter().map(|&mark| mark.to_owned()).collect(), ..self }
    }

    /// States the decimal mark, for a file whose numbers all leave it in doubt, as `1,234` does.
    #[must_use]
    pub fn with_decimal_mark(self, mark: DecimalMark) -> Table {
        Table { stated_mark: Some(mark), ..self }
    }

    /// The number of rows, which is at least 1.
    #[expect(clippy::len_without_is_empty, reason = "a table is never empty")]
    pub fn len(&self) -> usize {
        self.grid.rows.len()
    }

    /// The names of the columns, as the header has them.
    pub fn names(&self) -> Vec<&str> {
        self.names.iter().map(String::as_str).collect()
    }

    /// The header's spelling of a name.
    ///
    /// # Errors
    /// Here and below, if no column has the name, or several have.
    pub fn name(&self, name: &str) -> Result<&str> {
        Ok(self.column(name)?.name())
    }

    /// Whether a column is meant as numbers: half or more of the cells that have a value look like one.
    ///
    /// So a word among numbers, or a unit after each, leads to the error of [`numbers`](Self::numbers) and not to a factor.
    ///
    /// # Errors
    /// As for [`name`](Self::name).
    pub fn is_numeric(&self, name: &str) -> Result<bool> {
        let column = self.column(name)?;
        let numbers = column.cells().flatten().filter(|cell| resembles_number(cell)).count();
        let are_most = 2 * numbers >= column.cells().flatten().count();
        Ok(are_most || share_a_unit(column.cells().flatten()) || matches!(column.notation(), Notation::Truth))
    }

    /// A column of finite numbers. A column of `true` and `false` gives 1 and 0.
    ///
    /// # Errors
    /// If a cell is missing, or holds anything else.
    pub fn numbers(&self, name: &str) -> Result<Vec<f64>> {
        self.column(name)?.convert(|cell, x| match x.is_finite() {
            true => Ok(x),
            false => Err(format!("{} is not finite", shown(cell))),
        })
    }

    /// A column of numbers that need not be finite, with NaN where a cell is missing, as [`Missing`](crate::Missing) takes it.
    ///
    /// # Errors
    /// If a cell holds anything else.
    pub fn numbers_with_missing(&self, name: &str) -> Result<Vec<f64>> {
        let column = self.column(name)?;
        let notation = column.notation();
        let numbers = column.cells().map(|cell| cell.map_or(Ok(f64::NAN), |cell| notation.parse(cell)));
        numbers.enumerate().map(|(row, x)| x.map_err(|why| column.error(row, why))).collect()
    }

    /// A column of whole numbers, which may be written as `12.0`.
    ///
    /// # Errors
    /// If a cell is missing, or holds anything else.
    pub fn integers(&self, name: &str) -> Result<Vec<i64>> {
        self.column(name)?.convert(|cell, x| {
            let exact = cell.parse().ok().or_else(|| whole(x));
            exact.ok_or_else(|| format!("{} is not a whole number, or is too large", shown(cell)))
        })
    }

    /// A column of labels. They are numbered in order, whatever that of the rows: numbers by value, then words.
    ///
    /// # Errors
    /// If a cell is missing, or two labels differ only in letter case, spacing, a final full stop or how a number is written.
    pub fn factor(&self, name: &str) -> Result<Factor> {
        let column = self.column(name)?;
        column.factor(&column.axis()?)
    }

    /// A column of labels, numbered as on `axis`: new rows for a fitted model, or labels in an order of your own.
    ///
    /// # Errors
    /// If a cell is not exactly one of the labels.
    pub fn factor_with(&self, name: &str, axis: &NamedAxis) -> Result<Factor> {
        self.column(name)?.factor(axis)
    }

    fn column(&self, name: &str) -> Result<Column<'_>> {
        let Grid { source, header, .. } = &self.grid;
        let alike = self.columns.get(&folded(name)).map_or(&[][..], Vec::as_slice);
        let exact: Vec<usize> = alike.iter().copied().filter(|&column| header.cell(column) == name).collect();
        match *(if exact.is_empty() { alike } else { &exact[..] }) {
            [index] => Ok(Column { table: self, index }),
            [first, second, ..] => {
                Err(self.grid.error(header, second, format!("column {} is also named {}", first + 1, shown(name))))
            }
            [] => {
                let mut why =
                    format!("there is no column {}; the header has {}", shown(name), listed(name, &self.names));
                let has_name = |row: &&grid::Row| row.filled().any(|(_, cell)| folded(cell) == folded(name));
                if let Some(row) = self.grid.rows.iter().take(10).find(has_name) {
                    why +=
                        &format!("; if the header is on line {}, remove the lines above it", source.line(row.offset));
                }
                Err(source.error_on(header.offset, why))
            }
        }
    }
}

impl fmt::Debug for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Table");
        fields.field("file", &self.grid.source.name).field("names", &self.names).field("len", &self.len()).finish()
    }
}

struct Column<'a> {
    table: &'a Table,
    index: usize,
}

impl<'a> Column<'a> {
    fn name(&self) -> &'a str {
        self.table.grid.header.cell(self.index)
    }

    fn text(&self, row: usize) -> &'a str {
        self.table.grid.rows[row].cell(self.index)
    }

    /// `None` where missing.
    fn cells(&self) -> impl Iterator<Item = Option<&'a str>> + '_ {
        let has_value = |cell: &&str| !cell.is_empty() && self.table.missing_marks.iter().all(|mark| mark != cell);
        (0..self.table.len()).map(move |row| Some(self.text(row)).filter(has_value))
    }

    fn notation(&self) -> Notation {
        if self.cells().flatten().all(|cell| truth(cell).is_some()) {
            return Notation::Truth;
        }
        let Table { grid, stated_mark, notation, .. } = self.table;
        let all = grid.rows.iter().flat_map(|row| row.filled().map(|(_, cell)| cell));
        match stated_mark.or_else(|| self.cells().flatten().find_map(DecimalMark::shown_by)) {
            Some(mark) => Notation::Known(mark),
            None => *notation.get_or_init(|| Notation::of_file(grid.separator, all)),
        }
    }

    /// Applies `convert` to each cell and its number.
    fn convert<T>(&self, convert: impl Fn(&str, f64) -> Result<T, String>) -> Result<Vec<T>> {
        let notation = self.notation();
        let one = |(row, cell): (usize, Option<&str>)| {
            let cell = cell.ok_or_else(|| self.missing(row, "number", "fill it in, or use `numbers_with_missing`"))?;
            notation.parse(cell).and_then(|x| convert(cell, x)).map_err(|why| self.error(row, why))
        };
        self.cells().enumerate().map(one).collect()
    }

    fn line(&self, row: usize) -> usize {
        self.table.grid.source.line(self.table.grid.rows[row].offset)
    }

    fn error(&self, row: usize, why: String) -> Error {
        self.table.grid.error(&self.table.grid.rows[row], self.index, why)
    }

    fn missing(&self, row: usize, what: &str, cure: &str) -> Error {
        self.error(row, format!("the {what} is missing ({}); {cure}", shown(self.text(row))))
    }
}

/// A name or label without what people vary when they type it again: case, width, spacing, punctuation's style.
fn folded(text: &str) -> String {
    let plain = |c| match c {
        '_' => ' ',
        '\u{2018}' | '\u{2019}' => '\'',
        '\u{2013}' | '\u{2014}' => '-',
        c => c,
    };
    let lower: String = text.nfkc().flat_map(char::to_lowercase).map(plain).collect();
    lower.trim_end_matches('.').split_whitespace().collect::<Vec<_>>().join(" ")
}
