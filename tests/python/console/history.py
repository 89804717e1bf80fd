"""History is whole and true.

Two tasks are in error by fault 2, and the first has a warning about its EAN. The webhook of `orders` answers 503.
The arguments are that first task, its wrong EAN, and a right one.
"""

import re

from browser import ARGUMENTS, choose, confirm, expect, operators, post

TASK, WRONG, RIGHT = ARGUMENTS
REASON = "the grid operator rang at nine and said that all of these must go out again today, without exception"

with operators(2) as [ann, bob]:
    choose(ann, f"/tasks/{TASK}", "Correct and send")
    editor = ann.get_by_label("The document")
    editor.fill(editor.input_value().replace(WRONG, "123"))
    confirm(ann)
    expect(ann.get_by_role("alert")).to_contain_text("<EANID>123</EANID>")
    expect(ann.get_by_role("alert")).to_be_in_viewport()
    expect(ann.locator(".notes")).to_contain_text("fault 2")
    assert "123" in editor.evaluate("text => text.value.slice(text.selectionStart, text.selectionEnd)")
    editor.fill(editor.input_value().replace(">123<", f">{RIGHT}<"))
    confirm(ann)
    expect(ann.locator("h1 .pill")).to_have_text("ready")
    expect(ann.locator("#request pre")).to_contain_text(WRONG)
    expect(ann.locator("#request pre")).not_to_contain_text("1970")
    expect(ann.locator("#correction-1 pre")).to_contain_text(RIGHT)
    expect(ann.get_by_text("check digit")).to_have_count(0)

    choose(ann, "/tasks?state=error", "Retry all")
    other = ann.locator("#items .id").get_attribute("href")
    confirm(ann, REASON)
    bob.goto(other)
    reason = bob.get_by_text(REASON)
    assert reason.evaluate("cell => cell.scrollWidth <= cell.clientWidth")
    bob.goto("/audit")
    bob.get_by_label("With the text").fill("Grid Operator")
    bob.keyboard.press("Enter")
    expect(bob.locator("tbody tr")).to_have_count(1)

    # A mistake leaves the form in place.
    bob.get_by_label("Since").fill("soon")
    bob.keyboard.press("Enter")
    expect(bob.get_by_role("alert")).to_contain_text("soon is not a time")
    expect(bob.get_by_label("Since")).to_have_value("soon")
    bob.goto("/act?verb=nonsense")
    expect(bob.get_by_role("heading", level=1)).to_have_text("Bad Request")

    choose(ann, "/profiles", "Start a test job")
    ann.get_by_label("Or a file").set_input_files(
        {"name": "order.csv", "mimeType": "text/csv", "buffer": b"a;b\n1;2\n"}
    )
    confirm(ann)
    expect(ann.locator(".facts")).to_contain_text("order.csv")
    expect(ann.get_by_text(re.compile(r"route 1 \(http\) waits for"))).to_be_visible()
    ann.goto("/")
    expect(ann.locator(".concerns")).to_contain_text(re.compile(r"keeps failing for 1 job.*503.*POST /hook: Onderhoud"))

    # An update leaves a table's scroll, and a selection stops the updates visibly.
    ann.set_viewport_size({"width": 375, "height": 700})
    ann.goto("/jobs")
    expect(ann.locator("tbody .pill").first).to_be_in_viewport(ratio=1)
    ann.locator(".scrolls").evaluate("table => table.scrollLeft = 90")
    post(bob, "profiles/orders/jobs", "{}")
    expect(ann.locator(".total")).to_have_text("2 jobs")
    assert ann.locator(".scrolls").evaluate("table => table.scrollLeft") == 90
    ann.locator(".total").select_text()
    post(bob, "profiles/orders/jobs", "{}")
    expect(ann.locator("#pulse")).to_have_text("Paused while text is selected")
