//! What the visit of one child has proven about the same extension in the subtrees of its siblings.
//!
//! The children of a pattern `P` are visited in reverse order, so `P + x` is visited before any
//! pattern `Q` that inherits the extension `x`. `Q + x` contains `P + x` and has the same rightmost
//! path, so an edge that is infrequent after `P + x` is also infrequent after `Q + x`. Skipping it
//! avoids the most expensive step, a scan of all embeddings in several graphs.

use super::support_counter::Extension;

/// The edges that are known to be infrequent after one extension. The default excludes none.
#[derive(Clone, Copy, Default)]
pub struct ChildBounds {
    /// A bit that identifies the extension in its list and in the lists that inherit it, or 0.
    id_bit: u64,
    /// The `id_bit` of each extension that is infrequent in combination with this one.
    excluded_ids: u64,
    /// Whether no code that continues from the vertex that the extension discovers is frequent.
    pub is_dead_end: bool,
}

impl ChildBounds {
    pub fn excludes(self, other: Self) -> bool {
        self.excluded_ids & other.id_bit != 0
    }

    /// Records that the combination with the extension `other` is infrequent.
    pub fn exclude(&mut self, other: Self) {
        self.excluded_ids |= other.id_bit;
    }
}

/// Gives an unused `id_bit` to each of `extensions` that has none, while there are any.
pub fn assign_ids<E>(extensions: &mut [Extension<E>]) {
    let inherited_ids = extensions.iter().fold(0, |ids, extension| ids | extension.bounds.id_bit);
    let mut unused_ids = !inherited_ids;
    for Extension { bounds, .. } in extensions {
        bounds.excluded_ids &= inherited_ids;
        if bounds.id_bit == 0 {
            bounds.id_bit = unused_ids & unused_ids.wrapping_neg();
            unused_ids ^= bounds.id_bit;
        }
    }
}
