//! `CREATE EXTERNAL TABLE`. CSV and JSON files are read with `read_csv` and `read_json`, as paths
//! are.
// UPSTREAM(datafusion-datasource-csv): its reader infers types from the first rows only, and reads
// the code `007` as the number 7.

use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::{Schema, SchemaRef};
use datafusion::catalog::{Session, TableFunctionArgs, TableProvider, TableProviderFactory};
use datafusion::common::{
    Column, Constraints, Result, TableReference, internal_datafusion_err, plan_datafusion_err,
    plan_err, project_schema,
};
use datafusion::datasource::file_format::FileFormat;
use datafusion::datasource::listing::{ListingOptions, ListingTableUrl};
use datafusion::datasource::listing_table_factory::ListingTableFactory;
use datafusion::datasource::{ViewTable, provider_as_source};
use datafusion::execution::SessionState;
use datafusion::logical_expr::{
    CreateExternalTable, Expr, LogicalPlan, LogicalPlanBuilder, TableProviderFilterPushDown,
    TableType, cast, lit,
};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::empty::EmptyExec;
use datafusion::prelude::SessionContext;
use futures::TryStreamExt;
use url::Url;

use super::catalog::{CatalogLock, TableCreation};
use crate::io::{expand_home_directory, is_data_file};

/// A table over files. It keeps its `command` and `format`, which `INSERT` needs to add a file.
#[derive(Debug)]
pub struct ExternalTable {
    pub command: CreateExternalTable,
    pub format: Arc<dyn FileFormat>,
    schema: SchemaRef,
    source: ExternalSource,
}

#[derive(Debug)]
enum ExternalSource {
    /// A table that is not CSV with declared columns. Scans are delegated to the provider.
    Provider(Arc<dyn TableProvider>),
    /// CSV with declared columns. Each scan casts the reader's text to their types.
    DeclaredCsv(ReaderCall),
}

/// A call of `read_csv` or `read_json` without its path.
#[derive(Debug)]
struct ReaderCall {
    function: &'static str,
    /// Alternating option names and option values.
    options: Vec<Expr>,
}

pub async fn create_external_table(
    ctx: &SessionContext,
    mut command: CreateExternalTable,
    catalog_lock: &CatalogLock,
) -> Result<()> {
    let creation = TableCreation {
        name: command.name.clone(),
        if_not_exists: command.if_not_exists,
        or_replace: command.or_replace,
    };
    if !creation.should_create_table(ctx)? {
        return Ok(());
    }
    if command.unbounded || command.temporary {
        let modifier = if command.unbounded { "UNBOUNDED" } else { "TEMPORARY" };
        return plan_err!(
            "the external table {} cannot be {modifier}; to read a pipe, use read_csv",
            command.name
        );
    }
    for location in &mut command.locations {
        *location = expand_home_directory(Path::new(location)).to_string_lossy().into_owned();
    }
    // DataFusion does not enforce `PRIMARY KEY` or `UNIQUE`, but its optimizer would rely on them.
    command.constraints = Constraints::default();
    let table = ExternalTable::try_new(command, ctx.state()).await?;
    creation.register_table(ctx, Arc::new(table), catalog_lock).await
}

impl ExternalTable {
    async fn try_new(command: CreateExternalTable, state: SessionState) -> Result<Self> {
        let file_type = command.file_type.to_lowercase();
        let factory = state.get_file_format_factory(&file_type).ok_or_else(|| {
            plan_datafusion_err!("STORED AS must be PARQUET, ARROW, CSV or JSON, not {file_type}")
        })?;
        let format = factory.create(&state, &command.options)?;
        let has_columns = !command.schema.fields().is_empty();
        let provider = match ReaderCall::from_command(&command, &state) {
            Ok(Some(reader)) if !has_columns => reader.open_all(&command.locations, &state)?,
            Ok(Some(reader)) if file_type == "csv" => {
                // As in DataFusion, the partition columns come last.
                let mut fields = command.schema.fields().to_vec();
                let partition_columns = &command.table_partition_cols;
                fields.sort_by_key(|field| {
                    partition_columns.iter().position(|name| name == field.name())
                });
                let source = ExternalSource::DeclaredCsv(reader);
                return Ok(Self { command, format, schema: Arc::new(Schema::new(fields)), source });
            }
            Err(error) if !has_columns => return Err(error),
            Ok(None)
                if !has_columns && let Some(table) = open_directory(&command, &state).await? =>
            {
                table
            }
            _ => {
                let mut command = command.clone();
                command.locations = command
                    .locations
                    .iter()
                    .map(|location| escape_location(location))
                    .collect::<Result<_>>()?;
                ListingTableFactory::new().create(&state, &command).await?
            }
        };
        Ok(Self {
            command,
            format,
            schema: provider.schema(),
            source: ExternalSource::Provider(provider),
        })
    }

