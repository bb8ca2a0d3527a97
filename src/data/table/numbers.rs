//! Numbers as tables write them, with a point or a comma before the decimals.

use crate::data::shown;

/// What stands before the decimals.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DecimalMark {
    /// `1.5`
    Point,
    /// `1,5`
    Comma,
}

impl DecimalMark {
    fn symbol(self) -> char {
        match self {
            DecimalMark::Point => '.',
            DecimalMark::Comma => ',',
        }
    }

    /// The mark of a number that can be read in one way only, as `1,5` can and `1,500` cannot.
    pub(super) fn shown_by(cell: &str) -> Option<DecimalMark> {
        let shows = |mark: &DecimalMark| cell.contains(mark.symbol()) && mark.parse(cell).is_some();
        [DecimalMark::Point, DecimalMark::Comma].into_iter().find(shows).filter(|_| !may_be_grouped(cell))
    }

    fn parse(self, cell: &str) -> Option<f64> {
        let plain = cell.replace('\u{2212}', "-");
        match self {
            DecimalMark::Point => plain.parse().ok(),
            DecimalMark::Comma if plain.contains('.') => None,
            DecimalMark::Comma => plain.replace(',', ".").parse().ok(),
        }
    }
}

/// How the cells of one column are read.
#[derive(Clone, Copy)]
pub(super) enum Notation {
    Known(DecimalMark),
    /// Nothing shows the mark. Beside semicolons or decimal commas, a point is likely to separate thousands.
    Unknown {
        doubts_points: bool,
    },
    /// Every cell is `true` or `false`.
    Truth,
}

impl Notation {
    /// For a column whose own numbers show no mark. Other columns may hold dates or lists that only look like numbers, so
    /// their mark is taken only if they agree on it and it is the usual one for the separator.
    pub(super) fn of_file<'a>(separator: u8, cells: impl Iterator<Item = &'a str>) -> Notation {
        let (mut points, mut commas) = (false, false);
        for mark in cells.filter_map(DecimalMark::shown_by) {
            *(if mark == DecimalMark::Point { &mut points } else { &mut commas }) = true;
        }
        match (separator, points, commas) {
            (b';', false, true) => Notation::Known(DecimalMark::Comma),
            (b';', ..) => Notation::Unknown { doubts_points: true },
            (_, true, false) => Notation::Known(DecimalMark::Point),
            _ => Notation::Unknown { doubts_points: commas },
        }
    }

    pub(super) fn parse(self, cell: &str) -> Result<f64, String> {
        let mark = match self {
            Notation::Truth => return Ok(f64::from(truth(cell) == Some(true))),
            Notation::Known(mark) => mark,
            Notation::Unknown { doubts_points } if may_be_grouped(cell) && (doubts_points || cell.contains(',')) => {
                return Err(format!(
                    "{} may have decimals or a thousands separator; remove such separators, or call `with_decimal_mark`",
                    shown(cell)
                ));
            }
            Notation::Unknown { .. } => DecimalMark::Point,
        };
        match mark.parse(cell) {
            Some(x) if x.is_infinite() && cell.contains(char::is_numeric) => {
                Err(format!("{} is too large", shown(cell)))
            }
            Some(x) if !x.is_nan() => Ok(x),
            _ if resembles_number(cell) => Err(format!(
                "{} is not a plain number such as -1234{}5; remove units, brackets and thousands separators",
                shown(cell),
                mark.symbol()
            )),
            _ => Err(format!("{} is not a number", shown(cell))),
        }
    }
}

pub(super) fn truth(cell: &str) -> Option<bool> {
    [false, true].into_iter().find(|&value| cell.eq_ignore_ascii_case(if value { "true" } else { "false" }))
}

/// Whether this could be a whole number with one thousands separator.
fn may_be_grouped(cell: &str) -> bool {
    let digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    cell.trim_start_matches(['-', '+', '\u{2212}']).split_once(['.', ',']).is_some_and(|(high, low)| {
        (1..=3).contains(&high.len()) && !high.starts_with('0') && low.len() == 3 && digits(high) && digits(low)
    })
}

/// Whether a person would take this for a number: `1,234.5`, `(12)`, `$3`, `5%` or `1.5 kg`, but not `1st` or `10-20`.
pub(super) fn resembles_number(cell: &str) -> bool {
    let body = cell.trim_start_matches(|c| "+-\u{2212}\u{2013}($€£¥₹₩₽<>~' ".contains(c));
    let is_part = |c: char| c.is_numeric() || c.is_whitespace() || ".,'’\u{ff0e}".contains(c);
    let (number, unit) = body.split_at(body.find(|c| !is_part(c)).unwrap_or(body.len()));
    let is_set_off = number.contains(['.', ',']) || number.ends_with(char::is_whitespace);
    let is_unit = unit.chars().count() <= 5 && (is_set_off || !unit.contains(char::is_alphanumeric));
    number.contains(char::is_numeric) && (is_unit || DecimalMark::Point.parse(&cell.replace(',', ".")).is_some())
}

/// Whether every cell is a number and then the same word, as in `12kg` and `15kg`, or a currency's code and then a number.
pub(super) fn share_a_unit<'a>(cells: impl Iterator<Item = &'a str>) -> bool {
    let unit = |cell: &'a str| {
        let is_part = |c: char| c.is_ascii_digit() || "., ".contains(c);
        let (after, before) =
            (cell.trim_start_matches('-').trim_start_matches(is_part), cell.trim_end_matches(is_part));
        let is_code = before.len() == 3 && before.bytes().all(|byte| byte.is_ascii_uppercase());
        let unit = if is_code && cell[3..].starts_with(' ') { before } else { after };
        // `4th` and `5th` are labels.
        Some(unit).filter(|&unit| unit != "th" && cell.contains(char::is_numeric) && !unit.contains(char::is_numeric))
    };
    let mut units = cells.map(unit);
    units.next().flatten().is_some_and(|first| units.all(|unit| unit == Some(first)))
}
