//! A raw picture for darktable to develop.

use std::fs;
use std::path::Path;
use std::process::Command;

use super::Result;

pub const SIDE: u32 = 96;

/// Has `darktable-cli` develop it into the file `name`.
pub fn export(darktable: &mut Command, work: &Path, name: &str) -> Result {
    const SETTINGS: &str = "--core --configdir . --cachedir . --conf opencl=true -d perf \
        --datadir /usr/share/darktable --moduledir /usr/lib/x86_64-linux-gnu/darktable";
    darktable.current_dir(work).args(["in.dng", name]).args(SETTINGS.split_whitespace());
    Ok(fs::write(work.join("in.dng"), raw_picture())?)
}

/// A DNG file of coloured waves, from a Bayer sensor.
fn raw_picture() -> Vec<u8> {
    const BYTE: u16 = 1;
    const ASCII: u16 = 2;
    const LONG: u16 = 4;
    const RATIONAL: u16 = 10;
    const SHORT: u16 = 3;
    const HEADER_BYTES: u32 = 8;
    let longs = |values: &[u32]| values.iter().flat_map(|it| it.to_le_bytes()).collect::<Vec<_>>();
    let photosite = |at: u32| {
        let (x, y) = (at % SIDE, at / SIDE);
        let phase = (x * (1 + x % 2 + y % 2)) as f32 / 19.0 + y as f32 / 11.0;
        ((9000.0 + 5000.0 * phase.sin()) as u16).to_le_bytes()
    };
    let mut heap: Vec<u8> = (0..SIDE * SIDE).flat_map(photosite).collect();
    let identity = [1, 1, 0, 1, 0, 1, 0, 1, 1, 1, 0, 1, 0, 1, 0, 1, 1, 1];
    let tags = [
        (254, LONG, 1, longs(&[0])),
        (256, LONG, 1, longs(&[SIDE])),
        (257, LONG, 1, longs(&[SIDE])),
        (258, SHORT, 1, longs(&[16])),
        (259, SHORT, 1, longs(&[1])),
        (262, SHORT, 1, longs(&[32803])),
        (271, ASCII, 4, b"Any\0".into()),
        (272, ASCII, 4, b"One\0".into()),
        (273, LONG, 1, longs(&[HEADER_BYTES])),
        (277, SHORT, 1, longs(&[1])),
        (278, LONG, 1, longs(&[SIDE])),
        (279, LONG, 1, longs(&[2 * SIDE * SIDE])),
        (33421, SHORT, 2, vec![2, 0, 2, 0]),
        (33422, BYTE, 4, vec![0, 1, 1, 2]),
        (50706, BYTE, 4, vec![1, 4, 0, 0]),
        (50721, RATIONAL, 9, longs(&identity)),
        (50728, RATIONAL, 3, longs(&[1; 6])),
        (50778, SHORT, 1, longs(&[21])),
    ];
    let mut directory = (tags.len() as u16).to_le_bytes().to_vec();
    for (tag, ty, count, mut value) in tags {
        if value.len() > 4 {
            let offset = longs(&[HEADER_BYTES + heap.len() as u32]);
            heap.extend(std::mem::replace(&mut value, offset));
        }
        directory.extend([longs(&[tag | u32::from(ty) << 16, count]), value].concat());
    }
    let start = longs(&[HEADER_BYTES + heap.len() as u32]);
    [b"II*\0", &start[..], &heap, &directory, &[0; 4]].concat()
}
