//! One work-item's state, which Cranelift's interpreter steps.

use super::memory::Memory;
use super::values::{bits_of, from_bits};
use super::{intrinsics, opcodes};
use crate::{Argument, Failure, Launch};
use cranelift_codegen::data_value::DataValue;
use cranelift_codegen::ir::{
    self, ExternalName, FuncRef, Function, GlobalValue, Inst, MemFlagsData, StackSlot, Type, Value,
};
use cranelift_interpreter::address::{Address, AddressSize};
use cranelift_interpreter::frame::Frame;
use cranelift_interpreter::instruction::DfgInstructionContext;
use cranelift_interpreter::interpreter::LibCallHandler;
use cranelift_interpreter::state::{InterpreterFunctionRef, MemoryError, State};
use cranelift_interpreter::step::{ControlFlow, CraneliftTrap, step};
use genlift_dialect::{Axis, Builtin, CallOp, Input, Intrinsic, Kernel, VmeQuery};

/// Stack slots start at multiples of this, which serves any alignment that an access can claim.
const SLOT_ALIGNMENT: u64 = 128;

#[derive(Clone, Copy)]
pub(super) struct Position {
    pub group: u32,
    pub local: u32,
    pub lanes: u32,
}

struct Caller<'a> {
    function: &'a Kernel,
    frame: Frame<'a>,
    call: Inst,
}

pub(super) struct Item<'a> {
    root: &'a Kernel,
    /// The function that it is in.
    pub kernel: &'a Kernel,
    callers: Vec<Caller<'a>>,
    /// What a call takes or gives.
    passed: Vec<u64>,
    position: Position,
    pub launch: &'a Launch,
    frame: Frame<'a>,
    /// `None` once it has returned.
    pub next: Option<Inst>,
    pub lanes: u32,
    pub lane: u32,
    pub private: Vec<u8>,
    /// What each motion-estimation handle wraps.
    pub handles: Vec<Vec<u64>>,
}

impl<'a> Item<'a> {
    pub fn new(
        kernel: &'a Kernel,
        memory: &Memory<'_>,
        launch: &'a Launch,
        position: Position,
    ) -> Result<Self, Failure> {
        let mut item = Self {
            root: kernel,
            kernel,
            callers: Vec::new(),
            passed: Vec::new(),
            position,
            launch,
            frame: Frame::new(&kernel.body.func),
            next: None,
            lanes: position.lanes,
            lane: position.local % position.lanes,
            private: Vec::new(),
            handles: Vec::new(),
        };
        item.enter(memory)?;
        Ok(item)
    }

    /// Starts the function that it is in.
    fn enter(&mut self, memory: &Memory<'_>) -> Result<(), Failure> {
        let func = &self.kernel.body.func;
        let entry = func.layout.entry_block().ok_or("the kernel has no blocks")?;
        self.next = func.layout.first_inst(entry);
        self.private.resize(self.slot_offset(None) as usize, 0);
        for (&input, &param) in
            self.kernel.interface.inputs.iter().zip(func.dfg.block_params(entry))
        {
            let bits = self
                .input(input, memory, self.position)
                .ok_or(format!("the launch does not supply `{input}`"))?;
            self.frame.set(param, from_bits(self.ty(param), bits));
        }
        Ok(())
    }

    /// The calls in progress, and then its next instruction.
    pub fn place(&self) -> Vec<Inst> {
        self.callers.iter().map(|caller| caller.call).chain(self.next).collect()
    }

    pub fn next_intrinsic(&self) -> Option<Intrinsic> {
        self.kernel.body.intrinsic(self.next?)
    }

    fn take_part_in_call(
        &mut self,
        op: CallOp,
        inst: Inst,
        memory: &Memory<'_>,
    ) -> Result<(), Failure> {
        let args = self.args(inst).into_iter().map(|(_, bits)| bits).collect();
        let passed = std::mem::replace(&mut self.passed, args);
        let CallOp::Call(index) = op else {
            self.finish_instruction(&passed);
            return Ok(());
        };
        let callee = &self.root.subroutines[usize::from(index)];
        let function = std::mem::replace(&mut self.kernel, callee);
        let frame = std::mem::replace(&mut self.frame, Frame::new(&callee.body.func));
        self.callers.push(Caller { function, frame, call: inst });
        self.enter(memory)
    }