    /// Returns the declared partition columns. If there are none, infers them from the `key=value`
    /// subdirectories of the first location.
    pub async fn find_partition_columns(&self, state: &SessionState) -> Result<Vec<String>> {
        let url = ListingTableUrl::parse(escape_location(&self.command.locations[0])?)?;
        if !self.command.table_partition_cols.is_empty() || !url.is_collection() {
            return Ok(self.command.table_partition_cols.clone());
        }
        ListingOptions::new(self.format.clone()).infer_partitions(state, &url).await
    }

    /// Returns `None` if the locations contain no file, as in a new directory before the first
    /// `INSERT`.
    async fn plan_declared_csv(
        &self,
        reader: &ReaderCall,
        state: &SessionState,
    ) -> Result<Option<LogicalPlan>> {
        let mut locations = Vec::new();
        for location in &self.command.locations {
            if !is_empty_directory(location, state).await? {
                locations.push(location.clone());
            }
        }
        if locations.is_empty() {
            return Ok(None);
        }
        let partition_columns = self.find_partition_columns(state).await?;
        let scan = plan_scan(reader.open_all(&locations, state)?)?;
        let mut file_columns = scan.schema().columns();
        file_columns.retain(|column| !partition_columns.contains(&column.name));
        let fields = self.schema.fields();
        let declared_count =
            fields.iter().filter(|field| !partition_columns.contains(field.name())).count();
        if file_columns.len() != declared_count {
            return plan_err!(
                "{} declares {declared_count} columns, but its files have {} columns",
                self.command.name,
                file_columns.len()
            );
        }
        let mut file_columns = file_columns.into_iter();
        let columns = fields.iter().map(|field| {
            let is_in_file = !partition_columns.contains(field.name());
            let column = is_in_file.then(|| file_columns.next()).flatten();
            let column = column.unwrap_or_else(|| Column::new_unqualified(field.name()));
            cast(Expr::Column(column), field.data_type().clone()).alias(field.name())
        });
        scan.project(columns)?.build().map(Some)
    }
}

#[async_trait]
impl TableProvider for ExternalTable {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn get_table_definition(&self) -> Option<&str> {
        self.command.definition.as_deref()
    }

    fn get_column_default(&self, column: &str) -> Option<&Expr> {
        self.command.column_defaults.get(column)
    }

    fn supports_filters_pushdown(
        &self,
        filters: &[&Expr],
    ) -> Result<Vec<TableProviderFilterPushDown>> {
        match &self.source {
            ExternalSource::Provider(provider) => provider.supports_filters_pushdown(filters),
            _ => Ok(vec![TableProviderFilterPushDown::Unsupported; filters.len()]),
        }
    }

    async fn scan(
        &self,
        session: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let provider = match &self.source {
            ExternalSource::Provider(provider) => provider.clone(),
            ExternalSource::DeclaredCsv(reader) => {
                let state = session.as_any().downcast_ref();
                let state = state.ok_or_else(|| {
                    internal_datafusion_err!("ExternalTable::scan: session is not a SessionState")
                })?;
                let Some(plan) = self.plan_declared_csv(reader, state).await? else {
                    return Ok(Arc::new(EmptyExec::new(project_schema(&self.schema, projection)?)));
                };
                Arc::new(ViewTable::new(plan, None))
            }
        };
        provider.scan(session, projection, filters, limit).await
    }
}

impl ReaderCall {
    /// Returns `None` unless the format is CSV or JSON, and an error for an option that the reader
    /// does not support.
    fn from_command(command: &CreateExternalTable, state: &SessionState) -> Result<Option<Self>> {
        let function = match command.file_type.to_lowercase().as_str() {
            "csv" => "read_csv",
            "json" => "read_json",
            _ => return Ok(None),
        };
        let mut options = Vec::new();
        if !command.schema.fields().is_empty() {
            options.extend([lit("text"), lit("*")]);
            if !command.options.contains_key("format.has_header") {
                options.extend([lit("header"), lit(state.config_options().catalog.has_header)]);
            }
        }
        for (key, value) in &command.options {
            let lowercase_value = value.to_lowercase();
            match (key.trim_start_matches("format."), lowercase_value.as_str()) {
                ("has_header", value) => options.extend([lit("header"), lit(value)]),
                ("truncated_rows", value) => options.extend([lit("null_padding"), lit(value)]),
                ("delimiter", _) => options.extend([lit("separator"), lit(value)]),
                (name @ ("quote" | "escape"), _) => options.extend([lit(name), lit(value)]),
                // The readers detect these settings, or do not need them.
                ("compression", "gzip" | "gz" | "uncompressed" | "")
                | ("double_quote", "true")
                | ("newlines_in_values" | "newline_delimited" | "schema_infer_max_rec", _) => {}
                _ => {
                    return plan_err!(
                        "with the option {key} '{value}', column types are not inferred; declare \
                         them, as in CREATE EXTERNAL TABLE t (id BIGINT, code TEXT), or use \
                         {function}"
                    );
                }
            }
        }
        Ok(Some(Self { function, options }))
    }

