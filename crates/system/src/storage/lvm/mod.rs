//! LVM's physical volumes, volume groups and logical volumes.

mod commands;
mod functions;
mod inventory;
mod logical;
mod states;

use natron_modules::{Module, state};

use self::functions::*;

pub(crate) const MODULE: Module = Module {
    name: "lvm",
    doc: "Make, grow and remove LVM's physical volumes, volume groups and logical volumes.",
    functions: &[
        FULLVERSION,
        LVCREATE,
        LVDISPLAY,
        LVEXTEND,
        LVREMOVE,
        LVRESIZE,
        PVCREATE,
        PVDISPLAY,
        PVREMOVE,
        PVRESIZE,
        VERSION,
        VGCREATE,
        VGDISPLAY,
        VGEXTEND,
        VGREMOVE,
    ],
    states: &[
        state::<logical::Absent>("lv_absent"),
        state::<logical::Present>("lv_present"),
        state::<states::PhysicalAbsent>("pv_absent"),
        state::<states::PhysicalPresent>("pv_present"),
        state::<states::GroupAbsent>("vg_absent"),
        state::<states::GroupPresent>("vg_present"),
    ],
};
