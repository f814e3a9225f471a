//! Random kernels in the dialect whose results are fully defined.
//!
//! Each work-item owns one cell of every writable memory, and reads another's only between
//! barriers. Shared counters get only updates that commute. No divisor is zero, every loop is
//! bounded, and a NaN is made canonical before its bits are seen.

mod calls;
mod control;
mod expressions;
mod matrices;
mod memory;
mod report;
mod sampling;
mod tiles;

use arbitrary::Unstructured;
use cranelift_codegen::ir::types::{F16, F32, F64, I8, I16, I32, I64};
use cranelift_codegen::ir::{Function, InstBuilder, Type, Value};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext, Variable};
use genlift_dialect::{
    Axis, Body, Builtin, Data, Input, Interface, Intrinsic, Intrinsics, Kernel, Program, Target,
};
use genlift_filetests::Launch;

const INTEGERS: [Type; 4] = [I32, I8, I16, I64];
/// Weighted towards what the hardware has: software doubles make long kernels.
const TYPES: [Type; 12] = [I32, I32, I32, I32, I8, I16, I64, I64, F32, F32, F16, F64];
/// One thread, a partly filled one, and several with and without a remainder.
const GROUP_SIZES: [u32; 6] = [4, 16, 8, 19, 32, 43];
const MAX_STATEMENTS: u32 = 60;

pub(crate) struct Case {
    pub program: Program,
    pub launch: Launch,
    has_wide_buffer_atomic: bool,
    most_lanes: u32,
}

#[derive(Clone, Copy)]
struct Local {
    variable: Variable,
    ty: Type,
    /// It is mostly assigned from others of its kind, so that uniform values stay common.
    leans_uniform: bool,
}

/// Builds one function.
struct Generator<'a> {
    choices: Unstructured<'a>,
    b: FunctionBuilder<'a>,
    intrinsics: Intrinsics,
    interface: Interface,
    group_size: u32,
    locals: Vec<Local>,
    /// The expression being built should be uniform.
    wants_uniform: bool,
    statements_left: u32,
    memory: memory::Layout,
    calls: calls::Calls,
    frame: calls::Frame,
}

impl Case {
    /// The targets in turn, of those that have all the kernel's atomics and so few lanes. `GENLIFT_TARGETS` can list
    /// the only ones.
    pub fn target(&self, turn: usize, lanes: u32) -> Option<Target> {
        let suits = |target: &&Target| {
            (target.narrowest_simd()..=self.most_lanes).contains(&lanes)
                && (target.capabilities().buffer_atomics_64 || !self.has_wide_buffer_atomic)
        };
        let only = std::env::var("GENLIFT_TARGETS").ok();
        let is_wanted = |target: &&Target| {
            only.as_ref().is_none_or(|it| it.split(',').any(|it| it == target.name()))
        };
        let suited: Vec<_> = Target::ALL.iter().filter(suits).filter(is_wanted).collect();
        Some(*suited[turn.checked_rem(suited.len())?])
    }

    pub fn generate(input: &[u8]) -> Self {
        let (mut kernel, (launch, calls, has_wide_buffer_atomic)) =
            Generator::function(input, |it| {
                (it.kernel(), std::mem::take(&mut it.calls), it.memory.has_wide_buffer_atomic)
            });
        kernel.subroutines = calls.subroutines;
        Self {
            program: Program::new(vec![kernel], Data::default()),
            launch,
            has_wide_buffer_atomic,
            most_lanes: if calls.pass_much { 16 } else { 32 },
        }
    }
}

