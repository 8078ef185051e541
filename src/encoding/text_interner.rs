//! The table of an `Interner` for a text column.

use std::hash::{BuildHasher, Hasher};
use std::hint::black_box;
use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayRef, AsArray, GenericStringArray, OffsetSizeTrait, StringArray, StringViewArray,
};
use datafusion::arrow::buffer::{NullBuffer, OffsetBuffer};
use datafusion::arrow::datatypes::DataType;
use datafusion::common::{Result, exec_err};
use foldhash::quality::RandomState;

use super::code_table::{CodeTable, KeyBatch};
use super::{NO_CODE, cast_strict};

/// The maximum length in bytes of a text that fits in a [`TextTag`], and in an Arrow view.
const MAX_SHORT_LENGTH: usize = 12;

/// Twelve bytes that identify a short text, so that it is hashed and compared as two integers.
///
/// UTF-8 never ends with a byte of `0xC0` or more. Such a last byte therefore marks a zero-padded
/// text and gives its length, or marks NULL or the hash of a long text.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
#[repr(C, packed(4))]
struct TextTag {
    low: u64,
    high: u32,
}

impl TextTag {
    const NULL: Self = Self { low: 0, high: 0xFF << 24 };
    const LONG_MARKER: u32 = 0xFE << 24;

    /// `padded_text` has the `length` bytes of the text in little-endian order, and then zeros.
    #[inline]
    fn from_short_text(padded_text: u128, length: usize) -> Self {
        let marker = if length < MAX_SHORT_LENGTH { (0xC0 | length as u32) << 24 } else { 0 };
        Self { low: padded_text as u64, high: (padded_text >> u64::BITS) as u32 | marker }
    }

    fn from_long_text(text: &[u8], hasher: &RandomState) -> Self {
        let mut hasher = hasher.build_hasher();
        hasher.write(text);
        Self { low: hasher.finish(), high: Self::LONG_MARKER }
    }

    #[inline]
    fn is_long(self) -> bool {
        self.high == Self::LONG_MARKER
    }
}

#[derive(Default)]
pub(super) struct TextInterner {
    table: CodeTable<TextTag>,
    texts: InternedTexts,
}

/// The text of each code.
struct InternedTexts {
    bytes: Vec<u8>,
    /// The start of each text in `bytes`, followed by the end of the last text.
    offsets: Vec<usize>,
    null_code: Option<u32>,
}

impl Default for InternedTexts {
    fn default() -> Self {
        Self { bytes: Vec::new(), offsets: vec![0], null_code: None }
    }
}

impl InternedTexts {
    #[inline]
    fn get_text(&self, code: u32) -> &[u8] {
        &self.bytes[self.offsets[code as usize]..self.offsets[code as usize + 1]]
    }
}

impl TextInterner {
    /// Appends the code of each value of `column` to `codes`.
    pub fn intern_into(&mut self, column: &ArrayRef, codes: &mut Vec<u32>) -> Result<()> {
        match column.data_type() {
            DataType::Utf8View => self.intern_texts(column.as_string_view(), codes),
            DataType::LargeUtf8 => self.intern_texts(column.as_string::<i64>(), codes),
            _ => self.intern_texts(cast_strict(column, &DataType::Utf8)?.as_string::<i32>(), codes),
        }
        Ok(())
    }

    fn intern_texts(&mut self, column: &impl TextArray, codes: &mut Vec<u32>) {
        let nulls = column.nulls().filter(|nulls| nulls.null_count() > 0);
        self.table.intern_into(&mut TextBatch { column, nulls, interned: &mut self.texts }, codes);
    }

    pub fn len(&self) -> usize {
        self.texts.offsets.len() - 1
    }

    pub fn memory_size(&self) -> usize {
        self.table.memory_size()
            + self.texts.bytes.capacity()
            + self.texts.offsets.capacity() * size_of::<usize>()
    }

    /// Returns a `Utf8` array with the text of each code.
    pub fn into_keys(self) -> Result<ArrayRef> {
        let codes = 0..self.len() as u32;
        let InternedTexts { mut bytes, offsets, null_code } = self.texts;
        if bytes.len() > i32::MAX as usize {
            return exec_err!(
                "the distinct items, ids or groups have {} bytes of text, and the maximum is {}; \
                 filter the input, or replace the text by integers",
                bytes.len(),
                i32::MAX
            );
        }
        bytes.shrink_to_fit();
        let offsets = OffsetBuffer::new(offsets.iter().map(|&offset| offset as i32).collect());
        let nulls = null_code.map(|null_code| codes.map(|code| code != null_code).collect());
        Ok(Arc::new(StringArray::try_new(offsets, bytes.into(), nulls)?))
    }
}

