//! Reads the file of one chain, a line at a time.

use std::fmt::Display;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use super::columns::{self, Column};
use super::exact::{self, Closing, Opening};
use super::foreign::{self, Comments};
use super::{Description, FORMAT_VERSION};
use crate::data::{shown, unreadable};
use crate::posterior::{are_possible_totals, Chain, STATISTICS};
use crate::{Error, ErrorKind, Result};

pub(super) struct ChainFile {
    pub description: Description,
    /// What all files of one fit have in common.
    pub identity: Vec<(&'static str, String)>,
    pub id: Option<String>,
    pub chain: Chain,
    /// The iterations after warm-up that the chain's totals count.
    pub transitions: usize,
    /// Whether the file has its end, and the chain all its draws.
    pub is_whole: bool,
}

/// The lines of a file that are not blank, without their ends.
struct Lines<'a> {
    path: &'a Path,
    reader: BufReader<File>,
    text: String,
    /// Counted from 1.
    number: usize,
}

impl Lines<'_> {
    /// Whether there was another line.
    fn advance(&mut self) -> Result<bool> {
        loop {
            self.text.clear();
            if self.reader.read_line(&mut self.text).map_err(|error| unreadable(self.path, error))? == 0 {
                return Ok(false);
            }
            self.number += 1;
            if !self.line().is_empty() {
                return Ok(true);
            }
        }
    }

    fn line(&self) -> &str {
        self.text.trim_start_matches('\u{feff}').trim()
    }

    fn comment(&self) -> Option<&str> {
        self.line().strip_prefix('#').map(str::trim)
    }

    fn is_whole(&self) -> bool {
        self.text.ends_with('\n')
    }

    fn error(&self, why: impl Display) -> Error {
        Error::new(ErrorKind::Data, format!("{}, line {}: {why}", self.path.display(), self.number.max(1)))
    }

    fn error_at(&self, column: usize, why: impl Display) -> Error {
        let (path, column) = (self.path.display(), column + 1);
        Error::new(ErrorKind::Data, format!("{path}, line {}, column {column}: {why}", self.number))
    }
}

pub(super) fn read(path: &Path) -> Result<ChainFile> {
    let reader = BufReader::new(File::open(path).map_err(|error| unreadable(path, error))?);
    let mut lines = Lines { path, reader, text: String::new(), number: 0 };
    let mut comments = Comments::default();
    let opening = read_settings(&mut lines, &mut comments)?;
    let names = read_header(&lines)?;
    let (description, columns) = match opening {
        Some(opening) => {
            let description = opening.describe(&comments, names.len()).map_err(|why| lines.error(why))?;
            let columns = columns::of_variables(&description.variables);
            if let Some(at) = names.iter().zip(&columns).position(|(name, column)| *name != column.name.trim()) {
                let (found, expected) = (shown(&names[at]), shown(&columns[at].name));
                return Err(lines.error_at(at, format!("the column is {found}, where the comments have {expected}")));
            }
            (description, columns)
        }
        None => foreign::describe(&comments, &names).map_err(|why| lines.error(why))?,
    };
    let (identity, id) = (comments.identity(&names), comments.setting("id").map(String::from));

    let (run, width) = (&description.run, description.width());
    let (mut rows, mut end_of_warmup, mut closing) = (vec![], None, None);
    while lines.advance()? {
        match lines.comment() {
            Some("Adaptation terminated") if end_of_warmup.is_none() => end_of_warmup = Some(rows.len()),
            Some(comment) => match exact::value_of::<Closing>(exact::CLOSING, comment) {
                Some(Ok(found)) => closing = Some(found),
                Some(Err(why)) if lines.is_whole() => return Err(lines.error(why)),
                Some(Err(_)) => {}
                None => comments.take_result(comment),
            },
            None if lines.is_whole() => read_row(&lines, &columns, width, &mut rows)?,
            // The writer was stopped in this row, perhaps in the middle of its last number.
            None => {}
        }
    }

    let kept_warmup = if run.keeps_warmup { run.warmup.div_ceil(run.thin) } else { 0 };
    let end_of_warmup = end_of_warmup.unwrap_or(rows.len().min(kept_warmup.saturating_mul(width)));
    let warmup_rows: Vec<f64> = rows.drain(..end_of_warmup).collect();
    let (warmup, draws) = (warmup_rows.len() / width, rows.len() / width);
    let mut chain = foreign::chain(&comments, run, width, warmup_rows, rows);
    let has_ended = if description.is_exact { closing.is_some() } else { comments.has_ended() };
    let (mut transitions, mut promised) = (draws.saturating_mul(run.thin).min(run.draws), run.draws);
    if let Some(closing) = closing {
        (transitions, promised) = (closing.transitions, closing.transitions.min(run.draws));
        chain = closing.complete(chain).map_err(|why| lines.error(why))?;
    }
    let tallies = [transitions, chain.divergences, chain.depth_hits, chain.steps_hits];
    let tallies = tallies.into_iter().chain(chain.rejections.iter().map(|it| it.count)).map(|count| count as u64);
    if !are_possible_totals(tallies.chain([
        chain.leapfrogs,
        chain.warmup_time.as_secs(),
        chain.sampling_time.as_secs(),
    ])) {
        return Err(lines.error("the chain's counts of steps and transitions, or its times, are too large to be true"));
    }

    // Rows may be lacking only at the end, and only if the chain or its writer was stopped.
    let may_be_in_warmup = draws == 0 && (description.is_exact || !has_ended);
    let counts =
        [("warm-up", warmup, kept_warmup, may_be_in_warmup), ("draws", draws, promised.div_ceil(run.thin), !has_ended)];
    for (what, found, expected, may_be_fewer) in counts {
        if found > expected || (found < expected && !may_be_fewer) {
            return Err(lines.error(format!("there are {found} rows of {what}, where the comments promise {expected}")));
        }
    }
    let is_whole = has_ended && transitions >= run.draws;
    Ok(ChainFile { description, identity, id, chain, transitions, is_whole })
}

