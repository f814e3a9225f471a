//! The objects of IGC's interface, CIF. They are C++ objects, of which only the virtual functions
//! matter, so no header is needed.
#![expect(unsafe_code, reason = "these are calls to C++")]

use std::ffi::c_void;
use std::marker::PhantomData;
use std::ptr::NonNull;

/// A virtual function of type `F`, by its place in the table.
pub struct Slot<F>(pub usize, PhantomData<F>);

pub const fn slot<F>(index: usize) -> Slot<F> {
    Slot(index, PhantomData)
}

/// An entry of a table of virtual functions.
pub type Entry = *const c_void;

/// A live object of IGC's, or one that is laid out like them.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Object(pub NonNull<*const Entry>);

/// The object's interface, and the version that is wanted of it.
pub type Create = unsafe extern "C" fn(Object, u64, u64) -> Option<Object>;

pub const RELEASE: Slot<unsafe extern "C" fn(Object)> = slot(0);
pub const CREATE: Slot<Create> = slot(8);

/// `CIF_BUFFER`.
pub const BUFFER_INTERFACE: u64 = 0xFFFE_2429_681D_9502;
const BUFFER_DATA: Slot<unsafe extern "C" fn(Buffer) -> *const u8> = slot(15);
const BUFFER_SIZE: Slot<unsafe extern "C" fn(Buffer) -> usize> = slot(17);
const BUFFER_RESIZE: Slot<unsafe extern "C" fn(Buffer, usize) -> bool> = slot(19);
const BUFFER_APPEND: Slot<unsafe extern "C" fn(Buffer, *const u8, usize) -> bool> = slot(24);

impl<F: Copy> Slot<F> {
    /// # Safety
    /// `table` must be that of an interface which has this function.
    pub unsafe fn of(&self, table: *const Entry) -> F {
        // SAFETY: the caller says so.
        unsafe { table.add(self.0).cast::<F>().read() }
    }
}

impl Object {
    pub fn table(self) -> *const Entry {
        // SAFETY: a live object starts with the address of its table.
        unsafe { self.0.read() }
    }
}

#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Buffer(pub Object);

impl Buffer {
    /// A copy of what it holds. One that is absent holds nothing.
    pub fn read(buffer: Option<Self>) -> Vec<u8> {
        let Some(buffer @ Self(object)) = buffer else { return Vec::new() };
        // SAFETY: it is a buffer, and its data has the size that it says.
        unsafe {
            match BUFFER_SIZE.of(object.table())(buffer) {
                0 => Vec::new(),
                size => {
                    std::slice::from_raw_parts(BUFFER_DATA.of(object.table())(buffer), size).into()
                }
            }
        }
    }

    /// Answers whether there was memory for `bytes`.
    pub fn write(self, bytes: &[u8]) -> bool {
        let table = self.0.table();
        // SAFETY: it is a buffer, and copies what it is given.
        unsafe {
            BUFFER_RESIZE.of(table)(self, 0)
                && (bytes.is_empty() || BUFFER_APPEND.of(table)(self, bytes.as_ptr(), bytes.len()))
        }
    }
}
