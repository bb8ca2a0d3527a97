//! The energy plot (Betancourt 2016, "Diagnosing suboptimal cotangent disintegrations in Hamiltonian Monte Carlo").

use plotters::style::Color;

use super::canvas::{Svg, BLUE, ORANGE, WIDTH};
use super::distribution::curve_panel;
use super::quantity::Quantity;
use super::sample::{left_out, Sample};
use super::scale::Scale;
use crate::{Error, ErrorKind, Fit, Result};

/// The distribution of the energy about each chain's mean, and that of its changes from one draw to the next.
///
/// If the changes are much the narrower, new momenta move the sampler only slowly between energies, and the tails may be
/// missed. The picture gives the lowest E-BFMI of any chain.
///
/// # Errors
/// [`ErrorKind::Unsupported`] unless a lone gradient sampler made the fit and its energy varies, and
/// [`ErrorKind::Data`] if there are no draws.
pub fn energy(fit: &Fit) -> Result<Svg> {
    let (energy, mut levels, mut changes) = (Quantity::at(fit, "energy__")?, vec![], vec![]);
    for chain in energy.chains() {
        let mean = chain.iter().sum::<f64>() / chain.len() as f64;
        levels.extend(chain.iter().map(|level| level - mean));
        changes.extend(chain.windows(2).map(|pair| pair[1] - pair[0]));
    }
    let lowest = fit.e_bfmi().into_iter().filter(|x| !x.is_nan()).reduce(f64::min);
    let both = Sample::new(levels.iter().chain(&changes));
    let (Some(lowest), Some((low, high))) = (lowest, both.bulk()) else {
        let message = "an energy plot needs several draws of a lone gradient sampler, with energies that vary";
        return Err(Error::new(ErrorKind::Unsupported, message));
    };
    let lacking = left_out(both.non_finite, both.sorted.len() - both.count_between(low, high));
    let remark = format!("{lacking}{}lowest E-BFMI {lowest:.2}", if lacking.is_empty() { "" } else { "; " });
    let axis = Scale::new(low, high);
    let curves = [levels, changes].map(|values| Sample::new(&values).density(&axis));
    let key = [(BLUE.mix(0.6), "energy, less its mean".to_owned()), (ORANGE.mix(0.6), "change in energy".to_owned())];
    Svg::draw("The energy and its changes", (WIDTH, 220.0), |canvas| {
        let panel = curve_panel(&canvas.keyed(&key, &remark)?, axis, &curves)?;
        curves.iter().zip([BLUE, ORANGE]).try_for_each(|(curve, colour)| {
            panel.fill(curve, 0.0, colour.mix(0.25))?;
            panel.line(curve, colour, 1.5)
        })
    })
}
