"""Serves the page, and passes its /api/ requests on to the API."""

from shared import client, serving

PAGE = (serving.ROOT / "web" / "index.html").read_bytes()


class Web(serving.Handler):
    def do_GET(self):
        try:
            if self.path == "/":
                self.send(200, "text/html; charset=utf-8", PAGE)
            elif self.path == "/whoami":
                self.send_json({**serving.IDENTITY, "api": client.call("/whoami")})
            elif self.path.startswith("/api/"):
                self.send_json(client.call(self.path.removeprefix("/api")))
            else:
                self.send_json({"error": "not found"}, 404)
        except OSError as error:
            self.send_json({"error": f"{client.API_URL}: {error}"}, 502)


if __name__ == "__main__":
    serving.serve(Web, 8080)
