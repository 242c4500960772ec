import shutil

import pytest
from playwright.sync_api import sync_playwright


# Not for the whole session: Playwright keeps an event loop running, which other tests would meet.
@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs Chromium or Chrome")
    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program)


@pytest.fixture
def page(browser):
    """A fresh profile. A script's error, or a request for anything but a page, fails the test."""
    context, faults = browser.new_context(), []
    context.set_default_timeout(300_000)
    context.on("weberror", lambda error: faults.append(error.error.stack))
    context.on(
        "request",
        lambda request: (
            request.is_navigation_request()
            or request.url.startswith(("data:", "blob:"))
            or faults.append(request.url)
        ),
    )
    yield context.new_page()
    context.close()
    assert not faults


@pytest.fixture
def clipped(page):
    """Lists what lies beside the screen, is hidden in a box, or is broken into a few letters."""
    script = """() => [...document.body.querySelectorAll("*")].filter(each => {
      const box = each.getBoundingClientRect(), style = getComputedStyle(each);
      if (!box.width) return false;
      if (box.left < 0 || box.right > document.documentElement.clientWidth + 0.5) return true;
      if (each.ownerSVGElement) {
        const frame = each.ownerSVGElement.getBoundingClientRect();
        return box.left < frame.left - 1 || box.right > frame.right + 1;
      }
      if (each.matches("select, input, svg") || style.display === "inline") return false;
      const isSqueezed = each.matches("td") && each.textContent.length > 10 && box.width < 70;
      const isScrolled = style.overflowY !== "visible" && each.scrollHeight > each.clientHeight + 1;
      return isSqueezed || isScrolled || each.scrollWidth > each.clientWidth + 1;
    }).map(each => each.outerHTML.slice(0, 120))"""
    return lambda: page.evaluate(script)
