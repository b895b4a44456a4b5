package degrade

import (
	"cmp"
	"fmt"
	"net/http"
	"time"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/internal/guard"
	"github.com/scupper-go/scupper/store"
)

// Config configures a [Ladder]. The zero value is ready to use, and changes level
// only by hand.
type Config struct {
	// Name identifies the ladder in events, in Cache-Status and in the store. It is
	// required with a Store; otherwise empty means "degrade".
	Name string

	// Options apply as usual. In shadow mode the level is chosen and reported, but
	// every request is served as if there were no ladder.
	Options scupper.Options

	// Critical marks the writes that go ahead at [LevelReadOnly]: paying, logging
	// in, and changing the level. Those of critical priority always do.
	Critical func(*http.Request) bool

	// Store carries a level set by hand to every replica.
	Store store.Switches

	// Source gives the level from elsewhere, such as a feature flag, or false to
	// leave it to Signals. It is called about once a second on a request's
	// goroutine, so it must answer from memory.
	Source func() (Level, bool)

	// Signals raise the level while any is bad, up to MaxAuto.
	Signals []Signal

	// MaxAuto is the highest level that Signals bring about. Zero means [LevelStale].
	MaxAuto Level

	// MaxBytes caps all kept responses together, and MaxEntryBytes the body of one.
	// Zero means 64 MiB and 1 MiB.
	MaxBytes, MaxEntryBytes int

	// MaxAge is how old a response may be when served because of the level, and
	// MaxAgeOnError when served in place of an error. Zero means 5 minutes and 1 hour.
	MaxAge, MaxAgeOnError time.Duration

	// Refresh is how often one request for each response goes through to renew it,
	// from [LevelStale] up. Zero means 10 seconds.
	Refresh time.Duration
}

func (c Config) withDefaults() (Config, error) {
	if err := cmp.Or(
		guard.NotNegative("MaxBytes", c.MaxBytes),
		guard.NotNegative("MaxEntryBytes", c.MaxEntryBytes),
		guard.NotNegative("MaxAge", c.MaxAge),
		guard.NotNegative("MaxAgeOnError", c.MaxAgeOnError),
		guard.NotNegative("Refresh", c.Refresh),
	); err != nil {
		return c, err
	}
	c.MaxBytes = cmp.Or(c.MaxBytes, 64<<20)
	c.MaxEntryBytes = cmp.Or(c.MaxEntryBytes, min(1<<20, c.MaxBytes/4))
	c.MaxAgeOnError = cmp.Or(c.MaxAgeOnError, max(time.Hour, c.MaxAge))
	c.MaxAge = cmp.Or(c.MaxAge, min(5*time.Minute, c.MaxAgeOnError))
	c.Refresh, c.MaxAuto = cmp.Or(c.Refresh, 10*time.Second), cmp.Or(c.MaxAuto, LevelStale)
	switch {
	case c.MaxEntryBytes > min(c.MaxBytes/4, 1<<30):
		return c, fmt.Errorf("MaxEntryBytes is %d, must be at most a quarter of MaxBytes and 1 GiB", c.MaxEntryBytes)
	case c.MaxAuto > LevelReadOnly:
		return c, fmt.Errorf("MaxAuto is %d, which is not a level", c.MaxAuto)
	}
	for i, signal := range c.Signals {
		if err := signal.check(); err != nil {
			return c, fmt.Errorf("Signals[%d] %w", i, err)
		}
	}
	return c, nil
}
