//! Takes a kernel and each subroutine that it calls as far as real registers.
//!
//! Callees go first, so that a caller knows which registers, spill slots and private bytes they use.

use crate::flow::Flow;
use crate::mir::{Block, Demand, Inst, Op, Program, Stage};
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
    /// The instructions that are not plain arithmetic, which is all that most questions are about.
    pub specials: Vec<Inst>,
}

impl Functions {
    fn new(kernel: Function, subroutines: Vec<Option<Subroutine>>) -> Self {
        let this = Self { kernel, subroutines, specials: Vec::new() };
        let mut specials = Vec::with_capacity(this.count() / 4);
        this.insts()
            .filter(|inst| !matches!(inst.op, Op::Alu(_)))
            .for_each(|&it| specials.push(it));
        Self { specials, ..this }
    }

    fn blocks(&self) -> impl Iterator<Item = &Block> {
        let subroutines = self.subroutines.iter().flatten().map(|it| &it.function);
        [&self.kernel].into_iter().chain(subroutines).flat_map(|it| &it.program.blocks)
    }

    /// Every instruction that the thread may run.
    pub fn insts(&self) -> impl Iterator<Item = &Inst> {
        self.blocks().flat_map(|block| &block.insts)
    }

    pub fn count(&self) -> usize {
        self.blocks().map(|block| block.insts.len()).sum()
    }

    /// Whether any of the [`Self::specials`] does what `test` accepts.
    pub fn has(&self, test: impl Fn(Op) -> bool) -> bool {
        self.specials.iter().any(|inst| test(inst.op))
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

/// A kernel on its way to registers.
pub(crate) struct Placer<'a> {
    isa: Isa,
    payload: ThreadPayload,
    demands: Vec<Demand>,
    subroutines: Vec<Option<Subroutine>>,
    /// Subroutines keep no uniform values, since their parts of the pool have left too little.
    is_frugal: bool,
    show: Show<'a>,
}

/// A function on virtual registers.
pub(crate) struct Draft {
    flow: Flow,
    uniformity: Uniformity,
    program: Program,
}

impl<'a> Placer<'a> {
    /// Places the subroutines, and selects the kernel's own instructions.
    pub fn begin(isa: &Isa, kernel: &mut Kernel, show: Show<'a>) -> Result<(Self, Draft), Error> {
        Self::start(isa, kernel, show, false).or_else(|error| Self::retry(error, isa, kernel, show))
    }

    /// Starts again with frugal subroutines, if theirs may be the registers that were lacking.
    fn retry(
        error: Error,
        isa: &Isa,
        kernel: &mut Kernel,
        show: Show<'a>,
    ) -> Result<(Self, Draft), Error> {
        match error {
            Error::Limit(_) if !kernel.subroutines.is_empty() => {
                Self::start(isa, kernel, show, true)
            }
            _ => Err(error),
        }
    }

    fn start(
        isa: &Isa,
        kernel: &mut Kernel,
        show: Show<'a>,
        is_frugal: bool,
    ) -> Result<(Self, Draft), Error> {
        let (mut isa, mut payload) = (*isa, ThreadPayload::new(kernel, isa.target)?);
        let depths = kernel.call_depths().map_err(|error| Error::Limit(error.to_string()))?;
        payload.call_depth = depths.iter().copied().max().unwrap_or(0);
        if payload.call_depth > 0 {
            payload.passed_values = passed_values(kernel)?;
            isa = registers::fixed_for_calls(&isa, kernel, &mut payload)?;
        }
        let demands = vec![Demand::default(); depths.len()];
        let subroutines = depths.iter().map(|_| None).collect();
        let mut this = Self { isa, payload, demands, subroutines, is_frugal, show };
        for depth in (1..=this.payload.call_depth).rev() {
            for index in (0..depths.len()).filter(|&index| depths[index] == depth) {
                let source = &mut kernel.subroutines[index];
                let draft = this.draft(source, true)?;
                let function = this.place(source, draft)?;
                this.demands[index] = function.file.demand(&this.payload, &function.program);
                this.subroutines[index] = Some(Subroutine { function, depth });
            }
        }
        let draft = this.draft(kernel, false)?;
        Ok((this, draft))
    }

    pub fn finish(
        mut self,
        kernel: &mut Kernel,
        draft: Draft,
    ) -> Result<(Functions, ThreadPayload), Error> {
        let (kernel, mut subroutines) = match self.place(kernel, draft) {
            Err(error) if !self.is_frugal => {
                let (frugal, draft) = Self::retry(error, &self.isa, kernel, self.show)?;
                return frugal.finish(kernel, draft);
            }
            placed => (placed?, self.subroutines),
        };
        subroutines.iter_mut().flatten().for_each(|it| it.function.file.align_with(&kernel.file));
        Ok((Functions::new(kernel, subroutines), self.payload))
    }

    fn after(&self, stage: Stage, program: &Program) -> Result<(), Error> {
        (self.show)(stage, program);
        let verdict = if self.isa.check { program.validate(stage) } else { Ok(()) };
        verdict.map_err(|fault| Error::Internal(format!("after `{}`, {fault}", stage.name())))
    }

    fn draft(&self, source: &mut Kernel, is_subroutine: bool) -> Result<Draft, Error> {
        let flow = Flow::normalize(&mut source.body.func);
        let mut uniformity = Uniformity::analyze(source, &flow, self.payload.hardware.facts().lsc);
        while is_subroutine && self.is_frugal && uniformity.can_demote() {
            uniformity.demote(source, &flow, &[])?;
        }
        let program = self.select(source, &flow, &uniformity, is_subroutine)?;
        Ok(Draft { flow, uniformity, program })
    }

    fn select(
        &self,
        source: &Kernel,
        flow: &Flow,
        uniformity: &Uniformity,
        is_subroutine: bool,
    ) -> Result<Program, Error> {
        let mut program = select::select(source, flow, uniformity, &self.payload, &self.demands)?;
        program.is_subroutine = is_subroutine;
        self.after(Stage::Select, &program)?;
        tuples::form(&mut program);
        self.after(Stage::Tuples, &program)?;
        registers::leave_ssa(&mut program, flow);
        self.after(Stage::Copies, &program)?;
        Ok(program)
    }

    fn place(&mut self, source: &Kernel, draft: Draft) -> Result<Function, Error> {
        let Draft { flow, mut uniformity, mut program } = draft;
        let (interface, is_subroutine) = (&source.interface, program.is_subroutine);
        // Values that find no room in the uniform pool become per-lane: first those, then all.
        let (program, file) = loop {
            let (payload, can_demote) = (&mut self.payload, uniformity.can_demote());
            match registers::allocate(&self.isa, interface, payload, program, &flow, can_demote)? {
                Outcome::Placed(program, file) => break (program, file),
                Outcome::Homeless(values) => uniformity.demote(source, &flow, &values)?,
            }
            program = self.select(source, &flow, &uniformity, is_subroutine)?;
        };
        self.after(Stage::Schedule, &program)?;
        if self.isa.check {
            registers::check(&program, &file)
                .map_err(|faults| Error::Internal(format!("register allocation: {faults}")))?;
        }
        Ok(Function { program, flow, file })
    }
}
