//! The protobuf form of a pushed top-k.

use std::fmt::Debug;

use datafusion::common::{Result, internal_datafusion_err};
use datafusion_mining_algorithms::search::{Objective, TieBreaker, TopKSpec};
use prost::Message;

/// A serialized [`TopKSpec`].
#[derive(Message)]
pub(super) struct TopKMessage {
    #[prost(uint64, tag = "1")]
    k: u64,
    /// An index into `Objective::list_all`.
    #[prost(uint32, tag = "2")]
    objective: u32,
    /// Indices into `TIE_BREAKERS`.
    #[prost(uint32, repeated, tag = "3")]
    tie_breakers: Vec<u32>,
    #[prost(bool, tag = "4")]
    is_complete: bool,
    #[prost(bool, tag = "5")]
    nulls_first: bool,
    #[prost(bool, tag = "6")]
    is_per_group: bool,
}

const TIE_BREAKERS: &[TieBreaker] = &[
    TieBreaker::Length { descending: false },
    TieBreaker::Length { descending: true },
    TieBreaker::Items { descending: false },
    TieBreaker::Items { descending: true },
];

impl TopKMessage {
    pub fn try_from_spec(spec: &TopKSpec) -> Result<Self> {
        let tie_breakers =
            spec.tie_breakers.iter().map(|value| encode_variant(TIE_BREAKERS, value));
        Ok(Self {
            k: spec.k as u64,
            objective: encode_variant(&Objective::list_all(), &spec.objective)?,
            tie_breakers: tie_breakers.collect::<Result<_>>()?,
            is_complete: spec.is_complete,
            nulls_first: spec.nulls_first,
            is_per_group: spec.is_per_group,
        })
    }

    pub fn try_into_spec(self) -> Result<TopKSpec> {
        let tie_breakers =
            self.tie_breakers.iter().map(|&index| decode_variant(TIE_BREAKERS, index));
        Ok(TopKSpec {
            k: self.k as usize,
            objective: decode_variant(&Objective::list_all(), self.objective)?,
            tie_breakers: tie_breakers.collect::<Result<_>>()?,
            is_complete: self.is_complete,
            nulls_first: self.nulls_first,
            is_per_group: self.is_per_group,
        })
    }
}

/// Returns the index of `value` in `variants`.
fn encode_variant<T: Debug + PartialEq>(variants: &[T], value: &T) -> Result<u32> {
    let index = variants.iter().position(|variant| variant == value);
    index.map(|index| index as u32).ok_or_else(|| {
        internal_datafusion_err!(
            "cannot encode the top-k key {value:?}; expected one of {variants:?}"
        )
    })
}

fn decode_variant<T: Copy>(variants: &[T], index: u32) -> Result<T> {
    variants.get(index as usize).copied().ok_or_else(|| {
        internal_datafusion_err!(
            "cannot decode the top-k key {index}; expected an index below {}",
            variants.len()
        )
    })
}
