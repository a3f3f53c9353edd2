"""The console over real HTTP, as a browser without scripts would use it."""

import re
import urllib.error
import urllib.request
from dataclasses import dataclass
from html import unescape
from urllib.parse import urlencode

from dicom_node.admin.accounts import add_user
from dicom_node.store.user_roles import UserRole

PASSWORD = "a password for tests"
OVERALL = "mayo.subscore.overall"


@dataclass
class Page:
    status: int
    url: str
    content: bytes
    headers: object

    @property
    def text(self):
        return self.content.decode("utf-8-sig")

    def fields(self):
        """What the page's forms would send if nothing were changed."""
        hidden = dict(re.findall(r'<input type="hidden" name="([^"]+)" value="([^"]+)"', self.text))
        for name, options in re.findall(r'<select name="(finding-[^"]+)"(.*?)</select>', self.text, re.S):
            hidden[name] = unescape(re.search(r'value="([^"]*)" selected', options)[1])
        for comment in re.findall(r'<textarea name="comment"[^>]*>(.*?)</textarea>', self.text, re.S):
            hidden["comment"] = unescape(comment)
        return {name: unescape(value) for name, value in hidden.items()}


class Client:
    def __init__(self, port, tls=None):
        self.base = f"http{'s' * bool(tls)}://127.0.0.1:{port}"
        handlers = urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=tls)
        self._opener = urllib.request.build_opener(*handlers, urllib.request.HTTPCookieProcessor())

    def get(self, path, body=None, headers=()):
        try:
            answer = self._opener.open(urllib.request.Request(self.base + path, body, dict(headers)), timeout=60)
        except urllib.error.HTTPError as refusal:
            answer = refusal
        with answer:
            return Page(answer.status, answer.url.removeprefix(self.base), answer.read(), answer.headers)

    def post(self, path, fields, headers=()):
        return self.get(path, urlencode(fields).encode(), headers)

    def log_in(self, name, password=PASSWORD, path="/login"):
        return self.post(path, self.get("/login").fields() | {"name": name, "password": password})

    def sign(self, number=1, decisions=None, **changes):
        fields = self.get(f"/studies/{number}").fields()
        return self.post(f"/studies/{number}/sign", fields | as_fields(decisions or {}) | changes)


def as_fields(decisions):
    return {f"finding-{key}": choice for key, choice in decisions.items()}


def with_console(node, console=None, **settings):
    return node.configure(console={"port": node.console_port} | (console or {}), **settings).start()


def logged_in(node, name="clinician", role="clinician"):
    with node.store.writing() as session:
        add_user(session, name, f"{name.title()}^Test", UserRole(role), PASSWORD)
    client = Client(node.console_port)
    assert client.log_in(name).url == "/"
    return client
