//! Drawing with `plotters`, in pixels of the finished picture and in one style.

use std::fmt;
use std::path::Path;

use maud::{html, PreEscaped};
use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{Pos, VPos};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::scale::{Scale, DIGIT_WIDTH};
use crate::{Error, ErrorKind, Result};

pub(super) use plotters::style::text_anchor::HPos;

/// The width of a picture, in pixels.
pub(super) const WIDTH: f64 = 960.0;
/// The height of a line of text above a panel.
pub(super) const HEADING: f64 = 22.0;
/// The room that a character of a name takes.
pub(super) const LETTER_WIDTH: f64 = 7.0;

pub(super) const INK: RGBColor = RGBColor(31, 41, 55);
pub(super) const GREY: RGBColor = RGBColor(100, 110, 125);
pub(super) const BLUE: RGBColor = RGBColor(0, 114, 178);
pub(super) const ORANGE: RGBColor = RGBColor(230, 159, 0);
/// Only trouble is red.
pub(super) const RED: RGBColor = RGBColor(208, 28, 40);
const AXIS: RGBColor = RGBColor(170, 177, 188);
const GRID: RGBColor = RGBColor(236, 238, 242);

/// `plotters` rounds to whole units, which would make curves jagged, so a pixel has several.
const UNITS: f64 = 4.0;

pub(super) type Point = (f64, f64);

/// A picture, which prints as the text of an SVG file. That text can also stand in an HTML page.
#[derive(Clone)]
pub struct Svg(pub(super) String);

impl Svg {
    /// Writes the picture to a file, in a folder that exists.
    ///
    /// # Errors
    /// [`ErrorKind::Io`], naming the path, if it cannot be written. An earlier file is then as it was.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        crate::files::replace(path.as_ref(), &self.0)
    }

    /// What `draw` puts on a white canvas. The title is for screen readers.
    pub(super) fn draw(title: &str, (width, height): Point, draw: impl FnOnce(&Canvas) -> Result<()>) -> Result<Svg> {
        let (mut drawing, size) = (String::new(), (units(width) as u32, units(height) as u32));
        {
            let canvas = Canvas(SVGBackend::with_string(&mut drawing, size).into_drawing_area());
            drawn(canvas.0.fill(&WHITE))?;
            draw(&canvas)?;
            drawn(canvas.0.present())?;
        }
        let svg = html! {
            svg xmlns="http://www.w3.org/2000/svg" width=(width) height=(height) viewBox={ "0 0 " (size.0) " " (size.1) }
                role="img" aria-label=(printable(title)) stroke-linejoin="round" { (PreEscaped(drawing)) }
        };
        Ok(Svg(svg.into_string()))
    }
}

impl fmt::Display for Svg {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl fmt::Debug for Svg {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Svg").field("bytes", &self.0.len()).finish_non_exhaustive()
    }
}

/// A rectangle of a picture.
pub(super) struct Canvas<'a>(DrawingArea<SVGBackend<'a>, Shift>);

/// Whether the vertical axis has numbers.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Side {
    Numbered,
    Bare,
}

impl<'a> Canvas<'a> {
    pub(super) fn size(&self) -> Point {
        let (width, height) = self.0.dim_in_pixel();
        (f64::from(width) / UNITS, f64::from(height) / UNITS)
    }

