//! A response route: when it runs, and what it does.

use minijinja::Value;

use super::condition::Condition;
use super::connector::Action;
use super::expression::{Escape, Expression, RoutesUse, Template, is_literal};
use super::loader::Loader;
use super::section::{At, Section};
use crate::model::{Gate, Problem, RouteKind, RouteRun, RouteState, RunMode};

pub struct Route {
    pub name: Option<String>,
    pub kind: RouteKind,
    pub action: Action,
    pub fail_job: bool,
    pub for_each: Option<Expression>,
    /// Whether that depends on earlier routes.
    pub follows_routes: bool,
    /// What it needs of their results, which take reading.
    pub reads_routes: RoutesUse,
    run: RunMode,
    on_success: Option<Dependency>,
    on_error: Option<Dependency>,
    when: Option<Condition>,
}

/// Numbers and names of earlier routes, with commas between them.
enum Dependency {
    Literal(String),
    FromVariable(Box<Template>),
}

impl Route {
    pub fn parse(mut section: Section, loader: &mut Loader, earlier: &[Route]) -> Result<Self, Problem> {
        let name = section.take::<String>("name")?.map(|name| check_name(name, earlier)).transpose()?;
        let kind = section.require("type")?.value;
        let for_each = section.take("for_each")?.map(|source| loader.expression(&source)).transpose()?;
        let (use_of_list, adds_item) =
            (loader.names.take_use_of_routes(), for_each.is_some() && !loader.names.has("item"));
        adds_item.then(|| loader.names.add("item"));
        let action = Action::parse(kind, &mut section, loader, earlier);
        adds_item.then(|| loader.names.remove("item"));
        let route = Self {
            for_each,
            follows_routes: use_of_list > RoutesUse::Nothing,
            name,
            kind,
            fail_job: section.get("fail_job")?.unwrap_or(false),
            run: section.get("run")?.unwrap_or_default(),
            on_success: Dependency::parse(section.take("on_success")?, loader, |text| {
                all_named(text, earlier).map(drop)
            })?,
            on_error: Dependency::parse(section.take("on_error")?, loader, |text| one_named(text, earlier).map(drop))?,
            when: section.table("when")?.map(|when| Condition::parse(when, loader)).transpose()?,
            action: action?,
            reads_routes: loader.names.take_use_of_routes().max(use_of_list),
        };
        loader.names.add_fields("routes", &[&(earlier.len() + 1).to_string()]);
        route.name.iter().for_each(|name| loader.names.add_fields("routes", &[name]));
        section.finish().map(|()| route)
    }

    pub fn gate(&self, scope: &Value, earlier: &[Route]) -> Gate {
        let text = |dependency: &Dependency| match dependency {
            Dependency::Literal(text) => Ok(text.clone()),
            Dependency::FromVariable(template) => template.render(scope).map(|text| {
                // A variable that holds a list is rendered as JSON.
                serde_json::from_str(&text).map_or(text, |items: Vec<toml::Value>| with_commas(&items))
            }),
        };
        Gate {
            run: self.run,
            on_success: self.on_success.as_ref().map_or(Ok(Vec::new()), |routes| all_named(&text(routes)?, earlier)),
            on_error: self.on_error.as_ref().map_or(Ok(None), |route| one_named(&text(route)?, earlier)),
            when: self.when.as_ref().map_or(Ok(true), |condition| condition.holds(scope)),
        }
    }

    /// Whether it needs its expressions again once it is running, rather than only look whether its wait is over.
    pub fn renders_again(&self) -> bool {
        self.kind.acts_outside() || (self.for_each.is_some() && self.kind != RouteKind::Edsn)
    }

    /// The names under which a test can give its answers.
    pub fn answered_as(&self, position: usize) -> Vec<String> {
        let target = if let Action::Outside(_, outlets) = &self.action { outlets.target.as_ref() } else { None };
        self.name
            .iter()
            .cloned()
            .chain([position.to_string()])
            .chain(target.map(|(name, _)| name.to_string()))
            .collect()
    }

    pub fn has_dependency(&self) -> bool {
        self.on_success.is_some() || self.on_error.is_some()
    }

    pub fn label(&self) -> String {
        let name = self.name.clone().unwrap_or_else(|| self.kind.to_string());
        self.when.iter().fold(name, |name, condition| format!("{name} {}", condition.label))
    }

    pub fn new_run(&self) -> RouteRun {
        RouteRun {
            name: self.name.clone(),
            label: self.label(),
            kind: self.kind,
            handles_errors: self.on_error.is_some(),
            state: RouteState::Pending,
            remark: None,
            tasks: Vec::new(),
            kept_tasks: Vec::new(),
            making_tasks: 0,
            items: None,
            children: Vec::new(),
            awaits: None,
            rejections: Vec::new(),
            adopted: Vec::new(),
            exchange: None,
            child: None,
            reply: None,
            status: None,
            round: 0,
            started_at: None,
            failures: 0,
            next_try_at: None,
            reply_type: None,
            in_doubt: false,
            asked: None,
            resumed_at: None,
            written: None,
        }
    }
}

impl Dependency {
    fn parse(
        given: Option<At<toml::Value>>,
        loader: &Loader,
        check: impl Fn(&str) -> Result<(), String>,
    ) -> Result<Option<Self>, Problem> {
        let Some(given) = given else { return Ok(None) };
        let items = given.value.as_array().map_or(std::slice::from_ref(&given.value), Vec::as_slice);
        let text = with_commas(items);
        if !is_literal(&text) {
            return Ok(Some(Self::FromVariable(loader.inline(&given.holding(text), Escape::Text)?.into())));
        }
        check(&text).map_err(|cause| given.problem(cause))?;
        Ok(Some(Self::Literal(text)))
    }
}

fn with_commas(items: &[toml::Value]) -> String {
    let text = |item: &toml::Value| item.as_str().map_or_else(|| item.to_string(), str::to_owned);
    items.iter().map(text).collect::<Vec<_>>().join(",")
}

fn check_name(name: At<String>, earlier: &[Route]) -> Result<String, Problem> {
    let text = &name.value;
    if !text.starts_with(char::is_alphabetic)
        || text.contains(|c: char| c == ',' || c.is_control())
        || text.trim() != text
    {
        return Err(name.problem("a route's name starts with a letter and has no comma; choose another"));
    }
    if earlier.iter().any(|route| route.name.as_ref() == Some(text)) {
        return Err(name.problem(format!("an earlier route is also called {text}; choose another name")));
    }
    Ok(name.value)
}

fn all_named(text: &str, earlier: &[Route]) -> Result<Vec<usize>, String> {
    let find = |item: &str| {
        let by_number =
            item.parse::<usize>().ok().and_then(|number| number.checked_sub(1)).filter(|index| *index < earlier.len());
        by_number.or_else(|| earlier.iter().position(|route| route.name.as_deref() == Some(item))).ok_or_else(|| {
            let known = earlier.iter().zip(1..).map(|(route, number)| format!("{number} ({})", route.label()));
            let known = known.reduce(|all, one| format!("{all}, {one}"));
            let advice = known.map_or("move this route down".into(), |known| format!("use one of: {known}"));
            format!("\"{item:.100}\" names no earlier route; {advice}")
        })
    };
    text.split(',').map(str::trim).map(find).collect()
}

/// `None` for `*`.
pub fn one_named(text: &str, earlier: &[Route]) -> Result<Option<usize>, String> {
    match text.trim() {
        "*" => Ok(None),
        several if several.contains(',') => Err("on_error names one route, or is \"*\"; add a route for each".into()),
        one => Ok(all_named(one, earlier)?.pop()),
    }
}
