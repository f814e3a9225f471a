//! The shape of a dispatch.

use smallvec::SmallVec;

use super::Error;
use crate::KernelInfo;

/// Ids have 32 bits, and so has a linear index.
const MAX_WORK_ITEMS: u128 = 1 << 32;
/// The most work-items in a group whose size nobody chose.
const DEFAULT_GROUP_ITEMS: u32 = 256;

/// The work-items of a dispatch, in one to three dimensions.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Grid {
    global: SmallVec<[u32; 3]>,
    /// `global` counts groups.
    is_in_groups: bool,
    local: Vec<u32>,
    offset: Vec<u32>,
}

impl Grid {
    /// So many work-items in all. They must be a whole number of groups, unless the kernel is from
    /// OpenCL C 2.0 or later.
    pub fn new(global: impl Into<Vec<u32>>) -> Self {
        Self { is_in_groups: false, ..Self::groups(global.into()) }
    }

    /// So many groups, of the size that the kernel or [`Self::local`] gives. With none on some
    /// axis, a dispatch does nothing.
    pub fn groups(groups: impl AsRef<[u32]>) -> Self {
        let global = SmallVec::from_slice(groups.as_ref());
        Self { global, is_in_groups: true, local: Vec::new(), offset: Vec::new() }
    }

    /// The work-items in a group. The default is what the kernel declares, else a divisor.
    #[must_use]
    pub fn local(self, local: impl Into<Vec<u32>>) -> Self {
        Self { local: local.into(), ..self }
    }

    /// The global id of the first work-item.
    #[must_use]
    pub fn offset(self, offset: impl Into<Vec<u32>>) -> Self {
        Self { offset: offset.into(), ..self }
    }

    /// The work-items in the group that is asked for.
    pub(super) fn group_items(&self) -> u32 {
        self.local.iter().fold(1, |items, &each| items.saturating_mul(each))
    }

    /// `None` if there are no groups. The device allows `largest` work-items in one.
    pub(super) fn resolve(
        &self,
        kernel: &KernelInfo,
        largest: u32,
    ) -> Result<Option<Extent>, Error> {
        let refuse = |why: String| Err(Error::Dispatch(why));
        let dimensions = self.global.len().max(self.local.len()).max(self.offset.len());
        if self.global.is_empty() || dimensions > 3 {
            return refuse("a grid has one to three dimensions".into());
        }
        if self.global.contains(&0) && !self.is_in_groups || self.local.contains(&0) {
            return refuse("a size of the grid is zero".into());
        }
        let trimmed = |size: [u32; 3]| {
            let used = size.iter().rposition(|&axis| axis != 1).map_or(0, |last| last + 1);
            size[..dimensions.max(used)].to_vec()
        };
        let (global, offset) = (padded(&self.global, 1), padded(&self.offset, 0));
        let local = match (kernel.local_size, padded(&self.local, 1)) {
            (None, _) if self.local.is_empty() && self.is_in_groups => {
                return refuse(format!("`{}` declares no size for the groups", kernel.name));
            }
            (own, _) if self.local.is_empty() => own.unwrap_or_else(|| default_group(global)),
            (Some(own), asked) if own != asked => {
                let (name, own, asked) = (&kernel.name, trimmed(own), trimmed(asked));
                return refuse(format!("`{name}` declares groups of {own:?}, not {asked:?}"));
            }
            (_, asked) => asked,
        };
        let count = |size: [u32; 3]| size.map(u128::from).iter().product::<u128>();
        let unit = if self.is_in_groups { local } else { [1; 3] };
        let items = [0, 1, 2].map(|axis| u128::from(global[axis]) * u128::from(unit[axis]));
        let end = |axis: usize| items[axis] + u128::from(offset[axis]);
        let total = items.into_iter().fold(1, u128::saturating_mul);
        let global = items.map(|all| u32::try_from(all).unwrap_or(0));
        if total > 0
            && ((0..3).map(end).chain([total]).any(|it| it > MAX_WORK_ITEMS) || global.contains(&0))
        {
            return refuse(format!("the grid exceeds the limit of {MAX_WORK_ITEMS} work-items"));
        }
        let most = largest.min(kernel.max_group_threads() * kernel.simd);
        if count(local) > most.into() {
            let (simd, items) = (kernel.simd, count(local));
            return refuse(format!(
                "a work-group has at most {most} work-items in SIMD{simd}, not {items}"
            ));
        }
        let next = [0, 1, 2].map(|axis| {
            let (all, each) = (global[axis], local[axis]);
            all.checked_next_multiple_of(each).unwrap_or(all / each * each)
        });
        if next != global && !kernel.partial_groups {
            let [global, local, next] = [global, local, next].map(trimmed);
            return Err(Error::PartialGroup { global, local, next });
        }
        Ok((total > 0).then_some(Extent { global, local, offset, dimensions: dimensions as u32 }))
    }
}

/// A grid that suits its kernel and has some groups, as a device takes it.
#[derive(Clone, Copy)]
pub(super) struct Extent {
    pub global: [u32; 3],
    pub local: [u32; 3],
    pub offset: [u32; 3],
    pub dimensions: u32,
}

fn padded(size: &[u32], missing: u32) -> [u32; 3] {
    [0, 1, 2].map(|axis| size.get(axis).copied().unwrap_or(missing))
}

/// The largest divisor that fits on each axis in turn.
fn default_group(global: [u32; 3]) -> [u32; 3] {
    let mut room = DEFAULT_GROUP_ITEMS;
    global.map(|all| {
        let each = (1..=room).rev().find(|&each| all.is_multiple_of(each)).unwrap_or(1);
        room /= each;
        each
    })
}
