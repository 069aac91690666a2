//! Salt's loaders of YAML.

use crate::DictKind;

/// Which of Salt's loaders to follow.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    /// The `yaml` renderer, for SLS and pillar files. Its dicts are [`DictKind::Ordered`].
    Sls,
    /// Configuration, grains, arguments, `load_yaml` and `import_yaml`. The same, with [`DictKind::Plain`].
    Data,
    /// The `yaml` serializer, for other programs' files: `0644` is octal, and a repeated key takes its last value.
    Standard,
}

impl Dialect {
    pub(super) fn kind(self) -> DictKind {
        if self == Self::Sls { DictKind::Ordered } else { DictKind::Plain }
    }
}
