use super::{FORMAT_VERSION, MARKER};
use crate::{DataSymbol, Image, Kernel, Param, ParamKind, Program, Resource, Section, Stage};
use cranelift_codegen::ir::UserFuncName;
use std::fmt::{self, Display, Formatter};

const DATA_BYTES_A_LINE: usize = 32;

/// Users' text as one word: anything but printable ASCII is percent-encoded.
struct Word<'a>(&'a str);

impl Display for Word<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.0.bytes().try_for_each(|byte| match byte {
            b'!'..=b'~' if byte != b'%' => write!(f, "{}", char::from(byte)),
            _ => write!(f, "%{byte:02x}"),
        })
    }
}

impl Display for Program {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "{MARKER} genlift {FORMAT_VERSION}")?;
        for &section in Section::ALL {
            for line in self.data.section(section).chunks(DATA_BYTES_A_LINE) {
                write!(f, "{MARKER} {section} ")?;
                line.iter().try_for_each(|byte| write!(f, "{byte:02x}"))?;
                writeln!(f)?;
            }
        }
        for pointer in &self.data.pointers {
            let (from, to) = (pointer.section, pointer.target);
            writeln!(
                f,
                "{MARKER} pointer {from} {} {to} {}",
                pointer.offset, pointer.target_offset
            )?;
        }
        for DataSymbol { name, section, offset, size, host_name } in &self.data.symbols {
            write!(f, "{MARKER} symbol {} {section} {offset} {size}", Word(name))?;
            host_name.iter().try_for_each(|name| write!(f, " host_name={}", Word(name)))?;
            writeln!(f)?;
        }
        self.kernels.iter().try_for_each(|kernel| write!(f, "\n{kernel}"))
    }
}

impl Display for Kernel {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.write_function(f, "kernel", &self.interface.params)?;
        self.subroutines.iter().try_for_each(|subroutine| {
            writeln!(f)?;
            subroutine.write_function(f, "subroutine", &[])
        })
    }
}

impl Kernel {
    fn write_function(&self, f: &mut Formatter<'_>, kind: &str, params: &[Param]) -> fmt::Result {
        let interface = &self.interface;
        write!(f, "{MARKER} {kind} {}", Word(&self.name))?;
        if interface.stage != Stage::Compute {
            write!(f, " stage={}", interface.stage)?;
        }
        if let Some(hash) = interface.source_hash {
            write!(f, " source_hash={hash:016x}")?;
        }
        if interface.frame_bytes > 0 {
            write!(f, " frame_bytes={}", interface.frame_bytes)?;
        }
        if let Some([x, y, z]) = interface.local_size {
            write!(f, " local_size={x},{y},{z}")?;
        }
        if let Some(lanes) = interface.subgroup_size {
            write!(f, " subgroup_size={lanes}")?;
        }
        if interface.local_bytes > 0 {
            write!(f, " local_bytes={}", interface.local_bytes)?;
        }
        if let Some([x, y, z]) = interface.size_hint {
            write!(f, " size_hint={x},{y},{z}")?;
        }
        if let Some(name) = &interface.type_hint {
            write!(f, " type_hint={}", Word(name))?;
        }
        let flags = [
            (interface.partial_groups, "partial_groups"),
            (interface.contract, "contract"),
            (interface.reassociate, "reassociate"),
            (interface.counts_on_distinct, "distinct"),
        ];
        flags.iter().filter(|flag| flag.0).try_for_each(|flag| write!(f, " {}", flag.1))?;
        writeln!(f)?;
        params.iter().try_for_each(|param| write_param(f, param))?;
        write!(f, "{MARKER} inputs")?;
        interface.inputs.iter().try_for_each(|input| write!(f, " {input}"))?;

        let mut func = self.body.func.clone();
        func.name =
            UserFuncName::testcase(self.name.replace(|c: char| !c.is_ascii_alphanumeric(), "_"));
        // The reader refuses an alias that is printed after its use.
        func.dfg.resolve_all_aliases();
        write!(f, "\n{}", func.display())
    }
}

fn write_param(f: &mut Formatter<'_>, param: &Param) -> fmt::Result {
    write!(f, "{MARKER} param ")?;
    match param.kind {
        ParamKind::Value { size } => write!(f, "value size={size}")?,
        ParamKind::Global => f.write_str("global")?,
        ParamKind::Constant => f.write_str("constant")?,
        ParamKind::Local { align } => write!(f, "local align={align}")?,
        ParamKind::Storage(resource) => write_resource(f, "storage", resource)?,
        ParamKind::Uniform(resource) => write_resource(f, "uniform", resource)?,
        ParamKind::Sampler => f.write_str("sampler")?,
        ParamKind::Image(Image { shape, access, resource: Resource { set, binding, .. } }) => {
            write!(f, "image shape={shape} access={access} set={set} binding={binding}")?
        }
    }
    if let Some((set, binding)) = param.handle_binding {
        write!(f, " set={set} binding={binding}")?;
    }
    param.qualifiers.names().try_for_each(|name| write!(f, " {name}"))?;
    for (key, text) in [("name", &param.name), ("type", &param.type_name)] {
        if !text.is_empty() {
            write!(f, " {key}={}", Word(text))?;
        }
    }
    writeln!(f)
}

fn write_resource(f: &mut Formatter<'_>, kind: &str, resource: Resource) -> fmt::Result {
    let Resource { set, binding, read_only, aliased } = resource;
    let read_only = if read_only { " read_only" } else { "" };
    let aliased = if aliased { " aliased" } else { "" };
    write!(f, "{kind} set={set} binding={binding}{read_only}{aliased}")
}
