//! The examples' pictures, against the same scenes shaded on the host.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use genlift::Target;
use glam::{DVec3, dvec3};

use super::world::World;
use super::{garden, mirrors};
use crate::outside::{Result, rays, tools};

pub const SIZE: [u32; 2] = [320, 180];
/// Of 255, in any channel.
const TOLERANCE: f64 = 1.0;
const MATCHING_SHARE: f64 = 0.999;

// What both examples have.
pub const EYE: DVec3 = dvec3(0.0, 3.2, 7.5);
const FORWARD: DVec3 = dvec3(0.0, -0.28, -0.96);
const UP: DVec3 = dvec3(0.0, 0.96, -0.28);
const ZOOM: f64 = 1.55;
pub const SUN: DVec3 = dvec3(-0.48, 0.8, 0.36);
pub const RANGE: [f64; 2] = [0.002, 1000.0];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Example {
    Mirrors,
    Garden,
    GardenByQueries,
}

impl Example {
    pub const ALL: [Self; 3] = [Self::Mirrors, Self::Garden, Self::GardenByQueries];

    pub fn folder(self) -> PathBuf {
        rays::example_folder(if self == Self::Mirrors { "rays" } else { "garden" })
    }

    pub fn spirv(self) -> Result<Vec<PathBuf>> {
        let names: &[_] = match self {
            Self::Mirrors => return rays::example(),
            Self::Garden => {
                &["camera.rgen", "sky.rmiss", "surface.rchit", "cut.rahit", "ball.rint"]
            }
            Self::GardenByQueries => &["garden.comp"],
        };
        rays::stages(&self.folder(), names)
    }

    /// Renders it through the command line: the mirrors from a zebin, and the rest from sources.
    pub fn check(self, target: Target) -> Result {
        let (work, [width, height]) = (tempfile::tempdir()?, SIZE);
        let genlift = |subcommand| {
            let mut command = Command::new(env!("CARGO_BIN_EXE_genlift"));
            command.current_dir(&work).arg(subcommand);
            command
        };
        let output = ["--target", target.name(), "-o", "example.zebin"];
        let (primitives, inputs) = if self == Self::Mirrors {
            tools::run(genlift("compile").args(self.spirv()?).args(output))?;
            ("triangles", vec!["example.zebin".into()])
        } else {
            let settings = ["--target", target.name(), "--simd", "16"].map(PathBuf::from);
            ("boxes", [self.spirv()?, settings.into()].concat())
        };
        let options = format!(
            "--strict --global {width},{height} --arg scene --arg scene:{primitives} \
            --arg image:rgba8:{width}x{height} --save 2=out --scene"
        );
        let scene = self.folder().join("scene.json");
        tools::run(genlift("run").args(inputs).args(options.split(' ')).arg(scene))?;
        self.compare(&fs::read(work.path().join("out"))?)
    }

    pub fn compare(self, picture: &[u8]) -> Result {
        let [width, height] = SIZE;
        let direction = |index: u32| {
            let [x, y] = [(index % width, width), (index / width, height)]
                .map(|(at, all)| (f64::from(at) + 0.5 - f64::from(all) / 2.0) / f64::from(height));
            (x * DVec3::X - y * UP + ZOOM * FORWARD).normalize()
        };
        let directions: Vec<_> = (0..width * height).map(direction).collect();
        let shade = if self == Self::Mirrors { mirrors::colours } else { garden::colours };
        let colours = shade(&World::read(&self.folder())?, &directions);
        let is_close = |(colour, texel): &(DVec3, &[u8])| {
            (0..3).all(|at| (255.0 * colour[at].sqrt() - f64::from(texel[at])).abs() <= TOLERANCE)
        };
        let matching = colours.into_iter().zip(picture.chunks(4)).filter(is_close).count();
        let report =
            format!("{} of {} pixels differ", directions.len() - matching, directions.len());
        println!("{self:?}: {report}");
        if matching as f64 >= MATCHING_SHARE * directions.len() as f64 {
            Ok(())
        } else {
            Err(report.into())
        }
    }
}
