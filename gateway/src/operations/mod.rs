//! What the fronts show, put together from the store.

mod task_view;

pub use task_view::{AttemptView, Detail, TaskView};
