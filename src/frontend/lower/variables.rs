//! Variables: promoted to SSA where possible, else given a stack slot or local memory.
//!
//! A promoted variable is a row of *cells* that cover its bytes: one for each leaf of its type,
//! and more for the padding, which a union may use.

use genlift_dialect::build::Build;
use std::ops::Range;
use std::rc::Rc;

use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{StackSlot, StackSlotData, StackSlotKind, Type, Value};
use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};
use genlift_dialect::{Binding, ParamKind, RayValue, Section, Space, Stage};
use smallvec::SmallVec;
use spirv::{BuiltIn, Decoration, FunctionParameterAttribute, StorageClass};

use super::entry::Setup;
use super::pointers::{Base, Pointer, bytes_of_matrices};
use super::rays::ray_value;
use super::ssa::Variable;
use super::values::Val;
use super::{Lowerer, Operation};
use crate::frontend::globals::{Global, GlobalRef, Home};
use crate::frontend::problem::{Problem, Result, fail, well_typed};
use crate::frontend::reader::Id;
use crate::frontend::tables::MAX_SELECTED_CELLS;
use crate::frontend::types::{Kind, MatrixLayout, TypeRef, int_type};
use crate::limits;

/// A larger variable would only be spilled.
const MAX_PROMOTED_BYTES: u32 = 4096;
/// The alignment of the start of a buffer, as the drivers guarantee it.
const BUFFER_ALIGN: u32 = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct VariableRef(u32);
entity_impl!(VariableRef);

/// The offset and type of each cell.
type Shape = Rc<[(u32, Type)]>;

#[derive(Default)]
pub(super) struct Variables {
    promoted: PrimaryMap<VariableRef, Promoted>,
    cells: Vec<Cell>,
    shapes: SecondaryMap<TypeRef, Option<Shape>>,
    pub accesses: usize,
}

struct Promoted {
    id: Id,
    shape: Shape,
    first_cell: usize,
    has_escaped: bool,
}

#[derive(Clone, Copy)]
struct Cell {
    ssa: Variable,
    content: Content,
}

#[derive(Clone, Copy)]
enum Content {
    Untouched,
    /// A scalar, which the SSA builder tracks.
    Scalar,
    /// A handle, or a pointer into a promoted variable. It is the only thing ever stored here, so
    /// every load gives it, whatever the control flow.
    Symbol(Val),
    /// A scalar that the entry block gives, and that needs no search. A store makes the variable escape.
    Fixed(Value),
}

impl Variables {
    pub fn shape(&self, variable: VariableRef) -> Shape {
        self.promoted[variable].shape.clone()
    }

    /// The cells that overlap `size` bytes at `offset`.
    pub fn overlapping(&self, variable: VariableRef, offset: i64, size: u32) -> Range<usize> {
        let shape = &self.promoted[variable].shape;
        let first = shape.partition_point(|&(start, ty)| i64::from(start + ty.bytes()) <= offset);
        let end = offset.saturating_add(size.into());
        first
            ..first
                + shape[first..].iter().take_while(|&&(start, _)| i64::from(start) < end).count()
    }

    fn cell(&mut self, variable: VariableRef, index: usize) -> &mut Cell {
        self.accesses += 1;
        &mut self.cells[self.promoted[variable].first_cell + index]
    }

    /// The cell that is exactly the pointer-sized scalar at `pointer`.
    fn symbol_cell(&mut self, pointer: Pointer) -> Option<&mut Cell> {
        let (Base::Variable(variable), None) = (pointer.base, pointer.dynamic) else { return None };
        let index = self.overlapping(variable, pointer.offset, I64.bytes()).next()?;
        let (start, ty) = self.promoted[variable].shape[index];
        (i64::from(start) == pointer.offset && ty == I64).then(|| self.cell(variable, index))
    }

    /// The handle or symbolic pointer that is stored at `pointer`.
    pub fn symbol_at(&mut self, pointer: Pointer) -> Option<Val> {
        match self.symbol_cell(pointer)?.content {
            Content::Symbol(symbol) => Some(symbol),
            _ => None,
        }
    }
}

