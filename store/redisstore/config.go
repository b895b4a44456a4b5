package redisstore

import (
	"log/slog"
	"time"

	"github.com/scupper-go/scupper"
)

// Config configures a [Store]. The zero value is ready to use.
type Config struct {
	// Name identifies the store in events and logs. Empty means "redis".
	Name string

	// Prefix begins every key, and keeps apart services or environments that
	// share a server. Empty means "scupper". It may not contain braces.
	Prefix string

	// Timeout bounds each operation, queueing included. Zero means 100 ms. The round
	// trips that connecting to a distant server takes are allowed on top. A process
	// that is short of CPU when it runs out extends it, up to five times.
	Timeout time.Duration

	// MaxKeys caps the buckets on each server, beyond which the least used are evicted.
	// They never get more than half of the memory that other data leaves under the server's
	// maxmemory. Zero means no other cap, or 1,048,576 on a server with no maxmemory.
	MaxKeys int

	// Observer receives an event for each operation that goes to Redis, and when
	// an outage starts or ends.
	Observer scupper.Observer

	// Logger is told when an outage starts or ends. Nil means [slog.Default].
	Logger *slog.Logger
}
