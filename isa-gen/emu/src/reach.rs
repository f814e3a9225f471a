//! What a kernel's declarations let it reach through 64-bit addresses.

use genlift_zebin::{Addressing, ArgProperty, Kernel, Payload};

use crate::Rule;
use crate::memory::{Memory, Role};

/// Buffers are known by their addresses.
pub struct Reach {
    arguments: Vec<u64>,
    /// The kernel is told their addresses, but says that it uses only their surfaces. So the driver
    /// may leave them compressed, or cached where an address does not look.
    only_surfaces: Vec<u64>,
    /// The driver makes memory that is no argument resident.
    has_others: bool,
}

impl Reach {
    /// `buffer` gives the address of an argument that is one.
    pub fn new(kernel: &Kernel, buffer: impl Fn(u32) -> Option<u64>) -> Self {
        let buffers = |is_wanted: fn(&Payload) -> bool| -> Vec<u64> {
            let entries = kernel.payload.iter().filter(|entry| is_wanted(&entry.value));
            entries.filter_map(|entry| buffer(entry.value.arg()?)).collect()
        };
        let stateless =
            buffers(|it| matches!(it, Payload::Pointer { addressing: Addressing::Stateless, .. }));
        let mut only_surfaces = buffers(|it| {
            matches!(it, Payload::Property { property: ArgProperty::BufferAddress, .. })
        });
        only_surfaces.retain(|buffer| !stateless.contains(buffer));
        let has_others = kernel.indirect_access.any() || kernel.env.indirect_stateless_count > 0;
        Self { arguments: buffers(|_| true), only_surfaces, has_others }
    }

    pub fn check(&self, memory: &Memory, address: u64) -> Result<(), Rule> {
        let buffer = memory.near(address).filter(|it| it.role == Role::Host);
        let problem = match buffer.map(|it| it.address) {
            Some(buffer) if self.only_surfaces.contains(&buffer) => {
                "an argument that the kernel declares only as a surface"
            }
            Some(buffer) if !self.has_others && !self.arguments.contains(&buffer) => {
                "no argument, and the kernel declares no indirect access"
            }
            _ => return Ok(()),
        };
        Err(Rule::Memory(format!("address {address:#x} is in {problem}")))
    }
}
