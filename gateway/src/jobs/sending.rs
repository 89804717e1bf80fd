//! The `edsn` route at work: makes the tasks that it lacks, and ends as they do.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;

use super::outcomes::{failure_of, outcomes, verdict};
use super::routing::{Progress, Run};
use crate::error::{Error, Result};
use crate::model::{Format, ItemKey, Items, ListForm, Name, Problem, Request, RouteState, Task, TaskId, TaskState};
use crate::profiles::{BadRows, Content, EdsnRoute, Payload, Record};
use crate::queue::{Effect, SLICE_WEIGHT, Slices};
use crate::requests::table::Table;
use crate::requests::table::workbook::is_workbook;
use crate::requests::{MAX_PROBLEMS, SheetCells};

/// What a route is about to submit.
#[derive(Default)]
struct Plan {
    /// The rows that have a task from before a retry, by their item if there is a `for_each`.
    sent: HashMap<Option<ItemKey>, HashSet<u32>>,
    by_party: IndexMap<Name, Slices>,
    flaws: Vec<(ItemKey, String)>,
}

impl Run<'_> {
    /// After a retry, only what was rejected or cancelled is sent anew.
    pub(super) async fn send(&mut self, index: usize, route: &EdsnRoute) -> Result<Progress> {
        let (gateway, run, mut plan) = (&self.engine.gateway, &self.job.routes[index], Plan::default());
        let (kept, mut standing, mut failed) = (HashSet::<&TaskId>::from_iter(&run.kept_tasks), Vec::new(), Vec::new());
        for ids in run.tasks.chunks(SLICE_WEIGHT) {
            let tasks = gateway.store.get_many::<Task>(ids).await?;
            for task in tasks.into_iter().filter(|task| !task.has_ended_in_vain() || kept.contains(&task.id)) {
                standing.push(task.id);
                failed.extend((task.state() == TaskState::Error).then_some(task.id));
                plan.sent.entry(task.item).or_default().extend(task.rows);
            }
        }
        let earlier = (run.items.clone(), self.effects.len());
        let lacks_nothing = run.items.is_none() && !standing.is_empty() && standing.len() == run.tasks.len();
        if !lacks_nothing && let Err(error) = self.plan(index, route, &mut plan).await {
            self.job.routes[index].items = earlier.0;
            self.effects.truncate(earlier.1);
            return Err(error);
        }
        let run = &mut self.job.routes[index];
        (run.tasks, run.kept_tasks, run.adopted) = (standing, Vec::new(), Vec::new());
        run.items.iter_mut().for_each(|items| items.flawed = plan.flaws.len());
        run.making_tasks = u8::try_from(plan.by_party.len()).map_err(|_| Error::invalid("it has over 255 parties"))?;
        for (key, cause) in plan.flaws {
            let mut item = self.new_item(index, key);
            (item.run.state, item.run.remark) = (RouteState::Error, Some(cause));
            self.effects.push(Effect::Item(item.into()));
        }
        self.job.woken |= plan.by_party.is_empty() && failed.is_empty();
        self.effects.extend((!failed.is_empty()).then_some(Effect::RetryTasks(failed)));
        for (party, requests) in plan.by_party {
            self.effects.push(Effect::Submit(
                index,
                route.submission(gateway, &self.job, index, &party).into(),
                requests,
            ));
        }
        Ok(Progress::Waiting)
    }

    /// Sees whether its tasks have ended.
    pub(super) async fn look_at_tasks(&self, index: usize) -> Result<Progress> {
        let (store, run, mut failure) = (&self.engine.gateway.store, &self.job.routes[index], None);
        if run.is_making_tasks() {
            return Ok(Progress::Waiting);
        }
        // From the last, which is the likeliest to be pending.
        for ids in run.tasks.rchunks(SLICE_WEIGHT) {
            let tasks = store.get_many::<Task>(ids).await?;
            if tasks.iter().any(|task| task.state() == TaskState::Pending) {
                return Ok(Progress::Waiting);
            }
            failure = tasks.iter().find_map(failure_of).or(failure);
        }
        if !run.adopted.is_empty() || run.items.as_ref().is_some_and(|items| failure.is_some() || items.flawed > 0) {
            // A task may fail whose item is no longer in the list.
            failure = verdict(&outcomes(store, self.job.id, index, run).await?).err().or(failure);
        }
        Ok(Progress::Ended(failure.map_or(Ok(()), Err)))
    }

    async fn plan(&mut self, index: usize, route: &EdsnRoute, plan: &mut Plan) -> Result<()> {
        if let Some(records) = self.list_items(index)? {
            return self.plan_items(index, route, &records, plan);
        }
        let (gateway, scope) = (&self.engine.gateway, self.scope.value());
        let content = match self.job.routes[index].items.as_deref().filter(|_| !plan.sent.is_empty()) {
            // Its tasks name the lines of this sheet.
            Some(Items { list, form: ListForm::Sheet(charset), .. }) => {
                let (bytes, media_type) = (gateway.store.body(list).await?, Format::Csv.media_type());
                Payload { bytes, media_type, charset: *charset, sheet: None }
            }
            Some(Items { list, form: ListForm::Workbook(sheet), .. }) => {
                let (bytes, media_type) = (gateway.store.body(list).await?, Format::Xlsx.media_type());
                Payload { bytes, media_type, charset: None, sheet: sheet.clone() }
            }
            _ => route.render(&scope, &self.input).map_err(Error::invalid)?,
        };
        let is_sheet = route.is_sheet(&content);
        if !is_sheet && !plan.sent.is_empty() {
            return Ok(());
        }
        let terms = route.terms(gateway, &self.job, &scope, &self.input).map_err(Error::invalid)?;
        self.note_sent(index, None, &content, Some(&terms));
        let (cells, mut lines) = (if is_sheet { None } else { self.cells(route) }, HashSet::new());
        let read = route.read(gateway, &terms, &content, cells.as_ref(), &mut |request| {
            lines.extend(request.rows.iter().copied());
            plan.add(&terms.party, Request { source: self.job.source.clone(), ..request });
        });
        if let Err(problems) = read {
            let is_reported = is_sheet && route.bad_rows == Some(BadRows::Report);
            plan.flaws = is_reported
                .then(|| bad_rows(&content, &lines, &problems))
                .flatten()
                .ok_or_else(|| invalid(problems))?;
        }
        if !is_sheet {
            self.job.routes[index].items = None;
        } else {
            let form = if is_workbook(&content.bytes) {
                ListForm::Workbook(content.sheet)
            } else {
                ListForm::Sheet(content.charset)
            };
            let list = match route.content {
                Content::Input => self.job.input.clone(),
                _ => self.keep_list(index, content.bytes),
            };
            let count = lines.len() + plan.flaws.len();
            let items = &mut self.job.routes[index].items;
            *items = Some(Items::after(items.as_deref(), list, form, count, false).into());
        }
        Ok(())
    }

    fn plan_items(&self, index: usize, route: &EdsnRoute, records: &[Record], plan: &mut Plan) -> Result<()> {
        let (gateway, cells, mut occurrences) = (&self.engine.gateway, self.cells(route), HashMap::new());
        for (record, place) in records.iter().zip(0..) {
            let (scope, item, mut requests) =
                (self.scope.with_item(&record.value).value(), Some(record.key.clone()), Vec::new());
            let mut read = || {
                let content = route.render(&scope, &self.input).map_err(Error::invalid)?;
                let terms = route.terms(gateway, &self.job, &scope, &self.input).map_err(Error::invalid)?;
                self.note_sent(index, item.as_ref(), &content, Some(&terms));
                route
                    .read(gateway, &terms, &content, cells.as_ref(), &mut |one| requests.push(one))
                    .map_err(invalid)?;
                Ok::<_, Error>((terms.party, route.is_sheet(&content)))
            };
            let (party, is_sheet) = match read() {
                Ok(read) => read,
                Err(_) if plan.sent.contains_key(&item) => continue,
                Err(error) if route.bad_rows == Some(BadRows::Refuse) || plan.flaws.len() == MAX_PROBLEMS => {
                    return Err(Error::invalid(format!("{}: {error}; no item was sent", record.name(place))));
                }
                Err(error) => {
                    plan.flaws.push((record.key.clone(), error.to_string()));
                    continue;
                }
            };
            for mut request in requests {
                for key in &mut request.row_keys {
                    let occurrence = *occurrences.entry(key.clone()).and_modify(|count| *count += 1).or_insert(1);
                    *key += &if occurrence > 1 { format!(" {occurrence}") } else { String::new() };
                }
                if !is_sheet {
                    request.rows.fill(record.line.unwrap_or(place as u32 + 1));
                }
                if is_sheet || !plan.sent.contains_key(&item) {
                    plan.add(&party, Request { source: self.job.source.clone(), item: item.clone(), ..request });
                }
            }
        }
        Ok(())
    }

    /// What a template makes of a sheet is read as that sheet's cells are.
    fn cells(&self, route: &EdsnRoute) -> Option<SheetCells> {
        let is_made_from_sheet = self.job.format.is_sheet() && !matches!(route.content, Content::Input);
        is_made_from_sheet
            .then(|| Table::read(&self.input.bytes, self.input.hints()).ok())
            .flatten()
            .map(SheetCells::of)
    }
}

