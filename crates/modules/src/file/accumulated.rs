//! Text that several states gather for one file.

use std::cell::RefCell;
use std::collections::HashSet;
use std::path::{Path, PathBuf};

use natron_api::{FromValue, Inspection, Outcome, Params, State};
use natron_data::{Dict, Result, Value, bail, error};

use crate::Ctx;

#[derive(Default)]
struct Accumulators(RefCell<Vec<Accumulator>>);

struct Accumulator {
    file: PathBuf,
    name: String,
    texts: Vec<Value>,
    seen: HashSet<Value>,
    /// The states that it is required or watched in.
    users: Vec<Value>,
}

/// Gathers text for a `file.blockreplace`, or for the `accumulator` variable of a `file.managed` template. Name that
/// state in `require_in` or `watch_in`.
#[derive(Params)]
#[manages(Path)]
pub(super) struct Accumulated {
    /// The accumulator's name.
    name: String,
    /// The file that it is for.
    filename: PathBuf,
    /// The text, or a list of texts. Repeats are dropped.
    #[verbatim]
    text: Value,
    /// The file states that use the text.
    require_in: Vec<Value>,
    /// The same, for states that also react to this one.
    watch_in: Vec<Value>,
}

impl State<Ctx> for Accumulated {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let Self { name, filename: file, text, require_in, watch_in } = self;
        let user = |requisite: &Value| requisite.as_dict().map_or_else(|| Some(requisite.clone()), |it| it.get("file"));
        let users: Vec<Value> = require_in.iter().chain(&watch_in).filter_map(user).collect();
        if text.is_none() {
            return Err(error!("No text supplied for accumulator").blaming("text"));
        }
        if users.is_empty() {
            bail!("Orphaned accumulator {name}: no file state is named in its `require_in` or `watch_in`");
        }
        let comment = format!("Accumulator {name} for file {} was charged by text", file.display());
        let cache = ctx.caches().get::<Accumulators>();
        let mut all = cache.0.borrow_mut();
        let index = all.iter().position(|it| it.file == file && it.name == name).unwrap_or_else(|| {
            all.push(Accumulator { file, name, texts: Vec::new(), seen: HashSet::new(), users: Vec::new() });
            all.len() - 1
        });
        all[index].users.extend(users);
        for text in Vec::<Value>::from_value(&text)? {
            let own = &mut all[index];
            let is_new = if text.is_hashable() { own.seen.insert(text.clone()) } else { !own.texts.contains(&text) };
            if is_new {
                own.texts.push(text);
            }
        }
        Ok(Outcome::unchanged(comment).into())
    }
}

/// The texts for a file, by accumulator.
pub(super) fn for_template(ctx: &Ctx, file: &Path) -> Option<Dict> {
    let cache = ctx.caches().get::<Accumulators>();
    let all = cache.0.borrow();
    let texts: Dict = all.iter().filter(|it| it.file == file).map(|it| (&it.name, it.texts.clone())).collect();
    (!texts.is_empty()).then_some(texts)
}

/// The texts of the accumulators that name the running state, or if none does, of all of the file's.
pub(super) fn for_block(ctx: &Ctx, file: &Path) -> Vec<String> {
    let id = ctx.current_state().and_then(|state| state.low.get("__id__")).unwrap_or_default();
    let cache = ctx.caches().get::<Accumulators>();
    let all = cache.0.borrow();
    let mut chosen: Vec<&Accumulator> = all.iter().filter(|it| it.file == file).collect();
    if chosen.iter().any(|it| it.users.contains(&id)) {
        chosen.retain(|it| it.users.contains(&id));
    }
    chosen.iter().flat_map(|it| &it.texts).map(Value::to_string).collect()
}
