database: db1:5432
