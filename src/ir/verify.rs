//! Checks a function against the invariants in the [module's documentation](super).

use super::{Block, Function, Value};
use crate::{Error, ErrorKind, Result};

#[derive(Clone, Copy, PartialEq)]
enum State {
    Undefined,
    Visible { depth: usize },
    Closed,
}

impl Function {
    /// `stage` names what made the function, for the error.
    pub(crate) fn verify(&self, stage: &str) -> Result<()> {
        self.verify_block(&self.body, 0, &mut vec![State::Undefined; self.value_count()]).map_err(|fault| {
            Error::new(ErrorKind::Internal, format!("invalid IR in `{}` after {stage}: {fault}", self.name))
        })
    }

    fn verify_block(&self, block: &Block, depth: usize, states: &mut [State]) -> Result<(), String> {
        let define = |values: &[Value], states: &mut [State]| {
            values.iter().try_for_each(|value| {
                match std::mem::replace(&mut states[value.index()], State::Visible { depth }) {
                    State::Undefined => Ok(()),
                    _ => Err(format!("{value} is defined twice")),
                }
            })
        };
        let read = |value: Value, states: &[State]| match states[value.index()] {
            State::Visible { depth: home } if home == depth || block.captures.binary_search(&value).is_ok() => Ok(()),
            State::Visible { .. } => Err(format!("{value} is missing from its region's captures")),
            State::Undefined | State::Closed => Err(format!("{value} is not in scope")),
        };
        define(&block.params, states)?;
        for inst in self.insts(block) {
            let within = |fault| format!("{fault}, in `{}` from {}", inst.op, inst.location);
            inst.uses().try_for_each(|value| read(value, states)).map_err(within)?;
            inst.regions.iter().try_for_each(|region| self.verify_block(region, depth + 1, states))?;
            if self.result_types(inst).map_err(within)? != self.types(&inst.results) {
                return Err(within("the results have the wrong types".to_owned()));
            }
            define(&inst.results, states).map_err(within)?;
        }
        block.results.iter().try_for_each(|&value| read(value, states))?;
        for value in block.params.iter().chain(self.insts(block).flat_map(|inst| &inst.results)) {
            states[value.index()] = State::Closed;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use crate::ir::*;

    /// Doubles a vector three times, and adds the exponential of the original each time.
    fn sound() -> Function {
        trace::function("doubling", &[Type::new(Dtype::F64, &[2])], Options::default(), |args| {
            let growth = args[0].unary(Unary::Exp);
            repeat(3i64.into(), 3, args, |_, state| Step::next(vec![state[0] + state[0] + growth], vec![])).state
        })
        .unwrap()
    }

    #[test]
    fn a_traced_function_verifies_and_prints() {
        sound().verify("tracing").unwrap();
        let expected = "\
fn doubling (v0: f64[2]) {
  v1: f64[2] = exp v0
  v2: i64 = 3
  v7: bool = true
  v8: i64, v9: f64[2] = loop[3] v2 v0 (v3: i64, v4: f64[2]) {
    v5: f64[2] = add v4 v4
    v6: f64[2] = add v5 v1
    yield v7 v6
  }
  yield v9
}";
        assert_eq!(sound().to_string(), expected);
    }

    #[test]
    fn broken_functions_are_refused() {
        type Damage = fn(&mut Function);
        let cases: [(Damage, &str); 6] = [
            (|f| f.body.insts.swap(0, 3), "v2 is not in scope"),
            (|f| f.body.results[0] = Value(6), "v6 is not in scope"),
            (|f| f.body.insts.insert(0, InstId(0)), "v1 is defined twice"),
            (|f| f.insts[0].op = Op::Unary(Unary::Not), "`not` cannot take (f64[2])"),
            (|f| f.values[1].ty.shape = vec![3], "the results have the wrong types, in `exp`"),
            (|f| f.insts[5].regions[0].captures.clear(), "v1 is missing from its region's captures"),
        ];
        for (damage, fault) in cases {
            let mut function = sound();
            damage(&mut function);
            let error = function.verify("damage").unwrap_err().to_string();
            assert!(error.contains(fault) && error.contains("after damage"), "{error}");
        }
    }
}
