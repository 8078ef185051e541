//! Operations on decoded text that all text formats share.

use std::borrow::Cow;

use icu_normalizer::ComposingNormalizerBorrowed;
use memchr::{memchr_iter, memchr2};

/// Returns the first line of `text`, and the text after its terminator (LF, CRLF or CR).
pub fn split_line(text: &str) -> (&str, &str) {
    let Some(end) = memchr2(b'\n', b'\r', text.as_bytes()) else { return (text, "") };
    let terminator_length = if text[end..].starts_with("\r\n") { 2 } else { 1 };
    (&text[..end], &text[end + terminator_length..])
}

/// Counts the line terminators (LF, CRLF or CR) in `text`.
pub fn count_line_ends(text: &str) -> u64 {
    let text = text.as_bytes();
    let lone_carriage_returns =
        memchr_iter(b'\r', text).filter(|&index| text.get(index + 1) != Some(&b'\n'));
    (memchr_iter(b'\n', text).count() + lone_carriage_returns.count()) as u64
}

/// Converts `text` to Unicode NFC and replaces no-break spaces with spaces, so that texts that are
/// displayed identically are one item.
#[inline]
pub fn normalize_text(text: &str) -> Cow<'_, str> {
    if text.is_ascii() {
        return text.into();
    }
    let composed = ComposingNormalizerBorrowed::new_nfc().normalize(text);
    match composed.contains('\u{a0}') {
        true => composed.replace('\u{a0}', " ").trim().to_owned().into(),
        false => composed,
    }
}

/// Whether `text` is one or more ASCII digits.
pub fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Whether both texts contain digits, and are equal apart from them, as `T1` and `T20` are.
pub fn has_same_pattern(left: &str, right: &str) -> bool {
    let is_digit = |character: char| character.is_ascii_digit();
    let is_nonempty = |part: &&str| !part.is_empty();
    left.contains(is_digit)
        && right.contains(is_digit)
        && left.split(is_digit).filter(is_nonempty).eq(right.split(is_digit).filter(is_nonempty))
}
