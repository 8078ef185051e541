//! Caches the tables that a reader has opened, until their files change.
//!
//! Opening a table may read all its rows to infer types, and one statement may resolve it many
//! times.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, PoisonError};

use async_trait::async_trait;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::{Session, TableFunctionArgs, TableFunctionImpl, TableProvider};
use datafusion::common::config::ParquetOptions;
use datafusion::common::{Result, exec_err};
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::ExecutionPlan;

use crate::io::files::list_files;
use crate::io::files::listed_file::ListedFile;
use crate::io::reader::call::ReaderCall;
use crate::io::reader::{Reader, ReaderArguments};

const MAX_ENTRIES: usize = 16;

/// The tables that one reader opened most recently.
#[derive(Clone, Debug)]
pub struct TableCache {
    reader: &'static Reader,
    entries: Arc<Mutex<VecDeque<CacheEntry>>>,
}

#[derive(Debug)]
struct CacheEntry {
    key: CacheKey,
    table: Arc<dyn TableProvider>,
}

/// All inputs on which an opened table depends.
#[derive(Debug, PartialEq)]
struct CacheKey {
    arguments: ReaderArguments,
    files: Vec<ListedFile>,
    parquet_options: ParquetOptions,
}

impl TableCache {
    pub fn new(reader: &'static Reader) -> Self {
        Self { reader, entries: Arc::default() }
    }

    /// Opens `files`, the current matches of `arguments.path`. The returned table lists the path
    /// again at each scan, so that a view of it does not become stale.
    pub fn create_table(
        &self,
        arguments: ReaderArguments,
        files: Vec<ListedFile>,
        session: &dyn Session,
    ) -> Result<Arc<dyn TableProvider>> {
        let schema = self.open_files(&arguments, files, session)?.schema();
        Ok(Arc::new(FileTable { cache: self.clone(), arguments, schema }))
    }

    fn open_files(
        &self,
        arguments: &ReaderArguments,
        files: Vec<ListedFile>,
        session: &dyn Session,
    ) -> Result<Arc<dyn TableProvider>> {
        let lock_entries = || self.entries.lock().unwrap_or_else(PoisonError::into_inner);
        let parquet_options = session.config_options().execution.parquet.clone();
        let key = CacheKey { arguments: arguments.clone(), files, parquet_options };
        if let Some(entry) = lock_entries().iter().find(|entry| entry.key == key) {
            return Ok(Arc::clone(&entry.table));
        }
        let call =
            ReaderCall { function_name: self.reader.name, arguments, files: &key.files, session };
        let table = (self.reader.open)(&call)?;
        let mut entries = lock_entries();
        entries.retain(|entry| entry.key.arguments != *arguments);
        entries.push_front(CacheEntry { key, table: Arc::clone(&table) });
        entries.truncate(MAX_ENTRIES);
        Ok(table)
    }
}

impl TableFunctionImpl for TableCache {
    fn call_with_args(&self, call: TableFunctionArgs) -> Result<Arc<dyn TableProvider>> {
        let arguments = self.reader.parse_arguments(call.exprs())?;
        let files = list_files(&arguments.path, call.session())?;
        self.create_table(arguments, files, call.session())
    }
}

/// A table that resolves its path at each scan, and delegates to the cached table of those files.
#[derive(Debug)]
struct FileTable {
    cache: TableCache,
    arguments: ReaderArguments,
    schema: SchemaRef,
}

#[async_trait]
impl TableProvider for FileTable {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    /// The scan uses filters only to skip partitions.
    fn supports_filters_pushdown(
        &self,
        filters: &[&Expr],
    ) -> Result<Vec<TableProviderFilterPushDown>> {
        Ok(vec![TableProviderFilterPushDown::Inexact; filters.len()])
    }

    async fn scan(
        &self,
        session: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let files = list_files(&self.arguments.path, session)?;
        let table = self.cache.open_files(&self.arguments, files, session)?;
        if table.schema() != self.schema {
            let path = &self.arguments.path;
            return exec_err!(
                "the columns of {path} have changed: recreate the view, \
                 or write FROM '{path}'"
            );
        }
        table.scan(session, projection, filters, limit).await
    }
}
