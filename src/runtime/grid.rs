//! The shape of a dispatch.

use anyhow::{Result, bail, ensure};
use genlift_emu::Grid;
use genlift_zebin::Kernel;

/// Ids have 32 bits, and so has a linear index.
const MAX_WORK_ITEMS: u128 = 1 << 32;
/// The most work-items in a group whose size nobody chose.
const DEFAULT_GROUP_ITEMS: u32 = 256;

/// Checks sizes of one to three dimensions, and chooses a group size if `local` is empty.
pub fn grid(kernel: &Kernel, global: &[u32], local: &[u32], offset: &[u32]) -> Result<Grid> {
    let dimensions = global.len().max(local.len()).max(offset.len());
    let shown = |size: [u32; 3]| {
        let axes =
            dimensions.max(size.iter().rposition(|&axis| axis != 1).map_or(0, |last| last + 1));
        size[..axes].iter().map(u32::to_string).collect::<Vec<_>>().join(",")
    };
    ensure!(!global.contains(&0) && !local.contains(&0), "a size in --global or --local is zero");
    let (global, offset) = (padded(global, 1), padded(offset, 0));
    let required = kernel.env.required_work_group_size.filter(|size| !size.contains(&0));
    let local = match required {
        _ if local.is_empty() => required.unwrap_or_else(|| default_group(global)),
        Some(size) if size != padded(local, 1) => {
            bail!(
                "`{}` declares groups of {}, not {}",
                kernel.name,
                shown(size),
                shown(padded(local, 1))
            )
        }
        _ => padded(local, 1),
    };
    let fits = |axis: usize| u128::from(global[axis]) + u128::from(offset[axis]) <= MAX_WORK_ITEMS;
    let work_items: u128 = global.iter().map(|&axis| u128::from(axis)).product();
    ensure!(
        work_items <= MAX_WORK_ITEMS && (0..3).all(fits),
        "the grid exceeds the limit of {MAX_WORK_ITEMS} work-items"
    );
    let whole = [0, 1, 2].map(|axis| {
        global[axis]
            .checked_next_multiple_of(local[axis])
            .unwrap_or(global[axis] / local[axis] * local[axis])
    });
    ensure!(
        whole == global,
        "--global {} is not a whole number of groups of {}; try --global {}",
        shown(global),
        shown(local),
        shown(whole)
    );
    Ok(Grid::new(global, local).with_offset(offset).with_dimensions(dimensions as u32))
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
