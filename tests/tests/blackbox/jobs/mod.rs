//! The job engine.

mod bench;
mod conditions;
mod crashes;
mod edsn_route;
mod escaping;
mod fail;
mod file_route;
mod formats;
mod http_route;
mod inputs;
mod loading;
mod mapping;
mod message_route;
mod operator;
mod recovery;
mod reload;
mod restarts;
mod route_graphs;
mod routes;
mod scale;
mod suspension;
