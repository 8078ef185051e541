//! A bounded channel that passes batches from the search threads to the async reader.
//!
//! Waking a thread can cost half as much as building a batch. Batches that are sent within
//! `MAX_BURST_DURATION` therefore form a *burst*, and the reader is woken once for each burst.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, Weak};
use std::task::{Context, Poll, Waker};
use std::thread;
use std::time::{Duration, Instant};

use datafusion::arrow::array::RecordBatch;
use datafusion::execution::memory_pool::MemoryLimit;
use datafusion_mining_algorithms::primitives::lock_ignoring_poison;
use datafusion_mining_algorithms::search::{MemoryReservation, QueryContext, SearchResult};

/// A burst ends after this duration, or when it reaches `MAX_BURST_BYTES`.
const MAX_BURST_DURATION: Duration = Duration::from_millis(1);
const MAX_BURST_BYTES: usize = 4 << 20;
/// The search cannot reclaim the memory of a burst, so a burst is limited to the pool size divided
/// by this number.
const BURSTS_PER_POOL: usize = 64;

/// The size limit in bytes of a batch with more than one row. Batches of narrow rows reach the row
/// limit first.
const MAX_BATCH_SIZE: usize = 16 << 20;
/// With a bounded pool, the batch size limit is the pool size per thread divided by this number,
/// because each thread can have the memory of up to six batches in flight.
const BATCH_SIZE_DIVISOR: usize = 32;
const MIN_BATCH_SIZE_LIMIT: usize = 32 << 10;

/// The maximum delay of the batches of an unfinished burst if the search sends no further batch.
const FLUSH_TIMER_PERIOD: Duration = Duration::from_millis(20);

/// A queue of batches with several blocking senders and one async reader.
pub struct BatchChannel {
    query_context: Arc<QueryContext>,
    max_burst_bytes: usize,
    /// The size limit of a batch in bytes. Only a batch of one row may exceed it.
    pub max_batch_size: usize,
    state: Mutex<ChannelState>,
    capacity_available: Condvar,
}

#[derive(Default)]
struct ChannelState {
    queue: VecDeque<QueuedBatch>,
    /// The reservation of the batch that the reader is processing. It is released at the next poll.
    current_batch_reservation: Option<MemoryReservation>,
    /// The number of live [`BatchPermit`]s.
    permit_count: usize,
    reader_waker: Option<Waker>,
    /// The current burst. `None` before the first batch, which is delivered immediately.
    burst: Option<Burst>,
    has_flush_timer: bool,
    is_closed: bool,
}

struct QueuedBatch {
    batch: RecordBatch,
    reservation: MemoryReservation,
}

/// Consecutive batches for which the reader is woken only once.
struct Burst {
    start_time: Instant,
    /// The total size of the batches, in bytes.
    size: usize,
}

impl ChannelState {
    /// The number of queued batches, plus 1 if the reader is processing a batch.
    fn unread_count(&self) -> usize {
        self.queue.len() + usize::from(self.current_batch_reservation.is_some())
    }

    /// Whether no batch has memory reserved.
    fn is_idle(&self) -> bool {
        self.permit_count + self.unread_count() == 0
    }
}

/// The memory reservation for a batch that is being built.
pub struct BatchPermit<'a> {
    channel: &'a BatchChannel,
    reservation: MemoryReservation,
    size: usize,
}

impl BatchPermit<'_> {
    fn take_reservation(&mut self) -> MemoryReservation {
        std::mem::replace(&mut self.reservation, self.channel.query_context.new_reservation())
    }
}

impl Drop for BatchPermit<'_> {
    fn drop(&mut self) {
        // Release the memory first, so that a woken thread can reserve it.
        drop(self.take_reservation());
        let mut state = lock_ignoring_poison(&self.channel.state);
        state.permit_count -= 1;
        if state.is_idle() {
            self.channel.capacity_available.notify_all();
        }
    }
}

impl BatchChannel {
    pub fn new(query_context: Arc<QueryContext>, memory_limit: MemoryLimit) -> Arc<Self> {
        let pool_size = match memory_limit {
            MemoryLimit::Finite(bytes) => bytes,
            MemoryLimit::Infinite | MemoryLimit::Unknown => usize::MAX,
        };
        let max_batch_size = pool_size / (BATCH_SIZE_DIVISOR * query_context.thread_count);
        Arc::new(Self {
            query_context,
            max_burst_bytes: MAX_BURST_BYTES.min(pool_size / BURSTS_PER_POOL),
            max_batch_size: max_batch_size.clamp(MIN_BATCH_SIZE_LIMIT, MAX_BATCH_SIZE),
            state: Mutex::default(),
            capacity_available: Condvar::new(),
        })
    }

