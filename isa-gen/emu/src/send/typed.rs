//! Typed loads, stores and atomics on images.

use super::Request;
use super::space::Space;
use crate::error::Outcome;
use crate::group::Group;
use crate::image::View;
use crate::lanes::lanes;
use crate::memory::{Datum, STORED};
use crate::state::SurfaceId;
use crate::step::Access;
use crate::thread::Thread;
use crate::{ChannelOrder, Rule};

impl Thread {
    #[expect(clippy::too_many_arguments, reason = "they are the fields of two kinds of message")]
    pub(super) fn serve_typed(
        &mut self,
        group: &mut Group,
        request: &Request,
        access: Access,
        binding: SurfaceId,
        channels: u8,
        header: u16,
        coordinates: u8,
    ) -> Outcome {
        let Some(image) = group.texture(binding)? else {
            request.clear(&mut self.registers);
            return Ok(());
        };
        let pitch = request.row_bytes();
        let (desc, data) = (image.desc, header + u16::from(coordinates) * pitch);
        let texel_bytes = desc.format.texel_bytes();
        if group.options.strict {
            self.check_typed(group, access, &image.view)?;
        }
        for lane in lanes(request.enabled) {
            let column = 4 * lane as u16;
            let mut position = [0; 4];
            for (index, value) in (0..coordinates.into()).zip(&mut position) {
                let datum = request.read(&self.registers, header + index * pitch + column, 4);
                if datum.undefined != 0 && (index < desc.shape.coordinates().into() || index == 3) {
                    return Err(Rule::Undefined("a coordinate").in_lane(lane));
                }
                *value = datum.bits as i32;
            }
            let [u, v, r, level] = position;
            let address = image.locate([u, v, r], level);
            let sent = |index: u16| request.read(&self.registers, data + index * pitch + column, 4);
            let mut response = [Datum::default(); 4];
            match (access, address) {
                (Access::Load, _) => {
                    let texel = address.map_or([0; 4], |address| image.read(address));
                    response = texel.map(|bits| Datum::defined(bits.into()));
                }
                (_, None) => {}
                (Access::Store, Some(address)) => {
                    let mut texel = [0; 4];
                    for (index, channel) in (0..).zip(lanes(channels.into())) {
                        let is_stored = desc.format.stores(channel as usize);
                        if sent(index).undefined != 0
                            && is_stored
                            && group.options.check_stored_values
                        {
                            return Err(Rule::Undefined(STORED).in_lane(lane));
                        }
                        texel[channel as usize] = sent(index).bits as u32;
                    }
                    image.write(address, texel, channels);
                }
                (Access::Atomic(op), Some(address)) => {
                    if texel_bytes != 4 || desc.format.stores(1) {
                        return Err(Rule::Message(
                            "an image atomic needs one 32-bit channel".into(),
                        )
                        .into());
                    }
                    let (place, operands) = ((Space::Virtual, address), [0, 1].map(sent));
                    response[0] = self
                        .atomic(group, op, place, 4, operands)
                        .map_err(|rule| rule.in_lane(lane))?;
                }
            }
            for (index, channel) in (0..).zip(lanes(channels.into())) {
                request.respond(
                    &mut self.registers,
                    index * pitch + column,
                    4,
                    response[channel as usize],
                );
            }
        }
        Ok(image.check()?)
    }

    fn check_typed(&mut self, group: &Group, access: Access, image: &View) -> Result<(), Rule> {
        let is_bgra = matches!(image.desc.format.order, ChannelOrder::Bgra | ChannelOrder::Sbgra);
        match access {
            Access::Load if is_bgra && !group.launch.target.facts().reads_every_format => {
                return Err(Rule::Message("this target has no typed read of BGRA".into()));
            }
            Access::Load => {}
            _ if self.written_images.contains(&image.address) => {}
            _ => self.written_images.push(image.address),
        }
        Ok(())
    }
}
