#!/bin/sh
# One server with a hard-coded port, running in two worktrees at once. Run it with: make demo
set -eu
folder=$(mktemp -d)
trap '(cd "$folder/shop" && wtrun down --all); rm -rf "$folder"' EXIT

show() {
    printf '\n%s $ %s\n' "$(basename "$PWD")" "$*"
    "$@"
}

git init -q "$folder/shop"
cd "$folder/shop"
cat > server.py <<'PYTHON'
import os
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer


class Hello(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(f"hello from {os.path.basename(os.getcwd())}".encode())


HTTPServer(("127.0.0.1", int(sys.argv[1]) if sys.argv[1:] else 3000), Hello).serve_forever()
PYTHON
cat > ask.py <<'PYTHON'
import sys
from urllib.request import ProxyHandler, build_opener

print(build_opener(ProxyHandler({})).open(sys.argv[1]).read().decode())
PYTHON
git add .
git -c user.name=demo -c user.email=demo@example.invalid -c commit.gpgsign=false commit -q -m "Add a server"
git worktree add -q -b cart ../shop-cart

# Only the intercept handover can move a hard-coded port. Elsewhere the server is told its own.
port=
wtrun exec --handover intercept -- true 2>/dev/null || port='{port}'

for worktree in shop shop-cart; do
    cd "$folder/$worktree"
    show wtrun api -d -- python3 server.py $port
done
show wtrun ps
for worktree in shop shop-cart; do
    cd "$folder/$worktree"
    show python3 ask.py "$(wtrun url api)"
    [ -n "$port" ] || show wtrun exec -- python3 ask.py http://localhost:3000
done
echo
