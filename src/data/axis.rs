//! Names for the entries of an axis.

use std::fmt;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::{Error, ErrorKind, Result};

/// The name of an axis and a label for each of its entries, such as the counties that index `alpha`.
///
/// [`Fit::label`](crate::Fit::label) attaches it to draws. Clones share the labels.
#[derive(Clone)]
pub struct NamedAxis(Arc<Parts>);

struct Parts {
    name: String,
    labels: Vec<String>,
    indices: FxHashMap<String, usize>,
}

impl NamedAxis {
    /// An axis with these labels, in order.
    ///
    /// # Errors
    /// [`ErrorKind::Data`] if a label comes twice.
    pub fn new(name: impl Into<String>, labels: impl IntoIterator<Item = impl ToString>) -> Result<NamedAxis> {
        let (name, mut indices) = (name.into(), FxHashMap::default());
        let labels: Vec<String> = labels.into_iter().map(|label| label.to_string()).collect();
        for (index, label) in labels.iter().enumerate() {
            if let Some(first) = indices.insert(label.clone(), index) {
                let message = format!("the axis {name:?} has the label {label:?} twice, at {first} and {index}");
                return Err(Error::new(ErrorKind::Data, message));
            }
        }
        Ok(NamedAxis(Arc::new(Parts { name, labels, indices })))
    }

    /// The name, which a dimension takes in Zarr.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// The labels, in order.
    pub fn labels(&self) -> &[String] {
        &self.0.labels
    }

    /// The number of labels.
    pub fn len(&self) -> usize {
        self.0.labels.len()
    }

    /// Whether there are no labels.
    pub fn is_empty(&self) -> bool {
        self.0.labels.is_empty()
    }

    /// The index that has exactly this label.
    pub fn index_of(&self, label: &str) -> Option<usize> {
        self.0.indices.get(label).copied()
    }
}

impl PartialEq for NamedAxis {
    fn eq(&self, other: &NamedAxis) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || (self.name(), self.labels()) == (other.name(), other.labels())
    }
}

impl Eq for NamedAxis {}

impl fmt::Debug for NamedAxis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("NamedAxis").field("name", &self.name()).field("labels", &self.labels()).finish()
    }
}
