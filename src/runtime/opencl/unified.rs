//! Intel's unified memory, which is the only kind whose address on the GPU can be had.

use std::ffi::{CStr, c_void};
use std::mem::transmute;
use std::sync::{Arc, PoisonError, RwLock};

use opencl3::command_queue::CommandQueue;
use opencl3::error_codes::{CL_INVALID_PLATFORM, CL_SUCCESS, ClError};
use opencl3::types::{cl_context, cl_device_id, cl_mem_flags, cl_platform_id};

use super::Session;

const CL_MEM_FLAGS: u64 = 0x1101;

/// For a copy, or a kernel that follows addresses, the driver lists all the unified memory of the
/// process. It crashes if any of that is freed before it has sent the list.
static FREEING: RwLock<()> = RwLock::new(());

/// Runs `enqueue` and sends what it has enqueued. It must not wait for the GPU, or free a buffer.
pub(super) fn sending<T, E>(
    queue: &CommandQueue,
    enqueue: impl FnOnce() -> Result<T, E>,
) -> Result<T, E> {
    let _no_freeing = FREEING.read();
    let result = enqueue();
    // A failure shows in the wait that follows.
    let _ = queue.flush();
    result
}

type Allocate =
    unsafe extern "C" fn(cl_context, cl_device_id, *const u64, usize, u32, *mut i32) -> *mut c_void;
type Free = unsafe extern "C" fn(cl_context, *mut c_void) -> i32;

/// The loader exports no extension's functions.
pub(super) struct Functions {
    allocate: Allocate,
    free: Free,
}

impl Functions {
    pub fn find(platform: cl_platform_id) -> Result<Self, ClError> {
        let function = |name: &CStr| {
            let loader = cl3::load_library().as_ref().ok();
            let found = loader.and_then(|it| {
                it.clGetExtensionFunctionAddressForPlatform(platform, name.as_ptr())
            });
            found.filter(|it| !it.is_null()).ok_or(ClError(CL_INVALID_PLATFORM))
        };
        // SAFETY: these are their types in `cl_intel_unified_shared_memory`.
        unsafe {
            Ok(Self {
                allocate: transmute::<*mut c_void, Allocate>(function(c"clDeviceMemAllocINTEL")?),
                free: transmute::<*mut c_void, Free>(function(c"clMemBlockingFreeINTEL")?),
            })
        }
    }
}

/// Memory on the device. Dropping it waits for what the driver has listed it for.
pub(super) struct Unified {
    /// 0 if it is empty.
    pub address: usize,
    pub session: Arc<Session>,
}

impl Unified {
    pub fn new(session: &Arc<Session>, flags: cl_mem_flags, bytes: usize) -> Result<Self, ClError> {
        let (properties, mut status) = ([CL_MEM_FLAGS, flags, 0], CL_SUCCESS);
        let (context, device) = (session.context.get(), session.context.default_device());
        // SAFETY: the list ends with 0, and the device is the context's own.
        let allocate = || unsafe {
            (session.unified.allocate)(context, device, properties.as_ptr(), bytes, 0, &mut status)
        };
        let address = (bytes > 0).then(allocate).map_or(0, <*mut _>::expose_provenance);
        match status {
            CL_SUCCESS => Ok(Self { address, session: session.clone() }),
            _ => Err(ClError(status)),
        }
    }

    pub fn pointer(&self) -> *mut c_void {
        std::ptr::with_exposed_provenance_mut(self.address)
    }
}

impl Drop for Unified {
    fn drop(&mut self) {
        let _alone = FREEING.write().unwrap_or_else(PoisonError::into_inner);
        // SAFETY: the pointer is the driver's own, or null.
        unsafe { (self.session.unified.free)(self.session.context.get(), self.pointer()) };
    }
}
