use super::{FORMAT_VERSION, MARKER};
use crate::{
    Body, Data, DataPointer, DataSymbol, Error, Image, ImageAccess, ImageShape, Input, Interface,
    Kernel, Param, ParamKind, Program, Qualifiers, Resource, Section,
};
use percent_encoding::percent_decode_str;
use std::str::FromStr;

/// Cranelift's reader allocates every entity up to the number in a name such as `v900`.
const MAX_ENTITY_NUMBER: u64 = 1 << 24;

impl FromStr for Program {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let text = text.trim_start_matches('\u{feff}');
        let mut headers = Headers::default();
        for (index, line) in text.lines().enumerate() {
            match line.trim_start().strip_prefix(MARKER) {
                Some(directive) => headers.read(&directive.split_whitespace().collect::<Vec<_>>()),
                None => check_entity_numbers(line),
            }
            .map_err(|message| Error::Syntax { line: index + 1, message })?;
        }
        let functions = cranelift_reader::parse_functions(text).map_err(|error| Error::Syntax {
            line: error.location.line_number,
            message: error.message,
        })?;
        if functions.len() != headers.functions.len() {
            return Err(Error::Invalid(format!(
                "each function needs a `{MARKER} kernel NAME` line before it: found {} for {} functions",
                headers.functions.len(),
                functions.len()
            )));
        }
        let mut kernels = Vec::<Kernel>::new();
        for (header, func) in headers.functions.into_iter().zip(functions) {
            let mut function =
                Kernel::new(header.name, header.interface, Body::from_function(func)?);
            match kernels.last_mut().filter(|_| header.is_subroutine) {
                Some(kernel) => {
                    function.interface.params.clone_from(&kernel.interface.params);
                    kernel.subroutines.push(function);
                }
                None => kernels.push(function),
            }
        }
        Ok(Self::new(kernels, headers.data))
    }
}

fn check_entity_numbers(line: &str) -> Result<(), String> {
    const ENTITIES: [&str; 9] = ["v", "block", "ss", "dss", "sig", "fn", "gv", "dt", "region"];
    let code = line.split(';').next().unwrap_or_default();
    for word in code.split(|c: char| !c.is_ascii_alphanumeric() && c != '_' && c != '%') {
        let kind = word.trim_end_matches(|c: char| c.is_ascii_digit());
        let number = word[kind.len()..].parse::<u64>();
        if ENTITIES.contains(&kind) && number.is_ok_and(|number| number > MAX_ENTITY_NUMBER) {
            return Err(format!("`{word}` is numbered past the limit of {MAX_ENTITY_NUMBER}"));
        }
    }
    Ok(())
}

/// What the lines before a function say.
struct Header {
    name: String,
    interface: Interface,
    is_subroutine: bool,
}

#[derive(Default)]
struct Headers {
    functions: Vec<Header>,
    data: Data,
}

impl Headers {
    fn read(&mut self, words: &[&str]) -> Result<(), String> {
        match *words {
            ["genlift", version] if number::<u32>(version)? <= FORMAT_VERSION => {}
            ["genlift", version] => return Err(format!("format {version} needs a newer genlift")),
            [kind @ ("kernel" | "subroutine"), name, ref rest @ ..] => {
                let is_subroutine = kind == "subroutine";
                if is_subroutine {
                    self.current()?;
                }
                let (name, interface) = (word(name)?, interface(rest)?);
                self.functions.push(Header { name, interface, is_subroutine });
            }
            ["param", ..] if self.functions.last().is_some_and(|last| last.is_subroutine) => {
                return Err("a subroutine has the parameters of its kernel".to_owned());
            }
            ["param", kind, ref rest @ ..] => self.current()?.params.push(param(kind, rest)?),
            ["inputs", ref names @ ..] => {
                for name in names {
                    let input = Input::from_name(name).ok_or(format!("unknown input `{name}`"))?;
                    self.current()?.inputs.push(input);
                }
            }
            ["pointer", from, offset, to, target_offset] => self.data.pointers.push(DataPointer {
                section: section(from)?,
                offset: number(offset)?,
                target: section(to)?,
                target_offset: number(target_offset)?,
            }),
            ["symbol", name, within, offset, size, ref rest @ ..] => {
                let mut settings = Settings::new(rest);
                let mut symbol =
                    DataSymbol::new(word(name)?, section(within)?, number(offset)?, number(size)?);
                symbol.host_name = settings.take("host_name").map(word).transpose()?;
                self.data.symbols.push(settings.finish(symbol)?);
            }
            [name, bytes] if name.ends_with("_data") => {
                let bytes = hex::decode(bytes).map_err(|error| error.to_string())?;
                self.data.section_mut(section(name)?).extend(bytes);
            }
            _ => return Err(format!("unknown directive `{}`", words.join(" "))),
        }
        Ok(())
    }

