//! Subroutines. Each is made where it is first called, by a generator of its own.

use super::control::Context;
use super::{Generator, TYPES};
use cranelift_codegen::ir::types::I32;
use cranelift_codegen::ir::{InstBuilder, Type, Value};
use genlift_dialect::{CallOp, Intrinsic, Kernel, Space};

const MAX_STATEMENTS: u32 = 12;
/// Past so many subroutines, a call goes to one that there is.
const ENOUGH: usize = 4;
/// What a call may pass in subgroups of 32.
const NARROW_DWORDS: u32 = Kernel::MAX_PASSED_DWORDS / 2;

/// What the functions of a case share.
#[derive(Default)]
pub(super) struct Calls {
    pub subroutines: Vec<Kernel>,
    callees: Vec<Callee>,
    /// Some call will nest so deep. With 0 there is none.
    pub least_depth: u8,
    /// Calls may pass too much for subgroups of 32.
    pub pass_much: bool,
}

#[derive(Clone)]
struct Callee {
    number: u16,
    /// Its last argument points to a cell there.
    pointer: Option<Space>,
    params: Vec<Type>,
    results: Vec<Type>,
    context: Context,
    /// How deep calls nest from a call of it on.
    height: u8,
}

/// A function's place among the calls.
#[derive(Default)]
pub(super) struct Frame {
    pub depth: u8,
    /// How deep its own calls nest.
    height: u8,
    results: Vec<Type>,
}

impl Generator<'_> {
    pub(super) fn plan_calls(&mut self) {
        if self.one_in(4) {
            self.calls.least_depth = self.pick(&[1, 1, 1, 1, 2, 2, 3, Kernel::MAX_CALL_DEPTH]);
            self.calls.pass_much = self.one_in(4);
        }
    }

    pub(super) fn is_subroutine(&self) -> bool {
        self.frame.depth > 0
    }

    /// Whether this function is on the way to the depth that is planned, and has yet to go on.
    pub(super) fn owes_call(&self) -> bool {
        self.calls.callees.is_empty() && self.frame.depth < self.calls.least_depth
    }

    pub(super) fn call_subroutine(&mut self, context: Context) {
        let room = Kernel::MAX_CALL_DEPTH - self.frame.depth;
        let mut known = self.calls.callees.clone();
        known.retain(|it| {
            it.height <= room
                && context.allows(it.context)
                && it.pointer.is_none_or(|space| self.memory.has(space))
        });
        let may_add = room > 0 && self.calls.callees.len() < ENOUGH;
        let callee = match known.len() as u32 {
            count if may_add && (count == 0 || self.one_in(3)) => self.subroutine(context),
            0 => return,
            count => known.swap_remove(self.below(count) as usize),
        };
        self.frame.height = self.frame.height.max(callee.height);
        let mut args = self.passed(&callee.params);
        args.extend(callee.pointer.map(|space| self.cell_in(space)));
        let call = Intrinsic::Subroutine(CallOp::Call(callee.number));
        for result in self.call(call, &args, &callee.results) {
            if !self.one_in(6) {
                self.mix_in(result);
            }
        }
    }

    fn passed(&mut self, types: &[Type]) -> Vec<Value> {
        let value = |&ty| {
            self.wants_uniform = self.one_in(4);
            let depth = self.below(2);
            self.value(ty, depth)
        };
        types.iter().map(value).collect()
    }

    /// Types that can be passed beside `taken` dwords.
    fn passed_types(&mut self, mut taken: u32) -> Vec<Type> {
        let most = if self.calls.pass_much { Kernel::MAX_PASSED_DWORDS } else { NARROW_DWORDS };
        let count = if self.one_in(3) { most } else { self.below(5) };
        let fits = |ty: &Type| {
            taken += ty.bytes().div_ceil(4);
            taken <= most
        };
        (0..count).map(|_| self.pick(&TYPES)).take_while(fits).collect()
    }

    fn subroutine(&mut self, caller: Context) -> Callee {
        let pointer = self.some_space();
        let address = pointer.map(Space::address_type);
        let params = self.passed_types(address.map_or(0, |ty| ty.bytes() / 4));
        let (results, context) = (self.passed_types(0), self.callee_context(caller));
        let input = self.choices.peek_bytes(self.choices.len()).unwrap_or_default();
        let (mut kernel, (height, unread)) = Generator::function(input, |callee| {
            callee.calls = std::mem::take(&mut self.calls);
            callee.interface.params.clone_from(&self.interface.params);
            (callee.group_size, callee.statements_left) = (self.group_size, MAX_STATEMENTS);
            (callee.frame.depth, callee.frame.results) = (self.frame.depth + 1, results.clone());
            let types: Vec<_> = params.iter().copied().chain(address).collect();
            let mut args = callee.call(Intrinsic::Subroutine(CallOp::Arguments), &[], &types);
            callee.inherit_memory(&self.memory, pointer.and_then(|it| Some((it, args.pop()?))));
            args.into_iter().for_each(|arg| callee.declare_local(arg, false));
            let count = 1 + if callee.one_in(8) { callee.below(50) } else { callee.below(4) };
            callee.fresh_locals(count);
            callee.body(context);
            self.calls = std::mem::take(&mut callee.calls);
            self.memory.has_wide_buffer_atomic |= callee.memory.has_wide_buffer_atomic;
            (callee.frame.height + 1, callee.choices.len())
        });
        let _ = self.choices.bytes(input.len() - unread);
        let number = self.calls.subroutines.len() as u16;
        kernel.name = format!("callee{number}");
        self.calls.subroutines.push(kernel);
        let callee = Callee { number, pointer, params, results, context, height };
        self.calls.callees.push(callee.clone());
        callee
    }

    /// One of the results mostly depends on every variable, so that none is dead.
    pub(super) fn give_results(&mut self) {
        let mut results = self.passed(&self.frame.results.clone());
        if !results.is_empty() && !self.one_in(4) {
            let mut digest = self.with_bits(I32, 0);
            for local in self.locals.clone() {
                let value = self.b.use_var(local.variable);
                let (turned, value) =
                    (self.b.ins().rotl_imm_u(digest, 1), self.convert(value, I32));
                digest = self.b.ins().bxor(turned, value);
            }
            let place = self.below(results.len() as u32) as usize;
            results[place] = self.convert(digest, self.ty(results[place]));
        }
        self.call(Intrinsic::Subroutine(CallOp::Results), &results, &[]);
    }
}
