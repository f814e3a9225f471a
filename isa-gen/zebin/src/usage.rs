//! What genlift notes of a shader's parameters, which Intel's format has no keys for.

use std::fmt;

/// How a shader uses a parameter. The default claims nothing.
///
/// As text it is `SET.BINDING` or `-`, and then `u` if it is unused, `r` if it is only read and `d` if it is distinct.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Usage {
    /// A resource's set and binding.
    pub binding: Option<(u32, u32)>,
    /// The entry point does not mention it.
    pub is_unused: bool,
    /// The entry point does not write this buffer, whatever it declares.
    pub is_only_read: bool,
    /// The code counts on it sharing no written memory with another that says so. For a uniform
    /// buffer, with any other.
    pub is_distinct: bool,
}

impl Usage {
    pub(crate) fn parse(word: &str) -> Option<Self> {
        let place = word.trim_end_matches(|letter: char| letter.is_ascii_lowercase());
        let binding = match place.split_once('.') {
            Some((set, binding)) => Some((set.parse().ok()?, binding.parse().ok()?)),
            None => (place == "-").then_some(None)?,
        };
        Some(Self {
            binding,
            is_unused: word.contains('u'),
            is_only_read: word.contains('r'),
            is_distinct: word.contains('d'),
        })
    }
}

impl fmt::Display for Usage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.binding {
            Some((set, binding)) => write!(f, "{set}.{binding}")?,
            None => f.write_str("-")?,
        }
        let letters = [(self.is_unused, "u"), (self.is_only_read, "r"), (self.is_distinct, "d")];
        letters.iter().filter(|it| it.0).try_for_each(|it| f.write_str(it.1))
    }
}
