//! Loads the columns `metric` and `per`, and adds them up for each basket.

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::compute::{filter, is_not_null};
use datafusion::common::{Result, exec_err};
use datafusion_mining_algorithms::search::{MemoryReservation, QueryContext};

use crate::common::error::IntoDataFusion;
use crate::encoding::PartitionLoader;
use crate::encoding::baskets::BasketLoader;
use crate::encoding::exact_sums::{InvalidSummand, ScaleBuilder, SumScale, SumType, Summands};
use crate::encoding::transactions::{InputColumn, TransactionLoader, Transactions};
use crate::functions::baskets::BasketInput;

/// A numeric input column, with the option that selects it.
#[derive(Clone, Debug)]
pub struct SummedColumn {
    pub option_name: &'static str,
    pub column: InputColumn,
    pub sum_type: SumType,
}

/// Loads the baskets and the summed columns of one partition.
pub struct MetricLoader {
    pub baskets: BasketLoader,
    pub rows: MetricRows,
}

/// The values of the summed columns in one partition.
pub struct MetricRows {
    /// Receives the same rows as the `BasketLoader`, and therefore assigns the same indices.
    transactions: TransactionLoader,
    columns: Vec<ColumnRows>,
}

/// The rows of one partition in which `source` is not NULL.
struct ColumnRows {
    source: SummedColumn,
    summands: Summands,
    transaction_indices: Vec<u32>,
}

/// The sums of one column over the rows of each basket.
pub struct BasketSums {
    /// The sum of each transaction times its weight, in the scale of its group.
    pub values: Vec<i128>,
    /// The scale of each group.
    pub scales: Vec<SumScale>,
    _reservation: MemoryReservation,
}

impl MetricLoader {
    pub fn new<'a>(
        input: &BasketInput,
        columns: impl Iterator<Item = &'a SummedColumn>,
    ) -> Result<Self> {
        let create_rows = |source: &SummedColumn| ColumnRows {
            source: source.clone(),
            summands: Summands::new(source.sum_type),
            transaction_indices: Vec::new(),
        };
        let mut key_columns = input.transaction_columns.clone();
        key_columns.weight = None;
        key_columns.contrast = None;
        let rows = MetricRows {
            transactions: TransactionLoader::new(&key_columns)?,
            columns: columns.map(create_rows).collect(),
        };
        Ok(Self { baskets: input.create_loader()?, rows })
    }
}

impl PartitionLoader for MetricLoader {
    fn load_batch(&mut self, batch: &RecordBatch) -> Result<()> {
        self.baskets.load_batch(batch)?;
        let transaction_indices = self.rows.transactions.load_batch(batch)?;
        self.rows
            .columns
            .iter_mut()
            .try_for_each(|rows| rows.load_batch(batch, &transaction_indices))
    }

    fn memory_size(&self) -> usize {
        self.baskets.memory_size() + self.rows.memory_size()
    }

    fn skipped_row_count(&self) -> usize {
        self.baskets.skipped_row_count()
    }
}

impl ColumnRows {
    fn load_batch(&mut self, batch: &RecordBatch, transaction_indices: &[u32]) -> Result<()> {
        let SummedColumn { option_name, column, sum_type } = &self.source;
        let array = column.get_array(batch);
        let is_valid = is_not_null(array)?;
        if let Err(InvalidSummand { text, .. }) =
            self.summands.try_append(&filter(array, &is_valid)?)?
        {
            return exec_err!(
                "{option_name} must be a finite {}, but {} is {text} in a row; exclude such rows \
                 with WHERE, or replace the value by NULL",
                sum_type.format_sql(),
                column.name()
            );
        }
        let valid_rows = is_valid.values().set_indices();
        self.transaction_indices.extend(valid_rows.map(|row| transaction_indices[row]));
        Ok(())
    }
}

