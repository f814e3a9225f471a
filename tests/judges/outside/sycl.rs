//! SYCL: the kernels that dpnp ships, and DPC++ to compile others.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;

use super::Result;
use super::corpus::{self, conda, unpack};
use super::tools::{cached, run};

const UNPACK: &str = include_str!("sycl_images.py");

/// A module with one kernel.
#[derive(Clone)]
pub struct Image {
    pub path: PathBuf,
    pub kernel: String,
    /// The kernel's type in C++.
    pub class: String,
    /// The first module of its template.
    pub is_first: bool,
}

impl Image {
    /// The names in its class, without those of numbers and their types.
    fn template(&self) -> Vec<&str> {
        const NUMERIC: &str = "bool char complex detail double false float half half_impl int long \
            short signed std sycl true unsigned _V1";
        let names = self.class.split(|it: char| !it.is_alphanumeric() && it != '_');
        let is_name = |name: &&str| name.starts_with(|it: char| !it.is_ascii_digit());
        names.filter(is_name).filter(|&name| !NUMERIC.split(' ').any(|it| it == name)).collect()
    }

    pub fn name(&self) -> String {
        let class = self.class.trim_start_matches("sycl::_V1::detail::__pf_kernel_wrapper<");
        let short =
            class.split('<').next().and_then(|it| it.rsplit("::").next()).unwrap_or_default();
        format!("{short}-{}", corpus::stem(&self.path))
    }
}

/// Every distinct module in dpnp's wheel.
pub fn dpnp() -> Result<Vec<Image>> {
    let script = r#"python3 -m pip download -q --no-deps --only-binary :all: --python-version 3.12 \
        --platform manylinux_2_28_x86_64 dpnp==0.20.0 && python3 -c "$1" dpnp-*.whl files"#;
    images(&unpack("dpnp", script, &[UNPACK])?)
}

fn images(folder: &Path) -> Result<Vec<Image>> {
    let (index, mut templates) = (fs::read_to_string(folder.join("index"))?, HashSet::new());
    let module = |line: &str| {
        let (number, names) = line.split_once('\t')?;
        let (kernel, class) = names.split_once('\t')?;
        let (kernel, class) =
            (kernel.into(), class.trim_start_matches("typeinfo name for ").into());
        let path = folder.join(format!("{number}.spv"));
        let module = Image { path, kernel, class, is_first: false };
        Some(Image { is_first: templates.insert(module.template().concat()), ..module })
    };
    Ok(index.lines().map(module).collect::<Option<_>>().ok_or("the index is damaged")?)
}

/// The module that a program built from `source` would give the driver for the kernel `class`.
pub fn dpcpp(source: &Path, class: &str) -> Result<Image> {
    const FLAGS: &str = "-fsycl -fsycl-device-code-split=per_kernel -shared -fPIC -o out.so \
        -Xspirv-translator --spirv-ext=+SPV_INTEL_split_barrier";
    static BUILDING: Mutex<()> = Mutex::new(());
    let _alone = BUILDING.lock();
    let prefix = conda("dpcpp", "dpcpp_linux-64=2025.3.2")?;
    let folder = cached("dpcpp", (&corpus::stem(source), "d"), fs::read(source)?, |work| {
        let mut icpx = Command::new(prefix.join("bin/icpx"));
        run(icpx.current_dir(work).args(FLAGS.split(' ')).arg(source))?;
        run(Command::new("python3").current_dir(work).args(["-c", UNPACK, "out.so", "out"]))
            .map(drop)
    })?;
    Ok(images(&folder)?.into_iter().find(|it| it.class == class).ok_or("no such kernel")?)
}
