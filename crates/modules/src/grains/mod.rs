//! Reading grains, and keeping custom ones in the grains file.

mod change;
mod read;
mod states;

pub(crate) use self::change::setval;
use self::change::*;
use self::read::*;
use self::states::*;
use crate::{Module, state};

pub(crate) const MODULE: Module = Module {
    name: "grains",
    doc: "Read the facts about this machine, and set your own.",
    functions: &[
        APPEND,
        DELKEY,
        DELVAL,
        EQUALS,
        GET.named("fetch"),
        FILTER_BY,
        GET,
        HAS_VALUE,
        ITEM,
        ITEMS,
        LS,
        REMOVE,
        SET,
        SETVAL,
        SETVALS,
    ],
    states: &[
        state::<Absent>("absent"),
        state::<Append>("append"),
        state::<Exists>("exists"),
        state::<ListAbsent>("list_absent"),
        state::<ListPresent>("list_present"),
        state::<Present>("present"),
    ],
};
