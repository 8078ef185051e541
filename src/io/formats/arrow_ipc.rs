//! Opens Arrow IPC files and streams.
//!
//! UPSTREAM(arrow-ipc): its readers allocate any length that a message declares, panic on offsets
//! that are out of range, and accept a truncated stream as complete. This module therefore
//! validates the framing of every message first, without reading the bodies.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;

use datafusion::arrow::datatypes::Schema;
use datafusion::arrow::ipc::convert::fb_to_schema;
use datafusion::arrow::ipc::reader::read_footer_length;
use datafusion::arrow::ipc::{self, CompressionType, root_as_footer, root_as_message};
use datafusion::catalog::TableProvider;
use datafusion::common::{Result, plan_datafusion_err};
use datafusion::datasource::file_format::arrow::ArrowFormat;

use crate::io::reader::Reader;
use crate::io::reader::call::ReaderCall;
use crate::io::tables::file_scan_table::{FileLayout, FileScanTable};
use crate::io::tables::schema_merge::remove_metadata;

/// The reader for a path to Arrow files.
pub static ARROW_FILE: Reader = Reader::for_paths("Arrow", open_table);

const FILE_MAGIC: [u8; 6] = *b"ARROW1";
const CONTINUATION_MARKER: [u8; 4] = [0xff; 4];
/// The size of the footer length and the magic number at the end of a file.
const TRAILER_BYTES: u64 = 10;

/// Maximum compression ratios: the uncompressed bytes that one compressed byte can encode.
const MAX_LZ4_RATIO: i64 = 255;
const MAX_ZSTD_RATIO: i64 = 32_768;

/// The result of a validation. The caller adds the file name to the error.
type CheckResult<T> = Result<T, Box<dyn std::error::Error>>;

fn open_table(call: &ReaderCall) -> Result<Arc<dyn TableProvider>> {
    let mut layouts = Vec::new();
    for listed_file in call.files {
        call.check_interrupted()?;
        let file = IpcFile { file: listed_file.to_file()?, size: listed_file.size };
        let layout = (listed_file.size > 0).then(|| file.read_layout()).transpose();
        layouts.push(layout.map_err(|cause| {
            plan_datafusion_err!(
                "{} is not a complete, valid Arrow file: {cause}",
                listed_file.name
            )
        })?);
    }
    Ok(Arc::new(FileScanTable::try_new(call, Arc::new(ArrowFormat), layouts)?))
}

/// An Arrow IPC file or stream that is being validated.
struct IpcFile {
    file: File,
    size: u64,
}

/// The byte offsets of a message in the file, and its schema if it has one.
struct MessageFrame {
    body_offset: u64,
    end_offset: u64,
    schema: Option<Schema>,
    is_end_of_stream: bool,
}

impl IpcFile {
    fn read_layout(&self) -> CheckResult<FileLayout> {
        let magic = self.read_array(0)?;
        if magic.starts_with(b"FEA1") {
            return Err("Feather version 1 is not supported; write version 2".into());
        }
        let is_arrow_stream = magic != FILE_MAGIC;
        let schema = if is_arrow_stream { self.check_stream()? } else { self.check_file()? };
        Ok(FileLayout { is_arrow_stream, ..FileLayout::new(Arc::new(remove_metadata(&schema))) })
    }

    fn check_file(&self) -> CheckResult<Schema> {
        let trailer_offset = self.size.saturating_sub(TRAILER_BYTES);
        let footer_length = read_footer_length(self.read_array(trailer_offset)?)? as u64;
        let footer =
            self.read_bytes(trailer_offset.saturating_sub(footer_length), footer_length)?;
        let footer = root_as_footer(&footer).map_err(|_| {
            format!("the footer is corrupt: its {footer_length} bytes are not a valid FlatBuffer")
        })?;
        for block in footer.dictionaries().into_iter().chain(footer.recordBatches()).flatten() {
            let offset = u64::try_from(block.offset())?;
            let frame = self.check_message(offset)?;
            if frame.is_end_of_stream
                || i64::from(block.metaDataLength()) != (frame.body_offset - offset) as i64
                || block.bodyLength() != (frame.end_offset - frame.body_offset) as i64
            {
                return Err(
                    format!("the footer does not match the message at byte {offset}").into()
                );
            }
        }
        convert_schema(footer.schema().ok_or("the footer has no schema")?)
    }

    fn check_stream(&self) -> CheckResult<Schema> {
        let mut frame = self.check_message(0)?;
        let schema = frame.schema.take().ok_or("expected a schema as the first message")?;
        while !frame.is_end_of_stream {
            if frame.end_offset == self.size {
                return Err("the end-of-stream marker is missing; close the writer".into());
            }
            frame = self.check_message(frame.end_offset)?;
        }
        if frame.end_offset < self.size {
            let offset = frame.end_offset;
            return Err(format!(
                "more data follows the stream at byte {offset}; write each result to its own file"
            )
            .into());
        }
        Ok(schema)
    }

