package queue

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"net/http"
	"time"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/internal/guard"
	"github.com/scupper-go/scupper/keyfunc"
)

// Config configures a [Queue]. Only Backend is required. Processes that share a backend
// should share the bounds, Attempts and LeaseTTL.
type Config struct {
	// Name identifies the queue in events. Empty means "queue".
	Name string

	// Backend keeps the jobs: a redisqueue.Backend, or [NewMemory] if a restart may
	// lose them.
	Backend Backend

	// Options gives the Observer and Reject. Shadow and Skip do not apply: a queue's
	// bounds hold for every job.
	Options scupper.Options

	// Key says who is submitting, and so who may see a job. Nil means
	// [keyfunc.Peer]; behind authentication, use the verified identity.
	Key keyfunc.Func

	// Tenant says whose share of the queue a request counts against. Nil means Key or,
	// if that is nil too, the client that the program or a guard further out has named.
	Tenant keyfunc.Func

	// Payload makes a job's payload from a request. Its error becomes a 400, and its
	// text is sent. Nil means the body.
	Payload func(*http.Request) ([]byte, error)

	// MaxPayload caps a payload's bytes. Zero means 64 KiB, and the most is 1 MiB.
	MaxPayload int

	// MaxDepth is how many jobs may be waiting or running. Beyond it, and up to twice
	// as many, only tenants with less than an equal share are admitted. Zero means 10,000.
	MaxDepth int

	// MaxAge refuses a tenant's new jobs while its next to run has waited longer, and
	// everyone's while a tenant has waited longer for its turn. Zero means 15 minutes.
	MaxAge time.Duration

	// MaxPerTenant caps each tenant's jobs waiting or running. Zero means no cap
	// but its share of MaxDepth.
	MaxPerTenant int

	// MaxDead refuses new jobs while there are so many dead letters, since none is
	// ever dropped. Tenants with less than an equal share of them are still admitted.
	// Zero means 10,000.
	MaxDead int

	// Retention is how long a job that is done can be looked up or repeated. Beyond
	// MaxDone the oldest are forgotten, except of tenants that have few. Zero means 24 hours and 100,000.
	Retention time.Duration
	MaxDone   int

	// MaxConcurrent caps the jobs that one Run has in progress. Zero means 4, and
	// up to 4 more for other tenants while one tenant's slow jobs hold those.
	MaxConcurrent int

	// Rate caps the jobs that one Run starts in a second. Zero means no cap.
	Rate float64

	// Attempts is how often a job is tried before it is a dead letter. Zero means 5.
	Attempts int

	// The wait before a retry is random, up to BaseDelay doubled for each retry before
	// it and at most MaxDelay. Zero means 1 second and 5 minutes.
	BaseDelay, MaxDelay time.Duration

	// AttemptTimeout is the deadline of each attempt. Zero means 30 minutes.
	AttemptTimeout time.Duration

	// LeaseTTL is how long after a worker dies its jobs are run elsewhere. Live workers
	// renew it. Zero means 30 seconds.
	LeaseTTL time.Duration

	// Grace is how long running jobs get to finish when Run is stopped. Zero means 10
	// seconds.
	Grace time.Duration
}

const (
	largestPayload = 1 << 20
	longestTime    = 366 * 24 * time.Hour
)

func (c Config) withDefaults() (Config, error) {
	if err := cmp.Or(
		guard.NotNegative("MaxPayload", c.MaxPayload), guard.NotNegative("MaxDepth", c.MaxDepth), checkTime("MaxAge", c.MaxAge),
		guard.NotNegative("MaxPerTenant", c.MaxPerTenant), guard.NotNegative("MaxDead", c.MaxDead), checkTime("Retention", c.Retention),
		guard.NotNegative("MaxDone", c.MaxDone), guard.NotNegative("MaxConcurrent", c.MaxConcurrent), guard.NotNegative("Attempts", c.Attempts),
		checkTime("BaseDelay", c.BaseDelay), checkTime("MaxDelay", c.MaxDelay), checkTime("AttemptTimeout", c.AttemptTimeout),
		checkTime("LeaseTTL", c.LeaseTTL), checkTime("Grace", c.Grace),
	); err != nil {
		return c, err
	}
	switch {
	case c.Backend == nil:
		return c, errors.New("Backend is required: redisqueue.New, or queue.NewMemory if a restart may lose the jobs")
	case c.MaxPayload > largestPayload:
		return c, fmt.Errorf("MaxPayload is %d, must be at most 1 MiB", c.MaxPayload)
	case !(c.Rate >= 0) || math.IsInf(c.Rate, 0):
		return c, fmt.Errorf("Rate is %v, must be a number that is not negative", c.Rate)
	case c.MaxDelay != 0 && c.MaxDelay < c.BaseDelay:
		return c, fmt.Errorf("MaxDelay is %v, must not be less than BaseDelay", c.MaxDelay)
	}
	c.MaxPayload, c.MaxDepth, c.MaxDead = cmp.Or(c.MaxPayload, 64<<10), cmp.Or(c.MaxDepth, 10_000), cmp.Or(c.MaxDead, 10_000)
	c.MaxAge, c.Retention, c.MaxDone = cmp.Or(c.MaxAge, 15*time.Minute), cmp.Or(c.Retention, 24*time.Hour), cmp.Or(c.MaxDone, 100_000)
	c.MaxPerTenant, c.MaxConcurrent, c.Attempts = cmp.Or(c.MaxPerTenant, math.MaxInt32), cmp.Or(c.MaxConcurrent, 4), cmp.Or(c.Attempts, 5)
	c.BaseDelay, c.MaxDelay = cmp.Or(c.BaseDelay, time.Second), cmp.Or(c.MaxDelay, max(5*time.Minute, c.BaseDelay))
	c.AttemptTimeout, c.LeaseTTL, c.Grace = cmp.Or(c.AttemptTimeout, 30*time.Minute), cmp.Or(c.LeaseTTL, 30*time.Second), cmp.Or(c.Grace, 10*time.Second)
	if c.Key == nil {
		c.Key = keyfunc.Peer()
	}
	return c, nil
}

func checkTime(field string, d time.Duration) error {
	return guard.InRange(field, d, time.Millisecond, longestTime)
}
