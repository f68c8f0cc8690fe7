//! A world with drop folders on a disk.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use reach_import::schedule::folders::Mounted;
use reach_import::schedule::{Pass, PickupReport, Pickups, Scheduled};
use tempfile::TempDir;
use uuid::Uuid;

use crate::support::files::PEOPLE;
use crate::support::world::World;

pub const MINUTE: Duration = Duration::from_secs(60);
pub const HOUR: Duration = Duration::from_secs(3600);
pub const LOG: &str = "sandbox_integrationlog";

/// The template for people, with the prefix `people` and these further lines.
pub fn template_text(schedule: &str) -> String {
    format!("{PEOPLE}[schedule]\nprefix = \"people\"\n{schedule}")
}

pub fn template(schedule: &str) -> Scheduled {
    Scheduled::parse(None, template_text(schedule)).unwrap()
}

pub fn with_log(world: World) -> World {
    let columns =
        "Name TrackingId Template File Status Message Started Ended TotalRows SucceededRows FailedRows SkippedRows";
    columns.split(' ').fold(world.set("IntegrationLogTable", LOG), |world, column| {
        world.set(&format!("IntegrationLog{column}Column"), format!("sandbox_{column}"))
    })
}

pub struct Root(pub TempDir);

impl Root {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.0.path().join(path)
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), content).unwrap();
    }

    pub fn drop_file(&self, name: &str, content: impl AsRef<[u8]>) {
        self.write(&format!("people-drop/{name}"), content);
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap()
    }

    pub fn names(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(folder)).into_iter().flatten();
        let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    pub fn files(&self, folder: &str) -> BTreeMap<String, String> {
        self.names(folder).into_iter().map(|name| (name.clone(), self.read(&format!("{folder}/{name}")))).collect()
    }
}

pub struct Desk {
    pub world: World,
    pub root: Root,
    pub folders: Mounted,
}

impl Desk {
    pub fn new(world: World) -> Self {
        let root = Root::new();
        Self { world, folders: Mounted::new(root.0.path()), root }
    }

    /// As a new process.
    pub async fn with<T>(&self, act: impl AsyncFnOnce(Pickups) -> T) -> T {
        act(Pickups { runs: &self.world.runs(), folders: &self.folders }).await
    }

    pub async fn ask(&self, template: &Scheduled) -> Uuid {
        self.with(async |pickups| pickups.ask(template).await.unwrap()).await
    }

    /// One pass, the imports that it submits, and the wait for the next.
    pub async fn minute(&self, template: &Scheduled) -> Pass {
        let pass = self.with(async |pickups| pickups.pass(template).await.unwrap().unwrap()).await;
        for state in &pass.imports {
            self.world.finish(state.clone()).await;
        }
        tokio::time::sleep(MINUTE).await;
        pass
    }

    pub async fn pick_up(&self, template: &Scheduled) -> PickupReport {
        let id = self.ask(template).await;
        for _ in 0..100 {
            if self.minute(template).await.open.is_none() {
                return self.with(async |pickups| pickups.report(id).await.unwrap().unwrap()).await;
            }
        }
        panic!("the pickup does not end");
    }
}
