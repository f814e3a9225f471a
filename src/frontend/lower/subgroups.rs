//! Subgroup operations: Khronos's, the older `KHR` ones, and Intel's.

use cranelift_codegen::ir::types::{I8, I32, I64};
use cranelift_codegen::ir::{Opcode, Type, Value};
use genlift_dialect::build::Build;
use genlift_dialect::{Access, Builtin, GroupOp, Intrinsic, SubgroupOp};
use spirv::{BuiltIn, GroupOperation, Op};

use super::emit::{Emitter, Values};
use super::memory::{NATURAL, check_writable};
use super::values::Val;
use super::{Lowerer, Operation};
use crate::frontend::problem::{Problem, Result, fail, well_typed};
use crate::frontend::reader::{Id, enumerant, split, take};

/// No thread has more lanes than a ballot's first dword has bits.
const MAX_LANES: u32 = 32;

fn has_scope(op: Op) -> bool {
    (Op::GroupNonUniformElect..=Op::GroupNonUniformQuadSwap).contains(&op)
        || op == Op::GroupNonUniformRotateKHR
}

pub(super) fn is_subgroup_operation(op: Op) -> bool {
    has_scope(op)
        || op == Op::GroupNonUniformPartitionEXT
        || (Op::SubgroupShuffleINTEL..=Op::SubgroupBlockReadINTEL).contains(&op)
        || matches!(
            op,
            Op::SubgroupBallotKHR | Op::SubgroupFirstInvocationKHR | Op::SubgroupReadInvocationKHR
        )
        || matches!(op, Op::SubgroupAllKHR | Op::SubgroupAnyKHR | Op::SubgroupAllEqualKHR)
}

pub(crate) fn combining(op: Op) -> Option<GroupOp> {
    Some(match op {
        Op::GroupNonUniformIAdd | Op::GroupIAdd => GroupOp::Add,
        Op::GroupNonUniformFAdd | Op::GroupFAdd => GroupOp::FAdd,
        Op::GroupNonUniformIMul | Op::GroupIMulKHR => GroupOp::Mul,
        Op::GroupNonUniformFMul | Op::GroupFMulKHR => GroupOp::FMul,
        Op::GroupNonUniformSMin | Op::GroupSMin => GroupOp::SMin,
        Op::GroupNonUniformUMin | Op::GroupUMin => GroupOp::UMin,
        Op::GroupNonUniformFMin | Op::GroupFMin => GroupOp::FMin,
        Op::GroupNonUniformSMax | Op::GroupSMax => GroupOp::SMax,
        Op::GroupNonUniformUMax | Op::GroupUMax => GroupOp::UMax,
        Op::GroupNonUniformFMax | Op::GroupFMax => GroupOp::FMax,
        Op::GroupNonUniformBitwiseAnd
        | Op::GroupNonUniformLogicalAnd
        | Op::GroupBitwiseAndKHR
        | Op::GroupLogicalAndKHR => GroupOp::And,
        Op::GroupNonUniformBitwiseOr
        | Op::GroupNonUniformLogicalOr
        | Op::GroupBitwiseOrKHR
        | Op::GroupLogicalOrKHR => GroupOp::Or,
        Op::GroupNonUniformBitwiseXor
        | Op::GroupNonUniformLogicalXor
        | Op::GroupBitwiseXorKHR
        | Op::GroupLogicalXorKHR => GroupOp::Xor,
        _ => return None,
    })
}

impl Emitter<'_> {
    pub fn subgroup(&self, op: SubgroupOp, value: Value) -> Value {
        self.call_for(self.ty(value), Intrinsic::Subgroup(op), &[value])
    }

    /// A pointer argument stays in sight, so that the access can still go to its surface.
    fn first_lanes_address(&self, address: Value) -> Value {
        let (mut base, mut offsets) = (address, Values::new());
        while let Some([left, right]) = self.operands_of(Opcode::Iadd, base) {
            base = left;
            offsets.push(right);
        }
        let first = |value| self.subgroup(SubgroupOp::BroadcastFirst, value);
        if self.ty(base) != I64 || !self.params(self.entry).contains(&base) {
            return first(address);
        }
        let offset = offsets.into_iter().reduce(|a, b| self.iadd(a, b));
        offset.map_or(base, |offset| self.iadd(base, first(offset)))
    }

    pub fn shuffle(&self, value: Value, lane: Value) -> Value {
        self.call_for(
            self.ty(value),
            Intrinsic::Subgroup(SubgroupOp::Shuffle),
            &[value, self.resize(I32, lane)],
        )
    }

    pub fn equal(&self, a: Value, b: Value) -> Value {
        if self.ty(a).is_float() { self.feq(a, b) } else { self.eq(a, b) }
    }

    pub fn ballot(&self, boolean: Value) -> Value {
        self.check(self.ty(boolean) == I8);
        self.call_for(I32, Intrinsic::Subgroup(SubgroupOp::Ballot), &[boolean])
    }

    fn all(&self, boolean: Value) -> Value {
        self.not(self.ballot(self.not(boolean)))
    }
}

