//! A JIT shader compiler for Intel GPUs.
