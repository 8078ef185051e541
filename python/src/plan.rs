//! The logical plan of a lazy result.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use datafusion::catalog::TableProvider;
use datafusion::common::utils::list_ndims;
use datafusion::common::{Result, TableReference};
use datafusion::datasource::provider_as_source;
use datafusion::logical_expr::{LogicalPlan, LogicalPlanBuilder};
use datafusion::prelude::DataFrame;
use datafusion_mining::render::{
    OutputFormat, RenderOptions, has_explicit_order, list_sort_columns,
};
use datafusion_mining::session::QueryState;
use pyo3::prelude::*;

use crate::rows::Rows;

/// Cloning a `LogicalPlan` recurses over its expressions, so only a query's thread, which has a
/// large stack, does that.
#[pyclass(frozen, from_py_object, module = "dfmine._native")]
#[derive(Clone)]
pub struct Plan(Arc<LogicalPlan>);

impl Plan {
    /// Returns a scan of `table` under a new name. DataFusion compares scans by name, and would
    /// merge two subqueries that read different tables of one name.
    pub fn try_new_scan(table: Arc<dyn TableProvider>) -> Result<Self> {
        static SCAN_COUNT: AtomicU64 = AtomicU64::new(0);
        let name = TableReference::bare(format!("input_{}", SCAN_COUNT.fetch_add(1, Relaxed)));
        let plan = LogicalPlanBuilder::scan(name, provider_as_source(table), None)?.build()?;
        Ok(Self(Arc::new(plan)))
    }

    pub fn logical_plan(&self) -> &Arc<LogicalPlan> {
        &self.0
    }

    /// Returns the plan with the session's current settings, and the monitor of `query`.
    pub fn to_dataframe(&self, query: &QueryState) -> Result<DataFrame> {
        let state = query.create_context().state();
        query.attach_dataframe(DataFrame::new(state, self.0.as_ref().clone()))
    }
}

impl From<DataFrame> for Plan {
    fn from(dataframe: DataFrame) -> Self {
        Self(Arc::new(dataframe.into_unoptimized_plan()))
    }
}

#[pymethods]
impl Plan {
    #[getter]
    fn column_names(&self) -> Vec<&str> {
        self.0.schema().fields().iter().map(|field| field.name().as_str()).collect()
    }

    /// For each column, the number of nested list types: 1 for an itemset and 2 for a sequence.
    #[getter]
    fn list_depths(&self) -> Vec<u64> {
        self.0.schema().fields().iter().map(|field| list_ndims(field.data_type())).collect()
    }

    /// Formats up to `max_rows` of `rows`, which this plan has returned, as a web page.
    fn render_html(&self, py: Python<'_>, rows: &Rows, max_rows: usize) -> PyResult<String> {
        let mut options = RenderOptions::new(OutputFormat::Html);
        options.max_page_rows = max_rows;
        options.is_ordered = has_explicit_order(&self.0);
        options.sort_columns = list_sort_columns(&self.0);
        py.detach(|| rows.render(&options))
    }
}
