//! The gateway and the simulator as their users meet them: real binaries, files and sockets.
//! One topic a file, all in one executable, so that there is one link step.

mod support;

mod administration;
mod api;
mod commands;
mod configuration;
mod conformance;
#[cfg(target_os = "linux")]
mod connectors;
#[cfg(target_os = "linux")]
mod contention;
mod correlation;
mod crashes;
mod delivery_table;
mod doubt;
mod going_back;
mod hub_address;
mod jobs;
mod keys;
mod layers;
#[cfg(target_os = "linux")]
mod limits;
#[cfg(unix)]
mod manual;
mod market;
#[cfg(unix)]
mod migration;
mod mutual_tls;
#[cfg(unix)]
mod nodes;
mod odd_replies;
mod official_schemas;
mod operating;
mod outages;
mod own_wsdls;
mod pace;
#[cfg(unix)]
mod postgres;
mod prompt_start;
mod proxy;
mod released_stores;
mod retries;
mod samples;
mod services_and_parties;
mod simulator_command;
#[cfg(unix)]
mod soak;
#[cfg(unix)]
mod soap_front;
mod stopping;
mod store;
#[cfg(target_os = "linux")]
mod store_failures;
mod tls_alerts;
mod wire_format;
mod zeep_market;
