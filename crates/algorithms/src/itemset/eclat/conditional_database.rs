//! The conditional database of a node: the baskets that contain its prefix, in one of four layouts.

use super::deferred_items::DeferredItems;
use super::horizontal_bitmap::HorizontalBitmap;
use super::horizontal_database::HorizontalDatabase;
use super::vertical_bitmap::VerticalBitmap;

/// A borrowed conditional database, which may belong to an ancestor of the node.
#[derive(Clone, Copy)]
pub enum ConditionalDatabaseRef<'a> {
    Horizontal(&'a HorizontalDatabase),
    VerticalBitmap(&'a VerticalBitmap),
    HorizontalBitmap(&'a HorizontalBitmap),
    /// The tidsets are in `EclatNode::word_tidsets`.
    WordTidsets,
}

/// An owned conditional database that was built for one node.
pub enum ConditionalDatabase {
    Horizontal(HorizontalDatabase),
    VerticalBitmap(VerticalBitmap),
    /// A vertical bitmap of the candidates, with the excluded items in item lists.
    Deferred(Box<DeferredItems>),
    HorizontalBitmap(HorizontalBitmap),
    WordTidsets,
}

impl ConditionalDatabase {
    #[inline(always)]
    pub fn as_database_ref(&self) -> ConditionalDatabaseRef<'_> {
        match self {
            Self::Horizontal(horizontal) => ConditionalDatabaseRef::Horizontal(horizontal),
            Self::VerticalBitmap(bitmap) => ConditionalDatabaseRef::VerticalBitmap(bitmap),
            Self::Deferred(items) => ConditionalDatabaseRef::VerticalBitmap(&items.bitmap),
            Self::HorizontalBitmap(bitmap) => ConditionalDatabaseRef::HorizontalBitmap(bitmap),
            Self::WordTidsets => ConditionalDatabaseRef::WordTidsets,
        }
    }

    /// Wraps `bitmap`. `None` means that the tidsets fit in one word each and are stored in the
    /// node.
    pub fn from_vertical_bitmap(bitmap: Option<VerticalBitmap>) -> Self {
        bitmap.map_or(Self::WordTidsets, Self::VerticalBitmap)
    }
}
