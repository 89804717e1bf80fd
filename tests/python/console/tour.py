"""An operator at the console, in headless Chromium.

Arguments: the gateway's URL, a token, an EAN, and the markup that its surname and fault hold.
"""

import re

from browser import ARGUMENTS, URL, expect, operators

TOKEN, EAN, MARKUP = ARGUMENTS


def confirm(page, title, reason):
    expect(page.get_by_role("heading", level=1)).to_have_text(title)
    expect(page.get_by_label("Why?")).to_be_focused()
    page.keyboard.type(reason + "\n")


with operators(1) as [page]:
    addresses = []
    page.on("request", lambda request: addresses.append(request.url))

    page.goto(URL)
    page.get_by_label("Your token").fill(TOKEN)
    page.keyboard.press("Enter")
    expect(page.get_by_text("3 tasks in error: fault 4")).to_be_visible()

    # By keyboard alone: search, go to the first row, open it.
    page.wait_for_load_state()
    page.keyboard.type(f"/{EAN}\n")
    page.wait_for_url(re.compile("/search"))
    page.keyboard.type("j\n")
    page.wait_for_url(re.compile("/tasks/task_"))
    expect(page.locator(".problem")).to_contain_text(MARKUP)
    page.get_by_text("The request").click()
    expect(page.locator("#request pre")).to_contain_text(MARKUP.replace("<", "&lt;").replace(">", "&gt;"))
    assert page.locator("main b").count() == 0

    page.keyboard.type("go")
    page.get_by_role("link", name="Retry all").click()
    confirm(page, "Retry: 3 tasks", "the certificate is renewed")
    expect(page.get_by_text("Done: 3 tasks retried")).to_be_visible()
    expect(page.locator(".legend.answered")).to_have_text("3 answered")
    expect(page.get_by_text("Nothing needs attention")).to_be_visible()

    page.keyboard.type("gf")
    page.get_by_role("link", name="Suspend").click()
    confirm(page, "Suspend: orders", MARKUP)
    expect(page.locator(".profile .warning")).to_contain_text(MARKUP)

    # The page follows what happens elsewhere, without being reloaded.
    posted = page.request.post(f"{URL}/v1/profiles/orders/jobs", data="{}")
    assert posted.status == 202, posted.text()
    expect(page.get_by_text("1 job in its queue")).to_be_visible()

    page.get_by_role("link", name="Unsuspend").click()
    confirm(page, "Unsuspend: orders", "done")
    expect(page.locator(".profile .pill")).to_have_text("active")
    expect(page.get_by_text("0 jobs in its queue")).to_be_visible()

    page.get_by_role("button", name="Log out").click()
    page.goto(f"{URL}/tasks")
    expect(page.get_by_label("Your token")).to_be_visible()
    assert all(address.startswith((URL, "data:")) for address in addresses), addresses
