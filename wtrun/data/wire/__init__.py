"""Just enough of each server's protocol to log in and ask one question.

Every launch checks that its clone is still there, and importing a driver takes longer than the whole
launch (psycopg 120 ms, redis 100, PyMySQL 40). Whatever is out of the ordinary here, such as TLS or a
refused password, raises `NeedsDriverError`, and the engine asks again through the real driver.
"""
