//! The file and the format in which the shell writes results.

use std::fs::File;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use datafusion::common::{Result, plan_err};
use datafusion::prelude::DataFrame;
use futures::TryStreamExt;

use super::output_stream::{OutputState, OutputStream};
use super::{get_screen_width, open_stdout};
use crate::render::{
    OutputFormat, RenderOptions, Renderer, ScreenSize, has_explicit_order, list_sort_columns,
};
use crate::session::{AtomicFile, expand_home_directory};

const DEFAULT_MAX_ROWS: usize = 40;
const DEFAULT_SCREEN_WIDTH: usize = 80;
/// The extensions of binary formats that the renderer cannot write. `COPY` writes Parquet and gzip.
const UNSUPPORTED_EXTENSIONS: &[&str] = &["parquet", "xlsx", "gz"];

#[derive(Clone)]
pub struct Destination {
    /// `None` for standard output.
    file: Option<PathBuf>,
    /// The format that the extension of `file` implies. It overrides `format` until `set_format`.
    file_format: Option<OutputFormat>,
    format: OutputFormat,
    /// Whether a result was written. Later results are appended to its file or page.
    pub has_result: bool,
    /// The number of table rows shown on a terminal.
    pub max_rows: usize,
}

impl Default for Destination {
    fn default() -> Self {
        Self {
            file: None,
            file_format: None,
            format: OutputFormat::Table,
            has_result: false,
            max_rows: DEFAULT_MAX_ROWS,
        }
    }
}

impl Destination {
    /// Sends later results to `file`, or with `None` to standard output.
    pub fn redirect_to(&mut self, file: Option<&Path>) -> Result<()> {
        let extension = file.and_then(Path::extension).unwrap_or_default();
        if UNSUPPORTED_EXTENSIONS.iter().any(|other| extension.eq_ignore_ascii_case(other)) {
            return plan_err!(
                "results cannot be sent to a .{} file; use .csv, or COPY (query) TO 'name.parquet'",
                extension.display()
            );
        }
        self.file_format = file.and_then(OutputFormat::from_path);
        self.file = file.map(expand_home_directory);
        self.has_result = false;
        Ok(())
    }

    pub fn effective_format(&self) -> OutputFormat {
        self.file_format.unwrap_or(self.format)
    }

    pub fn set_format(&mut self, format: OutputFormat) {
        // On standard output the next result starts a new document. A file is still appended to.
        self.has_result &= self.file.is_some();
        self.format = format;
        self.file_format = None;
    }

    /// Returns the destination for `.tables` and `.schema`: all rows, as text, on standard output.
    pub fn for_listing(&self) -> Self {
        let keeps_format =
            self.file.is_none() && !matches!(self.format, OutputFormat::Arrow | OutputFormat::Html);
        let format = if keeps_format { self.format } else { OutputFormat::Table };
        Self { format, max_rows: usize::MAX, ..Self::default() }
    }

    /// Runs `dataframe` and writes its rows. The file changes only if the whole query succeeds.
    pub async fn write_result(
        &self,
        dataframe: DataFrame,
        output_state: &OutputState,
    ) -> Result<()> {
        let is_terminal = self.file.is_none() && io::stdout().is_terminal();
        let mut options = self.create_render_options(is_terminal);
        options.is_ordered = has_explicit_order(dataframe.logical_plan());
        options.sort_columns = list_sort_columns(dataframe.logical_plan());
        let mut batches = dataframe.execute_stream().await?;
        if is_terminal && options.format == OutputFormat::Arrow {
            return plan_err!(
                "cannot write the binary format arrow to a terminal; use --output FILE or a pipe"
            );
        }
        let atomic_file = self.file.as_deref().map(AtomicFile::new).transpose()?;
        let file = match &atomic_file {
            Some(atomic_file) => File::create(atomic_file.temp_path())?,
            None => open_stdout()?,
        };

        // Most errors occur before the first batch, and should not be preceded by a header.
        let mut next_batch = batches.try_next().await?;
        let output = OutputStream::new(file, output_state);
        let mut renderer = Renderer::try_new(batches.schema(), output, &options)?;
        while let Some(batch) = next_batch {
            renderer.write_batch(&batch)?;
            drop(batch);
            next_batch = batches.try_next().await?;
        }
        renderer.finish()?;

        output_state.check_interrupted()?;
        match atomic_file {
            Some(atomic_file) if self.has_result => atomic_file.append_to_target()?,
            Some(atomic_file) => atomic_file.replace_target()?,
            None => {}
        }
        Ok(())
    }

    fn create_render_options(&self, is_terminal: bool) -> RenderOptions {
        let mut options = RenderOptions::new(self.effective_format());
        options.is_continuation = self.has_result;
        options.screen_size = is_terminal.then(|| ScreenSize {
            width: get_screen_width().unwrap_or(DEFAULT_SCREEN_WIDTH),
            max_rows: self.max_rows,
        });
        let extension = self.file.as_deref().and_then(Path::extension).unwrap_or_default();
        if extension.eq_ignore_ascii_case("tsv") {
            options.csv_delimiter = b'\t';
        }
        options
    }
}
