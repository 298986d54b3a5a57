//! Chooses the blocks that a full collection empties.
//!
//! Immix would go by a block's free lines. But small objects that die evenly among survivors free no line, so this goes
//! by the bytes that the last full collection found alive.

use std::sync::atomic::Ordering::Relaxed;

use mmtk::scheduler::{GCWork, GCWorker, WorkBucketStage};
use mmtk::{MMTK, memory_manager};

use super::footprint::mapped;
use super::{BLOCK_SIZE, Spaces, Weft};
use crate::Heap;

/// A block that holds more is not worth moving.
const MOST_LIVE_BYTES: usize = BLOCK_SIZE / 8 * 7;

impl Spaces {
    /// As a full collection starts, while the marks of the last are still there: decides whether it defragments, which
    /// takes MMTk's slower trace. The heap may grow to `limit` meanwhile.
    pub(super) fn plan_defragmentation(&self, is_last_resort: bool, limit: usize) {
        let is_wanted = is_last_resort || self.is_fragmented.load(Relaxed);
        let sources =
            if is_wanted { self.sparsest_blocks(limit.saturating_sub(self.used_bytes())) } else { Vec::new() };
        self.is_defragmenting.store(!sources.is_empty(), Relaxed);
        if !sources.is_empty() {
            // This stage comes after MMTk has made its own choice, and before the trace.
            memory_manager::add_work_packet(self.mmtk, WorkBucketStage::PinningRootsTrace, MarkSources(sources));
        }
    }

    /// The starts of as many blocks as can be emptied into `room` bytes.
    fn sparsest_blocks(&self, room: usize) -> Vec<usize> {
        let live_bytes = |start| self.marked.objects_in(start..start + BLOCK_SIZE).map(|object| object.size()).sum();
        let blocks = mapped(&self.mature).step_by(BLOCK_SIZE).map(|start| (live_bytes(start), start));
        let mut sparse: Vec<(usize, usize)> = blocks.filter(|(live, _)| (1..=MOST_LIVE_BYTES).contains(live)).collect();
        sparse.sort_unstable();
        // Copies leave a little unused at the ends of their blocks.
        let mut room = room - room / 8;
        sparse
            .into_iter()
            .map_while(|(live, start)| room.checked_sub(live).map(|rest| room = rest).map(|()| start))
            .collect()
    }
}

struct MarkSources(Vec<usize>);

impl GCWork<Weft> for MarkSources {
    fn do_work(&mut self, _: &mut GCWorker<Weft>, _: &'static MMTK<Weft>) {
        let spaces = &Heap::get().spaces;
        mapped(&spaces.mature).step_by(BLOCK_SIZE).for_each(|start| (spaces.set_evacuated)(start, false));
        self.0.iter().for_each(|&start| (spaces.set_evacuated)(start, true));
    }
}
