//! A path with values from input in it.

use minijinja::Value;

use crate::engine::expression::{Escape, Template, literal_start};
use crate::engine::profile::{At, Loader};
use crate::error::Problem;

pub struct PathTemplate {
    template: Template,
    /// The length of the folder that the author wrote.
    fixed: usize,
}

impl PathTemplate {
    pub fn parse(source: &At<String>, loader: &Loader) -> Result<Self, Problem> {
        let fixed = literal_start(&source.value).rfind(['/', '\\']).map_or(0, |separator| separator + 1);
        Ok(Self { template: loader.inline(source, Escape::Path)?, fixed })
    }

    /// Each value was checked alone; this checks what they make together, and what `safe` let through.
    pub fn render(&self, scope: &Value) -> Result<String, String> {
        let path = self.template.render(scope)?;
        let mut parts = path.get(self.fixed..).unwrap_or_default().split(['/', '\\']);
        let strays = |part: &str| {
            matches!(part, "" | "." | "..") || part.contains(char::is_control) || (cfg!(windows) && part.contains(':'))
        };
        if parts.any(strays) {
            return Err("the path has an empty part or would leave its folder; check the values in it".into());
        }
        Ok(path)
    }
}
