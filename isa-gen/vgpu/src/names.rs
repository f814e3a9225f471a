//! The name of a kernel that has faulted.
//!
//! A GPU is never told names. But the driver keeps each program's binary in this process's memory,
//! so the name is that of the kernel there whose code is most like the one that ran.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;

use genlift_zebin::Zebin;
use memchr::memmem;

/// The start of a 64-bit ELF file, and of the older format of patch tokens.
const MAGICS: [&[u8]; 2] = [b"\x7FELF\x02\x01", b"CTNI"];
/// A larger mapping holds the program's data.
const MAX_MAPPING_BYTES: u64 = 1 << 30;
/// A dispatch may start after a prologue of so many bytes.
const PROLOGUES: std::ops::RangeInclusive<usize> = 0..=512;
const ENTRY_ALIGNMENT: usize = 64;
/// The driver patches addresses into the code, but at most one byte in this many.
const PATCHED_SHARE: usize = 16;

const TOKENS_KERNEL_COUNT: usize = 16;
const TOKENS_LIST_BYTES: usize = 24;
const TOKENS_HEADER_BYTES: usize = 28;
const TOKENS_KERNEL_HEADER_BYTES: usize = 40;
/// In a kernel's header, the sizes of its name, its tokens, its code and three heaps.
const TOKENS_SIZES: usize = 12;

/// The name, and the offset in the kernel at which `code` starts.
pub fn find(code: &[u8]) -> Option<(String, u32)> {
    let (maps, memory) =
        (fs::read_to_string("/proc/self/maps").ok()?, File::open("/proc/self/mem").ok()?);
    let mut matches = Vec::new();
    for (start, size) in maps.lines().filter_map(heap_mapping) {
        let mut bytes = vec![0; size as usize];
        if memory.read_exact_at(&mut bytes, start).is_err() {
            continue;
        }
        for at in MAGICS.iter().flat_map(|magic| memmem::find_iter(&bytes, magic)) {
            let kernels = kernels_in(&bytes[at..]).into_iter().flatten();
            matches.extend(kernels.filter_map(|(name, own)| Some((compare(&own, code)?, name))));
        }
    }
    matches.into_iter().min().map(|((_, start), name)| (name, start as u32))
}

/// The start and size in a line of `/proc/self/maps`, if that is private memory with no file.
fn heap_mapping(line: &str) -> Option<(u64, u64)> {
    let [range, "rw-p", _, _, "0", ..] = line.split_whitespace().collect::<Vec<_>>()[..] else {
        return None;
    };
    let (start, end) = range.split_once('-')?;
    let [start, end] = [start, end].map(|address| u64::from_str_radix(address, 16).ok());
    Some((start?, end?.checked_sub(start?).filter(|&size| size <= MAX_MAPPING_BYTES)?))
}

/// How many bytes differ, and from where `code` fits best.
fn compare(kernel: &[u8], code: &[u8]) -> Option<(usize, usize)> {
    let fits = PROLOGUES.step_by(ENTRY_ALIGNMENT).filter_map(|start| {
        let own = kernel.get(start..start + code.len())?;
        Some((own.iter().zip(code).filter(|(a, b)| a != b).count(), start))
    });
    fits.min().filter(|(differing, _)| *differing <= code.len() / PATCHED_SHARE)
}

/// The name and code of each kernel in the binary that `bytes` starts with.
fn kernels_in(bytes: &[u8]) -> Option<Vec<(String, Vec<u8>)>> {
    if bytes.starts_with(MAGICS[0]) {
        let kernels = Zebin::parse(bytes).ok()?.kernels;
        return Some(kernels.into_iter().map(|kernel| (kernel.name, kernel.code)).collect());
    }
    let number =
        |bytes: &[u8], at| Some(u32::from_le_bytes(*bytes.get(at..)?.first_chunk()?) as usize);
    let mut rest = bytes.get(TOKENS_HEADER_BYTES + number(bytes, TOKENS_LIST_BYTES)?..)?;
    let kernel = |_| {
        let sizes = (0..6).map(|index| number(rest, TOKENS_SIZES + 4 * index));
        let sizes: Vec<_> = sizes.collect::<Option<_>>()?;
        let body;
        (body, rest) =
            rest.get(TOKENS_KERNEL_HEADER_BYTES..)?.split_at_checked(sizes.iter().sum())?;
        let (name, heaps) = body.split_at(sizes[0]);
        let name = str::from_utf8(name).ok()?.trim_end_matches('\0');
        (!name.is_empty()).then(|| (name.to_owned(), heaps[..sizes[2]].to_vec()))
    };
    (0..number(bytes, TOKENS_KERNEL_COUNT)?).map(kernel).collect()
}
