//! Groups, and arrays with named dimensions, through `zarrs`.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::Value;
use zarrs::array::builder::ArrayBuilderFillValue;
use zarrs::array::{data_type, ArrayBuilder, ArrayMetadataOptions, DataType, Element};
use zarrs::filesystem::FilesystemStore;
use zarrs::group::GroupBuilder;

pub(super) type Outcome<T = ()> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// The file that describes a group or an array.
pub(super) const METADATA: &str = "zarr.json";

/// A type of element, with its data type and the value of chunks that are not stored.
pub(super) trait Stored: Element {
    fn description() -> (DataType, ArrayBuilderFillValue);
}

impl Stored for f64 {
    fn description() -> (DataType, ArrayBuilderFillValue) {
        (data_type::float64(), f64::NAN.into())
    }
}

impl Stored for i64 {
    fn description() -> (DataType, ArrayBuilderFillValue) {
        (data_type::int64(), 0i64.into())
    }
}

impl Stored for bool {
    fn description() -> (DataType, ArrayBuilderFillValue) {
        (data_type::bool(), zarrs::array::FillValue::from(false).into())
    }
}

impl Stored for String {
    fn description() -> (DataType, ArrayBuilderFillValue) {
        (data_type::string(), "".into())
    }
}

pub(super) struct Store {
    root: PathBuf,
    files: Arc<FilesystemStore>,
}

impl Store {
    pub(super) fn new(root: &Path) -> Outcome<Store> {
        fs::create_dir(root)?;
        Ok(Store { root: root.to_owned(), files: Arc::new(FilesystemStore::new(root)?) })
    }

    /// The root has the empty name.
    pub(super) fn group(&self, name: &str, attributes: Value) -> Outcome {
        let attributes = serde_json::from_value(attributes)?;
        Ok(GroupBuilder::new()
            .attributes(attributes)
            .build(self.files.clone(), &format!("/{name}"))?
            .store_metadata()?)
    }

    /// The coordinates of a dimension that has no labels.
    pub(super) fn indices(&self, group: &str, name: &str, len: usize) -> Outcome {
        self.array(group, name, &[(name, len)], (0..len as i64).collect())
    }

    /// Stores row-major elements. Draws have a chunk for each chain, and coordinates have one in all.
    pub(super) fn array<T: Stored>(
        &self,
        group: &str,
        name: &str,
        dimensions: &[(&str, usize)],
        elements: Vec<T>,
    ) -> Outcome {
        // Where the file system ignores letter case, `Sigma` would otherwise overwrite `sigma`.
        fs::create_dir(self.root.join(group).join(name)).map_err(|error| format!("the array {name:?}: {error}"))?;
        let shape: Vec<u64> = dimensions.iter().map(|&(_, len)| len as u64).collect();
        let mut chunk: Vec<u64> = shape.iter().map(|&len| len.max(1)).collect();
        if let [chains, _, ..] = &mut chunk[..] {
            *chains = 1;
        }
        let (data_type, fill) = T::description();
        let array = ArrayBuilder::new(shape, chunk, data_type, fill)
            .dimension_names(Some(dimensions.iter().map(|&(name, _)| name)))
            .build(self.files.clone(), &format!("/{group}/{name}"))?;
        array.store_metadata_opt(&ArrayMetadataOptions::default().with_include_zarrs_metadata(false))?;
        if !elements.is_empty() {
            array.store_array_subset(&array.subset_all(), elements)?;
        }
        Ok(())
    }
}
