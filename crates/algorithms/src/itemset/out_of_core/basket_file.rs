//! The interface to spill files of baskets, which the caller of the miner implements, and scans of
//! them on one or several threads.

use std::io::{self, BufRead};
use std::sync::Mutex;

use super::block::{BasketBlock, EncodedBlock, read_block};
use crate::itemset::Baskets;
use crate::primitives::lock_ignoring_poison;
use crate::search::{MemoryReservation, QueryContext, SearchError, SearchResult};

/// A spill file of baskets: the concatenated bytes of [`EncodedBlock`]s.
pub trait BasketFile: Send + Sync {
    /// Returns the bytes of the file, from its start.
    fn open_reader(&self) -> SearchResult<Box<dyn BufRead + Send>>;

    /// The size of the file in bytes.
    fn size(&self) -> usize;

    /// Creates a writer for a new file in the same storage.
    fn create_writer(&self) -> SearchResult<Box<dyn BasketFileWriter>>;

    /// Converts stored weights to those of the search. `weights` is empty if all are 1.
    fn decode_weights(&self, _weights: &mut [u64]) {}

    /// Calls `consume` with each batch of baskets in the file.
    fn read_batches(&self, consume: &mut dyn FnMut(Baskets) -> SearchResult) -> SearchResult {
        read_remaining_blocks(self, &Mutex::new(self.open_reader()?), consume)
    }
}

/// Writes a new [`BasketFile`].
pub trait BasketFileWriter: Send {
    /// Appends `block` to the file.
    fn write_block(&mut self, block: &EncodedBlock) -> SearchResult;

    /// Completes the file and returns it for reading.
    fn finish(self: Box<Self>) -> SearchResult<Box<dyn BasketFile>>;
}

/// Calls `consume` with each block of `file` that no other thread takes from `reader`.
fn read_remaining_blocks(
    file: &(impl BasketFile + ?Sized),
    reader: &Mutex<Box<dyn BufRead + Send>>,
    consume: &mut dyn FnMut(Baskets) -> SearchResult,
) -> SearchResult {
    let to_search_error = |error: io::Error| SearchError::Io(Box::new(error.to_string()));
    let mut bytes = Vec::new();
    let mut block = BasketBlock::default();
    while read_block(&mut *lock_ignoring_poison(reader), &mut bytes).map_err(to_search_error)? {
        block.decode(&bytes).ok_or_else(|| to_search_error(io::ErrorKind::InvalidData.into()))?;
        file.decode_weights(&mut block.weights);
        consume(block.as_baskets())?;
    }
    Ok(())
}

/// Keeps a value out of the cache lines of its neighbors, which other threads write.
#[repr(align(128))]
struct CacheAligned<T>(T);

/// The states of the threads that scan a file together.
pub(super) struct ScanWorkers<'a, W> {
    pub states: Vec<W>,
    query_context: &'a QueryContext,
    _reservation: MemoryReservation,
}

impl<'a, W: Send> ScanWorkers<'a, W> {
    /// Creates a state of `state_size` bytes for each thread, or fewer states if they exceed the
    /// memory budget. Fails if the pool rejects the first state.
    pub fn new(
        query_context: &'a QueryContext,
        state_size: usize,
        create_state: impl FnMut() -> W,
    ) -> SearchResult<Self> {
        let max_count = query_context.compute_memory_budget() / state_size.max(1);
        let mut reservation = query_context.try_reserve(state_size)?;
        let extra_count = (1..query_context.thread_count.min(max_count))
            .take_while(|_| reservation.try_grow(state_size).is_ok())
            .count();
        let states = std::iter::repeat_with(create_state).take(1 + extra_count).collect();
        Ok(Self { states, query_context, _reservation: reservation })
    }

    /// Passes each batch of `file` to `consume`, with the state of the thread that has read it.
    /// Checks for cancellation between batches. An error drops the states.
    pub fn scan_file(
        &mut self,
        file: &dyn BasketFile,
        consume: impl Fn(&mut W, Baskets) -> SearchResult + Sync,
    ) -> SearchResult {
        let query_context = self.query_context;
        let reader = Mutex::new(file.open_reader()?);
        let mut states: Vec<_> = self.states.drain(..).map(CacheAligned).collect();
        query_context.for_each_parallel(&mut states, |_, CacheAligned(state)| {
            let result = read_remaining_blocks(file, &reader, &mut |baskets| {
                query_context.check_cancelled()?;
                consume(state, baskets)
            });
            // After an error, the other threads stop at their next block.
            *lock_ignoring_poison(&reader) = Box::new(io::empty());
            result
        })?;
        self.states.extend(states.into_iter().map(|CacheAligned(state)| state));
        Ok(())
    }
}
