//! Turns the records that a kernel's `printf` leaves into text.
//!
//! The buffer starts with its used length. A record is the address of the format, then for each
//! conversion a dword that says its type, for a vector a dword count, and the value.

use crate::memory::read_le;

/// Widths and precisions are cut to this.
const MAX_FIELD: usize = 1024;
const MAX_VECTOR: u64 = 16;

#[derive(Clone, Copy)]
enum Class {
    Integer,
    Float,
}

/// The element's class and size, and whether it is a vector, for each type code from 1 on.
const TYPES: [(Class, usize, bool); 14] = [
    (Class::Integer, 1, false),
    (Class::Integer, 2, false),
    (Class::Integer, 4, false),
    (Class::Float, 4, false),
    // A string.
    (Class::Integer, 8, false),
    (Class::Integer, 8, false),
    // A pointer.
    (Class::Integer, 8, false),
    (Class::Float, 8, false),
    (Class::Integer, 1, true),
    (Class::Integer, 2, true),
    (Class::Integer, 4, true),
    (Class::Integer, 8, true),
    (Class::Float, 4, true),
    (Class::Float, 8, true),
];

/// The text of a `printf` buffer in the format of Intel's driver. `memory` gives the bytes from an
/// address on. Decoding ends at the first damaged record.
pub fn decode_printf<'a>(buffer: &[u8], memory: impl Fn(u64) -> Option<&'a [u8]>) -> String {
    let used = buffer.get(..4).map_or(0, read_le) as usize;
    decode_records(buffer.get(4..used.min(buffer.len())).unwrap_or_default(), memory)
}

pub(crate) fn decode_records<'a>(
    mut records: &[u8],
    memory: impl Fn(u64) -> Option<&'a [u8]>,
) -> String {
    let string = |address| memory(address)?.split(|&byte| byte == 0).next();
    let mut text = Vec::new();
    while record(&mut records, &string, &mut text).is_some() {}
    String::from_utf8_lossy(&text).into_owned()
}

fn take(records: &mut &[u8], bytes: usize) -> Option<u64> {
    records.split_off(..bytes).map(read_le)
}

fn record<'a>(
    records: &mut &[u8],
    string: &impl Fn(u64) -> Option<&'a [u8]>,
    text: &mut Vec<u8>,
) -> Option<()> {
    let mut format = string(take(records, 8)?)?;
    while let Some(&byte) = format.split_off_first() {
        if byte != b'%' || format.first() == Some(&b'%') {
            format = &format[usize::from(byte == b'%')..];
            text.push(byte);
            continue;
        }
        let spec = Spec::parse(&mut format)?;
        let &(class, size, is_vector) = TYPES.get((take(records, 4)? as usize).checked_sub(1)?)?;
        let count = if is_vector { take(records, 4)?.min(MAX_VECTOR) as usize } else { 1 };
        for index in 0..count {
            if index > 0 {
                text.push(b',');
            }
            let bits = take(records, size)?;
            let (prefix, body) = match (spec.conversion, class) {
                (b's', _) => {
                    let bytes = string(bits).unwrap_or(b"(null)");
                    (
                        String::new(),
                        bytes[..spec.precision.unwrap_or(usize::MAX).min(bytes.len())].to_vec(),
                    )
                }
                (b'c', _) => (String::new(), vec![bits as u8]),
                (_, Class::Integer) => spec.integer(bits, size),
                (_, Class::Float) if size == 4 => spec.float(f32::from_bits(bits as u32).into()),
                (_, Class::Float) => spec.float(f64::from_bits(bits)),
            };
            spec.pad(&prefix, &body, text);
        }
        // Narrow elements are packed, but each reserves a dword.
        records.split_off(..4usize.saturating_sub(size) * count)?;
    }
    Some(())
}

/// One conversion specification.
struct Spec<'a> {
    flags: &'a [u8],
    width: usize,
    precision: Option<usize>,
    length: &'a [u8],
    conversion: u8,
}

