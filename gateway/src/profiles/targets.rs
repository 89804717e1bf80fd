//! An input or route that names a target is read twice: for the real system, and for the one that tests use.

use super::loader::Loader;
use super::section::Section;
use crate::model::{Name, Problem};

pub struct Sides<T> {
    pub live: T,
    /// With its side for tests, if it has a `test_url`.
    pub target: Option<(Name, Option<T>)>,
}

impl<T> Sides<T> {
    pub fn parse(
        section: &mut Section,
        loader: &mut Loader,
        parse: impl Fn(&mut Section, &mut Loader) -> Result<T, Problem>,
    ) -> Result<Self, Problem> {
        let Some(name) = section.take::<Name>("target")? else {
            return Ok(Self { live: parse(section, loader)?, target: None });
        };
        let targets = &loader.config.targets;
        let target = targets.get(&name.value).ok_or_else(|| {
            let known = Vec::from_iter(targets.keys().map(Name::as_str)).join(", ");
            let others = if known.is_empty() { known } else { format!(", or use one of: {known}") };
            name.problem(format!("there is no such target; add [targets.{}] to gateway.toml{others}", name.value))
        })?;
        if section.keys().iter().any(|key| key == "url") {
            return Err(name.problem("a target takes the place of `url`; remove one"));
        }
        let mut for_tests = section.clone();
        section.inherit(&name, target.live.clone(), false);
        let live = parse(section, loader)?;
        let test = target.test.clone().map(|keys| {
            for_tests.inherit(&name, keys, true);
            parse(&mut for_tests, loader)
        });
        Ok(Self { live, target: Some((name.value, test.transpose()?)) })
    }

    /// Fails with the reason why tests have none.
    pub fn side(&self, is_test: bool) -> Result<&T, String> {
        match self.target.as_ref().filter(|_| is_test) {
            None => Ok(&self.live),
            Some((name, test)) => test.as_ref().ok_or_else(|| format!("the target {name} has no test_url")),
        }
    }

    pub fn into_side(self, is_test: bool) -> Option<T> {
        self.target.filter(|_| is_test).map_or(Some(self.live), |(_, test)| test)
    }
}
