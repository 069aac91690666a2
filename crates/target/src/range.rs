//! Asks a range server which hosts an expression means.

use std::time::Duration;

use natron_data::posix::url_quote;
use natron_data::{Code, Result, bail, error};

const PATIENCE: Duration = Duration::from_secs(10);

pub fn range_hosts(server: &str, expression: &str) -> Result<Vec<String>> {
    let failed = |cause: ureq::Error| {
        error!("the range server {server} did not expand `{expression}`: {cause}").about(Code::Unknowable)
    };
    let agent =
        ureq::Agent::config_builder().timeout_global(Some(PATIENCE)).proxy(None).max_redirects(0).build().new_agent();
    let mut reply = agent
        .get(format!("http://{server}/range/list?{}", url_quote(expression.as_bytes(), false)))
        .call()
        .map_err(failed)?;
    if let Some(complaint) = reply.headers().get("RangeException") {
        bail!("the range server refused `{expression}`: {}", String::from_utf8_lossy(complaint.as_bytes()));
    } else if !reply.status().is_success() {
        bail!("the range server {server} answered `{expression}` with the status {}", reply.status());
    }
    let body = reply.body_mut().read_to_string().map_err(failed)?;
    let hosts = natron_data::text::without_bom(&body).lines().map(str::trim).filter(|host| !host.is_empty());
    // The hosts go into a compound expression, where these would change its meaning.
    hosts
        .map(|host| match host.contains(|letter: char| letter.is_whitespace() || letter == ',') {
            true => Err(error!("the range server's answer to `{expression}` is not one host a line")),
            false => Ok(host.to_owned()),
        })
        .collect()
}
