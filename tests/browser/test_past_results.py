"""A node's past results in the widget."""

import re

import pytest

expect = pytest.importorskip("playwright.sync_api").expect
pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("browser")]

JUDGE = """%%node judge
import matplotlib.pyplot as plt
score, size = 1 / depth, depth * 10
print('<b>depth</b>', depth)
plt.figure(figsize=(4, 2.5))
plt.plot([n ** depth for n in range(9)])
plt.show()"""


def test_they_are_listed_plotted_compared_and_pinned(lab):
    lab.open("%load_ext nbgraph", "%graph", "%%node settings\ndepth = 2", JUDGE)
    lab.run_all()
    for depth in (4, 3):
        lab.run(2, f"%%node settings\ndepth = {depth}")
    lab.card("judge").click()
    view = lab.page.locator(".nbg")

    expect(view.locator(".choice")).to_have_text(["3depth 3 · current30", "2depth 440", "1depth 220"])
    view.get_by_label("The number to plot").select_option("score")
    expect(view.locator(".plot circle")).to_have_text(["Run 1: 0.5", "Run 2: 0.25", re.compile("Run 3: 0.333")])

    view.locator(".plot circle").first.click()
    view.locator(".choice").nth(1).click()
    expect(view.locator(".sides .code")).to_have_text(["<b>depth</b> 2", "<b>depth</b> 4"])
    expect(view.locator(".comparison")).to_contain_text(re.compile("depth: 2 → 4.*score: 0.5 → 0.25", re.S))
    pictures = view.locator(".sides img").evaluate_all("all => all.map((each) => [each.naturalWidth > 99, each.src])")
    assert [is_drawn for is_drawn, _ in pictures] == [True, True] and pictures[0] != pictures[1]

    lab.button("Pin run 2").click()
    expect(lab.button("Pin run 2")).to_have_attribute("aria-pressed", "true")
    lab.card("settings").click()
    expect(view.locator(".comparison")).to_be_hidden()
