//! Finds the separator, the header and the rows of a table.

use std::cmp::Reverse;

use csv::StringRecord;

use super::numbers::resembles_number;
use crate::data::shown;
use crate::data::source::Source;
use crate::{Error, ErrorKind, Result};

/// In order of preference. Commas come last, since they also turn up in the numbers and names of files that use another.
const SEPARATORS: [u8; 4] = *b"\t;|,";
/// How many rows the choice of a separator looks at.
const SAMPLED_ROWS: usize = 100;
/// How many rows may stand above the header.
const MAX_TITLE_ROWS: usize = 30;
/// What a spreadsheet's last rows are called when they sum up the others.
const TOTALS: [&str; 7] = ["total", "totals", "subtotal", "grand total", "sum", "average", "mean"];
/// How many of the last rows may be such.
const MAX_TOTAL_ROWS: usize = 5;

/// The cells of a table. Every row reaches the last named column, and holds nothing under no name but a row name.
#[derive(Clone)]
pub(super) struct Grid {
    pub source: Source,
    pub separator: u8,
    pub header: Row,
    pub rows: Vec<Row>,
}

#[derive(Clone)]
pub(super) struct Row {
    record: StringRecord,
    /// Where it starts in the text.
    pub offset: usize,
}

impl Row {
    pub(super) fn cell(&self, column: usize) -> &str {
        let raw = self.record.get(column).unwrap_or_default();
        // After a separator and a space, the reader has not taken the quotes off.
        let inner = raw.trim().strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
        inner.filter(|_| raw.starts_with(' ')).unwrap_or(raw).trim()
    }

    /// The columns that hold something, with their cells.
    pub(super) fn filled(&self) -> impl Iterator<Item = (usize, &str)> {
        (0..self.width()).map(|column| (column, self.cell(column))).filter(|(_, cell)| !cell.is_empty())
    }

    fn width(&self) -> usize {
        self.record.len()
    }
}

impl Grid {
    pub(super) fn new(source: Source) -> Result<Grid> {
        let (start, separator) = match source.text.as_bytes() {
            [b's', b'e', b'p', b'=', separator, b'\r' | b'\n', ..] => (5, *separator),
            _ => (0, likeliest_separator(&source.text)),
        };
        let all: csv::Result<Vec<Row>> = rows(&source.text, start, separator).collect();
        let mut rows = all.map_err(|error| Error::new(ErrorKind::Data, format!("{}: {error}", source.name)))?;
        rows.iter().try_for_each(|row| check_quotes(&source, row))?;
        let above = header_of(&rows).unwrap_or(0);
        let header = rows.drain(..rows.len().min(above + 1)).next_back();
        let header = header.ok_or_else(|| source.error_on(0, "the file has only empty cells"))?;
        let grid = Grid { source, separator, header, rows };
        grid.check_rows()?;
        grid.check_last_rows().map(|()| grid)
    }

    /// An error at a cell, whose column is counted from 1.
    pub(super) fn error(&self, row: &Row, column: usize, why: impl std::fmt::Display) -> Error {
        match self.header.cell(column) {
            "" => self.source.error_at(row.offset, column + 1, why),
            name => self.source.error_at(row.offset, format_args!("{} ({})", column + 1, shown(name)), why),
        }
    }

    fn check_rows(&self) -> Result<()> {
        let Some(first) = self.rows.first() else {
            return Err(self.source.error_on(self.header.offset, "there are no rows below the header"));
        };
        let (header, line) = (&self.header, self.source.line(self.header.offset));
        let named = header.filled().last().map_or(0, |(column, _)| column + 1);
        // Some programs end every row with a separator, or only the header.
        let all_agree = first.width() >= named && self.rows.iter().all(|row| row.width() == first.width());
        let width = if all_agree { first.width() } else { header.width() };
        for row in &self.rows {
            let unnamed = row.filled().find(|&(column, _)| column > 0 && header.cell(column).is_empty());
            let (column, mut why) = match unnamed {
                Some((column, cell)) if row.width() == header.width() => {
                    (column, format!("{} has no name above it in the header on line {line}", shown(cell)))
                }
                None if row.width() == width => continue,
                _ => {
                    let (found, expected) = (row.width(), header.width());
                    let cells = if found == 1 { "cell" } else { "cells" };
                    let why = format!("this row has {found} {cells}, but the header on line {line} has {expected}");
                    (found.min(expected), why)
                }
            };
            if row.width() > header.width() {
                why += &format!("; a cell that holds {:?} needs quotes", char::from(self.separator));
            }
            if row.offset == first.offset {
                why += &format!("; if line {line} is a title, remove it");
            }
            return Err(self.error(row, column, why));
        }
        Ok(())
    }