/// An Arrow array of any text type.
trait TextArray: Array {
    fn get_text(&self, row: usize) -> &[u8];

    /// Returns the tag of the text at `row`, or `None` if the text is long.
    fn get_short_tag(&self, row: usize) -> Option<TextTag>;
}

impl TextArray for StringViewArray {
    #[inline]
    fn get_text(&self, row: usize) -> &[u8] {
        self.value(row).as_bytes()
    }

    #[inline]
    fn get_short_tag(&self, row: usize) -> Option<TextTag> {
        let view = self.views()[row];
        let length = view as u32 as usize;
        (length <= MAX_SHORT_LENGTH).then(|| TextTag::from_short_text(view >> u32::BITS, length))
    }
}

impl<O: OffsetSizeTrait> TextArray for GenericStringArray<O> {
    #[inline]
    fn get_text(&self, row: usize) -> &[u8] {
        self.value(row).as_bytes()
    }

    #[inline]
    fn get_short_tag(&self, row: usize) -> Option<TextTag> {
        let length = self.value_length(row).as_usize();
        (length <= MAX_SHORT_LENGTH).then(|| {
            // A load of a fixed size is much faster than a copy of the exact length.
            let bytes = &self.value_data()[self.value_offsets()[row].as_usize()..];
            let word = bytes.first_chunk().map_or_else(
                || bytes.iter().rfold(0, |word, &byte| word << 8 | u128::from(byte)),
                |&chunk| u128::from_le_bytes(chunk),
            );
            TextTag::from_short_text(word & ((1 << (8 * length)) - 1), length)
        })
    }
}

struct TextBatch<'a, A> {
    column: &'a A,
    nulls: Option<&'a NullBuffer>,
    interned: &'a mut InternedTexts,
}

impl<A> TextBatch<'_, A> {
    #[inline]
    fn is_null(&self, row: usize) -> bool {
        self.nulls.is_some_and(|nulls| nulls.is_null(row))
    }
}

impl<A: TextArray> KeyBatch for TextBatch<'_, A> {
    type Tag = TextTag;

    fn row_count(&self) -> usize {
        self.column.len()
    }

    #[inline]
    fn compute_tag(&self, row: usize, hasher: &RandomState) -> TextTag {
        if self.is_null(row) {
            return TextTag::NULL;
        }
        let tag = self.column.get_short_tag(row);
        tag.unwrap_or_else(|| TextTag::from_long_text(self.column.get_text(row), hasher))
    }

    fn prefetch_keys(&self, tags: &[TextTag], codes: &[u32]) {
        if !tags.iter().any(|tag| tag.is_long()) {
            return;
        }
        let InternedTexts { bytes, offsets, .. } = &*self.interned;
        let codes = codes.iter().filter(|&&code| code != NO_CODE).map(|&code| code as usize);
        black_box(codes.clone().fold(0, |bits, code| bits ^ offsets[code]));
        // A comparison can read two cache lines, because it loads at least one vector.
        const VECTOR_SIZE: usize = 32;
        let read_byte = |offset: usize| bytes.get(offset).copied().unwrap_or(0);
        let read_ends = |code: usize| {
            read_byte(offsets[code])
                ^ read_byte(offsets[code + 1].max(offsets[code] + VECTOR_SIZE) - 1)
        };
        black_box(codes.fold(0, |bits, code| bits ^ read_ends(code)));
    }

    #[inline]
    fn has_code(&self, row: usize, tag: TextTag, code: u32) -> bool {
        !tag.is_long() || self.column.get_text(row) == self.interned.get_text(code)
    }

    fn push_key(&mut self, row: usize) -> u32 {
        let code = self.interned.offsets.len() as u32 - 1;
        if self.is_null(row) {
            self.interned.null_code = Some(code);
        } else {
            self.interned.bytes.extend_from_slice(self.column.get_text(row));
        }
        self.interned.offsets.push(self.interned.bytes.len());
        code
    }
}
