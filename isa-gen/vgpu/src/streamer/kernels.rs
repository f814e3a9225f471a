//! Machine code, found in memory and kept decoded. Nothing tells the hardware a kernel's length.

use std::collections::HashMap;
use std::sync::atomic::Ordering::Relaxed;

use genlift_asm::{Mode, kernel_size};
use genlift_emu::{Code, Error, Memory};

use super::Hang;

const FIRST_GUESS_BYTES: usize = 4 << 10;
/// When the code that is kept comes to more, all of it is forgotten.
const MAX_KEPT_BYTES: usize = 16 << 20;

pub struct Kernel {
    mode: Mode,
    pub bytes: Vec<u8>,
    pub code: Code,
}

#[derive(Default)]
pub struct Kernels {
    by_address: HashMap<u64, Kernel>,
    bytes: usize,
}

/// Up to `count` bytes, as far as the object at `address` goes.
pub fn read(memory: &Memory, address: u64, count: usize) -> Result<Vec<u8>, Hang> {
    if count == 0 {
        return Ok(Vec::new());
    }
    let words = memory.words(address)?.iter().take(count.div_ceil(4));
    Ok(words.flat_map(|word| word.load(Relaxed).to_le_bytes()).collect())
}

impl Kernels {
    pub fn at(&mut self, memory: &Memory, address: u64, mode: Mode) -> Result<&Kernel, Hang> {
        if self.bytes > MAX_KEPT_BYTES {
            *self = Self::default();
        }
        let kernel = match self.by_address.remove(&address) {
            Some(it) if it.mode == mode && read(memory, address, it.bytes.len())? == it.bytes => it,
            _ => {
                let bytes = find(memory, address, mode)?;
                self.bytes += bytes.len();
                Kernel { mode, code: Code::new(mode, &bytes)?, bytes }
            }
        };
        Ok(self.by_address.entry(address).or_insert(kernel))
    }
}

pub fn find(memory: &Memory, address: u64, mode: Mode) -> Result<Vec<u8>, Hang> {
    let refusal = |why: String| Error::Program(format!("the code at {address:#x}: {why}"));
    let mut guess = FIRST_GUESS_BYTES;
    loop {
        let mut bytes = read(memory, address, guess)?;
        match kernel_size(mode.target, &bytes).map_err(|error| refusal(error.to_string()))? {
            Some(size) => {
                bytes.truncate(size);
                return Ok(bytes);
            }
            None if bytes.len() < guess => return Err(refusal("it never ends".into()).into()),
            None => guess *= 4,
        }
    }
}
