//! Ralph's SQLite database: schema, migrations and typed queries.
