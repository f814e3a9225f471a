//! Matching a list of arguments to a kernel's parameters.

use std::fmt;
use std::sync::Mutex;

use super::argument::Bound;
use super::{
    AddressMode, Arg, ChannelOrder, ChannelType, Device, Error, FilterMode, Format, ImageDesc,
    Sampler, Shape, lock,
};
use crate::{KernelInfo, Parameter, ParameterKind};

/// Which parameter an argument is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Key<'a> {
    /// Its name in the source.
    Name(&'a str),
    /// Its set and binding.
    Binding(u32, u32),
}

impl Key<'_> {
    /// Whether `parameter` has it.
    pub fn fits(self, parameter: &Parameter) -> bool {
        match self {
            Self::Name(name) => !name.is_empty() && parameter.name == name,
            Self::Binding(set, binding) => parameter.binding == Some((set, binding)),
        }
    }

    /// For each parameter, which of the arguments with these keys is its own. Only one that is
    /// unused can have none.
    pub fn assign(keys: &[Option<Self>], kernel: &KernelInfo) -> Result<Vec<Option<usize>>, Error> {
        let (parameters, given) = (&kernel.parameters, keys.len());
        let miscounted = || Error::ArgumentCount { expected: parameters.len(), given };
        if keys.iter().all(Option::is_none) {
            let fits = given == parameters.len() || given > parameters.len() && kernel.takes_more;
            return fits.then(|| (0..given).map(Some).collect()).ok_or_else(miscounted);
        }
        let mut chosen = vec![None; parameters.len()];
        let mut claim = |arg: usize, suits: &dyn Fn(&Parameter) -> bool| {
            let mut places = chosen.iter_mut().zip(parameters);
            places.find(|(own, it)| own.is_none() && suits(it)).map(|(own, _)| *own = Some(arg))
        };
        for (arg, key) in keys.iter().enumerate().filter_map(|(arg, key)| Some((arg, (*key)?))) {
            claim(arg, &|it| key.fits(it))
                .ok_or_else(|| Error::UnknownParameter { key: key.to_string() })?;
        }
        for arg in (0..given).filter(|&arg| keys[arg].is_none()) {
            claim(arg, &|it| !it.is_unused).ok_or_else(miscounted)?;
        }
        let is_missing = |&index: &usize| {
            let parameter = &parameters[index];
            chosen[index].is_none()
                && !parameter.is_unused
                && parameter.kind != ParameterKind::Unused
        };
        match (0..chosen.len()).find(is_missing) {
            Some(index) => {
                Err(Error::MissingArgument { index, name: parameters[index].name.clone() })
            }
            None => Ok(chosen),
        }
    }
}

impl fmt::Display for Key<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Name(name) => write!(f, "the name `{name}`"),
            Self::Binding(set, binding) => write!(f, "set {set}, binding {binding}"),
        }
    }
}

/// Images of one texel. The driver wants an argument even for a parameter that is not used.
#[derive(Default)]
pub(super) struct Placeholders(Mutex<Vec<(Shape, Bound)>>);

impl Placeholders {
    fn image(&self, device: &Device, shape: Shape) -> Result<Bound, Error> {
        // OpenCL has no cubes, and their parameters take any image.
        let is_cube = matches!(shape, Shape::Cube | Shape::CubeArray);
        let shape = if is_cube && !device.is_emulator() { Shape::D2 } else { shape };
        let mut made = lock(&self.0);
        if let Some((_, image)) = made.iter().find(|(own, _)| *own == shape) {
            return Ok(image.clone());
        }
        let format = Format { order: ChannelOrder::Rgba, ty: ChannelType::Unorm8 };
        let image = super::Image::new(device, ImageDesc::new(shape, format, [1; 3]))?;
        Ok(made.push_mut((shape, image.arg().bound)).1.clone())
    }

    fn of(&self, device: &Device, kind: ParameterKind) -> Result<Bound, Error> {
        Ok(match kind {
            ParameterKind::Value { size, .. } => Bound::Value(vec![0; size].into()),
            ParameterKind::AccelerationStructure => Arg::value(0u64).bound,
            ParameterKind::Local => Bound::Local(1),
            ParameterKind::Image(ty) => self.image(device, Shape::of(ty).unwrap_or(Shape::D2))?,
            ParameterKind::Sampler => {
                Bound::Sampler(Sampler::new(FilterMode::Nearest, AddressMode::ClampEdge, true))
            }
            _ => Bound::Null,
        })
    }
}

/// One checked argument for each parameter.
pub(super) fn bind(
    args: &[Arg<'_>],
    kernel: &KernelInfo,
    device: &Device,
) -> Result<Vec<Bound>, Error> {
    let is_in_order =
        args.len() == kernel.parameters.len() && args.iter().all(|it| it.key.is_none());
    let assign = || Key::assign(&args.iter().map(|arg| arg.key).collect::<Vec<_>>(), kernel);
    let chosen = (!is_in_order).then(assign).transpose()?;
    let count = chosen.as_ref().map_or(args.len(), Vec::len);
    let mut bound = Vec::with_capacity(count);
    for index in 0..count {
        let own = chosen.as_ref().map_or(Some(index), |chosen| chosen[index]);
        let arg = own.map_or(&Bound::Null, |own| &args[own].bound);
        bound.push(match (arg, kernel.parameters.get(index)) {
            (Bound::Null, Some(parameter)) if parameter.is_unused => {
                device.placeholders().of(device, parameter.kind)?
            }
            (Bound::Buffer(span), _) if !span.offset.is_multiple_of(Device::BINDING_ALIGNMENT) => {
                let (bytes, multiple) = (span.offset, Device::BINDING_ALIGNMENT);
                return Err(Error::Misaligned { what: "offset", bytes, multiple });
            }
            // A kernel takes one as a pointer.
            #[cfg(feature = "rays")]
            (Bound::Structure(span), Some(it)) if it.kind == ParameterKind::Buffer => {
                let buffer = Bound::Buffer(span.clone());
                buffer.check(it, device).map_err(|reason| Error::Argument { index, reason })?;
                buffer
            }
            (_, parameter) => {
                let checked = parameter.map_or(Ok(()), |it| arg.check(it, device));
                checked.map(|()| arg.clone()).map_err(|reason| Error::Argument { index, reason })?
            }
        });
    }
    Ok(bound)
}
