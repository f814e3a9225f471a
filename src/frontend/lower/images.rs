//! Sampling, reading, writing and querying images.

use cranelift_codegen::ir::condcodes::FloatCC;
use cranelift_codegen::ir::types::{F32, I8, I32};
use cranelift_codegen::ir::{Type, Value};
use genlift_dialect::build::Build;
use genlift_dialect::{
    Addressing, AtomicOp, Image, ImageAccess, ImageQuery, ImageShape, Input, Intrinsic,
    LiteralSampler, MathOp, ParamIndex, Sample, SampleKind, Sampler, TexelOp, Texture,
};
use spirv::{ImageOperands, Op};

use super::emit::{Emitter, Values};
use super::handles::{Choice, Handle};
use super::pointers::{Base, Pointer};
use super::values::Val;
use super::{Lowerer, Operation};
use crate::frontend::problem::{Problem, Result, fail, well_typed};
use crate::frontend::reader::{Id, split, take};

/// SPIR-V numbers these from 0, and OpenCL from here.
const CL_CHANNEL_ORDERS: u32 = 0x10B0;
const CL_CHANNEL_TYPES: u32 = 0x10D0;

/// The optional operands of an instruction on an image.
#[derive(Clone, Default)]
struct Options {
    level: Option<Value>,
    gradients: Values,
    offset: Values,
    /// Four pairs, one for each texel of a gather.
    gather_offsets: Values,
}

/// One sample, before an image and a sampler are picked.
#[derive(Clone)]
struct Request {
    kind: SampleKind,
    coordinates: Values,
    reference: Option<Value>,
    channel: u8,
    options: Options,
    channel_type: Type,
}

pub(super) fn is_image_operation(op: Op) -> bool {
    (Op::SampledImage as u32..=Op::ImageQuerySamples as u32).contains(&(op as u32))
        || op == Op::ImageTexelPointer
}

impl Lowerer<'_, '_> {
    pub(super) fn image_operation(&mut self, operation: Operation) -> Result<Val> {
        let ([image], args) = split(operation.args)?;
        if operation.op == Op::ImageTexelPointer {
            return self.texel_pointer(image, Operation { args, ..operation });
        }
        let (e, handle) = (self.e, self.handle(image)?);
        let values = match operation.op {
            Op::SampledImage => {
                let sampler = self.handle(take::<1>(args)?[0])?;
                return Ok(self.add_handle(Handle { image: handle.image, ..sampler }));
            }
            Op::Image => {
                return Ok(self.add_handle(Handle { image: handle.image, ..Handle::default() }));
            }
            Op::ImageQuerySize
            | Op::ImageQuerySizeLod
            | Op::ImageQueryLevels
            | Op::ImageQueryOrder
            | Op::ImageQueryFormat => {
                let level = args.first().map(|&level| self.scalar(level)).transpose()?;
                self.read_chosen(handle, |this, choice| {
                    this.query(operation.op, choice.image, level)
                })?
            }
            _ => self.read_image(handle, Operation { args, ..operation })?,
        };
        let (result, ty) = (self.ty(operation.ty), self.ty(operation.ty).element()?);
        well_typed(result.leaves as usize <= values.len())?;
        let fit = |&value: &Value| {
            if ty.is_float() { e.resize_float(ty, value) } else { e.resize(ty, value) }
        };
        Ok(self.add(&values[..result.leaves as usize].iter().map(fit).collect::<Values>()))
    }

    pub(super) fn image_of(&self, handle: Handle) -> Result<Image> {
        handle
            .image
            .and_then(|pick| self.interface.image(pick.first()))
            .ok_or_else(Problem::mistyped)
    }

    fn property(&mut self, image: ParamIndex, query: ImageQuery) -> Value {
        self.input(Input::Image(image, query), I32)
    }

