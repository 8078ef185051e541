//! Reads a whole file, on several threads, to profile its columns.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, PoisonError};

use datafusion::common::{DataFusionError, Result};

use super::layout::{DataRow, TableLayout};
use super::options::TableOptions;
use super::profile::{ColumnProfile, ExampleCell};
use super::totals::TotalCandidate;
use crate::io::reader::call::ReaderCall;
use crate::io::text::block_reader::BlockReader;
use crate::io::text::cell::notation::{Notation, PerLocale};
use crate::io::text::record_reader::TextField;

/// The minimum file size per additional thread, which amortizes the cost of spawning the thread.
const BYTES_PER_THREAD: u64 = 1 << 20;

/// A file whose rows have all been validated.
pub struct ProfiledFile {
    pub layout: TableLayout,
    /// One profile per field of a row.
    pub profiles: Vec<ColumnProfile>,
}

/// Reads all rows of a file, and profiles its columns.
///
/// # Errors
///
/// If a row is malformed, or if it is ambiguous whether the last row is a totals row.
pub fn profile_file(
    mut layout: TableLayout,
    options: &TableOptions,
    call: &ReaderCall,
) -> Result<ProfiledFile> {
    // The calling thread also profiles blocks, so `thread_count` counts only additional threads.
    let max_size = call.files.iter().map(|file| file.size).max().unwrap_or(0);
    let max_thread_count = call.session.config().target_partitions().saturating_sub(1);
    let thread_count = max_thread_count.min((max_size / BYTES_PER_THREAD) as usize);
    let inference = TypeInference {
        layout: &layout,
        call,
        notations: options.get_notations(),
        detects_total: options.keep_total != Some(true),
        blocks: Mutex::new(layout.read_blocks()?),
        total: Mutex::new(None),
        has_failed: AtomicBool::new(false),
    };

    let mut results = std::thread::scope(|scope| {
        let threads: Vec<_> =
            (0..thread_count).map(|_| scope.spawn(|| inference.profile_blocks())).collect();
        let caller_result = inference.profile_blocks();
        let joined = threads.into_iter().map(|thread| thread.join());
        let thread_results =
            joined.map(|result| result.unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        thread_results.chain([caller_result]).collect::<Vec<_>>()
    });

    // Report the first error in file order, regardless of which thread found it.
    results.sort_by_key(|result| result.as_ref().err().map(|error| error.first_line));
    let mut profiles = vec![ColumnProfile::default(); layout.names.len()];
    for result in results {
        let thread_profiles = result.map_err(|error| error.cause)?;
        profiles.iter_mut().zip(&thread_profiles).for_each(|(profile, other)| profile.merge(other));
    }

    let total = inference.total.lock().unwrap_or_else(PoisonError::into_inner).take();
    if let Some(total) = total {
        if total.verify_total(&layout, &profiles, options, call)? {
            call.add_note(format!(
                "{}: line {} is a row of totals and is skipped; keep_total => true reads it \
                 as data",
                layout.data_section.name, total.line
            ));
            layout.total_line = Some(total.line);
        } else {
            inference.add_row(&mut profiles, &total.to_fields(), total.line);
        }
    }
    Ok(ProfiledFile { layout, profiles })
}

/// Calls `visit` for each data row. It is single-threaded, because only files with a possible
/// totals row or float collision require this second pass.
pub fn visit_rows(
    layout: &TableLayout,
    call: &ReaderCall,
    mut visit: impl FnMut(DataRow),
) -> Result<()> {
    for block in layout.read_blocks()? {
        check_interrupted(layout, call)?;
        layout.for_each_row(&block?, |row| {
            visit(row);
            Ok(())
        })?;
    }
    Ok(())
}

fn check_interrupted(layout: &TableLayout, call: &ReaderCall) -> Result<()> {
    if call.is_interrupted() {
        return Err(layout.data_section.create_error("interrupted"));
    }
    Ok(())
}

/// The state that the threads share while they profile one file.
struct TypeInference<'a> {
    layout: &'a TableLayout,
    call: &'a ReaderCall<'a>,
    notations: PerLocale<Notation>,
    detects_total: bool,
    blocks: Mutex<BlockReader>,
    /// The last row, if it is withheld from the profiles as a possible totals row.
    total: Mutex<Option<TotalCandidate>>,
    /// Set by a thread that finds an error, so that the other threads stop.
    has_failed: AtomicBool,
}

/// An error, with the first line of the block in which it occurred.
struct BlockError {
    first_line: u64,
    cause: DataFusionError,
}

impl TypeInference<'_> {
    /// Profiles blocks until the input is exhausted, and returns the profiles of this thread.
    fn profile_blocks(&self) -> Result<Vec<ColumnProfile>, BlockError> {
        let mut profiles = vec![ColumnProfile::default(); self.layout.names.len()];
        let read_block = || self.blocks.lock().unwrap_or_else(PoisonError::into_inner).next();
        while !self.has_failed.load(Relaxed)
            && let Some(block) = read_block()
        {
            let block = check_interrupted(self.layout, self.call).and(block);
            let block = block.map_err(|cause| BlockError { first_line: u64::MAX, cause })?;
            let result = self.layout.for_each_row(&block, |row| {
                if row.is_last
                    && self.detects_total
                    && let Some(total) = TotalCandidate::from_row(&row)
                {
                    *self.total.lock().unwrap_or_else(PoisonError::into_inner) = Some(total);
                } else {
                    self.add_row(&mut profiles, row.fields, row.line);
                }
                Ok(())
            });
            self.has_failed.fetch_or(result.is_err(), Relaxed);
            result.map_err(|cause| BlockError { first_line: block.first_line, cause })?;
        }
        Ok(profiles)
    }

    #[inline]
    fn add_row(&self, profiles: &mut [ColumnProfile], fields: &[TextField], line: u64) {
        for (profile, field) in profiles.iter_mut().zip(fields) {
            if profile.is_final() || field.is_empty() {
                continue;
            }
            let notations =
                self.notations.map(|notation| self.layout.get_notation(field, notation));
            profile.add_cell(field, notations, || ExampleCell {
                file: self.layout.data_section.name.clone(),
                line,
                text: field.to_string(),
            });
        }
    }
}