    fn leave(&mut self) {
        self.next = None;
        if let Some(Caller { function, frame, call }) = self.callers.pop() {
            (self.kernel, self.frame, self.next) = (function, frame, Some(call));
            let results = std::mem::take(&mut self.passed);
            self.finish_instruction(&results);
        }
    }

    fn input(
        &self,
        input: Input,
        memory: &Memory<'_>,
        Position { group, local, lanes }: Position,
    ) -> Option<u64> {
        let Launch { items, group_size, ref arguments, .. } = *self.launch;
        Some(match input {
            Input::Argument { param, offset } => match *arguments.get(param.index())? {
                Argument::Bytes(ref bytes) => bytes
                    .get(offset as usize..)?
                    .iter()
                    .take(8)
                    .rev()
                    .fold(0, |bits, &byte| bits << 8 | u64::from(byte)),
                Argument::Buffer(index) => Memory::buffer_address(index) >> (8 * offset),
                Argument::Local(_) => memory.local_offsets[param.index()],
                Argument::Accelerator(_) | Argument::Texture | Argument::Sampler => return None,
            },
            Input::BufferOffset(_) => 0,
            Input::Data(section) => memory.section_address(section),
            Input::Vme(query) => self.query(query)?,
            Input::Builtin(builtin) => u64::from(match builtin {
                Builtin::GlobalId(Axis::X) => group * group_size + local,
                Builtin::LocalId(Axis::X) => local,
                Builtin::GroupId(Axis::X) => group,
                Builtin::LocalSize(Axis::X) | Builtin::EnqueuedLocalSize(Axis::X) => group_size,
                Builtin::GlobalSize(Axis::X) => items,
                Builtin::GroupCount(Axis::X) => items / group_size,
                Builtin::LocalSize(_)
                | Builtin::EnqueuedLocalSize(_)
                | Builtin::GlobalSize(_)
                | Builtin::GroupCount(_)
                | Builtin::Dimensions => 1,
                Builtin::GlobalId(_)
                | Builtin::LocalId(_)
                | Builtin::GroupId(_)
                | Builtin::GlobalOffset(_) => 0,
                Builtin::SubgroupSize => lanes,
                Builtin::SubgroupId => local / lanes,
                Builtin::SubgroupLane => local % lanes,
                _ => return None,
            }),
            _ => return None,
        })
    }

    pub fn query(&self, query: VmeQuery) -> Option<u64> {
        self.launch.arguments.iter().find_map(|argument| match argument {
            Argument::Accelerator(settings) => Some(settings[query as usize].into()),
            _ => None,
        })
    }

