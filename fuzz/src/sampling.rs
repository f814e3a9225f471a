//! Random WGSL that samples textures within divergent control flow, against the host's own lookups.
//!
//! Each texel is a whole number that tells its place, and no lookup blends, so results are exact.

use std::fmt::Write;

use arbitrary::Unstructured;
use genlift::{Compiler, Module, Options, Target};
use genlift_emu::{
    AddressMode, Arg, ChannelOrder, ChannelType, Compare, Device, FilterMode, Format, Grid,
    ImageDesc, Sampler, Shape,
};
use genlift_zebin::Zebin;

use crate::{Failure, Verdict};

/// More than one thread, with the last partly filled.
const WORK_ITEMS: u32 = 20;
const SIDE: u32 = 8;
const LEVELS: u32 = 4;
const LAYERS: u32 = 4;
/// More than a descriptor can name. Even ones repeat, and odd ones clamp.
const SAMPLERS: u32 = 20;
const RESULTS: u32 = 5;
const MAX_DEPTH: u32 = 3;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Texture {
    Flat,
    Layered,
    Solid,
    Depth,
}

impl Texture {
    const ALL: [Self; 4] = [Self::Flat, Self::Layered, Self::Solid, Self::Depth];

    fn wgsl_type(self) -> &'static str {
        ["2d<f32>", "2d_array<f32>", "3d<f32>", "depth_2d"][self as usize]
    }

    fn axes(self) -> usize {
        if self == Self::Solid { 3 } else { 2 }
    }

    fn texel(self, level: u32, [x, y, z]: [u32; 3]) -> [f32; 4] {
        let place = (((self as u32 * LEVELS + level) * SIDE + z) * SIDE + y) * SIDE + x;
        match self {
            Self::Depth => [(x + y) as f32 / 16.0; 4],
            _ => [0, 1, 2, 3].map(|channel| (4 * place + channel) as f32),
        }
    }

    fn upload(self, device: &mut Device) -> Result<Arg, Failure> {
        let (shape, depth, layers) = match self {
            Self::Layered => (Shape::D2Array, 1, LAYERS),
            Self::Solid => (Shape::D3, SIDE, 1),
            _ => (Shape::D2, 1, 1),
        };
        let (order, channels) =
            if self == Self::Depth { (ChannelOrder::R, 1) } else { (ChannelOrder::Rgba, 4) };
        let desc =
            ImageDesc::new(shape, Format { order, ty: ChannelType::Float32 }, [SIDE, SIDE, depth])
                .with_layers(layers)
                .with_levels(LEVELS);
        let texels = (0..LEVELS).flat_map(|level| {
            let [side, _, depth] = desc.level_size(level);
            let place = move |index| [index % side, index / side % side, index / side / side];
            (0..side * side * depth * layers)
                .flat_map(move |index| self.texel(level, place(index)).into_iter().take(channels))
        });
        let (image, bytes) =
            (device.create_image(desc)?, Vec::from_iter(texels.flat_map(f32::to_le_bytes)));
        device.bytes_mut(image.buffer())?.copy_from_slice(&bytes);
        Ok(Arg::Image(image))
    }
}

/// One work-item's variables. `every` starts the same in each.
struct Machine {
    own: u32,
    every: u32,
    results: [[f32; 4]; RESULTS as usize],
}

/// Source text, and its value on the host.
struct Piece<T> {
    text: String,
    run: Box<dyn Fn(&mut Machine) -> T>,
}

fn piece<T>(text: String, run: impl Fn(&mut Machine) -> T + 'static) -> Piece<T> {
    Piece { text, run: Box::new(run) }
}

fn vector<T>(ty: &str, parts: &[Piece<T>]) -> String {
    let texts: Vec<_> = parts.iter().map(|part| &*part.text).collect();
    format!("vec{}{ty}({})", parts.len(), texts.join(", "))
}

struct Generator<'a>(Unstructured<'a>);