impl Lowerer<'_, '_> {
    pub(super) fn local_variable(&mut self, operation: Operation) -> Result<Val> {
        let target = self.module.pointee(operation.ty)?;
        if let Some(&offset) = self.module.tables.get(&operation.id) {
            let table = Pointer::new(Base::Data(Section::Constant), target, BUFFER_ALIGN);
            return Ok(self.add_pointer(table.offset(offset.into())));
        }
        let pointer = self.frame_variable(operation.id, target)?;
        let is_overwritten = self.frame.cfg.locals.is_copy(operation.id);
        if let Some(&initializer) = operation.args.get(1).filter(|_| !is_overwritten) {
            let value = self.get(initializer)?.1;
            self.store(pointer, value, 1)?;
        }
        Ok(self.add_pointer(pointer))
    }

    /// A variable that lives until the call at hand returns.
    pub(super) fn frame_variable(
        &mut self,
        id: Id,
        target: (StorageClass, TypeRef),
    ) -> Result<Pointer> {
        let pointer = self.private_variable(id, target)?;
        if let Base::Variable(variable) = pointer.base {
            // Without a definition, a read in a loop would get the last trip's value.
            for (index, &(_, ty)) in self.variables.shape(variable).iter().enumerate() {
                let zero = self.e.constant(ty, 0);
                self.e.write(self.variables.cell(variable, index).ssa, zero);
            }
        }
        Ok(pointer)
    }

    /// A callee gets its own copy of what a `ByVal` parameter points to.
    pub(super) fn copy_if_by_value(&mut self, param: Id, arg: Val) -> Result<Val> {
        let Val::Pointer(index) = arg else { return Ok(arg) };
        if !self.module.is_kernel
            || !self.module.annotated(param).has_attribute(FunctionParameterAttribute::ByVal)
        {
            return Ok(arg);
        }
        let source = self.pointers[index as usize];
        let copy = self.frame_variable(param, (source.class, source.pointee))?;
        self.copy_bytes(copy, source, self.ty(source.pointee).size, 1)?;
        Ok(self.add_pointer(copy))
    }

    /// Whether a variable of this type can do without an address.
    pub(super) fn is_promotable(&self, ty: TypeRef) -> bool {
        let ty = self.ty(ty);
        let is_query = matches!(ty.kind, Kind::Opaque(spirv::Op::TypeRayQueryKHR));
        ty.size.max(ty.leaves) <= MAX_PROMOTED_BYTES && !is_query
    }

    fn private_variable(&mut self, id: Id, target: (StorageClass, TypeRef)) -> Result<Pointer> {
        if self.is_promotable(target.1) && !self.in_memory.all && !self.in_memory.ids.contains(&id)
        {
            let (shape, first_cell) = (self.shape_of(target.1)?, self.variables.cells.len());
            for &(_, ty) in shape.iter() {
                let zero = self.e.constant(ty, 0);
                let ssa = self.e.ssa.borrow_mut().declare(ty, zero);
                self.variables.cells.push(Cell { ssa, content: Content::Untouched });
            }
            let variable = self.variables.promoted.push(Promoted {
                id,
                shape,
                first_cell,
                has_escaped: false,
            });
            return Ok(Pointer::new(Base::Variable(variable), target, MAX_PROMOTED_BYTES));
        }
        self.stack_variable(id, target)
    }

    /// Nothing is recursive, so every inlined copy of a variable can have the same slot.
    pub(super) fn stack_variable(
        &mut self,
        id: Id,
        target: (StorageClass, TypeRef),
    ) -> Result<Pointer> {
        let (ty, align) = (self.ty(target.1), self.module.alignment(id, target.1));
        let slot = match self.stack_slots.get(&id) {
            Some(&slot) => slot,
            None => self.stack_slot(ty.size, align)?,
        };
        self.stack_slots.insert(id, slot);
        Ok(Pointer::new(Base::Stack(slot), target, align))
    }

    pub(super) fn stack_slot(&mut self, size: u32, align: u32) -> Result<StackSlot> {
        self.private_bytes += u64::from(size);
        if self.private_bytes > limits::PRIVATE_BYTES {
            return Err(Problem::limit(
                "the size in bytes of private memory",
                limits::PRIVATE_BYTES,
            ));
        }
        Ok(self.uncounted_slot(size, align))
    }

    /// A slot whose maker has a limit of its own.
    pub(super) fn uncounted_slot(&mut self, size: u32, align: u32) -> StackSlot {
        let data = StackSlotData::new(
            StackSlotKind::ExplicitSlot,
            size.max(1),
            align.trailing_zeros() as u8,
        );
        self.e.cursor().func.create_sized_stack_slot(data)
    }

