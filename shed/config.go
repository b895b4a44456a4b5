package shed

import (
	"fmt"
	"net/http"
	"slices"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/keyfunc"
	"github.com/scupper-go/scupper/store"
)

// Config configures a [Shedder]. The zero value is ready to use.
type Config struct {
	// Name identifies the shedder in events. Empty means "shed".
	Name string

	Options scupper.Options

	// Key says who is asking, so that regulars are served before strangers, and
	// the clients that cost most are shed first. Nil means [keyfunc.Peer]; behind
	// a proxy, use [keyfunc.ClientIP].
	Key keyfunc.Func

	// Store lets replicas tell each other who the regulars are, so that one that
	// starts during a flood knows them. No request waits for it. It needs a Name.
	// Nil means that each process learns them alone.
	Store store.Rosters

	// Priority ranks a request before authentication; see [Shedder.Rank] for
	// after. The result goes in the request's context, for the guards and
	// outgoing calls further in. Nil means the one set with [scupper.WithPriority].
	Priority func(*http.Request) scupper.Priority

	// Route tells kinds of work apart, so that a full pool sheds only the routes
	// that use it. If it is nil, or gives a catch-all pattern such as "/api/", the
	// kind is the method and the first segments of the path, less those with digits.
	// The names of the query's parameters tell kinds apart too, in every case.
	Route keyfunc.Func

	// Stream marks requests that will be long-lived, such as long polls. They can
	// be refused, but once admitted hold nothing and are not measured. Without it, so
	// are event streams, hijacked connections, and responses that are still open a
	// second after they were first flushed.
	Stream func(*http.Request) bool

	// Health marks health probes, which are never shed. Nil means [IsHealthProbe].
	Health func(*http.Request) bool

	// MaxConcurrent is a fixed ceiling on requests in flight. Zero means none. Once a
	// second client has been seen, no one client gets more than four fifths of it.
	MaxConcurrent int

	// Signals report overload that latency does not show. While any does, the
	// ceiling on all routes is lowered.
	Signals []Signal
}

func (c *Config) check() error {
	if c.MaxConcurrent < 0 {
		return fmt.Errorf("Config.MaxConcurrent is %d, must not be negative", c.MaxConcurrent)
	}
	if i := slices.IndexFunc(c.Signals, func(s Signal) bool { return s == nil }); i >= 0 {
		return fmt.Errorf("Config.Signals[%d] is nil", i)
	}
	return nil
}
