CREATE TABLE orders (
    id INTEGER PRIMARY KEY,
    product INTEGER NOT NULL REFERENCES products,
    quantity INTEGER NOT NULL,
    total INTEGER NOT NULL,
    confirmed_by TEXT
);
