//! What an operator's action is about.

pub enum Selection<Id, Filter> {
    /// All must allow the action, or nothing is done.
    Ids(Vec<Id>),
    /// Those that do not allow the action are passed over.
    Filter(Filter),
}

impl<Id, Filter: Default + PartialEq> Selection<Id, Filter> {
    pub fn filter(&self) -> Option<&Filter> {
        if let Self::Filter(filter) = self { Some(filter) } else { None }
    }

    /// An empty filter is refused, so that nobody acts on everything by accident.
    pub fn new(ids: Vec<Id>, filter: Filter) -> Result<Self, &'static str> {
        match (ids.is_empty(), filter == Filter::default()) {
            (false, true) => Ok(Self::Ids(ids)),
            (true, false) => Ok(Self::Filter(filter)),
            _ => Err("give either IDs or a filter"),
        }
    }
}
