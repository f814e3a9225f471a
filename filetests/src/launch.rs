//! One dispatch, and its run on the emulator.

use crate::Failure;
use genlift_emu::{Accelerator, Arg, Device, Grid, Options};
use genlift_zebin::Zebin;

/// A one-dimensional dispatch and its memory.
#[derive(Clone, Debug, Default)]
pub struct Launch {
    /// Work-items in all.
    pub items: u32,
    /// Work-items in a group.
    pub group_size: u32,
    /// One for each parameter.
    pub arguments: Vec<Argument>,
    /// The buffers' contents before the dispatch.
    pub buffers: Vec<Vec<u8>>,
}

/// What is passed for a parameter.
#[derive(Clone, Debug)]
pub enum Argument {
    /// A value.
    Bytes(Vec<u8>),
    /// One of the launch's buffers. Two arguments may name the same.
    Buffer(usize),
    /// So many bytes of local memory.
    Local(u32),
    /// The answers to the four motion-estimation queries.
    Accelerator([u32; 4]),
}

/// Runs the first kernel of `zebin`, and gives the buffers as it leaves them.
pub fn emulate(zebin: &[u8], launch: &Launch, options: Options) -> Result<Vec<Vec<u8>>, Failure> {
    let zebin = Zebin::parse(zebin)?;
    let mut device = Device::new(options.check_stored_values(true));
    let program = device.load(&zebin)?;
    let buffers =
        launch.buffers.iter().map(|bytes| device.upload(bytes)).collect::<Result<Vec<_>, _>>()?;
    let arguments = launch.arguments.iter().map(|argument| match *argument {
        Argument::Bytes(ref bytes) => Arg::Bytes(bytes.clone()),
        Argument::Buffer(index) => Arg::Buffer(buffers[index]),
        Argument::Local(bytes) => Arg::Local(bytes),
        Argument::Accelerator(
            [mb_block_type, subpixel_mode, sad_adjust_mode, search_path_type],
        ) => Arg::Accelerator(Accelerator {
            mb_block_type,
            subpixel_mode,
            sad_adjust_mode,
            search_path_type,
        }),
    });
    let grid = Grid::new([launch.items, 1, 1], [launch.group_size, 1, 1]);
    let name = &zebin.kernels.first().ok_or("the zebin has no kernel")?.name;
    device.dispatch(&program, name, grid, &arguments.collect::<Vec<_>>())?;
    buffers.into_iter().map(|buffer| Ok(device.bytes(buffer)?.to_vec())).collect()
}
