//! The simulator as a client on a plain socket sees it.

mod asserting;
mod chaos;
mod client;
mod control;
mod documents;
mod replies;
mod requests;
mod scenarios;
mod sessions;
mod state;
mod steps;
