"""One whole investigation of a latent, as docs/latents.md tells it."""

import re

from playwright.sync_api import expect

from app_server import choose, fill, press


def finish(page, runs):
    expect(page.locator(".st-key-status .cl-small", has_text="Finished")).to_have_count(runs)
    expect(page.get_by_role("button", name="Replay")).to_be_visible()


def open_panel(page, name):
    page.get_by_text(name, exact=True).click()


def test_from_a_question_to_a_report(page, app):
    page.goto(f"{app.url}/latents")
    open_panel(page, "Find a latent")
    fill(page, "Words in a description or top tokens", "door")
    expect(page.locator(".cl-clickable td").first).to_have_text("3954")
    page.locator(".cl-clickable td").first.click()
    expect(page.get_by_text("(model-written) · fires on")).to_contain_text("Latent 3954")
    open_panel(page, "Find a latent")
    open_panel(page, "About it")
    expect(page.locator(".cl-histogram i").first).to_be_visible()
    expect(page.locator("table", has_text="Similar latents").locator("tr")).to_have_count(9)

    fill(page, "Seconds", 2)
    press(page, "Run")
    finish(page, 1)
    open_panel(page, "Explain")
    expect(page.locator("section", has_text="The shortest text").last).to_contain_text("door")
    open_panel(page, "Steer")
    fill(page, "Text to fork from", "She opened the old door")
    choose(page, "Pin", "opened")
    press(page, "Fork")
    finish(page, 2)
    press(page, "What else fires it?")
    finish(page, 3)
    expect(page.locator(".cl-frontier .legend")).to_contain_text("without door")
    expect(page.locator(".cl-shown .cl-heatmap")).not_to_contain_text(re.compile(r"\bdoors?\b"))

    open_panel(page, "Test a description")
    press(page, "Test it")
    expect(
        page.locator("section", has_text="Fit it, but").last.locator(".cl-heatmap").first
    ).to_be_visible()
    fill(page, "What you think it responds to", "**doors** <b>and gates</b>")
    press(page, "Save as my description")
    expect(page.get_by_text("**doors** <b>and gates</b> (yours)")).to_be_visible()
    open_panel(page, "Amplify")
    expect(page.locator("table", has_text="continuation").locator("tr")).to_have_count(3)

    press(page, "Share")
    with page.expect_download() as download:
        press(page, "HTML report")
    page.set_content(download.value.path().read_text(encoding="utf-8"))
    expect(page.locator("h2")).to_have_text("Latent 3954")
    expect(page.locator("svg circle").first).to_be_visible()
