//! Parquet and Arrow files: INT96 timestamps, dictionaries, and corrupt files.

use std::sync::Arc;

use datafusion::arrow::array::{
    ArrayRef, DictionaryArray, Int8Array, Int64Array, RecordBatch, StringArray,
};
use datafusion::arrow::ipc::CompressionType;
use datafusion::arrow::ipc::writer::{FileWriter, IpcWriteOptions, StreamWriter};
use datafusion::common::TableReference;
use datafusion::execution::SessionStateBuilder;
use datafusion::parquet::arrow::ArrowWriter;
use datafusion::parquet::data_type::{Int96, Int96Type};
use datafusion::parquet::file::writer::SerializedFileWriter;
use datafusion::parquet::schema::parser::parse_message_type;
use datafusion_mining::enable_path_tables;

use super::{TestDirectory, assert_contains_all};

const JULIAN_DAY_2000_01_01: u32 = 2_451_545;
const JULIAN_DAY_9999_12_31: u32 = 5_373_484;

fn encode_parquet(row_groups: &[Vec<RecordBatch>]) -> Vec<u8> {
    let mut writer = ArrowWriter::try_new(Vec::new(), row_groups[0][0].schema(), None).unwrap();
    for batches in row_groups {
        batches.iter().for_each(|batch| writer.write(batch).unwrap());
        writer.flush().unwrap();
    }
    writer.into_inner().unwrap()
}

fn encode_arrow_file(batch: &RecordBatch, compression: Option<CompressionType>) -> Vec<u8> {
    let options = IpcWriteOptions::default().try_with_compression(compression).unwrap();
    let mut writer =
        FileWriter::try_new_with_options(Vec::new(), &batch.schema(), options).unwrap();
    writer.write(batch).unwrap();
    writer.into_inner().unwrap()
}

fn encode_arrow_stream(batches: &[RecordBatch]) -> Vec<u8> {
    let mut writer = StreamWriter::try_new(Vec::new(), &batches[0].schema()).unwrap();
    batches.iter().for_each(|batch| writer.write(batch).unwrap());
    writer.into_inner().unwrap()
}

fn encode_int96(julian_day: u32, nanosecond: u32) -> Vec<u8> {
    let schema = Arc::new(parse_message_type("message table { required int96 t; }").unwrap());
    let mut writer = SerializedFileWriter::new(Vec::new(), schema, Arc::default()).unwrap();
    let mut row_group = writer.next_row_group().unwrap();
    let mut column = row_group.next_column().unwrap().unwrap();
    let value = Int96::from(vec![nanosecond, 0, julian_day]);
    column.typed::<Int96Type>().write_batch(&[value], None, None).unwrap();
    column.close().unwrap();
    row_group.close().unwrap();
    writer.into_inner().unwrap()
}

fn create_integer_batch(row_count: i64) -> RecordBatch {
    let values: ArrayRef = Arc::new(Int64Array::from(vec![7; row_count as usize]));
    RecordBatch::try_from_iter([("n", values)]).unwrap()
}

/// The column `x` has 100 distinct values that start with `prefix`, and 8-bit dictionary keys.
fn create_dictionary_batch(prefix: &str, extra_column_count: usize) -> RecordBatch {
    let values = StringArray::from_iter_values((0..100).map(|index| format!("{prefix}{index}")));
    let keys = Int8Array::from_iter_values(0..100);
    let dictionary: ArrayRef = Arc::new(DictionaryArray::new(keys.clone(), Arc::new(values)));
    let extra_columns =
        (0..extra_column_count).map(|index| (format!("c{index}"), Arc::new(keys.clone()) as _));
    RecordBatch::try_from_iter([("x".to_owned(), dictionary)].into_iter().chain(extra_columns))
        .unwrap()
}

/// Returns the error of opening `content` as the file `name`.
async fn get_open_error(name: &str, content: &[u8]) -> String {
    let directory = TestDirectory::with_file(name, content);
    let ctx = enable_path_tables(SessionStateBuilder::new());
    let path = TableReference::bare(directory.resolve_path(name).to_str().unwrap());
    ctx.table_provider(path).await.expect_err("expected an error for a corrupt file").to_string()
}