    fn query(&mut self, op: Op, image: ParamIndex, level: Option<Value>) -> Result<Values> {
        let (e, shape) = (self.e, self.interface.image(image).ok_or_else(Problem::mistyped)?.shape);
        let one = |value| Ok(Values::from_slice(&[value]));
        match op {
            Op::ImageQueryLevels => one(e.umax(self.property(image, ImageQuery::Levels), e.i32(1))),
            Op::ImageQueryOrder => {
                one(e
                    .isub(self.property(image, ImageQuery::ChannelOrder), e.i32(CL_CHANNEL_ORDERS)))
            }
            Op::ImageQueryFormat => {
                one(e.isub(self.property(image, ImageQuery::ChannelType), e.i32(CL_CHANNEL_TYPES)))
            }
            _ => {
                let level = level
                    .filter(|&level| e.bits_of(level) != Some(0))
                    .map(|level| e.resize(I32, level));
                let mut size = Values::new();
                for &query in &ImageQuery::EXTENTS[..shape.dimensions()] {
                    let extent = self.property(image, query);
                    size.push(
                        level.map_or(extent, |level| e.umax(e.ushr(extent, level), e.i32(1))),
                    );
                }
                size.extend(shape.is_array().then(|| self.property(image, ImageQuery::Layers)));
                Ok(size)
            }
        }
    }

    fn options(&mut self, operands: &[u32]) -> Result<Options> {
        let mut options = Options::default();
        let Some((&mask, ids)) = operands.split_first() else { return Ok(options) };
        let (e, mut ids) = (self.e, ids.iter());
        for flag in ImageOperands::from_bits_retain(mask).iter() {
            let mut next = || self.operand(*ids.next().ok_or_else(Problem::mistyped)?);
            match flag {
                ImageOperands::LOD | ImageOperands::MIN_LOD => {
                    options.level = next()?.first().copied()
                }
                ImageOperands::GRAD => options.gradients = [next()?, next()?].concat().into(),
                ImageOperands::CONST_OFFSET | ImageOperands::OFFSET => {
                    options.offset = next()?.iter().map(|&by| e.resize_as(I32, by, true)).collect();
                }
                ImageOperands::CONST_OFFSETS => options.gather_offsets = next()?,
                // Typed accesses stay in order, and bypass the first-level cache.
                ImageOperands::MAKE_TEXEL_AVAILABLE | ImageOperands::MAKE_TEXEL_VISIBLE => {
                    drop(next()?)
                }
                ImageOperands::NON_PRIVATE_TEXEL
                | ImageOperands::VOLATILE_TEXEL
                | ImageOperands::SIGN_EXTEND
                | ImageOperands::ZERO_EXTEND
                | ImageOperands::NONTEMPORAL => {}
                _ => return Err(Problem::unsupported(format_args!("the image operand {flag:?}"))),
            }
        }
        Ok(options)
    }

    /// The `i32` coordinates of a texel, with its offset added.
    fn texel_position(
        &self,
        shape: ImageShape,
        coordinates: &[Value],
        offset: &[Value],
    ) -> Result<Values> {
        let coordinates =
            coordinates.get(..shape.texel_coordinates()).ok_or_else(Problem::mistyped)?;
        let e = self.e;
        let moved = coordinates.iter().enumerate().map(|(axis, &at)| {
            let at = e.resize_as(I32, at, true);
            offset.get(axis).map_or(at, |&by| e.iadd(at, by))
        });
        Ok(moved.collect())
    }

    /// The coordinates of a typed access, where a level is the fourth.
    fn typed_position(
        &self,
        shape: ImageShape,
        coordinates: &[Value],
        options: &Options,
    ) -> Result<Values> {
        let mut position = self.texel_position(shape, coordinates, &options.offset)?;
        if let Some(level) = options.level {
            position.resize(3, self.e.i32(0));
            position.push(self.e.resize(I32, level));
        }
        Ok(position)
    }

