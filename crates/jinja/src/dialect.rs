//! What an embedder may change about the language.

use natron_data::{Result, Value};

use crate::{Args, Vm, library};

pub type Filter = fn(&mut Vm, Value, Args) -> Result<Value>;
pub type Test = fn(&mut Vm, &Value, Args) -> Result<bool>;
pub type Function = fn(&mut Vm, Args) -> Result<Value>;

/// Additions to Jinja2. A name here hides the built-in one.
pub struct Dialect {
    pub tags: &'static [(&'static str, Tag)],
    pub filters: &'static [&'static [(&'static str, Filter)]],
    pub tests: &'static [(&'static str, Test)],
    pub functions: &'static [(&'static str, Function)],
    /// Writes a list, tuple, dict or set for `{{ }}`.
    pub print: fn(&Value) -> Result<String>,
}

/// The shapes that an extra tag can take. Each filter is given a [`Module`](crate::Module).
#[derive(Clone, Copy)]
pub enum Tag {
    /// `{% TAG 'file' as name %}` imports a file and assigns what the filter makes of it.
    Import { filter: Filter },
    /// `{% TAG as name %}...{% END %}` assigns what the filter makes of the body.
    Capture { end: &'static str, filter: Filter },
    /// `{% TAG as label %}...{% END %}` runs the body as if the tags were not there.
    Label { end: &'static str },
}

impl Dialect {
    /// Jinja2 with its `do` and `loopcontrols` extensions.
    pub const PLAIN: Self =
        Self { tags: &[], filters: &[], tests: &[], functions: &[], print: |value| Ok(value.to_string()) };

    pub(crate) fn all_filters(&self) -> impl Iterator<Item = &'static (&'static str, Filter)> + use<> {
        self.filters.iter().chain(library::FILTERS).copied().flatten()
    }

    pub(crate) fn all_tests(&self) -> impl Iterator<Item = &'static (&'static str, Test)> + use<> {
        self.tests.iter().chain(library::TESTS)
    }

    pub(crate) fn all_functions(&self) -> impl Iterator<Item = &'static (&'static str, Function)> + use<> {
        self.functions.iter().chain(library::FUNCTIONS)
    }

    pub(crate) fn filter(&self, name: &str) -> Result<Filter> {
        find("filter", name, || self.all_filters())
    }

    pub(crate) fn test(&self, name: &str) -> Result<Test> {
        find("test", name, || self.all_tests())
    }
}

fn find<T: Copy + 'static, I>(what: &str, name: &str, table: impl Fn() -> I) -> Result<T>
where
    I: Iterator<Item = &'static (&'static str, T)>,
{
    table().find(|(known, _)| *known == name).map(|(_, found)| *found).ok_or_else(|| {
        natron_data::error!("there is no Jinja {what} named '{name}'")
            .blaming(name)
            .suggest(name, table().map(|(known, _)| known))
    })
}

/// The options of Jinja2's `Environment` that decide how a file is read. The names are Jinja2's.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Syntax {
    pub block_start_string: String,
    pub block_end_string: String,
    pub variable_start_string: String,
    pub variable_end_string: String,
    pub comment_start_string: String,
    pub comment_end_string: String,
    pub line_statement_prefix: Option<String>,
    pub line_comment_prefix: Option<String>,
    pub trim_blocks: bool,
    pub lstrip_blocks: bool,
    pub newline_sequence: String,
    pub keep_trailing_newline: bool,
}

impl Default for Syntax {
    fn default() -> Self {
        Self {
            block_start_string: "{%".into(),
            block_end_string: "%}".into(),
            variable_start_string: "{{".into(),
            variable_end_string: "}}".into(),
            comment_start_string: "{#".into(),
            comment_end_string: "#}".into(),
            line_statement_prefix: None,
            line_comment_prefix: None,
            trim_blocks: false,
            lstrip_blocks: false,
            newline_sequence: "\n".into(),
            keep_trailing_newline: false,
        }
    }
}

impl Syntax {
    pub(crate) fn check(&self) -> Result<()> {
        let starts = [&self.block_start_string, &self.variable_start_string, &self.comment_start_string];
        let ends = [&self.block_end_string, &self.variable_end_string, &self.comment_end_string];
        let prefixes = [&self.line_statement_prefix, &self.line_comment_prefix].into_iter().flatten();
        if starts.into_iter().chain(ends).chain(prefixes).any(String::is_empty) {
            natron_data::bail!("a Jinja delimiter cannot be empty");
        }
        if starts[0] == starts[1] || starts[1] == starts[2] || starts[0] == starts[2] {
            natron_data::bail!("Jinja's block, variable and comment start strings must differ");
        }
        if !matches!(&*self.newline_sequence, "\n" | "\r\n" | "\r") {
            natron_data::bail!(r"Jinja's newline_sequence must be '\n', '\r\n' or '\r'");
        }
        Ok(())
    }
}
