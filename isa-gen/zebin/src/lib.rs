//! Reads and writes zebin, the ELF container that Intel's GPU drivers load.
