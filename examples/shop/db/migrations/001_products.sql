CREATE TABLE products (id INTEGER PRIMARY KEY, name TEXT NOT NULL, cents INTEGER NOT NULL);
INSERT INTO products (name, cents) VALUES ('Teapot', 2400), ('Mug', 900);
