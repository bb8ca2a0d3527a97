//! An axis: where a value lies on it, and its ticks.
//!
//! The axes of `plotters` compare with an absolute ε and subtract their ends, so they fail on ranges that are tiny or
//! huge. Draws can be either.

use std::ops::Range;

use plotters::coord::ranged1d::{DefaultFormatting, KeyPointHint, Ranged};

/// A narrower range, relative to its distance from zero, holds too few floats to be divided.
const MIN_RELATIVE_WIDTH: f64 = 1e-13;
const MIN_WIDTH: f64 = 1e-300;
/// The room that a character of a tick's label takes, in pixels.
pub(super) const DIGIT_WIDTH: f64 = 6.4;

#[derive(Clone)]
pub(super) struct Scale {
    /// The ends, or their logarithms to base 10.
    low: f64,
    high: f64,
    is_logarithmic: bool,
    is_whole: bool,
    ticks: Vec<(f64, String)>,
}

impl Scale {
    /// Between finite ends, without ticks. A single value gets room on both sides.
    pub(super) fn new(low: f64, high: f64) -> Scale {
        let size = low.abs().max(high.abs());
        let room = match high - low {
            width if width > (MIN_RELATIVE_WIDTH * size).max(MIN_WIDTH) => 0.0,
            _ if size == 0.0 => 1.0,
            _ => (0.5 * size).max(MIN_WIDTH),
        };
        Scale { low, high, is_logarithmic: false, is_whole: false, ticks: vec![] }.widened(room)
    }

    /// Between positive ends.
    pub(super) fn logarithmic(low: f64, high: f64) -> Scale {
        Scale { is_logarithmic: true, ..Scale::new(low.log10(), high.log10()) }
    }

    /// With ticks only at whole numbers, if `is_whole`.
    pub(super) fn whole(self, is_whole: bool) -> Scale {
        Scale { is_whole, ..self }
    }

    /// Longer at each end by this share of its length.
    pub(super) fn padded(self, share: f64) -> Scale {
        let room = 2.0 * share * self.half_width();
        self.widened(room)
    }

    fn widened(self, room: f64) -> Scale {
        Scale { low: (self.low - room).max(f64::MIN), high: (self.high + room).min(f64::MAX), ..self }
    }

    /// Unlike the width, this cannot overflow.
    fn half_width(&self) -> f64 {
        0.5 * self.high - 0.5 * self.low
    }

    /// How far along a value lies: 0 at the low end and 1 at the high.
    pub(super) fn fraction(&self, value: f64) -> f64 {
        let value = if self.is_logarithmic { value.log10() } else { value };
        (0.5 * value - 0.5 * self.low) / self.half_width()
    }

    /// The inverse of [`fraction`](Self::fraction).
    pub(super) fn at(&self, fraction: f64) -> f64 {
        let value = (1.0 - fraction) * self.low + fraction * self.high;
        if self.is_logarithmic {
            10f64.powf(value)
        } else {
            value
        }
    }

    /// With the closest round ticks that fit a length in pixels, where `room` gives what a label of so many characters needs.
    pub(super) fn ticked(mut self, length: f64, room: impl Fn(usize) -> f64) -> Scale {
        // Where there is room, 3 halves each decade.
        if self.is_logarithmic && length * 3f64.log10() >= 2.0 * self.half_width() * room(6) {
            let decades = self.low.floor() as i32..=self.high.floor() as i32;
            let ticks = decades.flat_map(|k| [1.0, 3.0].map(|digit| labelled(digit * 10f64.powf(f64::from(k)), k, k)));
            self.ticks = ticks.filter(|tick| (0.0..=1.0).contains(&self.fraction(tick.0))).collect();
            return self;
        }
        let first = (self.half_width() / 10.0).log10().floor() as i32;
        let steps = (first..first + 4).flat_map(|exponent| [1, 2, 5].map(|digit| (digit, exponent)));
        for (digit, exponent) in steps {
            let step = f64::from(digit) * 10f64.powf(f64::from(exponent));
            let spacing = length * (0.5 * step / self.half_width());
            let is_fractional = exponent < 0 && (self.is_whole || self.is_logarithmic);
            if is_fractional || !step.is_finite() || spacing < room(1) {
                continue;
            }
            let multiples = (self.low / step).ceil() as i64..=(self.high / step).floor() as i64;
            let ticks: Vec<_> = multiples.map(|multiple| self.tick(multiple as f64 * step, exponent)).collect();
            // One tick gives no sense of length, so the outermost of the finer ones stand instead.
            if ticks.len() < 2 && self.ticks.len() >= 2 {
                self.ticks.drain(1..self.ticks.len() - 1);
                break;
            }
            self.ticks = ticks;
            if spacing >= room(self.longest_label()) {
                break;
            }
        }
        self
    }

    /// The value at a position, with a label that is exact down to the digit of 10^`last`.
    fn tick(&self, position: f64, last: i32) -> (f64, String) {
        match self.is_logarithmic {
            true => labelled(10f64.powf(position), position as i32, position as i32),
            false => labelled(position, self.low.abs().max(self.high.abs()).log10().floor() as i32, last),
        }
    }

    pub(super) fn label(&self, value: f64) -> String {
        self.ticks.iter().find(|tick| tick.0 == value).map(|tick| tick.1.clone()).unwrap_or_default()
    }

    /// In characters.
    pub(super) fn longest_label(&self) -> usize {
        self.ticks.iter().map(|tick| tick.1.len()).max().unwrap_or(0)
    }
}

/// A value on an axis whose numbers have digits from that of 10^`first` down to that of 10^`last`.
fn labelled(value: f64, first: i32, last: i32) -> (f64, String) {
    let label = if value == 0.0 {
        "0".to_owned()
    } else if (-3..6).contains(&first) || (first > 0 && first < 16 && last < 3) {
        format!("{value:.0$}", (-last).max(0) as usize)
    } else {
        let own = (value.abs().log10() + 1e-14).floor() as i32;
        format!("{value:.0$e}", (own - last).max(0) as usize)
    };
    (value, label)
}

impl Ranged for Scale {
    type FormatOption = DefaultFormatting;
    type ValueType = f64;

    fn map(&self, value: &f64, (from, to): (i32, i32)) -> i32 {
        from + (f64::from(to - from) * self.fraction(*value).clamp(0.0, 1.0)).round() as i32
    }

    fn key_points<Hint: KeyPointHint>(&self, hint: Hint) -> Vec<f64> {
        let ticks = if hint.weight().allow_light_points() { &[] } else { &self.ticks[..] };
        ticks.iter().map(|tick| tick.0).collect()
    }

    fn range(&self) -> Range<f64> {
        self.at(0.0)..self.at(1.0)
    }
}
