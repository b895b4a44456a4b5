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

	// Timeout bounds each operation, queueing included. Zero means 100 ms. A process
	// that is short of CPU when it runs out extends it, up to five times.
	Timeout time.Duration

	// Observer receives an event for each operation that goes to Redis, and when
	// an outage starts or ends.
	Observer scupper.Observer

	// Logger is told when an outage starts or ends. Nil means [slog.Default].
	Logger *slog.Logger
}
