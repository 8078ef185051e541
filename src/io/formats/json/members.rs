//! Splits a JSON array or object into the unparsed source text of its values.

use std::borrow::Cow;
use std::fmt;

use serde::Deserializer as _;
use serde::de::{MapAccess, Visitor};
use serde_json::Deserializer;
use serde_json::value::RawValue;

/// A key of an object, with the text of its value.
pub struct Member<'a> {
    pub key: Cow<'a, str>,
    pub value: &'a str,
}

/// Returns the elements of `array`.
pub fn parse_elements(array: &str) -> Result<Vec<&RawValue>, String> {
    serde_json::from_str(array).map_err(|cause| cause.to_string())
}

/// Returns the members of `object` in source order, including duplicate keys.
pub fn parse_members(object: &str) -> Result<Vec<Member<'_>>, String> {
    Deserializer::from_str(object).deserialize_map(MemberVisitor).map_err(|cause| cause.to_string())
}

struct MemberVisitor;

impl<'a> Visitor<'a> for MemberVisitor {
    type Value = Vec<Member<'a>>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut members = Vec::new();
        while let Some((key, value)) = map.next_entry::<&RawValue, &RawValue>()? {
            let key = match key.get() {
                escaped if escaped.contains('\\') => {
                    Cow::Owned(serde_json::from_str(escaped).map_err(serde::de::Error::custom)?)
                }
                quoted => Cow::Borrowed(&quoted[1..quoted.len() - 1]),
            };
            members.push(Member { key, value: value.get() });
        }
        Ok(members)
    }
}
