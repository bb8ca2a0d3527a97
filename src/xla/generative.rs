//! `simulate` and `generate`, as modules from a key to a trace.

use super::folder::{Entry, Folder};
use crate::generative::method::Method;
use crate::ir::{trace, Dtype, Node, Options, Type};
use crate::model::{Constraints, Slot};
use crate::optimize::optimize;
use crate::{Choices, CompiledModel, Result};

/// Adds `generate` if there are choices, which become its data, and otherwise `simulate`.
pub(super) fn add(folder: &mut Folder, model: &CompiledModel, given: Option<&Choices>) -> Result<()> {
    let (layout, program) = (&*model.layout, &model.layout.program);
    let constraints = Constraints::new(program, given.unwrap_or(&Choices::new()))?;
    program.refuse_undrawable(&constraints)?;
    let (name, method, operands) = match given {
        Some(_) => ("generate", Method::Generate.function(layout)?, model.operands(&constraints)),
        None => ("simulate", Method::Simulate.function(layout)?, vec![]),
    };
    let name_of = |slot: Slot| match slot {
        Slot::Score => Some("score".to_owned()),
        Slot::Values(id) => Some(format!("values/{}", program.graph.sites[id].path)),
        Slot::Reached(id) => Some(format!("reached/{}", program.graph.sites[id].path)),
        Slot::Returned(k) => Some(format!("returned/{k}")),
        _ => None,
    };
    let names: Vec<Option<String>> = layout.slots().map(name_of).chain([given.map(|_| "weight".to_owned())]).collect();
    let function = trace::function(name, &[Type::scalar(Dtype::I64)], Options::default(), |key| {
        let results =
            method.inline(&[key[0]].into_iter().chain(operands.into_iter().map(Node::data)).collect::<Vec<_>>());
        for (slot, &flags) in layout.slots().zip(&results) {
            if let Slot::Reached(id) = slot {
                constraints.require_reached(id, flags);
            }
        }
        names.iter().zip(results).filter_map(|(name, result)| name.as_ref().and(Some(result))).collect()
    })?;
    folder.add(name, Entry::new(optimize(&function)?).named(["key"], names.into_iter().flatten()))
}