    pub(super) fn part(&self, corner: Point, size: Point) -> Canvas<'a> {
        Canvas(self.0.clone().shrink((units(corner.0), units(corner.1)), (units(size.0), units(size.1))))
    }

    /// What is left without a band at the top.
    pub(super) fn below(&self, top: f64) -> Canvas<'a> {
        let (width, height) = self.size();
        self.part((0.0, top), (width, height - top))
    }

    /// Text whose middle is at the height of `at`.
    pub(super) fn text(&self, text: &str, at: Point, anchor: HPos, colour: RGBColor) -> Result<()> {
        self.write(text, at, anchor, font(11.5).color(&colour))
    }

    fn write(&self, text: &str, at: Point, anchor: HPos, style: TextStyle) -> Result<()> {
        let style = style.pos(Pos::new(anchor, VPos::Center));
        drawn(self.0.draw_text(&printable(text), &style, (units(at.0), units(at.1))))
    }

    /// Writes a name in bold and a remark to its right, and returns the room below them.
    pub(super) fn headed(&self, name: &str, remark: &str) -> Result<Canvas<'a>> {
        let (right, middle) = (self.size().0 - 12.0, 0.5 * HEADING);
        let room = right - 16.0 - 0.85 * LETTER_WIDTH * remark.width() as f64;
        if !name.is_empty() {
            let bold = font(13.0).style(FontStyle::Bold).color(&INK);
            self.write(&shortened(name, room / 1.15), (8.0, middle), HPos::Left, bold)?;
        }
        if !remark.is_empty() {
            self.text(remark, (right, middle), HPos::Right, GREY)?;
        }
        Ok(self.below(HEADING))
    }

    /// Writes a line of colours and their meanings, and returns the room below it.
    pub(super) fn keyed(&self, entries: &[(RGBAColor, String)], remark: &str) -> Result<Canvas<'a>> {
        let (mut left, middle) = (8.0, 0.5 * HEADING);
        for (colour, meaning) in entries {
            let corners = [(units(left), units(middle - 4.0)), (units(left + 12.0), units(middle + 4.0))];
            drawn(self.0.draw(&Rectangle::new(corners, colour.filled())))?;
            self.text(meaning, (left + 17.0, middle), HPos::Left, INK)?;
            left += 30.0 + 0.85 * LETTER_WIDTH * meaning.width() as f64;
        }
        self.headed("", remark)
    }

    /// Says why there is no picture here.
    pub(super) fn excuse(&self, why: &str) -> Result<()> {
        let (width, height) = self.size();
        self.text(why, (0.5 * width, 0.5 * height), HPos::Center, GREY)
    }

    /// Fills the canvas with a pair of axes.
    pub(super) fn panel(&self, x: Scale, y: Scale, side: Side) -> Result<Panel<'a>> {
        let ((width, height), top, bottom, right) = (self.size(), 5.0, 26.0, 16.0);
        let y = if side == Side::Numbered { y.ticked(height - top - bottom, |_| 20.0) } else { y };
        let left = if side == Side::Numbered { 12.0 + DIGIT_WIDTH * y.longest_label().max(5) as f64 } else { 12.0 };
        let x = x.ticked(width - left - right, |characters| 26.0 + DIGIT_WIDTH * characters as f64);
        let mut chart = drawn(
            ChartBuilder::on(&self.0)
                .margin_top(units(top))
                .margin_right(units(right))
                .x_label_area_size(units(bottom))
                .y_label_area_size(units(left))
                .build_cartesian_2d(x.clone(), y.clone()),
        )?;
        {
            let (x_label, y_label) = (|value: &f64| x.label(*value), |value: &f64| y.label(*value));
            let mut mesh = chart.configure_mesh();
            mesh.x_label_formatter(&x_label).y_label_formatter(&y_label).label_style(font(11.0).color(&GREY));
            mesh.axis_style(stroke(AXIS.into(), 1.0)).bold_line_style(stroke(GRID.into(), 1.0));
            if side == Side::Bare {
                mesh.disable_y_axis();
            }
            drawn(mesh.set_all_tick_mark_size(units(3.5)).draw())?;
        }
        Ok(Panel { area: chart.plotting_area().clone(), x, y })
    }
}

/// The room between a pair of axes. Points are values on them.
pub(super) struct Panel<'a> {
    area: DrawingArea<SVGBackend<'a>, Cartesian2d<Scale, Scale>>,
    pub x: Scale,
    pub y: Scale,
}

