//! A set for the walks that mark every value. It is no part of the public interface.

use cranelift_codegen::ir::{DataFlowGraph, Value};
use cranelift_entity::SecondaryMap;

/// A byte for each value. `EntitySet` packs bits and tracks its largest member, which makes an
/// insertion several times as dear.
#[derive(Default)]
pub struct ValueSet(SecondaryMap<Value, bool>);

impl ValueSet {
    /// Empty, with room for the values that `dfg` has now.
    pub fn new(dfg: &DataFlowGraph) -> Self {
        let mut members = SecondaryMap::new();
        members.resize(dfg.num_values());
        Self(members)
    }

    #[inline]
    pub fn contains(&self, value: Value) -> bool {
        self.0[value]
    }

    /// Answers whether it is new.
    #[inline]
    pub fn insert(&mut self, value: Value) -> bool {
        !std::mem::replace(&mut self.0[value], true)
    }
}

impl Extend<Value> for ValueSet {
    #[inline]
    fn extend<I: IntoIterator<Item = Value>>(&mut self, values: I) {
        values.into_iter().for_each(|value| self.0[value] = true);
    }
}
