//! Times every itemset algorithm on one thread, checks that they agree, and prints a table.
//!
//! ```sh
//! cargo bench -p datafusion-mining-algorithms --bench algorithms -- $PWD/chess.dat:2000 D4000T100C10:13
//! ```
//!
//! A case is a data set and a `min_count`. The data is a file with a basket of numbers on each
//! line, or a random table of D columns, T rows and C values per column (closed itemsets only).

use std::error::Error;
use std::sync::{Mutex, mpsc};
use std::time::{Duration, Instant};

use datafusion_mining_algorithms::itemset::{
    ALGORITHMS, Baskets, ItemOutputMap, ItemsetAlgorithm, ItemsetBatch, ItemsetKind, ItemsetTask,
};
use datafusion_mining_algorithms::primitives::FlatLists;
use datafusion_mining_algorithms::search::{QueryContext, SearchContext, SearchError};

const TIMEOUT: Duration = Duration::from_secs(3);

/// A search is repeated until this much time has elapsed, and its minimum time is reported.
const MIN_MEASUREMENT_TIME: Duration = Duration::from_millis(100);

const DEFAULT_CASES: &str = "D4000T100C10:8 D4000T100C10:13 D7000T100C10:13 D10000T100C10:13 \
    D4000T150C10:19 D4000T200C10:24 D4000T100C8:16 D4000T100C12:11 D10000T200C12:21";

/// Totals of a result, which must be equal for all algorithms.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Checksum {
    itemset_count: u64,
    count_sum: u64,
    item_sum: u64,
}

fn main() -> Result<(), Box<dyn Error>> {
    let mut cases: Vec<String> = std::env::args().skip(1).filter(|arg| arg != "--bench").collect();
    if cases.is_empty() {
        cases.extend(DEFAULT_CASES.split(' ').map(String::from));
    }
    let mut rows = Vec::new();
    for kind in [ItemsetKind::Frequent, ItemsetKind::Closed, ItemsetKind::Maximal] {
        let applicable = ALGORITHMS.iter().filter(|algorithm| algorithm.kinds.contains(&kind));
        rows.extend(applicable.map(|algorithm| (kind, algorithm, String::new())));
    }
    for case in &cases {
        let (name, min_count) = case
            .rsplit_once(':')
            .ok_or_else(|| format!("expected DATA:MIN_COUNT, got '{case}'"))?;
        let table = generate_table(name);
        let is_table = table.is_some();
        let lists = table.map_or_else(|| read_baskets(name), Ok)?;
        let item_count = lists.values.iter().max().map_or(0, |&item| item as usize + 1);
        let baskets = Baskets::new(&lists, None, item_count);
        let mut checksums = [None; 3];
        for (kind, algorithm, cells) in &mut rows {
            if is_table && *kind != ItemsetKind::Closed {
                *cells += " |";
                continue;
            }
            let task = ItemsetTask::new(*kind, baskets, ItemOutputMap::default());
            *cells += &match time_best_run(algorithm, &task, min_count.parse()?) {
                Ok((time, checksum)) => {
                    let expected = *checksums[*kind as usize].get_or_insert(checksum);
                    assert_eq!(checksum, expected, "algorithm {}, case {case}", algorithm.name);
                    format!(" {:.1} |", time.as_secs_f64() * 1e3)
                }
                Err(SearchError::Cancelled) => format!(" > {} |", TIMEOUT.as_millis()),
                Err(_) => " rejected |".into(),
            };
        }
    }
    println!("| Itemsets | Algorithm (ms) | {} |", cases.join(" | "));
    println!("|---|---|{}", "--:|".repeat(cases.len()));
    for (kind, algorithm, cells) in
        rows.iter().filter(|(.., cells)| cells.contains(char::is_alphanumeric))
    {
        println!("| {kind:?} | `{}` |{cells}", algorithm.name);
    }
    Ok(())
}

fn generate_table(name: &str) -> Option<FlatLists> {
    let sizes = name.strip_prefix('D')?.split(['T', 'C']).map(|size| size.parse().ok());
    let [column_count, row_count, value_count]: [u32; 3] =
        sizes.collect::<Option<Vec<_>>>()?.try_into().ok()?;
    let mut lists = FlatLists::default();
    let mut rng = fastrand::Rng::with_seed(42);
    for _ in 0..row_count {
        lists.push((0..column_count).map(|column| column * value_count + rng.u32(..value_count)));
    }
    Some(lists)
}

fn read_baskets(path: &str) -> Result<FlatLists, Box<dyn Error>> {
    let mut lists = FlatLists::default();
    for line in std::fs::read_to_string(path)?.lines() {
        let items = line.split_whitespace().map(str::parse);
        lists.push(items.collect::<Result<std::collections::BTreeSet<u32>, _>>()?);
    }
    Ok(lists)
}

fn time_best_run(
    algorithm: &ItemsetAlgorithm,
    task: &ItemsetTask,
    min_count: u64,
) -> Result<(Duration, Checksum), SearchError> {
    let start = Instant::now();
    let mut best = time_once(algorithm, task, min_count)?;
    while start.elapsed() < MIN_MEASUREMENT_TIME {
        best = best.min(time_once(algorithm, task, min_count)?);
    }
    Ok(best)
}

fn time_once(
    algorithm: &ItemsetAlgorithm,
    task: &ItemsetTask,
    min_count: u64,
) -> Result<(Duration, Checksum), SearchError> {
    let query_context = &QueryContext::default();
    let checksum = Mutex::new(Checksum::default());
    let sink = |batch: ItemsetBatch| {
        let mut checksum = checksum.lock().unwrap();
        checksum.itemset_count += batch.counts.len() as u64;
        checksum.count_sum += batch.counts.iter().sum::<u64>();
        checksum.item_sum += batch.items.values.iter().map(|&item| u64::from(item)).sum::<u64>();
        Ok(())
    };
    std::thread::scope(|scope| {
        let (_finish_sender, finish_receiver) = mpsc::channel::<()>();
        scope.spawn(move || {
            finish_receiver.recv_timeout(TIMEOUT).map_err(|_| query_context.cancel())
        });
        let start = Instant::now();
        (algorithm.mine)(
            task,
            &SearchContext::new(query_context, task.baskets.total_weight(), min_count),
            &sink,
        )?;
        Ok((start.elapsed(), *checksum.lock().unwrap()))
    })
}
