"""An operator answers a customer.

`Week 9.csv` asked P4 for two connections, and the hub rejected the second in its result. `moves.csv` has 60 rows,
of which the oldest is in error. The arguments are those two EANs.
"""

import re

from browser import ARGUMENTS, expect, operators

FIRST, SECOND = ARGUMENTS


def search(text):
    page.get_by_role("searchbox").fill(text)
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text(f"Search: {text}")
    return page.locator("main tbody tr")


with operators(1) as [page]:
    page.goto("/")
    for text in (SECOND, SECOND[-6:], f"{SECOND[:9]} {SECOND[9:]}", "METER-B", "er-b"):
        row = search(text).first
        expect(row).to_contain_text(re.compile(f"rejected.*{SECOND}.*007"))
        expect(row).not_to_contain_text(FIRST)
    expect(search(row.locator(".id").inner_text()).first).to_contain_text("P4CollectedDataBatchRequest")

    search(SECOND[-6:])
    page.get_by_role("link", name=SECOND).first.click()
    expect(page.locator(".timeline li")).to_have_text(
        [
            re.compile("BatchRequest rejected.*007.*Next: nothing more is sent"),
            re.compile("ResultRequest rejected polled"),
        ]
    )

    page.goto("/tasks?state=rejected")
    expect(page.locator(".total")).to_have_text("1 task, with 1 rejected connection")
    expect(page.locator("#live tbody code")).to_have_text([SECOND])

    search("week 9")
    page.get_by_role("link", name="Week 9.csv").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Batch Week 9.csv")
    expect(page.locator(".counts")).to_contain_text(
        re.compile("1 ready.*1 connections rejected1 connections unanswered")
    )

    # The first page holds only finished tasks.
    page.goto("/tasks?service=MoveIn")
    expect(page.locator(".total")).to_have_text("60 tasks")
    expect(page.locator("#live tbody .pill.error")).to_have_count(0)
    expect(page.get_by_role("link", name="Retry all")).to_be_visible()
