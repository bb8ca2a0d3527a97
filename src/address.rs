//! Addresses as users write them: `"mu"`, `"prior/mu"`, `"y[3]"`, `"m[1, 2]"`.
//!
//! ```text
//! address = name ("/" name)* ("[" index ("," index)* "]")?
//! ```
//!
//! Indices start at 0 and go to the leading axes, so `"m[1]"` is a row of a matrix.

use std::fmt;
use std::ops::Range;

use ndarray::ArrayD;

use crate::error::{Error, ErrorKind, Result};
use crate::ir::unravel;
use crate::wording::{quoted, some_of};

/// How many known addresses an error lists.
const MAX_LISTED: usize = 12;

/// A site, or a part of one.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Address {
    pub path: String,
    pub indices: Vec<usize>,
}

impl Address {
    /// Checks the grammar alone: whether the path names anything is for the caller to find out.
    pub(crate) fn parse(text: &str) -> Result<Address> {
        let malformed = |why: &str| Error::new(ErrorKind::Address, format!("{text:?} is not an address: {why}"));
        let (path, after_bracket) = match text.split_once('[') {
            Some((path, rest)) => (path, Some(rest)),
            None => (text, None),
        };
        if path.is_empty() {
            return Err(malformed("it has no name"));
        }
        if path.split('/').any(str::is_empty) {
            return Err(malformed("a `/` needs a name on each side"));
        }
        if path.contains(']') {
            return Err(malformed("its `]` has no `[` before it"));
        }
        if path.contains(char::is_control) {
            return Err(malformed("it holds a control character"));
        }
        let indices = match after_bracket.map(|rest| rest.split_once(']')) {
            None => Ok(Vec::new()),
            Some(None) => Err("its `[` is not closed".to_owned()),
            Some(Some((list, ""))) => list.split(',').map(parse_index).collect(),
            Some(Some(_)) => Err("indices go in one pair of brackets at the end, as in \"prior/m[1, 2]\"".to_owned()),
        };
        Ok(Address { path: path.to_owned(), indices: indices.map_err(|why| malformed(&why))? })
    }

    /// The row-major range that the indices pick from a value of this shape, and the shape of that part.
    pub(crate) fn locate(&self, shape: &[usize]) -> Result<(Range<usize>, Vec<usize>)> {
        let path = &self.path;
        let Some((indexed, rest)) = shape.split_at_checked(self.indices.len()) else {
            let message = match shape {
                [] => format!("`{path}` is a scalar and takes no index"),
                _ => format!("{} indices are too many for `{path}`, which has shape {shape:?}", self.indices.len()),
            };
            return Err(Error::new(ErrorKind::Index, message).for_address(self.to_string()));
        };
        let mut block = 0;
        for (axis, (&index, &length)) in self.indices.iter().zip(indexed).enumerate() {
            if index >= length {
                let place = if shape.len() > 1 { format!(" on axis {axis} of shape {shape:?}") } else { String::new() };
                let message = format!("index {index} is out of range for length {length}{place}; indices start at 0");
                return Err(Error::new(ErrorKind::Index, message).for_address(self.to_string()));
            }
            block = block * length + index;
        }
        let size: usize = rest.iter().product();
        Ok((block * size..(block + 1) * size, rest.to_vec()))
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.path)?;
        if self.indices.is_empty() {
            return Ok(());
        }
        let indices: Vec<String> = self.indices.iter().map(usize::to_string).collect();
        write!(f, "[{}]", indices.join(","))
    }
}

fn parse_index(text: &str) -> Result<usize, String> {
    let digits = text.trim();
    if digits.is_empty() {
        Err("an index is missing".to_owned())
    } else if digits.bytes().all(|byte| byte.is_ascii_digit()) {
        digits.parse().map_err(|_| format!("the index {digits} is too large"))
    } else {
        Err(format!("the index {digits:?} is not a whole number counted from 0"))
    }
}

