"""The simulator's page, as a developer uses it. Arguments: the simulator's URL, and a SOAP request."""

from pathlib import Path

from browser import ARGUMENTS, operators
from playwright.sync_api import expect

ENVELOPE = Path(ARGUMENTS[0]).read_text()
EAN, SUPPLIER = "871999900000000011", "8719999000022"

with operators(1) as (page,):
    page.set_viewport_size({"width": 1400, "height": 950})
    page.goto("/_sim")
    traffic = page.locator("#traffic")
    expect(traffic).to_contain_text("No requests")

    def submit(label, text, button):
        page.get_by_label(label, exact=True).fill(text)
        page.get_by_role("button", name=button).click()

    submit("Steps", "fualt", "Set steps")
    expect(page.get_by_text("there is no such step")).to_be_visible()
    submit("Steps", "fault:6", "Set steps")
    expect(page.locator("#script")).to_have_text("fault:6")
    assert [page.request.post("/", data=ENVELOPE).status for _ in range(2)] == [500, 200]
    page.request.post("/", data=ENVELOPE.replace(EAN, "&lt;img src=x&gt;"))

    expect(traffic.locator("tr")).to_have_count(4)
    traffic.get_by_text("replayed").click()
    expect(page.locator("#request")).to_contain_text(f"<EANID>{EAN}</EANID>")
    expect(page.locator("#reply")).to_contain_text("<Dossier>")
    expect(page.locator("#exchange")).to_contain_text("the SOAPAction should be")
    expect(traffic).to_contain_text("<img src=x>")
    expect(page.locator("img")).to_have_count(0)
    expect(page.locator("#queues")).to_contain_text("GainResult")

    submit("Dutch time", "2027-02-01T09:00", "Set clock")
    expect(page.locator("#clock")).to_contain_text("1-2-2027")
    submit("Time ahead", "2d", "Advance")
    expect(page.locator("#clock")).to_contain_text("3-2-2027")
    page.get_by_label("Supplier", exact=True).fill(SUPPLIER)
    submit("Connection", "871999900000000028", "Add or change")
    expect(page.locator("#register")).to_contain_text(SUPPLIER)
    for picture in ARGUMENTS[1:]:
        page.screenshot(path=picture, full_page=True)

    page.request.post("/_sim/reset")
    expect(traffic).to_contain_text("No requests")
