"""Confirms each new order. The orders table is its queue."""

import time

from shared import database, serving


def confirm_new_orders():
    with database.transaction() as db:
        for order in db.execute("SELECT id FROM orders WHERE confirmed_by IS NULL").fetchall():
            db.execute("UPDATE orders SET confirmed_by = ? WHERE id = ?", [str(serving.ROOT), order["id"]])
            print(f"confirmed order {order['id']}", flush=True)


if __name__ == "__main__":
    print(f"waiting for orders in {database.PATH}", flush=True)
    while True:
        confirm_new_orders()
        time.sleep(0.2)
