//! A master with its own directory and ports, and the commands that reach it.

use std::fs;
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU16, Ordering};
use std::time::{Duration, Instant};

use natron_config::MasterConfig;
use natron_data::{Dict, LineMap, Value, json};
use natron_ipc::Client;
use natron_master::pki::KeyDirectory;
use natron_wire::PrivateKey;
use tempfile::TempDir;

const TIMEOUT: Duration = Duration::from_secs(90);

/// Making a key is slow, so all tests share a few. The first is the master's.
pub static KEYS: LazyLock<[PrivateKey; 3]> = LazyLock::new(|| [(); 3].map(|()| PrivateKey::generate(2048).unwrap()));

/// From below the range that the kernel gives to outgoing connections, so it stays free while a server restarts.
pub fn free_port() -> u16 {
    static TAKEN: AtomicU16 = AtomicU16::new(0);
    let next = || 12_000 + (std::process::id() % 64) as u16 * 300 + TAKEN.fetch_add(1, Ordering::Relaxed);
    std::iter::repeat_with(next).find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok()).unwrap()
}

#[track_caller]
pub fn eventually(mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < TIMEOUT, "it never came to hold");
        std::thread::sleep(Duration::from_millis(30));
    }
}

/// A process that ends with the test.
pub struct Running(pub Child);

impl Drop for Running {
    fn drop(&mut self) {
        _ = (self.0.kill(), self.0.wait());
    }
}

pub struct Site {
    pub master: Option<Running>,
    directory: TempDir,
    pub request_port: u16,
    pub publish_port: u16,
    pub metrics_port: u16,
}

impl Site {
    pub fn start(options: &str) -> Self {
        let mut site = Self::new(options);
        KeyDirectory::new(&site.pki()).write_pair("master", &KEYS[0]).unwrap();
        site.restart();
        site
    }

    /// With no key, and not yet running.
    pub fn new(options: &str) -> Self {
        let [request_port, publish_port, metrics_port] = [(); 3].map(|()| free_port());
        let site = Self { master: None, directory: TempDir::new().unwrap(), request_port, publish_port, metrics_port };
        let root = site.directory.path().display();
        let own = format!(
            "root_dir: {root}\ninterface: 127.0.0.1\nret_port: {request_port}\npublish_port: {publish_port}\n\
             metrics: {{prometheus: {{port: {metrics_port}}}}}\n\
             file_roots: {{base: [{root}/states], __env__: ['{root}/envs/__env__']}}\npillar_roots: {{base: [{root}/pillar]}}\n"
        );
        site.write("master", &own);
        site.write("master.d/test.conf", options);
        fs::create_dir_all(site.pki()).unwrap();
        site
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    pub fn pki(&self) -> PathBuf {
        self.path("etc/salt/pki/master")
    }

    pub fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    /// Kills the master without warning, if it runs, and starts it.
    pub fn restart(&mut self) {
        self.master = None;
        let mut master = Running(
            self.command("master", &["--log-file-level=info"])
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn()
                .unwrap(),
        );
        let began = Instant::now();
        eventually(|| {
            assert!(
                master.0.try_wait().unwrap().is_none() && began.elapsed() < TIMEOUT / 2,
                "the master did not start: {}",
                self.log()
            );
            TcpStream::connect(("127.0.0.1", self.publish_port)).is_ok() && Client::connect(&self.config()).is_ok()
        });
        self.master = Some(master);
    }

    /// Starts a real minion, whose files are under `minion`.
    pub fn start_minion(&self, id: &str) -> Running {
        let root = self.path("minion");
        let options = format!("id: {id}\nroot_dir: {}\nmaster: 127.0.0.1:{}\n", root.display(), self.request_port);
        self.write("minion/minion", &options);
        let mut command = Command::new(env!("CARGO_BIN_EXE_natron"));
        Running(command.arg("minion").arg("-c").arg(root).stdin(Stdio::null()).stderr(Stdio::null()).spawn().unwrap())
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.path("var/log/salt/master")).unwrap_or_default()
    }

    pub fn command(&self, program: &str, words: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_natron"));
        command.arg(program).arg("-c").arg(self.directory.path()).args(words).stdin(Stdio::null());
        command
    }

    /// Starts `salt`, whose output [`finish`] then gives.
    pub fn salt(&self, words: &[&str]) -> Child {
        self.command("exec", words).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    }

    #[track_caller]
    pub fn succeed(&self, program: &str, words: &[&str]) -> String {
        let (status, text) = said(&self.command(program, words).output().unwrap());
        assert_eq!(status, 0, "{text}");
        text
    }

    /// Sends a job without waiting, and gives its id.
    pub fn send(&self, words: &[&str]) -> String {
        let (_, text) = finish(self.salt(&[&["--async"], words].concat()));
        text.split_whitespace()
            .find(|word| word.len() == 20)
            .unwrap_or_else(|| panic!("no job id in: {text}"))
            .to_owned()
    }

    #[track_caller]
    pub fn runner(&self, words: &[&str]) -> Value {
        let output = self.command("run", &[&["--out=json"], words].concat()).output().unwrap();
        json::load(&String::from_utf8_lossy(&output.stdout), &LineMap::NONE)
            .unwrap_or_else(|_| panic!("{}", said(&output).1))
    }

    pub fn state(&self, jid: &str, id: &str) -> String {
        natron_data::path::get(&self.runner(&["jobs.status", jid]), &format!("{id}:state"), ":").unwrap().to_string()
    }

    pub fn config(&self) -> MasterConfig {
        MasterConfig::load(self.directory.path(), &Dict::new()).unwrap()
    }

    pub fn client(&self) -> Client {
        Client::connect(&self.config()).unwrap()
    }

    pub fn metric(&self, name: &str) -> u64 {
        use std::io::{Read, Write};
        let (mut stream, mut page) = (TcpStream::connect(("127.0.0.1", self.metrics_port)).unwrap(), String::new());
        stream.write_all(b"GET /metrics HTTP/1.1\r\nHost: master\r\nConnection: close\r\n\r\n").unwrap();
        stream.read_to_string(&mut page).unwrap();
        page.lines().find_map(|line| line.strip_prefix(&format!("natron_{name} "))?.parse().ok()).unwrap()
    }
}

/// Whether any file in a directory has this text in it.
pub fn holds_text(directory: &Path, text: &str) -> bool {
    assert!(directory.is_dir());
    Command::new("grep").args(["-rqF", "--", text]).arg(directory).status().unwrap().success()
}

fn said(output: &Output) -> (i32, String) {
    (
        output.status.code().unwrap(),
        String::from_utf8_lossy(&[&output.stdout[..], &output.stderr].concat()).into_owned(),
    )
}

/// A command's status, and all that it printed.
pub fn finish(child: Child) -> (i32, String) {
    said(&child.wait_with_output().unwrap())
}

pub fn data(text: &str) -> Value {
    json::load(text, &LineMap::NONE).unwrap()
}
