//! The options that drivers add to the program's.

use genlift::{BuildOptions, Error};

/// The beginnings of those that are for the front end, choose among ways of which the driver takes
/// any, or tune IGC. Any other that genlift does not know may change the program's meaning.
const HARMLESS: &[&str] = &[
    "-ocl-version=",
    "-cl-ext=",
    "-fpreserve-vec3-type",
    "-cl-load-cache-default=",
    "-cl-store-cache-default=",
    "-cl-intel-use-bindless-",
    "-cl-intel-force-emu-",
    "-allow-zebin",
    "-exclude-ir-from-zebin",
];

pub fn parse([program, driver]: &[Vec<u8>; 2]) -> Result<BuildOptions, Error> {
    let (program, driver) = (String::from_utf8_lossy(program), String::from_utf8_lossy(driver));
    let matters = |word: &&str| !HARMLESS.iter().any(|start| word.starts_with(start));
    let added: Vec<&str> = driver.split([' ', '\0']).filter(matters).collect();
    format!("{program} {}", added.join(" ")).parse()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_drivers_options_are_followed_ignored_or_refused() {
        let parse = |driver: &str| parse(&[b"-cl-mad-enable\0".into(), driver.into()]);
        let both = "-cl-mad-enable -cl-intel-greater-than-4GB-buffer-required".parse().ok();
        assert_eq!(
            parse("-ocl-version=300 -ze-opt-greater-than-4GB-buffer-required -m64\0").ok(),
            both
        );
        for option in ["-m32", "-cl-kernel-debug-enable", "-cl-intel-gtpin-rera"] {
            assert!(parse(option).unwrap_err().to_string().contains(option));
        }
    }
}
