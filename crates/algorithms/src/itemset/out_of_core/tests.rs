use std::io::{BufRead, Cursor};
use std::sync::{Arc, Mutex};

use fastrand::Rng;

use super::file_counts::FileCounts;
use super::pair_filter::PairFilter;
use super::{BasketBlock, BasketFile, BasketFileWriter, EncodedBlock, OutOfCoreMiner};
use crate::constraint::{Constraint, PatternPart};
use crate::itemset::testing::{ItemsetMap, ItemsetTestCase, collect_itemsets};
use crate::itemset::{
    ALGORITHMS, AUTO, BasketStorage, Baskets, ItemOutputMap, ItemsetBatch, ItemsetSource,
    ItemsetTask,
};
use crate::primitives::simd::Level;
use crate::search::{
    BoundedMemoryPool, MemoryPool, QueryContext, SearchContext, SearchPartitions, SearchResult,
};

/// A `BasketFile` that is backed by memory.
#[derive(Default)]
struct InMemoryBasketFile {
    bytes: Vec<u8>,
}

impl InMemoryBasketFile {
    /// Writes several blocks, so that several threads can read them.
    fn from_baskets(baskets: Baskets) -> Self {
        const BASKETS_PER_BLOCK: usize = 50;
        let blocks = (0..baskets.len()).step_by(BASKETS_PER_BLOCK).flat_map(|start| {
            let rows = start..baskets.len().min(start + BASKETS_PER_BLOCK);
            EncodedBlock::new(baskets.slice_rows(rows)).bytes
        });
        Self { bytes: blocks.collect() }
    }
}

impl BasketFile for InMemoryBasketFile {
    fn open_reader(&self) -> SearchResult<Box<dyn BufRead + Send>> {
        Ok(Box::new(Cursor::new(self.bytes.clone())))
    }

    fn size(&self) -> usize {
        self.bytes.len()
    }

    fn create_writer(&self) -> SearchResult<Box<dyn BasketFileWriter>> {
        Ok(Box::new(Self::default()))
    }
}

impl BasketFileWriter for InMemoryBasketFile {
    fn write_block(&mut self, block: &EncodedBlock) -> SearchResult {
        self.bytes.extend(&block.bytes);
        Ok(())
    }

    fn finish(self: Box<Self>) -> SearchResult<Box<dyn BasketFile>> {
        Ok(self)
    }
}

fn shuffle_baskets(case: &ItemsetTestCase, rng: &mut Rng) -> BasketBlock {
    let mut rows: Vec<_> = case.as_baskets().iter().collect();
    rng.shuffle(&mut rows);
    let mut block = BasketBlock::default();
    rows.into_iter().for_each(|(items, weight)| block.push(items, weight));
    block
}

/// Adds the itemsets of `batch` to `itemsets`. Panics if one is already there.
fn insert_itemsets(itemsets: &Mutex<ItemsetMap>, batch: ItemsetBatch, seed: u64) -> SearchResult {
    for (items, count) in batch.iter() {
        let previous_count = itemsets.lock().unwrap().insert(items.to_vec(), count);
        assert_eq!(previous_count, None, "seed {seed}: duplicate itemset {items:?}");
    }
    Ok(())
}

/// Each task has a different row order, thread count, SIMD level and memory limit.
#[test]
fn tasks_find_each_itemset_once_for_any_partitioning() {
    for seed in 0..250 {
        let rng = &mut Rng::with_seed(seed);
        let mut case = ItemsetTestCase::generate_random(rng);
        let is_classic = seed % 4 == 0 && case.code_count < 10 && case.lists.len() < 40;
        if !is_classic {
            case.maybe_add_conflicts(rng);
        }
        let algorithm = if is_classic { ALGORITHMS[rng.usize(..ALGORITHMS.len())] } else { AUTO };
        let kind = algorithm.kinds[rng.usize(..algorithm.kinds.len())];
        let constraint = match rng.bool() {
            true => case.generate_constraint(rng, &[PatternPart::Whole]),
            false => Constraint::default(),
        };
        let mut expected = case.compute_expected(kind);
        expected.retain(|items, count| case.satisfies_constraint(&constraint, *count, |_| items));

        let actual = Mutex::new(ItemsetMap::new());
        let sink = &|batch| insert_itemsets(&actual, batch, seed);

        for partitions in SearchPartitions::iter_singletons(rng.usize(1..5)) {
            let shuffled = shuffle_baskets(&case, rng);
            let output_map = ItemOutputMap::default();
            let code_count = case.code_count;
            // Zero selects the in-memory search.
            let max_value_count = [0, 20, 200, 2000][rng.usize(..4)];
            // With 30, a level-wise search succeeds only after some projections.
            let max_candidate_count = [0, 30, usize::MAX][rng.usize(..3)];
            case.with_random_search(rng, &constraint, |search| {
                let mut search = search.with_constraint(&constraint);
                search.partitions =
                    Some(&partitions).filter(|partitions| partitions.is_assigned.len() > 1);
                let search = &search;
                let item_conflicts = case.item_conflicts.as_ref();
                let weights = case.weights.as_ref().map(|_| &shuffled.weights[..]);
                let result = if max_value_count == 0 {
                    let mut baskets = Baskets::new(&shuffled.lists, weights, code_count);
                    baskets.item_conflicts = item_conflicts;
                    let source = ItemsetSource::new(baskets, algorithm);
                    source.mine_itemsets(kind, output_map, search, sink)
                } else {
                    let miner = OutOfCoreMiner {
                        algorithm,
                        kind,
                        output_map,
                        code_count,
                        item_conflicts,
                        search,
                        sink,
                        max_value_count,
                        max_candidate_count,
                    };
                    miner.mine_file(&InMemoryBasketFile::from_baskets(shuffled.as_baskets()))
                };
                result.unwrap();
            });
        }

        assert!(
            actual.into_inner().unwrap() == expected,
            "result differs from brute force: seed {seed}, kind {kind:?}, algorithm {}",
            algorithm.name
        );
    }
}

