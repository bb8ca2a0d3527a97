//! The integrator on a harmonic oscillator, for which its orbit has a closed form.

use super::{assert_close, call, compile, gaussian, vector, vector_type};
use crate::infer::hamiltonian::{Correction, Factor};
use crate::ir::{Dtype, Tensor, Type};
use crate::Real;

const PRECISION: f64 = 9.0;
const SCALE: f64 = 0.5;
const FREQUENCY: f64 = 1.5;

/// The position, the momentum and the energy after each of `count` steps.
fn orbit(mut position: f64, mut momentum: f64, step: f64, count: usize) -> Vec<[f64; 3]> {
    let potential = gaussian(&[PRECISION]);
    let leapfrog = compile(&[vector_type(1), vector_type(1), Type::scalar(Dtype::F64)], |args| {
        let hamiltonian = potential.under(Factor { scale: Real::full(1, SCALE) }, Correction::none());
        let (_, [heading, _]) = hamiltonian.depart(potential.at(Real(args[0])), Real(args[1]), Real(args[2]));
        let (place, energy, _, momentum) = hamiltonian.leapfrog(heading, |momentum| momentum);
        vec![place.position.0, momentum.0, energy.0]
    });
    let advance = |_| {
        let next = call(&leapfrog, &[vector(&[position]), vector(&[momentum]), Tensor::scalar(step)]).map(|x| x[0]);
        [position, momentum, _] = next;
        next
    };
    (0..count).map(advance).collect()
}

/// With h = ωε, each step turns through arccos(1 − h²/2), and the energy less h²/4 of the potential stays constant.
#[test]
fn the_orbit_and_its_energy_are_those_of_the_closed_form() {
    for step in [0.01, 0.3, 1.2] {
        let h: f64 = FREQUENCY * step;
        for (k, [position, _, energy]) in orbit(2.0, 0.0, step, 500).into_iter().enumerate() {
            let potential = |x: f64| 0.5 * PRECISION * x * x;
            let angle = (k + 1) as f64 * 2.0 * (h / 2.0).asin();
            let conserved = energy - h * h / 4.0 * potential(position);
            assert_close(&[position, conserved], &[2.0 * angle.cos(), (1.0 - h * h / 4.0) * potential(2.0)]);
        }
    }
}

#[test]
fn a_negative_step_or_a_reversed_momentum_retraces_the_orbit() {
    let [position, momentum, _] = orbit(0.7, -1.3, 0.4, 100)[99];
    assert_close(&orbit(position, momentum, -0.4, 100)[99][..2], &[0.7, -1.3]);
    assert_close(&orbit(position, -momentum, 0.4, 100)[99][..2], &[0.7, 1.3]);
}

#[test]
fn an_overflow_has_infinite_energy() {
    for (position, momentum) in [(1e200, 0.0), (0.0, f64::INFINITY), (f64::NAN, 0.0)] {
        assert_eq!(orbit(position, momentum, 0.1, 1)[0][2], f64::INFINITY);
    }
}