#[test]
fn int96_preserves_year_9999_and_nanoseconds() {
    let directory =
        TestDirectory::with_file("d/a.parquet", encode_int96(JULIAN_DAY_2000_01_01, 123));
    directory.write_file("d/b.parquet", encode_int96(JULIAN_DAY_9999_12_31, 0));
    let sql = "SELECT date_part('nanosecond', t)::INT AS n FROM 'd/a.parquet'";
    assert_eq!(directory.query_csv(sql), "n\n123\n");
    let sql = "SELECT date_part('year', t)::INT AS y FROM 'd/' ORDER BY y";
    assert_eq!(directory.query_csv(sql), "y\n2000\n9999\n");
}

#[test]
fn merged_dictionaries_may_overflow_their_key_type() {
    let directory = TestDirectory::new();
    let wide = ["a", "b"].map(|prefix| vec![create_dictionary_batch(prefix, 2000)]);
    directory.write_file("wide.parquet", encode_parquet(&wide));
    let narrow = ["a", "b"].map(|prefix| create_dictionary_batch(prefix, 1));
    directory.write_file("one_row_group.parquet", encode_parquet(&[narrow.to_vec()]));
    directory.write_file("stream.arrow", encode_arrow_stream(&narrow));
    for name in ["wide.parquet", "one_row_group.parquet", "stream.arrow"] {
        let rows =
            directory.query_csv(&format!("SELECT x FROM '{name}' WHERE c0 >= 0 ORDER BY c0, x"));
        let expected: String = (0..100).map(|index| format!("a{index}\nb{index}\n")).collect();
        assert_eq!(rows, format!("x\n{expected}"), "{name}");
    }
}

#[test]
fn directory_may_mix_arrow_files_and_streams() {
    let batch = create_integer_batch(100);
    let directory =
        TestDirectory::with_file("d/a.arrows", encode_arrow_stream(&[batch.slice(0, 1)]));
    directory
        .write_file("d/b.feather", encode_arrow_file(&batch, Some(CompressionType::LZ4_FRAME)));
    directory.write_file("d/c.arrow", encode_arrow_file(&batch, Some(CompressionType::ZSTD)));
    assert_eq!(directory.query_csv("SELECT sum(n) AS n FROM 'd/'"), "n\n1407\n");
}

#[tokio::test]
async fn file_truncated_at_any_length_is_rejected() {
    let batch = create_integer_batch(2);
    let batches = vec![batch.clone(), batch.clone()];
    for (name, content) in [
        ("file.arrow", encode_arrow_file(&batch, None)),
        ("stream.arrow", encode_arrow_stream(&batches)),
        ("file.parquet", encode_parquet(&[batches])),
    ] {
        for length in (0..content.len()).filter(|length| length % 8 < 2) {
            assert_contains_all(&get_open_error(name, &content[..length]).await, &[name]);
        }
    }
}

#[tokio::test]
async fn declared_length_is_checked_before_it_is_allocated() {
    let message = get_open_error("a.arrow", b"\xff\xff\xff\xff\xff\xff\xff\x7f").await;
    assert_contains_all(
        &message,
        &["expected 2147483647 bytes at byte 8, but the file has only 8 bytes"],
    );

    let mut file = encode_arrow_file(&create_integer_batch(1000), Some(CompressionType::ZSTD));
    let offset = file.windows(8).position(|bytes| bytes == 8000_u64.to_le_bytes()).unwrap();
    file[offset..offset + 8].copy_from_slice(&(1_u64 << 40).to_le_bytes());
    assert_contains_all(&get_open_error("a.arrow", &file).await, &["is corrupt"]);
}

#[tokio::test]
async fn second_arrow_stream_in_a_file_is_not_ignored() {
    let streams = encode_arrow_stream(&[create_integer_batch(1)]).repeat(2);
    assert_contains_all(
        &get_open_error("a.arrow", &streams).await,
        &["more data follows the stream"],
    );
}