/// A pool that records the least free memory that it has had.
#[derive(Debug)]
struct RecordingPool {
    inner: BoundedMemoryPool,
    min_free_bytes: Mutex<usize>,
}

impl MemoryPool for RecordingPool {
    fn try_grow(&self, bytes: usize) -> Result<(), String> {
        let result = self.inner.try_grow(bytes);
        let mut min_free_bytes = self.min_free_bytes.lock().unwrap();
        *min_free_bytes = self.get_free_bytes().min(*min_free_bytes);
        result
    }

    fn shrink(&self, bytes: usize) {
        self.inner.shrink(bytes);
    }

    fn get_free_bytes(&self) -> usize {
        self.inner.get_free_bytes()
    }
}

/// Generates sparse baskets with a few frequent pairs. Some baskets have more than 64 items.
fn generate_sparse_baskets(rng: &mut Rng, code_count: u32) -> BasketBlock {
    let mut block = BasketBlock::default();
    for row in 0..4000 {
        let length = if row % 500 == 0 { 150 } else { rng.usize(..20) };
        let mut items: Vec<_> = (0..length).map(|_| rng.u32(..code_count)).collect();
        items.extend([0, 7, 14].map(|offset| row % 100 * 3 + offset));
        items.sort_unstable();
        items.dedup();
        block.push(&items, 1);
    }
    block
}

/// The baskets are too long for brute force, so the search in memory gives the expected itemsets.
#[test]
fn sparse_baskets_are_mined_without_filling_the_pool() {
    const POOL_SIZE: usize = 1 << 20;
    const CODE_COUNT: usize = 400;
    const MIN_COUNT: u64 = 24;
    for (seed, &kind) in (0..).zip(AUTO.kinds) {
        let block = generate_sparse_baskets(&mut Rng::with_seed(seed), CODE_COUNT as u32);
        let baskets = Baskets::new(&block.lists, None, CODE_COUNT);
        let output_map = ItemOutputMap::default();
        let expected = collect_itemsets(
            &AUTO,
            &ItemsetTask::new(kind, baskets, output_map),
            &SearchContext::new(&QueryContext::default(), baskets.total_weight(), MIN_COUNT),
        );

        let inner = BoundedMemoryPool(POOL_SIZE.into());
        let pool = Arc::new(RecordingPool { inner, min_free_bytes: POOL_SIZE.into() });
        let query_context = &QueryContext::new(pool.clone(), 1 + seed as usize, Level::new());
        let file = &InMemoryBasketFile::from_baskets(baskets);
        let counts = FileCounts::from_file(file, CODE_COUNT, query_context, |_| true).unwrap();
        let pair_filter = PairFilter::build_if_useful(file, &counts, MIN_COUNT, query_context);
        assert!(pair_filter.unwrap().is_some(), "seed {seed}: expected a pair filter");

        let search = SearchContext::new(query_context, baskets.total_weight(), MIN_COUNT);
        let source = ItemsetSource {
            storage: BasketStorage::Disk(file),
            ..ItemsetSource::new(baskets, AUTO)
        };
        let actual = Mutex::new(ItemsetMap::new());
        let sink = &|batch| insert_itemsets(&actual, batch, seed);
        source.mine_itemsets(kind, output_map, &search, sink).unwrap();
        assert!(actual.into_inner().unwrap() == expected, "itemsets differ for kind {kind:?}");

        let min_free_bytes = *pool.min_free_bytes.lock().unwrap();
        assert!(
            min_free_bytes > POOL_SIZE / 8,
            "seed {seed}: only {min_free_bytes} bytes were free"
        );
        assert_eq!(pool.get_free_bytes(), POOL_SIZE);
    }
}
