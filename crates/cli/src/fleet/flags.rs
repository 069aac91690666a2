//! The options that these programs share.

use crate::optparse::Takes::{Nothing, Text};
use crate::optparse::{Flag, flag, lacked};

#[rustfmt::skip]
pub(super) const SIGN_IN: &[Flag] = &[
    flag("-a, --auth, --eauth, --external-auth", "eauth", Text("BACKEND"), "Sign in through `external_auth`, as with pam"),
    flag("--username", "username", Text("NAME"), "The name to sign in with, which is otherwise asked for"),
    flag("--password", "password", Text("TEXT"), "The password, which is otherwise asked for"),
    flag("-T, --make-token", "mktoken", Nothing, "Keep a token in ~/.salt_token, for later commands"),
];

#[rustfmt::skip]
pub(super) const TARGET: &[Flag] = &[
    flag("-E, --pcre", "pcre", Nothing, "The target is a regular expression for ids"),
    flag("-L, --list", "list", Nothing, "It is ids, with commas between them"),
    flag("-G, --grain", "grain", Nothing, "It is grain:glob"),
    flag("-P, --grain-pcre", "grain_pcre", Nothing, "It is grain:regex"),
    flag("-N, --nodegroup", "nodegroup", Nothing, "It is the name of a nodegroup"),
    flag("-R, --range", "range", Nothing, "It is an expression for the range server"),
    flag("--delimiter", "delimiter", Text("TEXT"), "What separates the keys of a grain or pillar target"),
    lacked("-H, --hosts"),
];

/// `salt-cp` has another use for `-C`.
#[rustfmt::skip]
pub(super) const MORE_TARGETS: &[Flag] = &[
    flag("-I, --pillar", "pillar", Nothing, "It is key:glob in pillar"),
    flag("-J, --pillar-pcre", "pillar_pcre", Nothing, "It is key:regex in pillar"),
    flag("-S, --ipcidr", "ipcidr", Nothing, "It is an address or a subnet"),
    flag("-C, --compound", "compound", Nothing, "It is a compound expression"),
];
