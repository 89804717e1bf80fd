//! One file for each command.

pub mod access;
pub mod catalogue;
pub mod check;
pub mod erase;
pub mod init;
pub mod jobs;
pub mod processes;
mod profile_render;
mod profile_tests;
pub mod profiles;
pub mod run;
pub mod send;
pub mod serve;
pub mod services;
pub mod store;
pub mod summaries;
pub mod tasks;
pub mod validate;
