"""Products and orders, as JSON. Each answer says which worktree and database gave it."""

import json

from api import prices
from shared import database, serving

TABLES = {"/products": "products", "/orders": "orders"}


class Api(serving.Handler):
    def do_GET(self):
        if self.path in ("/", "/health", "/whoami"):
            return self.answer({})
        if table := TABLES.get(self.path):
            with database.transaction() as db:
                rows = [dict(row) for row in db.execute(f"SELECT * FROM {table} ORDER BY id")]
            return self.answer({table: rows})
        return self.answer({"error": "not found"}, 404)

    def do_POST(self):
        if self.path != "/orders":
            return self.answer({"error": "not found"}, 404)
        try:
            wanted = json.loads(self.read_body())
            order = place_order(int(wanted["product"]), int(wanted["quantity"]))
        except ValueError, LookupError, TypeError:
            return self.answer({"error": "an order needs a known product and a quantity"}, 400)
        return self.answer({"order": order}, 201)

    def answer(self, document, status=200):
        self.send_json({**document, **serving.IDENTITY, "database": database.PATH}, status)


def place_order(product, quantity):
    with database.transaction() as db:
        found = db.execute("SELECT cents FROM products WHERE id = ?", [product]).fetchone()
        if found is None or quantity < 1:
            raise LookupError(product)
        total = prices.total(found["cents"], quantity)
        insert = "INSERT INTO orders (product, quantity, total) VALUES (?, ?, ?)"
        return {"id": db.execute(insert, [product, quantity, total]).lastrowid, "total": total}


if __name__ == "__main__":
    serving.serve(Api, 8000)
