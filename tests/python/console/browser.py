"""Headless Chromium for the scripts beside this one. Their first argument is the gateway's URL."""

import sys
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

URL, *ARGUMENTS = sys.argv[1:]
expect.set_options(timeout=30_000)


@contextmanager
def operators(count):
    """A page for each, in a browser of its own. A script error on any of them fails the test."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path="/usr/bin/chromium", args=["--no-proxy-server"])
        pages, errors = [browser.new_context(base_url=URL).new_page() for _ in range(count)], []
        for page in pages:
            page.on("pageerror", errors.append)
        yield pages
        assert not errors, errors


def choose(page, address, action):
    page.goto(address)
    page.get_by_role("link", name=action, exact=True).first.click()
    page.wait_for_url("**/act?*")


def confirm(page, reason="agreed"):
    page.get_by_label("Why?").fill(reason)
    page.locator("main form button").click()


def banner(page):
    return page.locator("main > [role=status]")


def count(page, what):
    return page.request.get(f"/v1/{what}").json()["count"]


def post(page, address, data=""):
    answer = page.request.post(f"/v1/{address}", data=data)
    assert answer.ok, answer.text()
    return answer.json()