/// Checks one name that a model gives to a site or to a nested call.
pub(crate) fn check_name(name: &str) -> Result<()> {
    let why = if name.is_empty() {
        "it is empty"
    } else if name.contains(char::is_control) {
        "it holds a control character"
    } else if name.contains(['[', ']']) {
        "brackets pick elements, and a site in a loop gains its index by itself, so write the name alone"
    } else if name.contains('/') {
        "`/` separates the levels of an address, which nest when a model samples another model"
    } else if name.contains('.') {
        "`.` separates a name from its indices in CmdStan's CSV columns, so use `_`"
    } else if name.ends_with("__") {
        "names that end in `__` are kept for the sampler's statistics"
    } else {
        return Ok(());
    };
    Err(Error::new(ErrorKind::Address, format!("{name:?} cannot name a site: {why}")))
}

/// The address of the element at a row-major offset: `"y[2]"`, `"m[1,2]"`, or the bare path for a scalar.
pub(crate) fn element_name(path: &str, shape: &[usize], flat: usize) -> String {
    Address { path: path.to_owned(), indices: unravel(flat, shape) }.to_string()
}

/// The one number at an address, whose `values` have been looked up.
pub(crate) fn scalar_at(address: &str, values: &ArrayD<f64>) -> Result<f64> {
    values.first().copied().filter(|_| values.ndim() == 0).ok_or_else(|| {
        let message = format!("this has shape {:?}; name one element, or use `get`", values.shape());
        Error::new(ErrorKind::Shape, message).for_address(address)
    })
}

/// The error for a path that is none of the known ones.
pub(crate) fn unknown<'a>(path: &str, known: impl Iterator<Item = &'a str>) -> Error {
    let known: Vec<&str> = known.collect();
    let mut message = match nearest(path, &known) {
        Some(near) => format!("no such address; did you mean `{near}`? "),
        None => "no such address. ".to_owned(),
    };
    if known.is_empty() {
        message += "There are no addresses";
    } else {
        message += &format!("The addresses are {}", some_of(known.iter().map(quoted), MAX_LISTED));
    }
    Error::new(ErrorKind::Address, message).for_address(path)
}