impl Generator<'_> {
    /// 0 once the input has run out, which always picks the simplest form.
    fn below(&mut self, count: u32) -> u32 {
        self.0.int_in_range(0..=count - 1).unwrap_or(0)
    }

    /// A number below `count`: zero, constant, uniform or per-lane.
    fn number(&mut self, count: u32) -> Piece<u32> {
        let (shift, constant) = (self.below(12), self.below(count));
        match self.below(5) {
            0 => piece("0u".into(), |_| 0),
            1 => piece(format!("{constant}u"), move |_| constant),
            2 => piece(format!("((every >> {shift}u) % {count}u)"), move |m| {
                (m.every >> shift) % count
            }),
            _ => {
                piece(format!("((own >> {shift}u) % {count}u)"), move |m| (m.own >> shift) % count)
            }
        }
    }

    /// Zero, or a place from -0.5 to 1.5 that is on no edge or centre of a texel.
    fn coordinate(&mut self) -> Piece<f32> {
        if self.below(5) == 0 {
            return piece("0.0".into(), |_| 0.0);
        }
        let Piece { text, run } = self.number(2 * SIDE);
        piece(format!("(f32({text}) - 3.75) / {SIDE}"), move |m| {
            (run(m) as f32 - 3.75) / SIDE as f32
        })
    }

    fn lookup(&mut self) -> Piece<[f32; 4]> {
        let texture = Texture::ALL[self.below(4) as usize];
        let (level, layer) = (self.number(LEVELS), self.number(LAYERS));
        match self.below(5) {
            0 if texture != Texture::Depth => self.load(texture, level, layer),
            1 => piece(
                format!("vec4f(f32(textureDimensions({texture:?}, {}).y))", level.text),
                move |m| [(SIDE >> (level.run)(m)) as f32; 4],
            ),
            _ => self.sample(texture, level, layer),
        }
    }

    fn load(&mut self, texture: Texture, level: Piece<u32>, layer: Piece<u32>) -> Piece<[f32; 4]> {
        let place: Vec<_> = (0..texture.axes()).map(|_| self.number(SIDE)).collect();
        let layer = (texture == Texture::Layered).then_some(layer);
        let layer_text = layer.as_ref().map_or(String::new(), |layer| format!("{}, ", layer.text));
        let (place_text, level_text) = (vector("u", &place), &level.text);
        let text = format!(
            "textureLoad({texture:?}, {place_text} >> vec{}u({level_text}), {layer_text}{level_text})",
            place.len()
        );
        piece(text, move |m| {
            let (level, layer) = ((level.run)(m), layer.as_ref().map_or(0, |layer| (layer.run)(m)));
            texture.texel(
                level,
                [0, 1, 2].map(|axis| place.get(axis).map_or(layer, |at| (at.run)(m) >> level)),
            )
        })
    }

    fn sample(
        &mut self,
        texture: Texture,
        level: Piece<u32>,
        layer: Piece<u32>,
    ) -> Piece<[f32; 4]> {
        let axes = texture.axes();
        let place: Vec<_> = (0..axes).map(|_| self.coordinate()).collect();
        let has_offset = self.below(3) == 1;
        let offset = [(); 3].map(|()| if has_offset { self.below(16) as i32 - 8 } else { 0 });
        let layer = (texture == Texture::Layered).then_some(layer);
        // The one that compares comes after the others, and so repeats.
        let sampler = if texture == Texture::Depth { SAMPLERS } else { self.below(SAMPLERS) };
        let layer_text = layer.as_ref().map_or(String::new(), |layer| format!(", {}", layer.text));
        let head = format!("{texture:?}, sampler{sampler}, {}{layer_text}", vector("f", &place));
        let offsets: Vec<_> = offset[..axes].iter().map(i32::to_string).collect();
        let tail = if has_offset {
            format!(", vec{axes}i({})", offsets.join(", "))
        } else {
            String::new()
        };

        // The texel that lies `shift` texels from the coordinates.
        let texel = move |m: &mut Machine, level: u32, shift: [f32; 3]| {
            let (side, layer) =
                ((SIDE >> level) as i32, layer.as_ref().map_or(0, |layer| (layer.run)(m)));
            let index = |axis: usize| {
                let Some(at) = place.get(axis) else { return layer };
                let index = ((at.run)(m) * side as f32 + shift[axis]).floor() as i32 + offset[axis];
                (if sampler % 2 == 0 { index.rem_euclid(side) } else { index.clamp(0, side - 1) })
                    as u32
            };
            texture.texel(level, [0, 1, 2].map(index))
        };
        let Piece { text: level_text, run: level } = level;
        match self.below(3) {
            _ if texture == Texture::Depth => piece(
                format!("vec4f(textureSampleCompareLevel({head}, f32({level_text}) / 4{tail}))"),
                move |m| [f32::from((level(m) as f32 / 4.0) < texel(m, 0, [0.0; 3])[0]); 4],
            ),
            1 if axes == 2 => {
                let channel = self.below(4) as usize;
                let corners = [[-0.5, 0.5], [0.5, 0.5], [0.5, -0.5], [-0.5, -0.5]];
                piece(format!("textureGather({channel}, {head}{tail})"), move |m| {
                    corners.map(|[x, y]| texel(m, 0, [x, y, 0.0])[channel])
                })
            }
            form => {
                let mut slopes = vec!["0.0".to_owned(); 2 * axes];
                slopes[self.below(2 * axes as u32) as usize] =
                    format!("f32(1u << {level_text}) / {SIDE}");
                let [across, down] = [&slopes[..axes], &slopes[axes..]]
                    .map(|slope| format!("vec{axes}f({})", slope.join(", ")));
                let text = match form {
                    2 => format!("textureSampleGrad({head}, {across}, {down}{tail})"),
                    _ => format!("textureSampleLevel({head}, f32({level_text}){tail})"),
                };
                piece(text, move |m| {
                    let level = level(m);
                    texel(m, level, [0.0; 3])
                })
            }
        }
    }

    /// Adds one channel of a result to `own` or `every`. Channels that none picks are dead.
    fn mix(&mut self, result: usize) -> Piece<()> {
        let (channel, is_own) = (self.below(4) as usize, self.below(4) < 3);
        let name = if is_own { "own" } else { "every" };
        piece(format!("{name} = {name} * 33u + u32(result{result}[{channel}]);\n"), move |m| {
            let variable = if is_own { &mut m.own } else { &mut m.every };
            *variable = variable.wrapping_mul(33).wrapping_add(m.results[result][channel] as u32);
        })
    }

    fn statement(&mut self, depth: u32) -> Piece<()> {
        let result = self.below(RESULTS) as usize;
        match self.below(if depth < MAX_DEPTH { 8 } else { 6 }) {
            0..3 => self.mix(result),
            3..6 => {
                let Piece { text, run } = self.lookup();
                piece(format!("result{result} = {text};\n"), move |m| m.results[result] = run(m))
            }
            6 => {
                let (condition, [yes, no]) =
                    (self.number(2), [(); 2].map(|()| self.block(depth + 1, 4)));
                let text = format!(
                    "if {} == 1u {{\n{}}} else {{\n{}}}\n",
                    condition.text, yes.text, no.text
                );
                piece(
                    text,
                    move |m| if (condition.run)(m) == 1 { (yes.run)(m) } else { (no.run)(m) },
                )
            }
            _ => {
                let (count, body) = (self.number(3), self.block(depth + 1, 4));
                let text = format!(
                    "for (var left = {}; left > 0u; left--) {{\n{}}}\n",
                    count.text, body.text
                );
                piece(text, move |m| (0..(count.run)(m)).for_each(|_| (body.run)(m)))
            }
        }
    }

    fn block(&mut self, depth: u32, most: u32) -> Piece<()> {
        let mut statements: Vec<_> =
            (0..=self.below(most)).map(|_| self.statement(depth)).collect();
        if depth == 0 {
            statements.extend((0..RESULTS as usize).map(|result| self.mix(result)));
        }
        let text = statements.iter().map(|statement| &*statement.text).collect();
        piece(text, move |m| statements.iter().for_each(|statement| (statement.run)(m)))
    }
}

