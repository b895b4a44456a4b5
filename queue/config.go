package queue

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"net/http"
	"time"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/keyfunc"
)

// Config configures a [Queue]. Only Backend is required. Processes that share a backend
// should share the bounds, Attempts and Lease.
type Config struct {
	// Name identifies the queue in events. Empty means "queue".
	Name string

	Backend Backend

	// Observer and Reject are as in [scupper.Options].
	Observer scupper.Observer
	Reject   func(http.ResponseWriter, *http.Request, *scupper.Rejection)

	// Key says who is submitting, and so who may see a job. Nil means
	// [keyfunc.Peer]; behind authentication, use the verified identity.
	Key keyfunc.Func

	// Share says whose MaxPerKey a request counts against, such as its tenant's. Nil
	// means Key.
	Share keyfunc.Func

	// Payload makes a job's payload from a request. Its error becomes a 400, and its
	// text is sent. Nil means the body.
	Payload func(*http.Request) ([]byte, error)

	// MaxPayload caps a payload's bytes. Zero means 64 KiB, and the most is 1 MiB.
	MaxPayload int

	// MaxDepth caps the jobs waiting or running. Zero means 10,000.
	MaxDepth int

	// MaxAge refuses new jobs while the next to run has waited longer. Zero means 15
	// minutes.
	MaxAge time.Duration

	// MaxPerKey caps each share's jobs waiting or running. Zero means no cap.
	MaxPerKey int

	// MaxDead refuses new jobs while there are so many dead letters, since none is
	// ever dropped. Zero means 10,000.
	MaxDead int

	// Retention is how long a job that is done can be looked up or repeated, if it is
	// among the last MaxDone. Zero means 24 hours and 100,000.
	Retention time.Duration
	MaxDone   int

	// Concurrency caps the jobs that one Run has in progress. Zero means 4.
	Concurrency int

	// Rate caps the jobs that one Run starts in a second. Zero means no cap.
	Rate float64

	// Attempts is how often a job is tried before it is a dead letter. Zero means 5.
	Attempts int

	// The wait before a retry is random, up to BaseDelay doubled for each retry before
	// it and at most MaxDelay. Zero means 1 second and 5 minutes.
	BaseDelay, MaxDelay time.Duration

	// JobTimeout is the deadline of each attempt. Zero means 30 minutes.
	JobTimeout time.Duration

	// Lease is how long after a worker dies its jobs are run elsewhere. Live workers
	// renew it. Zero means 30 seconds.
	Lease time.Duration

	// Grace is how long running jobs get to finish when Run is stopped. Zero means 10
	// seconds.
	Grace time.Duration
}

const (
	largestPayload = 1 << 20
	longestTime    = 366 * 24 * time.Hour
)

func (c Config) withDefaults() (Config, error) {
	for name, n := range map[string]int{
		"MaxPayload": c.MaxPayload, "MaxDepth": c.MaxDepth, "MaxPerKey": c.MaxPerKey, "MaxDead": c.MaxDead,
		"MaxDone": c.MaxDone, "Concurrency": c.Concurrency, "Attempts": c.Attempts,
	} {
		if n < 0 {
			return c, fmt.Errorf("%s is %d, must not be negative", name, n)
		}
	}
	for name, d := range map[string]time.Duration{
		"MaxAge": c.MaxAge, "Retention": c.Retention, "BaseDelay": c.BaseDelay, "MaxDelay": c.MaxDelay,
		"JobTimeout": c.JobTimeout, "Lease": c.Lease, "Grace": c.Grace,
	} {
		if d != 0 && (d < time.Millisecond || d > longestTime) {
			return c, fmt.Errorf("%s is %v, must be from 1ms to 366 days", name, d)
		}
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
	c.Concurrency, c.Attempts = cmp.Or(c.Concurrency, 4), cmp.Or(c.Attempts, 5)
	c.BaseDelay, c.MaxDelay = cmp.Or(c.BaseDelay, time.Second), cmp.Or(c.MaxDelay, max(5*time.Minute, c.BaseDelay))
	c.JobTimeout, c.Lease, c.Grace = cmp.Or(c.JobTimeout, 30*time.Minute), cmp.Or(c.Lease, 30*time.Second), cmp.Or(c.Grace, 10*time.Second)
	if c.Key == nil {
		c.Key = keyfunc.Peer()
	}
	if c.Share == nil {
		c.Share = c.Key
	}
	return c, nil
}
