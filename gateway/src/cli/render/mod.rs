//! What the commands print.

pub mod job_text;
pub mod output;
pub mod report;
pub mod task_text;