/// The known path that was probably meant: the same but for letter case or a level of nesting, or a few edits away.
fn nearest<'a>(path: &str, known: &[&'a str]) -> Option<&'a str> {
    // Edit distance is quadratic in the length, and the end of a path is its most specific part.
    const MAX_COMPARED: usize = 128;
    let fold = |text: &str| -> String { text.to_lowercase().chars().rev().take(MAX_COMPARED).collect() };
    let wanted = fold(path);
    let max_edits = (wanted.chars().count() + 1) / 3;
    let distance = |candidate: &str| {
        let nested = |outer: &str, inner: &str| {
            outer.strip_suffix(inner).is_some_and(|rest| rest.ends_with('/'))
                || outer.strip_prefix(inner).is_some_and(|rest| rest.starts_with('/'))
        };
        if nested(candidate, path) || nested(path, candidate) {
            return Some(0);
        }
        Some(strsim::osa_distance(&wanted, &fold(candidate))).filter(|&edits| edits <= max_edits)
    };
    let scored = known.iter().filter_map(|&candidate| Some((distance(candidate)?, candidate)));
    scored.min_by_key(|&(edits, _)| edits).map(|(_, candidate)| candidate)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parses_and_prints() {
        for (text, path, indices, printed) in [
            ("mu", "mu", &[][..], "mu"),
            ("prior/mu", "prior/mu", &[], "prior/mu"),
            ("y[3]", "y", &[3], "y[3]"),
            ("a/m[ 1, 20 ]", "a/m", &[1, 20], "a/m[1,20]"),
            ("lp__", "lp__", &[], "lp__"),
            ("σ² of y[0]", "σ² of y", &[0], "σ² of y[0]"),
        ] {
            let address = Address::parse(text).unwrap();
            assert_eq!((address.path.as_str(), address.indices.as_slice()), (path, indices));
            assert_eq!(address.to_string(), printed);
        }
    }

    #[test]
    fn malformed_addresses_say_why() {
        for (text, why) in [
            ("", "no name"),
            ("[1]", "no name"),
            ("a//b", "each side"),
            ("/a", "each side"),
            ("a/[0]", "each side"),
            ("y]", "no `[`"),
            ("y[1", "not closed"),
            ("y[]", "missing"),
            ("y[1,]", "missing"),
            ("y[-1]", "\"-1\" is not a whole number"),
            ("y[1.5]", "\"1.5\" is not a whole number"),
            ("y[99999999999999999999999]", "too large"),
            ("m[1][2]", "one pair of brackets"),
            ("a[1]/b", "at the end"),
            ("a\nb", "control"),
        ] {
            let error = Address::parse(text).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Address);
            assert!(error.to_string().contains(why), "{error}");
        }
    }

    #[test]
    fn locates_row_major_parts() {
        let locate = |text: &str, shape: &[usize]| Address::parse(text).unwrap().locate(shape);
        assert_eq!(locate("x", &[]), Ok((0..1, vec![])));
        assert_eq!(locate("x", &[2, 3, 4]), Ok((0..24, vec![2, 3, 4])));
        assert_eq!(locate("x[1]", &[2, 3, 4]), Ok((12..24, vec![3, 4])));
        assert_eq!(locate("x[1,2,3]", &[2, 3, 4]), Ok((23..24, vec![])));
        assert_eq!(locate("x[1]", &[2, 0]), Ok((0..0, vec![0])));
        for (text, shape, why) in [
            ("x[3]", &[3][..], "`x[3]`: index 3 is out of range for length 3"),
            ("x[0]", &[0], "index 0 is out of range for length 0"),
            ("x[1,7]", &[2, 3], "index 7 is out of range for length 3 on axis 1"),
            ("x[0]", &[], "scalar"),
            ("x[0,0]", &[3], "shape [3]"),
        ] {
            let error = locate(text, shape).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Index);
            assert!(error.to_string().contains(why), "{error}");
        }
    }

    #[test]
    fn element_names_lead_back_to_their_elements() {
        assert_eq!(element_name("mu", &[], 0), "mu");
        assert_eq!(element_name("m", &[2, 3], 5), "m[1,2]");
        let shape = [2, 3, 4];
        for flat in 0..24 {
            let address = Address::parse(&element_name("x", &shape, flat)).unwrap();
            assert_eq!(address.locate(&shape).unwrap().0, flat..flat + 1);
        }
    }

    #[test]
    fn checks_names() {
        for name in ["mu", "σ", "log rate", "a,b", "=1+1", "_x_"] {
            assert_eq!(check_name(name), Ok(()));
        }
        for (name, why) in [
            ("", "empty"),
            ("y[3]", "gains its index by itself"),
            ("a/b", "levels"),
            ("a.1", "CSV"),
            ("lp__", "statistics"),
            ("a\tb", "control"),
        ] {
            let error = check_name(name).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Address);
            assert!(error.to_string().contains(why), "{error}");
        }
    }

    #[test]
    fn unknown_addresses_get_a_suggestion_only_when_one_is_near() {
        let known = ["weight", "height", "prior/mu", "y"];
        for (path, near) in [
            ("hieght", Some("height")),
            ("Y", Some("y")),
            ("mu", Some("prior/mu")),
            ("prior", Some("prior/mu")),
            ("x", None),
            ("sigma", None),
        ] {
            assert_eq!(nearest(path, &known), near, "{path}");
        }
        let error = unknown("hieght", known.into_iter());
        assert_eq!((error.kind(), error.address()), (ErrorKind::Address, Some("hieght")));
        assert!(error.to_string().contains("did you mean `height`? The addresses are `weight`, `height`"), "{error}");
    }

    #[test]
    fn the_list_of_known_addresses_is_bounded() {
        let known: Vec<String> = (0..1000).map(|i| format!("x{i}")).collect();
        let text = unknown("nothing", known.iter().map(String::as_str)).to_string();
        assert!(text.ends_with("`x11` and 988 more"), "{text}");
    }
}
