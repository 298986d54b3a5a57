//! How many processors to use, and how large a heap, by HotSpot's rules.

use std::num::NonZeroUsize;

use weft_vm::{Allowance, MAX_HEAP_BYTES, MIN_HEAP_BYTES, Memory};

use crate::host::{Host, Limits};

/// A machine is small if `MinRAMPercentage` of its memory is less. Any other gets at least this heap.
const SMALL_HEAP_BYTES: usize = 130_862_280;

/// The `-XX` options of nearly these names.
pub struct Sizing {
    pub use_container_support: bool,
    pub active_processor_count: Option<NonZeroUsize>,
    pub max_ram: Option<usize>,
    pub max_ram_percentage: f64,
    pub min_ram_percentage: f64,
    pub initial_ram_percentage: Option<f64>,
}

impl Default for Sizing {
    fn default() -> Self {
        Self {
            use_container_support: true,
            active_processor_count: None,
            max_ram: None,
            max_ram_percentage: 25.0,
            min_ram_percentage: 50.0,
            initial_ram_percentage: None,
        }
    }
}

impl Sizing {
    /// Also sets the initial heap, if that was given as a share.
    pub fn settle(&self, host: Host, memory: &mut Memory) -> Allowance {
        let limits = if self.use_container_support { host.limits } else { Limits::default() };
        let processors = limits.processors.map_or(host.processors, |limit| limit.min(host.processors));
        let memory_bytes = limits.memory_bytes.map_or(host.memory_bytes, |limit| limit.min(host.memory_bytes));

        let ram = self.max_ram.unwrap_or(memory_bytes);
        let share = |percentage: f64| (ram as f64 * percentage / 100.0) as usize;
        let heap_bytes = memory.max_heap_bytes.unwrap_or_else(|| {
            let bytes = match share(self.min_ram_percentage) {
                small @ ..SMALL_HEAP_BYTES => small,
                _ => share(self.max_ram_percentage).max(SMALL_HEAP_BYTES),
            };
            let bytes = bytes.clamp(MIN_HEAP_BYTES, MAX_HEAP_BYTES).next_multiple_of(MIN_HEAP_BYTES);
            bytes.max(memory.initial_heap_bytes.unwrap_or(0))
        });
        let initial_share = self.initial_ram_percentage.map(|percentage| share(percentage).min(heap_bytes));
        memory.initial_heap_bytes = memory.initial_heap_bytes.or(initial_share);
        Allowance {
            processors: self.active_processor_count.unwrap_or(processors),
            memory_bytes: ram,
            heap_bytes,
            heeds_control_groups: self.use_container_support,
            is_contained: (processors, memory_bytes) != (host.processors, host.memory_bytes),
        }
    }
}
