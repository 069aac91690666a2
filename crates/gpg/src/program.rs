//! Running `gpg`. Plain text comes back through a pipe, and never touches a disk.

use std::io;
use std::path::Path;
use std::time::Duration;

use natron_data::{Result, digest, error};
use natron_host::{Command, Host, Output};

const TIME_LIMIT: Duration = Duration::from_secs(120);
/// How many messages one `gpg` is given.
const BATCH: usize = 500;

/// The plain text of each message, or why it has none.
pub(crate) fn decrypt(home: &Path, messages: &[&str]) -> Result<Vec<Result<Vec<u8>>>> {
    let mut plain = Vec::new();
    for batch in messages.chunks(BATCH) {
        let mut together = if batch.len() > 1 { decrypt_together(home, batch)? } else { Vec::new() }.into_iter();
        for message in batch {
            // Alone, a message that failed says why.
            plain.push(match together.next().flatten() {
                Some(secret) => Ok(secret),
                None => verdict(run(gpg(home).arg("--decrypt").stdin(*message))?, home),
            });
        }
    }
    Ok(plain)
}

fn gpg(home: &Path) -> Command {
    let options = ["--batch", "--yes", "--no-tty", "--status-fd", "2", "--homedir"];
    Command::new("gpg").args(options).arg(std::path::absolute(home).unwrap_or_default()).timeout(TIME_LIMIT)
}

fn run(command: Command) -> Result<Output> {
    let output = Host::new().probe(&command).map_err(|problem| problem.context("GPG unavailable"))?;
    if output.timed_out {
        return Err(error!("gpg took more than the limit of {} seconds", TIME_LIMIT.as_secs()));
    }
    Ok(output)
}

/// The exit status is no guide: it also fails for a signature by an unknown key.
fn is_decrypted(status: &str) -> bool {
    let says = |word| status.lines().any(|line| line.strip_prefix("[GNUPG:] ") == Some(word));
    says("DECRYPTION_OKAY") && !says("DECRYPTION_FAILED") && !says("BADMDC")
}

fn verdict(output: Output, home: &Path) -> Result<Vec<u8>> {
    let status = output.stderr_text();
    if is_decrypted(&status) {
        return Ok(output.stdout);
    }
    let reason = status.lines().rev().find_map(|line| line.strip_prefix("gpg: ")).unwrap_or("it is not encrypted");
    Err(error!("Could not decrypt cipher: {reason}").hint(format!("the keyring is {}", home.display())))
}

/// `gpg` decrypts several files only into files, so each of those is a link to its standard output. After each message
/// comes a file that holds a random boundary, unencrypted, which shows where one secret ends.
fn decrypt_together(home: &Path, messages: &[&str]) -> Result<Vec<Option<Vec<u8>>>> {
    let mut random = [0; 24];
    getrandom::fill(&mut random).map_err(|cause| error!("cannot get random bytes: {cause}"))?;
    let boundary = digest::hex(&random);
    let Ok((directory, names)) = lay_out(messages, &boundary) else { return Ok(Vec::new()) };
    let output = run(gpg(home).cwd(directory.path()).arg("--decrypt-files").args(names).stdin(""))?;
    let (status, mut rest) = (output.stderr_text(), &output.stdout[..]);
    let secret = |status: &str| {
        let length = rest.windows(boundary.len()).position(|window| window == boundary.as_bytes())?;
        let secret = rest[..length].to_vec();
        rest = &rest[length + boundary.len()..];
        Some(is_decrypted(status).then_some(secret))
    };
    let secrets =
        Vec::from_iter(status.split("\n[GNUPG:] FILE_DONE\n").step_by(2).take(messages.len()).map_while(secret));
    // With a boundary lost, secrets would be taken for their neighbours.
    Ok(if secrets.len() == messages.len() && rest.is_empty() { secrets } else { Vec::new() })
}

fn lay_out(messages: &[&str], boundary: &str) -> io::Result<(tempfile::TempDir, Vec<String>)> {
    let (directory, mut names) = (tempfile::tempdir()?, Vec::new());
    // A literal data packet (RFC 4880, 5.9): binary, with no name and no date.
    let literal = [&[0xCB, 6 + boundary.len() as u8, b'b', 0, 0, 0, 0, 0], boundary.as_bytes()].concat();
    for (index, content) in messages.iter().flat_map(|message| [message.as_bytes(), &literal]).enumerate() {
        let name = format!("{index}.gpg");
        std::fs::write(directory.path().join(&name), content)?;
        std::os::unix::fs::symlink("/dev/stdout", directory.path().join(index.to_string()))?;
        names.push(name);
    }
    Ok((directory, names))
}