impl Plan {
    /// Without the rows that have a task.
    fn add(&mut self, party: &Name, request: Request) {
        let sent = self.sent.get(&request.item);
        let wanted = Vec::from_iter(request.rows.iter().map(|line| sent.is_none_or(|sent| !sent.contains(line))));
        let rest = match (wanted.contains(&true), wanted.contains(&false)) {
            (_, false) => Some(request),
            (true, true) => Some(request.keeping(&wanted).expect("it was written from an element")),
            (false, true) => None,
        };
        rest.into_iter().for_each(|request| self.by_party.entry(party.clone()).or_default().push(request));
    }
}

/// Each bad row with its causes. `None` if the fault is not theirs alone, so that some row would go unaccounted for.
fn bad_rows(sheet: &Payload, good: &HashSet<u32>, problems: &[Problem]) -> Option<Vec<(ItemKey, String)>> {
    let mut causes = IndexMap::<_, Vec<_>>::new();
    for problem in problems {
        causes.entry(problem.line?).or_default().push(Problem { line: None, ..problem.clone() }.to_string());
    }
    let is_whole = Table::stream(&sheet.bytes, sheet.hints(), |_, rows| {
        let is_accounted_for = |line: &u32| good.contains(line) != causes.contains_key(line);
        let count: Option<usize> = rows.map(|row| is_accounted_for(&row.ok()?.line).then_some(1)).sum();
        count == Some(good.len() + causes.len())
    })
    .ok()?;
    let flaws = causes.into_iter().map(|(line, causes)| (ItemKey::of_line(line), causes.join("; ")));
    (is_whole && problems.len() <= MAX_PROBLEMS).then(|| flaws.collect())
}

fn invalid(problems: Vec<Problem>) -> Error {
    Error::invalid(format!("the request is not valid: {}", Error::Invalid(problems)))
}
