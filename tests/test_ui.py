"""The control UI, in Chromium."""

import re
import shutil
import threading

import pytest
from gateways import HOTEL, Gateway, chunk, providing
from playwright.sync_api import expect, sync_playwright

MARKUP = '<img src=x onerror="alert(1)"></textarea><script>alert(2)</script>'
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    chromium = next(filter(None, map(shutil.which, ["chromium", "google-chrome"])), None)
    assert chromium, "these tests need Chromium: install the chromium package"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with Gateway(tmp_path_factory.mktemp("gateway")) as gateway:
        yield gateway


@pytest.fixture
def gateway(running):
    running.configure({})
    running.call("erase")
    return running


@pytest.fixture
def page(browser, gateway):
    """Signed in by the printed link. No script may fail, break the policy or leave the gateway."""
    faults = []
    with browser.new_context() as context:
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda line: "Content Security" in line.text and faults.append(line))
        page.on("request", lambda sent: gateway.url in sent.url or faults.append(sent.url))
        page.goto(gateway.link)
        expect(page.get_by_role("heading", name="New conversation")).to_be_visible()
        yield page
    assert faults == []


def go(page, name):
    page.get_by_role("link", name=name, exact=True).click()
    expect(page.get_by_role("link", name=name, exact=True)).to_have_attribute(
        "aria-current", re.compile(".")
    )


def press(scope, name):
    scope.get_by_role("button", name=name, exact=True).first.click()


def send(page, text):
    expect(page.get_by_role("button", name="Send")).to_be_visible()
    page.get_by_role("textbox", name="Message").fill(text)
    page.keyboard.press("Enter")


def test_the_link_signs_in_and_leaves_no_token_in_the_address(page, gateway):
    assert "oneira_" not in page.url and page.context.cookies() == []
    press(page, "Sign out")
    page.get_by_label("Token").fill("oneira_wrong")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("unknown")
    page.get_by_label("Token").fill(gateway.token)
    page.keyboard.press("Enter")
    expect(page.get_by_role("link", name="Backups")).to_be_visible()


def test_with_no_model_chat_shows_recall_and_how_to_add_one(page, gateway):
    gateway.say("monday", HOTEL)
    send(page, "Which hotel did we pick?")
    expect(page.locator(".recall")).to_contain_text(HOTEL)
    page.wait_for_url(re.compile("#/chat/."))
    page.reload()
    expect(page.locator(".recall")).to_contain_text(HOTEL)
    page.get_by_text("Add a model").click()
    expect(page.get_by_text(str(gateway.home / "oneira.json"))).to_be_visible()
    send(page, "/remember I keep bees.")
    expect(page.locator(".command")).to_contain_text("MEMORY.md")
    press(page, "Forget this conversation")
    press(page.get_by_role("dialog"), "Forget")
    expect(page.locator(".conversations li")).to_have_count(1)


def test_a_reply_streams_in_and_is_there_after_a_reload(page, gateway):
    seen = threading.Event()

    def parts():
        yield chunk({"role": "assistant", "content": "You picked "})
        seen.wait(60)
        yield chunk({"content": "the **Miradouro**."}, "stop") + b"data: [DONE]\n\n"

    gateway.call("remember", text=HOTEL, triggers=["hotel"])
    with providing() as provider:
        provider.script += [lambda handler: handler.stream(parts())]
        provider.script += [
            lambda handler: handler.answer(400, {"error": {"message": "No credit"}})
        ]
        gateway.configure(provider.settings)
        send(page, "Which hotel did we pick?")
        expect(page.locator(".assistant")).to_have_text("You picked")
        seen.set()
        page.wait_for_url(re.compile("#/chat/."))
        page.reload()
        expect(page.locator(".assistant")).to_have_text("You picked the Miradouro.")
        expect(page.locator(".recall")).to_contain_text("trigger")
        send(page, "Thanks")
        expect(page.get_by_role("alert")).to_contain_text("No credit")
    assert HOTEL in provider.requests[0]["messages"][0]["content"]
    assert [said["role"] for said in provider.requests[1]["messages"]] == [
        "user",
        "assistant",
        "user",
    ]


def test_memory_is_searched_browsed_and_forgotten(page, gateway):
    go(page, "Memory")
    expect(page.get_by_text("Nothing here yet")).to_be_visible()
    gateway.call("write", name="memory/2026-03-02.md", text="- The spare key is at number 12.\n")
    gateway.say("monday", HOTEL)
    go(page, "By day")
    page.get_by_role("link", name="Mar 2, 2026").click()
    expect(page.locator(".passage")).to_contain_text("spare key")
    go(page, "Search")
    page.get_by_label("Search memory").fill("Which hotel did we pick?")
    expect(page.locator(".passage:has(.score)").first).to_contain_text(HOTEL)
    assert gateway.call("dreams/status")["short_term"] == 0
    press(page, "Forget")
    press(page.get_by_role("dialog"), "Forget")
    expect(page.get_by_text("Nothing is related")).to_be_visible()
    assert gateway.call("transcript", session="monday") == []


