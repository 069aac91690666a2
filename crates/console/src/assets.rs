//! The files that are the same for everyone.

use std::sync::LazyLock;

use natron_data::digest::Algorithm;
use natron_rest::Response;

const FILES: [(&str, &str, &str); 3] = [
    ("console.css", "text/css;charset=utf-8", include_str!("../assets/console.css")),
    ("console.js", "text/javascript;charset=utf-8", include_str!("../assets/console.js")),
    ("icon.svg", "image/svg+xml", include_str!("../assets/icon.svg")),
];

/// The address changes with the files, so a browser may keep them for good.
pub(crate) fn url(base: &str, name: &str) -> String {
    static VERSION: LazyLock<String> =
        LazyLock::new(|| Algorithm::Sha256.hex(FILES.map(|(.., content)| content).concat().as_bytes()));
    format!("{base}/assets/{name}?v={:.12}", *VERSION)
}

pub(crate) fn named(name: &str) -> Option<Response> {
    let (_, kind, content) = FILES.into_iter().find(|(own, ..)| *own == name)?;
    Some(Response::new(200, kind, content.into()).with("Cache-Control", "max-age=31536000, immutable"))
}
