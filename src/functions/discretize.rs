//! `discretize`: replaces numbers with the labels of their bins, so that they can be mined as
//! items.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, RecordBatch};
use datafusion::arrow::datatypes::{DataType, Field};
use datafusion::common::{Column, Result, ScalarValue};
use datafusion::logical_expr::Expr;
use datafusion_mining_algorithms::quantitative::binning::{BinningMethod, MAX_BINS};
use rayon::prelude::*;

use crate::binding::{BoundFunction, BoundFunctionRef, CallBinder, Function};
use crate::common::error::IntoDataFusion;
use crate::encoding::bin_labeler::BinLabeler;
use crate::encoding::numbers::is_numeric;
use crate::encoding::transactions::InputColumn;
use crate::encoding::value_sizes::{compute_retained_size, compute_slice_size};
use crate::encoding::{PartitionLoader, to_list_array};
use crate::execution::{ExecutionContext, RowWriter};
use crate::signature::{
    Capabilities, Choice, ColumnList, ColumnRole, Constant, NumberRange, NumberWithDefault,
    OptionKey, OutputColumn, Parameter, Relation,
};

pub static FUNCTION: Function = Function {
    name: "discretize",
    summary: "Returns the input with the values of numeric columns replaced by interval labels.",
    details: "A label is a string such as `[25, 40)`, which includes 25 and excludes 40. The first \
              and the last bin are unbounded, as in `(-inf, 25)`, so every number gets a label. \
              NULL and NaN become NULL. A column with few distinct values gets fewer bins. See \
              [numbers](numbers.md).",
    example: "\
SELECT price, count(*) AS lines
FROM discretize(demo_shop(2000), columns => [price], bins => 3, method => 'cluster')
GROUP BY price ORDER BY lines DESC;",
    parameters: &[&[
        BINNED_COLUMNS.parameter,
        KEEP.parameter,
        BINS.parameter,
        METHOD.parameter,
        BREAKS.parameter,
        FIT.parameter,
    ]],
    columns: &[],
    aggregate: &[],
    bind: bind_discretize,
};

const BINNED_COLUMNS: OptionKey<ColumnList> = OptionKey::column_list_or_wildcard(
    "columns",
    "The columns to discretize. The default, `'*'`, selects every numeric column.",
);

pub const KEEP: OptionKey<ColumnList> =
    OptionKey::column_list("keep", "Numeric columns, such as an id, that `'*'` leaves unchanged.");

pub const BINS: OptionKey<NumberWithDefault> = OptionKey::number(
    "bins",
    NumberRange::Integer(1),
    "The maximum number of bins for each column, up to 10,000. The default is 4.",
)
.with_default(4.0);

pub const METHOD: OptionKey<Choice<BinningMethod>> = OptionKey::choice(
    "method",
    "'frequency', 'width' or 'cluster'",
    &[
        ("frequency", BinningMethod::Frequency),
        ("width", BinningMethod::Width),
        ("cluster", BinningMethod::Cluster),
    ],
    "The default, `'frequency'`, puts about the same number of rows in each bin. `'width'` creates \
     bins of equal width. `'cluster'` computes the optimal k-means clustering.",
);

const BREAKS: OptionKey<Constant<BinLabeler>> = OptionKey::constant(
    "breaks",
    "a list of ascending numbers, such as [18, 65]",
    parse_breaks,
    "The boundaries between the bins. It replaces `bins` and `method`.",
);

pub const FIT: OptionKey<Relation> = OptionKey::relation(
    "fit",
    "A table from whose columns of the same names the boundaries are computed. Use it to give \
     training data and test data the same labels.",
);

/// The size in bytes of a label with two 17-digit doubles, including its offset.
const LABEL_SIZE: usize = 56;

#[derive(Debug)]
struct Discretize {
    /// Every column of the input, in order.
    columns: Vec<DiscretizeColumn>,
    method: BinningMethod,
    breaks: Option<BinLabeler>,
    /// The index of each numeric column in the table `fit`, by name.
    fit_column_indices: HashMap<String, usize>,
}

#[derive(Debug)]
struct DiscretizeColumn {
    input: InputColumn,
    /// False for a column that is returned unchanged.
    is_binned: bool,
}

fn bind_discretize(binder: &mut CallBinder) -> Result<BoundFunctionRef> {
    let fitting_options: [&Parameter; 3] = [&BINS, &METHOD, &FIT];
    for option in fitting_options {
        if binder.has_option(option) && binder.has_option(&BREAKS) {
            return Err(
                binder.plan_error(format!("breaks cannot be combined with {}", option.name))
            );
        }
    }

    let binned_names = bind_binned_columns(binder)?;
    let schema = Arc::clone(binder.input.schema());
    let mut columns = Vec::new();
    for (qualifier, field) in schema.iter() {
        let input = binder.add_input_expr(Expr::Column(Column::from((qualifier, field))))?;
        columns.push(DiscretizeColumn { input, is_binned: binned_names.contains(field.name()) });
    }

    let mut fit_column_indices = HashMap::new();
    if let Some(fit_schema) = binder.get_relation_schema(&FIT) {
        for (index, field) in fit_schema.fields().iter().enumerate() {
            if is_numeric(field.data_type()) {
                fit_column_indices.insert(field.name().clone(), index);
            }
        }
        if let Some(name) =
            binned_names.iter().filter(|name| !fit_column_indices.contains_key(*name)).min()
        {
            return Err(binder.plan_error(format!(
                "fit has no numeric column {name}; add the column to that table, or exclude it \
                 with keep => {name}"
            )));
        }
    }

    let method = binder.get(&METHOD)?;
    let breaks = binder.get(&BREAKS)?;
    Ok(Arc::new(Discretize { columns, method, breaks, fit_column_indices }))
}