    fn shape_of(&mut self, ty: TypeRef) -> Result<Shape> {
        if let Some(shape) = &self.variables.shapes[ty] {
            return Ok(shape.clone());
        }
        let (size, mut leaves) =
            (self.ty(ty).size, self.module.leaves(ty, MatrixLayout::default())?);
        leaves.retain(|leaf| leaf.0 < size);
        leaves.sort_by_key(|leaf| leaf.0);
        let (mut cells, mut end) = (Vec::with_capacity(leaves.len()), 0);
        for (offset, leaf) in
            leaves.into_iter().map(|(offset, leaf)| (offset, Some(leaf))).chain([(size, None)])
        {
            while end < offset {
                let padding = int_type(1 << (end | 4).trailing_zeros().min((offset - end).ilog2()));
                cells.push((end, padding));
                end += padding.bytes();
            }
            if let Some(leaf) = leaf.filter(|_| end == offset) {
                cells.push((offset, leaf));
                end += leaf.bytes();
            }
        }
        Ok(self.variables.shapes[ty].insert(cells.into()).clone())
    }

    /// A pointer to a module-scope variable. It holds no CLIF value, so any block can use it.
    pub(super) fn global_variable(&mut self, global: GlobalRef) -> Result<Pointer> {
        let Global { id, ty, pointee, initializer, home, .. } = self.module.variables[global];
        let (target, annotated) = (self.module.pointee(ty)?, self.module.annotated(id));
        let align = self.module.alignment(id, pointee);
        let mut pointer = match home {
            Home::Data(section, offset) => {
                Pointer::new(Base::Data(section), target, align.min(64)).offset(offset.into())
            }
            Home::Buffer { first, count: Some(count) } => {
                Pointer::new(Base::Buffers { first, count }, target, BUFFER_ALIGN)
            }
            Home::Buffer { first, count: None } => Pointer::new(
                Base::Memory(self.buffer_space(Binding::Direct(first))),
                target,
                BUFFER_ALIGN,
            ),
            Home::Descriptors { first, count } => {
                Pointer::new(Base::Descriptors { first, count }, target, 1)
            }
            Home::Workgroup => {
                let start = self.workgroup.place(self.module, global)?;
                Pointer::new(Base::Memory(Space::Local), target, align).offset(start.into())
            }
            Home::IncomingPayload => {
                self.require(RayValue::IncomingPayload, target.0)?;
                Pointer::new(Base::IncomingPayload, target, BUFFER_ALIGN)
            }
            Home::ShaderRecord => {
                self.require(RayValue::LaunchId, target.0)?;
                Pointer::new(Base::ShaderRecord, target, BUFFER_ALIGN)
            }
            Home::Private if self.subroutine_results.is_some() => {
                if !self.passed_globals.contains(&id) {
                    fail!("a subroutine cannot reach the variable {}", annotated.label());
                }
                self.private_variable(id, target)?
            }
            Home::Private | Home::BuiltIn(_) | Home::PushConstants | Home::HitAttributes => {
                let pointer = self.private_variable(id, target)?;
                let setup = match home {
                    Home::BuiltIn(built_in) if self.fix_built_in(pointer, built_in)? => None,
                    Home::BuiltIn(built_in) => Some(Setup::BuiltIn(pointer, built_in)),
                    Home::HitAttributes => Some(Setup::HitAttributes(pointer)),
                    Home::PushConstants => Some(Setup::PushConstants(pointer)),
                    _ => initializer.map(|constant| Setup::Initialize(pointer, constant)),
                };
                self.setup.extend(setup);
                pointer
            }
            Home::Imported => {
                fail!("variable {} is imported, and nothing defines it", annotated.label())
            }
            Home::Unsupported(class) => {
                return Err(Problem::unsupported(format_args!(
                    "the {class:?} variable {}",
                    annotated.label()
                )));
            }
        };
        pointer.volatile =
            annotated.has(Decoration::Volatile) || annotated.has(Decoration::Coherent);
        Ok(pointer)
    }

