//! The equivalence classes of the vertical algorithms, with a bitmap as the tidset of each member.
//!
//! On sparse data, most pairs of items are infrequent, and a bitmap of all baskets is mostly zeros.
//! The pairs of an item are then counted in its [`ProjectedDatabase`], and the bitmaps of its
//! subtree have bits only for those baskets, as in MAFIA.

use fearless_simd::dispatch;

use super::projected_database::{CountedItem, ProjectedDatabase};
use super::tidset_layout::TidsetLayout;
use super::{ClassicContext, ItemRank, RankedDatabase};
use crate::primitives::FlatLists;
use crate::primitives::simd::Level;
use crate::search::{MemoryReservation, SearchResult};

/// The baskets are projected if that shrinks the tidset of the rarest item by at least this factor.
const MIN_PROJECTION_GAIN: u64 = 4;

/// The items that are frequent together with a prefix, and their joint tidsets.
pub struct EquivalenceClass {
    pub members: Vec<ClassMember>,
    /// The concatenated tidsets. Empty for the root class if the baskets are projected.
    words: Vec<u64>,
    reservation: MemoryReservation,
}

/// The prefix of a class, extended by `item`.
#[derive(Clone, Copy)]
pub struct ClassMember {
    pub item: ItemRank,
    /// The index of the member with the same item in the parent class.
    pub parent_index: u32,
    pub count: u64,
    /// The offset of the tidset in `EquivalenceClass::words`.
    word_offset: usize,
}

impl EquivalenceClass {
    /// The items of the members from `start` on.
    pub fn iter_items(&self, start: usize) -> impl Iterator<Item = ItemRank> + Clone {
        self.members[start..].iter().map(|member| member.item)
    }

    /// Sorts the members by ascending count, which keeps subtrees small.
    pub fn sort_members(&mut self) {
        self.members.sort_unstable_by_key(|member| member.count);
    }

    /// Builds the tidsets of the members from `lists`, to which `layout` has assigned bits.
    /// `word_offsets` is a zeroed table with an element for each item.
    fn build_tidsets(
        &mut self,
        lists: &FlatLists<ItemRank>,
        layout: &TidsetLayout,
        word_offsets: &mut [usize],
        context: &mut ClassicContext,
    ) -> SearchResult {
        if self.members.is_empty() {
            return Ok(());
        }
        // The first tidset receives the bits of all other items, which is faster than a test.
        let word_count = layout.word_count();
        let tidset_count = self.members.len() + 1;
        self.allocate_tidsets(tidset_count, word_count)?;
        let words = &mut self.words[..tidset_count * word_count];
        words.fill(0);
        for (member, tidset_index) in self.members.iter_mut().zip(1..) {
            member.word_offset = tidset_index * word_count;
            word_offsets[member.item as usize] = member.word_offset;
        }

        for word_index in 0..word_count {
            for (bit, &basket_index) in layout.get_basket_indices(word_index).iter().enumerate() {
                let items = &lists[basket_index as usize];
                context.record_work(8 + items.len())?;
                for &item in items {
                    words[word_offsets[item as usize] + word_index] |= 1 << bit;
                }
            }
        }
        self.iter_items(0).for_each(|item| word_offsets[item as usize] = 0);
        Ok(())
    }

    /// Makes `words` long enough for `tidset_count` tidsets of `word_count` words.
    #[inline]
    fn allocate_tidsets(&mut self, tidset_count: usize, word_count: usize) -> SearchResult {
        let len = tidset_count * word_count;
        let members_size = tidset_count * size_of::<ClassMember>();
        self.reservation.try_grow_to(len * size_of::<u64>() + members_size)?;
        if self.words.len() < len {
            self.words = vec![0; len];
        }
        Ok(())
    }
}

/// Builds the class of each branch, and owns the buffers for it.
pub struct ClassJoiner<'a> {
    database: &'a RankedDatabase,
    simd_level: Level,
    /// The layout of all tidsets below the current member of the root class.
    layout: TidsetLayout,
    /// Set if the root class has no tidsets.
    projected_database: Option<ProjectedDatabase<'a>>,
    /// For each item, the offset of its tidset while one is built, and zero otherwise.
    word_offsets: Vec<usize>,
    unused_classes: Vec<EquivalenceClass>,
}

impl<'a> ClassJoiner<'a> {
    pub fn new(database: &'a RankedDatabase, context: &ClassicContext) -> Self {
        Self {
            database,
            simd_level: context.query_context().simd_level,
            layout: TidsetLayout::new(context),
            projected_database: None,
            word_offsets: Vec::new(),
            unused_classes: Vec::new(),
        }
    }