/// Leaves `lines` at the header.
fn read_settings(lines: &mut Lines, comments: &mut Comments) -> Result<Option<Opening>> {
    let mut opening = None;
    while lines.advance()? {
        let Some(comment) = lines.comment() else { return Ok(opening) };
        if let Some(("genjit_csv_format", version)) = comments.take_setting(comment) {
            if version != FORMAT_VERSION.to_string() {
                let version = shown(version);
                return Err(lines.error(format!("the format is {version}, and this genjit reads {FORMAT_VERSION}")));
            }
        }
        if let Some(found) = exact::value_of(exact::OPENING, comment) {
            opening = Some(found.map_err(|why| lines.error(why))?);
        }
    }
    Err(lines.error(if lines.number == 0 { "the file is empty" } else { "the file ends before its header" }))
}

fn read_header(lines: &Lines) -> Result<Vec<String>> {
    let mut reader = csv::ReaderBuilder::new().trim(csv::Trim::All).from_reader(lines.line().as_bytes());
    let names: Vec<String> = reader.headers().map_err(|error| lines.error(error))?.iter().map(String::from).collect();
    match names.first() {
        Some(first) if first == STATISTICS[0] => Ok(names),
        _ => Err(lines.error(format!(
            "a file of draws has only `#` comments above a header that starts `lp__,`, but this line is {}",
            shown(lines.line())
        ))),
    }
}

/// Appends a stored draw, in which what the file lacks is NaN.
fn read_row(lines: &Lines, columns: &[Column], width: usize, rows: &mut Vec<f64>) -> Result<()> {
    let (found, expected) = (lines.line().split(',').count(), columns.len());
    if found != expected {
        let why = format!("this row has {found} cells between commas, but the header has {expected}");
        return Err(lines.error_at(found.min(expected), why));
    }
    let start = rows.len();
    rows.resize(start + width, f64::NAN);
    for (at, (cell, column)) in lines.line().split(',').zip(columns).enumerate() {
        let no_number =
            |_| lines.error_at(at, format!("{} under {} is not a number", shown(cell), shown(&column.name)));
        let x: f64 = cell.trim().parse().map_err(no_number)?;
        if let Some(place) = column.place {
            rows[start + place] = x;
        }
    }
    Ok(())
}