    fn current(&mut self) -> Result<&mut Interface, String> {
        let last = self.functions.last_mut().map(|header| &mut header.interface);
        last.ok_or(format!("a `{MARKER} kernel NAME` line must come first"))
    }
}

/// The `key=value` and `flag` words of a directive.
struct Settings<'a>(Vec<(&'a str, &'a str)>);

impl<'a> Settings<'a> {
    fn new(words: &[&'a str]) -> Self {
        Self(words.iter().map(|word| word.split_once('=').unwrap_or((word, ""))).collect())
    }

    fn take(&mut self, key: &str) -> Option<&'a str> {
        let position = self.0.iter().position(|(name, _)| *name == key)?;
        Some(self.0.remove(position).1)
    }

    fn number(&mut self, key: &str) -> Result<Option<u32>, String> {
        self.take(key).map(number).transpose()
    }

    fn size(&mut self, key: &str) -> Result<Option<[u32; 3]>, String> {
        let Some(text) = self.take(key) else { return Ok(None) };
        let sizes = text.split(',').map(number).collect::<Result<Vec<u32>, _>>()?;
        sizes.try_into().map(Some).map_err(|_| format!("`{key}` takes X,Y,Z"))
    }

    fn flag(&mut self, key: &str) -> Result<bool, String> {
        match self.take(key) {
            Some(value) if !value.is_empty() => Err(format!("`{key}` takes no value")),
            given => Ok(given.is_some()),
        }
    }

    fn finish<T>(self, result: T) -> Result<T, String> {
        match self.0.first() {
            Some((key, _)) => Err(format!("unknown or repeated setting `{key}`")),
            None => Ok(result),
        }
    }
}

fn interface(words: &[&str]) -> Result<Interface, String> {
    let mut settings = Settings::new(words);
    let stage = settings
        .take("stage")
        .map(|name| crate::Stage::from_name(name).ok_or(format!("unknown stage `{name}`")));
    let source_hash = settings.take("source_hash").map(|digits| {
        u64::from_str_radix(digits, 16).map_err(|_| format!("`{digits}` is not a hash"))
    });
    let interface = Interface {
        stage: stage.transpose()?.unwrap_or_default(),
        source_hash: source_hash.transpose()?,
        frame_bytes: settings.number("frame_bytes")?.unwrap_or(0),
        local_size: settings.size("local_size")?,
        size_hint: settings.size("size_hint")?,
        type_hint: settings.take("type_hint").map(word).transpose()?,
        partial_groups: settings.flag("partial_groups")?,
        counts_on_distinct: settings.flag("distinct")?,
        reassociate: settings.flag("reassociate")?,
        subgroup_size: settings.number("subgroup_size")?,
        local_bytes: settings.number("local_bytes")?.unwrap_or(0),
        contract: settings.flag("contract")?,
        ..Interface::default()
    };
    settings.finish(interface)
}

fn param(kind: &str, words: &[&str]) -> Result<Param, String> {
    let mut settings = Settings::new(words);
    let kind = match kind {
        "value" => {
            ParamKind::Value { size: settings.number("size")?.ok_or("a value needs `size=`")? }
        }
        "global" => ParamKind::Global,
        "constant" => ParamKind::Constant,
        "local" => ParamKind::Local { align: settings.number("align")?.unwrap_or(4) },
        "storage" => ParamKind::Storage(resource(&mut settings)?),
        "uniform" => ParamKind::Uniform(resource(&mut settings)?),
        "sampler" => ParamKind::Sampler,
        "image" => ParamKind::Image(image(&mut settings)?),
        _ => return Err(format!("unknown kind of parameter `{kind}`")),
    };
    let name = word(settings.take("name").unwrap_or_default())?;
    let type_name = word(settings.take("type").unwrap_or_default())?;
    let qualifiers = Qualifiers {
        constant: settings.flag("const")?,
        restrict: settings.flag("restrict")?,
        volatile: settings.flag("volatile")?,
    };
    let mut handle_binding = None;
    if matches!(kind, ParamKind::Sampler | ParamKind::Value { .. })
        && let Some(binding) = settings.number("binding")?
    {
        handle_binding = Some((settings.number("set")?.unwrap_or(0), binding));
    }
    settings.finish(Param { qualifiers, handle_binding, ..Param::new(kind).named(name, type_name) })
}

