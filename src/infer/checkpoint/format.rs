//! The bytes of a state file.
//!
//! ```text
//! file    := "genjit checkpoint " version "\n" length body crc
//! body    := section(identity, as UTF-8) section(counters) section(state) section(evidence) cause*
//! cause   := section(count) section(key) section(address) section(example), the last three as UTF-8
//! section := length bytes
//! ```
//!
//! Lengths count bytes. They and all other numbers are little-endian 64-bit words, except the CRC-32 of the body.

use std::time::Duration;

use crate::infer::running::Totals;
use crate::posterior::{are_possible_totals, Rejection};

const SIGNATURE: &str = "genjit checkpoint ";
/// Raise this when the layout or the meaning of anything changes, the chain's traced state included.
const VERSION: u32 = 1;

pub(super) const CUT_SHORT: &str = "is cut short";
pub(super) const CORRUPT: &str = "is corrupt";

/// A chain between two iterations.
pub(super) struct Saved {
    /// Lines of `name = value`: all that must be the same for the chain to go on.
    pub identity: String,
    pub totals: Totals,
    /// The CRC-32 of the rows that the chain has kept.
    pub rows_crc: u32,
    /// The arrays of the traced state, end to end.
    pub state: Vec<u64>,
    /// What the model gave at the position.
    pub evidence: Vec<f64>,
}

fn bytes_of(words: impl IntoIterator<Item = u64>) -> Vec<u8> {
    words.into_iter().flat_map(u64::to_le_bytes).collect()
}

fn words_of(bytes: &[u8]) -> Vec<u64> {
    bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect()
}

fn section(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u64).to_le_bytes(), bytes].concat()
}

fn take_section<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = u64::from_le_bytes(*bytes.split_off(..8)?.first_chunk()?);
    bytes.split_off(..usize::try_from(length).ok()?)
}

fn take_text(bytes: &mut &[u8]) -> Option<String> {
    String::from_utf8(take_section(bytes)?.to_vec()).ok()
}

impl Saved {
    pub(super) fn encode(&self) -> Vec<u8> {
        let Totals { iterations, divergences, limit_hits, warmup_time, sampling_time, .. } = self.totals;
        let counts = [iterations, divergences, limit_hits].map(|count| count as u64);
        let times = [warmup_time, sampling_time].map(|time| time.as_nanos() as u64);
        let sections = [
            self.identity.clone().into_bytes(),
            bytes_of(counts.into_iter().chain(times).chain([self.rows_crc.into()])),
            bytes_of(self.state.iter().copied()),
            bytes_of(self.evidence.iter().map(|value| value.to_bits())),
        ];
        let causes = self.totals.rejections.iter().flat_map(|Rejection { count, cause, address, example }| {
            [bytes_of([*count as u64]), cause.clone().into(), address.clone().into(), example.clone().into()]
        });
        let body: Vec<u8> = sections.into_iter().chain(causes).flat_map(|bytes| section(&bytes)).collect();
        [format!("{SIGNATURE}{VERSION}\n").as_bytes(), &section(&body), &crc32fast::hash(&body).to_le_bytes()].concat()
    }

    /// An error completes a sentence about the file.
    pub(super) fn decode(file: &[u8]) -> Result<Saved, String> {
        if !file.iter().zip(SIGNATURE.as_bytes()).all(|(found, wanted)| found == wanted) {
            return Err(format!("{CORRUPT}, or is no checkpoint of genjit's"));
        }
        let line_end = file.iter().position(|&byte| byte == b'\n').ok_or(CUT_SHORT)?;
        if file[..line_end].ends_with(b"\r") {
            return Err(format!("{CORRUPT}: its line endings were converted; copy a checkpoint's files as binary"));
        }
        let version: u32 = String::from_utf8_lossy(&file[SIGNATURE.len()..line_end]).parse().map_err(|_| CORRUPT)?;
        if version != VERSION {
            let age = if version > VERSION { "a later" } else { "an earlier" };
            return Err(format!("is of {age} version, {version}; this genjit reads version {VERSION}"));
        }
        let mut rest = &file[line_end + 1..];
        let body = take_section(&mut rest).filter(|_| rest.len() >= 4).ok_or(CUT_SHORT)?;
        if rest != crc32fast::hash(body).to_le_bytes() {
            return Err(format!("{CORRUPT}: its checksum does not match"));
        }
        Saved::from_body(body).ok_or(CORRUPT.into())
    }

    fn from_body(mut body: &[u8]) -> Option<Saved> {
        let identity = take_text(&mut body)?;
        let mut words = || take_section(&mut body).map(words_of);
        let [iterations, divergences, limit_hits, warmup_time, sampling_time, rows_crc] = words()?[..] else {
            return None;
        };
        let mut totals = Totals {
            iterations: iterations.try_into().ok()?,
            divergences: divergences.try_into().ok()?,
            limit_hits: limit_hits.try_into().ok()?,
            rejections: vec![],
            warmup_time: Duration::from_nanos(warmup_time),
            sampling_time: Duration::from_nanos(sampling_time),
        };
        let (state, evidence) = (words()?, words()?.into_iter().map(f64::from_bits).collect());
        while !body.is_empty() {
            let count = (*words_of(take_section(&mut body)?).first()?).try_into().ok()?;
            let (cause, address, example) = (take_text(&mut body)?, take_text(&mut body)?, take_text(&mut body)?);
            totals.rejections.push(Rejection { count, cause, address, example });
        }
        let counts = totals.rejections.iter().map(|it| it.count as u64).chain([iterations, divergences, limit_hits]);
        are_possible_totals(counts).then_some(Saved {
            identity,
            totals,
            rows_crc: rows_crc.try_into().ok()?,
            state,
            evidence,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::Saved;

    const FIXTURE: &[u8] = include_bytes!("../../../tests/fixtures/checkpoint-1/chain-1.state");

    #[test]
    fn the_format_is_stable() {
        let saved = Saved::decode(FIXTURE).unwrap();
        assert!(saved.totals.iterations == 120 && saved.identity.contains("seed = 3\n"));
        assert_eq!(saved.encode(), FIXTURE);
    }

    #[test]
    fn a_copy_in_text_mode_is_named() {
        let converted = FIXTURE.split(|&byte| byte == b'\n').collect::<Vec<_>>().join(&b"\r\n"[..]);
        assert!(Saved::decode(&converted).is_err_and(|fault| fault.contains("line endings")));
    }

    #[test]
    fn every_cut_and_every_changed_bit_is_found() {
        for at in 0..FIXTURE.len() {
            assert_eq!(Saved::decode(&FIXTURE[..at]).err().as_deref(), Some("is cut short"));
            for bit in 0..8 {
                let mut changed = FIXTURE.to_vec();
                changed[at] ^= 1 << bit;
                assert!(Saved::decode(&changed).is_err(), "bit {bit} of byte {at}");
            }
        }
    }
}
