package queue

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/internal/client"
	"github.com/scupper-go/scupper/internal/digest"
	"github.com/scupper-go/scupper/queue/backend"
)

// Work is a job to submit.
type Work struct {
	Payload []byte

	// Key is who is submitting, and Tenant whose share it counts against. An empty
	// Tenant means Key or, if that is empty too, the client of Enqueue's context.
	Key, Tenant string

	// IdempotencyKey, if not empty, makes a repeat from the same Key and tenant return
	// the first job's ID. With another payload it is refused, with [scupper.ReasonKeyReused].
	// A tenant that only a guard has put in the context plays no part in that.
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
	return q.enqueue(ctx, work, false)
}

// enqueue adds a job. If byAddress is set, work.Key is an address that several users may share.
func (q *Queue) enqueue(ctx context.Context, work Work, byAddress bool) (id string, err error) {
	c := &q.config
	if len(work.Payload) > c.MaxPayload {
		return "", fmt.Errorf("%w: %d bytes, over %d", ErrTooLarge, len(work.Payload), c.MaxPayload)
	}
	s := backend.Submission{
		ID: rand.Text()[:idLength], Owner: digest.Of(work.Key), Payload: work.Payload,
		MaxDepth: c.MaxDepth, MaxPerTenant: c.MaxPerTenant, MaxDead: c.MaxDead, MaxAge: c.MaxAge,
	}
	s.Tenant = cmp.Or(tenantOf(ctx, work), s.Owner)
	if work.IdempotencyKey != "" {
		setTokens(&s, work.IdempotencyKey, byAddress, tenantIsStated(ctx, work))
	}
	admission, err := c.Backend.Add(ctx, s)
	if err != nil {
		if ctx.Err() == nil {
			q.base.Report(ctx, nil, scupper.Event{Kind: scupper.EventRefused, Reason: scupper.ReasonStoreUnavailable, Key: work.Key, Err: err}, 0)
		}
		return "", wrap(err)
	}
	perSecond := q.drain.measure(admission.Finished, admission.Depth, time.Now())
	if admission.Refused == 0 {
		nudge(q.added)
		q.base.Admitted(ctx, work.Key)
		return admission.ID, nil
	}
	rej := q.rejection(admission, perSecond)
	q.base.Report(ctx, nil, scupper.Event{Kind: scupper.EventRefused, Reason: rej.Reason, Rule: rej.Rule, Key: work.Key, Duration: rej.RetryAfter}, 0)
	return "", rej
}

// jobTenantKey finds, in a job's context, the hash of its tenant.
type jobTenantKey struct{}

// tenantOf returns the hash of work's tenant, or "" if that is its Key.
func tenantOf(ctx context.Context, work Work) string {
	tenant := work.Tenant
	if tenant == "" && work.Key == "" {
		tenant = client.From(ctx)
		if parent, _ := ctx.Value(jobTenantKey{}).(string); parent == tenant {
			return parent // a job that adds a job has a hash for its client already
		}
	}
	if tenant == "" {
		return ""
	}
	return digest.Of(tenant)
}

// tenantIsStated reports whether the program chose work's tenant. A client that a guard put in
// ctx may differ for a repeat, which can come from another address or carry no label.
func tenantIsStated(ctx context.Context, work Work) bool {
	label := client.Find(ctx)
	return work.Tenant != "" || label != nil && label.Source == client.Named
}

// setTokens makes an idempotency key its sender's own, and its tenant's if byTenant is set.
func setTokens(s *backend.Submission, key string, byAddress, byTenant bool) {
	s.Fingerprint = digest.Of(string(s.Payload))
	scope := s.Owner + key
	if byAddress { // users behind one address may choose the same key
		scope += " " + s.Fingerprint
	}
	s.Token = digest.Of(scope)
	if byTenant && s.Tenant != s.Owner {
		s.FormerToken, s.Token = s.Token, digest.Of(s.Tenant+" "+s.Owner+key)
	}
}