    /// Spares the reads of a promoted built-in the search for its value. Answers whether it could.
    /// Those of rays are left to `set_ray_value`, which casts them to their variables' types.
    fn fix_built_in(&mut self, pointer: Pointer, built_in: BuiltIn) -> Result<bool> {
        let (Base::Variable(variable), None) = (pointer.base, ray_value(built_in)) else {
            return Ok(false);
        };
        let e = self.e;
        let values = e.in_entry(|| self.built_in_value(pointer.pointee, built_in))?;
        let leaves = self.module.leaves(pointer.pointee, pointer.matrix)?;
        well_typed(values.iter().map(|&it| e.ty(it)).eq(leaves.iter().map(|leaf| leaf.1)))?;
        for (&(offset, ty), value) in leaves.iter().zip(values) {
            let mut cells = self.variables.overlapping(variable, offset.into(), ty.bytes());
            match cells.next().filter(|&it| self.variables.shape(variable)[it] == (offset, ty)) {
                Some(index) => self.variables.cell(variable, index).content = Content::Fixed(value),
                None => self.escape(variable),
            }
        }
        Ok(true)
    }

    pub(super) fn buffer_space(&self, binding: Binding) -> Space {
        let kind = binding
            .params()
            .next()
            .and_then(|first| self.module.resources.get(first.index()))
            .map(|param| param.kind);
        if let Some(ParamKind::Uniform(_)) = kind {
            Space::Uniform(binding)
        } else {
            Space::Storage(binding)
        }
    }

    /// Notes that `variable` needs an address, and so does all that it points to.
    pub(super) fn escape(&mut self, variable: VariableRef) {
        let mut pending = vec![variable];
        while let Some(variable) = pending.pop() {
            let promoted = &mut self.variables.promoted[variable];
            if std::mem::replace(&mut promoted.has_escaped, true) {
                continue;
            }
            self.escaped.push(promoted.id);
            for cell in &self.variables.cells[promoted.first_cell..][..promoted.shape.len()] {
                if let Content::Symbol(Val::Pointer(index)) = cell.content
                    && let Base::Variable(target) = self.pointers[index as usize].base
                {
                    pending.push(target);
                }
            }
        }
    }

    /// Stores `symbol` at `pointer` without giving it an address, if that is possible.
    pub(super) fn store_symbol(&mut self, pointer: Pointer, symbol: Val) -> bool {
        let identity = |symbol| match symbol {
            Val::Pointer(index) => match self.pointers[index as usize] {
                Pointer { base: Base::Variable(variable), dynamic: None, offset, .. } => {
                    Some((Some(variable), offset))
                }
                _ => None,
            },
            Val::Handle(index) => Some((None, index.into())),
            Val::Leaves { .. } | Val::Stored(_) | Val::Zero(_) | Val::Assembled(_) => None,
        };
        let Some(cell) = identity(symbol).and_then(|_| self.variables.symbol_cell(pointer)) else {
            return false;
        };
        match cell.content {
            Content::Untouched => {
                cell.content = Content::Symbol(symbol);
                true
            }
            Content::Symbol(held) => identity(held) == identity(symbol),
            Content::Scalar | Content::Fixed(_) => false,
        }
    }

    /// The SSA variable of a cell that is used as a scalar.
    #[inline]
    fn scalar_cell(&mut self, variable: VariableRef, index: usize) -> Result<Variable> {
        let cell = self.variables.cell(variable, index);
        let (ssa, content) = (cell.ssa, std::mem::replace(&mut cell.content, Content::Scalar));
        match content {
            Content::Symbol(symbol) => _ = self.leaves_of(symbol)?,
            Content::Fixed(_) => self.escape(variable),
            Content::Untouched | Content::Scalar => {}
        }
        Ok(ssa)
    }

    /// Reads a `ty` from a promoted variable. Bytes outside it are zero.
    fn read_at(&mut self, variable: VariableRef, offset: i64, ty: Type) -> Result<Value> {
        let (e, mut result) = (self.e, None);
        let first_cell = self.variables.promoted[variable].first_cell;
        for index in self.variables.overlapping(variable, offset, ty.bytes()) {
            let (start, cell_type) = self.variables.promoted[variable].shape[index];
            let value = match self.variables.cells[first_cell + index].content {
                Content::Fixed(value) => value,
                _ => e.read(self.scalar_cell(variable, index)?),
            };
            let distance = i64::from(start) - offset;
            if distance == 0 && cell_type.bytes() == ty.bytes() {
                return Ok(e.bitcast(ty, value));
            }
            let part = e.shift_bytes(ty.as_int(), value, distance);
            result = Some(result.map_or(part, |low| e.or(low, part)));
        }
        Ok(result.map_or_else(|| self.e.constant(ty, 0), |bits| e.bitcast(ty, bits)))
    }

