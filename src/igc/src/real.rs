//! The real IGC.
#![expect(unsafe_code, reason = "it is loaded and called through C")]

use std::ffi::{CStr, CString, OsStr, c_void};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use crate::cif::{BUFFER_INTERFACE, Buffer, CREATE, Object};

type CreateMain = unsafe extern "C" fn() -> Option<Object>;

struct Igc {
    create_main: CreateMain,
    /// It is never released, so it can make buffers for any of a process's drivers.
    main: Object,
}

// SAFETY: IGC's main object has no state that making a buffer changes.
unsafe impl Send for Igc {}
// SAFETY: likewise.
unsafe impl Sync for Igc {}

static IGC: LazyLock<Result<Igc, String>> = LazyLock::new(|| {
    let path = std::env::var_os("GENLIFT_IGC").map_or_else(installed, |path| Ok(path.into()))?;
    let entry = symbol(&path, c"CIFCreateMain", libc::RTLD_DEEPBIND)?;
    if file_of(entry) == own_file() {
        return Err(format!("{} is genlift's library", path.display()));
    }
    // SAFETY: IGC's entry point has this type.
    let (create_main, main) = unsafe {
        let create_main = std::mem::transmute::<*const c_void, CreateMain>(entry);
        (create_main, create_main())
    };
    Ok(Igc { create_main, main: main.ok_or("it does not start")? })
});

pub fn create_main() -> Result<Option<Object>, &'static str> {
    // SAFETY: it takes nothing.
    IGC.as_ref().map(|igc| unsafe { (igc.create_main)() }).map_err(String::as_str)
}

pub fn create_buffer(bytes: &[u8]) -> Option<Buffer> {
    let main = IGC.as_ref().ok()?.main;
    // SAFETY: every object has this function.
    let buffer = Buffer(unsafe { CREATE.of(main.table())(main, BUFFER_INTERFACE, 1) }?);
    buffer.write(bytes).then_some(buffer)
}

/// This library hides IGC's from a search by name. So that is found beside IGC's assembler, which
/// comes in the same package and has the same version.
fn installed() -> Result<PathBuf, String> {
    let own = own_file().unwrap_or_default();
    let (name, version) =
        own.file_name().zip(own.extension()).ok_or("genlift's library has no name")?;
    let assembler = Path::new("libiga64.so.0").with_extension(version);
    let entry = symbol(&assembler, c"iga_version_string", 0)?;
    Ok(file_of(entry).unwrap_or_default().with_file_name(name))
}

fn symbol(library: &Path, name: &CStr, flags: i32) -> Result<*const c_void, String> {
    let path =
        CString::new(library.as_os_str().to_owned().into_vec()).map_err(|it| it.to_string())?;
    // SAFETY: these are C strings, and so is the message if there is one. The library stays loaded.
    unsafe {
        let handle = libc::dlopen(path.as_ptr(), libc::RTLD_LAZY | flags);
        let address = if handle.is_null() { handle } else { libc::dlsym(handle, name.as_ptr()) };
        if !address.is_null() {
            return Ok(address);
        }
        let message = libc::dlerror().as_ref().map(|text| CStr::from_ptr(text).to_string_lossy());
        Err(message.unwrap_or_default().into())
    }
}

/// By the name under which it was loaded.
fn own_file() -> Option<PathBuf> {
    file_of(own_file as *const c_void)
}

fn file_of(address: *const c_void) -> Option<PathBuf> {
    // SAFETY: zeros are a valid `Dl_info`, and after success it has the file's name.
    unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        let name =
            (libc::dladdr(address, &mut info) != 0).then(|| CStr::from_ptr(info.dli_fname))?;
        Some(OsStr::from_bytes(name.to_bytes()).into())
    }
}
