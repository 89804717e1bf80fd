//! The simulator as a client on a plain socket sees it.

mod client;
mod replies;
mod requests;
mod steps;
