"""Downloads the list of tasks as a workbook and as CSV, into the current folder."""

from browser import operators

with operators(1) as [page]:
    page.goto("/tasks")
    for label in ("Download for Excel", "CSV"):
        with page.expect_download() as started:
            page.get_by_role("link", name=label, exact=True).click()
        started.value.save_as(started.value.suggested_filename)