    fn read_image(&mut self, handle: Handle, operation: Operation) -> Result<Values> {
        use Op::*;
        let (e, image, op) = (self.e, self.image_of(handle)?, operation.op);
        let (compares, is_projective) = match op {
            ImageSampleExplicitLod | ImageFetch | ImageRead | ImageGather => (false, false),
            ImageSampleDrefExplicitLod | ImageDrefGather => (true, false),
            ImageSampleProjExplicitLod => (false, true),
            ImageSampleProjDrefExplicitLod => (true, true),
            _ => fail!(
                "the instruction is not supported: a compute kernel has no implicit derivatives or samples"
            ),
        };
        let ([coordinates], mut rest) = split(operation.args)?;
        let (mut coordinates, mut reference, mut channel) = (self.operand(coordinates)?, None, 0);
        if compares || op == ImageGather {
            let extra;
            ([extra], rest) = split(rest)?;
            match compares {
                true => reference = Some(e.resize_float(F32, self.scalar(extra)?)),
                false => channel = self.literal(extra)?.min(3) as u8,
            }
        }
        let options = self.options(rest)?;
        let channel_type = if self.ty(operation.ty).element()?.is_float() { F32 } else { I32 };
        if image.access != ImageAccess::Read {
            well_typed(op == ImageRead)?;
            let position = self.typed_position(image.shape, &coordinates, &options)?;
            let read = |image| {
                e.call(Intrinsic::Texel(TexelOp::Read, image), &position, &[channel_type; 4])
            };
            return self.read_chosen(handle, |_, choice| Ok(read(choice.image)));
        }
        if is_projective {
            let divisor = *coordinates.get(image.shape.axes()).ok_or_else(Problem::mistyped)?;
            let scale = e.math(MathOp::Rcp, &[e.resize_float(F32, divisor)]);
            coordinates
                .iter_mut()
                .chain(&mut reference)
                .for_each(|at| *at = e.fmul(e.resize_float(F32, *at), scale));
        }
        let kind = match op {
            ImageFetch | ImageRead => SampleKind::Fetch,
            ImageGather | ImageDrefGather => SampleKind::Gather,
            _ if options.gradients.is_empty() => SampleKind::Lod,
            _ if options.level.is_some() => SampleKind::ClampedGradient,
            _ => SampleKind::Gradient,
        };
        let request = Request { kind, coordinates, reference, channel, options, channel_type };
        self.read_chosen(handle, |this, choice| match &request.options.gather_offsets[..] {
            [] => this.sample(image.shape, choice, request.clone()),
            offsets => (offsets.chunks(2))
                .map(|offset| {
                    let options = Options { offset: offset.into(), ..Options::default() };
                    // The last of a gather's texels is the one at the offset itself.
                    Ok(this.sample(image.shape, choice, Request { options, ..request.clone() })?[3])
                })
                .collect(),
        })
    }

