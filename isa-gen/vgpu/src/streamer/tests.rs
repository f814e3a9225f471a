//! Batches that no driver would send, and those that wait.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use super::*;
use crate::model::Model;

const BASE: u32 = 0x1_0000;
/// The dword that the batches write, after their commands.
const CELL: usize = 60;
const CELL_ADDRESS: u32 = BASE + 4 * CELL as u32;
const END: u32 = 0x0500_0000;
const STORE_SEVEN: [u32; 4] = [0x1000_0002, CELL_ADDRESS, 0, 7];

fn batch(commands: &[&[u32]]) -> Vec<AtomicU32> {
    let mut dwords = commands.concat();
    dwords.resize(64, 0);
    dwords.into_iter().map(AtomicU32::new).collect()
}

fn run(streamer: &mut Streamer, words: &[AtomicU32]) -> Result<Progress, String> {
    let settings = Settings::new(Model::named("dg2").ok_or("no such model")?);
    let memory = Memory::new([(BASE.into(), words)]);
    let outcome = streamer.run(BASE.into(), &memory, &settings, Some(&mut Kernels::default()));
    outcome.map_err(|hang| hang.to_string())
}

fn failure(commands: &[&[u32]]) -> String {
    run(&mut Streamer::default(), &batch(commands)).err().unwrap_or_default()
}

#[test]
fn a_batch_goes_on_when_its_semaphore_changes() {
    let until_three = [0x0E00_C002, 3, CELL_ADDRESS, 0];
    let (mut streamer, words) = (Streamer::default(), batch(&[&until_three, &STORE_SEVEN, &[END]]));
    let waiting = Progress::Waiting { address: CELL_ADDRESS.into(), has_moved: false };
    assert_eq!(run(&mut streamer, &words), Ok(waiting));
    words[CELL].store(3, Relaxed);
    assert_eq!(run(&mut streamer, &words), Ok(Progress::Ended));
    assert_eq!(words[CELL].load(Relaxed), 7);
}

#[test]
fn registers_are_computed_with_under_either_engine_s_names() {
    let load = [0x1100_0003, 0x2600, 50, 0x1_A608, 8];
    let subtract = [0x0D00_0003, 0x0800_8000, 0x0800_8401, 0x1010_0000, 0x1800_0831];
    let words = batch(&[&load, &subtract, &[0x1200_0002, 0x610, CELL_ADDRESS, 0, END]]);
    assert_eq!(run(&mut Streamer::default(), &words), Ok(Progress::Ended));
    assert_eq!(words[CELL].load(Relaxed), 42);
}

#[test]
fn what_cannot_be_executed_is_named() {
    assert!(failure(&[&[0x7B00_0005]]).contains("3DPRIMITIVE"));
    assert!(failure(&[&[0x7123_0000]]).contains("command 0x7123"));
    assert!(failure(&[&[0x1000_0002, 0x9_0000, 0, 7]]).contains("unmapped address 0x90000"));
    assert!(failure(&[&STORE_SEVEN]).contains("unmapped address"));
    assert!(failure(&[&[0x1880_0101, BASE, 0]]).contains("has not ended"));
    assert!(failure(&[&[0x18C0_0101, BASE, 0]]).contains("nested"));
}

#[test]
fn damaged_commands_are_refused_without_a_panic() {
    let mut random = fastrand::Rng::with_seed(1);
    let headers = [0x7208_0025, 0x7105_000D, 0x6101_0014, 0x7000_0007, 0x0D00_0003, 0x1780_0009];
    let refused = (0..5000).filter(|_| {
        let mut dword = |_| match random.u8(..8) {
            0 => headers[random.usize(..headers.len())],
            1 => random.u32(..),
            2 => BASE + 4 * random.u32(..64),
            _ => random.u32(..3),
        };
        let words = batch(&[&(0..63).map(&mut dword).collect::<Vec<_>>()]);
        run(&mut Streamer::default(), &words).is_err()
    });
    // A few meet an end or a semaphore by chance.
    assert!(refused.count() > 4500);
}
