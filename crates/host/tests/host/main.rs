mod accounts;
mod files;
mod grains;
mod overlay;
mod process;