    /// Reserves `size` bytes for a batch. If the pool rejects the request, waits until all other
    /// batches are built and read, which releases their reservations, and retries once. The calling
    /// thread must therefore not own another permit, nor run rayon tasks while it owns the returned
    /// permit.
    pub fn reserve_batch(&self, size: usize) -> SearchResult<BatchPermit<'_>> {
        let mut state = lock_ignoring_poison(&self.state);
        let mut reserved = self.query_context.try_reserve(size);
        if reserved.is_err() {
            // Without a burst, each further batch wakes the reader.
            state.burst = None;
            wake_reader(state);
            let has_batches_in_flight = |state: &mut ChannelState| {
                !state.is_idle() && self.query_context.check_cancelled().is_ok()
            };
            let wait_result = self
                .capacity_available
                .wait_while(lock_ignoring_poison(&self.state), has_batches_in_flight);
            state = wait_result.unwrap_or_else(PoisonError::into_inner);
            reserved = self.query_context.try_reserve(size);
        }
        self.query_context.check_cancelled()?;
        let reservation = reserved?;
        state.permit_count += 1;
        Ok(BatchPermit { channel: self, reservation, size })
    }

    /// Queues `batch`. At the end of a burst, blocks while more than `max_unread_count` batches are
    /// unread.
    pub fn send_batch(
        self: &Arc<Self>,
        batch: RecordBatch,
        mut permit: BatchPermit,
    ) -> SearchResult {
        // The memory size of `batch` exceeds `permit.size` if it shares buffers, which their owner
        // has already reserved.
        let bytes = batch.get_array_memory_size().min(permit.size);
        let mut reservation = permit.take_reservation();
        reservation.try_resize(bytes)?;
        lock_ignoring_poison(&self.state).queue.push_back(QueuedBatch { batch, reservation });
        drop(permit);
        let mut state = lock_ignoring_poison(&self.state);
        let is_burst_open = state.burst.as_mut().is_some_and(|burst| {
            burst.size += bytes;
            burst.size < self.max_burst_bytes && burst.start_time.elapsed() < MAX_BURST_DURATION
        });
        if is_burst_open && !state.has_flush_timer {
            let channel = Arc::downgrade(self);
            state.has_flush_timer =
                thread::Builder::new().spawn(move || run_flush_timer(&channel)).is_ok();
        }
        if is_burst_open && state.has_flush_timer {
            return self.query_context.check_cancelled();
        }
        drop(state);
        self.end_burst()
    }

    /// Marks the end of the stream.
    pub fn close(&self) {
        let mut state = lock_ignoring_poison(&self.state);
        state.is_closed = true;
        wake_reader(state);
    }

    /// Cancels the search and unblocks all senders.
    pub fn cancel_search(&self) {
        self.query_context.cancel();
        // While the lock is held, no sender is between its cancellation check and its wait.
        let _state = lock_ignoring_poison(&self.state);
        self.capacity_available.notify_all();
    }

    /// Releases the memory of the previous batch, and polls for the next.
    pub fn poll_next(&self, context: &Context) -> Poll<Option<RecordBatch>> {
        let mut state = lock_ignoring_poison(&self.state);
        let has_released_batch = state.current_batch_reservation.take().is_some();
        let has_freed_capacity =
            has_released_batch && [0, self.max_unread_count()].contains(&state.unread_count());
        let poll_result = match state.queue.pop_front() {
            Some(QueuedBatch { batch, reservation }) => {
                state.current_batch_reservation = Some(reservation);
                Poll::Ready(Some(batch))
            }
            None if state.is_closed => Poll::Ready(None),
            None => {
                state.reader_waker = Some(context.waker().clone());
                Poll::Pending
            }
        };
        drop(state);
        if has_freed_capacity {
            self.capacity_available.notify_all();
        }
        poll_result
    }

    /// The number of unread batches above which senders block. It is 0 for one thread, so that the
    /// search and the reader alternate and together use one core.
    fn max_unread_count(&self) -> usize {
        4 * (self.query_context.thread_count - 1)
    }

    /// Wakes the reader, blocks while more than `max_unread_count` batches are unread, and starts
    /// the next burst.
    fn end_burst(&self) -> SearchResult {
        wake_reader(lock_ignoring_poison(&self.state));
        let is_reader_behind = |state: &mut ChannelState| {
            state.unread_count() > self.max_unread_count()
                && self.query_context.check_cancelled().is_ok()
        };
        let state =
            self.capacity_available.wait_while(lock_ignoring_poison(&self.state), is_reader_behind);
        state.unwrap_or_else(PoisonError::into_inner).burst =
            Some(Burst { start_time: Instant::now(), size: 0 });
        self.query_context.check_cancelled()
    }
}

fn wake_reader(mut state: MutexGuard<ChannelState>) {
    let reader_waker = state.reader_waker.take();
    drop(state);
    reader_waker.into_iter().for_each(Waker::wake);
}

/// Periodically wakes the reader if an expired burst has queued batches. Runs on its own thread,
/// because the host's tokio runtime may have timers disabled.
fn run_flush_timer(channel: &Weak<BatchChannel>) {
    loop {
        thread::sleep(FLUSH_TIMER_PERIOD);
        let Some(channel) = channel.upgrade() else { return };
        let state = lock_ignoring_poison(&channel.state);
        let has_burst_expired = state
            .burst
            .as_ref()
            .is_some_and(|burst| burst.start_time.elapsed() > 2 * MAX_BURST_DURATION);
        if has_burst_expired && !state.queue.is_empty() {
            wake_reader(state);
        }
    }
}

#[cfg(test)]
mod tests {
    use datafusion::arrow::array::{ArrayRef, Int64Array};
    use futures::future::poll_fn;

    use super::*;

    #[test]
    fn batches_arrive_in_order_while_the_sender_is_blocked() {
        let create_batch = |number: i64| {
            let column: ArrayRef = Arc::new(Int64Array::from(vec![number]));
            RecordBatch::try_from_iter([("number", column)]).unwrap()
        };
        let channel = BatchChannel::new(Arc::default(), MemoryLimit::Infinite);
        let read_next_batch =
            || futures::executor::block_on(poll_fn(|context| channel.poll_next(context)));
        thread::scope(|scope| {
            // The sender blocks, and does not close the channel, until its last batch is read.
            let search_thread = scope.spawn(|| {
                (0..100).try_for_each(|number| {
                    channel.send_batch(create_batch(number), channel.reserve_batch(8)?)
                })
            });
            (0..100).for_each(|number| assert_eq!(read_next_batch(), Some(create_batch(number))));
            channel.close();
            assert_eq!(read_next_batch(), None);
            assert_eq!(search_thread.join().unwrap(), Ok(()));
        });
    }
}