impl MetricRows {
    pub fn memory_size(&self) -> usize {
        let get_size = |rows: &ColumnRows| {
            rows.summands.memory_size() + rows.transaction_indices.capacity() * size_of::<u32>()
        };
        self.transactions.memory_size() + self.columns.iter().map(get_size).sum::<usize>()
    }

    /// Returns the sums of each column for `transactions`, which were merged from the same
    /// `partitions`.
    pub fn merge_partitions(
        partitions: Vec<Self>,
        transactions: &Transactions,
        query_context: &QueryContext,
    ) -> Result<Vec<BasketSums>> {
        let (loaders, mut partitions): (Vec<_>, Vec<_>) =
            partitions.into_iter().map(|rows| (rows.transactions, rows.columns)).unzip();
        let (_, index_maps) = Transactions::merge_partitions(loaders, transactions.ids.is_some())?;
        for (columns, index_map) in partitions.iter_mut().zip(&index_maps) {
            for index in columns.iter_mut().flat_map(|rows| &mut rows.transaction_indices) {
                *index = index_map[*index as usize];
            }
        }

        let sum_column = |column_index: usize| {
            let column: Vec<_> = partitions.iter().map(|columns| &columns[column_index]).collect();
            sum_baskets(&column, transactions, query_context)
        };
        (0..partitions[0].len()).map(sum_column).collect()
    }
}

/// A row of a summed column, in a transaction whose weight is not 0.
struct WeightedRow<'a> {
    summands: &'a Summands,
    index: usize,
    transaction: usize,
    group: usize,
    weight: u64,
}

/// Adds up one column, of which `partitions` has the rows with their final transaction indices.
fn sum_baskets(
    partitions: &[&ColumnRows],
    transactions: &Transactions,
    query_context: &QueryContext,
) -> Result<BasketSums> {
    let Transactions { transaction_count, groups, weights, .. } = transactions;
    let size = transaction_count * (size_of::<i128>() + size_of::<u32>())
        + groups.len() * (size_of::<SumScale>() + size_of::<u128>());
    let reservation = query_context.try_reserve(size).into_datafusion()?;
    let repeat_group =
        |group| std::iter::repeat_n(group as u32, groups.transaction_range(group).len());
    let transaction_groups: &Vec<u32> = &(0..groups.len()).flat_map(repeat_group).collect();
    let rows = partitions.iter().flat_map(|&partition| {
        partition.transaction_indices.iter().enumerate().map(move |(index, &transaction)| {
            let transaction = transaction as usize;
            let group = transaction_groups[transaction] as usize;
            let weight = weights.as_ref().map_or(1, |weights| weights[transaction]);
            WeightedRow { summands: &partition.summands, index, transaction, group, weight }
        })
    });
    let rows = rows.filter(|row| row.weight > 0);

    let SummedColumn { option_name, column, sum_type } = &partitions[0].source;
    let mut builders = vec![ScaleBuilder::new(*sum_type); groups.len()];
    rows.clone().for_each(|WeightedRow { summands, index, group, weight, .. }| {
        builders[group].add(summands, index..index + 1, weight);
    });
    let scales: Vec<_> = builders.into_iter().map(ScaleBuilder::finish).collect();

    let mut magnitudes = vec![0; groups.len()];
    let mut values = vec![0; *transaction_count];
    for WeightedRow { summands, index, transaction, group, weight } in rows {
        query_context.check_cancelled().into_datafusion()?;
        let scale = scales[group];
        let Some(magnitude) =
            scale.add_magnitudes(magnitudes[group], summands, index..index + 1, weight)
        else {
            return exec_err!(
                "the absolute values of {option_name} ({}) add up to more than the maximum of {}; \
                 divide it by a constant",
                column.name(),
                sum_type.format_sql()
            );
        };
        magnitudes[group] = magnitude;
        values[transaction] += scale.to_integer(summands, index) * i128::from(weight);
    }
    Ok(BasketSums { values, scales, _reservation: reservation })
}
