//! The caller's memory, as the structures of an `ioctl` point into it.
#![expect(unsafe_code, reason = "C hands us addresses")]

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

/// An error number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Errno(pub i32);

impl Errno {
    pub const INVALID: Self = Self(libc::EINVAL);
    pub const NOT_FOUND: Self = Self(libc::ENOENT);
    pub const NO_DEVICE: Self = Self(libc::ENODEV);
    pub const BAD_ADDRESS: Self = Self(libc::EFAULT);
    pub const NO_MEMORY: Self = Self(libc::ENOMEM);
    pub const BROKEN: Self = Self(libc::EIO);
    pub const TIMED_OUT: Self = Self(libc::ETIME);

    pub fn last() -> Self {
        Self(std::io::Error::last_os_error().raw_os_error().unwrap_or(libc::EIO))
    }
}

/// The longest array that is read.
const MAX_ELEMENTS: usize = 1 << 20;

/// An address that the caller of `ioctl` vouches for. Only its arguments hold one.
#[derive(Clone, Copy, Default, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(transparent)]
pub struct Pointer(u64);

impl Pointer {
    pub fn new(pointer: *mut libc::c_void) -> Self {
        Self(pointer.expose_provenance() as u64)
    }

    pub fn is_null(self) -> bool {
        self.0 == 0
    }

    /// Where the field is a union, and holds no address of the host's.
    pub fn number(self) -> u64 {
        self.0
    }

    pub fn raw(self) -> *mut libc::c_void {
        std::ptr::with_exposed_provenance_mut(self.0 as usize)
    }

    pub fn read_into(self, bytes: &mut [u8]) -> Result<(), Errno> {
        self.check(bytes.len())?;
        // SAFETY: the caller of `ioctl` promises that so many bytes are there.
        unsafe { bytes.as_mut_ptr().copy_from(self.raw().cast(), bytes.len()) };
        Ok(())
    }

    pub fn read_array<T: FromBytes + IntoBytes + Clone>(self, count: u32) -> Result<Vec<T>, Errno> {
        if count as usize > MAX_ELEMENTS {
            return Err(Errno::INVALID);
        }
        let mut values = vec![T::new_zeroed(); count as usize];
        self.read_into(values.as_mut_bytes()).map(|()| values)
    }

    pub fn write(self, bytes: &[u8]) -> Result<(), Errno> {
        self.check(bytes.len())?;
        // SAFETY: the caller of `ioctl` promises room for so many bytes.
        unsafe { self.raw().cast::<u8>().copy_from(bytes.as_ptr(), bytes.len()) };
        Ok(())
    }

    fn check(self, bytes: usize) -> Result<(), Errno> {
        if self.is_null() && bytes > 0 { Err(Errno::BAD_ADDRESS) } else { Ok(()) }
    }
}