fn shader(body: &str) -> Result<String, Failure> {
    let mut text =
        String::from("@group(0) @binding(0) var<storage, read_write> out: array<u32>;\n");
    for (binding, texture) in (1..).zip(Texture::ALL) {
        writeln!(
            text,
            "@group(0) @binding({binding}) var {texture:?}: texture_{};",
            texture.wgsl_type()
        )?;
    }
    for sampler in 0..=SAMPLERS {
        let suffix = if sampler == SAMPLERS { "_comparison" } else { "" };
        writeln!(text, "@group(1) @binding({sampler}) var sampler{sampler}: sampler{suffix};")?;
    }
    writeln!(
        text,
        "@compute @workgroup_size({WORK_ITEMS})\nfn main(@builtin(local_invocation_index) id: u32) {{"
    )?;
    // These keep the resources that no lookup uses among the parameters.
    Texture::ALL.iter().try_for_each(|texture| write!(text, "_ = {texture:?}; "))?;
    (0..=SAMPLERS).try_for_each(|sampler| write!(text, "_ = sampler{sampler}; "))?;
    (0..RESULTS).try_for_each(|result| write!(text, "var result{result}: vec4f; "))?;
    write!(
        text,
        "\nvar own = out[id]; var every = out[{WORK_ITEMS}];\n{body}out[id] = own ^ every;\n}}\n"
    )?;
    Ok(text)
}

