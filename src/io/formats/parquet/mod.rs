//! Opens Parquet files.

mod wide_table;

use std::collections::BTreeSet;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, make_array};
use datafusion::arrow::datatypes::{FieldRef, Fields, Schema, TimeUnit, TimestampMicrosecondType};
use datafusion::catalog::TableProvider;
use datafusion::common::config::TableParquetOptions;
use datafusion::common::{Result, plan_datafusion_err};
use datafusion::datasource::file_format::parquet::ParquetFormat;
use datafusion::datasource::physical_plan::parquet::metadata::DFParquetMetadata;
use datafusion::datasource::physical_plan::parquet::{
    Int96Coercer, transform_binary_to_string, transform_schema_to_view,
};
use datafusion::parquet::arrow::parquet_to_arrow_schema;
use datafusion::parquet::basic::Type as PhysicalType;
use datafusion::parquet::file::metadata::FileMetaData;
use futures::{StreamExt, TryStreamExt, stream};

use self::wide_table::WideParquetTable;
use crate::common::blocking::block_on;
use crate::io::files::listed_file::ListedFile;
use crate::io::reader::Reader;
use crate::io::reader::call::ReaderCall;
use crate::io::tables::file_scan_table::{FileLayout, FileScanTable};
use crate::io::tables::schema_merge::{remove_metadata, widen_dictionary_keys};

/// The reader for a path to Parquet files.
pub static PARQUET_FILE: Reader = Reader::for_paths("Parquet", open_table);

fn open_table(call: &ReaderCall) -> Result<Arc<dyn TableProvider>> {
    let options = call.session.default_table_options().parquet;
    let footers = block_on(fetch_footers(call, &options))?;
    let int96_unit = choose_int96_unit(call, &footers, &options)?;
    if let ([file], [Some(footer)]) = (call.files, footers.as_slice())
        && file.is_on_disk()
        && file.subdirectories.is_empty()
        && WideParquetTable::is_wide_file(footer.schema.fields().len(), footer.row_count)
    {
        return Ok(Arc::new(WideParquetTable::new(file, footer.convert_schema(int96_unit))));
    }
    Ok(Arc::new(create_table(call, &footers, &options, int96_unit)?))
}

fn create_table(
    call: &ReaderCall,
    footers: &[Option<ParquetFooter>],
    options: &TableParquetOptions,
    int96_unit: TimeUnit,
) -> Result<FileScanTable> {
    let create_layout = |footer: &ParquetFooter| {
        let decoded_schema = footer.convert_schema(int96_unit);
        let mut schema = remove_metadata(&decoded_schema);
        if options.global.binary_as_string {
            schema = transform_binary_to_string(&schema);
        }
        if options.global.schema_force_view_types {
            schema = transform_schema_to_view(&schema);
        }
        let is_hint_required = decoded_schema.fields() != footer.schema.fields();
        FileLayout {
            schema_hint: is_hint_required.then(|| Arc::new(decoded_schema)),
            ..FileLayout::new(Arc::new(schema))
        }
    };
    let layouts = footers.iter().map(|footer| footer.as_ref().map(create_layout)).collect();
    let format = Arc::new(ParquetFormat::new().with_options(options.clone()));
    FileScanTable::try_new(call, format, layouts)
}

/// Returns the time unit for INT96 timestamps, which have nanosecond precision and any year.
/// Arrow's nanosecond timestamps overflow outside the years 1677 to 2262, so the unit is
/// microseconds if any value is outside that range.
fn choose_int96_unit(
    call: &ReaderCall,
    footers: &[Option<ParquetFooter>],
    options: &TableParquetOptions,
) -> Result<TimeUnit> {
    let footers_with_int96 =
        || footers.iter().flatten().filter(|footer| !footer.int96_columns.is_empty());
    // Spark timestamps have microsecond precision, so the range check below is unnecessary.
    if footers_with_int96().all(|footer| footer.is_written_by_spark) {
        return Ok(TimeUnit::Microsecond);
    }
    let table = create_table(call, footers, options, TimeUnit::Microsecond)?;
    let names: BTreeSet<_> =
        footers_with_int96().flat_map(|footer| &footer.int96_columns).collect();
    for name in names {
        if !table.all_arrays_match(name, call, fits_nanoseconds)? {
            return Ok(TimeUnit::Microsecond);
        }
    }
    Ok(TimeUnit::Nanosecond)
}

