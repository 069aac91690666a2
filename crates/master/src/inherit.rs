//! Reads the minion data that a stock master left in `cachedir`, so that targets and the mine work from the start.

use std::fs;
use std::path::Path;

use natron_data::msgpack::Packed;
use natron_data::packed;

use crate::store::{Change, Fact};

pub(crate) fn minion_data(cachedir: &Path, id: &str) -> Vec<Change> {
    let read = |path: String| fs::read(cachedir.join(path)).ok().and_then(|bytes| Packed::parse(bytes).ok());
    // 3008 keeps a directory for each kind, and 3006 one for each minion.
    let older = read(format!("minions/{id}/data.p")).unwrap_or_default();
    let data = |kind: &str| read(format!("{kind}/{id}.p")).or_else(|| Some(older.view().get(kind)?.to_packed()));
    let found = [
        (Fact::Grains, data("grains")),
        (
            Fact::Pillar,
            data("pillar").filter(|pillar| pillar.view().is_map()).map(|pillar| packed! { "pillar" => pillar }),
        ),
        (Fact::Mine, data("mine").or_else(|| read(format!("minions/{id}/mine.p")))),
        (Fact::Syndic, cachedir.join("syndics").join(id).exists().then(|| packed! {})),
    ];
    let found = found.into_iter().filter(|(_, value)| value.as_ref().is_some_and(|value| value.view().is_map()));
    found.map(|(fact, value)| Change::Fact { fact, id: id.to_owned(), value }).collect()
}

/// Deletes what a stock master left of a minion whose key is gone. Its pillar is there in the clear.
pub(crate) fn remove_minion_data(cachedir: &Path, id: &str) {
    let of_3008 = ["grains", "pillar", "mine"].map(|kind| format!("{kind}/{id}.p"));
    let of_3006 = ["data", "mine"].map(|kind| format!("minions/{id}/{kind}.p"));
    for path in of_3008.iter().chain(&of_3006).map(|name| cachedir.join(name)).filter(|path| path.exists()) {
        if let Err(cause) = fs::remove_file(&path) {
            tracing::error!("cannot delete {}: {cause}", path.display());
        }
    }
}
