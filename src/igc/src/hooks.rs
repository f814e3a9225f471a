//! The entry point, and the functions of IGC's objects that are replaced.
//!
//! The driver gets IGC's own objects, each with a changed copy of its table of functions. So
//! whatever is not replaced here works as it always has.
#![expect(unsafe_code, reason = "C++ calls these, and they call C++")]

use std::ffi::c_void;
use std::ops::RangeInclusive;
use std::sync::{Mutex, PoisonError};
use std::time::Instant;

use crate::cif::{Buffer, CREATE, Create, Entry, Object, Slot, slot};
use crate::job::{Code, Job, Purpose};
use crate::report::{self, Policy, Verdict};
use crate::{archive, constants, output, real};

/// `IGC_OCL_DEVC`.
const DEVICE_INTERFACE: u64 = 0x0154_83DA_C4ED_88C8;
/// Those of compute-runtime 22.43 and 26.27.
const TRIED_DEVICES: RangeInclusive<u64> = 2..=3;
const TRIED_TRANSLATION: u64 = 3;
/// More than any of these interfaces has.
const SLOTS: usize = 32;

type In = Option<Buffer>;
type Out = Option<Object>;
type Pointer = *mut c_void;

const PLATFORM: Slot<unsafe extern "C" fn(Object, u64) -> Out> = slot(12);
const PRODUCT: Slot<unsafe extern "C" fn(Object) -> u64> = slot(11);
const CREATE_TRANSLATION: Slot<unsafe extern "C" fn(Object, u64, u64, u64) -> Out> = slot(15);
/// The version of the output, the input, both kinds of options, and options for tracing.
const TRANSLATE: Slot<unsafe extern "C" fn(Object, u64, In, In, In, Pointer, u32) -> Out> =
    slot(11);
/// Then what the profiler GTPin asks for.
const TRANSLATE_FOR_PROFILER: Slot<
    unsafe extern "C" fn(Object, u64, In, In, In, Pointer, u32, Pointer) -> Out,
> = slot(12);
/// With the ids and the values of constants after the input.
const TRANSLATE_SPECIALIZED: Slot<
    unsafe extern "C" fn(Object, u64, In, In, In, In, In, Pointer, u32, Pointer) -> Out,
> = slot(14);

#[repr(C)]
struct Hook {
    real: *const Entry,
    purpose: Purpose,
    /// C++ finds an object's start and its type before the table.
    type_information: [Entry; 2],
    table: [Entry; SLOTS],
}

// SAFETY: it is never changed, and points only to code and constants.
unsafe impl Sync for Hook {}

impl Hook {
    /// Objects of one class and purpose share a hook, which is never freed.
    ///
    /// # Safety
    /// `object` must be new, and each replacement must have the type of its slot.
    unsafe fn install(object: Object, purpose: Purpose, replacements: &[(usize, Entry)]) -> Object {
        static HOOKS: Mutex<Vec<&Hook>> = Mutex::new(Vec::new());
        let (real, mut hooks) =
            (object.table(), HOOKS.lock().unwrap_or_else(PoisonError::into_inner));
        let known = hooks.iter().copied().find(|it| (it.real, it.purpose) == (real, purpose));
        let hook = known.unwrap_or_else(|| {
            // SAFETY: the table is among IGC's constants, with others after it.
            let (type_information, mut table): (_, [Entry; SLOTS]) = unsafe {
                (real.sub(2).cast::<[Entry; 2]>().read(), real.cast::<[Entry; SLOTS]>().read())
            };
            replacements.iter().for_each(|&(index, function)| table[index] = function);
            hooks.push_mut(Box::leak(Box::new(Hook { real, purpose, type_information, table })))
        });
        // SAFETY: nothing else has the object yet.
        unsafe { object.0.write(std::ptr::from_ref(hook).byte_add(Self::TABLE).cast()) };
        object
    }

    const TABLE: usize = std::mem::offset_of!(Hook, table);

    /// # Safety
    /// One must have been installed.
    unsafe fn of(object: Object) -> &'static Self {
        // SAFETY: the table is part of it.
        unsafe { &*object.table().byte_sub(Self::TABLE).cast() }
    }
}

#[unsafe(export_name = "CIFCreateMain")]
extern "C" fn create_main() -> Out {
    let main = real::create_main().inspect_err(|why| {
        report::tell(format_args!("cannot load IGC, whose path GENLIFT_IGC can give: {why}"))
    });
    // SAFETY: it is new, and the function is a `Create`.
    Some(unsafe {
        Hook::install(main.ok()??, Purpose::default(), &[(CREATE.0, create as Create as Entry)])
    })
}

/// What the driver gets for an interface whose functions may differ from those that are known.
fn untried(object: Object, what: &str, version: u64) -> Out {
    let reason =
        format!("genlift has not been tried with version {version} of IGC's {what} interface");
    if Policy::get() == Policy::GenliftOnly {
        report::tell(format_args!("{reason}"));
        return None;
    }
    report::record(None, Instant::now(), Verdict::Igc(&reason));
    Some(object)
}

