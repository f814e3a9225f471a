//! Module-scope variables: the program's data, and a shader's resources.

use cranelift_entity::entity_impl;
use genlift_dialect::{DataPointer, Param, ParamIndex, ParamKind, Resource, Section};
use spirv::{BuiltIn, Decoration, LinkageType, StorageClass};

use super::constants::{ConstRef, ConstValue};
use super::module::{Def, Spirv};
use super::problem::{Problem, Result, fail, well_typed};
use super::reader::{Id, Inst, enumerant, split};
use super::types::{Kind, Shape, TypeRef};
use crate::limits;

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
}

#[derive(Clone, Copy)]
pub(crate) enum Home {
    Data(Section, u32),
    Workgroup,
    Private,
    BuiltIn(BuiltIn),
    PushConstants,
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

/// A variable that is bound to a descriptor.
struct Descriptor {
    global: GlobalRef,
    resource: Resource,
    block: TypeRef,
    count: Option<u16>,
    is_storage: bool,
    /// For an image or a sampler, the parameters of one element.
    handles: Vec<ParamKind>,
}

impl Spirv {
    pub(super) fn declare_global(&mut self, inst: Inst) -> Result<()> {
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
                self.allocate(Section::Constant, id, pointee)?
            }
            (_, StorageClass::CrossWorkgroup) => self.allocate(Section::Global, id, pointee)?,
            (_, StorageClass::Workgroup) => Home::Workgroup,
            (_, StorageClass::Private | StorageClass::Function) => Home::Private,
            (_, StorageClass::PushConstant) => Home::PushConstants,
            // Buffers get their homes once all are known.
            _ => Home::Unsupported(class),
        };
        let global = self.variables.push(Global { id, ty, pointee, initializer, home });
        self.define(id, Def::Variable(global))?;
        match (home, initializer) {
            (Home::Data(section, offset), Some(initializer)) => {
                self.initialize(section, offset, initializer)
            }
            _ => Ok(()),
        }
    }

    /// The alignment of the variable `id`, a power of two.
    pub fn alignment(&self, id: Id, pointee: TypeRef) -> u32 {
        const MAX_ALIGNMENT: u32 = 4096;
        let declared = self.annotated(id).number(Decoration::Alignment).unwrap_or(1);
        // A dword is the smallest unit that messages move efficiently.
        declared.min(MAX_ALIGNMENT).next_power_of_two().max(self.types[pointee].align).max(4)
    }

    fn allocate(&mut self, section: Section, id: Id, pointee: TypeRef) -> Result<Home> {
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
        Ok(Home::Data(section, offset as u32))
    }

    fn initialize(&mut self, section: Section, start: u32, initializer: ConstRef) -> Result<()> {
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

    /// Makes a shader's parameters: its resources by set and binding, then its push constants.
    /// Variables with one binding are views of one buffer.
    pub(super) fn bind_resources(&mut self) -> Result<()> {
        let mut descriptors = Vec::new();
        for global in self.variables.keys() {
            descriptors.extend(self.descriptor(global)?);
        }
        let key = |descriptor: &Descriptor| (descriptor.resource.set, descriptor.resource.binding);
        descriptors.sort_by_key(key);
        let are_views = |a: &Descriptor, b: &Descriptor| {
            key(a) == key(b) && a.handles.is_empty() && b.handles.is_empty()
        };
        for views in descriptors.chunk_by(are_views) {
            let mut resource = views[0].resource;
            resource.read_only = views.iter().all(|view| view.resource.read_only);
            resource.aliased = views.iter().any(|view| view.resource.aliased);
            let is_storage = views.iter().any(|view| view.is_storage);
            let kind = if is_storage {
                ParamKind::Storage(resource)
            } else {
                ParamKind::Uniform(resource)
            };
            let first = ParamIndex(self.resources.len() as u16);
            let name = self.block_name(self.variables[views[0].global].id, views[0].block);
            for element in 0..views.iter().map(|view| view.count.unwrap_or(1)).max().unwrap_or(1) {
                let name = if views[0].count.is_some() {
                    format!("{name}[{element}]")
                } else {
                    name.clone()
                };
                let kinds =
                    if views[0].handles.is_empty() { &[kind] } else { &views[0].handles[..] };
                for &kind in kinds {
                    let type_name = if kind == ParamKind::Sampler {
                        "sampler_t".into()
                    } else {
                        self.type_name(views[0].block)
                    };
                    self.resources.push(Param::new(kind).named(&name, type_name));
                }
            }
            if self.resources.len() > limits::PARAMETERS {
                return Err(Problem::limit("the number of parameters", limits::PARAMETERS));
            }
            for view in views {
                self.variables[view.global].home = match view.handles[..] {
                    [] => Home::Buffer { first, count: view.count },
                    _ => Home::Descriptors { first, count: view.count.unwrap_or(1) },
                };
            }
        }
        let blocks =
            self.variables.values().filter(|global| matches!(global.home, Home::PushConstants));
        if let Some(largest) = blocks.max_by_key(|global| self.types[global.pointee].size) {
            let param = Param::new(ParamKind::Value { size: self.types[largest.pointee].size });
            let param = param.named(
                self.block_name(largest.id, largest.pointee),
                self.type_name(largest.pointee),
            );
            self.resources.push(param);
        }
        Ok(())
    }

    fn block_name(&self, variable: Id, block: TypeRef) -> String {
        self.annotated(variable)
            .name()
            .or_else(|| self.annotated(self.types[block].id).name())
            .unwrap_or_default()
    }

    fn descriptor(&self, global: GlobalRef) -> Result<Option<Descriptor>> {
        let Global { id, pointee, home, .. } = self.variables[global];
        let annotated = self.annotated(id);
        let number = |decoration| annotated.number(decoration).unwrap_or(0);
        let mut resource =
            Resource::new(number(Decoration::DescriptorSet), number(Decoration::Binding));
        let class = match home {
            Home::Unsupported(class @ (StorageClass::Uniform | StorageClass::StorageBuffer)) => {
                class
            }
            Home::Unsupported(StorageClass::UniformConstant) => {
                let (mut block, mut count) = (pointee, None);
                while let Kind::Sequence {
                    shape: Shape::Array, element, count: length @ 1.., ..
                } = self.types[block].kind
                {
                    let total = length.saturating_mul(count.unwrap_or(1u16).into());
                    (block, count) =
                        (element, Some(total.min(limits::PARAMETERS as u32 + 1) as u16));
                }
                let handles = self.handle_params(id, block)?;
                if !handles.is_empty() {
                    return Ok(Some(Descriptor {
                        global,
                        resource,
                        block,
                        count,
                        is_storage: false,
                        handles,
                    }));
                }
                let what = format_args!(
                    "resource {}, of type {},",
                    annotated.label(),
                    self.type_name(pointee)
                );
                return Err(Problem::unsupported(what));
            }
            _ => return Ok(None),
        };
        let (block, count) = match self.types[pointee].kind {
            Kind::Sequence { shape: Shape::Array, count: 0, .. } => {
                return Err(Problem::unsupported(format_args!(
                    "the unsized array of buffers {}",
                    annotated.label()
                )));
            }
            Kind::Sequence { shape: Shape::Array, element, count, .. } => {
                (element, Some(count.min(limits::PARAMETERS as u32 + 1) as u16))
            }
            _ => (pointee, None),
        };
        let Kind::Struct(members) = &self.types[block].kind else {
            return Err(Problem::unsupported(format_args!(
                "buffer {}, which is not a block,",
                annotated.label()
            )));
        };
        let is_storage = class == StorageClass::StorageBuffer
            || self.annotated(self.types[block].id).has(Decoration::BufferBlock);

        resource.read_only = !is_storage
            || annotated.has(Decoration::NonWritable)
            || members.iter().all(|member| member.read_only);
        resource.aliased = annotated.has(Decoration::Aliased);
        Ok(Some(Descriptor { global, resource, block, count, is_storage, handles: Vec::new() }))
    }
}
