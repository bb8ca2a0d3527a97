//! Split densities, run in lockstep, against the unsplit ones.

mod generated;
mod models;
mod refusals;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::{Rows, Sharded, Split};
use crate::autodiff::value_and_gradient;
use crate::ir::{interpret, interpret_replicas, Function, Op, Tensor};
use crate::model::Target;
use crate::optimize::journal::without;
use crate::{Choices, Model, Result};

/// It leaves the last of four shards short, and the last of six empty.
const N: usize = 25;

fn reals(len: usize, seed: u64) -> Vec<f64> {
    let mut rng = StdRng::seed_from_u64(seed);
    (0..len).map(|_| rng.random_range(-1.0..1.0)).collect()
}

struct Case {
    target: Target,
    density: Function,
    arrays: Vec<Sharded>,
}

impl Case {
    fn new(model: &Model<impl Fn()>, given: &Choices, rows: &Rows) -> Result<Case> {
        let target = Target::new(model, given).unwrap();
        let split = Split::new(rows, &target)?;
        let (density, arrays) = without(target.program().switched_off, || split.density(&target))?;
        split.outputs(&target)?;
        Ok(Case { target, density, arrays })
    }

    fn run(&self, position: &[f64]) -> Result<Vec<Tensor>> {
        let position = Tensor::of(&[position.len()], position.iter().copied());
        let args = |shard| [position.clone()].into_iter().chain(self.arrays.iter().map(|it| it.part(shard))).collect();
        let mut each = interpret_replicas(&self.density, (0..self.arrays[0].shards).map(args).collect())?;
        each.dedup();
        assert_eq!(each.len(), 1, "the devices disagree");
        Ok(each.remove(0))
    }

    /// Gives whether the position has a density.
    #[track_caller]
    fn assert_agrees_at(&self, position: &[f64]) -> bool {
        let whole = value_and_gradient(&self.target.log_density, Default::default()).unwrap();
        let expected = interpret(&whole, vec![Tensor::of(&[position.len()], position.iter().copied())]).unwrap();
        let found = self.run(position).unwrap();
        let has_density = |results: &[Tensor]| results[1].get(0).bits != 0 && results[0].get(0).to_f64().is_finite();
        assert_eq!(has_density(&found), has_density(&expected), "{}", self.density);
        let [found, wanted] = [&found, &expected].map(|it| [it[0].to_f64s(), it[2].to_f64s()].concat());
        let size = wanted.iter().fold(1.0, |size: f64, x| size.max(x.abs()));
        let is_close = found.iter().zip(&wanted).all(|(a, b)| (a - b).abs() <= 1e-11 * size);
        assert!(is_close || !has_density(&expected), "{found:?}, not {wanted:?}\n{}", self.density);
        has_density(&expected)
    }

    /// The most elements in an array of data that every device holds.
    fn largest_whole(&self) -> usize {
        let data = self.density.insts(&self.density.body).filter(|inst| matches!(inst.op, Op::Data(_)));
        let is_counter = |tensor: &Tensor| tensor.words().iter().copied().eq(0..tensor.ty().len() as u64);
        data.map(|inst| if let Op::Data(it) = &inst.op { it } else { unreachable!() })
            .filter(|tensor| !is_counter(tensor))
            .map(|tensor| tensor.ty().len())
            .max()
            .unwrap_or(0)
    }
}

/// The split density is the unsplit one, for one `all_reduce`, and no device holds an array of all the rows.
#[track_caller]
fn assert_splits(model: Model<impl Fn()>, given: &Choices, name: impl Fn(Rows) -> Rows) {
    for shards in [1, 4, 5, 6] {
        let case = Case::new(&model, given, &name(Rows::shards(shards))).unwrap();
        assert!(case.assert_agrees_at(&reals(case.target.dimension, shards as u64)));
        assert_eq!(case.density.collectives(&case.density.body).len(), usize::from(shards > 1));
        assert!(case.arrays.len() > 1 && (shards == 1 || case.largest_whole() < N - 1), "{}", case.density);
    }
}