impl Generator<'_> {
    /// The function that `build` makes of `input`, from its entry block on.
    fn function<T>(input: &[u8], build: impl FnOnce(&mut Generator<'_>) -> T) -> (Kernel, T) {
        let (mut func, mut context) = (Function::new(), FunctionBuilderContext::new());
        let mut generator = Generator {
            choices: Unstructured::new(input),
            b: FunctionBuilder::new(&mut func, &mut context),
            intrinsics: Intrinsics::default(),
            interface: Interface::default(),
            group_size: 0,
            locals: Vec::new(),
            wants_uniform: false,
            statements_left: MAX_STATEMENTS,
            memory: memory::Layout::default(),
            calls: calls::Calls::default(),
            frame: calls::Frame::default(),
        };
        let entry = generator.b.create_block();
        generator.b.switch_to_block(entry);
        generator.b.ensure_inserted_block();
        let built = build(&mut generator);
        let Generator { mut b, intrinsics, interface, .. } = generator;
        b.seal_all_blocks();
        let mut body = Body::default();
        (body.func, body.intrinsics) = (func, intrinsics);
        body.func.dfg.resolve_all_aliases();
        (Kernel::new("fuzz", interface, body), built)
    }

    fn kernel(&mut self) -> Launch {
        self.plan_calls();
        self.group_size = self.pick(&GROUP_SIZES);
        let items = self.group_size * (1 + self.below(2));
        let count = 1 + if self.one_in(5) { self.below(90) } else { self.below(10) };
        let mut launch = self.declare_memory(items, count);
        self.fresh_locals(count);
        if self.group_size == matrices::GROUP_SIZE && self.one_in(2) {
            self.multiply_matrices(&mut launch);
        }
        self.body(control::Context::KERNEL);
        launch
    }

    fn fresh_locals(&mut self, count: u32) {
        for _ in 0..count {
            let (ty, leans_uniform) = (self.pick(&TYPES), self.one_in(3));
            self.wants_uniform = leans_uniform;
            let value = self.fresh_value(ty);
            self.declare_local(value, leans_uniform);
        }
    }

    fn declare_local(&mut self, value: Value, leans_uniform: bool) {
        let ty = self.ty(value);
        let variable = self.b.declare_var(ty);
        self.b.def_var(variable, value);
        self.locals.push(Local { variable, ty, leans_uniform });
    }

    /// Once the input runs out, every choice is the first, which is always the simplest.
    fn below(&mut self, bound: u32) -> u32 {
        self.choices.int_in_range(0..=bound - 1).unwrap_or(0)
    }

    fn one_in(&mut self, odds: u32) -> bool {
        self.below(odds) == odds - 1
    }

    fn pick<T: Copy>(&mut self, options: &[T]) -> T {
        options[self.below(options.len() as u32) as usize]
    }

    fn ty(&self, value: Value) -> Type {
        self.b.func.dfg.value_type(value)
    }

    fn input(&mut self, input: Input, ty: Type) -> Value {
        let value = self.interface.input(self.b.func, input, ty);
        value.unwrap_or_else(|| self.b.ins().iconst(ty, 0))
    }

    fn id(&mut self, builtin: fn(Axis) -> Builtin) -> Value {
        self.input(Input::Builtin(builtin(Axis::X)), I32)
    }

    fn call(&mut self, intrinsic: Intrinsic, args: &[Value], results: &[Type]) -> Vec<Value> {
        let params: Vec<_> = args.iter().map(|&arg| self.ty(arg)).collect();
        let callee = self.intrinsics.declare(self.b.func, intrinsic, &params, results);
        let call = self.b.ins().call(callee, args);
        self.b.inst_results(call).to_vec()
    }

    /// Gives `value` to some variable, converted if need be.
    fn keep(&mut self, value: Value) {
        let local = self.some_local(|local| !local.leans_uniform);
        let value = self.convert(value, local.ty);
        self.b.def_var(local.variable, value);
    }

    /// As `keep`, but what the variable held still counts.
    fn mix_in(&mut self, value: Value) {
        let local = self.some_local(|local| !local.leans_uniform && local.ty.is_int());
        let (old, value) = (self.b.use_var(local.variable), self.convert(value, local.ty));
        let new = if local.ty.is_int() {
            let turned = self.b.ins().rotl_imm_u(old, 1);
            self.b.ins().bxor(turned, value)
        } else {
            value
        };
        self.b.def_var(local.variable, new);
    }

    /// A variable that passes `test`, if any does.
    fn some_local(&mut self, test: impl Fn(&Local) -> bool) -> Local {
        let start = self.below(self.locals.len() as u32) as usize;
        let mut all = self.locals.iter().cycle().skip(start).take(self.locals.len());
        *all.find(|local| test(local)).unwrap_or(&self.locals[start])
    }
}
