//! What every back end must do. Each test gets two handles on a new store, as two nodes would have.

use std::time::Duration;

use futures_util::future::join_all;
use jiff::Timestamp;

use super::*;
use crate::id::{BatchId, JobId, Name, NodeId, WakeupId};

macro_rules! on_both_back_ends {
    ($($test:ident),* $(,)?) => {
        mod sqlite {$(
            #[tokio::test(flavor = "multi_thread")]
            async fn $test() {
                let folder = tempfile::tempdir().unwrap();
                super::$test(super::two_nodes(super::Location::File(folder.path().join("store.db"))).await).await;
            }
        )*}
        mod postgres {$(
            #[tokio::test(flavor = "multi_thread")]
            #[ignore = "needs PostgreSQL at TEST_POSTGRES"]
            async fn $test() {
                super::$test(super::two_nodes(super::new_schema().await).await).await;
            }
        )*}
    };
}

on_both_back_ends!(
    a_stale_writer_changes_nothing,
    a_conflict_fails_alone_in_its_group,
    racing_nodes_lose_no_update,
    bytes_and_text_come_back_as_they_were,
    ids_sort_by_their_bytes,
    deleting_and_ensuring_twice_is_no_conflict,
    a_lease_ends_by_the_clock_of_the_store,
);

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL at TEST_POSTGRES"]
async fn a_commit_to_postgres_wakes_other_nodes() {
    let [one, other] = two_nodes(new_schema().await).await;
    let woken = other.listen(Signal::JobDue);
    // The listener connects by itself, so the first commits may come too early.
    for _ in 0..600 {
        save(&one, [Stored::new(wakeup())]).await.unwrap();
        tokio::time::sleep(Duration::from_millis(50)).await;
        if woken.has_changed().unwrap() {
            return;
        }
    }
    panic!("the other node was never woken");
}

async fn a_stale_writer_changes_nothing([one, other]: [Store; 2]) {
    save(&one, [line("a")]).await.unwrap();
    let (first, stale) = (one.require::<Line>("a").await.unwrap(), other.require::<Line>("a").await.unwrap());
    save(&one, [first]).await.unwrap();
    assert!(matches!(save(&other, [line("b"), stale]).await, Err(StoreError::Conflict)));
    assert!(matches!(save(&other, [line("b"), line("a")]).await, Err(StoreError::Conflict)));
    assert!(one.get::<Line>("b").await.unwrap().is_none());
    assert_eq!(one.require::<Line>("a").await.unwrap().version, 2);
}

async fn a_conflict_fails_alone_in_its_group([store, _]: [Store; 2]) {
    save(&store, [line("taken")]).await.unwrap();
    let second = |number: usize| ["taken".into(), "contested".into(), format!("free {number}")][number % 3].clone();
    let results =
        join_all((0..90).map(|number| save(&store, [line(&number.to_string()), line(&second(number))]))).await;
    let won = |kind| results.iter().skip(kind).step_by(3).filter(|result| result.is_ok()).count();
    assert_eq!([won(0), won(1), won(2)], [0, 1, 30]);
    assert_eq!(store.get_many::<Line>(&Vec::from_iter(0..90)).await.unwrap().len(), 31);
}

async fn racing_nodes_lose_no_update(nodes: [Store; 2]) {
    save(&nodes[0], [line("a"), line("b")]).await.unwrap();
    let race = async |store: &Store, keys: [&str; 2]| {
        let mut won = 0;
        while won < 20 {
            match save(store, [store.require::<Line>(keys[0]).await.unwrap(), store.require(keys[1]).await.unwrap()])
                .await
            {
                Err(StoreError::Conflict) => tokio::time::sleep(Duration::from_millis(fastrand::u64(..3))).await,
                saved => won += saved.map(|()| 1).unwrap(),
            }
        }
    };
    join_all(nodes.iter().flat_map(|store| [race(store, ["a", "b"]), race(store, ["b", "a"])])).await;
    let versions: Vec<_> =
        nodes[1].get_many::<Line>(&["a", "b"]).await.unwrap().iter().map(|line| line.version).collect();
    assert_eq!(versions, [81, 81]);
}