    fn check_message(&self, offset: u64) -> CheckResult<MessageFrame> {
        let has_marker = self.read_array(offset)? == CONTINUATION_MARKER;
        let length_offset = if has_marker { offset + 4 } else { offset };
        let metadata_length = u64::from(u32::from_le_bytes(self.read_array(length_offset)?));
        let metadata = self.read_bytes(length_offset + 4, metadata_length)?;
        let body_offset = length_offset + 4 + metadata_length;
        let is_end_of_stream = metadata.is_empty();
        let mut frame =
            MessageFrame { body_offset, end_offset: body_offset, schema: None, is_end_of_stream };
        if is_end_of_stream {
            return Ok(frame);
        }
        let describe_corruption = || format!("the message at byte {offset} is corrupt");
        let message = root_as_message(&metadata).map_err(|_| describe_corruption())?;
        let body_length = u64::try_from(message.bodyLength()).map_err(|_| describe_corruption())?;
        self.check_range(body_offset, body_length)?;
        frame.end_offset += body_length;
        frame.schema = message.header_as_schema().map(convert_schema).transpose()?;
        let dictionary = message.header_as_dictionary_batch().and_then(|batch| batch.data());
        match message.header_as_record_batch().or(dictionary) {
            Some(batch) if self.is_batch_valid(batch, &frame)? => Ok(frame),
            None if frame.schema.is_some() => Ok(frame),
            _ => Err(describe_corruption().into()),
        }
    }

    /// Whether every buffer lies within the message body, and its declared uncompressed length does
    /// not exceed the maximum compression ratio of the codec.
    fn is_batch_valid(&self, batch: ipc::RecordBatch, frame: &MessageFrame) -> CheckResult<bool> {
        let body_length = (frame.end_offset - frame.body_offset) as i64;
        let max_ratio = batch.compression().map(|compression| match compression.codec() {
            CompressionType::LZ4_FRAME => MAX_LZ4_RATIO,
            _ => MAX_ZSTD_RATIO,
        });
        for buffer in batch.buffers().into_iter().flatten() {
            if !(0..=body_length).contains(&buffer.offset())
                || !(0..=body_length - buffer.offset()).contains(&buffer.length())
            {
                return Ok(false);
            }
            if let Some(max_ratio) = max_ratio.filter(|_| buffer.length() > 0) {
                let prefix = self.read_array(frame.body_offset + buffer.offset() as u64)?;
                let max_length = buffer.length().saturating_mul(max_ratio);
                if buffer.length() < 8 || i64::from_le_bytes(prefix) > max_length {
                    return Ok(false);
                }
            }
        }
        let mut nodes = batch.nodes().into_iter().flatten();
        Ok(batch.length() >= 0
            && nodes.all(|node| (0..=node.length()).contains(&node.null_count())))
    }

    fn check_range(&self, offset: u64, length: u64) -> CheckResult<()> {
        if offset.saturating_add(length) > self.size {
            let size = self.size;
            return Err(format!(
                "expected {length} bytes at byte {offset}, but the file has only {size} bytes"
            )
            .into());
        }
        Ok(())
    }

    fn read_bytes(&self, offset: u64, length: u64) -> CheckResult<Vec<u8>> {
        self.check_range(offset, length)?;
        let mut bytes = vec![0; length as usize];
        let mut file = &self.file;
        file.seek(SeekFrom::Start(offset))?;
        file.read_exact(&mut bytes)?;
        Ok(bytes)
    }

    fn read_array<const LENGTH: usize>(&self, offset: u64) -> CheckResult<[u8; LENGTH]> {
        Ok(self.read_bytes(offset, LENGTH as u64)?.as_slice().try_into()?)
    }
}

fn convert_schema(schema: ipc::Schema) -> CheckResult<Schema> {
    // UPSTREAM(arrow-ipc): `fb_to_schema` panics on an unknown type.
    let schema = panic::catch_unwind(AssertUnwindSafe(|| fb_to_schema(schema)));
    schema.map_err(|_| "the schema is corrupt".into())
}

#[cfg(test)]
mod tests {
    use datafusion::arrow::datatypes::{DataType, Field};
    use datafusion::arrow::ipc::convert::IpcSchemaEncoder;

    use super::*;

    fn encode_schema(data_type: DataType) -> Vec<u8> {
        let schema = Schema::new(vec![Field::new("a", data_type, true)]);
        IpcSchemaEncoder::new().schema_to_fb(&schema).finished_data().to_vec()
    }

    #[test]
    fn unsupported_integer_width_is_an_error_instead_of_a_panic() {
        // The two encodings differ only in the bit width.
        let mut bytes = encode_schema(DataType::Int32);
        let int64_bytes = encode_schema(DataType::Int64);
        let width_offset = (0..bytes.len()).find(|&index| bytes[index] != int64_bytes[index]);
        bytes[width_offset.unwrap()] = 7;

        let error = convert_schema(ipc::root_as_schema(&bytes).unwrap()).unwrap_err();
        assert_eq!(error.to_string(), "the schema is corrupt");
    }
}
