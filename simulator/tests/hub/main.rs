//! The simulator as a client on a plain socket sees it.

mod client;
mod documents;
mod replies;
mod requests;
mod steps;
