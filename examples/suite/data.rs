//! posteriordb's data, in which other fields give the sizes.

use std::path::Path;

use anyhow::Result;
use genjit::data::Json;
use ndarray::{Array1, Array2};

pub struct Data {
    pub fields: Json,
}

impl Data {
    pub fn read(path: &Path) -> Result<Data> {
        Ok(Data { fields: Json::read(path)? })
    }

    pub fn vector(&self, name: &str, len: &str) -> Result<Array1<f64>> {
        Ok(self.fields.vector(name, self.fields.count(len)?)?.into())
    }

    pub fn matrix(&self, name: &str, rows: &str, columns: &str) -> Result<Array2<f64>> {
        Ok(self.fields.matrix(name, self.fields.count(rows)?, self.fields.count(columns)?)?)
    }
}
