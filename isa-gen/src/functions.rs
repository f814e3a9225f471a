//! Takes a kernel and each subroutine that it calls as far as real registers.
//!
//! Callees go first, so that a caller knows which registers, spill slots and private bytes they use.

use crate::flow::Flow;
use crate::mir::{Demand, Inst, Program, Stage};
use crate::payload::ThreadPayload;
use crate::registers::{self, Outcome, RegisterFile};
use crate::uniformity::Uniformity;
use crate::{Error, Isa, select, tuples};
use genlift_dialect::{CallOp, Intrinsic, Kernel};
use std::fmt::Display;

pub(crate) type Show<'a> = &'a dyn Fn(Stage, &dyn Display);

pub(crate) struct Function {
    pub program: Program,
    pub flow: Flow,
    pub file: RegisterFile,
}

pub(crate) struct Subroutine {
    pub function: Function,
    /// The most calls that lead to it.
    pub depth: u8,
}

pub(crate) struct Functions {
    pub kernel: Function,
    /// `None` for one that nothing calls.
    pub subroutines: Vec<Option<Subroutine>>,
}

impl Functions {
    pub fn new(
        isa: &Isa,
        kernel: &mut Kernel,
        payload: &mut ThreadPayload,
        show: Show<'_>,
    ) -> Result<Self, Error> {
        let depths = kernel.call_depths().map_err(|error| Error::Limit(error.to_string()))?;
        payload.call_depth = depths.iter().copied().max().unwrap_or(0);
        let mut isa = *isa;
        if payload.call_depth > 0 {
            payload.passed_values = passed_values(kernel)?;
            isa = registers::fixed_for_calls(&isa, kernel, payload)?;
        }
        let mut placer =
            Placer { isa, payload, demands: vec![Demand::default(); depths.len()], show };
        let mut subroutines: Vec<_> = depths.iter().map(|_| None).collect();
        for depth in (1..=placer.payload.call_depth).rev() {
            for index in (0..depths.len()).filter(|&index| depths[index] == depth) {
                let function = placer.place(&mut kernel.subroutines[index], true)?;
                placer.demands[index] = function.file.demand(placer.payload, &function.program);
                subroutines[index] = Some(Subroutine { function, depth });
            }
        }
        let kernel = placer.place(kernel, false)?;
        subroutines.iter_mut().flatten().for_each(|it| it.function.file.align_with(&kernel.file));
        Ok(Self { kernel, subroutines })
    }

    /// Every instruction that the thread may run.
    pub fn insts(&self) -> impl Iterator<Item = &Inst> {
        let subroutines = self.subroutines.iter().flatten().map(|it| &it.function);
        [&self.kernel].into_iter().chain(subroutines).flat_map(|it| it.program.insts())
    }
}

fn passed_values(kernel: &Kernel) -> Result<u8, Error> {
    let mut most = 0;
    for function in kernel.functions() {
        let dfg = &function.body.func.dfg;
        for (inst, call) in function.calls() {
            if let Intrinsic::Subroutine(CallOp::Call(_)) = call {
                most = most.max(dfg.inst_args(inst).len()).max(dfg.inst_results(inst).len());
            }
        }
    }
    if most > Kernel::MAX_PASSED_DWORDS as usize {
        return Err(Error::over_limit("values in a call", most as u64, Kernel::MAX_PASSED_DWORDS));
    }
    Ok(most as u8)
}

struct Placer<'a> {
    isa: Isa,
    payload: &'a mut ThreadPayload,
    demands: Vec<Demand>,
    show: Show<'a>,
}

impl Placer<'_> {
    fn place(&mut self, source: &mut Kernel, is_subroutine: bool) -> Result<Function, Error> {
        let Self { isa, payload, demands, show } = self;
        let after = |stage: Stage, program: &Program| {
            show(stage, program);
            let verdict = if isa.check { program.validate(stage) } else { Ok(()) };
            verdict.map_err(|fault| Error::Internal(format!("after `{}`, {fault}", stage.name())))
        };
        let flow = Flow::normalize(&mut source.body.func);
        let mut uniformity = Uniformity::analyze(source, &flow, payload.hardware.facts().lsc);

        // Values that find no room in the uniform pool become per-lane: first those, then all.
        let (program, file) = loop {
            let mut program = select::select(source, &flow, &uniformity, payload, demands)?;
            program.is_subroutine = is_subroutine;
            after(Stage::Select, &program)?;
            tuples::form(&mut program);
            after(Stage::Tuples, &program)?;
            registers::leave_ssa(&mut program, &flow);
            after(Stage::Copies, &program)?;
            match registers::allocate(isa, &source.interface, payload, program, &flow)? {
                Outcome::Placed(program, file) => break (program, file),
                Outcome::Homeless(values) => uniformity.demote(source, &flow, &values)?,
            }
        };
        after(Stage::Schedule, &program)?;
        if isa.check {
            registers::check(&program, &file)
                .map_err(|faults| Error::Internal(format!("register allocation: {faults}")))?;
        }
        Ok(Function { program, flow, file })
    }
}