impl<'a> Spec<'a> {
    fn parse(format: &mut &'a [u8]) -> Option<Self> {
        fn run<'a>(format: &mut &'a [u8], of: &[u8]) -> &'a [u8] {
            let len = format.iter().take_while(|byte| of.contains(byte)).count();
            format.split_off(..len).unwrap_or_default()
        }
        let number = |format: &mut &[u8]| {
            let digits = run(format, b"0123456789").iter();
            digits.fold(0, |number, digit| (number * 10 + usize::from(digit - b'0')).min(MAX_FIELD))
        };
        let (flags, width) = (run(format, b"-+ #0"), number(format));
        let precision = (!run(format, b".").is_empty()).then(|| number(format));
        // The record says how long a vector is.
        run(format, b"v0123456789");
        let length = run(format, b"hl");
        Some(Self { flags, width, precision, length, conversion: *format.split_off_first()? })
    }

    fn has(&self, flag: u8) -> bool {
        self.flags.contains(&flag)
    }

    fn sign(&self, is_negative: bool) -> &'static str {
        match () {
            () if is_negative => "-",
            () if self.has(b'+') => "+",
            () if self.has(b' ') => " ",
            () => "",
        }
    }

    fn pad(&self, prefix: &str, body: &[u8], text: &mut Vec<u8>) {
        let room = self.width.saturating_sub(prefix.len() + body.len());
        let takes_zeros = match self.conversion.to_ascii_lowercase() {
            b'a' | b'e' | b'f' | b'g' => body.first().is_some_and(u8::is_ascii_digit),
            conversion => self.precision.is_none() && !b"sc".contains(&conversion),
        };
        let (before, zeros, after) = match () {
            () if self.has(b'-') => (0, 0, room),
            () if self.has(b'0') && takes_zeros => (0, room, 0),
            () => (room, 0, 0),
        };
        text.extend(
            [&vec![b' '; before], prefix.as_bytes(), &vec![b'0'; zeros], body, &vec![b' '; after]]
                .concat(),
        );
    }

    fn integer(&self, bits: u64, size: usize) -> (String, Vec<u8>) {
        let unused = |bytes: usize| 64 - 8 * bytes as u32;
        let promoted = (bits << unused(size)) as i64 >> unused(size);
        let unused = unused(match self.length {
            b"hh" => 1,
            b"h" => 2,
            b"l" | b"ll" => 8,
            _ if self.conversion == b'p' => 8,
            _ => 4,
        });
        let (signed, unsigned) =
            (promoted << unused >> unused, (promoted as u64) << unused >> unused);
        let alternate = |prefix| if self.has(b'#') && unsigned != 0 { prefix } else { "" };
        let (prefix, digits) = match self.conversion {
            b'd' | b'i' => (self.sign(signed < 0), signed.unsigned_abs().to_string()),
            b'o' => ("", format!("{}{unsigned:o}", alternate("0"))),
            b'x' => (alternate("0x"), format!("{unsigned:x}")),
            b'X' => (alternate("0X"), format!("{unsigned:X}")),
            b'p' => ("0x", format!("{unsigned:x}")),
            _ => ("", unsigned.to_string()),
        };
        let digits = if unsigned == 0 { "" } else { &digits };
        (prefix.into(), format!("{digits:0>0$}", self.precision.unwrap_or(1)).into())
    }

    fn float(&self, value: f64) -> (String, Vec<u8>) {
        let mut prefix = self.sign(value.is_sign_negative()).to_owned();
        let (value, precision) = (value.abs(), self.precision.unwrap_or(6));
        let scientific = |precision: usize| {
            let text = format!("{value:.precision$e}");
            let (digits, exponent) = text.split_once('e').unwrap_or_default();
            (digits.to_owned(), exponent.parse::<i32>().unwrap_or(0))
        };
        let with_exponent = |(digits, exponent)| (digits, format!("e{exponent:+03}"));
        let conversion = self.conversion.to_ascii_lowercase();
        let (mut digits, suffix) = match conversion {
            _ if !value.is_finite() => (String::new(), value.to_string().to_lowercase()),
            b'e' => with_exponent(scientific(precision)),
            b'g' => match scientific(precision.max(1) - 1) {
                (_, exponent) if (-4..precision.max(1) as i32).contains(&exponent) => {
                    let decimals = (precision.max(1) as i32 - 1 - exponent) as usize;
                    (format!("{value:.decimals$}"), String::new())
                }
                short => with_exponent(short),
            },
            b'a' => {
                prefix += "0x";
                hexadecimal(value, self.precision)
            }
            _ => (format!("{value:.precision$}"), String::new()),
        };
        if self.has(b'#') && value.is_finite() && !digits.contains('.') {
            digits.push('.');
        } else if !self.has(b'#') && conversion == b'g' && digits.contains('.') {
            digits = digits.trim_end_matches('0').trim_end_matches('.').into();
        }
        let cased =
            |text: String| if conversion == self.conversion { text } else { text.to_uppercase() };
        (cased(prefix), cased(digits + &suffix).into())
    }
}

fn hexadecimal(value: f64, precision: Option<usize>) -> (String, String) {
    const DIGITS: usize = 13;
    let exponent = if value == 0.0 { 0 } else { (value.to_bits() >> 52).max(1) as i32 - 1023 };
    let needed = DIGITS.saturating_sub(value.to_bits().trailing_zeros() as usize / 4);
    let kept = precision.unwrap_or(needed).min(DIGITS);
    let scaled = (value / 2f64.powi(exponent) * 16f64.powi(kept as i32)).round_ties_even() as u64;
    let all = format!("{scaled:0width$x}", width = kept + 1)
        + &"0".repeat(precision.unwrap_or(kept) - kept);
    let point = if all.len() > 1 { "." } else { "" };
    (format!("{}{point}{}", &all[..1], &all[1..]), format!("p{exponent:+}"))
}
