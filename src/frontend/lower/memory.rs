//! Loads, stores and copies.

use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{Type, Value};
use genlift_dialect::build::Build;
use genlift_dialect::{Access, Intrinsic, Section, Space};
use spirv::Op;

use super::bulk::Use;
use super::emit::Values;
use super::pointers::{Address, Base, Pointer, bytes_of_matrices};
use super::values::Val;
use super::{Lowerer, Operation};
use crate::frontend::memory_operands::MemoryOperands;
use crate::frontend::problem::{Result, fail, well_typed};
use crate::frontend::reader::split;
use crate::frontend::types::{Kind, Leaves, int_type};

/// The widest vector of any language.
const MAX_RUN: usize = 16;
/// A longer copy between two places in memory becomes a loop.
const MAX_UNROLLED_BYTES: u32 = 128;
/// As an alignment: whatever the scalars themselves need.
pub(super) const NATURAL: u32 = 0;

/// Splits leaves into vectors: adjacent scalars of one type.
fn runs(leaves: &[(u32, Type)]) -> impl Iterator<Item = &[(u32, Type)]> {
    let adjacent = |a: &(u32, Type), b: &(u32, Type)| *b == (a.0.wrapping_add(a.1.bytes()), a.1);
    leaves.chunk_by(adjacent).flat_map(|run| run.chunks(MAX_RUN))
}

/// `count` adjacent scalars.
pub(super) fn vector(ty: Type, count: u32) -> Leaves {
    (0..count).map(|index| (index * ty.bytes(), ty)).collect()
}