    fn sample(&mut self, shape: ImageShape, choice: &Choice, request: Request) -> Result<Values> {
        let Request { mut kind, mut coordinates, reference, channel, options, channel_type } =
            request;
        let e = self.e;
        well_typed(coordinates.len() >= shape.sample_coordinates())?;
        coordinates.truncate(shape.sample_coordinates());
        let is_integer = !e.ty(coordinates[0]).is_float();
        // OpenCL samples by integers. With nothing to filter or to clamp, that is a fetch.
        let plain =
            LiteralSampler { addressing: Addressing::None, linear: false, normalized: false };
        let is_plain =
            is_integer && !shape.is_array() && choice.sampler == Some(Sampler::Literal(plain));
        if kind == SampleKind::Fetch || is_plain {
            well_typed(!shape.is_cube())?;
            let mut args = self.texel_position(shape, &coordinates, &options.offset)?;
            args.push(
                options
                    .level
                    .filter(|_| !is_plain)
                    .map_or_else(|| e.i32(0), |level| e.resize(I32, level)),
            );
            let fetch = Sample::new(SampleKind::Fetch, false, Texture::new(choice.image, None));
            return Ok(e.call(Intrinsic::Sample(fetch), &args, &[channel_type; 4]));
        }

        let sampler = choice.sampler.ok_or_else(Problem::mistyped)?;
        let float = |value| {
            if e.ty(value).is_float() {
                e.resize_float(F32, value)
            } else {
                e.int_to_float(F32, value, true)
            }
        };
        let mut args: Values = coordinates.iter().copied().map(float).collect();
        if self.module.is_kernel && !is_integer {
            self.snap_to_border(sampler, &mut args[..shape.dimensions()]);
        }
        let mut texture = Texture::new(choice.image, Some(sampler));
        texture.channel = channel;
        let mut lane_offsets = Values::new();
        for (axis, &by) in options.offset.iter().enumerate().take(shape.dimensions()) {
            let fixed = e.bits_of(by).and_then(|bits| i8::try_from(bits as i32).ok());
            match fixed.filter(|by| Texture::OFFSETS.contains(by)) {
                Some(by) => texture.offsets[axis] = by,
                // A gather reads the first level, whose texels have a known size.
                None if kind == SampleKind::Gather => {
                    let extent = float(self.property(choice.image, ImageQuery::EXTENTS[axis]));
                    args[axis] = e.fma(float(by), e.math(MathOp::Rcp, &[extent]), args[axis]);
                }
                None if e.bits_of(by).is_none() && !options.gradients.is_empty() => {
                    kind = SampleKind::OffsetGradient;
                    let own = e.and(e.resize(I32, by), e.i32(0xF));
                    lane_offsets.push(e.imul(own, e.i32(1 << (4 * axis))));
                }
                None => {
                    return Err(Problem::unsupported(
                        "a sample's offset that is not a constant from -8 to 7",
                    ));
                }
            }
        }
        args.extend(reference);
        // OpenCL pads a gradient of three components to four.
        let (dx, dy) = options.gradients.split_at(options.gradients.len() / 2);
        args.extend(
            [dx, dy]
                .into_iter()
                .flat_map(|gradient| gradient.iter().take(shape.axes()))
                .copied()
                .map(float),
        );
        args.extend(options.level.filter(|_| kind != SampleKind::Gather).map(float));
        if let Some(packed) = lane_offsets.into_iter().reduce(|all, one| e.or(all, one)) {
            // The message has no room for constant offsets beside these.
            let fixed = (0..).zip(std::mem::take(&mut texture.offsets));
            let fixed = fixed.fold(0, |all, (axis, by)| all | (by as u32 & 0xF) << (4 * axis));
            args.extend(options.level.is_none().then(|| float(e.i32(0))));
            args.push(e.bitcast(F32, e.or(packed, e.i32(fixed as _))));
        }
        let sample = Sample::new(kind, reference.is_some(), texture);
        well_typed(sample.operands(shape, &args).is_some())?;
        let sampled = e.call(Intrinsic::Sample(sample), &args, &[channel_type; 4]);
        if !is_integer || channel_type != I32 {
            return Ok(sampled);
        }
        // Intel's compiler never has the sampler supply the border of an integer image.
        let has_border = self.has_border(sampler);
        let mut position = self.texel_position(shape, &coordinates, &[])?;
        if let Some(layer) = position.get_mut(shape.dimensions()) {
            let last = e.isub(self.property(choice.image, ImageQuery::Layers), e.i32(1));
            *layer = e.smin(e.smax(*layer, e.i32(0)), last);
        }
        position.push(e.i32(0));
        let fetch = Sample::new(SampleKind::Fetch, false, Texture::new(choice.image, None));
        let fetched = e.call(Intrinsic::Sample(fetch), &position, &[I32; 4]);
        Ok(fetched.iter().zip(sampled).map(|(&yes, no)| e.select(has_border, yes, no)).collect())
    }

    /// Whether a sampler takes the nearest texel, and has a border.
    fn has_border(&mut self, sampler: Sampler) -> Value {
        let e = self.e;
        let flag = match sampler {
            Sampler::Param(param) => self.property(param, ImageQuery::SnapsToBorder),
            Sampler::Literal(literal) => {
                e.i32((literal.addressing == Addressing::Border && !literal.linear).into())
            }
        };
        e.ne(flag, e.i32(0))
    }

    /// The hardware rounds a coordinate just below 0 into the image, where OpenCL wants the border.
    fn snap_to_border(&mut self, sampler: Sampler, position: &mut [Value]) {
        let e = self.e;
        let condition = match sampler {
            Sampler::Param(param) => {
                Some(e.ne(self.property(param, ImageQuery::SnapsToBorder), e.i32(0)))
            }
            Sampler::Literal(literal)
                if literal.addressing == Addressing::Border && !literal.linear =>
            {
                None
            }
            Sampler::Literal(_) => return,
        };
        for at in position {
            let is_outside = e.fcmp(FloatCC::LessThan, *at, e.float(*at, 0.0));
            let snaps = condition.map_or(is_outside, |condition| e.and(condition, is_outside));
            *at = e.select(snaps, e.float(*at, -1.0), *at);
        }
    }

