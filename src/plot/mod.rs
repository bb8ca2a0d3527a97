//! Pictures of a fit as SVG, and the report that gathers them on one page.
//!
//! [`Fit::report`](crate::Fit::report) chooses the pictures itself. The functions here draw one picture of the addresses
//! that you name. An address is as for [`Fit::draws`](crate::Fit::draws), and an array stands for each of its elements.
//!
//! Draws that are NaN or infinite are left out, and the picture says how many. Of more than 8 chains, a picture that
//! tells chains apart shows the 8 that agree least with the others.
//!
//! # Errors
//!
//! A function of a fit gives [`Address`](crate::ErrorKind::Address) or [`Index`](crate::ErrorKind::Index) as `Fit::draws`
//! does, [`Data`](crate::ErrorKind::Data) if there is nothing to draw, and [`Limit`](crate::ErrorKind::Limit) for more
//! quantities than it states.

mod calibration;
mod canvas;
mod chains;
mod distribution;
mod energy;
mod forest;
mod pair;
mod predictive;
mod quantity;
mod ranks;
mod report;
mod sample;
mod scale;

pub(crate) use calibration::{ranks_of_truths, TruthRanks};
pub use canvas::Svg;
pub use chains::{density, rank, trace};
pub use energy::energy;
pub use forest::forest;
pub use pair::pair;
pub use predictive::{predictive_check, predictive_intervals};
pub use report::Report;
