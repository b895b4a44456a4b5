// Package databases tests sqladapter on a real PostgreSQL, with database/sql and with pgx.
package databases
