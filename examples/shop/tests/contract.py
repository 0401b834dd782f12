"""The API gives what the page reads. It only reads, so it is safe against another worktree's API."""

from shared import client

answer = client.call("/products")
assert answer["products"], "there are no products"
for product in answer["products"]:
    assert isinstance(product.get("name"), str), f"{product} has no name"
    assert isinstance(product.get("cents"), int), f"{product} has no price in cents"
print(f"the API of {answer['worktree']} keeps the contract")