fn image(settings: &mut Settings<'_>) -> Result<Image, String> {
    let shape = settings.take("shape").and_then(ImageShape::from_name);
    let access = ImageAccess::from_name(settings.take("access").unwrap_or("read"));
    let mut image = Image::new(
        shape.ok_or("an image needs a known `shape=`")?,
        access.ok_or("unknown `access=`")?,
    );
    image.resource.set = settings.number("set")?.unwrap_or(0);
    image.resource.binding = settings.number("binding")?.unwrap_or(0);
    Ok(image)
}

fn resource(settings: &mut Settings<'_>) -> Result<Resource, String> {
    Ok(Resource {
        set: settings.number("set")?.unwrap_or(0),
        binding: settings.number("binding")?.ok_or("a buffer needs `binding=`")?,
        read_only: settings.flag("read_only")?,
        aliased: settings.flag("aliased")?,
    })
}

fn section(name: &str) -> Result<Section, String> {
    Section::from_name(name).ok_or(format!("unknown section `{name}`"))
}

fn number<T: FromStr>(text: &str) -> Result<T, String> {
    text.parse().map_err(|_| format!("`{text}` is not a number that fits"))
}

fn word(text: &str) -> Result<String, String> {
    let decoded = percent_decode_str(text).decode_utf8();
    decoded.map(Into::into).map_err(|error| format!("`{text}`: {error}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: &str = ";! genlift 1
;! constant_data 0102030405060708
;! pointer constant_data 0 constant_data 4
;! symbol table constant_data 0 8 host_name=_Z5table

;! kernel my%20kernel local_size=8,2,1 local_bytes=64 size_hint=4,1,1 type_hint=int4 partial_groups contract
;! param storage set=1 binding=2 aliased name=out type=array<vec2<f32>,%204>
;! param value size=8
;! param global const restrict
;! inputs arg1+4 global_id_x
function %my_kernel(i32, i32) fast {
    sig0 = (i32, i32) fast
    fn0 = %store_storage0_a4 sig0

block0(v0: i32, v1: i32):
    call fn0(v1, v0)
    return
}
";

    #[test]
    fn text_survives_a_round_trip() {
        let program: Program = TEXT.parse().unwrap();
        assert_eq!(program.kernels[0].name, "my kernel");
        assert_eq!(program.kernels[0].interface.params[0].type_name, "array<vec2<f32>, 4>");
        assert_eq!(program.to_string(), TEXT);
    }

    const CALLS: &str = ";! genlift 1

;! kernel k
;! param global
;! inputs
function %k() fast {
    sig0 = () -> i32 fast
    fn0 = %call_0 sig0

block0:
    v0 = call fn0()
    return
}

;! subroutine s contract
;! inputs local_id_x
function %s(i32) fast {
    sig0 = (i32) fast
    fn0 = %results sig0

block0(v0: i32):
    call fn0(v0)
    return
}
";

    #[test]
    fn subroutines_are_read_written_and_checked() {
        let program: Program = CALLS.parse().unwrap();
        program.verify().unwrap();
        assert_eq!(program.to_string(), CALLS);
        for (from, to, message) in [
            ("-> i32", "-> f32", "wrong signature for `results` in `s`"),
            ("call_0", "call_1", "`call_1` is out of place in `k`"),
            ("%results", "%arguments", "`arguments` is out of place in `s`"),
            ("s contract", "s local_bytes=4", "a subroutine cannot have local memory"),
        ] {
            let verdict = CALLS.replace(from, to).parse::<Program>().unwrap().verify();
            assert!(verdict.unwrap_err().to_string().contains(message), "{message}");
        }
        let recursive = CALLS.replace("%results sig0", "%results sig0\n fn1 = %call_0() -> i32");
        let recursive = recursive.replace("call fn0(v0)", "v1 = call fn1()\n call fn0(v1)");
        let error = recursive.parse::<Program>().unwrap().verify().unwrap_err();
        assert!(error.to_string().contains("recursive"));
    }

    #[test]
    fn windows_text_reads_the_same() {
        let saved = format!("\u{feff}{}", TEXT.replace('\n', "\r\n"));
        assert_eq!(saved.parse::<Program>().unwrap().to_string(), TEXT);
    }

    #[test]
    fn mistakes_are_named_with_their_line() {
        for (from, to, message) in [
            ("genlift 1", "genlift 2", "line 1: format 2 needs a newer genlift"),
            ("contract", "fast", "line 6: unknown or repeated setting `fast`"),
            ("global_id_x", "id", "line 10: unknown input `id`"),
            ("%store_storage0_a4", "%puts", "unknown function `%puts`"),
            ("v1", "v4000000000", "line 15: `v4000000000` is numbered past the limit of 16777216"),
        ] {
            let error = TEXT.replace(from, to).parse::<Program>().unwrap_err();
            assert_eq!(error.to_string(), message);
        }
    }
}
