//! The shader dialect of Cranelift IR that genlift's stages share.