/// Whether all microsecond timestamps in `array`, at any depth, are in range as nanoseconds.
fn fits_nanoseconds(array: &ArrayRef) -> Result<bool> {
    if let Some(timestamps) = array.as_primitive_opt::<TimestampMicrosecondType>() {
        let limit = i64::MAX / 1000;
        return Ok(timestamps.iter().flatten().all(|value| (-limit..limit).contains(&value)));
    }
    for child in array.to_data().child_data() {
        if !fits_nanoseconds(&make_array(child.clone()))? {
            return Ok(false);
        }
    }
    Ok(true)
}

/// The parts of a file's metadata that are required to open a table.
struct ParquetFooter {
    /// The schema as the file declares it, with INT96 as nanoseconds.
    schema: Schema,
    /// The schema with INT96 as microseconds, if the file has that type.
    microsecond_schema: Option<Schema>,
    /// The top-level columns that contain INT96 values.
    int96_columns: Vec<String>,
    is_written_by_spark: bool,
    row_count: usize,
}

impl ParquetFooter {
    fn try_new(metadata: &FileMetaData) -> Result<Self> {
        let descriptor = metadata.schema_descr();
        let schema = parquet_to_arrow_schema(descriptor, metadata.key_value_metadata())?;
        let int96_columns = (0..descriptor.num_columns())
            .filter(|&index| descriptor.column(index).physical_type() == PhysicalType::INT96)
            .map(|index| descriptor.get_column_root(index).name().to_owned());
        Ok(Self {
            microsecond_schema: Int96Coercer::new(descriptor, &schema, &TimeUnit::Microsecond)
                .coerce(),
            int96_columns: int96_columns.collect(),
            is_written_by_spark: schema.metadata().contains_key("org.apache.spark.version"),
            row_count: metadata.num_rows() as usize,
            schema,
        })
    }

    /// Returns the types in which to decode the file.
    fn convert_schema(&self, int96_unit: TimeUnit) -> Schema {
        let schema = match &self.microsecond_schema {
            Some(schema) if int96_unit == TimeUnit::Microsecond => schema,
            _ => &self.schema,
        };
        let convert_field = |field: &FieldRef| {
            field.as_ref().clone().with_data_type(widen_dictionary_keys(field.data_type()))
        };
        Schema::new(schema.fields().iter().map(convert_field).collect::<Fields>())
    }
}

/// Fetches the footer of each of `call.files`. The footer is `None` for a file of zero bytes, which
/// Hive writes for a task without rows.
async fn fetch_footers(
    call: &ReaderCall<'_>,
    options: &TableParquetOptions,
) -> Result<Vec<Option<ParquetFooter>>> {
    let fetches: Vec<_> = call
        .files
        .iter()
        .map(|file| async move {
            call.check_interrupted()?;
            let footer = fetch_footer(file, call, options).await;
            footer.map_err(|cause| plan_datafusion_err!("{}: {}", file.name, cause.message()))
        })
        .collect();
    let concurrency = call.session.config_options().execution.meta_fetch_concurrency.get();
    stream::iter(fetches).buffered(concurrency).try_collect().await
}

async fn fetch_footer(
    file: &ListedFile,
    call: &ReaderCall<'_>,
    options: &TableParquetOptions,
) -> Result<Option<ParquetFooter>> {
    let object = file.to_object_meta()?;
    if object.size == 0 {
        return Ok(None);
    }
    let runtime = call.session.runtime_env();
    let store = runtime.object_store(file.store_url())?;
    let metadata = DFParquetMetadata::new(&*store, &object)
        .with_metadata_size_hint(options.global.metadata_size_hint)
        .with_file_metadata_cache(Some(runtime.cache_manager.get_file_metadata_cache()))
        .fetch_metadata()
        .await?;
    ParquetFooter::try_new(metadata.file_metadata()).map(Some)
}
