//! A webhook's event. Whoever hears it must not be able to act as its sender.

use std::net::IpAddr;

use natron_data::{Dict, Value, dict};
use natron_ipc::MASK;

use crate::body;
use crate::http::{Refused, Request};

const CREDENTIAL_HEADERS: [&str; 4] = ["Authorization", "Cookie", "Proxy-Authorization", "X-Auth-Token"];

/// No token of the master's is shorter. A short one that a caller made up would be found in innocent text.
const SHORTEST_TOKEN: usize = 32;

pub(crate) fn event(request: &Request, peer: IpAddr) -> Result<Dict, Refused> {
    let token = request.token().filter(|token| token.len() >= SHORTEST_TOKEN);
    let without_token = |text: &str| token.map_or_else(|| text.to_owned(), |token| text.replace(token, MASK));

    let headers = Dict::new();
    for (name, value) in request.headers.iter().filter(|(name, _)| !CREDENTIAL_HEADERS.contains(&name.as_str())) {
        headers.insert(name, without_token(value));
    }
    headers.insert("Remote-Addr", peer.to_string());

    let mut text = without_token(body::text(request)?);
    let post = Some(body::parse(request, &text)?).filter(Value::is_truthy).unwrap_or_else(|| Dict::new().into());
    // Some clients add their sign-in to every body.
    let mut had_sign_in = false;
    for fields in post.to_vec().unwrap_or_else(|| vec![post.clone()]).iter().filter_map(Value::as_dict) {
        if fields.contains("eauth") {
            had_sign_in |= fields.remove("password").is_some() | fields.remove("token").is_some();
        }
    }
    if had_sign_in {
        text = body::to_json(&post)?;
    }
    Ok(dict! { "body" => text, "post" => post, "headers" => headers })
}