    /// Returns a class to pass to [`Self::join_member`].
    pub fn take_class(&mut self, context: &ClassicContext) -> EquivalenceClass {
        self.unused_classes.pop().unwrap_or_else(|| EquivalenceClass {
            members: Vec::new(),
            words: Vec::new(),
            reservation: context.query_context().new_reservation(),
        })
    }

    /// Keeps the allocations of `class` for a later branch.
    pub fn recycle_class(&mut self, class: EquivalenceClass) {
        self.unused_classes.push(class);
    }

    /// Builds the class of the empty prefix, whose members are all items in the order of rank.
    pub fn build_root_class(
        &mut self,
        context: &mut ClassicContext,
    ) -> SearchResult<EquivalenceClass> {
        let database = self.database;
        let item_size = size_of::<ClassMember>() + size_of::<usize>();
        context.reserve_scoped(database.item_count() * item_size)?;
        self.word_offsets = vec![0; database.item_count()];
        let mut class = self.take_class(context);
        class.members.extend(
            database.rank_range().zip(&database.counts).map(|(item, &count)| ClassMember {
                item,
                parent_index: item,
                count,
                word_offset: 0,
            }),
        );

        let max_projected_count = database.as_baskets().total_weight() / MIN_PROJECTION_GAIN;
        if database.counts.first().is_some_and(|&count| count <= max_projected_count) {
            self.projected_database = Some(ProjectedDatabase::new(database, context)?);
        } else {
            self.layout.assign_bits(&database.collect_rows(context)?, database)?;
            class.build_tidsets(&database.lists, &self.layout, &mut self.word_offsets, context)?;
        }
        Ok(class)
    }

    /// Fills `child` with the frequent joins of the member at `index` with the later members of
    /// `class`. Skips the later members whose count is below the threshold.
    #[inline]
    pub fn join_member(
        &mut self,
        class: &EquivalenceClass,
        index: usize,
        child: &mut EquivalenceClass,
        context: &mut ClassicContext,
    ) -> SearchResult {
        child.members.clear();
        if class.words.is_empty() {
            return self.join_root_member(class, index, child, context);
        }
        let later_count = class.members.len() - index - 1;
        if later_count == 0 {
            return Ok(());
        }

        let word_count = self.layout.word_count();
        context.record_work(later_count * (2 + word_count / 2))?;
        child.allocate_tidsets(later_count, word_count)?;
        let min_count = context.min_count();
        dispatch!(self.simd_level, _simd => self.intersect_members(class, index, min_count, child));
        Ok(())
    }

    #[inline(always)]
    fn intersect_members(
        &self,
        class: &EquivalenceClass,
        index: usize,
        min_count: u64,
        child: &mut EquivalenceClass,
    ) {
        let word_count = self.layout.word_count();
        let get_tidset = |member: &ClassMember| &class.words[member.word_offset..][..word_count];
        let tidset = get_tidset(&class.members[index]);
        for (other, parent_index) in class.members[index + 1..].iter().zip(index as u32 + 1..) {
            if other.count < min_count {
                continue;
            }
            let word_offset = child.members.len() * word_count;
            let output = &mut child.words[word_offset..][..word_count];
            let count = self.layout.intersect(tidset, get_tidset(other), output);
            if count >= min_count {
                child.members.push(ClassMember { parent_index, count, word_offset, ..*other });
            }
        }
    }

    /// Implements [`Self::join_member`] for a `root` class without tidsets.
    fn join_root_member(
        &mut self,
        root: &EquivalenceClass,
        index: usize,
        child: &mut EquivalenceClass,
        context: &mut ClassicContext,
    ) -> SearchResult {
        let Some(projected) = &mut self.projected_database else { return Ok(()) };
        projected.select_item(root.members[index].item, context)?;
        for &CountedItem { item, count } in &projected.frequent_items {
            let member = root.members[item as usize];
            if member.count >= context.min_count() {
                child.members.push(ClassMember { count, ..member });
            }
        }
        self.layout.assign_bits(&projected.rows, self.database)?;
        child.build_tidsets(&projected.lists, &self.layout, &mut self.word_offsets, context)
    }

    /// A hash of the baskets of the member at `index`, which must be the last one that was joined.
    pub fn hash_tidset(&mut self, class: &EquivalenceClass, index: usize) -> u64 {
        self.layout.build_probes();
        let tidset = match class.words.is_empty() {
            true => &self.layout.all_baskets,
            false => &class.words[class.members[index].word_offset..][..self.layout.word_count()],
        };
        dispatch!(self.simd_level, _simd => self.layout.hash_tidset(tidset))
    }
}
