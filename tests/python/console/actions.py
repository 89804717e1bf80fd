"""An action does exactly what was confirmed, once, also with two operators.

It starts with two jobs of `orders` that have succeeded. The argument is a move-in.
"""

from browser import ARGUMENTS, banner, choose, confirm, count, expect, operators, post

[MOVE_IN] = ARGUMENTS

with operators(2) as [ann, bob]:
    # Both confirm a forced restart of the same two jobs.
    for page in (ann, bob):
        choose(page, "/jobs?profile=orders", "Restart all")
        expect(page.locator("#items tbody tr")).to_have_count(2)
        page.get_by_label("Go ahead").check()
    confirm(ann)
    expect(banner(ann)).to_have_text("Done: 2 jobs restarted.")
    confirm(bob)
    expect(banner(bob)).to_contain_text("0 jobs restarted; 2 passed over")
    ann.goto("/jobs?state=success")
    expect(ann.locator(".total")).to_have_text("4 jobs")

    # One task goes and another comes, so the count stays the same.
    post(bob, "services/pause?service=MoveIn")
    gone, seen = (post(bob, "tasks", MOVE_IN.replace("order-1001", name))["id"] for name in ("gone", "seen"))
    choose(ann, "/tasks?state=pending", "Cancel all")
    post(bob, f"tasks/{gone}/cancel")
    unseen = post(bob, "tasks", MOVE_IN.replace("order-1001", "unseen"))["id"]
    confirm(ann)
    expect(banner(ann)).to_have_text("Done: 1 task cancelled.")
    states = [bob.request.get(f"/v1/tasks/{task}").json()["state"] for task in (seen, unseen)]
    assert states == ["cancelled", "pending"], states

    choose(ann, f"/tasks/{unseen}", "Retry")
    confirm(ann)
    expect(banner(ann)).to_contain_text("1 still held back")

    # The same form arrives twice, as after a double click.
    choose(ann, "/profiles", "Start a test job")
    ann.get_by_label("Its input").fill(MOVE_IN)
    ann.get_by_label("Why?").fill("trying")
    twice = """form => Promise.all([0, 1].map(() =>
        fetch(form.action, { method: "POST", body: new FormData(form) }).then((answer) => answer.url)))"""
    first, second = ann.locator("main form").evaluate(twice)
    assert first == second and "/jobs/job_" in first and count(ann, "jobs/count") == 5, (first, second)

    # A stale form leaves a colleague's suspension alone.
    for page in (ann, bob):
        choose(page, "/profiles", "Suspend")
    confirm(bob, "the office is down")
    expect(banner(bob)).to_have_text("Done: orders suspended.")
    ann.get_by_label("Until").fill("1s")
    confirm(ann)
    expect(ann.get_by_role("alert")).to_contain_text("has been given a suspension meanwhile")
    suspension = ann.request.get("/v1/profiles/orders").json()["suspension"]
    assert (suspension["reason"], suspension["until"]) == ("the office is down", None), suspension

    # MoveIn still has its own pause, whoever resumes everything and however often.
    post(bob, "services/pause")
    for page in (ann, bob):
        choose(page, "/services", "Resume everything")
    confirm(ann)
    expect(banner(ann)).to_contain_text("but for the separate pause of MoveIn")
    confirm(bob)
    expect(bob.get_by_role("alert")).to_contain_text("someone has ended or changed it")
    ann.goto("/services")
    expect(ann.locator("tr", has=ann.locator(".pill.paused"))).to_have_count(1)