    /// Returns a table with the union of the rows of `locations`, which must not be empty.
    fn open_all(
        &self,
        locations: &[String],
        state: &SessionState,
    ) -> Result<Arc<dyn TableProvider>> {
        let function = state.table_functions().get(self.function);
        let function = function.ok_or_else(|| {
            plan_datafusion_err!(
                "the table function {} is not registered; call register_readers",
                self.function
            )
        })?;
        let open_location = |location: &String| {
            let arguments = [&[lit(location)], &self.options[..]].concat();
            function.create_table_provider_with_args(TableFunctionArgs::new(&arguments, state))
        };
        let mut table = open_location(&locations[0])?;
        for location in &locations[1..] {
            let other = open_location(location)?;
            if other.schema().fields() != table.schema().fields() {
                return plan_err!(
                    "all locations must have the same columns, but '{}' has ({}) and '{location}' \
                     has ({})",
                    locations[0],
                    format_columns(&table.schema()),
                    format_columns(&other.schema())
                );
            }
            let union = plan_scan(table)?.union(plan_scan(other)?.build()?)?;
            table = Arc::new(ViewTable::new(union.build()?, None));
        }
        Ok(table)
    }
}

/// Formats the column names and types of `schema`, as in `id Int64, code Utf8`.
fn format_columns(schema: &Schema) -> String {
    let fields = schema.fields().iter();
    let columns = fields.map(|field| format!("{} {}", field.name(), field.data_type()));
    columns.collect::<Vec<_>>().join(", ")
}

/// Opens a directory of Parquet or Arrow files as a path table, which merges their schemas and
/// rejects a Delta table. Returns `None` for any other location, or if `command` has `OPTIONS` or
/// `WITH ORDER`.
async fn open_directory(
    command: &CreateExternalTable,
    state: &SessionState,
) -> Result<Option<Arc<dyn TableProvider>>> {
    let [location] = &command.locations[..] else { return Ok(None) };
    let has_settings = !command.options.is_empty() || !command.order_exprs.is_empty();
    let is_directory = location.ends_with('/') || Path::new(location).is_dir();
    if has_settings || !is_directory || is_empty_directory(location, state).await? {
        return Ok(None);
    }
    let path = format!("{}/", location.trim_end_matches('/'));
    state.schema_for_ref(TableReference::bare(&*path))?.table(&path).await
}

fn plan_scan(table: Arc<dyn TableProvider>) -> Result<LogicalPlanBuilder> {
    LogicalPlanBuilder::scan("files", provider_as_source(table), None)
}

async fn is_empty_directory(location: &str, state: &SessionState) -> Result<bool> {
    let url = ListingTableUrl::parse(escape_location(location)?)?;
    if !url.is_collection() {
        return Ok(false);
    }
    let objects = state.runtime_env().object_store(&url)?.list(Some(url.prefix()));
    let prefix_length = url.prefix().as_ref().len();
    let has_data = objects.try_any(|object| {
        std::future::ready(is_data_file(&object.location.as_ref()[prefix_length..]))
    });
    Ok(!has_data.await?)
}

/// Percent-encodes `#`, `?` and `%` in an S3 key, because DataFusion parses `location` as a URL.
fn escape_location(location: &str) -> Result<String> {
    let Some((bucket, key)) = location.strip_prefix("s3://").and_then(|rest| rest.split_once('/'))
    else {
        return Ok(location.to_owned());
    };
    let mut url = Url::parse(&format!("s3://{bucket}")).map_err(|cause| {
        plan_datafusion_err!("LOCATION '{location}' is not a valid URL: {cause}")
    })?;
    url.set_path(&format!("/{}", key.replace('%', "%25")));
    Ok(url.into())
}
