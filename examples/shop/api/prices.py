BULK_QUANTITY = 10
BULK_DISCOUNT_PERCENT = 10


def total(cents, quantity):
    full = cents * quantity
    return full - full * BULK_DISCOUNT_PERCENT // 100 if quantity >= BULK_QUANTITY else full
