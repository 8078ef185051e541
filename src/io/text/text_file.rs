//! Opens a text file, and decompresses it if it is gzipped.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::sync::{Arc, Mutex, PoisonError};

use datafusion::common::{DataFusionError, Result, exec_datafusion_err, plan_err};
use encoding_rs::{Encoding, UTF_8};
use flate2::bufread::MultiGzDecoder;

use super::block_reader::BlockReader;
use super::options::ENCODING;
use super::record_reader::Dialect;
use super::strings::split_line;
use crate::io::files::listed_file::ListedFile;
use crate::io::reader::call::ReaderCall;

const GZIP_MAGIC: &[u8] = &[0x1f, 0x8b];
const BUFFER_BYTES: usize = 1 << 16;

/// A text file, which may be gzipped.
#[derive(Clone, Debug)]
pub struct TextFile {
    pub name: Arc<str>,
    /// A temporary copy of a file that cannot be reopened by its name, such as a pipe.
    temp_copy: Option<Arc<Mutex<File>>>,
    /// The declared encoding. A byte-order mark overrides it.
    pub encoding: &'static Encoding,
    /// The number of leading lines that are not read.
    pub skipped_line_count: u64,
}

impl TextFile {
    /// Opens the file that `call` names. Returns an error if the path matches more than one file.
    pub fn from_call(call: &ReaderCall) -> Result<Self> {
        match call.files {
            [file] => Self::from_listed_file(file, call),
            files => plan_err!(
                "{} reads one file, but '{}' matches {} files",
                call.function_name,
                call.arguments.path,
                files.len()
            ),
        }
    }

    /// Opens `listed_file` with the option `encoding` of `call`.
    pub fn from_listed_file(listed_file: &ListedFile, call: &ReaderCall) -> Result<Self> {
        Self::try_new(listed_file, call.parse_option(&ENCODING)?)
    }

    /// Opens `listed_file`. The default `encoding` is UTF-8.
    pub fn try_new(listed_file: &ListedFile, encoding: Option<&'static Encoding>) -> Result<Self> {
        let file = listed_file.to_file()?;
        let temp_copy = (!listed_file.is_on_disk()).then(|| Arc::new(Mutex::new(file)));
        Ok(Self {
            name: listed_file.name.as_str().into(),
            temp_copy,
            encoding: encoding.unwrap_or(UTF_8),
            skipped_line_count: 0,
        })
    }

    /// Wraps `text`, a temporary UTF-8 file that was converted from the file `name`.
    pub fn from_converted_text(name: &str, text: File) -> Self {
        let temp_copy = Some(Arc::new(Mutex::new(text)));
        Self { name: name.into(), temp_copy, encoding: UTF_8, skipped_line_count: 0 }
    }

    /// Returns the same file without its first `line_count` lines. Line numbers are unchanged.
    pub fn skip_lines(&self, line_count: u64) -> Self {
        Self { skipped_line_count: line_count, ..self.clone() }
    }

    /// Opens the text, in blocks of whole lines or, given a `dialect`, of whole records.
    pub fn read_blocks(&self, dialect: Option<Dialect>) -> Result<BlockReader> {
        let bytes = self.open_bytes().map_err(|cause| self.create_error(cause))?;
        Ok(BlockReader::new(self.clone(), bytes, dialect))
    }

    /// Returns the first block of lines, from which the layout is detected.
    pub fn read_head(&self) -> Result<String> {
        let head = self.read_blocks(None)?.next().transpose()?.map(|block| block.text);
        let head = head.unwrap_or_default();
        if split_line(&head).0.contains('\0') {
            return Err(self.create_error(
                "this is not a text file: its first line contains a NUL byte. If it is UTF-16 \
                 without a byte-order mark, add encoding => 'utf-16le'",
            ));
        }
        Ok(head)
    }

    /// Opens the decompressed, undecoded content.
    pub fn open_bytes(&self) -> io::Result<Box<dyn BufRead + Send>> {
        let file: Box<dyn Read + Send> = match &self.temp_copy {
            Some(temp_copy) => Box::new(SharedFile { file: temp_copy.clone(), offset: 0 }),
            None => Box::new(File::open(&*self.name)?),
        };
        let mut file = BufReader::with_capacity(BUFFER_BYTES, file);
        let is_gzip = match file.fill_buf()? {
            // A gzip file can be truncated within its magic number. The decoder reports that.
            [] => self.name.to_lowercase().ends_with(".gz"),
            prefix => prefix.starts_with(GZIP_MAGIC) || GZIP_MAGIC.starts_with(prefix),
        };
        Ok(match is_gzip {
            true => Box::new(BufReader::with_capacity(BUFFER_BYTES, MultiGzDecoder::new(file))),
            false => Box::new(file),
        })
    }

    /// Creates an error that starts with the file name.
    pub fn create_error(&self, cause: impl Display) -> DataFusionError {
        exec_datafusion_err!("{}: {cause}", self.name)
    }

    /// Creates an error that starts with the file name and the line number.
    pub fn create_line_error(&self, line: u64, cause: impl Display) -> DataFusionError {
        exec_datafusion_err!("{}, line {line}: {cause}", self.name)
    }
}

/// A cursor with its own offset in a file that concurrent scans share.
struct SharedFile {
    file: Arc<Mutex<File>>,
    offset: u64,
}

impl Read for SharedFile {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        file.seek(SeekFrom::Start(self.offset))?;
        let byte_count = file.read(buffer)?;
        self.offset += byte_count as u64;
        Ok(byte_count)
    }
}
