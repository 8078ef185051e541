//! Replaces the escaped surrogate pairs that Arrow decodes incorrectly.
//!
//! UPSTREAM(arrow-json): it combines the halves of a surrogate pair with `|` instead of `+`, so
//! `\ud842\udfb7` (U+20BB7) is decoded as U+10BB7. Only characters above U+1FFFF are affected.

use std::borrow::Cow;

const ESCAPED_PAIR_BYTES: usize = r"\ud842\udfb7".len();

/// Replaces the escapes of the affected characters in `json` by the characters themselves.
pub fn unescape_surrogates(json: &str) -> Cow<'_, str> {
    let mut output = String::new();
    let mut copied_length = 0;
    let mut escape_end = 0;
    for index in memchr::memchr_iter(b'\\', json.as_bytes()) {
        if index < escape_end {
            continue;
        }
        escape_end = index + 2;
        if let Some(character) = json.get(index..index + ESCAPED_PAIR_BYTES).and_then(decode_pair)
            && character > '\u{1ffff}'
        {
            output.push_str(&json[copied_length..index]);
            output.push(character);
            copied_length = index + ESCAPED_PAIR_BYTES;
            escape_end = copied_length;
        }
    }
    if copied_length == 0 { json.into() } else { (output + &json[copied_length..]).into() }
}

fn decode_pair(escapes: &str) -> Option<char> {
    let (high, low) = escapes.strip_prefix(r"\u")?.split_once(r"\u")?;
    let code_units = [u16::from_str_radix(high, 16).ok()?, u16::from_str_radix(low, 16).ok()?];
    char::decode_utf16(code_units).next()?.ok()
}
