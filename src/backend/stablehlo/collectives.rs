//! The collectives. With no channel, the specification reads their groups as replicas.

use super::printer::{Printer, Val};
use crate::ir::{Binary, Collective, Compare, Dtype, Exchange, Groups, Type};

impl Printer<'_> {
    pub(super) fn collective(&mut self, collective: &Collective, x: &Val, ty: &Type) -> Val {
        let Collective { exchange, groups } = collective;
        let merged = self.exchange(*exchange, groups, x, ty);
        if ty.dtype != Dtype::F64 || !matches!(exchange.reducer(), Some(Binary::Min | Binary::Max)) {
            return merged;
        }
        // The libraries that carry out a minimum or a maximum may drop a NaN, but a sum keeps it.
        let is_nan = self.compare(Compare::Ne, x, x);
        let flagged = self.op("convert", &[&is_nan], "", &x.ty);
        let marks = self.op("select", &[&is_nan, x, &flagged], "", &x.ty);
        let sums = self.exchange(exchange.reducing_by(Binary::Add), groups, &marks, ty);
        let has_nan = self.compare(Compare::Ne, &sums, &sums);
        self.op("select", &[&has_nan, &sums, &merged], "", ty)
    }

    fn exchange(&mut self, exchange: Exchange, groups: &Groups, x: &Val, ty: &Type) -> Val {
        let (lists, size) = (groups.lists(), groups.size());
        let axes = match exchange {
            Exchange::AllReduce(_) => String::new(),
            Exchange::AllGather { axis } => format!("all_gather_dim = {axis} : i64, "),
            Exchange::ReduceScatter { axis, .. } => format!("scatter_dimension = {axis} : i64, "),
            Exchange::AllToAll { split, join } => {
                format!(
                    "split_dimension = {split} : i64, concat_dimension = {join} : i64, split_count = {size} : i64, "
                )
            }
        };
        let attributes = format!("{axes}replica_groups = dense<{lists:?}> : tensor<{}x{size}xi64>", lists.len());
        let regions: Vec<String> = exchange.reducer().map(|by| self.combiner(by, ty.dtype)).into_iter().collect();
        self.op_with(exchange.name(), &[x], &attributes, &regions, ty)
    }
}
