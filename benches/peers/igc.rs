//! IGC, in this process, through `libocloc.so`.
#![expect(unsafe_code, reason = "ocloc has a C interface")]

use std::ffi::{OsString, c_char, c_int};
use std::ptr::{null, null_mut};

use libloading::{Library, Symbol};

use crate::outside::{Result, tools};

type Invoke = unsafe extern "C" fn(
    u32,
    *const *const c_char,
    u32,
    *const *const u8,
    *const u64,
    *const *const c_char,
    u32,
    *const *const u8,
    *const u64,
    *const *const c_char,
    *mut u32,
    *mut *mut *mut u8,
    *mut *mut u64,
    *mut *mut *mut c_char,
) -> c_int;
type Free = unsafe extern "C" fn(
    *mut u32,
    *mut *mut *mut u8,
    *mut *mut u64,
    *mut *mut *mut c_char,
) -> c_int;

pub struct Ocloc {
    library: Library,
    /// ocloc loads the compiler for each call. Holding it open keeps it warm.
    _compiler: Library,
}

impl Ocloc {
    pub fn load() -> Result<Self> {
        // SAFETY: these libraries' initialisers are meant to run in any process.
        unsafe {
            let compiler = Library::new("libigc.so.2").or_else(|_| Library::new("libigc.so.1"))?;
            Ok(Self { library: Library::new("libocloc.so")?, _compiler: compiler })
        }
    }

    pub fn compile(&self, spirv: &[u8]) -> Result {
        let file = c"in.spv";
        let args = [
            c"ocloc",
            c"-q",
            c"-file",
            file,
            c"-spirv_input",
            c"-device",
            c"acm-g10",
            c"--format",
            c"zebin",
        ];
        let args = args.map(|arg| arg.as_ptr());
        let (mut count, mut data, mut lengths, mut names) = (0, null_mut(), null_mut(), null_mut());
        // SAFETY: the signatures are those of `ocloc_api.h`, and each pointer outlives the call.
        let status = unsafe {
            let invoke: Symbol<Invoke> = self.library.get(b"oclocInvoke")?;
            let free: Symbol<Free> = self.library.get(b"oclocFreeOutput")?;
            let status = invoke(
                args.len() as u32,
                args.as_ptr(),
                1,
                &spirv.as_ptr(),
                &(spirv.len() as u64),
                &file.as_ptr(),
                0,
                null(),
                null(),
                null(),
                &mut count,
                &mut data,
                &mut lengths,
                &mut names,
            );
            free(&mut count, &mut data, &mut lengths, &mut names);
            status
        };
        if status == 0 { Ok(()) } else { Err(format!("ocloc returned {status}").into()) }
    }
}

/// The version in the file name of the compiler that this process has loaded.
pub fn loaded_version() -> Result<String> {
    let maps = std::fs::read_to_string("/proc/self/maps")?;
    let found = maps.lines().find_map(|line| line.split_once("/libigc.so."));
    Ok(format!("IGC {}", found.ok_or("IGC is not loaded")?.1))
}

/// The programs to run each IGC under: the installed one, and the one that a wrapper swaps in.
pub fn wrappers() -> Vec<OsString> {
    let mut all = vec![tools::NO_WRAPPER.into(), tools::wrapper("igc")];
    all.dedup();
    all
}
