//! The files of a front end such as SaltGUI. Anyone who can reach the API may read them.

use std::path::{Path, PathBuf};

use crate::http::{Refused, Response, refuse};

const TYPES: &[(&str, &str)] = &[
    ("css", "text/css;charset=utf-8"),
    ("gif", "image/gif"),
    ("html", "text/html;charset=utf-8"),
    ("ico", "image/x-icon"),
    ("jpg", "image/jpeg"),
    ("js", "text/javascript;charset=utf-8"),
    ("json", "application/json"),
    ("mjs", "text/javascript;charset=utf-8"),
    ("png", "image/png"),
    ("svg", "image/svg+xml"),
    ("txt", "text/plain;charset=utf-8"),
    ("woff2", "font/woff2"),
];

pub(crate) fn asset(directory: &str, inside: &[String]) -> Result<Response, Refused> {
    // The parts have been decoded, so one may hold a slash.
    if inside.iter().any(|part| part.starts_with('.') || part.contains('/')) {
        return refuse(404, "there is nothing at this path");
    }
    file(&Path::new(directory).join(PathBuf::from_iter(inside)))
}

pub(crate) fn file(path: &Path) -> Result<Response, Refused> {
    let Some(content) = path.is_file().then(|| std::fs::read(path).ok()).flatten() else {
        return refuse(404, "there is nothing at this path");
    };
    let kind = TYPES.iter().find(|(extension, _)| path.extension().is_some_and(|own| own == *extension));
    let response = Response::new(200, kind.map_or("application/octet-stream", |(_, name)| name), content);
    Ok(response.with("X-Content-Type-Options", "nosniff"))
}
