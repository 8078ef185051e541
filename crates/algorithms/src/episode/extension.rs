//! The children of a node of the search tree.

use crate::sequence::prefix::SequenceExtension;

/// A frequent extension of a prefix.
#[derive(Clone, Copy, Debug)]
pub struct EpisodeExtension {
    pub extension: SequenceExtension,
    pub count: u64,
    /// The index of the extension in the data of its projection.
    pub index: u32,
    /// The number of events at which its matches end, if a scan of windows has counted it.
    pub end_count: u32,
}

impl EpisodeExtension {
    /// Creates an extension whose `index` and `end_count` are 0.
    pub fn new(extension: SequenceExtension, count: u64) -> Self {
        Self { extension, count, index: 0, end_count: 0 }
    }
}

pub fn compute_mean_count(extensions: &[EpisodeExtension]) -> f64 {
    extensions.iter().map(|frequent| frequent.count as f64).sum::<f64>() / extensions.len() as f64
}
