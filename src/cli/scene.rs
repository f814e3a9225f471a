//! The scene file of a ray-tracing pipeline. `docs/ray-tracing.md` has its format.

use std::collections::BTreeMap;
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
    mesh: PathBuf,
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

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RecordEntry {
    shader: usize,
    data: Option<String>,
}

pub struct Scene {
    pub instances: Vec<Instance>,
    /// Of each mesh once, in the order of their first instances.
    pub triangles: Vec<obj::Triangle>,
    pub launch: Launch,
}

impl Scene {
    /// With no file, the world is empty and the tables are the default ones.
    pub fn read(path: Option<&Path>, size: [u32; 3]) -> Result<Self> {
        let mut scene =
            Self { instances: Vec::new(), triangles: Vec::new(), launch: Launch::new(size) };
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
        let mut meshes = BTreeMap::new();
        for entry in entries {
            if !meshes.contains_key(&entry.mesh) {
                let path = folder.join(&entry.mesh);
                let triangles = obj::read(&path)?;
                let corners: Vec<_> = triangles.iter().map(obj::positions).collect();
                let mesh = Mesh::new(&[Geometry::new(&corners)])
                    .with_context(|| path.display().to_string())?;
                meshes.insert(&entry.mesh, (mesh, u32::try_from(self.triangles.len())?));
                self.triangles.extend(triangles);
            }
            let (mesh, first_triangle) = &meshes[&entry.mesh];
            let instance = Instance::new(mesh)
                .custom_index(entry.custom_index.unwrap_or(*first_triangle))
                .hit_offset(entry.hit_offset)
                .mask(entry.mask.unwrap_or(u8::MAX))
                .double_sided(entry.double_sided)
                .flip_facing(entry.flip_facing)
                .opaque(entry.opaque.unwrap_or(true));
            self.instances.push(entry.transform.into_iter().fold(instance, Instance::transform));
        }
        Ok(())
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
        Ok(Record::new(self.shader).data(data))
    }
}