async fn bytes_and_text_come_back_as_they_were([one, other]: [Store; 2]) {
    let (text, bytes) = ("'; -- \"$1\" {NULL,} \\ ? ë😀", Bytes::from_iter((0..=255).cycle().take(3 << 20)));
    let mut changes = Changes::default();
    changes.add_body(&BodyId::new(text, "full"), bytes.clone());
    changes.add_body(&BodyId::new(text, "empty"), Bytes::new());
    changes.insert(JobKey { key: text.into(), digest: "\0".into(), job: JobId::generate() });
    one.commit(changes).await.unwrap();
    assert!(other.body(&BodyId::new(text, "full")).await.unwrap() == bytes);
    assert_eq!(other.body(&BodyId::new(text, "empty")).await.unwrap(), "");
    assert_eq!(other.require::<JobKey>(text).await.unwrap().digest, "\0");
    assert!(other.get::<JobKey>("\0").await.unwrap().is_none());
}

async fn ids_sort_by_their_bytes([store, _]: [Store; 2]) {
    let status = |name: &str| Stored::new(ProfileStatus::new(name.parse().unwrap()));
    save(&store, ["a0", "B", "a/1", "é", "z"].map(status)).await.unwrap();
    let names: Vec<_> = store.profiles().await.unwrap().iter().map(|status| status.name.to_string()).collect();
    assert_eq!(names, ["B", "a/1", "a0", "z", "é"]);
}

async fn deleting_and_ensuring_twice_is_no_conflict(nodes: [Store; 2]) {
    let (doomed, holders) = (Stored::new(wakeup()), [Some(JobId::generate()), None]);
    save(&nodes[0], [doomed.clone()]).await.unwrap();
    for (store, holder) in nodes.iter().zip(holders) {
        let mut changes = Changes::default();
        changes.delete(&doomed);
        changes.ensure(Line { key: "a".into(), holder });
        store.commit(changes).await.unwrap();
    }
    assert!(nodes[0].get::<Wakeup>(doomed.id).await.unwrap().is_none());
    assert_eq!(nodes[0].require::<Line>("a").await.unwrap().holder, holders[0]);
}

async fn a_lease_ends_by_the_clock_of_the_store([one, other]: [Store; 2]) {
    let lease = |seconds, serves| Lease { node: NodeId::generate(), duration: Duration::from_secs(seconds), serves };
    let leases = [lease(3600, true), lease(3600, false), lease(0, true)];
    for lease in leases {
        one.renew_lease(lease).await.unwrap();
    }
    assert_eq!(other.serving_nodes().await.unwrap(), [leases[0].node]);
    one.renew_lease(Lease { duration: Duration::ZERO, ..leases[0] }).await.unwrap();
    assert_eq!(other.serving_nodes().await.unwrap(), []);
}

fn line(key: &str) -> Stored<Line> {
    Stored::new(Line { key: key.into(), holder: None })
}

fn wakeup() -> Wakeup {
    Wakeup::new(
        JobLink { id: JobId::generate(), profile: Name::default_party() },
        BatchId::generate(),
        Timestamp::now(),
    )
}

async fn save<R: Record>(store: &Store, records: impl IntoIterator<Item = Stored<R>>) -> Result<(), StoreError> {
    let mut changes = Changes::default();
    records.into_iter().for_each(|mut record| changes.save(&mut record));
    store.commit(changes).await
}

/// They open together, so both try to create the tables.
async fn two_nodes(location: Location) -> [Store; 2] {
    let (one, other) = tokio::join!(Store::open(&location), Store::open(&location));
    [one.unwrap(), other.unwrap()]
}

async fn new_schema() -> Location {
    let url = std::env::var("TEST_POSTGRES").expect("set TEST_POSTGRES to the URL of a scratch database");
    let (client, connection) = tokio_postgres::connect(&url, tokio_postgres::NoTls).await.unwrap();
    tokio::spawn(connection);
    let schema = WakeupId::generate();
    client.batch_execute(&format!("CREATE SCHEMA {schema}")).await.unwrap();
    let url = format!("{url}?options=-csearch_path%3D{schema}");
    Location::Postgres(PostgresAddress::parse(&url, None, std::path::Path::to_owned).unwrap().into())
}
