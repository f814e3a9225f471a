//! Loads and stores of 64-bit values as twice as many 32-bit words.

use super::{Transfer, may_transfer};
use crate::Error;
use crate::editor::{Build, Values, rewrite};
use cranelift_codegen::ir::types::I32;
use genlift_dialect::{Body, MAX_COMPONENTS, Space};

/// The words are integers: a float pair could have its subnormals flushed.
pub(crate) fn split_wide_accesses(body: &mut Body) -> Result<(), Error> {
    if !may_transfer(body, |_, ty, _| ty.bits() == 64) {
        return Ok(());
    }
    rewrite(body, |e, inst| {
        let Some(transfer) = Transfer::decode(e, inst).filter(|it| it.ty.bits() == 64) else {
            return Ok(None);
        };
        let from_constant_buffer = matches!(transfer.access.space, Space::Uniform(_));
        let at_once = if from_constant_buffer { 1 } else { MAX_COMPONENTS };
        let stored: Values = transfer.stored.iter().flat_map(|&x| e.halves(e.as_int(x))).collect();
        let mut loaded = Values::new();
        let words = 2 * transfer.count;
        for first in (0..words).step_by(at_once) {
            let (offset, count) = (4 * first as u32, at_once.min(words - first));
            match stored.get(first..first + count) {
                Some(values) => transfer.store(e, offset, values),
                None => loaded.extend(transfer.load(e, offset, &[I32; MAX_COMPONENTS][..count])),
            }
        }
        let join = |pair: &[_]| e.bitcast(transfer.ty, e.concat(pair[0], pair[1]));
        Ok(Some(loaded.chunks_exact(2).map(join).collect()))
    })
}
