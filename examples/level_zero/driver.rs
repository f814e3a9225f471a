//! As much of Level Zero as it takes to launch a kernel from a zebin. What it makes lives as long
//! as the process.

use std::ffi::{CString, c_char, c_void};
use std::ptr::{null, null_mut};

use libloading::Library;

pub type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;
pub type Handle = *mut c_void;

const INIT_GPU_ONLY: u32 = 1;
const CONTEXT_DESC: u32 = 0xd;
const COMMAND_QUEUE_DESC: u32 = 0xe;
const HOST_MEM_ALLOC_DESC: u32 = 0x16;
const MODULE_DESC: u32 = 0x1b;
const KERNEL_DESC: u32 = 0x1d;
const MODULE_FORMAT_NATIVE: u32 = 1;
const QUEUE_MODE_SYNCHRONOUS: u32 = 1;

/// Every description starts with its type and a pointer to extensions.
#[repr(C)]
pub struct Desc<T>(u32, *const c_void, T);

pub fn desc<T>(ty: u32, fields: T) -> Desc<T> {
    Desc(ty, null(), fields)
}

#[repr(C)]
struct ModuleFields {
    format: u32,
    size: usize,
    bytes: *const u8,
    build_flags: *const c_char,
    constants: *const c_void,
}

#[repr(C)]
struct KernelFields {
    flags: u32,
    name: *const c_char,
}

/// Calls a function of the library, whose parameters have the types of the arguments.
macro_rules! call {
    (@infer $arg:expr) => { _ };
    ($library:expr, $name:ident($($arg:expr),*)) => {{
        let name = stringify!($name);
        let function = $library
            .get::<unsafe extern "C" fn($(call!(@infer $arg)),*) -> u32>(name.as_bytes())?;
        match function($($arg),*) {
            0 => {}
            code => return Err(format!("{name} failed with {code:#x}").into()),
        }
    }};
}
#[allow(unused_imports, reason = "genlift's tests make further calls")]
pub(crate) use call;

pub struct Gpu {
    pub library: Library,
    pub device: Handle,
    pub context: Handle,
    commands: Handle,
}

// SAFETY, for every call: the arguments have the types that `ze_api.h` declares, and what they
// point to outlives the call.
impl Gpu {
    /// The first device of the first driver.
    pub fn open() -> Result<Self> {
        let [mut driver, mut device, mut context, mut commands]: [Handle; 4] = [null_mut(); 4];
        unsafe {
            let library = Library::new("libze_loader.so.1")?;
            call!(library, zeInit(INIT_GPU_ONLY));
            call!(library, zeDriverGet(&mut 1u32, &raw mut driver));
            call!(library, zeDeviceGet(driver, &mut 1u32, &raw mut device));
            call!(library, zeContextCreate(driver, &desc(CONTEXT_DESC, 0u32), &raw mut context));
            let queue = desc(COMMAND_QUEUE_DESC, [0, 0, 0, QUEUE_MODE_SYNCHRONOUS, 0]);
            call!(
                library,
                zeCommandListCreateImmediate(context, device, &queue, &raw mut commands)
            );
            Ok(Self { library, device, context, commands })
        }
    }

    pub fn module(&self, zebin: &[u8]) -> Result<Handle> {
        let mut module = null_mut::<c_void>();
        let fields = ModuleFields {
            format: MODULE_FORMAT_NATIVE,
            size: zebin.len(),
            bytes: zebin.as_ptr(),
            build_flags: null(),
            constants: null(),
        };
        let (Self { library, device, context, .. }, no_log) = (self, null_mut::<Handle>());
        let module_desc = desc(MODULE_DESC, fields);
        unsafe {
            call!(
                library,
                zeModuleCreate(*context, *device, &module_desc, &raw mut module, no_log)
            );
        }
        Ok(module)
    }

    pub fn kernel(&self, zebin: &[u8], name: &str) -> Result<Handle> {
        let (module, name, mut kernel) =
            (self.module(zebin)?, CString::new(name)?, null_mut::<c_void>());
        let kernel_desc = desc(KERNEL_DESC, KernelFields { flags: 0, name: name.as_ptr() });
        unsafe { call!(self.library, zeKernelCreate(module, &kernel_desc, &raw mut kernel)) };
        Ok(kernel)
    }

    /// A copy of `elements` that both the host and the GPU reach.
    pub fn share<T: Copy>(&self, elements: &[T]) -> Result<*mut T> {
        let (flags, mut memory) = (desc(HOST_MEM_ALLOC_DESC, 0u32), null_mut::<T>());
        let (size, alignment) = (size_of_val(elements), align_of::<T>());
        unsafe {
            call!(
                self.library,
                zeMemAllocHost(self.context, &flags, size, alignment, &raw mut memory)
            );
            memory.copy_from(elements.as_ptr(), elements.len());
        }
        Ok(memory)
    }

    /// A buffer's argument is its address.
    pub fn set_arg<T: ?Sized>(&self, kernel: Handle, index: u32, value: &T) -> Result {
        let (size, value) = (size_of_val(value), std::ptr::from_ref(value).cast::<c_void>());
        unsafe { call!(self.library, zeKernelSetArgumentValue(kernel, index, size, value)) };
        Ok(())
    }

    /// Returns when the kernel has finished.
    pub fn launch(&self, kernel: Handle, [x, y, z]: [u32; 3], groups: [u32; 3]) -> Result {
        let (library, none) = (&self.library, null_mut::<c_void>());
        unsafe {
            call!(library, zeKernelSetGroupSize(kernel, x, y, z));
            call!(
                library,
                zeCommandListAppendLaunchKernel(self.commands, kernel, &groups, none, 0u32, none)
            );
        }
        Ok(())
    }
}
