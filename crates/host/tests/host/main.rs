mod accounts;
mod files;
mod overlay;
mod process;
