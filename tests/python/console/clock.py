"""Times are shown and read in one zone. The argument is its name; the gateway's machine has another."""

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from browser import ARGUMENTS, banner, choose, confirm, expect, operators

[ZONE] = ARGUMENTS

with operators(1) as [page]:
    choose(page, "/profiles", "Suspend")
    expect(page.locator("header .zone")).to_have_text(ZONE)
    page.get_by_label(f"From (optional; {ZONE})").fill("1-7-2099 22:00")
    page.get_by_label("Until").fill("8h")
    confirm(page)
    expect(banner(page)).to_contain_text("orders will be suspended from 2099-07-01T22:00:00")
    expect(page.locator(".profile .warning time")).to_have_text(["1 Jul 2099, 22:00:00", "2 Jul 2099, 06:00:00"])

    # The one task has just ended.
    now = datetime.now(ZoneInfo(ZONE))
    before, after = ((now + timedelta(minutes=minutes)).strftime("%d-%m-%Y %H:%M") for minutes in (-20, 20))
    for label, text, found in [
        ("Came since", before, 1),
        ("Came since", after, 0),
        ("Ended since", "yesterday", 1),
        ("Ended since", after, 0),
        ("Ended before", before, 0),
    ]:
        page.goto("/tasks")
        page.get_by_label(label).fill(text)
        page.get_by_role("button", name="Filter").click()
        page.wait_for_url("**/tasks?*")
        assert page.locator("#live tbody tr").count() == found, (label, text)
