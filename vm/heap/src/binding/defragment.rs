//! Chooses the blocks that a full collection empties.
//!
//! Immix would go by a block's free lines. But small objects that die evenly among survivors free no line, so this goes
//! by the bytes that may be alive: what the last full collection found, and what has been promoted since.

use super::BLOCK_SIZE;

/// A block that holds more is worth moving only when room is short.
const SPARSE_BYTES: usize = BLOCK_SIZE / 2;
/// A block that holds more is never moved.
const MOST_LIVE_BYTES: usize = BLOCK_SIZE / 8 * 7;

/// For each block of the mature space, the bytes of the objects that one worker has marked or put there.
#[derive(Default)]
pub(super) struct Occupancy(Vec<u16>);

impl Occupancy {
    /// `offset` is from the start of the space.
    #[inline(always)]
    pub fn add(&mut self, offset: usize, bytes: usize) {
        let block = offset / BLOCK_SIZE;
        if block >= self.0.len() {
            self.0.resize(block + 1, 0);
        }
        self.0[block] += bytes as u16;
    }

    pub fn merge(mut self, other: Self) -> Self {
        other.0.into_iter().enumerate().for_each(|(block, bytes)| self.add(block * BLOCK_SIZE, bytes.into()));
        self
    }

    pub fn total_bytes(&self) -> usize {
        self.0.iter().map(|&bytes| usize::from(bytes)).sum()
    }

    /// As many of the sparsest blocks as are sure to fit into `room` bytes.
    pub fn choose(&self, room: usize, is_short_of_room: bool) -> Evacuated {
        let most = if is_short_of_room { MOST_LIVE_BYTES } else { SPARSE_BYTES };
        let blocks = self.0.iter().map(|&bytes| usize::from(bytes)).zip(0..);
        let mut sparse: Vec<(usize, usize)> = blocks.filter(|(bytes, _)| (1..=most).contains(bytes)).collect();
        sparse.sort_unstable();
        // Copies leave a little unused at the ends of their blocks.
        let (mut room, mut chosen) = (room - room / 8, vec![false; self.0.len()]);
        for (bytes, block) in sparse {
            let Some(rest) = room.checked_sub(bytes) else { break };
            (room, chosen[block]) = (rest, true);
        }
        Evacuated(chosen)
    }
}

/// The blocks whose objects all move.
#[derive(Default)]
pub(super) struct Evacuated(Vec<bool>);

impl Evacuated {
    /// `offset` is from the start of the mature space, and may lie outside it.
    #[inline(always)]
    pub fn contains(&self, offset: usize) -> bool {
        self.0.get(offset / BLOCK_SIZE).is_some_and(|&is_chosen| is_chosen)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_sparsest_blocks_go_first_while_there_is_room() {
        let (mut one, mut other) = (Occupancy::default(), Occupancy::default());
        for (block, kib) in [(0, 10), (1, 31), (3, 1), (4, 5)] {
            one.add(block * BLOCK_SIZE, kib << 10);
        }
        other.add(8, 10 << 10);
        let occupancy = one.merge(other);
        let chosen = |room_kib: usize, is_short| {
            let evacuated = occupancy.choose(room_kib << 10, is_short);
            (0..8).filter(|block| evacuated.contains(block * BLOCK_SIZE + 64)).collect::<Vec<_>>()
        };
        assert_eq!([chosen(1000, true), chosen(1000, false), chosen(4, true)], [&[0, 3, 4][..], &[3, 4], &[3]]);
    }
}
