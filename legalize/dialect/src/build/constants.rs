//! One of each constant, in the entry block. The back end makes them immediates wherever they are.

use super::{constant, fold};
use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::{Function, Type, Value};
use rustc_hash::FxHashMap;

const USUAL_CONSTANTS: usize = 28;

#[derive(Default)]
pub struct Constants(FxHashMap<(Type, u64), Value>);

impl Constants {
    #[inline]
    pub fn get(&mut self, func: &mut Function, ty: Type, bits: u64) -> Value {
        let bits = fold::truncate(ty, bits);
        self.get_or(ty, bits, || {
            let mut cursor = FuncCursor::new(func);
            if let Some(entry) = cursor.func.layout.entry_block() {
                cursor.goto_first_insertion_point(entry);
            }
            constant(cursor.ins(), ty, bits)
        })
    }

    /// What `define` gives must come before every later use.
    pub fn get_or(&mut self, ty: Type, bits: u64, define: impl FnOnce() -> Value) -> Value {
        // Growing to this size step by step would cost more than all the look-ups.
        self.0.reserve(USUAL_CONSTANTS.saturating_sub(self.0.len()));
        *self.0.entry((ty, bits)).or_insert_with(define)
    }
}