    pub(super) fn write_image(&mut self, operands: &[u32]) -> Result<()> {
        let ([image, coordinates, texel], rest) = split(operands)?;
        let (e, handle) = (self.e, self.handle(image)?);
        let Image { shape, access, .. } = self.image_of(handle)?;
        let (coordinates, texel, options) =
            (self.operand(coordinates)?, self.operand(texel)?, self.options(rest)?);
        well_typed(access != ImageAccess::Read && (1..=4).contains(&texel.len()))?;
        let mut args = self.typed_position(shape, &coordinates, &options)?;
        let ty = if e.ty(texel[0]).is_float() { F32 } else { I32 };
        let widen = |&value: &Value| {
            if ty == F32 { e.resize_float(F32, value) } else { e.resize(I32, value) }
        };
        args.extend(
            texel.iter().map(widen).chain(std::iter::repeat_with(|| e.constant(ty, 0))).take(4),
        );
        self.candidates(handle)?.into_iter().try_for_each(|choice| {
            let write = || {
                e.call(Intrinsic::Texel(TexelOp::Write, choice.image), &args, &[]);
                Ok(())
            };
            choice.condition.map_or_else(write, |condition| e.when(condition, write))
        })
    }

    fn texel_pointer(&mut self, image: Id, operation: Operation) -> Result<Val> {
        let pointer = self.pointer(image)?;
        let handle = match pointer.base {
            Base::Descriptors { first, count } => self.descriptor(pointer, first, count)?,
            _ => self.variables.symbol_at(pointer).ok_or_else(Problem::mistyped)?,
        };
        let Val::Handle(handle) = handle else { return Err(Problem::mistyped()) };
        let (image, coordinates) = (
            self.image_of(self.handles[handle as usize])?,
            self.operand(take::<1>(operation.args)?[0])?,
        );
        well_typed(image.access != ImageAccess::Read)?;
        let position = self.texel_position(image.shape, &coordinates, &[])?;
        let base = Base::Texel {
            image: handle,
            first_leaf: self.leaves.len() as u32,
            count: position.len() as u8,
        };
        self.add(&position);
        Ok(self.add_pointer(Pointer::new(base, self.module.pointee(operation.ty)?, 4)))
    }

    /// An atomic through a pointer to a texel; `None` if the pointer is to memory.
    pub(super) fn update_texel(
        &mut self,
        op: AtomicOp,
        pointer: Pointer,
        operands: &[Value],
    ) -> Result<Option<Value>> {
        let Base::Texel { image, first_leaf, count } = pointer.base else { return Ok(None) };
        let (e, ty) = (self.e, self.e.ty(operands[0]));
        if ty.bits() != 32 {
            return Err(Problem::unsupported(format_args!("an atomic `{op}` of {ty} on an image")));
        }
        let position = &self.leaves[first_leaf as usize..][..count.into()];
        let operands: Values = operands.iter().map(|&operand| e.bitcast(I32, operand)).collect();
        let mut old = e.i32(0);
        for Choice { image, condition, .. } in self.candidates(self.handles[image as usize])? {
            let update = || e.texel_atomic(op, image, position, &operands);
            old = condition.map_or_else(update, |condition| e.when_else(condition, update, old))?;
        }
        Ok(Some(e.bitcast(ty, old)))
    }
}

impl Emitter<'_> {
    /// Images have no atomics on floats, so those compare and swap until they succeed.
    fn texel_atomic(
        &self,
        op: AtomicOp,
        image: ParamIndex,
        position: &[Value],
        operands: &[Value],
    ) -> Result<Value> {
        let send = |op, operands: &[Value]| {
            let args = [position, operands].concat();
            self.call_for(I32, Intrinsic::Texel(TexelOp::Atomic(op), image), &args)
        };
        if !op.is_float() {
            return Ok(send(op, operands));
        }
        let attempt = |state: &[Value]| {
            let [old, operand] = [state[1], operands[0]].map(|bits| self.bitcast(F32, bits));
            let new = match op {
                AtomicOp::FMin => self.math(MathOp::Min, &[old, operand]),
                AtomicOp::FMax => self.math(MathOp::Max, &[old, operand]),
                _ => self.fadd(old, operand),
            };
            let seen = send(AtomicOp::CompareExchange, &[state[1], self.bitcast(I32, new)]);
            Ok(Values::from_slice(&[self.ne(seen, state[1]), seen]))
        };
        Ok(self.repeat(&[self.constant(I8, 1), self.i32(0)], |state| state[0], attempt)?[1])
    }
}
