//! The result of a translation, as the driver reads it.
#![expect(unsafe_code, reason = "C++ calls these")]

use std::ptr::NonNull;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};

use crate::cif::{Buffer, Object, RELEASE, Slot, slot};
use crate::job::Code;
use crate::real;

/// The one version of the interface that there is.
pub const VERSION: u64 = 1;
pub const SUCCEEDED: Slot<unsafe extern "C" fn(Object) -> bool> = slot(11);
pub const BINARY: Slot<unsafe extern "C" fn(Object, u64) -> Option<Buffer>> = slot(15);

#[repr(C)]
struct Output {
    table: &'static Table,
    references: AtomicU32,
    succeeded: bool,
    log: Buffer,
    binary: Buffer,
    debug_data: Buffer,
}

/// The functions ignore the arguments that they do not declare.
#[repr(C)]
struct Table {
    release: unsafe extern "C" fn(NonNull<Output>),
    retain: extern "C" fn(&Output),
    references: extern "C" fn(&Output) -> u32,
    versions: [extern "C" fn() -> u64; 2],
    /// It has no other interfaces, and only `release` destroys it.
    unused: [extern "C" fn() -> u64; 6],
    succeeded: extern "C" fn(&Output) -> bool,
    has_warnings: extern "C" fn() -> u64,
    code: extern "C" fn() -> u64,
    buffers: [extern "C" fn(&Output) -> Buffer; 3],
}

static TABLE: Table = Table {
    release,
    retain,
    references,
    versions: [constant::<VERSION>; 2],
    unused: [constant::<0>; 6],
    succeeded,
    has_warnings: constant::<0>,
    code: constant::<{ Code::BINARY.0 }>,
    buffers: [log, binary, debug_data],
};

/// A binary with an empty log, since pyopencl warns of any text there, or a failure with its message.
pub fn new(outcome: Result<&[u8], &str>) -> Option<Object> {
    let log =
        outcome.err().map_or(String::new(), |message| format!("error: genlift: {message}\n\0"));
    let output = Box::new(Output {
        table: &TABLE,
        references: 1.into(),
        succeeded: outcome.is_ok(),
        log: real::create_buffer(log.as_bytes())?,
        binary: real::create_buffer(outcome.unwrap_or_default())?,
        debug_data: real::create_buffer(&[])?,
    });
    Some(Object(NonNull::from(Box::leak(output)).cast()))
}

unsafe extern "C" fn release(output: NonNull<Output>) {
    // SAFETY: `new` made the box, and this was the last reference to it and its buffers.
    unsafe {
        if output.as_ref().references.fetch_sub(1, AcqRel) == 1 {
            let output = Box::from_raw(output.as_ptr());
            for Buffer(buffer) in [output.log, output.binary, output.debug_data] {
                RELEASE.of(buffer.table())(buffer);
            }
        }
    }
}

extern "C" fn retain(output: &Output) {
    output.references.fetch_add(1, Relaxed);
}

extern "C" fn references(output: &Output) -> u32 {
    output.references.load(Relaxed)
}

extern "C" fn constant<const VALUE: u64>() -> u64 {
    VALUE
}

extern "C" fn succeeded(output: &Output) -> bool {
    output.succeeded
}

extern "C" fn log(output: &Output) -> Buffer {
    output.log
}

extern "C" fn binary(output: &Output) -> Buffer {
    output.binary
}

extern "C" fn debug_data(output: &Output) -> Buffer {
    output.debug_data
}
