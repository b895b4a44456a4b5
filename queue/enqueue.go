package queue

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/internal/digest"
	"github.com/scupper-go/scupper/queue/backend"
)

// Work is a job to submit.
type Work struct {
	Payload []byte

	// Key is who is submitting, and Tenant whose MaxPerTenant it counts against. An empty
	// Tenant means Key.
	Key, Tenant string

	// IdempotencyKey, if not empty, makes a repeat from the same Key return the first
	// job's ID, whatever its payload.
	IdempotencyKey string
}

// ErrTooLarge means that a payload is over Config.MaxPayload.
var ErrTooLarge = errors.New("queue: the payload is too large")

// idLength is that of an ID: 128 random bits in base32.
const idLength = 26

// Enqueue adds a job and returns its ID. If there is no room, the error is a
// *[scupper.Rejection]. If the backend fails, the job may or may not have been added:
// submit it again with the same IdempotencyKey.
func (q *Queue) Enqueue(ctx context.Context, work Work) (id string, err error) {
	c := &q.config
	if len(work.Payload) > c.MaxPayload {
		return "", fmt.Errorf("%w: %d bytes, over %d", ErrTooLarge, len(work.Payload), c.MaxPayload)
	}
	s := backend.Submission{
		ID: rand.Text()[:idLength], Owner: digest.Of(work.Key), Payload: work.Payload,
		MaxDepth: c.MaxDepth, MaxPerTenant: c.MaxPerTenant, MaxDead: c.MaxDead, MaxAge: c.MaxAge,
	}
	if c.MaxPerTenant > 0 {
		s.Tenant = digest.Of(cmp.Or(work.Tenant, work.Key))
	}
	if work.IdempotencyKey != "" {
		s.Token = digest.Of(s.Owner + work.IdempotencyKey)
	}
	admission, err := c.Backend.Add(ctx, s)
	if err != nil {
		if ctx.Err() == nil {
			q.base.Emit(scupper.Event{Kind: scupper.EventRefused, Reason: scupper.ReasonStoreUnavailable, Key: work.Key, Err: err})
		}
		return "", wrap(err)
	}
	perSecond := q.drain.measure(admission.Finished, admission.Depth, time.Now())
	if admission.Refused == 0 {
		nudge(q.added)
		q.base.Admitted("", work.Key)
		return admission.ID, nil
	}
	rej := q.rejection(admission, perSecond)
	q.base.Emit(scupper.Event{Kind: scupper.EventRefused, Reason: rej.Reason, Rule: rej.Rule, Key: work.Key, Duration: rej.RetryAfter})
	return "", rej
}
