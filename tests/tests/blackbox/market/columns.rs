//! Columns that are left out, and columns that settle the order of day and month.

use edsn_schemas::Element;

use crate::support::documents::{body_element, move_in, move_ins};
use crate::support::{Hub, Workspace};

const SEND: &str = "send --operation MoveIn moves.csv";

fn with_dates(dates: &[&str]) -> String {
    dates.iter().fold(move_ins(0..dates.len(), "A"), |sheet, date| sheet.replacen("2027-03-01", date, 1))
}

fn dates_sent(hub: &Hub) -> Vec<String> {
    let date = |message: Element| message.descendants().find(|one| one.name == "MutationDate").unwrap().text.clone();
    let mut dates = Vec::from_iter(hub.requests().iter().map(|entry| date(body_element(&entry.request))));
    dates.sort();
    dates
}

#[test]
fn an_unknown_column_is_left_out_when_asked_by_command_api_or_route() {
    let hub = Hub::start("");
    let workspace = Workspace::new(hub.url());
    let sheet = move_ins(0..2, "A").replace("01\n", "01,8.72E+17,x\n").replacen('\n', ",Own remarks,Seen\n", 1);
    workspace.write("moves.csv", &sheet).run(SEND).exits(2).says("--ignore-column \"Own remarks\"");

    let ignoring = workspace.gateway(&format!("{SEND} --ignore-column seen --ignore-column")).arg("Own remarks");
    ignoring.run().exits(0);

    workspace.write("moves.csv", move_ins(0..2, "A")).run(SEND).exits(0).says("2 rows skipped");
    let route = "type = 'edsn', operation = 'MoveIn', again = true, ignore_column = ['Seen', 'own remarks']";
    let served = workspace.write_profile("orders", format!("routes = [{{ {route} }}]")).serve();
    served.post("/v1/validate?operation=MoveIn&ignore_column=Seen", &sheet).is(422).says("Own remarks");
    served.post("/v1/tasks?operation=MoveIn&ignore_column=Seen&ignore_column=Own+remarks", &sheet).says("skipped_rows");
    workspace.write("moves.csv", &sheet).run("jobs start orders moves.csv").exits(0);
    assert_eq!(hub.effects(), 4);
}

#[test]
fn a_date_with_slashes_is_read_as_a_later_row_of_its_column_shows() {
    for (later, meant) in [("13/04/2027", "2027-04-01"), ("04/13/2027", "2027-01-04")] {
        let hub = Hub::start("");
        let workspace = Workspace::new(hub.url());
        let sheet = with_dates(&["01/04/2027", later]).replace("row-0", "02/04/2027").replace("row-1", later);

        workspace.write("moves.csv", sheet).run(SEND).exits(0);

        assert_eq!(dates_sent(&hub), [meant, "2027-04-13"]);
        assert!(hub.references().contains(&"02/04/2027".into()), "a reference is no date");
    }
}

#[test]
fn a_date_with_slashes_is_refused_where_its_column_shows_no_order_or_both() {
    let workspace = Workspace::new("http://127.0.0.1:1");
    let titled = format!(",,,,,,13/04/2027\n{}", with_dates(&["01/04/2027"]));
    let beside = with_dates(&["01/04/2027"]).replace("row-0", "13/04/2027");
    for sheet in [titled, beside, with_dates(&["01/04/2027", "13/04/2027", "04/13/2027"])] {
        workspace.write("moves.csv", sheet).run(SEND).exits(2).says("01/04/2027 may be").says("order of day and month");
    }
}

#[test]
fn a_template_and_the_date_filter_read_a_date_as_its_column_shows() {
    let hub = Hub::start("");
    let workspace = Workspace::new(hub.url());
    let template = move_in("{{ item.MutationDate | date }}").replace("2027-03-01", "{{ item.MutationDate }}");
    workspace.write("profiles/move-in.xml", template);
    workspace.write_profile("orders", "routes = [{ type = 'edsn', for_each = 'input', template = 'move-in.xml' }]");

    workspace.write("moves.csv", with_dates(&["02/05/2027", "05/13/2027"])).run("jobs start orders moves.csv").exits(0);

    assert!(hub.references().contains(&"2027-02-05".into()));
    assert_eq!(dates_sent(&hub), ["2027-02-05", "2027-05-13"]);
}
