//! Converts the errors of the algorithms crate to DataFusion's.

use datafusion::common::{DataFusionError, Result};
use datafusion_mining_algorithms::search::{SearchError, SearchResult};

/// Converts a [`SearchError`] or a [`SearchResult`] to its DataFusion equivalent. The orphan rule
/// forbids `From<SearchError> for DataFusionError` in this crate.
pub trait IntoDataFusion {
    type Output;

    fn into_datafusion(self) -> Self::Output;
}

impl IntoDataFusion for SearchError {
    type Output = DataFusionError;

    fn into_datafusion(self) -> DataFusionError {
        match self {
            Self::Cancelled => DataFusionError::Execution("the search was cancelled".into()),
            Self::OutOfMemory(reason) => DataFusionError::ResourcesExhausted(*reason),
            Self::LimitExceeded(reason) => DataFusionError::Execution(*reason),
            Self::Io(reason) => {
                DataFusionError::Execution(format!("cannot spill to disk: {reason}"))
            }
        }
    }
}

impl<T> IntoDataFusion for SearchResult<T> {
    type Output = Result<T>;

    #[inline]
    fn into_datafusion(self) -> Result<T> {
        self.map_err(SearchError::into_datafusion)
    }
}