/// Returns the names of the columns to discretize.
fn bind_binned_columns(binder: &mut CallBinder) -> Result<HashSet<String>> {
    let schema = Arc::clone(binder.input.schema());
    let names: HashSet<_> = schema.fields().iter().map(|field| field.name().as_str()).collect();
    let is_wildcard = !binder.has_option(&BINNED_COLUMNS) || binder.is_wildcard(&BINNED_COLUMNS);
    let mut binned_names = HashSet::new();
    if is_wildcard {
        let numeric = binder
            .unreferenced_columns()
            .into_iter()
            .filter(|(_, data_type)| is_numeric(data_type));
        binned_names.extend(numeric.map(|(column, _)| column.name));
        if binned_names.is_empty() {
            return Err(binder.plan_error(
                "the input has no numeric column to discretize, apart from any listed in keep; \
                 cast a column to a numeric type in a subquery",
            ));
        }
        return Ok(binned_names);
    }

    for column in binder.bind_columns(&BINNED_COLUMNS)? {
        let name = column.name();
        let data_type = column.data_type();
        if !names.contains(name) {
            return Err(binder.plan_error(format!(
                "columns must be column names, not expressions; compute {name} in a subquery"
            )));
        }
        if !is_numeric(data_type) {
            return Err(binder.plan_error(format!(
                "columns must be numeric, but {name} is {data_type}; cast it in a subquery"
            )));
        }
        binned_names.insert(name.to_owned());
    }
    Ok(binned_names)
}

fn parse_breaks(value: &ScalarValue) -> Option<BinLabeler> {
    BinLabeler::from_breaks(&to_list_array(&value.to_array().ok()?).ok()?.value(0))
}

impl BoundFunction for Discretize {
    type Loader = BatchCollector;

    fn output_columns(&self) -> Vec<OutputColumn> {
        let to_output_column = |column: &DiscretizeColumn| {
            let field = if column.is_binned {
                Field::new(column.input.name(), DataType::Utf8, true)
            } else {
                column.input.field.as_ref().clone().with_nullable(true)
            };
            OutputColumn { field: Arc::new(field), role: ColumnRole::Other }
        };
        self.columns.iter().map(to_output_column).collect()
    }

    fn format_explain(&self) -> String {
        let method = match self.breaks {
            Some(_) => BREAKS.name,
            None => METHOD.find_choice_name(&self.method).unwrap_or_default(),
        };
        let binned_count = self.columns.iter().filter(|column| column.is_binned).count();
        format!("method={method}, binned_columns={binned_count}")
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities::TRANSFORM
    }

    fn create_loader(&self) -> Result<Self::Loader> {
        Ok(BatchCollector::default())
    }

    fn execute(&self, loaders: Vec<Self::Loader>, context: &ExecutionContext) -> Result<()> {
        let input_size = loaders.iter().map(PartitionLoader::memory_size).sum();
        let _reservation = context.query_context.try_reserve(input_size).into_datafusion()?;
        let batches: Vec<_> = loaders.into_iter().flat_map(|loader| loader.batches).collect();
        let writer = RowWriter::new(context)?;

        let create_labeler = |(index, column): (usize, &DiscretizeColumn)| {
            if !(column.is_binned && writer.is_column_required(index)) {
                return Ok(None);
            }
            let labeler = self.create_labeler(&column.input, &batches, context)?;
            Ok(Some((
                context.query_context.try_reserve(labeler.memory_size()).into_datafusion()?,
                labeler,
            )))
        };
        let labelers: Vec<_> =
            self.columns.par_iter().enumerate().map(create_labeler).collect::<Result<_>>()?;

        batches.into_par_iter().try_for_each(|batch| {
            let estimate_size = |index: usize, rows: Range<usize>| match labelers[index] {
                Some(_) => rows.len() * LABEL_SIZE,
                None => compute_slice_size(self.columns[index].input.get_array(&batch), rows),
            };
            writer.send_rows(batch.num_rows(), estimate_size, |index, rows| {
                context.query_context.check_cancelled().into_datafusion()?;
                let array =
                    self.columns[index].input.get_array(&batch).slice(rows.start, rows.len());
                match &labelers[index] {
                    Some((_, labeler)) => labeler.label_column(&array),
                    None => Ok(array),
                }
            })
        })
    }
}

impl Discretize {
    /// Computes the bins of `column` from `breaks`, from the table `fit`, or from the `input`
    /// batches.
    fn create_labeler(
        &self,
        column: &InputColumn,
        input: &[RecordBatch],
        context: &ExecutionContext,
    ) -> Result<BinLabeler> {
        if let Some(breaks) = &self.breaks {
            return Ok(breaks.clone());
        }
        let bin_count = context.get_number(&BINS) as usize;
        if bin_count > MAX_BINS {
            return Err(
                FUNCTION.plan_error(format!("bins must be at most {MAX_BINS}, not {bin_count}"))
            );
        }
        let arrays: Vec<&ArrayRef> = match context.get_relation(&FIT) {
            Some(fit) => vec![fit.column(self.fit_column_indices[column.name()])],
            None => input.iter().map(|batch| column.get_array(batch)).collect(),
        };
        BinLabeler::fit(&arrays, self.method, bin_count, context.query_context)
    }
}

/// Buffers the input unchanged, because the bins are known only after the last row.
#[derive(Default)]
struct BatchCollector {
    batches: Vec<RecordBatch>,
    memory_size: usize,
}

impl PartitionLoader for BatchCollector {
    fn load_batch(&mut self, batch: &RecordBatch) -> Result<()> {
        self.memory_size += compute_retained_size(batch);
        self.batches.push(batch.clone());
        Ok(())
    }

    fn memory_size(&self) -> usize {
        self.memory_size
    }
}