    pub fn dfg(&self) -> &'a ir::DataFlowGraph {
        &self.kernel.body.func.dfg
    }

    pub fn ty(&self, value: Value) -> Type {
        self.dfg().value_type(value)
    }

    /// Where `slot` starts, or where the last ends.
    pub fn slot_offset(&self, slot: Option<StackSlot>) -> u64 {
        let slots = |function: &'a Kernel| function.body.func.sized_stack_slots.iter();
        let own = slots(self.kernel).take_while(|&(other, _)| Some(other) != slot);
        let earlier = self.callers.iter().flat_map(|caller| slots(caller.function)).chain(own);
        earlier.map(|(_, data)| u64::from(data.size).next_multiple_of(SLOT_ALIGNMENT)).sum()
    }

    /// The type and bits of each argument of `inst`.
    pub fn args(&self, inst: Inst) -> Vec<(Type, u64)> {
        self.dfg()
            .inst_args(inst)
            .iter()
            .map(|&arg| (self.ty(arg), bits_of(self.frame.get(arg))))
            .collect()
    }

    pub fn result_types(&self, inst: Inst) -> Vec<Type> {
        self.dfg().inst_results(inst).iter().map(|&result| self.ty(result)).collect()
    }

    /// Gives the next instruction these results, and moves past it.
    pub fn finish_instruction(&mut self, results: &[u64]) {
        let Some(inst) = self.next else { return };
        for (&result, &bits) in self.dfg().inst_results(inst).iter().zip(results) {
            self.frame.set(result, from_bits(self.ty(result), bits));
        }
        self.next = self.kernel.body.func.layout.next_inst(inst);
    }

    /// Runs until it returns, or comes to an intrinsic that `stops` it.
    pub fn run(
        &mut self,
        stops: impl Fn(Intrinsic) -> bool,
        memory: &mut Memory<'_>,
        budget: &mut u64,
    ) -> Result<(), Failure> {
        while let Some(inst) = self.next
            && !self.next_intrinsic().is_some_and(&stops)
        {
            *budget = budget.checked_sub(1).ok_or("the interpreter's budget is spent")?;
            self.execute(inst, memory)
                .map_err(|error| format!("`{}`: {error}", self.dfg().display_inst(inst)))?;
        }
        Ok(())
    }

    pub fn execute(&mut self, inst: Inst, memory: &mut Memory<'_>) -> Result<(), Failure> {
        let hosted = match self.kernel.body.intrinsic(inst) {
            Some(Intrinsic::Subroutine(op)) => return self.take_part_in_call(op, inst, memory),
            Some(intrinsic) => Some(intrinsics::call(self, memory, intrinsic, inst)?),
            None => opcodes::execute(self, memory, inst)?,
        };
        if let Some(results) = hosted {
            self.finish_instruction(&results);
            return Ok(());
        }
        let (dfg, layout) = (self.dfg(), &self.kernel.body.func.layout);
        match step(self, DfgInstructionContext::new(inst, dfg))? {
            ControlFlow::Assign(values) => {
                self.frame.set_all(dfg.inst_results(inst), values.into_vec());
                self.finish_instruction(&[]);
            }
            // Nothing traps in the dialect: the result is some value.
            ControlFlow::Continue | ControlFlow::Trap(_) => self.finish_instruction(&[0]),
            ControlFlow::ContinueAt(block, values) => {
                self.frame.set_all(dfg.block_params(block), values.into_vec());
                self.next = layout.first_inst(block);
            }
            ControlFlow::Return(_) => self.leave(),
            _ => return Err("the dialect has no calls".into()),
        }
        Ok(())
    }
}

/// The host handles every instruction that touches memory, so the interpreter needs only the frame.
impl<'a> State<'a> for Item<'a> {
    fn get_current_function(&self) -> &'a Function {
        &self.kernel.body.func
    }

    fn current_frame(&self) -> &Frame<'a> {
        &self.frame
    }

    fn current_frame_mut(&mut self) -> &mut Frame<'a> {
        &mut self.frame
    }

    fn get_function(&self, _: FuncRef) -> Option<&'a Function> {
        None
    }

    fn get_libcall_handler(&self) -> LibCallHandler {
        |_, _| Err(CraneliftTrap::Debug)
    }

    fn push_frame(&mut self, _: &'a Function) {}

    fn pop_frame(&mut self) {}

    fn stack_address(&self, _: AddressSize, _: StackSlot, _: u64) -> Result<Address, MemoryError> {
        Err(NO_MEMORY)
    }

    fn checked_load(&self, _: Address, _: Type, _: MemFlagsData) -> Result<DataValue, MemoryError> {
        Err(NO_MEMORY)
    }

    fn checked_store(
        &mut self,
        _: Address,
        _: DataValue,
        _: MemFlagsData,
    ) -> Result<(), MemoryError> {
        Err(NO_MEMORY)
    }

    fn function_address(&self, _: AddressSize, _: &ExternalName) -> Result<Address, MemoryError> {
        Err(NO_MEMORY)
    }

    fn get_function_from_address(&self, _: Address) -> Option<InterpreterFunctionRef<'a>> {
        None
    }

    fn resolve_global_value(&self, _: GlobalValue) -> Result<DataValue, MemoryError> {
        Err(NO_MEMORY)
    }

    fn get_pinned_reg(&self) -> DataValue {
        DataValue::I64(0)
    }

    fn set_pinned_reg(&mut self, _: DataValue) {}
}

const NO_MEMORY: MemoryError = MemoryError::InvalidEntry { entry: 0, max: 0 };
