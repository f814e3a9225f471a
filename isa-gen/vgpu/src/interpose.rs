//! The functions of libc and libdrm that this library stands in front of.
//!
//! The variadic ones are defined with their last argument, which Linux passes in the same register.
#![expect(unsafe_code, reason = "C calls these")]

use std::ffi::{CStr, c_char, c_int, c_ulong, c_void};
use std::os::fd::IntoRawFd;
use std::ptr::null_mut;
use std::sync::OnceLock;

use crate::drm::Request;
use crate::floats::with_default_modes;
use crate::model::VENDOR_ID;
use crate::node::Node;
use crate::user::{Errno, Pointer};

const NODE: &CStr = c"/dev/dri/renderD128";
/// The real GPUs here are hidden, since a driver would prefer them.
const NODES: &[u8] = b"/dev/dri/";
const RENDER_NODE: usize = 2;

fn fail(errno: Errno) -> c_int {
    // SAFETY: this is the thread's own `errno`.
    unsafe { *libc::__errno_location() = errno.0 };
    -1
}

unsafe fn is_among_nodes(path: *const c_char) -> bool {
    // SAFETY: the caller passes a C string or null.
    !path.is_null() && unsafe { CStr::from_ptr(path) }.to_bytes().starts_with(NODES)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn open(path: *const c_char, flags: c_int, mode: libc::mode_t) -> c_int {
    // SAFETY: the caller passes a C string or null.
    unsafe {
        if !is_among_nodes(path) {
            // An allocator may open files as it starts, so this must not allocate, as `dlsym` does.
            return libc::syscall(libc::SYS_openat, libc::AT_FDCWD, path, flags, mode) as c_int;
        } else if CStr::from_ptr(path) != NODE {
            return fail(Errno::NOT_FOUND);
        }
    }
    Node::get().and_then(Node::open).map_or_else(fail, IntoRawFd::into_raw_fd)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn open64(path: *const c_char, flags: c_int, mode: libc::mode_t) -> c_int {
    // SAFETY: as for `open`.
    unsafe { open(path, flags, mode) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __open_2(path: *const c_char, flags: c_int) -> c_int {
    // SAFETY: as for `open`.
    unsafe { open(path, flags, 0) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __open64_2(path: *const c_char, flags: c_int) -> c_int {
    // SAFETY: as for `open`.
    unsafe { open(path, flags, 0) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn opendir(path: *const c_char) -> *mut libc::DIR {
    type Opendir = Option<unsafe extern "C" fn(*const c_char) -> *mut libc::DIR>;
    // SAFETY: the caller passes a C string, and libc's function has this type.
    unsafe {
        let next = libc::dlsym(libc::RTLD_NEXT, c"opendir".as_ptr());
        match std::mem::transmute::<*mut c_void, Opendir>(next) {
            Some(next) if !is_among_nodes(path) => next(path),
            _ => {
                fail(Errno::NOT_FOUND);
                null_mut()
            }
        }
    }
}

fn node_of(descriptor: c_int) -> Option<&'static Node> {
    // SAFETY: zeros are a valid `stat`, for the call to fill in.
    let (status, file) = unsafe {
        let mut file: libc::stat = std::mem::zeroed();
        (libc::fstat(descriptor, &mut file), file)
    };
    Node::known_as((file.st_dev, file.st_ino)).filter(|_| status == 0)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ioctl(descriptor: c_int, request: c_ulong, argument: *mut c_void) -> c_int {
    match Request::of_drm(request as u32).and_then(|it| Some((it, node_of(descriptor)?))) {
        Some((request, node)) => with_default_modes(|| node.ioctl(request, Pointer::new(argument)))
            .map_or_else(fail, |()| 0),
        // SAFETY: it is the caller's own request.
        None => unsafe { libc::syscall(libc::SYS_ioctl, descriptor, request, argument) as c_int },
    }
}

/// libdrm's `drmDevice`, for a device on PCI. Mesa finds GPUs by these.
#[repr(C)]
struct Device {
    nodes: &'static [&'static u8; 3],
    available_nodes: c_int,
    bus_type: c_int,
    bus: &'static Bus,
    ids: &'static Ids,
}

#[repr(C)]
struct Bus {
    domain: u16,
    bus: u8,
    device: u8,
    function: u8,
}

#[repr(C)]
struct Ids {
    vendor: u16,
    device: u16,
    subsystem: [u16; 2],
    revision: u8,
}

fn device() -> Option<&'static Device> {
    static PATHS: [&u8; 3] = [&NODE.to_bytes_with_nul()[0]; 3];
    static IDS: OnceLock<Ids> = OnceLock::new();
    static DEVICE: OnceLock<Device> = OnceLock::new();
    let model = Node::get().ok()?.model;
    let (device, revision) = (model.device_id, model.revision);
    Some(DEVICE.get_or_init(|| Device {
        nodes: &PATHS,
        available_nodes: 1 << RENDER_NODE,
        bus_type: 0,
        bus: &Bus { domain: 0, bus: 0, device: 2, function: 0 },
        ids: IDS.get_or_init(|| Ids { vendor: VENDOR_ID, device, subsystem: [0; 2], revision }),
    }))
}

type Slot<'a> = Option<&'a mut std::mem::MaybeUninit<&'static Device>>;

#[unsafe(export_name = "drmGetDevices2")]
extern "C" fn get_devices(_flags: u32, first: Slot<'_>, room: c_int) -> c_int {
    let Some(device) = device() else { return 0 };
    if let Some(first) = first.filter(|_| room > 0) {
        first.write(device);
    }
    1
}

#[unsafe(export_name = "drmGetDevice2")]
extern "C" fn get_device(descriptor: c_int, _flags: u32, slot: Slot<'_>) -> c_int {
    let found = node_of(descriptor).and(device()).zip(slot);
    found.map_or(-libc::ENODEV, |(device, slot)| {
        slot.write(device);
        0
    })
}

#[unsafe(export_name = "drmFreeDevice")]
extern "C" fn free_device(_device: *mut c_void) {}

#[unsafe(export_name = "drmFreeDevices")]
extern "C" fn free_devices(_devices: *mut c_void, _count: c_int) {}
