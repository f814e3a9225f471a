//! Functions that a kernel calls, so that their code is there only once.

use crate::{Builtin, Error, Input, Intrinsic, Kernel, Space, Stage};
use cranelift_codegen::ir::{Inst, Type};

/// The part that an intrinsic plays in a call. Values of any scalar type can be passed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum CallOp {
    /// `(arguments) -> results`: runs this one of [`Kernel::subroutines`] in the active lanes.
    Call(u16),
    /// `() -> arguments`: in a subroutine's entry block, before any call.
    Arguments,
    /// `(results)`: the last thing that a subroutine does before each `return`, even with none.
    Results,
}

impl Kernel {
    /// How many calls can be in progress at once.
    pub const MAX_CALL_DEPTH: u8 = 8;
    /// The most that a call passes each way. A narrower value counts as a dword.
    pub const MAX_PASSED_DWORDS: u32 = 16;

    /// The kernel, and then its subroutines.
    pub fn functions(&self) -> impl Iterator<Item = &Self> + Clone {
        [self].into_iter().chain(&self.subroutines)
    }

    /// For each subroutine, the most calls that lead to it: 0 if none does.
    pub fn call_depths(&self) -> Result<Vec<u8>, Error> {
        let mut depths = vec![0; self.subroutines.len()];
        let mut callers = Vec::from_iter((!depths.is_empty()).then_some(self));
        for depth in 1..=Self::MAX_CALL_DEPTH + 1 {
            for (_, call) in std::mem::take(&mut callers).into_iter().flat_map(Self::calls) {
                if let Intrinsic::Subroutine(CallOp::Call(index)) = call
                    && let Some(callee) = self.subroutines.get(usize::from(index))
                    && std::mem::replace(&mut depths[usize::from(index)], depth) != depth
                {
                    callers.push(callee);
                }
            }
        }
        if callers.is_empty() {
            return Ok(depths);
        }
        let most = Self::MAX_CALL_DEPTH;
        Err(Error::Invalid(format!("calls are recursive, or nest deeper than {most}")))
    }

    /// Refuses what only a kernel itself can do.
    pub fn check_as_subroutine(&self) -> Result<(), Error> {
        let refuse = |what| Err(Error::Invalid(format!("a subroutine cannot have {what}")));
        if self.interface.local_bytes > 0 || !self.subroutines.is_empty() {
            return refuse("local memory or subroutines of its own".to_owned());
        }
        if self.interface.stage != Stage::Compute {
            return refuse(format!("the {} stage", self.interface.stage));
        }
        for (inst, call) in self.calls() {
            let is_refused = match call {
                // Each of these is lowered with all the others of its kernel in view.
                Intrinsic::Texel(..) | Intrinsic::Matrix(_) => true,
                Intrinsic::Ray(_) | Intrinsic::Extension(_) => true,
                // It may need a lock, which the whole group sets up.
                Intrinsic::Atomic(_, Space::Local | Space::Generic) => {
                    dwords(self.call_types(inst)[1].iter().copied()) > 1
                }
                _ => false,
            };
            if is_refused {
                return refuse(format!("`{}` of `{call}`", self.body.func.dfg.display_inst(inst)));
            }
        }
        Ok(())
    }

    /// Whether its subroutines read ids that only the kernel's own entry can work out: those that
    /// follow from the subgroup's id, where the driver's may be tiled.
    pub fn has_ids_out_of_reach(&self) -> bool {
        use Builtin::{GlobalId, LocalId, SubgroupId};
        let is_id =
            |input: &Input| matches!(input, Input::Builtin(GlobalId(_) | LocalId(_) | SubgroupId));
        self.subroutines.iter().flat_map(|it| &it.interface.inputs).any(is_id)
            && self.interface.may_be_tiled()
            && self.functions().any(|it| it.interface.inputs.contains(&Input::Builtin(SubgroupId)))
    }

    /// Every call of an intrinsic in this function.
    pub fn calls(&self) -> impl Iterator<Item = (Inst, Intrinsic)> {
        let layout = &self.body.func.layout;
        let insts = layout.blocks().flat_map(|block| layout.block_insts(block));
        insts.filter_map(|inst| Some((inst, self.body.intrinsic(inst)?)))
    }

    /// The types of the arguments of `inst`, and of its results.
    fn call_types(&self, inst: Inst) -> [Vec<Type>; 2] {
        let dfg = &self.body.func.dfg;
        [dfg.inst_args(inst), dfg.inst_results(inst)]
            .map(|values| values.iter().map(|&value| dfg.value_type(value)).collect())
    }

    /// Checks that both sides of each call agree.
    pub(crate) fn check_calls(&self) -> Result<(), String> {
        // What each subroutine takes and gives, as the first to say so has it.
        let mut signatures = vec![[None, None]; self.subroutines.len()];
        for (number, function) in self.functions().enumerate() {
            let (own, layout) = (number.checked_sub(1), &function.body.func.layout);
            let mut has_called = false;
            for (inst, call) in function.calls() {
                let Intrinsic::Subroutine(op) = call else { continue };
                let [params, results] = function.call_types(inst);
                let is_first = !has_called && layout.inst_block(inst) == layout.entry_block();
                let (callee, said) = match op {
                    CallOp::Call(index) => (Some(index.into()), [Some(params), Some(results)]),
                    CallOp::Arguments if params.is_empty() && is_first => {
                        (own, [Some(results), None])
                    }
                    CallOp::Results if results.is_empty() => (own, [None, Some(params)]),
                    _ => (None, [None, None]),
                };
                has_called = true;
                let known = callee.and_then(|callee| signatures.get_mut(callee));
                let known =
                    known.ok_or(format!("`{call}` is out of place in `{}`", function.name))?;
                for (known, types) in known.iter_mut().zip(said) {
                    let Some(types) = types else { continue };
                    if !CallOp::can_pass(types.iter().copied()) {
                        let most = Self::MAX_PASSED_DWORDS;
                        return Err(format!("`{call}` passes more than {most} dwords"));
                    }
                    if *known.get_or_insert_with(|| types.clone()) != types {
                        return Err(format!("wrong signature for `{call}` in `{}`", function.name));
                    }
                }
            }
        }
        for subroutine in &self.subroutines {
            subroutine.check_as_subroutine().map_err(|error| error.to_string())?;
            let [own, shared] = [subroutine, self].map(|it| &it.interface);
            if self.interface.stage != Stage::Compute || own.params != shared.params {
                return Err("a subroutine needs a compute kernel, and its parameters".to_owned());
            }
        }
        if self.has_ids_out_of_reach() {
            return Err(
                "with only images and a `subgroup_id`, a subroutine can read no id".to_owned()
            );
        }
        self.call_depths().map(drop).map_err(|error| error.to_string())
    }
}

impl CallOp {
    /// Whether values of these types can be the arguments of a call, or its results.
    pub fn can_pass(types: impl IntoIterator<Item = Type>) -> bool {
        dwords(types) <= Kernel::MAX_PASSED_DWORDS
    }
}

fn dwords(types: impl IntoIterator<Item = Type>) -> u32 {
    types.into_iter().map(|ty| ty.bytes().div_ceil(4)).sum()
}
