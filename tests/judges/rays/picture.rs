//! The example, through the command line, against the same scene shaded on the host.

use std::fs;
use std::process::Command;

use glam::{DVec3, dvec3};
use serde_json::Value;

use super::reference::{self, Ray};
use crate::outside::{Result, rays, tools};

const SIZE: [u32; 2] = [320, 180];
/// Of 255, in any channel.
const TOLERANCE: f64 = 1.0;
const MATCHING_SHARE: f64 = 0.999;

// The example's own constants.
const EYE: DVec3 = dvec3(0.0, 3.2, 7.5);
const FORWARD: DVec3 = dvec3(0.0, -0.28, -0.96);
const UP: DVec3 = dvec3(0.0, 0.96, -0.28);
const ZOOM: f64 = 1.55;
const SUN: DVec3 = dvec3(-0.48, 0.8, 0.36);
const AMBIENT: f64 = 0.2;
const MAX_BOUNCES: u32 = 3;
const RANGE: [f64; 2] = [0.002, 1000.0];

struct Triangle {
    corners: [DVec3; 3],
    colour: DVec3,
    mirror: f64,
    is_chequered: bool,
}

fn read_scene() -> Result<Vec<Triangle>> {
    let scene: Value =
        serde_json::from_slice(&fs::read(rays::example_folder().join("scene.json"))?)?;
    let mut triangles = Vec::new();
    for instance in scene["instances"].as_array().ok_or("no instances")? {
        let to_world = reference::transform(serde_json::from_value(instance["transform"].clone())?);
        let record = &scene["hit"][instance["hit_offset"].as_u64().ok_or("no offset")? as usize];
        let data =
            record["data"].as_str().ok_or("no data")?.replace("f32:", "").replace("u32:", "");
        let data =
            data.split(',').map(|number| Ok(number.parse()?)).collect::<Result<Vec<f64>>>()?;
        let mut vertices = Vec::new();
        let mesh = rays::example_folder().join(instance["mesh"].as_str().ok_or("no mesh")?);
        for line in fs::read_to_string(mesh)?.lines().filter(|line| !line.starts_with('#')) {
            let numbers = line
                .split(' ')
                .skip(1)
                .map(|number| Ok(number.parse()?))
                .collect::<Result<Vec<f64>>>()?;
            if line.starts_with('v') {
                vertices.push(to_world.transform_point3(DVec3::from_slice(&numbers)));
                continue;
            }
            triangles.extend(numbers[1..].windows(2).map(|edge| Triangle {
                corners: [numbers[0], edge[0], edge[1]].map(|number| vertices[number as usize - 1]),
                colour: DVec3::from_slice(&data),
                mirror: data[3],
                is_chequered: data[4] != 0.0,
            }));
        }
    }
    Ok(triangles)
}

fn nearest(scene: &[Triangle], origin: DVec3, direction: DVec3) -> Option<(f64, &Triangle)> {
    let ray = Ray { origin, direction, t_min: RANGE[0], t_max: RANGE[1] };
    let hits = scene.iter().filter_map(|triangle| Some((ray.hit(triangle.corners)?.t, triangle)));
    hits.min_by(|a, b| a.0.total_cmp(&b.0))
}

fn shade(scene: &[Triangle], origin: DVec3, direction: DVec3, bounces: u32) -> DVec3 {
    let Some((t, triangle)) = nearest(scene, origin, direction) else {
        return dvec3(0.75, 0.82, 0.92)
            .lerp(dvec3(0.15, 0.35, 0.8), (2.0 * direction.y).clamp(0.0, 1.0));
    };
    let ([a, b, c], position) = (triangle.corners, origin + t * direction);
    let normal = (b - a).cross(c - a).normalize();
    let square = (position + 0.25).floor();
    let is_dark = triangle.is_chequered && (square.x + square.z) % 2.0 != 0.0;
    let light =
        if nearest(scene, position, SUN).is_none() { normal.dot(SUN).max(0.0) } else { 0.0 };
    let own =
        triangle.colour * if is_dark { 0.3 } else { 1.0 } * (AMBIENT + (1.0 - AMBIENT) * light);
    if triangle.mirror == 0.0 || bounces == MAX_BOUNCES {
        return own;
    }
    own.lerp(shade(scene, position, direction.reflect(normal), bounces + 1), triangle.mirror)
}

pub fn check() -> Result {
    let (work, [width, height]) = (tempfile::tempdir()?, SIZE);
    let genlift = |subcommand| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_genlift"));
        command.current_dir(&work).arg(subcommand);
        command
    };
    tools::run(genlift("compile").args(rays::example()?).args(["-o", "pipeline.zebin"]))?;
    let options = format!(
        "--global {width},{height} --arg scene --arg scene:triangles --arg image:rgba8:{width}x{height} --save 2=out"
    );
    let scene = rays::example_folder().join("scene.json");
    tools::run(
        genlift("run").arg("pipeline.zebin").arg("--scene").arg(scene).args(options.split(' ')),
    )?;

    let (scene, picture) = (read_scene()?, fs::read(work.path().join("out"))?);
    let is_close = |&(index, texel): &(u32, &[u8])| {
        let [x, y] = [(index % width, width), (index / width, height)]
            .map(|(at, all)| (f64::from(at) + 0.5 - f64::from(all) / 2.0) / f64::from(height));
        let colour = shade(&scene, EYE, (x * DVec3::X - y * UP + ZOOM * FORWARD).normalize(), 0);
        (0..3).all(|channel| {
            (255.0 * colour[channel].sqrt() - f64::from(texel[channel])).abs() <= TOLERANCE
        })
    };
    let matching = (0..).zip(picture.chunks(4)).filter(is_close).count();
    let report = format!("{matching} of {} pixels match", width * height);
    println!("{report}");
    if matching as f64 >= MATCHING_SHARE * f64::from(width * height) {
        Ok(())
    } else {
        Err(report.into())
    }
}