unsafe extern "C" fn create(main: Object, interface: u64, version: u64) -> Out {
    // SAFETY: the call is passed on as it came, and a device has that slot.
    unsafe {
        let object = CREATE.of(Hook::of(main).real)(main, interface, version)?;
        match interface {
            DEVICE_INTERFACE if TRIED_DEVICES.contains(&version) => {
                let replacement = (CREATE_TRANSLATION.0, create_translation as Entry);
                Some(Hook::install(object, Purpose::default(), &[replacement]))
            }
            DEVICE_INTERFACE => untried(object, "device", version),
            _ => Some(object),
        }
    }
}

unsafe extern "C" fn create_translation(device: Object, version: u64, from: u64, to: u64) -> Out {
    // SAFETY: the call is passed on as it came. The device lends its platform.
    unsafe {
        let real = Hook::of(device).real;
        let translation = CREATE_TRANSLATION.of(real)(device, version, from, to)?;
        if version != TRIED_TRANSLATION {
            return untried(translation, "translation", version);
        }
        let product = PLATFORM.of(real)(device, 1).map_or(0, |it| PRODUCT.of(it.table())(it));
        let replacements = [
            (TRANSLATE.0, translate as Entry),
            (TRANSLATE_FOR_PROFILER.0, translate_for_profiler as Entry),
            (TRANSLATE_SPECIALIZED.0, translate_specialized as Entry),
        ];
        let purpose = Purpose { product: product as u32, from: Code(from), to: Code(to) };
        Some(Hook::install(translation, purpose, &replacements))
    }
}

unsafe extern "C" fn translate(
    this: Object,
    version: u64,
    input: In,
    options: In,
    internal: In,
    tracing: Pointer,
    count: u32,
) -> Out {
    // SAFETY: the call is passed on as it came.
    unsafe {
        let hook = Hook::of(this);
        let igc =
            || TRANSLATE.of(hook.real)(this, version, input, options, internal, tracing, count);
        serve(hook.purpose, version, [input, None, None, options, internal], count > 0, igc)
    }
}

unsafe extern "C" fn translate_for_profiler(
    this: Object,
    version: u64,
    input: In,
    options: In,
    internal: In,
    tracing: Pointer,
    count: u32,
    profiler: Pointer,
) -> Out {
    // SAFETY: the call is passed on as it came.
    unsafe {
        let hook = Hook::of(this);
        let real = TRANSLATE_FOR_PROFILER.of(hook.real);
        let igc = || real(this, version, input, options, internal, tracing, count, profiler);
        let is_instrumented = count > 0 || !profiler.is_null();
        serve(hook.purpose, version, [input, None, None, options, internal], is_instrumented, igc)
    }
}

unsafe extern "C" fn translate_specialized(
    this: Object,
    version: u64,
    input: In,
    ids: In,
    values: In,
    options: In,
    internal: In,
    tracing: Pointer,
    count: u32,
    profiler: Pointer,
) -> Out {
    // SAFETY: the call is passed on as it came.
    unsafe {
        let hook = Hook::of(this);
        let real = TRANSLATE_SPECIALIZED.of(hook.real);
        let igc =
            || real(this, version, input, ids, values, options, internal, tracing, count, profiler);
        let is_instrumented = count > 0 || !profiler.is_null();
        serve(hook.purpose, version, [input, ids, values, options, internal], is_instrumented, igc)
    }
}

fn serve(
    purpose: Purpose,
    version: u64,
    buffers: [In; 5],
    is_instrumented: bool,
    igc: impl Fn() -> Out,
) -> Out {
    let start = Instant::now();
    let [input, ids, values, options, internal] = buffers.map(Buffer::read);
    if purpose.makes_library() {
        return igc().inspect(|&library| keep_sources(library, &input));
    }
    let job = Job {
        purpose,
        input,
        constants: constants::pairs(&ids, &values),
        options: [options, internal],
    };
    let outcome = match Policy::get() {
        Policy::IgcOnly => Err("IGC was asked for".into()),
        _ if version != output::VERSION => Err(format!(
            "genlift has not been tried with version {version} of IGC's output interface"
        )),
        _ if is_instrumented => Err("a profiler wants the kernels instrumented".into()),
        _ => job.run(),
    };
    let (output, verdict) = match &outcome {
        Ok(binary) => (output::new(Ok(binary)), Verdict::Genlift),
        Err(reason) if Policy::get() == Policy::GenliftOnly => {
            (output::new(Err(reason)), Verdict::Refused(reason))
        }
        Err(reason) => (igc(), Verdict::Igc(reason)),
    };
    report::record(Some(&job), start, verdict);
    output
}

/// Makes the library that IGC has linked one that either compiler can link further.
fn keep_sources(library: Object, sources: &[u8]) {
    let table = library.table();
    // SAFETY: it is IGC's output, which lends its buffer.
    let binary = unsafe {
        output::SUCCEEDED.of(table)(library).then(|| output::BINARY.of(table)(library, 1))
    };
    if let Some(binary) = binary.flatten()
        && let Some(both) = archive::library(&Buffer::read(Some(binary)), sources)
    {
        binary.write(&both);
    }
}