impl Panel<'_> {
    pub(super) fn size(&self) -> Point {
        Canvas(self.area.strip_coord_spec()).size()
    }

    /// A line through the points, or a dot if there is only one.
    pub(super) fn line(&self, points: &[Point], colour: impl Into<RGBAColor>, width: f64) -> Result<()> {
        match points {
            [] => Ok(()),
            [point] => self.dot(*point, colour, width.max(1.5)),
            _ => drawn(self.area.draw(&PathElement::new(points, stroke(colour.into(), width)))),
        }
    }

    /// Fills the room between a curve and a level.
    pub(super) fn fill(&self, curve: &[Point], level: f64, colour: impl Into<RGBAColor>) -> Result<()> {
        let (Some(first), Some(last)) = (curve.first(), curve.last()) else { return Ok(()) };
        let outline = [curve, &[(last.0, level), (first.0, level)]].concat();
        drawn(self.area.draw(&Polygon::new(outline, colour.into().filled())))
    }

    pub(super) fn dot(&self, at: Point, colour: impl Into<RGBAColor>, radius: f64) -> Result<()> {
        drawn(self.area.draw(&Circle::new(at, units(radius), colour.into().filled())))
    }

    /// Dots, without those that another all but hides, so that the size of the panel bounds their number.
    pub(super) fn dots(&self, points: impl Iterator<Item = Point>, colour: RGBAColor, radius: f64) -> Result<()> {
        let mut taken = rustc_hash::FxHashSet::default();
        let mut shown = points.filter(|point| {
            let (x, y) = self.area.map_coordinate(point);
            taken.insert((x / units(radius), y / units(radius)))
        });
        shown.try_for_each(|point| self.dot(point, colour, radius))
    }

    /// A short stroke up from the horizontal axis at each pixel that holds a value.
    pub(super) fn rug(&self, values: impl Iterator<Item = f64>, colour: RGBColor) -> Result<()> {
        let ((width, height), mut taken) = (self.size(), rustc_hash::FxHashSet::default());
        let mut shown = values.filter(|&x| taken.insert((width * self.x.fraction(x)) as i64));
        shown.try_for_each(|x| self.line(&[(x, self.y.at(0.0)), (x, self.y.at(7.0 / height))], colour, 1.25))
    }

    /// How far below the top of the picture a value lies, in pixels.
    pub(super) fn depth_of(&self, y: f64) -> f64 {
        f64::from(self.area.map_coordinate(&(self.x.at(0.0), y)).1) / UNITS
    }
}

fn units(pixels: f64) -> i32 {
    (UNITS * pixels).round() as i32
}

fn stroke(colour: RGBAColor, width: f64) -> ShapeStyle {
    colour.stroke_width(units(width) as u32)
}

/// The SVG back end divides a font's size by 1.24.
fn font(pixels: f64) -> FontDesc<'static> {
    FontDesc::new(FontFamily::SansSerif, 1.24 * UNITS * pixels, FontStyle::Normal)
}

fn drawn<T>(result: Result<T, DrawingAreaErrorKind<std::io::Error>>) -> Result<T> {
    result.map_err(|error| Error::new(ErrorKind::Internal, format!("cannot draw: {error}")))
}

/// With U+FFFD for the characters that XML cannot hold even when they are escaped.
pub(super) fn printable(text: &str) -> String {
    text.replace(|c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}'), "\u{fffd}")
}

/// A name that fits so many pixels, without its middle if need be: the end has the indices.
pub(super) fn shortened(name: &str, pixels: f64) -> String {
    fn leading(letters: impl Iterator<Item = char>, mut room: usize) -> Vec<char> {
        let fits =
            |letter: &char| room.checked_sub(letter.width().unwrap_or(1).max(1)).map(|left| room = left).is_some();
        letters.take_while(fits).collect()
    }
    let room = ((pixels / LETTER_WIDTH) as usize).max(9);
    if name.width() <= room {
        return name.to_owned();
    }
    let (start, end) = (leading(name.chars(), (room - 1) / 2), leading(name.chars().rev(), room / 2));
    start.into_iter().chain(['…']).chain(end.into_iter().rev()).collect()
}
