//! Finding memory that is bound twice, where a kernel counts on its buffers being distinct.

use genlift_zebin::{AddressSpace, Kernel, Payload};

use super::argument::Bound;

/// The pairs of a kernel's parameters that must not share memory, the written one first.
pub(super) struct Distinct(Vec<[usize; 2]>);

impl Distinct {
    pub fn of(kernel: &Kernel) -> Self {
        let buffers =
            kernel.args.iter().filter(|arg| !arg.usage.is_unused && arg.usage.binding.is_some());
        let buffers = buffers.filter_map(|arg| {
            kernel.payload_of(arg.index).find_map(|entry| match entry.value {
                Payload::Pointer { space, .. } => Some((arg, space)),
                _ => None,
            })
        });
        let (buffers, mut pairs) = (buffers.collect::<Vec<_>>(), Vec::new());
        for (written, ..) in buffers.iter().filter(|it| !it.0.usage.is_only_read) {
            let others = buffers.iter().filter(|(other, space)| {
                let counts = written.usage.is_distinct || *space == AddressSpace::Constant;
                other.index != written.index && other.usage.is_distinct && counts
            });
            pairs.extend(
                others.map(|(other, ..)| [written.index, other.index].map(|it| it as usize)),
            );
        }
        Self(pairs)
    }

    /// A pair whose arguments do overlap.
    pub fn broken_by(&self, args: &[Bound]) -> Option<[usize; 2]> {
        self.0.iter().copied().find(|pair| match pair.map(|index| args.get(index)) {
            [Some(Bound::Buffer(written)), Some(Bound::Buffer(other))] => written.overlaps(other),
            _ => false,
        })
    }
}