fn emulate(zebin: &[u8], start: &[u32], fused_eus: bool) -> Result<Vec<u32>, Failure> {
    let mut device = Device::new(
        genlift_emu::Options::new().strict(true).check_stored_values(true).fused_eus(fused_eus),
    );
    let program = device.load(&Zebin::parse(zebin)?)?;
    let out = device.upload(&Vec::from_iter(start.iter().flat_map(|dword| dword.to_le_bytes())))?;
    let mut args = vec![Arg::Buffer(out)];
    for texture in Texture::ALL {
        args.push(texture.upload(&mut device)?);
    }
    args.extend((0..=SAMPLERS).map(|index| {
        let sampler = Sampler::new(
            FilterMode::Nearest,
            [AddressMode::Repeat, AddressMode::ClampEdge][index as usize % 2],
            true,
        );
        Arg::Sampler(if index == SAMPLERS { sampler.comparing(Compare::Less) } else { sampler })
    }));
    device.dispatch(&program, "main", Grid::new([WORK_ITEMS, 1, 1], [WORK_ITEMS, 1, 1]), &args)?;
    Ok(device
        .bytes(out)?
        .as_chunks()
        .0
        .iter()
        .map(|&dword| u32::from_le_bytes(dword))
        .take(WORK_ITEMS as usize)
        .collect())
}

/// Compiles one shader for each target and width, with all registers and with few.
pub fn check(input: &[u8]) -> Result<Verdict, Failure> {
    let body = Generator(Unstructured::new(input)).block(0, 24);
    let source = shader(&body.text)?;
    let start: Vec<u32> =
        (1..=WORK_ITEMS + 1).map(|id| id.wrapping_mul(0x9e37_79b9) >> 7).collect();
    let evaluate = |&own: &u32| {
        let mut machine =
            Machine { own, every: start[WORK_ITEMS as usize], results: Default::default() };
        (body.run)(&mut machine);
        machine.own ^ machine.every
    };
    let expected: Vec<u32> = start[..WORK_ITEMS as usize].iter().map(evaluate).collect();
    let run = || {
        let module = Module::from_wgsl(&source, "sampling.wgsl")?;
        for target in [Target::Dg2, Target::Tgl, Target::Bmg] {
            for (lanes, is_harsh) in [
                (2 * target.narrowest_simd(), input.len().is_multiple_of(2)),
                (target.narrowest_simd(), !input.len().is_multiple_of(2)),
            ] {
                let options = Options::new()
                    .target(target)
                    .verify(true)
                    .simd(lanes)
                    .register_limit(if is_harsh { 12 } else { u32::MAX });
                let found = emulate(&Compiler::new(options).compile(&module)?, &start, is_harsh)?;
                if found != expected {
                    return Err(
                        format!("{target}, SIMD{lanes}: got {found:?}, not {expected:?}").into()
                    );
                }
            }
        }
        Ok(Verdict::Passed)
    };
    run().map_err(|error: Failure| format!("{error}\n{source}").into())
}
