//! A shader's parameters: its resources by set and binding, then its push constants.

use genlift_dialect::{ImageAccess, Param, ParamIndex, ParamKind, Resource};
use spirv::{Decoration, StorageClass};

use super::globals::{Global, GlobalRef, Home};
use super::module::Spirv;
use super::problem::{Problem, Result, fail};
use super::reader::Id;
use super::types::{Kind, Shape, TypeRef};
use crate::{Specialization, limits};

/// How many elements an array of descriptors with no size has, unless a constant says.
const DEFAULT_LENGTH: u32 = 8;
/// Ends the key of that constant.
pub(super) const LENGTH_SUFFIX: &str = ".length";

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

/// A descriptor, and the index of the module that declares it.
type View = (usize, Descriptor);

fn binding((_, descriptor): &View) -> (u32, u32) {
    (descriptor.resource.set, descriptor.resource.binding)
}

/// Gives all of `modules` the same parameters. Buffers with one binding are views of one
/// parameter, and so is whatever different modules declare with one binding.
pub(super) fn bind_resources(modules: &mut [Spirv]) -> Result<()> {
    let mut descriptors: Vec<View> = Vec::new();
    for (index, module) in modules.iter().enumerate() {
        for global in module.variables.keys() {
            descriptors.extend(module.descriptor(global)?.map(|descriptor| (index, descriptor)));
        }
    }
    descriptors.sort_by_key(binding);
    let are_views = |a: &View, b: &View| {
        binding(a) == binding(b) && (a.0 != b.0 || a.1.handles.is_empty() && b.1.handles.is_empty())
    };
    let mut params = Vec::new();
    for views in descriptors.chunk_by(are_views) {
        let first = ParamIndex(params.len() as u16);
        let (module, declared) = (&modules[views[0].0], &views[0].1);
        let (name, kinds) = (
            module.block_name(module.variables[declared.global].id, declared.block),
            merge(views)?,
        );
        for element in 0..views.iter().map(|(_, view)| view.count.unwrap_or(1)).max().unwrap_or(1) {
            let name =
                if declared.count.is_some() { format!("{name}[{element}]") } else { name.clone() };
            params.extend(kinds.iter().map(|&kind| {
                let mut param = match kind {
                    ParamKind::Sampler => Param::new(kind).named(&name, "sampler_t"),
                    _ => Param::new(kind).named(&name, module.type_name(declared.block)),
                };
                let is_handle = matches!(kind, ParamKind::Sampler | ParamKind::Value { .. });
                param.handle_binding = is_handle.then_some(binding(&views[0]));
                param
            }));
        }
        if params.len() > limits::PARAMETERS {
            return Err(Problem::limit("the number of parameters", limits::PARAMETERS));
        }
        for (index, view) in views {
            modules[*index].variables[view.global].home = match view.handles[..] {
                [] => Home::Buffer { first, count: view.count },
                _ => Home::Descriptors { first, count: view.count.unwrap_or(1) },
            };
        }
    }
    let blocks = modules.iter().flat_map(|module| {
        let blocks =
            module.variables.values().filter(|global| matches!(global.home, Home::PushConstants));
        blocks.map(move |block| (module.types[block.pointee].size, module, block))
    });
    params.extend(blocks.max_by_key(|&(size, ..)| size).map(|(size, module, block)| {
        Param::new(ParamKind::Value { size })
            .named(module.block_name(block.id, block.pointee), module.type_name(block.pointee))
    }));
    modules.iter_mut().for_each(|module| module.resources.clone_from(&params));
    Ok(())
}

/// The parameters of one element, which must serve every view.
fn merge(views: &[View]) -> Result<Vec<ParamKind>> {
    let Descriptor { mut resource, mut is_storage, ref handles, .. } = views[0].1;
    let mut kinds = handles.clone();
    for (_, view) in &views[1..] {
        resource.read_only &= view.resource.read_only;
        resource.aliased |= view.resource.aliased;
        is_storage |= view.is_storage;
        match (&mut kinds[..], &view.handles[..]) {
            (merged, own) if merged == own => {}
            ([ParamKind::Image(merged)], [ParamKind::Image(own)]) if merged.shape == own.shape => {
                merged.access = ImageAccess::ReadWrite
            }
            _ => fail!(
                "the stages declare different things at set {}, binding {}",
                resource.set,
                resource.binding
            ),
        }
    }
    if kinds.is_empty() {
        kinds.push(if is_storage {
            ParamKind::Storage(resource)
        } else {
            ParamKind::Uniform(resource)
        });
    }
    Ok(kinds)
}

impl Spirv {
    fn block_name(&self, variable: Id, block: TypeRef) -> String {
        self.annotated(variable)
            .name()
            .or_else(|| self.annotated(self.types[block].id).name())
            .unwrap_or_default()
    }

    pub(super) fn descriptor_count(
        &mut self,
        id: Id,
        specialization: &Specialization,
    ) -> Result<u32> {
        let annotated = self.annotated(id);
        let [set, binding] = [Decoration::DescriptorSet, Decoration::Binding]
            .map(|it| annotated.number(it).unwrap_or(0));
        let names = [Some(format!("{set}.{binding}")), annotated.name()];
        let keys: Vec<_> = names.into_iter().flatten().map(|name| name + LENGTH_SUFFIX).collect();
        let given = keys.iter().find_map(|key| Some((key, specialization.get(key)?)));
        let length = match given.map(|(key, value)| (key, value.as_integer())) {
            None => DEFAULT_LENGTH,
            Some((_, Some(length @ 1..))) => length.min(u32::MAX.into()) as u32,
            Some((key, _)) => fail!("`{key}` must be a whole number of 1 or more"),
        };
        self.specialization_keys.extend(keys);
        Ok(length)
    }

    fn descriptor(&self, global: GlobalRef) -> Result<Option<Descriptor>> {
        let Global { id, pointee, home, length, .. } = self.variables[global];
        let sized = |count| if count == 0 { length } else { count };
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
                while let Kind::Sequence { shape: Shape::Array, element, count: own, .. } =
                    self.types[block].kind
                    && sized(own) != 0
                {
                    let total = sized(own).saturating_mul(count.unwrap_or(1u16).into());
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
            Kind::Sequence { shape: Shape::Array, element, count, .. } if sized(count) != 0 => {
                (element, Some(sized(count).min(limits::PARAMETERS as u32 + 1) as u16))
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
