//! IGC, in this process, through `libocloc.so`.
#![expect(unsafe_code, reason = "ocloc has a C interface")]

use std::ffi::{OsStr, OsString, c_char, c_int};
use std::process::Command;
use std::ptr::{null, null_mut};

use libloading::{Library, Symbol};

use crate::outside::{Result, tools};

/// ocloc writes the answer to a file of this name.
const QUERY: &str = "OCL_DRIVER_VERSION";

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

/// Names the IGC that runs under `wrapper` by its driver's release, since it has no query of its own.
pub fn version(wrapper: &OsStr) -> Result<String> {
    let work = tempfile::tempdir()?;
    tools::run(Command::new(wrapper).args(["ocloc", "query", QUERY]).current_dir(&work))?;
    let version = std::fs::read_to_string(work.path().join(QUERY))?;
    Ok(format!("IGC {}", version.split('.').take(2).collect::<Vec<_>>().join(".")))
}

/// The programs to run each IGC under: the installed one, and the one that a wrapper swaps in.
pub fn wrappers() -> Vec<OsString> {
    let mut all = vec![tools::NO_WRAPPER.into(), tools::wrapper("igc")];
    all.dedup();
    all
}
