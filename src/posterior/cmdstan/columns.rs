//! The columns of a file: their names, and where each lies in a stored draw.

use rustc_hash::FxHashMap;

use crate::address::check_name;
use crate::data::shown;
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

/// CmdStan's readers know no quoting, split at every comma, and take a colon for a tuple and `#` for a comment, and some
/// spreadsheets split at semicolons. So those are encoded as in a URL. An apostrophe goes before what a spreadsheet would run
/// as a formula, and before an apostrophe.
fn as_text(address: &str) -> String {
    let guard = if address.trim_start().starts_with(['=', '+', '-', '@', '\'']) { "'" } else { "" };
    [',', ':', ';', '#', '"']
        .iter()
        .fold(format!("{guard}{address}"), |text, &c| text.replace(c, &format!("%{:X}", c as u8)))
}

/// The variables that a header of CmdStan's holds, and its columns. Statistics that genjit lacks are read into nothing.
pub(super) fn of_names(names: &[String]) -> Result<(Vec<Variable>, Vec<Column>), String> {
    let (mut variables, mut numbers) = (Vec::<(Variable, usize)>::new(), FxHashMap::default());
    let mut elements = vec![];
    for (column, name) in names.iter().enumerate().filter(|(_, name)| !name.ends_with("__")) {
        let (address, indices) = parse(name).ok_or_else(|| format!("{} cannot name a column", shown(name)))?;
        let number = *numbers.entry(address.clone()).or_insert(variables.len());
        if number == variables.len() {
            variables.push((Variable { address, shape: vec![0; indices.len()], present: None, varies: false }, 0));
        }
        let (variable, count) = &mut variables[number];
        if indices.len() != variable.shape.len() {
            return Err(format!("{} has another number of indices than the columns before it", shown(name)));
        }
        variable.shape.iter_mut().zip(&indices).for_each(|(length, &index)| *length = (index + 1).max(*length));
        *count += 1;
        elements.push((column, number, indices));
    }

    let (mut firsts, mut width) = (vec![], STATISTICS.len());
    for (Variable { address, shape, .. }, count) in &variables {
        if checked_size(shape) != Some(*count) {
            return Err(format!("the {count} columns of {} do not fill its shape {shape:?}", shown(address)));
        }
        firsts.push(width);
        width += count;
    }
    let statistic = |name: &String| Column { name: name.clone(), place: STATISTICS.iter().position(|it| it == name) };
    let mut columns: Vec<Column> = names.iter().map(statistic).collect();
    for (column, number, indices) in elements {
        let flat =
            indices.iter().zip(&variables[number].0.shape).fold(0, |flat, (index, length)| flat * length + index);
        columns[column].place = Some(firsts[number] + flat);
    }
    let mut is_taken = vec![false; width];
    match columns.iter().find(|it| it.place.is_some_and(|place| std::mem::replace(&mut is_taken[place], true))) {
        Some(column) => Err(format!("the column {} comes twice", shown(&column.name))),
        None => Ok((variables.into_iter().map(|(variable, _)| variable).collect(), columns)),
    }
}

/// The address of a column, and its indices from 0. The slots of a tuple and the parts of a complex number nest, so
/// `t.2:1.real` is element 1 of `t/1/real`.
fn parse(name: &str) -> Option<(String, Vec<usize>)> {
    let (mut levels, mut indices) = (vec![], vec![]);
    for mut parts in name.split(':').map(|slot| slot.split('.')) {
        levels.extend(parts.next());
        for part in parts {
            match part {
                "real" | "imag" => levels.push(part),
                index => indices.push(index.parse::<usize>().ok()?.checked_sub(1)?),
            }
        }
    }
    let address = levels.join("/");
    address.split('/').all(|level| check_name(level).is_ok()).then_some((address, indices))
}

/// The number of elements, unless an array of this shape could not exist even with none.
pub(super) fn checked_size(shape: &[usize]) -> Option<usize> {
    let bound = shape.iter().try_fold(1u32, |bound, &length| bound.checked_mul(length.max(1).try_into().ok()?));
    bound.map(|_| shape.iter().product())
}
