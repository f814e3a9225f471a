//! Samples of the test texture, far enough from the edges of texels and levels to have one answer.

use super::Generator;
use cranelift_codegen::ir::types::{F32, I32};
use cranelift_codegen::ir::{InstBuilder, Value};
use genlift_dialect::{Intrinsic, ParamIndex, Sample, SampleKind, Sampler, Texture};
use genlift_filetests::{TEXTURE_LAYERS, TEXTURE_LEVELS, TEXTURE_SIZE};

pub(super) const IMAGE: ParamIndex = ParamIndex(10);
pub(super) const SAMPLER: ParamIndex = ParamIndex(11);

impl Generator<'_> {
    /// An integer below a power of two. It is often a constant 0, which messages leave out.
    fn index_below(&mut self, count: u32) -> Value {
        if self.one_in(3) {
            return self.with_bits(I32, 0);
        }
        let any = self.expression(I32);
        self.b.ins().band_imm_u(any, i64::from(count) - 1)
    }

    /// `(integer + shift) * scale`
    fn as_float(&mut self, integer: Value, shift: f32, scale: f32) -> Value {
        let [shift, scale] = [shift, scale].map(|number| self.b.ins().f32const(number));
        let float = self.b.ins().fcvt_from_sint(F32, integer);
        let shifted = self.b.ins().fadd(float, shift);
        self.b.ins().fmul(shifted, scale)
    }

    pub(super) fn sample(&mut self) {
        use SampleKind::*;
        let kind = self.pick(&[Lod, Fetch, Gradient, ClampedGradient]);
        let [x, y, layer, level, least] =
            [TEXTURE_SIZE, TEXTURE_SIZE, TEXTURE_LAYERS, TEXTURE_LEVELS, TEXTURE_LEVELS]
                .map(|count| self.index_below(count));
        let texel = 1.0 / TEXTURE_SIZE as f32;
        let mut args = vec![x, y, layer, level];
        if kind != Fetch {
            args = vec![
                self.as_float(x, 0.5, texel),
                self.as_float(y, 0.5, texel),
                self.as_float(layer, 0.0, 1.0),
            ];
        }
        if kind == Lod {
            args.push(self.as_float(level, 0.0, 1.0));
        } else if kind != Fetch {
            let one = self.with_bits(I32, 1);
            let texels = self.b.ins().ishl(one, level);
            let mut gradients = [self.b.ins().f32const(0.0); 4];
            gradients[self.below(4) as usize] = self.as_float(texels, 0.0, texel);
            args.extend(gradients);
            args.extend((kind == ClampedGradient).then(|| self.as_float(least, 0.0, 1.0)));
        }
        let mut texture = Texture::new(IMAGE, (kind != Fetch).then_some(Sampler::Param(SAMPLER)));
        if self.one_in(3) {
            texture.offsets = [self.pick(&[-2, 0, 1]), self.pick(&[-1, 3]), 0];
        }
        for channel in
            self.call(Intrinsic::Sample(Sample::new(kind, false, texture)), &args, &[F32; 4])
        {
            if self.one_in(2) {
                self.keep(channel);
            }
        }
    }
}
