//! Numbers, vectors and matrices from a JSON object.

use std::path::Path;

use anyhow::{ensure, Context, Result};
use ndarray::{Array1, Array2};
use serde::de::DeserializeOwned;
use serde_json::Value;

pub struct Data {
    fields: Value,
    file: String,
}

impl Data {
    pub fn read(path: &Path) -> Result<Data> {
        let file = path.display().to_string();
        let text = std::fs::read_to_string(path).with_context(|| format!("cannot read {file}"))?;
        let fields =
            serde_json::from_str(text.trim_start_matches('\u{feff}')).with_context(|| format!("{file} is not JSON"))?;
        Ok(Data { fields, file })
    }

    pub fn get<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        let field = self.fields.get(name).with_context(|| format!("{} has no field `{name}`", self.file))?;
        T::deserialize(field).with_context(|| format!("in field `{name}` of {}", self.file))
    }

    /// A vector whose length is the field `len`.
    pub fn vector(&self, name: &str, len: &str) -> Result<Array1<f64>> {
        let (vector, expected): (Vec<f64>, usize) = (self.get(name)?, self.get(len)?);
        ensure!(
            vector.len() == expected,
            "`{name}` in {} has {} entries, but `{len}` is {expected}",
            self.file,
            vector.len()
        );
        Ok(vector.into())
    }

    /// A list of rows, whose sizes are the fields `rows` and `columns`.
    pub fn matrix(&self, name: &str, rows: &str, columns: &str) -> Result<Array2<f64>> {
        let (matrix, shape): (Vec<Vec<f64>>, (usize, usize)) = (self.get(name)?, (self.get(rows)?, self.get(columns)?));
        let fits = matrix.len() == shape.0 && matrix.iter().all(|row| row.len() == shape.1);
        ensure!(fits, "`{name}` in {} must have `{rows}` = {} rows of `{columns}` = {}", self.file, shape.0, shape.1);
        Ok(Array2::from_shape_vec(shape, matrix.concat())?)
    }
}
