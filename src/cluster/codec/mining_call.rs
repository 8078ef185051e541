//! The protobuf form of a mining call and its pushed operators.
//!
//! The message contains the arguments of the call. The decoder binds them again, so a bound
//! function needs no serialized form.

use std::collections::HashSet;
use std::sync::Arc;

use datafusion::common::{DFSchema, Result, internal_err};
use datafusion::execution::TaskContext;
use datafusion::logical_expr::Expr;
use datafusion_proto::logical_plan::DefaultLogicalExtensionCodec;
use datafusion_proto::logical_plan::from_proto::parse_exprs;
use datafusion_proto::logical_plan::to_proto::serialize_exprs;
use datafusion_proto::protobuf::{self, LogicalExprNode};
use prost::Message;

use super::top_k::TopKMessage;
use crate::binding::{MiningCall, UnboundCall};
use crate::common::expression::configure_functions;
use crate::execution::PushedOperators;
use crate::functions::FUNCTIONS;
use crate::signature::build_schema;

/// A serialized [`MiningCall`].
#[derive(Message)]
pub struct MiningCallMessage {
    #[prost(string, tag = "1")]
    function: String,
    #[prost(message, required, tag = "2")]
    input: protobuf::DfSchema,
    #[prost(message, repeated, tag = "3")]
    referenced_columns: Vec<LogicalExprNode>,
    #[prost(message, repeated, tag = "4")]
    options: Vec<OptionMessage>,
    #[prost(message, repeated, tag = "5")]
    relations: Vec<protobuf::DfSchema>,
    #[prost(message, repeated, tag = "6")]
    filters: Vec<LogicalExprNode>,
    #[prost(message, optional, tag = "7")]
    top_k: Option<TopKMessage>,
    #[prost(uint64, optional, tag = "8")]
    limit: Option<u64>,
    #[prost(string, repeated, tag = "9")]
    selected_columns: Vec<String>,
}

#[derive(Message)]
struct OptionMessage {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(message, repeated, tag = "2")]
    values: Vec<LogicalExprNode>,
}

impl MiningCallMessage {
    pub fn try_from_call(call: &MiningCall) -> Result<Self> {
        let MiningCall { bound_call, numeric_options, pushed, schema } = call;
        let unbound_call = bound_call.unbound_call.clone().replace_expressions_with_columns()?;

        let mut options = Vec::new();
        for (parameter, values) in &unbound_call.options {
            // Only `numeric_options` has the values of placeholders such as `$1`.
            let values = numeric_options
                .iter()
                .find(|(numeric_option, _)| numeric_option.name == parameter.name)
                .map_or(&values[..], |(_, value)| std::slice::from_ref(value));
            options
                .push(OptionMessage { name: parameter.name.into(), values: encode_exprs(values)? });
        }

        let referenced_columns: Vec<_> =
            unbound_call.referenced_columns.into_iter().map(Expr::Column).collect();
        let relations = unbound_call.relation_schemas.iter().map(TryInto::try_into);
        Ok(Self {
            function: bound_call.function.name.into(),
            input: (&unbound_call.input_schema).try_into()?,
            referenced_columns: encode_exprs(&referenced_columns)?,
            options,
            relations: relations.collect::<Result<_, _>>()?,
            filters: encode_exprs(&pushed.filters)?,
            top_k: pushed.top_k.as_ref().map(TopKMessage::try_from_spec).transpose()?,
            limit: pushed.limit.map(|limit| limit as u64),
            selected_columns: schema.fields().iter().map(|field| field.name().clone()).collect(),
        })
    }

    pub fn try_into_call(self, context: &TaskContext) -> Result<MiningCall> {
        let Some(function) = FUNCTIONS.iter().find(|function| function.name == self.function)
        else {
            return internal_err!(
                "cannot decode a call of the unknown function {}; expected one of {}",
                self.function,
                FUNCTIONS.iter().map(|function| function.name).collect::<Vec<_>>().join(", ")
            );
        };
        let decode_schema = |schema: &protobuf::DfSchema| DFSchema::try_from(schema).map(Arc::new);
        let decode_option = |option: &OptionMessage| {
            Ok((function.find_parameter(&option.name)?, decode_exprs(&option.values, context)?))
        };
        let referenced_columns = decode_exprs(&self.referenced_columns, context)?;
        let unbound_call = UnboundCall {
            input_schema: decode_schema(&self.input)?,
            referenced_columns: referenced_columns
                .iter()
                .filter_map(Expr::try_as_col)
                .cloned()
                .collect(),
            options: self.options.iter().map(decode_option).collect::<Result<_>>()?,
            relation_schemas: self.relations.iter().map(decode_schema).collect::<Result<_, _>>()?,
            config: Arc::clone(context.session_config().options()),
        };
        let call = unbound_call.bind(function)?;

        let pushed = PushedOperators {
            filters: decode_exprs(&self.filters, context)?,
            top_k: self.top_k.map(TopKMessage::try_into_spec).transpose()?,
            ranking_rejection: None,
            limit: self.limit.map(|limit| limit as usize),
        };
        let selected_names: HashSet<_> = self.selected_columns.iter().collect();
        let columns = call.bound_call.columns.iter();
        let schema =
            build_schema(columns.filter(|column| selected_names.contains(column.field.name())))?;
        Ok(MiningCall { pushed, schema, ..call })
    }
}

fn encode_exprs(exprs: &[Expr]) -> Result<Vec<LogicalExprNode>> {
    Ok(serialize_exprs(exprs, &DefaultLogicalExtensionCodec {})?)
}

fn decode_exprs(exprs: &[LogicalExprNode], context: &TaskContext) -> Result<Vec<Expr>> {
    let config = context.session_config().options();
    let exprs = parse_exprs(exprs, context, &DefaultLogicalExtensionCodec {})?;
    exprs.into_iter().map(|expr| configure_functions(expr, config)).collect()
}
