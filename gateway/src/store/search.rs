//! Finds tasks, jobs and polled items by what someone has typed.

use super::row::Query;
use super::{Store, StoreError};
use crate::model::{backwards, fold};

/// The start or end of a value finds this many at most.
const MOST_PARTIAL: usize = 2000;
const TOO_MANY: &str = "over 2,000 values start or end with this, and only some are searched; type more of it";
const SHORTEST_PARTIAL: usize = 3;

pub struct Search {
    term: String,
    reach: Reach,
}

#[derive(Clone, Copy, PartialEq)]
enum Reach {
    /// A whole value or a whole ID. An action takes nothing else, or `order-1` could cancel `order-10`.
    Strict,
    /// Also a short ID.
    Whole,
    /// A whole value that very many have.
    Common,
    /// No value is the same, so those that start or end with it.
    Partial,
    TooMany,
}

impl Store {
    pub async fn search(&self, text: &str, is_strict: bool) -> Result<Search, StoreError> {
        let mut search = Search::strict(text);
        if !is_strict {
            let counting = || Query::new("SELECT count(*) FROM (");
            let whole = counting().bind("SELECT 1 FROM terms WHERE term = ?", search.term.clone());
            search.reach = match self.count(whole.limit(MOST_PARTIAL).sql(") AS found")).await? as usize {
                MOST_PARTIAL => Reach::Common,
                0 if search.term.chars().count() >= SHORTEST_PARTIAL => {
                    let found = self.count(search.partly(counting(), "task").sql(") AS found")).await?;
                    if found as usize >= MOST_PARTIAL { Reach::TooMany } else { Reach::Partial }
                }
                _ => Reach::Whole,
            };
        }
        Ok(search)
    }

    pub async fn note_on_search(&self, text: &Option<String>) -> Result<Option<&'static str>, StoreError> {
        let Some(text) = text else { return Ok(None) };
        Ok((self.search(text, false).await?.reach == Reach::TooMany).then_some(TOO_MANY))
    }

    /// The EANs that start or end with it, or are it.
    pub async fn eans(&self, search: &Search, limit: usize) -> Result<Vec<String>, StoreError> {
        let is_digits = search.term.len() >= SHORTEST_PARTIAL && search.term.bytes().all(|byte| byte.is_ascii_digit());
        let query = search.partly(Query::new("SELECT DISTINCT term FROM ("), "term").sql(") AS found");
        let rows = if is_digits { self.rows(query).await? } else { Vec::new() };
        let forwards = |term: &str| term.strip_prefix(' ').map_or(term.to_owned(), |rest| rest.chars().rev().collect());
        let mut eans: Vec<_> = rows.iter().flat_map(|row| row.text(0)).map(forwards).collect();
        eans.retain(|term| term.len() == 18 && term.bytes().all(|byte| byte.is_ascii_digit()));
        eans.sort_unstable();
        eans.dedup();
        eans.truncate(limit);
        Ok(eans)
    }

    /// The IDs of the tasks and polled items that have exactly this value, newest first.
    pub async fn owners(&self, value: &str, before: Option<String>, limit: usize) -> Result<Vec<String>, StoreError> {
        let query = Query::new("SELECT task FROM terms").bind("WHERE term = ? AND task > 'task'", fold(value));
        let rows = self.rows(query.bind_some("AND task < ?", before).sql("ORDER BY task DESC").limit(limit)).await?;
        rows.iter().map(|row| row.text(0).map(str::to_owned)).collect()
    }
}

impl Search {
    pub(super) fn strict(text: &str) -> Self {
        Self { term: fold(text), reach: Reach::Strict }
    }

    /// Whether it finds so much that more than a page of tasks takes long.
    pub fn is_broad(&self) -> bool {
        matches!(self.reach, Reach::Common | Reach::TooMany)
    }

    /// Continues a query on `tasks`.
    pub(super) fn in_tasks(&self, query: Query) -> Query {
        if self.reach != Reach::Common {
            return self.or_by_id(self.owners(query.sql("AND id IN (")), "tasks WHERE substr(id, 30)").sql(")");
        }
        // Gathering all of them would take long, and a page is soon filled.
        let walk = "AND id >= (SELECT min(task) FROM terms WHERE term = ? AND task > 'task') \
                    AND id <= (SELECT max(task) FROM terms WHERE term = ?) \
                    AND (SELECT 1 FROM terms WHERE term = ? AND task = tasks.id) = 1";
        query.bind(walk, self.term.clone())
    }

    /// A job is also found by its tasks, and by the item that it was made of.
    pub(super) fn in_jobs(&self, query: Query) -> Query {
        let query = self.or_by_id(self.owners(query.sql("AND id IN (")), "jobs WHERE substr(id, 29)");
        let by_tasks = "UNION ALL SELECT id FROM jobs WHERE batch IN (SELECT batch FROM tasks WHERE id IN (";
        self.owners(query.sql(by_tasks)).sql(")))")
    }

    pub(super) fn in_processes(&self, query: Query) -> Query {
        let query = self.owners(query.sql("AND id IN (SELECT process FROM tasks WHERE id IN ("));
        let query =
            query.bind("UNION ALL SELECT ?) UNION ALL SELECT process FROM items WHERE id IN (", self.term.clone());
        self.or_by_id(self.owners(query).sql(")"), "processes WHERE substr(id, 33)").sql(")")
    }

    fn owners(&self, query: Query) -> Query {
        match self.reach {
            Reach::Partial | Reach::TooMany => self.partly(query, "task"),
            _ => query.bind("SELECT task FROM terms WHERE term = ?", self.term.clone()),
        }
    }

    /// The console prints a short ID as `task …0123abcd`.
    fn or_by_id(&self, query: Query, short_id: &'static str) -> Query {
        let query = query.bind("UNION ALL SELECT ?", self.term.clone());
        match self.term.rsplit(['…', '.']).next().filter(|end| end.len() == 8 && self.reach != Reach::Strict) {
            Some(end) => query.sql("UNION ALL SELECT id FROM").sql(short_id).bind("= ?", end.to_owned()),
            None => query,
        }
    }

    fn partly(&self, query: Query, column: &'static str) -> Query {
        let range = |query: Query, start: String| {
            let query =
                query.sql("SELECT * FROM (SELECT").sql(column).bind("FROM terms WHERE term >= ?", start.clone());
            query
                .bind("AND term < ? ORDER BY term", format!("{start}{}", char::MAX))
                .limit(MOST_PARTIAL)
                .sql(") AS part")
        };
        range(range(query, self.term.clone()).sql("UNION ALL"), backwards(&self.term))
    }
}
