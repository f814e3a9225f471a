//! Uniform buffers whose memory may also be bound to a buffer that is written.

use crate::Error;
use crate::editor::{Build, rewrite};
use genlift_dialect::{Kernel, ParamKind, Space};

/// Every stage takes uniform space for constant, so the accesses leave it.
pub(crate) fn let_uniforms_change(kernel: &mut Kernel) -> Result<(), Error> {
    let interface = &mut kernel.interface;
    rewrite(&mut kernel.body, |e, inst| {
        let Some(call) = e.intrinsic(inst) else { return Ok::<_, Error>(None) };
        Ok(match call.space() {
            Some(space @ Space::Uniform(binding)) if interface.is_bounded(space) => Some(e.call(
                call.with_space(Space::Storage(binding)),
                &e.args(inst),
                &e.result_types(inst),
            )),
            _ => None,
        })
    })?;
    for param in &mut interface.params {
        if let ParamKind::Uniform(mut resource) = param.kind {
            resource.read_only = true;
            param.kind = ParamKind::Storage(resource);
        }
    }
    Ok(())
}
