from itertools import pairwise

import pytest
from playwright.sync_api import expect

from tests.app.web.steps import PHONE
from tests.server import eventually, is_gone

# The share of points whose class is the colour painted under them.
AGREEMENT = """boundary => {
    const canvas = boundary.querySelector("canvas"), frame = canvas.getBoundingClientRect();
    const dots = [...boundary.querySelectorAll("circle")];
    const agreeing = dots.filter(dot => {
        const {x, y, width} = dot.getBoundingClientRect(), zoom = canvas.width / frame.width;
        const place = [x - frame.x, y - frame.y].map(offset => zoom * (offset + width / 2));
        const [red, , blue] = canvas.getContext("2d").getImageData(...place, 1, 1).data;
        return red > blue === dot.classList.contains("second");
    });
    return agreeing.length / dots.length;
}"""


@pytest.fixture
def playground(page, server):
    """The playground, whose test fails if anything was written to the store meanwhile."""

    def last_change():
        paths = [*server.store.glob("jobs"), *server.store.glob("models")]
        return {path: path.stat().st_mtime_ns for path in paths}

    before = last_change()
    page.goto("/#playground")
    yield page
    assert last_change() == before


def finished(page, count):
    runs = page.locator(".run[aria-busy=false]")
    expect(runs).to_have_count(count)
    return runs.all()


def accuracy(run):
    return float(run.locator("header strong").inner_text().rstrip("%")) / 100


def rises(run):
    """How many steps of the drawn loss curve go up by over a twentieth of the chart."""
    points = run.locator("polyline").get_attribute("points").split()
    depths = [float(point.split(",")[1]) for point in points]
    return sum(before - after > 5 for before, after in pairwise(depths))


@pytest.mark.parametrize(
    ("lesson", "at_most", "moral"),
    [
        ("A line is not enough", 0.65, "straight line"),
        pytest.param("Rate too high", 0.93, "never settles", marks=pytest.mark.slow),
        pytest.param("Rate too low", 0.8, "too short", marks=pytest.mark.slow),
        pytest.param("A bad local minimum", 0.8, "hollow", marks=pytest.mark.slow),
    ],
)
def test_a_lesson_shows_its_trouble_and_its_cure(playground, lesson, at_most, moral):
    playground.get_by_role("button", name=lesson).click()
    trouble, cure = finished(playground, 2)
    assert accuracy(trouble) <= at_most
    assert accuracy(cure) >= 0.97
    assert (rises(trouble) >= 10) == (lesson == "Rate too high")
    assert moral in trouble.inner_text()
    assert playground.get_by_label("Warnings").count() == 0


@pytest.mark.slow
def test_the_chosen_network_is_trained_and_its_boundary_parts_the_points(playground):
    playground.get_by_label("Spirals").check()
    playground.get_by_label("Activation").select_option("tanh")
    playground.get_by_label("Batch size").select_option("64")
    playground.get_by_label("Learning rate").fill("0.2")
    playground.get_by_label("Hidden layers").fill("24 12")
    with playground.expect_request(lambda sent: "[24,12]" in (sent.post_data or "")) as training:
        playground.keyboard.press("Enter")
    chosen = {"hidden": [24, 12], "activation": "tanh", "batch_size": 64, "learning_rate": 0.2}
    assert chosen.items() <= training.value.post_data_json["network"].items()
    (run,) = finished(playground, 1)
    assert run.locator(".boundary").evaluate(AGREEMENT) > 0.95


def test_picture_and_controls_agree_after_back_and_are_in_view_together(playground):
    playground.set_viewport_size(PHONE)
    playground.get_by_label("XOR").check()
    playground.get_by_label("Hidden layers").fill("5")
    playground.keyboard.press("Tab")
    points = playground.locator(".boundary svg").inner_html()
    playground.goto("/health")
    playground.go_back()
    (run,) = finished(playground, 1)
    expect(run).to_contain_text("Layers 2 → 5 → 1")
    assert run.locator(".boundary svg").inner_html() == points
    expect(playground.get_by_label("XOR")).to_be_checked()
    expect(playground.get_by_label("Hidden layers")).to_have_value("5")

    playground.get_by_label("Seed").focus()
    expect(playground.get_by_label("Seed")).to_be_in_viewport()
    expect(run.locator(".boundary")).to_be_in_viewport(ratio=1)


@pytest.mark.slow
def test_leaving_stops_the_training(playground, server):
    finished(playground, 1)
    playground.get_by_label("Epochs").fill("1000000")
    playground.keyboard.press("Tab")
    eventually(lambda: any(each.cpu_times().user > 1 for each in server.workers()))
    busiest = max(server.workers(), key=lambda each: each.cpu_times().user)
    playground.goto("about:blank")
    eventually(lambda: is_gone(busiest), seconds=4)
