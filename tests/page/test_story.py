"""The story and Inside's diagrams, in a browser."""

import re

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

STEPS = "1a 1b 2a 2b 2c 3a 3b 4a 4b 5a 5b 6a 6b 6c 7a 7b 8 end".split()  # noqa: SIM905


def part(visitor, step):
    return visitor.page.locator(f'[data-step="{step}"]')


def predict(visitor, step, choice=0):
    part(visitor, step).locator(".predict button").nth(choice).click()
    visitor.settle()
    return part(visitor, step)


def serious_findings(visitor):
    found = Axe().run(visitor.page).response["violations"]
    serious = (x for x in found if x["impact"] in ("serious", "critical"))
    return {x["id"]: [node["html"][:160] for node in x["nodes"][:4]] for x in serious}


def test_presenting_shows_each_part_alone_and_its_answer_only_after_a_prediction(visit):
    visitor = visit("tab=Learn&step=1&present=true", reduced_motion="reduce")
    for step in STEPS:
        expect(visitor.page.locator("[data-step]:visible")).to_have_attribute("data-step", step)
        assert part(visitor, step).locator(".telling:visible, .found:visible").count() == 0
        shown = predict(visitor, step)
        assert shown.locator(".telling:visible").count() >= 2
        expect(shown.locator(".predict .right")).to_have_count(1)
        slide = visitor.page.locator(".presenting")
        assert slide.evaluate("(x) => x.scrollHeight - x.clientHeight") == 0, step
        assert slide.evaluate("(x) => parseFloat(getComputedStyle(x).fontSize)") >= 20
        if (slider := shown.locator(".controls.telling input").first).count():
            before = shown.locator(".picture").last.evaluate("(x) => x.toDataURL()")
            slider.press("Home")
            visitor.settle()
            assert shown.locator(".picture").last.evaluate("(x) => x.toDataURL()") != before, step
        visitor.page.keyboard.press("PageDown")
        visitor.settle()
    visitor.page.keyboard.press("Escape")
    expect(part(visitor, "end")).to_be_in_viewport()
    found = serious_findings(visitor)  # With every answer showing.
    assert not found, str(found)


def test_a_link_scrolls_to_its_step_and_only_that_is_computed(visit):
    visitor = visit("tab=Learn&step=5")
    assert part(visitor, "5a").bounding_box()["y"] == pytest.approx(44, abs=3)
    asked = {name for name in visitor.views_asked_for() if name.startswith("learn/")}
    assert "learn/bypass" in asked
    assert asked <= {"learn/bypass", "learn/pair", "learn/low_high"}
    visitor.page.get_by_role("link", name="3 Wavelets").click()
    expect(part(visitor, "3a")).to_be_in_viewport(ratio=0.9)
    visitor.page.mouse.wheel(0, -700)
    expect(visitor.page).to_have_url(re.compile("step=2c"))

    term = part(visitor, "2a").locator("dfn", has_text="k-space")
    term.focus()
    expect(visitor.page.locator(".tip")).to_contain_text("what the scanner measures")
    expect(term).to_have_accessible_description(re.compile("what the scanner measures"))


def test_a_prediction_is_judged_once_and_outlasts_a_failure_and_a_reload(visit):
    visitor = visit("tab=Learn&step=1")
    visitor.page.route("**/learn/damage*", lambda route: route.fulfill(status=400))
    shown = predict(visitor, "2b", 1)
    expect(shown.locator(".problem")).not_to_be_empty()
    expect(shown.locator(".outcome")).to_be_empty()
    visitor.errors.clear()
    visitor.page.unroute("**/learn/damage*")
    visitor.set("centre_columns", 14)
    expect(shown.locator(".outcome")).to_have_text("As you predicted.")
    visitor.set("centre_columns", 0)
    expect(visitor.page).to_have_url(re.compile("centre_columns=0"))
    visitor.page.reload()
    expect(shown.locator(".found")).to_contain_text("is off by")
    expect(shown.locator(".outcome")).to_have_text("As you predicted.")
    assert "predict" not in visitor.page.url
    visitor.page.get_by_text("Forget my predictions").click()
    expect(shown.locator(".found")).to_be_hidden()


def test_the_scan_plays_pauses_and_steps(visit):
    visitor = visit("tab=Learn&step=4b")
    player = predict(visitor, "4b").locator(".player")
    token = player.get_by_label("Token")
    expect(token).to_have_value(re.compile(r"^[1-4]\d$"))
    player.get_by_text("Pause").click()
    paused = int(token.input_value())
    before = player.locator("[data-shows=h]").text_content()
    player.get_by_role("button", name="Step").click()
    visitor.settle()
    assert int(token.input_value()) == paused + 1
    h, keep, old, write, u = map(float, player.locator("[data-shows]").all_text_contents())
    assert old == float(before)
    assert h == pytest.approx(keep * old + write * u, rel=0.02)
    player.get_by_text("Play").click()
    visitor.set("scan_unit", 7)  # While it plays.
    expect(part(visitor, "4b").locator(".found")).to_contain_text("unit 7")
    expect(player.get_by_text("Pause")).to_be_visible()


def test_a_block_gives_its_card_and_pointing_ties_it_to_its_pictures(visit):
    visitor = visit("tab=Inside", height=1300)
    card, block = visitor.page.locator("[data-card=part]"), ".unit .stage[data-node={}]".format
    visitor.page.locator(block("output")).locator(".picture").click()
    for words in ("DSFA", "128 × 128 × 64", "Section III-B", "def forward"):
        expect(card).to_contain_text(words)
    visitor.page.locator(block("guidance")).hover()
    lit = visitor.page.locator("[data-viewer=streams] .lit")
    expect(lit).to_have_text([re.compile("^Guidance"), re.compile("^Guidance: 2-D")])
    visitor.point("streams", "delta", 0.5, 0.25)
    expect(visitor.page.locator(".stage.lit")).to_have_attribute("data-node", "scanned")
    expect(visitor.panel("part", "all").locator(".value")).to_contain_text(
        re.compile(r"6[34], 3[12]")
    )


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_no_tab_has_a_serious_accessibility_finding(visit, scheme):
    visitor = visit("scene=chart", color_scheme=scheme)
    visitor.page.get_by_text("More options").click()
    expect(visitor.page.get_by_role("slider", name="Acceleration", exact=True)).to_be_visible()
    for tab in ("MRI", "Spectral", "Inside", "Learn"):
        visitor.tab(tab)
        if tab == "Learn":
            predict(visitor, "1a")
        found = serious_findings(visitor)
        assert not found, f"{tab}: {found}"
