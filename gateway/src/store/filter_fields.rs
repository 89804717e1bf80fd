//! What operators can filter on. Each field is a flag and a query parameter.

use clap::Args;
use edsn_schemas::FaultCode;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::IntoParams;

use crate::model::{BatchId, Cause, JobState, Name, RouteState, TaskState, time};

#[derive(Clone, Debug, Default, PartialEq, Args, Serialize, Deserialize, IntoParams)]
#[serde(default)]
#[command(next_help_heading = "Filters")]
pub struct TaskFilter {
    /// In this state. `rejected` also finds those with a rejection in a polled result
    #[arg(long, ignore_case = true)]
    pub state: Option<TaskState>,
    /// Of this service
    #[arg(long, value_name = "NAME")]
    pub service: Option<String>,
    /// Of this party
    #[arg(long, value_name = "NAME")]
    pub party: Option<Name>,
    /// Whose last attempt got this fault
    #[arg(long, value_name = "CODE")]
    #[param(value_type = Option<u32>)]
    pub fault: Option<FaultCode>,
    /// That have no reply for this cause
    #[arg(long, ignore_case = true)]
    pub cause: Option<Cause>,
    /// Submitted together, under this ID
    #[arg(long, value_name = "ID")]
    pub batch: Option<BatchId>,
    /// Marked as a possible duplicate or loss, and not checked
    #[arg(long)]
    pub marked: bool,
    /// With a connection whose result has not been polled
    #[arg(long)]
    pub unanswered: bool,
    /// Submitted since this time, or in the last so long
    #[arg(long, value_name = "TIME", value_parser = time::parse_past)]
    #[serde(deserialize_with = "time::past")]
    #[param(value_type = Option<String>)]
    pub since: Option<Timestamp>,
    /// Ended since this time, or in the last so long
    #[arg(long, value_name = "TIME", value_parser = time::parse_past)]
    #[serde(deserialize_with = "time::past")]
    #[param(value_type = Option<String>)]
    pub ended_since: Option<Timestamp>,
    /// Ended before this time, or longer ago than this
    #[arg(long, value_name = "TIME", value_parser = time::parse_past)]
    #[serde(deserialize_with = "time::past")]
    #[param(value_type = Option<String>)]
    pub ended_before: Option<Timestamp>,
    /// With this EAN, reference, dossier, file name, process name, MessageID or CorrelationID. A list also takes
    /// a start, an end or a short ID
    #[arg(long, value_name = "TEXT")]
    pub search: Option<String>,
    /// Whether `search` must be a whole value, as for an action.
    #[arg(skip)]
    #[serde(skip)]
    pub is_strict: bool,
}

#[derive(Clone, Debug, Default, Args, Deserialize, IntoParams)]
#[serde(default)]
#[command(next_help_heading = "Filters")]
pub struct ProcessFilter {
    /// Of this party
    #[arg(long, value_name = "NAME")]
    pub party: Option<Name>,
    /// With a task that is pending or in error
    #[arg(long)]
    pub open: bool,
    /// With tasks that wait behind one in error
    #[arg(long)]
    pub held: bool,
    /// Started since this time, or in the last so long
    #[arg(long, value_name = "TIME", value_parser = time::parse_past)]
    #[serde(deserialize_with = "time::past")]
    #[param(value_type = Option<String>)]
    pub since: Option<Timestamp>,
    /// With this name, EAN, reference, dossier, MessageID or CorrelationID, or its start or end
    #[arg(long, value_name = "TEXT")]
    pub search: Option<String>,
    #[arg(skip)]
    #[serde(skip)]
    pub is_strict: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Args, Serialize, Deserialize, IntoParams)]
#[serde(default)]
#[command(next_help_heading = "Filters")]
pub struct JobFilter {
    /// In this state
    #[arg(long, ignore_case = true)]
    pub state: Option<JobState>,
    /// Of this profile
    #[arg(long, value_name = "NAME")]
    pub profile: Option<Name>,
    /// With a route in this state
    #[arg(long, value_name = "STATE", ignore_case = true)]
    pub route_state: Option<RouteState>,
    /// That nobody has checked or restarted
    #[arg(long)]
    pub unchecked: bool,
    /// Submitted since this time, or in the last so long
    #[arg(long, value_name = "TIME", value_parser = time::parse_past)]
    #[serde(deserialize_with = "time::past")]
    #[param(value_type = Option<String>)]
    pub since: Option<Timestamp>,
    /// Ended since this time, or in the last so long
    #[arg(long, value_name = "TIME", value_parser = time::parse_past)]
    #[serde(deserialize_with = "time::past")]
    #[param(value_type = Option<String>)]
    pub ended_since: Option<Timestamp>,
    /// Ended before this time, or longer ago than this
    #[arg(long, value_name = "TIME", value_parser = time::parse_past)]
    #[serde(deserialize_with = "time::past")]
    #[param(value_type = Option<String>)]
    pub ended_before: Option<Timestamp>,
    /// With a call that has failed, and is being tried again
    #[arg(long)]
    pub failing: bool,
    /// With this EAN in its input, this file name, or a task that this finds
    #[arg(long, value_name = "TEXT")]
    pub search: Option<String>,
    /// Whether `search` must be a whole value, as for an action.
    #[arg(skip)]
    #[serde(skip)]
    pub is_strict: bool,
}
