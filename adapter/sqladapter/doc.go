// Package sqladapter puts retries, a circuit breaker and a bulkhead around the queries and
// transactions of one connection pool. It works with database/sql and with pgx, and links no driver.
//
// Choose by what may be repeated: [Guard.Read] for queries, [Exec] for one statement that writes,
// [Tx] or [PgxTx] for a transaction, and [Guard.Write] for any other write.
package sqladapter
