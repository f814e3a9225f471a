//! What Vello needs of a GPU for one frame, as data.

use peniko::Color;
use vello_encoding::{BufferSize, Encoding, RenderConfig, Resolver, WorkgroupSize};
use vello_shaders::{ComputeShader, SHADERS};

/// Vello's own room for what it allocates as it runs suits a large map. This suits a drawing.
const ROOM: u32 = 1 << 15;

/// A place among a frame's resources.
#[derive(Clone, Copy)]
pub struct Id(pub usize);

pub enum Resource {
    Words(Vec<u32>),
    /// So many bytes.
    Zeros(u32),
    /// Its width and height, and RGBA pixels.
    Picture([u32; 2], Vec<u32>),
}

pub enum Groups {
    Known([u32; 3]),
    /// An earlier stage writes their number there.
    In(Id),
}

pub struct Stage {
    pub shader: ComputeShader<'static>,
    pub groups: Groups,
    /// From binding 0 of set 0 on.
    pub bindings: Vec<Id>,
}

pub struct Frame {
    pub resources: Vec<Resource>,
    pub stages: Vec<Stage>,
    /// Its first word says which stages have run out of room.
    pub allocators: Id,
    pub output: Id,
}

fn configure(layout: &vello_encoding::Layout, [width, height]: [u32; 2]) -> RenderConfig {
    let mut config = RenderConfig::new(layout, width, height, &Color::BLACK);
    let (gpu, sizes) = (&mut config.gpu, &mut config.buffer_sizes);
    (gpu.lines_size, sizes.lines) = (ROOM, BufferSize::new(ROOM));
    (gpu.tiles_size, sizes.tiles) = (ROOM, BufferSize::new(ROOM));
    (gpu.seg_counts_size, sizes.seg_counts) = (ROOM, BufferSize::new(ROOM));
    (gpu.segments_size, sizes.segments) = (ROOM, BufferSize::new(ROOM));
    (gpu.blend_size, sizes.blend_spill) = (ROOM, BufferSize::new(ROOM));
    (gpu.binning_size, sizes.bin_data) = (ROOM, BufferSize::new(ROOM + layout.bin_data_start));
    (gpu.ptcl_size, sizes.ptcl) = (8 * ROOM, BufferSize::new(8 * ROOM));
    config
}

impl Frame {
    /// For a scene with a gradient, no image, and fewer than 2^18 path segments.
    pub fn new(encoding: &Encoding, size: [u32; 2]) -> Self {
        let (mut resolver, mut packed) = (Resolver::new(), Vec::new());
        let (layout, ramps, _) = resolver.resolve(encoding, &mut packed);
        let RenderConfig { gpu, workgroup_counts: counts, buffer_sizes: sizes } =
            configure(&layout, size);

        let mut resources = Vec::new();
        let mut add = |resource| {
            resources.push(resource);
            Id(resources.len() - 1)
        };
        let words = |bytes: &[u8]| {
            Resource::Words(bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect())
        };
        let [config, scene] = [bytemuck::bytes_of(&gpu), &packed].map(|bytes| add(words(bytes)));
        let gradients = add(Resource::Picture([ramps.width, ramps.height], ramps.data.into()));
        let [atlas, output] = [[1, 1], size]
            .map(|size| add(Resource::Picture(size, vec![0; (size[0] * size[1]) as usize])));
        macro_rules! zeros {
            ($($name:ident)*) => { $(let $name = add(Resource::Zeros(sizes.$name.size_in_bytes()));)* };
        }
        zeros!(path_reduced path_monoids path_bboxes draw_reduced draw_monoids draw_bboxes);
        zeros!(clip_inps clip_els clip_bics clip_bboxes bump_alloc indirect_count bin_headers);
        zeros!(bin_data paths lines tiles seg_counts segments blend_spill ptcl);

        let known = |(x, y, z): WorkgroupSize| Groups::Known([x, y, z]);
        macro_rules! stages {
            ($($shader:ident($groups:expr): $($binding:ident)*;)*) => {
                vec![$(Stage { shader: SHADERS.$shader, groups: $groups, bindings: vec![$($binding),*] }),*]
            };
        }
        let stages = stages! {
            pathtag_reduce(known(counts.path_reduce)): config scene path_reduced;
            pathtag_scan_small(known(counts.path_scan)): config scene path_reduced path_monoids;
            bbox_clear(known(counts.bbox_clear)): config path_bboxes;
            flatten(known(counts.flatten)): config scene path_monoids path_bboxes bump_alloc lines;
            draw_reduce(known(counts.draw_reduce)): config scene draw_reduced;
            draw_leaf(known(counts.draw_leaf)):
                config scene draw_reduced path_bboxes draw_monoids bin_data clip_inps;
            clip_reduce(known(counts.clip_reduce)): clip_inps path_bboxes clip_bics clip_els;
            clip_leaf(known(counts.clip_leaf)):
                config clip_inps path_bboxes clip_bics clip_els draw_monoids clip_bboxes;
            binning(known(counts.binning)):
                config draw_monoids path_bboxes clip_bboxes draw_bboxes bump_alloc bin_data bin_headers;
            tile_alloc(known(counts.tile_alloc)): config scene draw_bboxes bump_alloc paths tiles;
            path_count_setup(known(counts.path_count_setup)): bump_alloc indirect_count;
            path_count(Groups::In(indirect_count)): config bump_alloc lines paths tiles seg_counts;
            backdrop_dyn(known(counts.backdrop)): config bump_alloc paths tiles;
            coarse(known(counts.coarse)):
                config scene draw_monoids bin_headers bin_data paths tiles bump_alloc ptcl;
            path_tiling_setup(known(counts.path_tiling_setup)): bump_alloc indirect_count ptcl;
            path_tiling(Groups::In(indirect_count)): bump_alloc seg_counts lines paths tiles segments;
            fine_area(known(counts.fine)):
                config segments ptcl bin_data blend_spill output gradients atlas;
        };
        Self { resources, stages, allocators: bump_alloc, output }
    }
}
