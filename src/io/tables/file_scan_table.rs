//! A table of Parquet, Arrow or newline-delimited JSON files, read by DataFusion's own file scans.
//!
//! Files with the same schema and format share a scan. A projection casts each scan to the merged
//! schema, and a union combines them. The plan has only DataFusion's operators, so it accepts
//! filters and projections, and a cluster's executors can run it.
//!
//! UPSTREAM(datafusion): `ListingTable` accepts no list of files with partition values, its Arrow
//! scan matches columns by position, and it prunes `month = 2` to the directory `month=2/` only.

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::array::{Array, ArrayRef};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Decimal128Type, SchemaRef};
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::cast::as_primitive_array;
use datafusion::common::{DataFusionError, Result, ScalarValue, Statistics, plan_err};
use datafusion::datasource::file_format::FileFormat;
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::physical_plan::{FileGroup, FileScanConfigBuilder};
use datafusion::datasource::table_schema::TableSchemaBuilder;
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::logical_expr::{Expr, TableType};
use datafusion::physical_expr::expressions::{self, Column, lit};
use datafusion::physical_plan::empty::EmptyExec;
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::union::UnionExec;
use datafusion::physical_plan::{ExecutionPlan, execute_stream};
use futures::{StreamExt, TryStreamExt, stream};

use super::schema_merge::{SchemaMerger, is_inexact_cast};
use crate::common::blocking::block_on;
use crate::io::files::partitions::PartitionColumns;
use crate::io::reader::call::ReaderCall;

/// The properties of a file that determine its scan. Files with equal layouts share a scan.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct FileLayout {
    pub schema: SchemaRef,
    /// The types in which to decode a Parquet file, if they differ from its declared types.
    pub schema_hint: Option<SchemaRef>,
    /// Arrow streams and Arrow files need separate scans.
    pub is_arrow_stream: bool,
}

impl FileLayout {
    pub fn new(schema: SchemaRef) -> Self {
        Self { schema, schema_hint: None, is_arrow_stream: false }
    }
}

/// A table with the merged schema of its files.
#[derive(Debug)]
pub struct FileScanTable {
    schema: SchemaRef,
    format: Arc<dyn FileFormat>,
    store_url: ObjectStoreUrl,
    scans: Vec<FileScan>,
    /// The partition columns that no file also contains.
    pruning_columns: PartitionColumns,
}

/// The files that have one layout.
#[derive(Debug)]
struct FileScan {
    file_schema: SchemaRef,
    partition_columns: PartitionColumns,
    /// For each column of the table, its index among the file columns and partition columns.
    source_indices: HashMap<usize, usize>,
    files: Vec<ScannedFile>,
}

/// One file of a [`FileScan`].
#[derive(Debug)]
struct ScannedFile {
    /// The index in `ReaderCall::files`.
    index: usize,
    file: PartitionedFile,
}

impl FileScanTable {
    /// `layouts` has an entry for each of `call.files`: `None` for a file of zero bytes.
    pub fn try_new(
        call: &ReaderCall,
        format: Arc<dyn FileFormat>,
        layouts: Vec<Option<FileLayout>>,
    ) -> Result<Self> {
        let all_partition_columns = PartitionColumns::from_files(call.files)?;
        let mut scans = Vec::new();
        let mut scan_indices = HashMap::new();
        for (index, layout) in layouts.into_iter().enumerate() {
            let Some(layout) = layout else { continue };
            let scan_index = *scan_indices.entry(layout.clone()).or_insert(scans.len());
            if scan_index == scans.len() {
                scans.push(FileScan {
                    partition_columns: all_partition_columns.exclude_columns(&layout.schema)?,
                    file_schema: layout.schema,
                    source_indices: HashMap::new(),
                    files: Vec::new(),
                });
            }
            let scan = &mut scans[scan_index];
            let mut file = PartitionedFile::new_from_meta(call.files[index].to_object_meta()?);
            file.partition_values = scan.partition_columns.get_values(index)?;
            file.arrow_schema = layout.schema_hint;
            scan.files.push(ScannedFile { index, file });
        }
        if scans.is_empty() {
            return plan_err!("{} is empty: the file has zero bytes", call.files[0].name);
        }

        // The first pass puts the columns of all files before the partition columns.
        let mut merger = SchemaMerger::default();
        let mut pruning_columns = all_partition_columns;
        for scan in &scans {
            merger.add_schema(&scan.file_schema, &call.files[scan.files[0].index].name)?;
            pruning_columns = pruning_columns.exclude_columns(&scan.file_schema)?;
        }
        for scan in &mut scans {
            let schema = scan.partition_columns.append_to_schema(&scan.file_schema);
            let indices = merger.add_schema(&schema, &call.files[scan.files[0].index].name)?;
            scan.source_indices = indices.into_iter().zip(0..).collect();
        }
        let schema = Arc::new(merger.into_schema());
        let store_url = call.files[0].store_url();
        let table = Self { schema, format, store_url, scans, pruning_columns };
        table.check_inexact_casts(call)?;
        Ok(table)
    }

