//! A scene file as the judges read it, for the host's tracer and for other people's builders.

use std::fs;
use std::path::Path;

use serde_json::{Value, from_value};

use crate::outside::Result;

pub enum Primitives {
    Triangles(Vec<[[f32; 3]; 3]>),
    Boxes(Vec<[[f32; 3]; 2]>),
}

pub struct Geometry {
    pub primitives: Primitives,
    pub is_opaque: bool,
}

pub struct Instance {
    pub geometries: Vec<Geometry>,
    pub transform: [[f32; 4]; 3],
    pub hit_offset: u32,
    pub custom_index: u32,
}

pub struct HitGroup {
    /// The closest-hit, any-hit and intersection shaders.
    pub shaders: [Option<u32>; 3],
    pub data: Vec<u32>,
}

#[derive(Default)]
pub struct World {
    pub instances: Vec<Instance>,
    pub groups: Vec<HitGroup>,
    /// As `scene:triangles` and `scene:boxes` have them, but for each instance again.
    pub triangles: Vec<[[f32; 8]; 3]>,
    pub boxes: Vec<[[f32; 4]; 2]>,
}

fn read_obj(path: &Path) -> Result<Vec<[[f32; 3]; 3]>> {
    let (mut vertices, mut triangles) = (Vec::new(), Vec::new());
    for line in fs::read_to_string(path)?.lines().filter(|line| !line.starts_with('#')) {
        let numbers = line.split(' ').skip(1).map(|number| Ok(number.parse()?));
        let numbers = numbers.collect::<Result<Vec<f32>>>()?;
        if line.starts_with('v') {
            vertices.push([numbers[0], numbers[1], numbers[2]]);
            continue;
        }
        let fan = numbers[1..].windows(2).map(|edge| [numbers[0], edge[0], edge[1]]);
        triangles.extend(fan.map(|corners| corners.map(|number| vertices[number as usize - 1])));
    }
    Ok(triangles)
}

fn read_group(record: &Value) -> Result<HitGroup> {
    let (mut is_float, mut data) = (false, Vec::new());
    for item in record["data"].as_str().ok_or("no data")?.split(',') {
        let (ty, number) = item.split_once(':').unwrap_or(("", item));
        is_float = if ty.is_empty() { is_float } else { ty == "f32" };
        data.push(if is_float { number.parse::<f32>()?.to_bits() } else { number.parse()? });
    }
    let shaders = ["shader", "any_hit", "intersection"];
    Ok(HitGroup { shaders: shaders.map(|key| record[key].as_u64().map(|it| it as u32)), data })
}

impl World {
    pub fn read(folder: &Path) -> Result<Self> {
        let file: Value = serde_json::from_slice(&fs::read(folder.join("scene.json"))?)?;
        let groups = file["hit"].as_array().ok_or("no records")?.iter().map(read_group);
        let mut world = Self { groups: groups.collect::<Result<_>>()?, ..Self::default() };
        for entry in file["instances"].as_array().ok_or("no instances")? {
            let firsts = [world.triangles.len(), world.boxes.len()];
            let all = entry["geometries"].as_array().map_or(std::slice::from_ref(entry), |it| it);
            let geometries = all.iter().map(|it| world.read_geometry(it, folder));
            let geometries = geometries.collect::<Result<_>>()?;
            let identity = [[1., 0., 0., 0.], [0., 1., 0., 0.], [0., 0., 1., 0.]];
            world.instances.push(Instance {
                geometries,
                transform: from_value::<Option<_>>(entry["transform"].clone())?.unwrap_or(identity),
                hit_offset: entry["hit_offset"].as_u64().unwrap_or(0) as u32,
                custom_index: firsts[usize::from(world.triangles.len() == firsts[0])] as u32,
            });
        }
        Ok(world)
    }

    fn read_geometry(&mut self, entry: &Value, folder: &Path) -> Result<Geometry> {
        let primitives = if let Some(mesh) = entry["mesh"].as_str() {
            let triangles = read_obj(&folder.join(mesh))?;
            self.triangles.extend(triangles.iter().map(|corners| {
                let [a, b, c] = corners.map(glam::Vec3::from);
                let normal = (b - a).cross(c - a).normalize();
                corners.map(|[x, y, z]| [x, y, z, 0.0, normal.x, normal.y, normal.z, 0.0])
            }));
            Primitives::Triangles(triangles)
        } else {
            let boxes: Vec<[[f32; 3]; 2]> = from_value(entry["boxes"].clone())?;
            self.boxes.extend(boxes.iter().map(|it| it.map(|[x, y, z]| [x, y, z, 0.0])));
            Primitives::Boxes(boxes)
        };
        Ok(Geometry { primitives, is_opaque: entry["opaque"].as_bool().unwrap_or(true) })
    }
}
