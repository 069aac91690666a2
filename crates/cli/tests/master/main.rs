//! A real master on loopback, beside peers that speak its protocol and do not always keep to it.

mod cluster;
mod floods;
mod guards;
mod http;
mod jobs;
mod link;
mod minion;
mod peer;
mod site;
mod soak;
mod upgrade;