    /// A label that comes more than once is taken for data, whatever it says.
    fn check_last_rows(&self) -> Result<()> {
        for row in &self.rows[self.rows.len().saturating_sub(MAX_TOTAL_ROWS).max(1)..] {
            let Some((column, cell)) = row.filled().next() else { continue };
            let is_total = TOTALS.contains(&&*cell.trim_end_matches(':').to_lowercase());
            if is_total && self.rows.iter().filter(|other| other.cell(column) == cell).count() == 1 {
                let why = format!("{} marks a row of totals, not of data; remove the row, or rename it", shown(cell));
                return Err(self.error(row, column, why));
            }
        }
        Ok(())
    }
}

/// The rows that hold something, from a byte on.
fn rows(text: &str, start: usize, separator: u8) -> impl Iterator<Item = csv::Result<Row>> + '_ {
    let mut builder = csv::ReaderBuilder::new();
    let reader = builder.has_headers(false).flexible(true).delimiter(separator).from_reader(&text.as_bytes()[start..]);
    let located = move |record: StringRecord| {
        // The reader's position is before any line ends that it passed over.
        let before = start + record.position().map_or(0, |position| position.byte() as usize);
        let passed = text.as_bytes()[before..].iter().take_while(|byte| b"\r\n".contains(byte)).count();
        Row { record, offset: before + passed }
    };
    let rows = reader.into_records().map(move |record| record.map(located));
    rows.filter(|row| !row.as_ref().is_ok_and(|row| row.filled().next().is_none()))
}

/// The first row with two cells or more, below titles of one cell. `None` for a table of one column.
fn header_of(rows: &[Row]) -> Option<usize> {
    let is_wide = |row: &Row| row.filled().nth(1).is_some();
    let first = rows.iter().take(MAX_TITLE_ROWS + 1).position(is_wide)?;
    let is_name = |(_, cell): (usize, &str)| !resembles_number(cell);
    match rows[0].filled().next() {
        // A lone name in the second column, beside row names, is no title.
        Some((1, _)) if first == 1 && rows[1].width() == 2 && !rows[1].filled().all(is_name) => Some(0),
        _ => (first == 0 || rows[first].filled().any(is_name)).then_some(first),
    }
}

/// The separator under which the most rows are as wide as the header, and then that which gives the most columns.
fn likeliest_separator(text: &str) -> u8 {
    let score = |separator: u8| {
        let rows: Vec<Row> = rows(text, 0, separator).map_while(Result::ok).take(SAMPLED_ROWS).collect();
        let rows = &rows[header_of(&rows)?..];
        let named = rows[0].filled().count();
        let agreeing = rows.iter().filter(|row| (named..=rows[0].width() + 1).contains(&row.width())).count();
        Some((agreeing, named))
    };
    let scored = SEPARATORS.into_iter().filter_map(|separator| Some((score(separator)?, separator)));
    scored.min_by_key(|&(score, _)| Reverse(score)).map_or(b',', |(_, separator)| separator)
}

/// A stray quote makes one cell of all the rows up to the next quote, which would lose them unseen. A true cell of several
/// lines stands in the text as the format writes it.
fn check_quotes(source: &Source, row: &Row) -> Result<()> {
    let mut rest = &source.text[row.offset..];
    for (column, cell) in row.record.iter().enumerate().filter(|(_, cell)| cell.contains(['\r', '\n'])) {
        let Some((_, after)) = rest.split_once(&format!("\"{}\"", cell.replace('"', "\"\""))) else {
            return Err(source.error_at(row.offset, column + 1, "the quote that opens this cell is not closed"));
        };
        rest = after;
    }
    Ok(())
}