impl<'a> Lowerer<'a, '_> {
    /// Applies a load's or a store's operands to `pointer`. Returns the alignment that they claim.
    pub(super) fn memory_operands(&mut self, pointer: &mut Pointer, mut operands: &[u32]) -> u32 {
        let operands = MemoryOperands::read(&mut operands);
        pointer.volatile |= operands.is_volatile;
        pointer.scopes = self.alias_scopes(operands);
        operands.align.unwrap_or(NATURAL)
    }

    pub(super) fn load_instruction(&mut self, operation: Operation) -> Result<Val> {
        let ([pointer], operands) = split(operation.args)?;
        if self.is_built_in_size(pointer) {
            self.size_vectors.insert(operation.id);
        }
        let mut pointer = self.pointer(pointer)?;
        let align = self.memory_operands(&mut pointer, operands);
        if let Some(count) = self.odd_bytes(operation.ty)? {
            return self.load_odd_bytes(pointer, count, operation.ty);
        }
        if let Base::Descriptors { first, count } = pointer.base {
            return self.descriptor(pointer, first, count);
        }
        if let Kind::Pointer { .. } | Kind::Opaque(_) = self.ty(operation.ty).kind {
            match self.variables.symbol_at(pointer) {
                Some(Val::Pointer(index)) => {
                    let held =
                        self.pointers[index as usize].retyped(self.module.pointee(operation.ty)?);
                    return Ok(self.add_pointer(held));
                }
                Some(handle) => return Ok(handle),
                None => {}
            }
        }
        let pointer = pointer.expecting(operation.ty);
        if let Some(value) = self.load_bulk(operation.id, pointer, align)? {
            return Ok(value);
        }
        self.read_late(pointer, if pointer.dynamic.is_some() { Use::Memory } else { Use::Cell });
        let values = self.load_whole(pointer, align)?;
        Ok(self.add(&values))
    }

    pub(super) fn store_instruction(&mut self, operands: &[u32]) -> Result<()> {
        let ([pointer, value], operands) = split(operands)?;
        if self.module.tables.contains_key(&pointer) {
            return Ok(());
        }
        let (id, mut pointer, value) = (pointer, self.pointer(pointer)?, self.get(value)?.1);
        if let Val::Stored(index) = value
            && let place = self.pointers[index as usize]
            && self.can_name(id, pointer.pointee, place)
        {
            self.check_alike(pointer.pointee, place.pointee)?;
            // The variable becomes a name for the place of the value.
            self.replace_value(id, Val::Pointer(index));
            return Ok(());
        }
        let align = self.memory_operands(&mut pointer, operands);
        self.store(pointer, value, align)
    }

    /// Stores a value of the type that `pointer` points to.
    pub(super) fn store(&mut self, pointer: Pointer, value: Val, align: u32) -> Result<()> {
        if self.store_symbol(pointer, value) || self.store_bulk(pointer, value, align)? {
            return Ok(());
        }
        let values = self.leaves_of(value)?;
        if let Some(count) = self.odd_bytes(pointer.pointee)? {
            return self.store_odd_bytes(pointer, count, &values);
        }
        self.store_leaves(
            pointer,
            &self.module.leaves(pointer.pointee, pointer.matrix)?,
            &values,
            align,
        )
    }

    /// All the leaves of what `pointer` points to.
    pub(super) fn load_whole(&mut self, pointer: Pointer, align: u32) -> Result<Values> {
        self.load_leaves(pointer, &self.module.leaves(pointer.pointee, pointer.matrix)?, align)
    }

    pub(super) fn load_leaves(
        &mut self,
        pointer: Pointer,
        leaves: &[(u32, Type)],
        align: u32,
    ) -> Result<Values> {
        let mut values = Values::new();
        if let Base::Variable(variable) = pointer.base {
            for &(offset, ty) in leaves {
                values.push(self.read_variable(variable, pointer, offset, ty)?);
            }
            return Ok(values);
        }
        for run in runs(leaves) {
            let (start, ty) = run[0];
            if let Some(bytes) =
                self.constant_bytes(pointer.offset(start.into()), ty.bytes() as usize * run.len())
            {
                let bits = |scalar: &[u8]| {
                    scalar.iter().rev().fold(0, |high, &low| high << 8 | u64::from(low))
                };
                values.extend(
                    bytes
                        .chunks(ty.bytes() as usize)
                        .map(|scalar| self.e.constant(ty, bits(scalar))),
                );
                continue;
            }
            let (access, address) = self.access(pointer, run[0], align)?;
            let args: Values = [address.value].into_iter().chain(address.element).collect();
            values.extend(self.e.call(Intrinsic::Load(access), &args, &[ty; MAX_RUN][..run.len()]));
        }
        Ok(values)
    }

    pub(super) fn store_leaves(
        &mut self,
        pointer: Pointer,
        leaves: &[(u32, Type)],
        values: &[Value],
        align: u32,
    ) -> Result<()> {
        well_typed(
            values.iter().map(|&value| self.e.ty(value)).eq(leaves.iter().map(|leaf| leaf.1)),
        )?;
        self.note_write(pointer);
        if let Base::Variable(variable) = pointer.base {
            return leaves.iter().zip(values).try_for_each(|(leaf, &value)| {
                self.write_variable(variable, pointer, leaf.0, value)
            });
        }
        check_writable(pointer.space())?;
        let mut values = values.iter().copied();
        for run in runs(leaves) {
            let (access, address) = self.access(pointer, run[0], align)?;
            let args: Values = [address.value]
                .into_iter()
                .chain(values.by_ref().take(run.len()))
                .chain(address.element)
                .collect();
            self.e.call(Intrinsic::Store(access), &args, &[]);
        }
        Ok(())
    }

    pub(super) fn access(
        &mut self,
        pointer: Pointer,
        (offset, ty): (u32, Type),
        align: u32,
    ) -> Result<(Access, Address)> {
        let claimed =
            if align == NATURAL { ty.bytes() } else { 1 << (align | offset).trailing_zeros() };
        let pointer = pointer.offset(offset.into());
        let address = self.address(pointer)?;
        let volatile =
            pointer.volatile && !matches!(address.space, Space::Constant | Space::Uniform(_));
        Ok((
            Access::new(address.space, claimed.max(pointer.known_align()))
                .with_volatile(volatile)
                .with_scopes(pointer.scopes),
            address,
        ))
    }

    /// The bytes at a known place in constant data, unless the loader patches them.
    fn constant_bytes(&self, pointer: Pointer, size: usize) -> Option<&'a [u8]> {
        let (Base::Data(Section::Constant), None) = (pointer.base, pointer.dynamic) else {
            return None;
        };
        let (data, start) = (&self.module.data, usize::try_from(pointer.offset).ok()?);
        let bytes = data.constant.get(start..)?.get(..size)?;
        let next = data.pointers.partition_point(|other| {
            other.section == Section::Constant && other.offset as usize + 8 <= start
        });
        let patched = data.pointers.get(next).is_some_and(|other| {
            other.section == Section::Constant && (other.offset as usize) < start + size
        });
        (!patched).then_some(bytes)
    }

    pub(super) fn copy_instruction(&mut self, op: Op, operands: &[u32]) -> Result<()> {
        let ([target, source], mut operands) = split(operands)?;
        let (mut target, mut source) = (self.pointer(target)?, self.pointer(source)?);
        self.read_late(source, Use::Memory);
        let mut size = None;
        if op == Op::CopyMemorySized {
            let ([id], rest) = split(operands)?;
            (size, operands) = (Some(self.e.at_least_32_bits(self.scalar(id)?, false)), rest);
        }
        match (target.stretch.take(), source.stretch.take()) {
            (None, None) => {}
            (Some(stretch @ 1..), other) if other == Some(stretch) && size.is_some() => {
                size = size.map(|bytes| self.e.imul(bytes, self.e.int(bytes, stretch.into())));
            }
            _ => return Err(bytes_of_matrices()),
        }
        let first = MemoryOperands::read(&mut operands);
        let second = if operands.is_empty() { first } else { MemoryOperands::read(&mut operands) };
        target.volatile |= first.is_volatile;
        source.volatile |= target.volatile || second.is_volatile;
        let align = first.align.map_or(NATURAL, |align| align.min(second.align.unwrap_or(1)));
        match size
            .map(|size| (size, self.e.bits_of(size).and_then(|bits| u32::try_from(bits).ok())))
        {
            Some((_, Some(bytes))) => self.copy_bytes(target, source, bytes, align.max(1)),
            Some((size, None)) => self.copy_loop(target, source, size, &vector(int_type(1), 1), 1),
            None if self.module.is_kernel => {
                self.copy_bytes(target, source, self.ty(target.pointee).size, align.max(1))
            }
            None if self.can_stay(source, align) => {
                let value = self.add_stored(source);
                self.store(target, value, align)
            }
            None => {
                // The two sides may have different layouts.
                let values = self.load_leaves(
                    source,
                    &self.module.leaves(source.pointee, source.matrix)?,
                    align,
                )?;
                self.store_leaves(
                    target,
                    &self.module.leaves(target.pointee, target.matrix)?,
                    &values,
                    align,
                )
            }
        }
    }

    pub(super) fn copy_bytes(
        &mut self,
        target: Pointer,
        source: Pointer,
        size: u32,
        align: u32,
    ) -> Result<()> {
        let cells =
            [target, source].into_iter().find_map(|pointer| self.cells_within(pointer, size));
        let common_align = align.max(target.known_align().min(source.known_align()));
        let unit = int_type(1 << (common_align | size | I32.bytes()).trailing_zeros());
        let mut leaves = match cells {
            Some(cells) => cells,
            None if size <= MAX_UNROLLED_BYTES => vector(unit, size / unit.bytes()),
            None => {
                let step = 1 << (size | (4 * unit.bytes())).trailing_zeros();
                let steps = self.e.i32(size / step);
                return self.copy_loop(
                    target,
                    source,
                    steps,
                    &vector(unit, step / unit.bytes()),
                    unit.bytes(),
                );
            }
        };
        leaves.retain(|&mut (offset, ty)| {
            let symbol =
                self.variables.symbol_at(source.offset(offset.into())).filter(|_| ty == I64);
            !symbol.is_some_and(|symbol| self.store_symbol(target.offset(offset.into()), symbol))
        });
        let values = self.load_leaves(source, &leaves, align)?;
        self.store_leaves(target, &leaves, &values, align)
    }

    /// The cells of a promoted variable, if they are exactly the `size` bytes at `pointer`.
    fn cells_within(&self, pointer: Pointer, size: u32) -> Option<Leaves> {
        let (Base::Variable(variable), None) = (pointer.base, pointer.dynamic) else { return None };
        let (shape, start) = (self.variables.shape(variable), u32::try_from(pointer.offset).ok()?);
        let cells = &shape[self.variables.overlapping(variable, pointer.offset, size)];
        let exact = cells.first()?.0 == start
            && cells.iter().map(|cell| cell.1.bytes()).sum::<u32>() == size;
        exact.then(|| cells.iter().map(|&(offset, ty)| (offset - start, ty)).collect())
    }

    /// Copies `count` adjacent runs of `leaves`.
    fn copy_loop(
        &mut self,
        target: Pointer,
        source: Pointer,
        count: Value,
        leaves: &[(u32, Type)],
        align: u32,
    ) -> Result<()> {
        let (e, step) = (self.e, leaves.iter().map(|leaf| leaf.1.bytes()).sum());
        let copy_one = |state: &[Value]| {
            let values = self.load_leaves(self.advance(source, state[0], step), leaves, align)?;
            self.store_leaves(self.advance(target, state[0], step), leaves, &values, align)?;
            Ok(Values::from_slice(&[e.iadd(state[0], e.int(count, 1))]))
        };
        well_typed(e.ty(count).is_int())?;
        e.repeat(&[e.int(count, 0)], |state| e.ult(state[0], count), copy_one).map(drop)
    }
}

pub(super) fn check_writable(space: Space) -> Result<()> {
    if matches!(space, Space::Constant | Space::Uniform(_)) {
        fail!("the instruction writes to read-only memory");
    }
    Ok(())
}
