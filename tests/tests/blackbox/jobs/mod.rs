//! The job engine.

mod bench;
mod conditions;
mod edsn_route;
mod escaping;
mod fail;
mod file_route;
mod formats;
mod http_route;
mod loading;
mod mapping;
mod message_route;
mod route_graphs;
mod routes;
