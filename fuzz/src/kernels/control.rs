//! Statements and control flow.

use super::Generator;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I8, I32};
use cranelift_codegen::ir::{Block, InstBuilder, JumpTableData};
use genlift_dialect::Builtin;

const MAX_NESTING: u32 = 4;
/// How many blocks of a tangle a work-item may run.
const TANGLE_FUEL: u64 = 5;

/// What may be done at a point.
#[derive(Clone, Copy)]
pub(super) struct Context {
    nesting: u32,
    /// Where `continue` and `break` go.
    innermost_loop: Option<(Block, Block)>,
    /// The whole group is here, and will come to every later barrier.
    barriers: bool,
    returns: bool,
    /// Which lanes are active is not the compiler's choice.
    exchanges: bool,
}

impl Context {
    pub const KERNEL: Self =
        Self { nesting: 0, innermost_loop: None, barriers: true, returns: false, exchanges: true };

    /// Whether a subroutine that starts in `callee` can be called here.
    pub fn allows(self, callee: Self) -> bool {
        self.barriers >= callee.barriers && self.exchanges >= callee.exchanges
    }

    fn nested(self) -> Self {
        Self { nesting: self.nesting + 1, barriers: false, ..self }
    }
}

impl Generator<'_> {
    /// It may do less than it could, so that it can be called from more places.
    pub(super) fn callee_context(&mut self, caller: Context) -> Context {
        Context {
            // Loops multiply through calls too.
            nesting: caller.nesting.min(MAX_NESTING - 1),
            barriers: caller.barriers && !self.one_in(3),
            exchanges: caller.exchanges && !self.one_in(3),
            ..Context::KERNEL
        }
    }

    /// A part with barriers, then a part that may return early.
    pub(super) fn body(&mut self, top: Context) {
        let last = Context { barriers: false, returns: true, ..top };
        for context in [top, last] {
            for _ in 0..self.below(if self.is_subroutine() { 4 } else { 8 }) {
                self.statement(context);
            }
            if context.barriers && self.is_subroutine() && self.one_in(2) {
                self.read_neighbour();
            }
            if self.owes_call() && (context.returns || self.one_in(2)) {
                self.call_subroutine(context);
            }
        }
        self.finish(true);
    }

    fn finish(&mut self, stores: bool) {
        if self.is_subroutine() {
            self.give_results();
        } else if stores {
            self.store_locals();
        }
        self.b.ins().return_(&[]);
    }

    fn statements(&mut self, context: Context) {
        for _ in 0..=self.below(3) {
            self.statement(context);
        }
    }

    fn statement(&mut self, context: Context) {
        let Some(left) = self.statements_left.checked_sub(1) else { return };
        self.statements_left = left;
        self.wants_uniform = false;
        let can_nest = context.nesting < MAX_NESTING;
        let extra =
            if self.is_subroutine() { 9 } else { 6 * u32::from(self.calls.least_depth > 0) };
        match self.below(27 + extra) {
            27..=29 => self.call_subroutine(context),
            30..=32 if !self.is_subroutine() => self.call_subroutine(context),
            // A subroutine is short, and these would be rare in it.
            30 | 31 if context.barriers => self.read_neighbour(),
            32 | 33 if context.exchanges => {
                let value = self.subgroup_operation();
                self.mix_in(value);
            }
            30.. => self.leave(context),
            26 => self.shared_row(),
            25 => self.strided_walk(),
            24 if context.nesting < 2 => self.tile(),
            23 => self.neighbouring_accesses(),
            22 if can_nest => self.flagged_branch(context),
            21 => self.neighbouring_accesses(),
            20 => self.sample(),
            3 => self.overwrite(),
            4..=6 => self.load(),
            7..=9 => self.store(),
            10 => self.atomic(),
            11 | 12 if can_nest => self.if_else(context),
            13 | 14 if can_nest => self.counted_loop(context),
            15 if can_nest => self.switch(context),
            16 if can_nest => self.tangle(context),
            17 if context.barriers => self.read_neighbour(),
            17 => self.leave(context),
            18 if context.exchanges => {
                let value = self.subgroup_operation();
                self.keep(value);
            }
            19 => self.leave(context),
            _ => {
                let local = self.some_local(|_| true);
                self.wants_uniform = local.leans_uniform;
                let value = self.expression(local.ty);
                self.b.def_var(local.variable, value);
            }
        }
    }

    fn branch(&mut self, yes: Block, no: Block) {
        self.wants_uniform = self.one_in(4);
        let depth = self.below(3);
        let cond = self.condition(depth);
        self.b.ins().brif(cond, yes, &[], no, &[]);
    }

    fn arm(&mut self, block: Block, context: Context, then: Block) {
        self.b.switch_to_block(block);
        self.statements(context);
        self.b.ins().jump(then, &[]);
    }

    fn if_else(&mut self, context: Context) {
        let inner = Context {
            exchanges: context.exchanges && context.innermost_loop.is_none(),
            ..context.nested()
        };
        let [yes, join] = [(); 2].map(|()| self.b.create_block());
        let no = self.one_in(2).then(|| self.b.create_block());
        self.branch(yes, no.unwrap_or(join));
        for block in [yes].into_iter().chain(no) {
            self.arm(block, inner, join);
        }
        self.b.switch_to_block(join);
    }

    /// A branch on a flag that an earlier one may have set to a constant, as `&&` and `||` make.
    fn flagged_branch(&mut self, context: Context) {
        let inner = Context { exchanges: false, ..context.nested() };
        let [undecided, test, yes, join] = [(); 4].map(|()| self.b.create_block());
        let (flag, decided) = (self.b.declare_var(I8), u64::from(self.below(2)));
        let decided = self.with_bits(I8, decided);
        self.b.def_var(flag, decided);
        self.branch(undecided, test);
        self.b.switch_to_block(undecided);
        self.statement(inner);
        let cond = self.expression(I8);
        self.b.def_var(flag, cond);
        self.b.ins().jump(test, &[]);
        self.b.switch_to_block(test);
        let cond = self.b.use_var(flag);
        self.keep_counter(cond);
        self.b.ins().brif(cond, yes, &[], join, &[]);
        self.arm(yes, inner, join);
        self.b.switch_to_block(join);
    }

    /// A conditional `break`, `continue` or `return`.
    fn leave(&mut self, context: Context) {
        let [away, stay] = [(); 2].map(|()| self.b.create_block());
        match (context.innermost_loop, self.below(3)) {
            (Some(_), _) if context.barriers => return,
            (Some((_, exit)), 0) => self.branch(exit, stay),
            (Some((next, _)), 1) if !context.exchanges => self.branch(stay, next),
            _ if context.returns => {
                self.branch(away, stay);
                self.b.switch_to_block(away);
                // Storing every variable at every return would make kernels huge.
                let stores = self.locals.len() < 12 && self.one_in(2);
                self.finish(stores);
            }
            _ => return,
        }
        self.b.switch_to_block(stay);
    }

    /// `for (i = start; i < end; i += step)`, tested first or last, and with `i` kept afterwards.
    fn counted_loop(&mut self, context: Context) {
        let (uniform, strided) = (self.one_in(3), self.one_in(4));
        let (start, step, end) = if strided && !uniform {
            let end = u64::from(self.below(3 * self.group_size));
            (self.id(Builtin::LocalId), self.id(Builtin::LocalSize), self.with_bits(I32, end))
        } else {
            let trips = u64::from(self.below(8));
            let end = match uniform {
                true if trips < 4 => self.with_bits(I32, trips),
                true => self.argument(I32),
                false => self.expression(I32),
            };
            (self.with_bits(I32, 0), self.with_bits(I32, 1), self.b.ins().band_imm_u(end, 3))
        };
        let counter = self.b.declare_var(I32);
        self.b.def_var(counter, start);
        let [test, body, next, exit] = [(); 4].map(|()| self.b.create_block());
        let tests_first = self.one_in(2);
        let test_counter = |this: &mut Self| {
            this.b.switch_to_block(test);
            if tests_first {
                this.hint();
            }
            let i = this.b.use_var(counter);
            let more = this.b.ins().icmp(IntCC::UnsignedLessThan, i, end);
            this.b.ins().brif(more, body, &[], exit, &[]);
        };
        self.b.ins().jump(if tests_first { test } else { body }, &[]);
        if tests_first {
            test_counter(self);
        }

        let whole_group = context.barriers && uniform;
        let inner = Context {
            innermost_loop: Some((next, exit)),
            barriers: whole_group,
            exchanges: context.exchanges && context.innermost_loop.is_none() && self.one_in(2),
            ..context.nested()
        };
        self.b.switch_to_block(body);
        if !tests_first {
            self.hint();
        }
        let i = self.b.use_var(counter);
        let steps_first = self.one_in(2);
        let stepped = self.b.ins().iadd(i, step);
        self.keep_counter(i);
        if steps_first {
            self.b.def_var(counter, stepped);
            self.statements(Context { innermost_loop: Some((test, exit)), ..inner });
        } else {
            self.statements(inner);
            self.b.ins().jump(next, &[]);
            self.b.switch_to_block(next);
            self.b.def_var(counter, stepped);
        }
        self.b.ins().jump(test, &[]);
        if !tests_first {
            test_counter(self);
        }
        self.b.switch_to_block(exit);
        let i = self.b.use_var(counter);
        self.keep_counter(i);
    }

    fn keep_counter(&mut self, counter: cranelift_codegen::ir::Value) {
        if !self.one_in(3) {
            let local = self.some_local(|local| local.ty.is_int());
            let (old, counter) = (self.b.use_var(local.variable), self.convert(counter, local.ty));
            let new = if local.ty.is_int() && self.one_in(2) {
                self.b.ins().iadd(old, counter)
            } else {
                counter
            };
            self.b.def_var(local.variable, new);
        }
    }

    /// Cases that share arms and fall through.
    fn switch(&mut self, context: Context) {
        let inner = Context { exchanges: false, ..context.nested() };
        let blocks: Vec<_> = (0..2 + self.below(3)).map(|_| self.b.create_block()).collect();
        let index = self.expression(I32);
        let index = self.b.ins().band_imm_u(index, 7);
        let mut edge = || {
            let block = self.pick(&blocks);
            self.b.func.dfg.block_call(block, &[])
        };
        let (default, cases) = (edge(), [(); 6].map(|()| edge()));
        let table = self.b.create_jump_table(JumpTableData::new(default, &cases));
        self.b.ins().br_table(index, table);
        let join = blocks[blocks.len() - 1];
        for pair in blocks.windows(2) {
            let then = if self.one_in(3) { pair[1] } else { join };
            self.arm(pair[0], inner, then);
        }
        self.b.switch_to_block(join);
    }

    /// Blocks that branch to each other at random, which mostly makes irreducible cycles.
    fn tangle(&mut self, context: Context) {
        let inner = Context { exchanges: false, nesting: context.nesting + 2, ..context.nested() };
        let fuel = self.b.declare_var(I32);
        let full = self.with_bits(I32, TANGLE_FUEL);
        self.b.def_var(fuel, full);
        let blocks: Vec<_> = (0..2 + self.below(3)).map(|_| self.b.create_block()).collect();
        let exit = self.b.create_block();
        self.branch(blocks[0], blocks[1]);
        for &block in &blocks {
            self.b.switch_to_block(block);
            self.statement(inner);
            let left = self.b.use_var(fuel);
            let left = self.b.ins().iadd_imm_s(left, -1);
            self.b.def_var(fuel, left);
            let onward = self.b.create_block();
            self.b.ins().brif(left, onward, &[], exit, &[]);
            self.b.switch_to_block(onward);
            let (yes, no) =
                (self.pick(&blocks), if self.one_in(3) { exit } else { self.pick(&blocks) });
            self.branch(yes, no);
        }
        self.b.switch_to_block(exit);
    }
}
