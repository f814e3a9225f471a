//! Module-scope variables, and the program's data.

use cranelift_entity::entity_impl;
use genlift_dialect::{DataPointer, DataSymbol, ParamIndex, Section};
use spirv::{BuiltIn, Decoration, LinkageType, StorageClass};

use super::constants::{ConstRef, ConstValue};
use super::module::{Def, Spirv};
use super::problem::{Problem, Result, fail, well_typed};
use super::reader::{Id, Inst, enumerant, split, string};
use super::types::{Kind, TypeRef};
use crate::{Specialization, limits};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct GlobalRef(u32);
entity_impl!(GlobalRef);

pub(crate) struct Global {
    pub id: Id,
    /// The type of the pointer to it.
    pub ty: TypeRef,
    pub pointee: TypeRef,
    pub initializer: Option<ConstRef>,
    pub home: Home,
    /// How many elements it has, if it is an array of descriptors with no size.
    pub length: u32,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Home {
    Data(Section, u32),
    Workgroup,
    Private,
    BuiltIn(BuiltIn),
    PushConstants,
    IncomingPayload,
    HitAttributes,
    ShaderRecord,
    /// A buffer, or an array of `count` of them.
    Buffer {
        first: ParamIndex,
        count: Option<u16>,
    },
    /// `count` images, samplers or combinations of the two.
    Descriptors {
        first: ParamIndex,
        count: u16,
    },
    /// Defined in another module.
    Imported,
    /// A kind that compute kernels cannot use. It is an error only if one does.
    Unsupported(StorageClass),
}

impl Spirv {
    pub(super) fn declare_global(
        &mut self,
        inst: Inst,
        specialization: &Specialization,
    ) -> Result<()> {
        let ([ty, id, _class], initializer) = split(inst.operands)?;
        let ty = self.type_of(ty)?;
        let (class, pointee) = self.pointee(ty)?;
        let initializer = initializer.first().map(|&id| self.constant_of(id)).transpose()?;
        well_typed(
            initializer.is_none_or(|value| self.interchangeable(pointee, self.constants[value].ty)),
        )?;
        let linkage = self.annotated(id).get(Decoration::LinkageAttributes).and_then(<[u32]>::last);
        let home = match (self.annotated(id).number(Decoration::BuiltIn), class) {
            (Some(built_in), _) => Home::BuiltIn(enumerant(built_in, BuiltIn::from_u32)?),
            _ if linkage == Some(&(LinkageType::Import as u32)) => Home::Imported,
            (_, StorageClass::UniformConstant) if self.is_kernel => {
                Home::Data(Section::Constant, self.allocate(Section::Constant, id, pointee)?)
            }
            (_, StorageClass::CrossWorkgroup) => {
                Home::Data(Section::Global, self.allocate(Section::Global, id, pointee)?)
            }
            (_, StorageClass::Workgroup) => Home::Workgroup,
            (
                _,
                StorageClass::Private
                | StorageClass::Function
                | StorageClass::RayPayloadKHR
                | StorageClass::CallableDataKHR,
            ) => Home::Private,
            (_, StorageClass::IncomingRayPayloadKHR | StorageClass::IncomingCallableDataKHR) => {
                Home::IncomingPayload
            }
            (_, StorageClass::HitAttributeKHR) => Home::HitAttributes,
            (_, StorageClass::ShaderRecordBufferKHR) => Home::ShaderRecord,
            (_, StorageClass::PushConstant) => Home::PushConstants,
            // Buffers get their homes once all are known.
            _ => Home::Unsupported(class),
        };
        if let Home::Data(section, offset) = home {
            self.export(id, section, offset, self.types[pointee].size);
        }
        if let (Home::Workgroup, Some(_)) = (home, initializer)
            && self.annotated(self.types[pointee].id).has(Decoration::Block)
        {
            let size = self.types[pointee].size.next_multiple_of(4);
            self.zeroed_block_bytes = self.zeroed_block_bytes.max(size);
        }
        let is_unsized = matches!(self.types[pointee].kind, Kind::Sequence { count: 0, .. });
        let length = if is_unsized && !self.is_kernel {
            self.descriptor_count(id, specialization)?
        } else {
            0
        };
        let global = self.variables.push(Global { id, ty, pointee, initializer, home, length });
        self.define(id, Def::Variable(global))?;
        match (home, initializer) {
            (Home::Data(section, offset), Some(initializer)) => {
                self.initialize(section, offset, initializer)
            }
            _ => Ok(()),
        }
    }

    /// Lets the host find the variable, if the module gives it a name for that.
    fn export(&mut self, id: Id, section: Section, offset: u32, size: u32) {
        let annotated = self.annotated(id);
        let host_name =
            annotated.get(Decoration::HostAccessINTEL).and_then(|it| it.get(1..)).map(string);
        let name = annotated.linkage().map(|(name, _)| name).or_else(|| host_name.clone());
        if let Some(name) =
            name.filter(|name| size != 0 && !name.is_empty() && !name.starts_with('.'))
        {
            self.data.symbols.push_mut(DataSymbol::new(name, section, offset, size)).host_name =
                host_name;
        }
    }

    /// The alignment of the variable `id`, a power of two.
    pub fn alignment(&self, id: Id, pointee: TypeRef) -> u32 {
        const MAX_ALIGNMENT: u32 = 4096;
        let declared = self.annotated(id).number(Decoration::Alignment).unwrap_or(1);
        // A dword is the smallest unit that messages move efficiently.
        declared.min(MAX_ALIGNMENT).next_power_of_two().max(self.types[pointee].align).max(4)
    }

    /// Makes room for the variable `id`, and gives its offset.
    pub(super) fn allocate(&mut self, section: Section, id: Id, pointee: TypeRef) -> Result<u32> {
        let offset =
            self.data.section(section).len().next_multiple_of(self.alignment(id, pointee) as usize);
        let end =
            offset as u64 + u64::from(self.types[pointee].size.max(self.types[pointee].leaves));
        if end > limits::DATA_BYTES {
            return Err(Problem::limit(
                "the size in bytes of program-scope variables",
                limits::DATA_BYTES,
            ));
        }
        self.data.section_mut(section).resize(end as usize, 0);
        Ok(offset as u32)
    }

    pub(super) fn initialize(
        &mut self,
        section: Section,
        start: u32,
        initializer: ConstRef,
    ) -> Result<()> {
        let mut data = std::mem::take(&mut self.data);
        self.visit_constant(initializer, start, &mut |offset, constant| {
            let size = self.types[constant.ty].size as usize;
            let place = data.section_mut(section).get_mut(offset as usize..offset as usize + size);
            let place = place.ok_or_else(Problem::mistyped)?;
            match constant.value {
                ConstValue::Bits(bits) => place.copy_from_slice(&bits.to_le_bytes()[..size]),
                ConstValue::Address(id, addend) => {
                    let Def::Variable(global) = self.def(id) else {
                        return Err(Problem::mistyped());
                    };
                    let Home::Data(target, start) = self.variables[global].home else {
                        fail!(
                            "the address of {} is not known when the program is loaded",
                            self.annotated(id).label()
                        );
                    };
                    let target_offset = start.wrapping_add(addend as u32);
                    data.pointers.push(DataPointer { section, offset, target, target_offset });
                }
                ConstValue::Zero | ConstValue::Parts(_) => {}
            }
            Ok(())
        })?;
        self.data = data;
        Ok(())
    }
}
