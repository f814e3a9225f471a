//! The scene file of a ray-tracing pipeline or of ray queries. `docs/ray-tracing.md` has its format.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use genlift::runtime::rays::{Geometry, Instance, Launch, Mesh, Record};
use serde::Deserialize;

use super::spec::Spec;
use super::{files, obj};

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(default)]
    instances: Vec<InstanceEntry>,
    generation: Option<RecordEntry>,
    miss: Option<Vec<Option<RecordEntry>>>,
    hit: Option<Vec<Option<RecordEntry>>>,
    callable: Option<Vec<Option<RecordEntry>>>,
    stack_bytes: Option<u32>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct InstanceEntry {
    mesh: Option<PathBuf>,
    #[serde(default)]
    geometries: Vec<GeometryEntry>,
    transform: Option<[[f32; 4]; 3]>,
    custom_index: Option<u32>,
    #[serde(default)]
    hit_offset: u32,
    mask: Option<u8>,
    #[serde(default)]
    double_sided: bool,
    #[serde(default)]
    flip_facing: bool,
    opaque: Option<bool>,
}

#[derive(Clone, Default, Deserialize, PartialEq)]
#[serde(deny_unknown_fields)]
struct GeometryEntry {
    mesh: Option<PathBuf>,
    boxes: Option<Vec<[[f32; 3]; 2]>>,
    opaque: Option<bool>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RecordEntry {
    shader: Option<usize>,
    any_hit: Option<usize>,
    intersection: Option<usize>,
    data: Option<String>,
}

pub struct Scene {
    pub instances: Vec<Instance>,
    /// Of each mesh once, in the order of their first instances.
    pub triangles: Vec<obj::Triangle>,
    /// Likewise. Each corner has a fourth float.
    pub boxes: Vec<[[f32; 4]; 2]>,
    pub launch: Launch,
}

struct Built {
    mesh: Mesh,
    /// The place of its first triangle, or else of its first box.
    first: u32,
}

impl Scene {
    /// With no file, the world is empty and the tables are the default ones.
    pub fn read(path: Option<&Path>, size: [u32; 3]) -> Result<Self> {
        let (instances, triangles, boxes) = Default::default();
        let mut scene = Self { instances, triangles, boxes, launch: Launch::new(size) };
        let Some(path) = path else { return Ok(scene) };
        let (text, folder) = (files::read_text(path)?, path.parent().unwrap_or(path));
        let read = || {
            let file: File = serde_json::from_str(&text)?;
            scene.place(&file.instances, folder)?;
            scene.launch = file.fill(scene.launch, folder)?;
            anyhow::Ok(scene)
        };
        read().with_context(|| path.display().to_string())
    }

    fn place(&mut self, entries: &[InstanceEntry], folder: &Path) -> Result<()> {
        let mut meshes: Vec<(Vec<GeometryEntry>, Built)> = Vec::new();
        for (index, entry) in entries.iter().enumerate() {
            let geometries = match (&entry.mesh, &entry.geometries[..]) {
                (mesh @ Some(_), []) => {
                    vec![GeometryEntry { mesh: mesh.clone(), ..Default::default() }]
                }
                (None, all @ [_, ..]) => all.to_vec(),
                _ => bail!("instance {index} must have either `mesh` or `geometries`"),
            };
            let (_, Built { mesh, first }) =
                match meshes.iter().position(|mesh| mesh.0 == geometries) {
                    Some(known) => &meshes[known],
                    None => {
                        let built = self.build(&geometries, folder)?;
                        meshes.push_mut((geometries, built))
                    }
                };
            let instance = Instance::new(mesh)
                .custom_index(entry.custom_index.unwrap_or(*first))
                .hit_offset(entry.hit_offset)
                .mask(entry.mask.unwrap_or(u8::MAX))
                .double_sided(entry.double_sided)
                .flip_facing(entry.flip_facing);
            let instance = entry.opaque.into_iter().fold(instance, Instance::opaque);
            self.instances.push(entry.transform.into_iter().fold(instance, Instance::transform));
        }
        Ok(())
    }

    fn build(&mut self, entries: &[GeometryEntry], folder: &Path) -> Result<Built> {
        let (first_triangle, first_box) = (self.triangles.len(), self.boxes.len());
        let mut corners: Vec<Vec<_>> = vec![Vec::new(); entries.len()];
        for (entry, corners) in entries.iter().zip(&mut corners) {
            match (&entry.mesh, &entry.boxes) {
                (Some(path), None) => {
                    let triangles = obj::read(&folder.join(path))?;
                    corners.extend(triangles.iter().map(obj::positions));
                    self.triangles.extend(triangles);
                }
                (None, Some(boxes)) => {
                    self.boxes.extend(boxes.iter().map(|it| it.map(|[x, y, z]| [x, y, z, 0.0])));
                }
                _ => bail!("a geometry must have either `mesh` or `boxes`"),
            }
        }
        let geometries = entries.iter().zip(&corners).map(|(entry, corners)| {
            let geometry = entry.boxes.as_deref().map_or(Geometry::new(corners), Geometry::boxes);
            geometry.opaque(entry.opaque.unwrap_or(true))
        });
        let names = entries.iter().map(|entry| match &entry.mesh {
            Some(path) => folder.join(path).display().to_string(),
            None => "boxes".into(),
        });
        let mesh = Mesh::new(&geometries.collect::<Vec<_>>());
        let first = if self.triangles.len() > first_triangle { first_triangle } else { first_box };
        let mesh = mesh.with_context(|| names.collect::<Vec<_>>().join(", "))?;
        Ok(Built { mesh, first: u32::try_from(first)? })
    }
}

impl File {
    fn fill(&self, mut launch: Launch, folder: &Path) -> Result<Launch> {
        if let Some(entry) = &self.generation {
            launch = launch.generation(entry.record(folder).context("the generation record")?);
        }
        type Setter = fn(Launch, Vec<Record>) -> Launch;
        let tables: [(_, _, Setter); 3] = [
            ("miss", &self.miss, Launch::miss),
            ("hit", &self.hit, Launch::hit),
            ("callable", &self.callable, Launch::callable),
        ];
        for (name, entries, set) in tables {
            let Some(entries) = entries else { continue };
            let records = entries.iter().enumerate().map(|(index, entry)| {
                let record =
                    entry.as_ref().map_or(Ok(Record::null()), |entry| entry.record(folder));
                record.with_context(|| format!("{name} record {index}"))
            });
            launch = set(launch, records.collect::<Result<_>>()?);
        }
        Ok(self.stack_bytes.into_iter().fold(launch, Launch::stack_bytes))
    }
}

impl RecordEntry {
    fn record(&self, folder: &Path) -> Result<Record> {
        let data = match self.data.as_deref().map(str::parse).transpose()? {
            None => Vec::new(),
            Some(Spec::Value(numbers)) => numbers.bytes,
            Some(Spec::ValueFile(path)) => files::read(&folder.join(path))?,
            Some(_) => bail!("its data must be a value, such as f32:1,0.5,u32:7 or bytes:FILE"),
        };
        let record = self.shader.map_or(Record::null(), Record::new).data(data);
        let record = self.any_hit.into_iter().fold(record, Record::any_hit);
        Ok(self.intersection.into_iter().fold(record, Record::intersection))
    }
}