impl Lowerer<'_, '_> {
    pub(super) fn subgroup_operation(&mut self, mut operation: Operation) -> Result<Val> {
        if has_scope(operation.op) {
            let ([scope], args) = split(operation.args)?;
            if self.literal(scope)? != spirv::Scope::Subgroup as u32 {
                return Err(Problem::unsupported("a scope other than Subgroup"));
            }
            operation.args = args;
        }
        self.within_subgroup(operation)
    }

    /// `operation` comes without its scope.
    pub(super) fn within_subgroup(&mut self, operation: Operation) -> Result<Val> {
        let (e, op) = (self.e, operation.op);
        if let Some(combine) = combining(op) {
            return self.reduce_lanes(combine, operation);
        }
        let lane = self.built_in(Builtin::SubgroupLane);
        let index = |value| e.resize(I32, value);
        match op {
            Op::GroupNonUniformElect => {
                Ok(self.add(&[e.eq(lane, e.subgroup(SubgroupOp::BroadcastFirst, lane))]))
            }
            Op::GroupNonUniformAll | Op::SubgroupAllKHR | Op::GroupAll => {
                self.map(operation, |[a]| e.all(a))
            }
            Op::GroupNonUniformAny | Op::SubgroupAnyKHR | Op::GroupAny => {
                self.map(operation, |[a]| e.ne(e.ballot(a), e.i32(0)))
            }
            Op::GroupNonUniformAllEqual | Op::SubgroupAllEqualKHR => {
                let [vector] = self.operands(operation.args)?;
                let same = vector.iter().fold(e.constant(I8, 1), |same, &own| {
                    e.and(same, e.equal(own, e.subgroup(SubgroupOp::BroadcastFirst, own)))
                });
                Ok(self.add(&[e.all(same)]))
            }
            Op::GroupNonUniformBroadcastFirst | Op::SubgroupFirstInvocationKHR => {
                self.map(operation, |[a]| e.subgroup(SubgroupOp::BroadcastFirst, a))
            }
            Op::GroupNonUniformBroadcast
            | Op::GroupBroadcast
            | Op::SubgroupReadInvocationKHR
            | Op::GroupNonUniformShuffle
            | Op::SubgroupShuffleINTEL => self.map(operation, |[a, from]| e.shuffle(a, from)),
            Op::GroupNonUniformShuffleXor | Op::SubgroupShuffleXorINTEL => {
                self.map(operation, |[a, mask]| e.shuffle(a, e.xor(lane, index(mask))))
            }
            Op::GroupNonUniformShuffleUp => {
                self.map(operation, |[a, delta]| e.shuffle(a, e.isub(lane, index(delta))))
            }
            Op::GroupNonUniformShuffleDown => {
                self.map(operation, |[a, delta]| e.shuffle(a, e.iadd(lane, index(delta))))
            }
            Op::SubgroupShuffleUpINTEL => self.map(operation, |[previous, current, delta]| {
                let from = e.isub(lane, index(delta));
                e.select(e.is_negative(from), e.shuffle(previous, from), e.shuffle(current, from))
            }),
            Op::SubgroupShuffleDownINTEL => {
                let size = self.built_in(Builtin::SubgroupSize);
                self.map(operation, |[current, next, delta]| {
                    let from = e.iadd(lane, index(delta));
                    e.select(e.ult(from, size), e.shuffle(current, from), e.shuffle(next, from))
                })
            }
            Op::GroupNonUniformRotateKHR => {
                let cluster =
                    operation.args.get(2).map_or(Ok(MAX_LANES), |&size| self.literal(size))?;
                let within = e.i32(cluster.wrapping_sub(1));
                self.map(operation, |[a, delta]| {
                    e.shuffle(a, e.bit_select(within, e.iadd(lane, index(delta)), lane))
                })
            }
            Op::GroupNonUniformQuadBroadcast => self.map(operation, |[a, corner]| {
                e.shuffle(a, e.bit_select(e.i32(3), index(corner), lane))
            }),
            Op::GroupNonUniformQuadSwap => self.map(operation, |[a, direction]| {
                e.shuffle(a, e.xor(lane, e.iadd(index(direction), e.i32(1))))
            }),
            Op::GroupNonUniformBallot | Op::SubgroupBallotKHR => {
                let (mask, zero) =
                    (e.ballot(self.scalar(take::<1>(operation.args)?[0])?), e.i32(0));
                Ok(self.add(&[mask, zero, zero, zero]))
            }
            Op::GroupNonUniformPartitionEXT => {
                let ([vector], zero) = (self.operands(operation.args)?, e.i32(0));
                Ok(self.add(&[e.partition(&vector, lane)?, zero, zero, zero]))
            }
            Op::SubgroupBlockReadINTEL => {
                let (result, [pointer]) = (self.ty(operation.ty), take(operation.args)?);
                let ty = result.element()?;
                well_typed(result.leaves <= 16)?;
                let (access, address) = self.block_access(pointer, ty)?;
                let types = vec![ty; result.leaves as usize];
                Ok(self.add(&e.call(Intrinsic::BlockLoad(access), &[address], &types)))
            }
            _ => self.inspect_ballot(operation, lane).map(|result| self.add(&[result])),
        }
    }

