//! The call graph below an entry point, and which of its functions are worth a subroutine.

use rustc_hash::FxHashMap;
use spirv::{FunctionControl, StorageClass};

use super::cfg::Call;
use super::module::{FunctionRef, Spirv};
use super::problem::{Problem, Result};
use super::reader::Inst;
use crate::limits;

// Sizes are in SPIR-V instructions.
/// A function that asks not to be inlined still is, if a call would be no shorter.
const MIN_ASKED_SIZE: u64 = 16;
/// One that does not ask must be this large, in a kernel that inlining would multiply: to so many
/// times its text, and so much more.
const MIN_SIZE: u64 = 64;
const MAX_GROWTH: u64 = 8;
const SPARE_GROWTH: u64 = 30_000;
/// A function that does nothing but call another, with room for its debug information.
const WRAPPER_SIZE: u64 = 8;

#[derive(Clone, Copy, Default)]
struct Node {
    is_open: bool,
    /// The calls of it in the text.
    sites: u32,
    /// How often it would be there if every call were inlined.
    copies: u64,
    /// What each call adds to its caller, once it has been measured.
    cost: u64,
}

pub(super) struct CallGraph<'m> {
    module: &'m Spirv,
    nodes: FxHashMap<FunctionRef, Node>,
    /// Each function after all that it calls. The root is last.
    pub order: Vec<FunctionRef>,
    /// An unoptimised build marks every function as not to be inlined, which then says nothing.
    heeds_requests: bool,
    would_multiply: bool,
    /// With every call inlined, the kernel would be refused.
    is_too_large: bool,
}

impl<'m> CallGraph<'m> {
    /// Refuses recursion.
    pub fn below(module: &'m Spirv, root: FunctionRef) -> Result<Self> {
        let mut nodes = FxHashMap::default();
        nodes.insert(root, Node { is_open: true, copies: 1, ..Node::default() });
        let (mut stack, mut order) = (vec![(root, module.cfg(root)?.calls.iter())], Vec::new());
        while let Some((function, calls)) = stack.last_mut() {
            let Some(&Call { callee, position }) = calls.next() else {
                nodes.entry(*function).or_default().is_open = false;
                order.push(*function);
                stack.pop();
                continue;
            };
            let node = nodes.entry(callee).or_default();
            if node.is_open {
                let name = module.annotated(module.functions[callee].id).label();
                let what = format_args!("recursion, through function {name},");
                return Err(Problem::unsupported(what).at(Inst::read(&module.words, position)?));
            }
            node.sites += 1;
            if node.sites == 1 {
                node.is_open = true;
                stack.push((callee, module.cfg(callee)?.calls.iter()));
            }
        }
        let (mut text, mut inlined) = (0, 0u64);
        for &function in order.iter().rev() {
            let (cfg, copies) = (module.cfg(function)?, nodes[&function].copies);
            text += cfg.instructions;
            inlined = inlined.saturating_add(copies.saturating_mul(cfg.instructions));
            for &Call { callee, .. } in &cfg.calls {
                let node = nodes.entry(callee).or_default();
                node.copies = node.copies.saturating_add(copies);
            }
        }
        // The translator wraps a kernel in an entry point with no marks of its own.
        let is_marked = |function| asks_for_call(module, function);
        let outer = module.cfg(root)?;
        let is_wrapper = outer.instructions <= outer.params.len() as u64 + WRAPPER_SIZE;
        let is_unoptimised = is_marked(root)
            || is_wrapper && matches!(outer.calls[..], [wrapped] if is_marked(wrapped.callee));
        let would_multiply = inlined > MAX_GROWTH * text + SPARE_GROWTH;
        let is_too_large = inlined > limits::INLINED_INSTRUCTIONS;
        Ok(Self {
            would_multiply,
            is_too_large,
            module,
            nodes,
            order,
            heeds_requests: !is_unoptimised,
        })
    }

    /// Measures `function`, whose callees are settled, and answers whether calls would suit it.
    pub fn measure(&mut self, function: FunctionRef) -> Result<bool> {
        let cfg = self.module.cfg(function)?;
        let mut size = cfg.instructions;
        for &Call { callee, position } in &cfg.calls {
            size += self.nodes[&callee].cost;
            if size > limits::INLINED_INSTRUCTIONS {
                let what = "the number of instructions after inlining";
                let problem = Problem::limit(what, limits::INLINED_INSTRUCTIONS);
                return Err(problem.at(Inst::read(&self.module.words, position)?));
            }
        }
        let node = self.nodes.entry(function).or_default();
        node.cost = size;
        // A caller's variable must leave its registers to have an address.
        let is_private = |class| matches!(class, StorageClass::Function | StorageClass::Generic);
        let takes_address = self.module.is_kernel
            && cfg
                .params
                .iter()
                .any(|&(ty, _)| self.module.as_pointer(ty).is_some_and(|it| is_private(it.0)));
        let is_needed = if takes_address { self.is_too_large } else { self.would_multiply };
        let is_asked = self.heeds_requests && asks_for_call(self.module, function);
        Ok(is_asked && node.copies > 1 && size >= MIN_ASKED_SIZE
            || is_needed && node.sites > 1 && size >= MIN_SIZE)
    }

    /// Notes that `function` has become a subroutine.
    pub fn leave_out(&mut self, function: FunctionRef) {
        self.nodes.entry(function).or_default().cost = 0;
    }
}

fn asks_for_call(module: &Spirv, function: FunctionRef) -> bool {
    let declaration = Inst::read(&module.words, module.functions[function].position);
    let control = declaration.ok().and_then(|inst| inst.operands.get(2).copied());
    control.is_some_and(|bits| bits & FunctionControl::DONT_INLINE.bits() != 0)
}