def test_the_editor_keeps_line_endings_drafts_and_what_was_saved_meanwhile(page, gateway):
    gateway.call("write", name="MEMORY.md", text="- One.\r\n")
    go(page, "Memory")
    go(page, "Files")
    editor = page.get_by_role("textbox", name="MEMORY.md")
    editor.fill("- One.\n- Two.\n")
    go(page, "By day")
    go(page, "Files")
    editor.press("Control+s")
    expect(page.get_by_text("Saved MEMORY.md")).to_be_visible()
    assert gateway.call("read", name="MEMORY.md")["text"] == "- One.\r\n- Two.\r\n"

    gateway.call("remember", text="Three.")
    editor.fill("- Only this.\n")
    press(page, "Save")
    expect(page.locator(".toast.bad")).to_contain_text("has changed")
    press(page, "Discard")
    expect(editor).to_have_value(re.compile("Three"))


def test_dreaming_is_switched_on_run_undone_and_overruled(page, gateway):
    gateway.say("monday", HOTEL)
    gateway.say("tuesday", "My dentist is Dr. Okafor, on Linden Street.")
    gateway.say("wednesday", "My bicycle is a green Brompton.")
    gateway.call("search", query="my bicycle")
    for query in ("Hotel Miradouro", "Which hotel did we pick?", "hotel for Lisbon", "my dentist"):
        gateway.call("search", query=query)
    expect(page.get_by_role("link", name="Dreams")).to_be_hidden()
    page.get_by_role("switch", name="Dreaming").click()
    hotel, dentist, bicycle = (
        page.locator(".candidate", has_text=text) for text in (HOTEL, "Okafor", "Brompton")
    )
    expect(hotel).to_contain_text("Ready")
    expect(dentist).to_contain_text("1 of 3 recalls")

    press(page, "Run now")
    expect(hotel).to_have_count(0)
    assert HOTEL in gateway.call("read", name="MEMORY.md")["text"]
    press(page, "Undo")
    press(bicycle, "Reject")
    expect(bicycle).to_have_count(0)
    press(dentist, "Approve")
    expect(page.get_by_text("Nothing is on its way yet")).to_be_visible()
    kept = gateway.call("read", name="MEMORY.md")["text"]
    assert "Okafor" in kept and HOTEL not in kept
    page.get_by_label("Mode").select_option("rem")
    expect(page.get_by_text("Dreaming is on. REM")).to_be_visible()


def test_recalls_shows_the_cost_and_requests_that_named_no_conversation(page, gateway):
    gateway.say("monday", HOTEL)
    with providing() as provider:
        gateway.configure(provider.settings)
        for text in ("Which hotel did we pick?", "Explain how rainbows form."):
            gateway.call("recall", text=text, session="friday")
        gateway.call("chat/completions", messages=[{"role": "user", "content": "Hello"}])
    go(page, "Recalls")
    expect(page.locator(".figure", has_text="Cost a model call")).to_contain_text("50%")
    expect(page.locator(".notice")).to_contain_text("1 request named no conversation")
    expect(page.locator(".notice")).to_contain_text(f"{gateway.url}/chat/v1")


def test_a_backup_is_made_and_restored(page, gateway):
    gateway.call("write", name="USER.md", text="- Before.\n")
    go(page, "Backups")
    press(page, "Back up now")
    made = page.locator(".row", has_text="By hand")
    expect(made).to_have_count(1)
    gateway.call("write", name="USER.md", text="- After.\n")
    press(made, "Restore")
    press(page.get_by_role("dialog"), "Restore")
    expect(page.locator(".row").first).to_contain_text("Before a restore")
    assert gateway.call("read", name="USER.md")["text"] == "- Before.\n"


def test_stored_text_stays_text_and_every_page_fits_a_phone(page, gateway):
    text = f"Our hotel in Lisbon is the Miradouro {MARKUP} {'x' * 150}"
    gateway.say(MARKUP, text)
    gateway.call("recall", text=f"Which hotel in Lisbon did we pick? {MARKUP}", session="friday")
    gateway.call("search", query="Our hotel in Lisbon is the Miradouro")
    gateway.call("command", text="/dreaming core", session="friday")
    page.set_viewport_size({"width": 360, "height": 700})
    page.reload()
    press(page, "Conversations")
    page.locator(".conversations li a").click()
    for name in (None, "Memory", "By day", "Recalls", "Dreams", "Backups"):
        if name:
            go(page, name)
        if name not in ("Dreams", "Backups"):
            expect(page.locator("main")).to_contain_text(MARKUP)
        assert page.locator("main img, main script").count() == 0
        assert page.locator("main").evaluate("main => main.scrollWidth <= innerWidth"), name


def test_it_is_usable_by_keyboard_in_light_and_dark(page):
    def background():
        return page.locator("body").evaluate("body => getComputedStyle(body).backgroundColor")

    expect(page.get_by_role("textbox", name="Message")).to_be_focused()
    page.get_by_role("button", name="Skip to the page").focus()
    for key in ("Tab", "Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_role("heading", name="Memory", exact=True)).to_be_visible()
    light = background()
    page.emulate_media(color_scheme="dark")
    assert background() != light
    page.get_by_role("button", name="light and dark").press("Enter")
    page.reload()
    assert background() == light
