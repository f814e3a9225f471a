//! What darktable's parameters mean, guessed from their names: the values that each may take.

/// The width and height of images, and of the grid.
pub const SIDE: u32 = 32;
pub const GROUP_SIDE: u32 = 8;

/// The Bayer patterns RGGB, BGGR, GRBG and GBRG, as darktable writes them.
const BAYER: [u32; 4] = [0x9494_9494, 0x1616_1616, 0x6161_6161, 0x4949_4949];
/// In place of a Bayer pattern, it says to use the X-Trans table.
const USE_XTRANS: u32 = 9;
const GREEN: u8 = 1;
/// The colour of each photosite of Fuji's sensor. The greens repeat every three.
const XTRANS: [[u8; 6]; 6] = [
    [1, 1, 0, 1, 1, 2],
    [1, 1, 2, 1, 1, 0],
    [2, 0, 1, 0, 2, 1],
    [1, 1, 2, 1, 1, 0],
    [1, 1, 0, 1, 1, 2],
    [0, 2, 1, 2, 0, 1],
];
const BLEND_MODES: u32 = 0x2A;
const BLEND_REVERSE: u32 = 1 << 31;

/// The values of an integer that keep a kernel in bounds: for a mode, all of them. The first is
/// the one that benchmarks use.
pub fn integers(kernel: &str, name: &str, has_xtrans: bool) -> Vec<u32> {
    let below = |count: u32| [1, 0].into_iter().chain(2..count).collect::<Vec<_>>();
    let is_markesteijn = kernel.starts_with("markesteijn");
    match name {
        // Sizes. A picture that is smaller than the grid leaves some lanes idle.
        "width" | "height" => vec![SIDE, SIDE - 3],
        "w" | "h" | "wd" | "ht" | "pw" | "ph" => vec![SIDE],
        _ if ["width", "height", "_wd", "_ht"].iter().any(|end| name.ends_with(end)) => vec![SIDE],
        "sizex" | "sizey" | "sizez" | "blocksize" | "size" => vec![GROUP_SIDE],
        "level" => vec![2, 3, 5],
        "border" if is_markesteijn => vec![3, 6],
        "border" => vec![1, 3, 6],
        "rad" | "radius" | "P" | "mult" | "sc" | "clusters" | "num_patches" | "checker_1"
        | "checker_2" | "scales" | "max_supp" => vec![1, 2, 3],

        // Offsets. `allhex` holds for those that leave the greens in place.
        "rin_x" | "rin_y" if is_markesteijn => vec![0, 3],
        "rx" | "ry" | "r_x" | "r_y" | "rin_x" | "rin_y" | "cx" | "cy" | "left" | "top" | "offs"
        | "xoffs" | "yoffs" | "roi_in" | "roi_out" | "scale" | "s" => below(3),
        "q" => vec![1, 0, 2, -1i32 as u32],

        // Modes.
        "filters" => BAYER.into_iter().chain(has_xtrans.then_some(USE_XTRANS)).collect(),
        "blend_mode" => [below(BLEND_MODES), vec![BLEND_REVERSE | 7]].concat(),
        "mask_display" if kernel == "blendop_display_channel" => {
            // A channel, and whether it is the output's.
            [1].into_iter().chain((2..32).map(|choice| choice << 2)).collect()
        }
        "blendif" => vec![1, 0, 0x3377, 0x77FF, 0x0123_7654, 0x7654_0123],
        "mask_mode" => vec![1, 4, 5, 7],
        "flags" => vec![1, 0, 0x2A, 0x55, 0x7F],
        "orientation" | "mask_combine" => below(8),
        "preserve_colors" => below(7),
        "variant" if kernel != "wavelets_reconstruct" => below(6),
        "mode" | "operation_mode" | "color_science" | "mask_type" | "autoscale_ab" | "d" => {
            below(4)
        }
        "channel" | "precedence" | "noise_distribution" | "type_1" | "type_2" | "version"
        | "isotropy_type" => below(3),
        _ if is_switch(name) => below(2),
        _ => vec![1],
    }
}

fn is_switch(name: &str) -> bool {
    let names = "apply_grey autoscale blue_mapping clip detail do_nan_checks flip has_mask hcomp \
        mask_display monochrome nonlinearlut plain_contrast preserve_color salt \
        saturation_formula showmask variant";
    names.split(' ').any(|switch| switch == name)
        || ["use_", "unbound", "process_"].iter().any(|start| name.starts_with(start))
}

/// The contents of a buffer whose entries steer the kernel.
pub fn table(name: &str) -> Option<Vec<u8>> {
    match name {
        "xtrans" => Some(XTRANS.concat()),
        "allhex" => Some(green_neighbours()),
        "ips" => Some(vng_program().into_iter().flat_map(i32::to_le_bytes).collect()),
        // Where each photosite's program starts.
        "code" => Some(vec![0; 16 * 16 * 4]),
        _ => None,
    }
}

/// For each photosite of a 3 × 3 tile, eight steps to a green one. Kernels that work in place
/// write only the others, so they do not race.
fn green_neighbours() -> Vec<u8> {
    let tile = || (0..3).flat_map(|y| (0..3).map(move |x| (x, y)));
    let steps = |(x, y): (usize, usize)| {
        let greens =
            tile().filter(move |(dx, dy)| XTRANS[(y + dy + 2) % 3][(x + dx + 2) % 3] == GREEN);
        greens.cycle().take(8).flat_map(|(dx, dy)| [dx, dy].map(|step| (step as i8 - 1) as u8))
    };
    tile().flat_map(steps).collect()
}

/// The byte code of `vng_interpolate`: terms that add up eight gradients, then eight neighbours.
fn vng_program() -> Vec<i32> {
    const END_OF_TERM: i32 = -1;
    const END_OF_TERMS: i32 = i32::MAX;
    let around = [(-1, -1), (0, -1), (1, -1), (1, 0), (1, 1), (0, 1), (-1, 1), (-1, 0)];
    let pair = |low: i32, high: i32| high << 16 | low & 0xFFFF;
    let mut program = Vec::new();
    for (gradient, (x, y)) in (0..).zip(around) {
        let weight_and_colour = pair(1 + gradient % 2, gradient % 3);
        program.extend([pair(x, y), pair(-x, 2 * y), weight_and_colour]);
        program.extend((0..=gradient % 3).map(|next| (gradient + next) % 8));
        program.push(END_OF_TERM);
    }
    program.push(END_OF_TERMS);
    for (colour, (x, y)) in (0..3).cycle().zip(around) {
        program.extend([pair(x, y), pair(2 * x, 2 * y), colour]);
    }
    program
}
