"""PI Web API as its reference describes it, with the ways in which it fails."""

import base64
import json
import ssl
import threading
from datetime import datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

USER, PASSWORD = "PLANT\\trimtab", "c0rrect/horse"
TIMEOUT = {"Value": {"Name": "I/O Timeout", "Value": 246, "IsSystem": True}, "Good": False}
BROKEN_OFF = {"WebException": {"StatusCode": 500, "Errors": ["Error occurred during writing of the output stream."]}}


class PiMock(ThreadingHTTPServer):
    def __init__(self, certificate=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        self.url = f"http{'s' if certificate else ''}://127.0.0.1:{self.server_port}/piwebapi"
        self.points, self.types, self.token = {}, {}, "token-0"
        self.faults = []
        """For the next calls that read or write recorded values: 429, "broken off", 207 or None."""
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def add(self, name, values=(), kind="Float32"):
        """`values` are pairs of a time, and a number or the fields of an item."""
        self.types[name] = kind
        for time, value in values:
            fields = value if isinstance(value, dict) else {"Value": value}
            self.points.setdefault(name, {})[time] = {"Good": True, "Questionable": False, **fields}
        self.points.setdefault(name, {})

    def answer(self, method, route, query, body):
        if route in ("points/multiple", "attributes/multiple"):
            items = [self._found(path, route) for path in query["path"]]
            return 207 if any(item["Exception"] for item in items) else 200, {"Items": items}
        if route == "streamsets/recordedattime":
            assert query["retrievalMode"] == ["AtOrBefore"]
            at, none = datetime.fromisoformat(query["time"][0]), {"Value": {"Name": "No Data", "IsSystem": True}}
            before = {web_id: self._items(web_id, None, at) or [none] for web_id in query["webId"]}
            return 200, {"Items": [{"WebId": web_id, "Value": items[-1]} for web_id, items in before.items()]}
        if route != "streamsets/recorded":
            return 404, {"Message": "No HTTP resource was found that matches the request URI."}
        if (fault := self.faults.pop(0) if self.faults else None) == 429:
            return 429, {"Errors": ["Rate limit was reached"]}
        return self._write(body, query, fault) if method == "POST" else self._read(query, fault)

    def _found(self, path, route):
        name = path.removeprefix("\\\\PISRV\\")
        if name not in self.points or ("|" in name) != route.startswith("attributes"):
            return {"Identifier": path, "Object": None, "Exception": {"Errors": [f"'{path}' was not found."]}}
        point = {"WebId": name.encode().hex(), "Type" if "|" in name else "PointType": self.types[name]}
        return {"Identifier": path, "Object": point, "Exception": None}

    def _items(self, web_id, start, end):
        stored = sorted(self.points[bytes.fromhex(web_id).decode()].items())
        return [
            item | {"Timestamp": f"{time:%Y-%m-%dT%H:%M:%S.%f}0Z"}
            for time, item in stored
            if (start or time) <= time <= end
        ]

    def _read(self, query, fault):
        most = int(query.get("maxCount", [1000])[0])
        if most * len(query["webId"]) > 150_000:
            return 400, {"Errors": ["Parameter 'maxCount' is greater than the maximum allowed (150000)."]}
        span = [datetime.fromisoformat(query[key][0]) for key in ("startTime", "endTime")]
        streams = [{"WebId": web_id, "Items": self._items(web_id, *span)[:most]} for web_id in query["webId"]]
        if fault == "broken off":
            del streams[-1]["Items"][1:]
            return 200, {"Items": streams, **BROKEN_OFF}
        return 200, {"Items": streams}

    def _write(self, streams, query, fault):
        refusals = []
        for stream in streams:
            for item in stream["Items"][: -1 if fault == 207 else None]:
                point = self.points[bytes.fromhex(stream["WebId"]).decode()]
                time = datetime.fromisoformat(item["Timestamp"])
                if time in point and query.get("updateOption") == ["NoReplace"]:
                    refusals.append("[-109] Value at This Time Already Exists")
                else:
                    point[time] = item
        refusals += ["[-11049] No archive for this date."] if fault == 207 else []
        if refusals:
            return 207, {"Items": [{"Items": [{"Substatus": 409, "Errors": [refusal]} for refusal in refusals]}]}
        return 204, None


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        mock, url = self.server, urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        basic = f"Basic {base64.b64encode(f'{USER}:{PASSWORD}'.encode()).decode()}"
        if url.path == "/token":
            is_known = parse_qs(body.decode()).items() >= {"client_secret": [PASSWORD], "scope": ["system"]}.items()
            status, content = (200, {"access_token": mock.token}) if is_known else (400, {"error": "invalid_client"})
        elif (given := self.headers["Authorization"]) not in (basic, f"Bearer {mock.token}"):
            # A careless proxy repeats what it was sent.
            status, content = 401, {"Message": f"Authorization has been denied for {given}."}
        elif self.command == "POST" and not self.headers["X-Requested-With"]:
            status, content = 403, {"Errors": ["CSRF attack is detected."]}
        else:
            route = url.path.removeprefix("/piwebapi/")
            status, content = mock.answer(self.command, route, parse_qs(url.query), json.loads(body or "null"))
        self.send_response(status)
        self.end_headers()
        self.wfile.write(b"" if content is None else json.dumps(content).encode())

    do_POST = do_GET

    def log_message(self, *_):
        pass
