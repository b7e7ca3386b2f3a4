"""A browser tab, used as a person would, that keeps note of errors and requests."""

from playwright.sync_api import Error as PlaywrightError
from playwright.sync_api import expect

HOSTILE = "<img src=x onerror=alert(1)><b>T</b>&amp;</script>"


def file(name, lines):
    return {"name": name, "mimeType": "text/csv", "buffer": "\n".join(lines).encode()}


_TOO_WIDE = """() => [...document.querySelectorAll("body *:not(.scroll *, svg *)")]
    .filter((element) => element.getBoundingClientRect().right > 361)
    .slice(0, 4).map((element) => element.outerHTML.slice(0, 80))"""


class Visit:
    def __init__(self, page):
        self.errors, self._requests, self._homes = [], [], ["data:", "blob:"]
        self.use(page)

    def use(self, page):
        """Go on in another tab."""
        self.page = page
        page.on("console", lambda message: message.type == "error" and self.errors.append(message.text))
        page.on("pageerror", lambda error: self.errors.append(str(error)))
        page.on("dialog", lambda dialog: (self.errors.append(f"A script opened {dialog.type}"), dialog.dismiss()))
        page.on("request", lambda request: self._requests.append(request.url))
        page.on("websocket", lambda socket: self._requests.append(socket.url.replace("ws", "http", 1)))
        return self

    def open(self, server, address=""):
        self._homes.append(f"{server.url}/")
        self.page.goto(f"{server.url}/#/{address}")
        return self.page

    def open_file(self, path):
        self._homes.append(path.as_uri())
        self.page.goto(path.as_uri())
        return self.page

    def outside_requests(self):
        assert self._requests
        return [url for url in self._requests if not url.startswith(tuple(self._homes))]

    def refused(self, status):
        """The browser logs each refusal. This takes the one that the test meant to cause off the list."""
        (logged,) = [error for error in self.errors if f"status of {status}" in error]
        self.errors.remove(logged)

    def excuse_failed_requests(self):
        """The browser itself logs each request that was refused or not answered."""
        self.errors[:] = [error for error in self.errors if not error.startswith(("Failed to load", "WebSocket conn"))]

    def fits_a_phone(self):
        self.page.set_viewport_size({"width": 360, "height": 700})
        try:
            self.page.wait_for_function("() => document.documentElement.scrollWidth <= 360", timeout=10_000)
        except PlaywrightError:
            raise AssertionError(f"Too wide: {self.page.evaluate(_TOO_WIDE)}") from None
        self.page.set_viewport_size({"width": 1280, "height": 900})

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def tab(self, name):
        self.page.get_by_role("link", name=name, exact=True).click()

    def tile(self, title):
        return self.page.locator(".tile", has=self.page.get_by_role("heading", name=title, exact=True))

    def chart(self, name):
        return self.page.locator(f"[data-chart={name}]")

    def drawn(self, name):
        """What Plotly was given to draw."""
        canvas = self.chart(name).locator(".js-plotly-plot")
        return canvas.evaluate("({ data, layout }) => ({ data, layout })")

    def point_at(self, mark):
        mark.scroll_into_view_if_needed()
        box = mark.bounding_box()
        self.page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
        return self.page.locator(".hovertext")

    def change(self, button, reason="A test", **fields):
        """Press a button and confirm its dialog from the keyboard."""
        self.button(button).first.press("Enter")
        dialog = self.page.get_by_role("dialog")
        for name, value in {**fields, "reason": reason, "who": "Shift B"}.items():
            control = dialog.locator(f"[name={name}]")
            control.select_option(value) if name == "algorithm" else control.fill(value)
        control.press("Enter")
        expect(dialog).to_be_hidden()

    def confirm(self, refused=None):
        """Send the dialog that is open. With `refused`, it must stay open on that status."""
        dialog = self.page.get_by_role("dialog")
        dialog.get_by_label("Reason").fill("A test")
        dialog.get_by_label("Your name").fill("Shift B")
        with self.page.expect_response(
            lambda reply: reply.request.method != "GET" and "dry_run" not in reply.url
        ) as answered:
            dialog.get_by_label("Your name").press("Enter")
        assert answered.value.status == (refused or 200), answered.value.text()
        if refused:
            expect(dialog.locator("[type=submit]")).to_be_enabled()
            self.refused(refused)
        else:
            expect(dialog).to_be_hidden()

    def add_row(self, button, *texts):
        self.button(button).click()
        for text in texts:
            self.page.keyboard.insert_text(text)
            self.page.keyboard.press("Tab")

    def upload(self, role, name, lines):
        self.page.get_by_label(role).first.set_input_files(file(name, lines))

    def create(self, name):
        for label, text in {"Model name": name, "Reason": "A test", "Your name": "Shift B"}.items():
            self.page.get_by_label(label).fill(text)
        self.button("Create the model").click()

    def shows_no_markup(self):
        return self.page.locator("main :is(img, b), main svg tspan[style*=bold]").count() == 0
