//! The library's `Session`. Each method starts a query on its threads, and returns at once.

use std::collections::HashMap;

use datafusion::common::{Result, TableReference, not_impl_datafusion_err};
use datafusion::datasource::file_format::format_as_file_type;
use datafusion::logical_expr::dml::CopyTo;
use datafusion::logical_expr::{CreateView, DdlStatement, LogicalPlan, SetVariable, Statement};
use datafusion::prelude::DataFrame;
use datafusion_mining::session::{self, QueryState, StatementResult, parse_memory_size};
use futures::TryStreamExt;
use pyo3::prelude::*;

use crate::error::{IntoPyResult, InvalidQueryError};
use crate::functions::{MiningCall, plan_table_function};
use crate::operand::{Operand, Parameters, Scalar};
use crate::plan::Plan;
use crate::process_local::ProcessLocal;
use crate::query::{Output, OutputSender, Query};
use crate::rows::Rows;

#[pyclass(frozen, module = "dfmine._native")]
pub struct Session(ProcessLocal<session::Session>);

impl Session {
    fn start_query(
        &self,
        task: impl AsyncFnOnce(&QueryState, OutputSender) -> Result<()> + Send + 'static,
    ) -> PyResult<Query> {
        let session = self.0.get()?;
        Ok(Query::new(|sender| session.spawn_query(async move |query| task(query, sender).await)))
    }

    /// Starts a query whose output is the plan that `create_plan` returns.
    fn start_planning(
        &self,
        create_plan: impl AsyncFnOnce(&QueryState) -> Result<Plan> + Send + 'static,
    ) -> PyResult<Query> {
        self.start_query(async move |query, sender| {
            sender.send(Output::Plan(create_plan(query).await?))
        })
    }

    /// Starts a query whose output is `input` with the operator that `add_operator` adds.
    fn transform_plan(
        &self,
        input: Plan,
        add_operator: impl FnOnce(&QueryState, DataFrame) -> Result<DataFrame> + Send + 'static,
    ) -> PyResult<Query> {
        self.start_planning(async move |query| {
            add_operator(query, input.to_dataframe(query)?).map(Plan::from)
        })
    }

    /// Runs the statement that `create_plan` returns. The output is a plan, a row count or nothing.
    fn start_statement(
        &self,
        create_plan: impl AsyncFnOnce(&QueryState) -> Result<LogicalPlan> + Send + 'static,
    ) -> PyResult<Query> {
        self.start_query(async move |query, sender| {
            match query.execute_plan(create_plan(query).await?).await? {
                StatementResult::Rows(dataframe) => sender.send(Output::Plan(dataframe.into())),
                StatementResult::RowCount(row_count) => sender.send(Output::RowCount(row_count)),
                StatementResult::Empty => Ok(()),
            }
        })
    }
}

#[pymethods]
impl Session {
    #[new]
    fn new(thread_count: Option<usize>, memory_limit: Option<&str>) -> PyResult<Self> {
        let mut builder = session::Session::builder();
        if let Some(thread_count) = thread_count {
            builder = builder.with_thread_count(thread_count);
        }
        if let Some(text) = memory_limit {
            builder = builder.with_memory_limit(parse_memory_size(text).map_err(|expected| {
                InvalidQueryError::new_err(format!("memory_limit is {text:?}; {expected}"))
            })?);
        }
        Ok(Self(ProcessLocal::new(builder.build().into_py_result()?)))
    }

    fn connect_cluster(&self, address: &str) -> PyResult<Query> {
        let session = self.0.get()?;
        let scheduler = address.parse().into_py_result()?;
        Ok(Query::new(|_| session.connect_cluster(scheduler)))
    }

    fn set_option(&self, variable: String, value: String) -> PyResult<Query> {
        let statement = Statement::SetVariable(SetVariable { variable, value });
        self.start_statement(async move |_| Ok(LogicalPlan::Statement(statement)))
    }

    fn create_view(&self, name: String, input: Plan) -> PyResult<Query> {
        self.start_statement(async move |_| {
            Ok(LogicalPlan::Ddl(DdlStatement::CreateView(CreateView {
                name: TableReference::bare(name),
                input: input.logical_plan().clone(),
                or_replace: true,
                definition: None,
                temporary: false,
            })))
        })
    }

