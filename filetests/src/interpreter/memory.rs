//! The address spaces. A raw access that is out of range or misaligned is a failure.

use crate::{Argument, Failure, Launch};
use genlift_dialect::{Access, Binding, Kernel, Program, Section, Space, generic_tag};

/// Each buffer has its own multiple of this as its address, less a little, so that offsets into it
/// carry into the upper half.
const BUFFER_SPACING: u64 = 1 << 34;
const BEFORE_CARRY: u64 = 128;

pub(super) struct Memory<'a> {
    launch: &'a Launch,
    /// The launch's buffers, then the program's data.
    buffers: Vec<Vec<u8>>,
    local: Vec<u8>,
    /// For each argument, where it starts if it is local memory.
    pub local_offsets: Vec<u64>,
}

impl<'a> Memory<'a> {
    pub fn new(program: &Program, kernel: &Kernel, launch: &'a Launch) -> Self {
        let sections = Section::ALL.iter().map(|&section| program.data.section(section).to_vec());
        let mut end = u64::from(kernel.interface.local_bytes);
        let place = |argument: &Argument| {
            let start = end.next_multiple_of(BEFORE_CARRY);
            if let Argument::Local(bytes) = *argument {
                end = start + u64::from(bytes);
            }
            start
        };
        let local_offsets = launch.arguments.iter().map(place).collect();
        let buffers = launch.buffers.iter().cloned().chain(sections).collect();
        let mut memory = Self { launch, buffers, local: vec![0; end as usize], local_offsets };
        for pointer in &program.data.pointers {
            let address = memory.section_address(pointer.target) + u64::from(pointer.target_offset);
            let holder = &mut memory.buffers[launch.buffers.len() + pointer.section as usize];
            holder[pointer.offset as usize..][..8].copy_from_slice(&address.to_le_bytes());
        }
        memory
    }

    pub fn start_group(&mut self) {
        self.local.fill(0);
    }

    pub fn into_buffers(mut self) -> Vec<Vec<u8>> {
        self.buffers.truncate(self.launch.buffers.len());
        self.buffers
    }

    pub fn buffer_address(index: usize) -> u64 {
        (index as u64 + 1) * BUFFER_SPACING - BEFORE_CARRY
    }

    pub fn section_address(&self, section: Section) -> u64 {
        Self::buffer_address(self.launch.buffers.len() + section as usize)
    }

    /// The buffer that `element` of `binding` is bound to.
    pub fn bound(&mut self, binding: Binding, element: u64) -> Result<&mut Vec<u8>, Failure> {
        let param = binding.params().nth(element as usize).or(binding.params().last());
        match param.and_then(|param| self.launch.arguments.get(param.index())) {
            Some(&Argument::Buffer(index)) => Ok(&mut self.buffers[index]),
            _ => Err(format!("no buffer is bound to {binding}").into()),
        }
    }

    /// The `size` bytes at `address`, or `None` past the end of a bound buffer.
    pub fn bytes<'m>(
        &'m mut self,
        private: &'m mut [u8],
        access: Access,
        (address, element): (u64, u64),
        size: usize,
    ) -> Result<Option<&'m mut [u8]>, Failure> {
        let space = if access.space == Space::Generic { space_of(address) } else { access.space };
        let offset = u64::from(address as u32);
        let (memory, offset) = match space {
            Space::Private => (Some(private), offset),
            Space::Local => (Some(&mut self.local[..]), offset),
            Space::Storage(binding) | Space::Uniform(binding) => {
                (Some(&mut self.bound(binding, element)?[..]), offset)
            }
            _ => {
                let shifted = address.wrapping_add(BEFORE_CARRY).wrapping_sub(BUFFER_SPACING);
                let buffer = self.buffers.get_mut((shifted / BUFFER_SPACING) as usize);
                (buffer.map(|buffer| &mut buffer[..]), shifted % BUFFER_SPACING)
            }
        };
        let bytes =
            memory.and_then(|memory| memory.get_mut(offset as usize..offset as usize + size));
        if bytes.is_none() && space.binding().is_none()
            || !address.is_multiple_of(access.align().into())
        {
            return Err(format!(
                "{size} bytes at {address:#x} are out of range or misaligned for {access}"
            )
            .into());
        }
        Ok(bytes)
    }
}

/// Where a generic pointer points.
pub(super) fn space_of(pointer: u64) -> Space {
    let is_tag = |&space: &Space| generic_tag(space) == Some((pointer >> 32) as u32);
    [Space::Private, Space::Local].into_iter().find(is_tag).unwrap_or(Space::Global)
}
