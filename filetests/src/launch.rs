//! One dispatch, and its run on the emulator.

use crate::Failure;
use crate::interpreter::{TEXTURE_LAYERS, TEXTURE_LEVELS, TEXTURE_SIZE, texel};
use genlift_emu::{
    Accelerator, Arg, ChannelOrder, ChannelType, Device, Format, Grid, Image, ImageDesc, Options,
    Sampler, Shape,
};
use genlift_zebin::{AddressMode, FilterMode, Zebin};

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
    /// The one image that tests have: a 2D array with mip levels.
    Texture,
    /// Takes the nearest texel of the nearest level, by normalised coordinates clamped to the edge.
    Sampler,
}

/// Runs the first kernel of `zebin`, and gives the buffers as it leaves them.
pub fn emulate(zebin: &[u8], launch: &Launch, options: Options) -> Result<Vec<Vec<u8>>, Failure> {
    let zebin = Zebin::parse(zebin)?;
    let mut device = Device::new(options.check_stored_values(true));
    let program = device.load(&zebin)?;
    let buffers =
        launch.buffers.iter().map(|bytes| device.upload(bytes)).collect::<Result<Vec<_>, _>>()?;
    let texture = upload_texture(&mut device)?;
    let arguments = launch.arguments.iter().map(|argument| match *argument {
        Argument::Bytes(ref bytes) => Arg::Bytes(bytes.clone()),
        Argument::Buffer(index) => Arg::Buffer(buffers[index]),
        Argument::Local(bytes) => Arg::Local(bytes),
        Argument::Texture => Arg::Image(texture),
        Argument::Sampler => Arg::Sampler(
            Sampler::new(FilterMode::Nearest, AddressMode::ClampEdge, true)
                .with_mip_filter(FilterMode::Nearest),
        ),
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

fn upload_texture(device: &mut Device) -> Result<Image, Failure> {
    let format = Format { order: ChannelOrder::Rgba, ty: ChannelType::Float32 };
    let desc = ImageDesc::new(Shape::D2Array, format, [TEXTURE_SIZE, TEXTURE_SIZE, 1]);
    let image =
        device.create_image(desc.with_layers(TEXTURE_LAYERS).with_levels(TEXTURE_LEVELS))?;
    let texels = (0..TEXTURE_LEVELS).flat_map(|level| {
        let size = TEXTURE_SIZE >> level;
        (0..TEXTURE_LAYERS * size * size)
            .map(move |at| texel(level, at / size / size, [at % size, at / size % size]))
    });
    let bytes: Vec<u8> = texels.flatten().flat_map(f32::to_le_bytes).collect();
    device.bytes_mut(image.buffer())?.copy_from_slice(&bytes);
    Ok(image)
}