    fn write_at(&mut self, variable: VariableRef, offset: i64, value: Value) -> Result<()> {
        let (e, size) = (self.e, self.e.ty(value).bytes());
        for index in self.variables.overlapping(variable, offset, size) {
            let (start, ty) = self.variables.promoted[variable].shape[index];
            let (ssa, distance) = (self.scalar_cell(variable, index)?, offset - i64::from(start));
            let mut new = if distance == 0 && size == ty.bytes() {
                value
            } else {
                e.shift_bytes(ty.as_int(), value, distance)
            };
            let outside = |byte: &i64| !(distance..distance + i64::from(size)).contains(byte);
            let kept = (0..ty.bytes().into())
                .filter(outside)
                .fold(0, |mask, byte| mask | 0xff << (byte * 8));
            if kept != 0 {
                let old = e.read(ssa);
                new = e.or(new, e.and(e.as_int(old), e.int(new, kept)));
            }
            e.write(ssa, e.bitcast(ty, new));
        }
        Ok(())
    }

    /// The values of `pointer.dynamic` for which `size` bytes at `offset` lie within the variable.
    /// If there are too many, the variable escapes.
    fn choices(
        &mut self,
        variable: VariableRef,
        pointer: Pointer,
        offset: i64,
        size: u32,
    ) -> SmallVec<[i64; 8]> {
        let end = self.variables.promoted[variable]
            .shape
            .last()
            .map_or(0, |&(start, ty)| start + ty.bytes());
        let starts = (offset.rem_euclid(pointer.align.into())..=i64::from(end) - i64::from(size))
            .step_by(pointer.align as usize);
        // Unrolling may make the index constant, so `promote` chooses between selects and memory.
        // It comes too late for a ray-tracing stage, and a library routine has no memory.
        let is_undecided = self.frame.is_in_loop() && self.interface.stage == Stage::Compute;
        if (is_undecided || starts.clone().count() > MAX_SELECTED_CELLS) && !self.is_library {
            self.escape(variable);
            return SmallVec::new();
        }
        starts.map(|start| start.wrapping_sub(offset)).collect()
    }

    /// Reads the `ty` that lies `offset` bytes after `pointer`.
    pub(super) fn read_variable(
        &mut self,
        variable: VariableRef,
        pointer: Pointer,
        offset: u32,
        ty: Type,
    ) -> Result<Value> {
        pointer.stretch.map_or(Ok(()), |_| Err(bytes_of_matrices()))?;
        let (e, offset) = (self.e, pointer.offset.wrapping_add(offset.into()));
        let Some(dynamic) = pointer.dynamic else { return self.read_at(variable, offset, ty) };
        let mut result = None;
        for choice in self.choices(variable, pointer, offset, ty.bytes()) {
            let value = self.read_at(variable, offset.wrapping_add(choice), ty)?;
            result = Some(result.map_or(value, |other| {
                e.select(e.eq(dynamic, e.int(dynamic, choice)), value, other)
            }));
        }
        // Not a constant: a branch on it must not hide what else escapes.
        Ok(result.unwrap_or_else(|| e.bitcast(ty, e.resize(ty.as_int(), dynamic))))
    }

    pub(super) fn write_variable(
        &mut self,
        variable: VariableRef,
        pointer: Pointer,
        offset: u32,
        value: Value,
    ) -> Result<()> {
        pointer.stretch.map_or(Ok(()), |_| Err(bytes_of_matrices()))?;
        let (e, offset) = (self.e, pointer.offset.wrapping_add(offset.into()));
        let Some(dynamic) = pointer.dynamic else { return self.write_at(variable, offset, value) };
        for choice in self.choices(variable, pointer, offset, e.ty(value).bytes()) {
            let place = offset.wrapping_add(choice);
            let old = self.read_at(variable, place, e.ty(value))?;
            self.write_at(
                variable,
                place,
                e.select(e.eq(dynamic, e.int(dynamic, choice)), value, old),
            )?;
        }
        Ok(())
    }
}
