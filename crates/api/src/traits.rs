//! What a declaration says of a function beyond its parameters. The tools that look at a tree without running it, such
//! as `check`, go by this.

/// What an argument holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Plain,
    /// `#[source]`: the address of a file, or a list of which the first that exists is used.
    Source,
    /// `#[source(Sources)]`: a list of files that are all used.
    Sources,
    /// `#[source(SourceDirectory)]`: as [`Role::Source`], of a directory.
    SourceDirectory,
    /// `#[source(Script)]`: a file's address and then its arguments, unless another argument gives the file.
    Script,
    /// `#[secret]`: it is hidden wherever a state's arguments are shown.
    Secret,
}

impl Role {
    pub fn is_source(self) -> bool {
        !matches!(self, Self::Plain | Self::Secret)
    }
}

/// `#[returns(..)]`: the form of a function's result, so that a tool that may not call it can make up one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// The default.
    Text,
    /// A command's exit status.
    Status,
    /// What `cmd.run_all` gives.
    Process,
    /// The details of an account or a file.
    Record,
    Dict,
    List,
}

/// `#[manages(..)]`: what a state's `name` stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subject {
    /// The default: something that may be private, such as a command.
    Other,
    /// A setting that any user of the machine can look up.
    Setting,
    /// As a setting, and it may supply a library that a site's Python was missing.
    Package,
    /// A path, of which the state does not decide all.
    Path,
    /// A path that is to be a file, with all its content.
    File,
    Directory,
    /// A directory with the files in it.
    Tree,
    Link,
    /// A path at which there is to be nothing.
    Absence,
}

impl Subject {
    pub fn is_path(self) -> bool {
        !matches!(self, Self::Other | Self::Setting | Self::Package)
    }
}
