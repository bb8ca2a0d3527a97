//! The columns of a file: their names, and where each lies in a stored draw.

use crate::ir::unravel;
use crate::model::Variable;
use crate::posterior::STATISTICS;

pub(super) struct Column {
    pub name: String,
    /// Its place in a stored draw. `None` if it has no draws: it is written as NaN, and read into nothing.
    pub place: Option<usize>,
}

/// The statistics, then each variable. Indices start at 1 and the first runs fastest.
pub(super) fn of_variables(variables: &[Variable]) -> Vec<Column> {
    let statistic = |(place, name): (usize, &str)| Column { name: name.to_owned(), place: Some(place) };
    let mut columns: Vec<Column> = STATISTICS.into_iter().enumerate().map(statistic).collect();
    for variable in variables {
        let (first, reversed) = (columns.len(), variable.shape.iter().rev().copied().collect::<Vec<_>>());
        for position in 0..variable.size() {
            let mut name = as_text(&variable.address);
            let mut flat = 0;
            for (index, length) in unravel(position, &reversed).into_iter().rev().zip(&variable.shape) {
                name += &format!(".{}", index + 1);
                flat = flat * length + index;
            }
            columns.push(Column { name, place: variable.is_present(flat).then_some(first + flat) });
        }
    }
    columns
}

/// CmdStan's readers split at every comma, quoted or not, and take a colon for a tuple, and some spreadsheets split at
/// semicolons, so those three are encoded as in a URL. An apostrophe goes before what a spreadsheet would run as a formula,
/// and before an apostrophe.
fn as_text(address: &str) -> String {
    let guard = if address.trim_start().starts_with(['=', '+', '-', '@', '\'']) { "'" } else { "" };
    format!("{guard}{}", address.replace(',', "%2C").replace(':', "%3A").replace(';', "%3B"))
}