    /// Returns an error if a column of integers is merged with doubles, and a value would round.
    fn check_inexact_casts(&self, call: &ReaderCall) -> Result<()> {
        for scan in &self.scans {
            for (column_index, field) in self.schema.fields().iter().enumerate() {
                let source_index = scan.source_indices.get(&column_index);
                let source = source_index.and_then(|&index| scan.file_schema.fields().get(index));
                if source
                    .is_some_and(|source| is_inexact_cast(source.data_type(), field.data_type()))
                    && !self.all_scan_arrays_match(scan, column_index, call, is_exact_as_double)?
                {
                    return plan_err!(
                        "the column {} contains doubles in some files of '{}', and in others \
                         integers that a double would round; read the files separately, cast the \
                         column and combine them with UNION ALL BY NAME",
                        field.name(),
                        call.arguments.path
                    );
                }
            }
        }
        Ok(())
    }

    /// Reads the column `name`, and returns whether `predicate` is true for all its arrays.
    pub fn all_arrays_match(
        &self,
        name: &str,
        call: &ReaderCall,
        predicate: fn(&ArrayRef) -> Result<bool>,
    ) -> Result<bool> {
        let column_index = self.schema.index_of(name)?;
        for scan in &self.scans {
            if !self.all_scan_arrays_match(scan, column_index, call, predicate)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// As `all_arrays_match`, for one scan. `predicate` receives the arrays in the files' own type.
    fn all_scan_arrays_match(
        &self,
        scan: &FileScan,
        column_index: usize,
        call: &ReaderCall,
        predicate: fn(&ArrayRef) -> Result<bool>,
    ) -> Result<bool> {
        let Some(&source_index) = scan.source_indices.get(&column_index) else { return Ok(true) };
        let files = scan.files.iter().map(|scanned| scanned.file.clone()).collect();
        block_on(async {
            let plan = self.plan_scan(scan, files, vec![source_index], None, call.session).await?;
            let mut batches = execute_stream(plan, call.session.task_ctx())?;
            while let Some(batch) = batches.try_next().await? {
                call.check_interrupted()?;
                if !predicate(batch.column(0))? {
                    return Ok(false);
                }
            }
            Ok(true)
        })
    }

    async fn plan_scan(
        &self,
        scan: &FileScan,
        mut files: Vec<PartitionedFile>,
        source_indices: Vec<usize>,
        limit: Option<usize>,
        session: &dyn Session,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let table_schema = TableSchemaBuilder::from(&scan.file_schema)
            .with_table_partition_cols(scan.partition_columns.fields().to_vec())
            .build();
        let mut statistics = Statistics::new_unknown(table_schema.table_schema());
        if session.config().collect_statistics() {
            files = self.collect_statistics(files, &scan.file_schema, session).await?;
            let file_statistics = files.iter().filter_map(|file| file.statistics.as_deref());
            statistics = Statistics::try_merge_iter(file_statistics, table_schema.table_schema())?;
        }
        let is_ordering_common = files.iter().all(|file| file.ordering == files[0].ordering);
        let ordering = files[0].ordering.clone().filter(|_| is_ordering_common);
        let source = self.format.file_source(table_schema);
        let config = FileScanConfigBuilder::new(self.store_url.clone(), source)
            .with_file_groups(
                FileGroup::new(files).split_files(session.config().target_partitions()),
            )
            .with_statistics(statistics)
            .with_output_ordering(ordering.into_iter().collect())
            .with_projection_indices(Some(source_indices))?
            .with_limit(limit)
            .build();
        self.format.create_physical_plan(session, config).await
    }

    async fn collect_statistics(
        &self,
        files: Vec<PartitionedFile>,
        file_schema: &SchemaRef,
        session: &dyn Session,
    ) -> Result<Vec<PartitionedFile>> {
        let store = &session.runtime_env().object_store(&self.store_url)?;
        let files = stream::iter(files).map(|file| async move {
            let schema = Arc::clone(file_schema);
            let metadata = self
                .format
                .infer_stats_and_ordering(session, store, schema, &file.object_meta)
                .await?;
            let file = file.with_statistics(Arc::new(metadata.statistics));
            Ok::<_, DataFusionError>(file.with_ordering(metadata.ordering))
        });
        let concurrency = session.config_options().execution.meta_fetch_concurrency.get();
        files.boxed().buffered(concurrency).try_collect().await
    }

    /// Casts the output of `input` to the table's types, and fills the columns that `scan` lacks
    /// with NULL. `input` has those columns of `projection` that `scan` contains.
    fn adapt_scan(
        &self,
        scan: &FileScan,
        input: Arc<dyn ExecutionPlan>,
        projection: &[usize],
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let input_schema = input.schema();
        let mut input_fields = input_schema.fields().iter().enumerate();
        let mut expressions = Vec::new();
        let mut is_identity = true;
        for column_index in projection {
            let field = self.schema.field(*column_index);
            let is_present = scan.source_indices.contains_key(column_index);
            let expression = match is_present.then(|| input_fields.next()).flatten() {
                Some((index, source)) => {
                    is_identity &= source.name() == field.name();
                    is_identity &= source.data_type() == field.data_type();
                    let column = Arc::new(Column::new(source.name(), index));
                    expressions::cast(column, &input_schema, field.data_type().clone())?
                }
                None => {
                    is_identity = false;
                    lit(ScalarValue::try_new_null(field.data_type())?)
                }
            };
            expressions.push((expression, field.name().clone()));
        }
        Ok(if is_identity { input } else { Arc::new(ProjectionExec::try_new(expressions, input)?) })
    }
}

fn is_exact_as_double(integers: &ArrayRef) -> Result<bool> {
    let integers = cast(integers, &DataType::Decimal128(38, 0))?;
    let mut values =
        as_primitive_array::<Decimal128Type>(&integers as &dyn Array)?.iter().flatten();
    Ok(values.all(|value| value as f64 as i128 == value))
}

#[async_trait]
impl TableProvider for FileScanTable {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    async fn scan(
        &self,
        session: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let projection =
            projection.cloned().unwrap_or_else(|| (0..self.schema.fields().len()).collect());
        let is_required = self.pruning_columns.prune_files(filters, session);
        let mut plans = Vec::new();
        for scan in &self.scans {
            let files = scan.files.iter().filter(|scanned| is_required[scanned.index]);
            let files: Vec<_> = files.map(|scanned| scanned.file.clone()).collect();
            if files.is_empty() {
                continue;
            }
            let source_indices =
                projection.iter().filter_map(|index| scan.source_indices.get(index));
            let source_indices = source_indices.copied().collect();
            let plan = self.plan_scan(scan, files, source_indices, limit, session).await?;
            plans.push(self.adapt_scan(scan, plan, &projection)?);
        }
        if plans.is_empty() {
            return Ok(Arc::new(EmptyExec::new(Arc::new(self.schema.project(&projection)?))));
        }
        UnionExec::try_new(plans)
    }
}
