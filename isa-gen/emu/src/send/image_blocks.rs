//! Block messages on images: a rectangle of an image's bytes, with no conversion.

use super::Request;
use crate::error::Outcome;
use crate::group::Group;
use crate::memory::{Datum, STORED};
use crate::state::SurfaceId;
use crate::step::Access;
use crate::thread::Thread;
use crate::{Rule, Shape};

/// Edges are found in dwords, so only for texels of this size is the outside defined.
const EDGE_UNIT: i64 = 4;
const MAX_BLOCK_BYTES: u64 = 256;

impl Thread {
    pub(super) fn serve_image_block(
        &mut self,
        group: &mut Group,
        request: &Request,
        access: Access,
        binding: SurfaceId,
        registers: u8,
    ) -> Outcome {
        let refuse = |what: &str| Err(Rule::Message(format!("a block of an image {what}")).into());
        let is_flat = |shape| matches!(shape, Shape::D2 | Shape::D2Array);
        let Some(image) = group.texture(binding)?.filter(|it| is_flat(it.desc.shape)) else {
            return refuse("needs a 2D image");
        };
        let field = |at, size| request.defined(&self.registers, at, size, "a block's header");
        let (place, size) = if group.launch.target.facts().legacy_port { (0, 2) } else { (20, 1) };
        let [left, top] = [field(place, 4)?, field(place + 4, 4)?].map(|it| i64::from(it as i32));
        let (width, height) =
            (field(place + 8, size)? + 1, field(place + 8 + u16::from(size), size)? + 1);
        let pitch = width.next_power_of_two().max(4);
        let writes = matches!(access, Access::Store);
        if pitch > 64
            || pitch * height > MAX_BLOCK_BYTES
            || (pitch * height).div_ceil(request.register_bytes.into()) != registers.into()
        {
            return refuse(&format!("of {width} by {height} bytes is not {registers} registers"));
        }
        if writes && (left % EDGE_UNIT != 0 || width as i64 % EDGE_UNIT != 0) {
            return refuse("is written in whole dwords");
        }
        let texel = image.desc.format.texel_bytes() as i64;
        if texel > EDGE_UNIT {
            return refuse("needs texels of at most 4 bytes");
        }
        let [columns, rows, _] = image.desc.size.map(i64::from);
        let checks_values = group.options.check_stored_values;
        request.spoil(&mut self.registers);
        for (down, across) in (0..height).flat_map(|down| (0..width).map(move |it| (down, it))) {
            let (x, y, at) =
                (left + across as i64, top + down as i64, (down * pitch + across) as u16);
            let column = x.div_euclid(texel).clamp(0, columns - 1);
            let start = image.locate([column as i32, y.clamp(0, rows - 1) as i32, 0], 0);
            let byte = start.unwrap_or(0) + x.rem_euclid(texel) as u64;
            let is_in_row = column == x.div_euclid(texel);
            if !writes && (is_in_row || texel == EDGE_UNIT) {
                request.respond(
                    &mut self.registers,
                    at,
                    1,
                    Datum::defined(image.read_bits(byte, 1)),
                );
            } else if writes && is_in_row && (0..rows).contains(&y) {
                let sent = request.read(&self.registers, request.register_bytes + at, 1);
                if sent.undefined != 0 && checks_values {
                    return Err(Rule::Undefined(STORED).into());
                }
                image.write_bits(byte, 1, sent.bits);
            }
        }
        if writes && !self.written_images.contains(&image.view.address) {
            self.written_images.push(image.view.address);
        }
        Ok(image.check()?)
    }
}