    fn execute_sql(
        &self,
        sql: String,
        parameters: Parameters,
        tables: HashMap<String, Plan>,
    ) -> PyResult<Query> {
        self.start_statement(async move |query| {
            let views = (tables.into_iter())
                .map(|(name, plan)| Ok((name, plan.to_dataframe(query)?.into_view())))
                .collect::<Result<_>>()?;
            let plan = query.plan_sql(&sql, views).await?;
            // Without values, the placeholders of `PREPARE` must remain.
            if parameters.is_empty() {
                return Ok(plan);
            }
            plan.replace_params_with_values(&parameters.to_param_values()?)
        })
    }

    fn write_parquet(&self, input: Plan, path: String) -> PyResult<Query> {
        self.start_statement(async move |query| {
            let format = (query.create_context().state().get_file_format_factory("parquet"))
                .ok_or_else(|| not_impl_datafusion_err!("the session has no Parquet format"))?;
            let input = input.logical_plan().clone();
            let file_type = format_as_file_type(format);
            Ok(LogicalPlan::Copy(CopyTo::new(input, path, Vec::new(), file_type, HashMap::new())))
        })
    }

    /// Plans a scan of the table `name`, or else of the path `name`.
    fn open_table(&self, name: String) -> PyResult<Query> {
        self.start_planning(async move |query| {
            let ctx = query.create_context();
            Plan::try_new_scan(ctx.table_provider(TableReference::bare(name)).await?)
        })
    }

    fn open_path(&self, path: String) -> PyResult<Query> {
        self.start_planning(async move |query| Plan::try_new_scan(query.open_path(&path).await?))
    }

    fn call_table_function(&self, name: String, arguments: Vec<Scalar>) -> PyResult<Query> {
        self.start_planning(async move |query| plan_table_function(query, &name, &arguments))
    }

    fn call_mining_function(&self, call: MiningCall) -> PyResult<Query> {
        self.start_planning(async move |query| call.create_plan(query))
    }

    fn filter(&self, input: Plan, condition: Operand) -> PyResult<Query> {
        self.transform_plan(input, move |query, input| {
            let condition = condition.to_expr(query, input.schema())?;
            input.filter(condition)
        })
    }

    fn select(&self, input: Plan, columns: Vec<Operand>) -> PyResult<Query> {
        self.transform_plan(input, move |query, input| {
            let exprs = columns.iter().map(|column| column.to_expr(query, input.schema()));
            let exprs = exprs.collect::<Result<Vec<_>>>()?;
            input.select(exprs)
        })
    }

    /// Each of `keys` has an operand, and whether its order is descending. NULL is last.
    fn sort(&self, input: Plan, keys: Vec<(Operand, bool)>) -> PyResult<Query> {
        self.transform_plan(input, move |query, input| {
            let exprs = keys.iter().map(|(key, is_descending)| {
                Ok(key.to_expr(query, input.schema())?.sort(!is_descending, false))
            });
            let exprs = exprs.collect::<Result<_>>()?;
            input.sort(exprs)
        })
    }

    fn limit(&self, input: Plan, row_count: usize, offset: usize) -> PyResult<Query> {
        self.transform_plan(input, move |_, input| input.limit(offset, Some(row_count)))
    }

    fn explain(&self, input: Plan, is_analyzed: bool) -> PyResult<Query> {
        self.transform_plan(input, move |_, input| input.explain(false, is_analyzed))
    }

    /// The output has no rows, and the column types of the physical plan. Those of the logical
    /// plan can differ, because they are not yet coerced.
    fn compute_schema(&self, input: Plan) -> PyResult<Query> {
        self.start_query(async move |query, sender| {
            let schema = input.to_dataframe(query)?.create_physical_plan().await?.schema();
            sender.send(Output::Rows(Rows { schema, batches: Vec::new() }))
        })
    }

    fn count_rows(&self, input: Plan) -> PyResult<Query> {
        self.start_query(async move |query, sender| {
            sender.send(Output::RowCount(input.to_dataframe(query)?.count().await? as u64))
        })
    }

    fn collect(&self, input: Plan) -> PyResult<Query> {
        self.start_query(async move |query, sender| {
            let stream = input.to_dataframe(query)?.execute_stream().await?;
            let schema = stream.schema();
            sender.send(Output::Rows(Rows { schema, batches: query.collect_stream(stream).await? }))
        })
    }

    /// Each output is one batch that has rows.
    fn stream(&self, input: Plan) -> PyResult<Query> {
        self.start_query(async move |query, sender| {
            let mut stream = input.to_dataframe(query)?.execute_stream().await?;
            while let Some(batch) = stream.try_next().await? {
                if batch.num_rows() > 0 {
                    let rows = Rows { schema: stream.schema(), batches: vec![batch] };
                    sender.send(Output::Rows(rows))?;
                }
            }
            Ok(())
        })
    }
}