    fn reduce_lanes(&mut self, combine: GroupOp, operation: Operation) -> Result<Val> {
        let (e, ([kind], args)) = (self.e, split(operation.args)?);
        // The identity of `And` is all ones, which is not a Boolean.
        let is_logical_and =
            matches!(operation.op, Op::GroupNonUniformLogicalAnd | Op::GroupLogicalAndKHR);
        let finish = |total| if is_logical_and { e.and(total, e.int(total, 1)) } else { total };
        let op = match enumerant(kind, GroupOperation::from_u32)? {
            GroupOperation::Reduce => SubgroupOp::Reduce(combine),
            GroupOperation::InclusiveScan => SubgroupOp::InclusiveScan(combine),
            GroupOperation::ExclusiveScan => SubgroupOp::ExclusiveScan(combine),
            GroupOperation::ClusteredReduce => match self.literal(take::<2>(args)?[1])? {
                size if size.is_power_of_two() => {
                    SubgroupOp::ClusteredReduce(combine, size.min(MAX_LANES) as u8)
                }
                size => fail!("the cluster size {size} is not a power of two"),
            },
            kind => {
                let ([vector], [mask]) =
                    (self.operands(args)?, self.operands(&take::<2>(args)?[1..])?);
                let lane = self.built_in(Builtin::SubgroupLane);
                let totals = e.within_partition((combine, kind), &vector, mask[0], lane)?;
                return Ok(self.add(&totals.into_iter().map(finish).collect::<Values>()));
            }
        };
        self.map(Operation { args, ..operation }, |[a]| {
            e.check(e.ty(a).is_float() == combine.is_float());
            finish(e.subgroup(op, a))
        })
    }

    fn inspect_ballot(&mut self, operation: Operation, lane: Value) -> Result<Value> {
        let (e, op) = (self.e, operation.op);
        let (kind, args) = if op == Op::GroupNonUniformBallotBitCount {
            split(operation.args)?
        } else {
            ([0], operation.args)
        };
        let [ballot] = self.operands(args)?;
        let mask = e.and(ballot[0], self.all_lanes());
        let bit = |mask, index| e.ne(e.and(e.ushr(mask, index), e.i32(1)), e.i32(0));
        Ok(match op {
            Op::GroupNonUniformInverseBallot => bit(mask, lane),
            Op::GroupNonUniformBallotBitExtract => bit(mask, self.scalar(take::<2>(args)?[1])?),
            Op::GroupNonUniformBallotFindLSB => e.ctz(mask),
            Op::GroupNonUniformBallotFindMSB => e.isub(e.i32(31), e.clz(mask)),
            _ => e.popcnt(match enumerant(kind[0], GroupOperation::from_u32)? {
                GroupOperation::InclusiveScan => {
                    e.and(mask, self.lane_mask(BuiltIn::SubgroupLeMask))
                }
                GroupOperation::ExclusiveScan => {
                    e.and(mask, self.lane_mask(BuiltIn::SubgroupLtMask))
                }
                _ => mask,
            }),
        })
    }

    fn block_access(&mut self, pointer: Id, ty: Type) -> Result<(Access, Value)> {
        let (e, mut pointer) = (self.e, self.pointer(pointer)?);
        // The hardware's block message has one address, and some kernels count on whose it is.
        pointer.dynamic = pointer.dynamic.map(|address| e.first_lanes_address(address));
        let (access, address) = self.access(pointer, (0, ty), NATURAL)?;
        well_typed(address.element.is_none())?;
        Ok((access, address.value))
    }

    pub(super) fn block_write(&mut self, operands: &[u32]) -> Result<()> {
        let ([pointer], data) = split(operands)?;
        let [values] = self.operands(data)?;
        let ty = self.e.ty(values[0]);
        well_typed(values.len() <= 16 && values.iter().all(|&value| self.e.ty(value) == ty))?;
        let (access, address) = self.block_access(pointer, ty)?;
        check_writable(access.space)?;
        let args: Values = [address].into_iter().chain(values).collect();
        self.e.call(Intrinsic::BlockStore(access), &args, &[]);
        Ok(())
    }
}
