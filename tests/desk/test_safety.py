import re
import signal

import httpx
import pytest
from review_desk import Desk, Reviewer, served
from servers import free_port

PAGES = ("/", "/lead", "/adjudicate")
ACTIONS = ("resume", "answer", "skip", "undo", "leave")


def test_links_are_long_and_random_and_no_secret_is_stored_or_logged_and_a_kill_loses_no_answer(stocked, tmp_path):
    port = free_port()
    stocked.configure(f'[desk]\nurl = "http://127.0.0.1:{port}"')
    invited = stocked.json("desk", "invite", "Kim")
    secret = re.fullmatch(rf"http://127.0.0.1:{port}/join#([\w-]{{43}})", invited["url"])[1]
    assert invited["reviewer"] == "kim"
    assert secret not in stocked.command("desk", "invite", "sam").stdout

    with (tmp_path / "log").open("w") as log, httpx.Client(base_url=f"http://127.0.0.1:{port}") as client:
        with served(stocked, port, log) as server:
            kim = Reviewer(client, invited["url"])
            client.get(f"/join%23{secret}")  # as a careless mail program would rewrite it
            client.post("/join", json={"secret": [secret]})
            assert "already being served" in stocked.command("desk", "serve", "--port", port, exits=1).stderr
            assert (kim.resume(), kim.answer()) == ("urgent", "old")
            server.send_signal(signal.SIGKILL)
        assert "urgent" not in [row["case_id"] for row in stocked.json("worklist", "--reviewer", "kim")]
        (cookie,) = client.cookies.values()
    assert cookie != secret
    written = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert secret.encode() not in written
    assert cookie.encode() not in written


def test_without_a_link_nothing_is_shown(desk):
    kim, stranger = desk.reviewer("kim"), desk.client()
    kim.resume()
    stranger.headers["origin"] = desk.url
    assert stranger.post("/join", json={"secret": "x" * 43}).status_code == 401
    for cookies in ({}, dict.fromkeys(kim.client.cookies, "x" * 43)):
        stranger.cookies = cookies
        replies = [stranger.get(page, headers={"accept": "text/html"}) for page in (*PAGES, f"/photos/{kim.ticket}")]
        replies += [stranger.post(f"/review/{action}", json={"ticket": kim.ticket}) for action in ACTIONS]
        assert {reply.status_code for reply in replies} == {401}
        assert not any(re.search("blurred|kim|urgent", reply.text) for reply in [*replies, stranger.get("/join")])


def test_revoking_or_inviting_again_ends_the_link_its_sessions_and_its_leases_at_once(desk):
    for ending in ("revoke", "invite"):
        link = desk.box.json("desk", "invite", "kim")["url"]
        phone, laptop = Reviewer(desk.client(), link), Reviewer(desk.client(), link)
        assert phone.resume() == laptop.resume() == "urgent"
        desk.box.command("desk", ending, "KIM")
        phone.post("resume", 401)
        with pytest.raises(httpx.HTTPStatusError, match="401"):
            Reviewer(desk.client(), link)
    assert desk.reviewer("sam").resume() == "urgent"
    assert "Those who have one: kim and sam." in desk.box.command("desk", "revoke", "ada", exits=2).stderr


@pytest.mark.parametrize("name", [" ", "(All)", "a\nb", "a" * 101])
def test_a_name_that_the_tables_could_not_hold_gets_no_link(box, name):
    assert "NAME must be" in box.command("desk", "invite", name, exits=2).stderr


def test_a_reviewer_gets_only_their_own_cases_and_none_of_the_leads_pages(desk):
    kim, sam = desk.reviewer("kim"), desk.reviewer("sam")
    kim.resume(), kim.answer("blurred"), sam.resume()
    for ticket in (kim.ticket, kim.state["next"]["ticket"], kim.state["undo"], "urgent"):
        assert sam.client.get(f"/photos/{ticket}").status_code == 404
        for action in ("answer", "skip", "undo"):
            sam.post(action, 409, ticket=ticket, label="blurred")
    assert kim.client.get(f"/photos/{kim.state['undo']}").status_code == 404

    assert [sam.client.get(page).status_code for page in PAGES] == [200, 403, 403]
    assert {sam.client.post(f"/adjudicate/{action}").status_code for action in ACTIONS} == {403}
    assert sam.client.get("/static/%2e%2e/app.py").status_code == 404
    assert not re.search("kim|/lead", sam.client.get("/").text)


def test_other_sites_can_neither_post_to_it_nor_frame_it_nor_rename_it(desk):
    kim = desk.reviewer("kim")
    kim.resume()
    assert re.search("HttpOnly.*SameSite=strict", kim.joined.headers["set-cookie"])
    del kim.client.headers["origin"]
    for headers in ({}, *({"origin": site} for site in ("null", "https://other.example", "http://127.0.0.1:9"))):
        for address in ("/review/answer", "/join"):
            body = {"ticket": kim.ticket, "label": "blurred", "secret": ""}
            assert kim.client.post(address, json=body, headers=headers).status_code == 403
    assert len(desk.box.json("worklist")) == 5
    assert kim.client.post("/join", content=bytes(100_000), headers={"origin": desk.url}).status_code == 413

    renamed = kim.client.get("/", headers={"host": "other.example:8700"})
    assert renamed.status_code == 421
    for reply in [renamed, kim.photo(), *map(kim.client.get, (*PAGES, "/join", "/static/case.js", "/nowhere"))]:
        assert "frame-ancestors 'none'" in reply.headers["content-security-policy"]
        assert (reply.headers["x-frame-options"], reply.headers["cache-control"]) == ("DENY", "no-store")


def test_behind_tls_the_cookie_is_secure_and_only_the_public_address_may_post(stocked):
    with Desk(stocked.configure('[desk]\nurl = "https://desk.example.com"')) as desk:
        kim = desk.reviewer("kim")
        assert re.match("__Host-.*; Secure", kim.joined.headers["set-cookie"])
        rewritten = {"host": "127.0.0.1:8700"}  # as by nginx's defaults
        assert kim.client.post("/review/resume", headers=rewritten).status_code == 200
        assert kim.client.post("/review/resume", headers={"origin": "http://desk.example.com"}).status_code == 403
