//! Decodes a file and splits it into blocks that can be parsed independently, on any thread.

use std::io::BufRead;
use std::mem;

use datafusion::common::Result;
use encoding_rs::{Decoder, DecoderResult};

use super::record_reader::{Dialect, find_last_record_end};
use super::strings::{count_line_ends, split_line};
use super::text_file::TextFile;

const BLOCK_BYTES: usize = 1 << 18;
/// The number of bytes withheld from every block but the last, so that the last block contains the
/// file's last rows.
const TAIL_BYTES: usize = 1 << 12;
/// Limits the buffer size if a quote is not closed, or if a file has no line terminators.
const MAX_RECORD_BYTES: usize = 64 << 20;

/// Decoded text that ends at a record boundary.
pub struct TextBlock {
    pub text: String,
    pub first_line: u64,
    pub line_count: u64,
    pub is_last: bool,
}

/// An iterator over the blocks of a file. It ends after the first error.
pub struct BlockReader {
    file: TextFile,
    bytes: Box<dyn BufRead + Send>,
    /// The quoting rules, if a record may span several lines.
    dialect: Option<Dialect>,
    decoder: Decoder,
    /// Decoded text that is not yet part of a block.
    pending_text: String,
    /// The line number of the start of `pending_text`.
    line_number: u64,
    is_exhausted: bool,
}

impl Iterator for BlockReader {
    type Item = Result<TextBlock>;

    fn next(&mut self) -> Option<Result<TextBlock>> {
        let block = self.read_block();
        if block.is_err() {
            self.is_exhausted = true;
            self.pending_text = String::new();
        }
        block.transpose()
    }
}

impl BlockReader {
    pub fn new(file: TextFile, bytes: Box<dyn BufRead + Send>, dialect: Option<Dialect>) -> Self {
        let decoder = file.encoding.new_decoder();
        Self {
            file,
            bytes,
            dialect,
            decoder,
            pending_text: String::new(),
            line_number: 1,
            is_exhausted: false,
        }
    }

    fn read_block(&mut self) -> Result<Option<TextBlock>> {
        while self.line_number <= self.file.skipped_line_count
            && !(self.is_exhausted && self.pending_text.is_empty())
        {
            let end = self.find_block_end(None)?;
            let mut rest = &self.pending_text[..end];
            while self.line_number <= self.file.skipped_line_count && !rest.is_empty() {
                rest = split_line(rest).1;
                self.line_number += 1;
            }
            self.pending_text.drain(..end - rest.len());
        }
        let end = self.find_block_end(self.dialect)?;
        let rest = self.pending_text.split_off(end);
        let text = mem::replace(&mut self.pending_text, rest);
        let first_line = self.line_number;
        let line_count = count_line_ends(&text);
        self.line_number += line_count;
        Ok((end > 0).then_some(TextBlock {
            text,
            first_line,
            line_count,
            is_last: self.is_exhausted,
        }))
    }

    /// Decodes about `BLOCK_BYTES`, and returns the offset in `pending_text` after the last
    /// complete record.
    fn find_block_end(&mut self, dialect: Option<Dialect>) -> Result<usize> {
        let mut size = BLOCK_BYTES;
        while size <= MAX_RECORD_BYTES {
            while !self.is_exhausted && self.pending_text.len() < size + TAIL_BYTES {
                self.decode_buffer(size)?;
            }
            if self.is_exhausted {
                return Ok(self.pending_text.len());
            }
            let text = self.pending_text.as_bytes();
            if let Some(end) = find_last_record_end(&text[..text.len() - TAIL_BYTES], dialect) {
                return Ok(end + if text[end..].starts_with(b"\r\n") { 2 } else { 1 });
            }
            size *= 2;
        }
        let cause =
            format!("the row exceeds {} MB; check for an unclosed quote", MAX_RECORD_BYTES >> 20);
        Err(self.file.create_line_error(self.line_number, cause))
    }

    fn decode_buffer(&mut self, block_size: usize) -> Result<()> {
        let bytes = self.bytes.fill_buf().map_err(|cause| self.file.create_error(cause))?;
        self.is_exhausted = bytes.is_empty();
        // Capacity for the rest of the block, and for three bytes of UTF-8 for each input byte.
        self.pending_text
            .reserve(block_size.saturating_sub(self.pending_text.len()) + 3 * bytes.len() + 16);
        let (result, byte_count) = self.decoder.decode_to_string_without_replacement(
            bytes,
            &mut self.pending_text,
            self.is_exhausted,
        );
        self.bytes.consume(byte_count);
        if let DecoderResult::Malformed(..) = result {
            let cause = format!(
                "the text is not valid {}; specify the file's encoding in read_csv or another \
                 reader, such as encoding => 'windows-1252' (Excel in Western Europe and the \
                 Americas)",
                self.decoder.encoding().name()
            );
            return Err(self
                .file
                .create_line_error(self.line_number + count_line_ends(&self.pending_text), cause));
        }
        Ok(())
    }
}
