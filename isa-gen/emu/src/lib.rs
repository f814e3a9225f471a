//! A strict emulator for Intel GPU compute binaries.
