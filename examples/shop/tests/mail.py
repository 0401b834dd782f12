"""An order gets confirmed, and by this worktree's mailer."""

import time

from shared import client, serving

order = client.call("/orders", {"product": 1, "quantity": 1})["order"]
deadline = time.monotonic() + 30
while True:
    stored = next(row for row in client.call("/orders")["orders"] if row["id"] == order["id"])
    if stored["confirmed_by"]:
        break
    assert time.monotonic() < deadline, "nobody confirmed the order"
    time.sleep(0.1)
assert stored["confirmed_by"] == str(serving.ROOT), f"{stored['confirmed_by']} took the order"
print(f"order {order['id']} was confirmed")
