//! A dispatch, as the command streamer hands it to the execution units.

use std::ops::Range;

use crate::state::{SAMPLER_BASE, SCRATCH_BASE};

/// What each thread of a group starts with.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ThreadStart {
    /// A bit for each lane that is live.
    pub lanes: u32,
    /// The registers from `r1` on.
    pub pushed: Vec<u8>,
    /// The local id of each lane. It only serves to name a work-item in a fault.
    pub local_ids: Vec<[u32; 3]>,
}

impl ThreadStart {
    /// A thread from its parts.
    pub fn new(lanes: u32, pushed: Vec<u8>, local_ids: Vec<[u32; 3]>) -> Self {
        Self { lanes, pushed, local_ids }
    }
}

/// A block of work-groups.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Walker {
    /// The ids of the groups.
    pub groups: [Range<u32>; 3],
    /// The threads of each.
    pub threads: Vec<ThreadStart>,
    /// Where in the code they start, in bytes.
    pub entry: u32,
    /// The part of the payload that they load themselves, from the address in `r0.0`.
    pub indirect_data: Vec<u8>,
    /// A group's local memory, in bytes.
    pub local_bytes: u32,
    /// A group has a barrier.
    pub has_barrier: bool,
    /// The top of `r0.5`, which names the scratch surface on a target that has one.
    pub scratch: u32,
    /// On other targets, the size of a thread's scratch memory.
    pub scratch_bytes: u32,
    /// The offset of the samplers' states in the dynamic heap, which is in `r0.3`.
    pub samplers: u32,
    /// Hardware threads have numbers below this. Kernels find their private memory by them.
    pub max_threads: u32,
    /// The global id of a work-item is its local id, plus its group's id times this.
    pub group_size: [u32; 3],
    /// And plus this.
    pub offset: [u32; 3],
}

impl Walker {
    /// Groups with no memory of their own, of which one runs at a time.
    pub fn new(groups: [Range<u32>; 3], threads: Vec<ThreadStart>) -> Self {
        let ids = || threads.iter().flat_map(|thread| &thread.local_ids);
        let size = |axis: usize| ids().map(|id| id[axis].saturating_add(1)).fold(1, u32::max);
        Self {
            groups,
            entry: 0,
            indirect_data: Vec::new(),
            local_bytes: 0,
            has_barrier: false,
            scratch: SCRATCH_BASE,
            scratch_bytes: 0,
            samplers: SAMPLER_BASE,
            max_threads: threads.len() as u32,
            group_size: [0, 1, 2].map(size),
            offset: [0; 3],
            threads,
        }
    }

    pub(crate) fn group_count(&self) -> u64 {
        self.groups.iter().fold(1, |count, ids| count.saturating_mul(ids.len() as u64))
    }

    /// The id of a group, counting along x first.
    pub(crate) fn group_id(&self, mut index: u64) -> [u32; 3] {
        self.groups.each_ref().map(|ids| {
            let id = ids.start + (index % ids.len() as u64) as u32;
            index /= ids.len() as u64;
            id
        })
    }

    pub(crate) fn global_id(&self, group: [u32; 3], thread: usize, lane: u32) -> [u64; 3] {
        let local = self.threads[thread].local_ids.get(lane as usize).unwrap_or(&[0; 3]);
        [0, 1, 2].map(|axis| {
            u64::from(group[axis]) * u64::from(self.group_size[axis])
                + u64::from(local[axis])
                + u64::from(self.offset[axis])
        })
    }
}
