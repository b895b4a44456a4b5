package redisstore

import (
	"cmp"
	"fmt"
	"log/slog"
	"strings"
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

	// Timeout bounds each operation, queueing included. Zero means 100 ms.
	Timeout time.Duration

	// Observer receives an event for each operation that goes to Redis, and when
	// an outage starts or ends.
	Observer scupper.Observer

	// Logger is told when an outage starts or ends. Nil means [slog.Default].
	Logger *slog.Logger
}

func (c Config) withDefaults() (Config, error) {
	c.Prefix = cmp.Or(strings.TrimSuffix(c.Prefix, ":"), "scupper")
	c.Timeout = cmp.Or(c.Timeout, 100*time.Millisecond)
	if strings.ContainsAny(c.Prefix, "{}") {
		return c, fmt.Errorf("redisstore: Config.Prefix %q has a brace, which would put every key in one cluster slot", c.Prefix)
	}
	if c.Timeout < time.Millisecond {
		return c, fmt.Errorf("redisstore: Config.Timeout is %v, must be at least 1ms", c.Timeout)
	}
	return c, nil
}
