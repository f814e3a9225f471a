//! Intel GEN instructions and messages as data: encode, decode, compact, print, validate.
