//! One handler process, started and restarted as the host does it.

use std::fs::{self, File};
use std::net::TcpListener;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use tempfile::NamedTempFile;

const START_UP_LIMIT: Duration = Duration::from_secs(30);

/// Another socket can take the port between our choosing it and the handler binding it.
const START_ATTEMPTS: usize = 3;

#[derive(Clone)]
pub struct Launch {
    pub folder: PathBuf,
    pub executable: String,
    pub arguments: Vec<String>,
    pub settings: Vec<(String, String)>,
    pub client: reqwest::Client,
}

pub struct Process {
    child: Child,
    pub address: String,
    ready_after: Duration,
}

impl Drop for Process {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}

pub struct Handler {
    launch: Launch,
    process: Mutex<Process>,
    /// Those that serve one invocation each.
    others: Mutex<Vec<Weak<Mutex<Process>>>>,
    restarting: tokio::sync::Mutex<()>,
    stopped: AtomicBool,
    output: NamedTempFile,
}

impl Handler {
    pub(super) async fn start(launch: Launch) -> Self {
        let output = NamedTempFile::new().unwrap();
        let process = Mutex::new(launch.until_ready(&output).await);
        Self {
            launch,
            process,
            others: Mutex::default(),
            restarting: Default::default(),
            stopped: AtomicBool::new(false),
            output,
        }
    }

    pub fn process_id(&self) -> u32 {
        self.process.lock().unwrap().child.id()
    }

    /// From starting the process to its first answer to the ping.
    pub fn ready_after(&self) -> Duration {
        self.process.lock().unwrap().ready_after
    }

    /// All that it has written to stdout and stderr, over all restarts.
    pub fn output(&self) -> String {
        fs::read_to_string(&self.output).unwrap()
    }

    /// Kills it without warning. It is started again for the next invocation.
    pub fn kill(&self) {
        for other in self.others.lock().unwrap().drain(..).filter_map(|other| other.upgrade()) {
            other.lock().unwrap().child.kill().unwrap();
        }
        let child = &mut self.process.lock().unwrap().child;
        child.kill().unwrap();
        child.wait().unwrap();
    }

    /// It is killed when it is dropped. None once the host has stopped.
    pub(super) async fn start_another(&self) -> Option<Arc<Mutex<Process>>> {
        let process = Arc::new(Mutex::new(self.launch.until_ready(&self.output).await));
        self.others.lock().unwrap().push(Arc::downgrade(&process));
        Some(process).filter(|_| !self.stopped.load(Ordering::Relaxed))
    }

    pub(super) fn stop(&self) {
        self.stopped.store(true, Ordering::Relaxed);
        self.kill();
    }

    /// `None` once it has exited with 0, which the host takes as final.
    pub async fn address(&self) -> Option<String> {
        let _restarting = self.restarting.lock().await;
        let exit = self.process.lock().unwrap().child.try_wait().unwrap();
        match exit {
            Some(status) if status.success() || self.stopped.load(Ordering::Relaxed) => return None,
            Some(_) => {
                let process = self.launch.until_ready(&self.output).await;
                *self.process.lock().unwrap() = process;
            }
            None => {}
        }
        Some(self.process.lock().unwrap().address.clone())
    }
}

impl Launch {
    async fn until_ready(&self, output: &NamedTempFile) -> Process {
        for _ in 0..START_ATTEMPTS {
            let start = Instant::now();
            let mut process = self.spawn(output);
            while process.child.try_wait().unwrap().is_none() && start.elapsed() < START_UP_LIMIT {
                // Any answer counts, a 404 too.
                if self.client.get(&process.address).timeout(START_UP_LIMIT).send().await.is_ok() {
                    process.ready_after = start.elapsed();
                    return process;
                }
                tokio::time::sleep(Duration::from_millis(5)).await;
            }
        }
        panic!("the handler never answered the ping: {}", fs::read_to_string(output).unwrap());
    }

    fn spawn(&self, output: &NamedTempFile) -> Process {
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let log = || File::options().append(true).open(output).unwrap();
        let child = Command::new(self.folder.join(&self.executable))
            .args(&self.arguments)
            .current_dir(&self.folder)
            // The developer's own credentials and settings must not reach the handler.
            .env_clear()
            .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
            .env("FUNCTIONS_CUSTOMHANDLER_PORT", address.port().to_string())
            .env("FUNCTIONS_CUSTOMHANDLER_WORKER_ID", uuid::Uuid::new_v4().to_string())
            .env("FUNCTIONS_APP_ROOT_PATH", &self.folder)
            .envs(self.settings.clone())
            .stdin(Stdio::null())
            .stdout(log())
            .stderr(log())
            .spawn()
            .expect("the package's executable should run");
        Process { child, address: format!("http://{address}"), ready_after: Duration::ZERO }
    }
}
