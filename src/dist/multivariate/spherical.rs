//! Vectors of independent normal variates with mean 0 and one scale, given that they lie on a plane or a sphere.

use std::any::Any;

use super::{at_caller, misfit, UniformSphere, ZeroSumNormal};
use crate::dist::parameter::{require, Domain};
use crate::dist::site::lifted;
use crate::dist::univariate::Univariate;
use crate::dist::{last_axis, Density, Iid, Normal};
use crate::ir::{Node, Severity};
use crate::lang::linalg::matrix::leading;
use crate::lang::Real;
use crate::ErrorKind;

/// Modifiers of the vectors along the last axis. Their location must be 0, and the entries of each must share a scale.
impl Iid<Normal> {
    /// Conditions each vector on summing to zero, and normalises the density again.
    #[track_caller]
    pub fn sum_to_zero(&self) -> ZeroSumNormal {
        at_caller(|| {
            let (scales, size) = self.spherical("sum_to_zero");
            ZeroSumNormal::new(scales, size)
        })
    }

    /// Conditions each vector on having length 1, which makes it uniform on the sphere whatever its scale.
    #[track_caller]
    pub fn unit_vector(&self) -> Iid<UniformSphere> {
        at_caller(|| {
            let (scales, size) = self.spherical("unit_vector");
            Domain::Positive.check("scale", "Normal", scales.0, Severity::Rejects);
            UniformSphere::new(size).iid(scales.0.shape())
        })
    }

    /// The scale of each vector, and their length.
    fn spherical(&self, modifier: &str) -> (Real, usize) {
        let batch = self.batch();
        let family: &dyn Any = &*batch.family;
        let mut normal = *family.downcast_ref::<Normal>().expect("`.iid` keeps the family");
        let [location, scale] = [0, 1].map(|k| *normal.parameters()[k].2);
        let rule = format!("the location of Normal before `.{modifier}()` must be 0");
        require(Real(location).eq(0.0), location, Severity::Rejects, ErrorKind::Parameter, rule);
        let Some((&size, vectors)) = batch.shape.split_last().filter(|_| last_axis::len(scale) == 1) else {
            let found = format!("the value has shape {:?} and the scale {:?}", batch.shape, scale.shape());
            misfit(format!("`.{modifier}()` needs vectors whose entries share a scale, but {found}"));
            return (Real(Node::POISON), 2);
        };
        (Real(lifted(scale.reshape(&leading(scale, 1)), vectors.len()).broadcast(vectors)), size)
    }
}
