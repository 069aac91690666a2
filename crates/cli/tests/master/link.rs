//! Each way for a master to sign in to NATS.

use std::process::{Command, Stdio};

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use nkeys::KeyPair;
use tempfile::TempDir;

use crate::cluster::Nats;
use crate::peer::Peer;
use crate::site::{Running, Site, eventually};

/// No secret of these tests may be shown, and each has this in it.
const SECRET: &str = "hunter";

fn is_refused(cluster: &str) {
    let site = Site::new(&format!("cluster: {cluster}"));
    let mut master = Running(site.command("master", &[]).stderr(Stdio::piped()).spawn().unwrap());
    eventually(|| master.0.try_wait().unwrap().is_some());
    let said = std::io::read_to_string(master.0.stderr.take().unwrap()).unwrap();
    assert!(!master.0.wait().unwrap().success() && said.contains("NATS refuses") && !said.contains(SECRET), "{said}");
}

fn runs_a_job(cluster: &str) {
    let site = Site::start(&format!("cluster: {cluster}"));
    let mut web = Peer::join(&site, "web", 1);
    assert!(web.answer(&site.send(&["web", "test.ping"]), true));
}

fn path(directory: &TempDir, name: &str) -> String {
    directory.path().join(name).to_string_lossy().into_owned()
}

/// The paths of a certificate that signs itself, and of its key.
fn certificate(directory: &TempDir, name: &str) -> [String; 2] {
    let [cert, key] = ["crt", "key"].map(|ending| path(directory, &format!("{name}.{ending}")));
    let mut request = Command::new("openssl");
    request.args("req -x509 -newkey rsa:2048 -nodes -addext subjectAltName=IP:127.0.0.1".split(' '));
    request.args(["-addext", "basicConstraints=critical,CA:FALSE", "-subj", &format!("/CN={name}")]);
    assert!(request.args(["-out", &cert, "-keyout", &key]).output().unwrap().status.success());
    [cert, key]
}

#[test]
#[ignore = "needs nats-server"]
fn a_password_over_tls() {
    let directory = TempDir::new().unwrap();
    let [cert, key] = certificate(&directory, "nats");
    let nats = Nats::start(1, &["--tls", "--tlscert", &cert, "--tlskey", &key, "--user", "salt", "--pass", "hunter2"]);
    let address = nats.address();
    is_refused(&format!("{{servers: 'tls://salt:hunter3@{address}', ca: {cert}}}"));
    is_refused(&format!("tls://salt:hunter2@{address}"));
    runs_a_job(&format!("{{servers: ['nats://{address}'], ca: {cert}, user: salt, password: hunter2}}"));
}

#[test]
#[ignore = "needs nats-server"]
fn a_token() {
    let nats = Nats::start(1, &["--auth", "hunter2"]);
    is_refused(&format!("nats://hunter3@{}", nats.address()));
    runs_a_job(&format!("{{servers: 'nats://{}', token: hunter2}}", nats.address()));
}

#[test]
#[ignore = "needs nats-server"]
fn a_certificate() {
    let directory = TempDir::new().unwrap();
    let [[ca, key], known, unknown] = ["nats", "master", "other"].map(|name| certificate(&directory, name));
    let nats = Nats::start(1, &["--tlsverify", "--tlscert", &ca, "--tlskey", &key, "--tlscacert", &known[0]]);
    let with = |[cert, key]: [String; 2]| {
        format!("{{servers: 'tls://{}', ca: {ca}, cert: {cert}, key: {key}}}", nats.address())
    };
    is_refused(&with(unknown));
    runs_a_job(&with(known));
}

/// A NATS token in which `issuer` vouches for `subject`.
fn vouch(issuer: &KeyPair, subject: &KeyPair, kind: &str, claims: &str) -> String {
    let (from, of) = (issuer.public_key(), subject.public_key());
    let body = format!(r#"{{"iat":1,"iss":"{from}","sub":"{of}","nats":{{"version":2,"type":"{kind}"{claims}}}}}"#);
    let signed = [r#"{"typ":"JWT","alg":"ed25519-nkey"}"#, &body].map(|part| BASE64.encode(part)).join(".");
    format!("{signed}.{}", BASE64.encode(issuer.sign(signed.as_bytes()).unwrap()))
}

#[test]
#[ignore = "needs nats-server"]
fn a_credentials_file() {
    const UNLIMITED: &str = r#""subs":-1,"data":-1,"payload":-1"#;
    let (directory, operator) = (TempDir::new().unwrap(), KeyPair::new_operator());
    let [system, account, stranger] = [(); 3].map(|()| KeyPair::new_account());
    let limits = format!(r#","limits":{{{UNLIMITED},"conn":-1,"disk_storage":-1,"streams":-1,"consumer":-1}}"#);
    let listed = |own: &KeyPair, claims| format!("{}: {}", own.public_key(), vouch(&operator, own, "account", claims));
    let options = format!(
        "operator: {}\nsystem_account: {}\nresolver: MEMORY\nresolver_preload: {{\n{}\n{}\n}}\n",
        vouch(&operator, &operator, "operator", ""),
        system.public_key(),
        listed(&system, ""),
        listed(&account, &limits),
    );
    std::fs::write(path(&directory, "nats.conf"), options).unwrap();
    let nats = Nats::start(1, &["-c", &path(&directory, "nats.conf")]);
    let from = |issuer: &KeyPair| {
        let (user, file) = (KeyPair::new_user(), path(&directory, "user.creds"));
        let block = |name, text| format!("-----BEGIN {name}-----\n{text}\n------END {name}------\n\n");
        let token = block("NATS USER JWT", vouch(issuer, &user, "user", &format!(",{UNLIMITED}")));
        std::fs::write(&file, token + &block("USER NKEY SEED", user.seed().unwrap())).unwrap();
        format!("{{servers: 'nats://{}', credentials: {file}}}", nats.address())
    };
    is_refused(&from(&stranger));
    runs_a_job(&from(&account));
}
