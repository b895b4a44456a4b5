package queue

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"path"
	"strings"
	"time"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/internal/digest"
	"github.com/scupper-go/scupper/internal/guard"
	"github.com/scupper-go/scupper/internal/header"
	"github.com/scupper-go/scupper/keyfunc"
)

// SubmitHandler turns each request into a job, and answers 202 with a Location of
// statusPath and the job's ID. A full queue or a failing backend answers 503, a tenant at
// its cap 429, and a payload that is too large 413. It honours Idempotency-Key, and answers
// 422 to one that is reused with another payload.
func (q *Queue) SubmitHandler(statusPath string) http.Handler {
	statusPath = strings.TrimSuffix(statusPath, "/") + "/"
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		work := Work{Key: q.config.Key(r), Tenant: q.tenant(w, r), IdempotencyKey: strings.Trim(r.Header.Get("Idempotency-Key"), `" `)}
		if reason := unidentified(work); reason != 0 {
			q.base.Report(r.Context(), w, scupper.Event{Kind: scupper.EventRefused, Reason: reason, Route: guard.Route(w, r)}, 0)
			q.base.Refuse(w, r, &scupper.Rejection{Guard: q.base.Name, Reason: reason, Status: reason.Status()})
			return
		}
		var err error
		if work.Payload, err = q.payload(w, r); err != nil {
			status := http.StatusBadRequest
			if _, large := errors.AsType[*http.MaxBytesError](err); large || errors.Is(err, ErrTooLarge) {
				status = http.StatusRequestEntityTooLarge
			}
			header.SkipUpload(w.Header(), r)
			http.Error(w, err.Error(), status)
			return
		}
		// Seen through even if the client leaves, so that the answer is true.
		id, err := q.enqueue(context.WithoutCancel(r.Context()), work, q.byAddress)
		if err != nil {
			q.refuse(w, r, err)
			return
		}
		w.Header().Set("Location", statusPath+id)
		writeStatus(w, http.StatusAccepted, status{ID: id})
	})
}

// tenant returns whose share r counts against, or "" if that is its Key's.
func (q *Queue) tenant(w http.ResponseWriter, r *http.Request) string {
	switch {
	case q.config.Tenant != nil:
		return q.config.Tenant(r)
	case q.byAddress:
		return guard.NamedClient(w, r)
	}
	return ""
}

// foreign reports whether job, although from r's address, was submitted for another client than r's.
func (q *Queue) foreign(w http.ResponseWriter, r *http.Request, job Job) bool {
	if !q.byAddress || job.Tenant == "" || job.Tenant == job.Owner {
		return false
	}
	tenant := q.tenant(w, r)
	if tenant == "" {
		return false
	}
	hash := digest.Of(tenant)
	return hash != job.Tenant && hash != job.Owner
}

// unidentified returns why work cannot be put down to one sender, or zero. Everyone
// without a key would see each other's jobs, and an ambiguous tenant would be a second one.
func unidentified(work Work) scupper.Reason {
	switch {
	case work.Key == keyfunc.Ambiguous || work.Tenant == keyfunc.Ambiguous:
		return scupper.ReasonAmbiguousKey
	case work.Key == "":
		return scupper.ReasonMissingKey
	}
	return 0
}

func known(key string) bool { return key != "" && key != keyfunc.Ambiguous }

func (q *Queue) payload(w http.ResponseWriter, r *http.Request) (payload []byte, err error) {
	if r.ContentLength > int64(q.config.MaxPayload) {
		return nil, ErrTooLarge
	}
	r = r.WithContext(r.Context())
	if r.Body == nil {
		r.Body = http.NoBody
	}
	r.Body = http.MaxBytesReader(w, r.Body, int64(q.config.MaxPayload))
	if q.config.Payload == nil {
		return io.ReadAll(r.Body)
	}
	if r.MultipartForm == nil {
		defer func() { // the server cleans up only after its own copy of the request
			if r.MultipartForm != nil {
				_ = r.MultipartForm.RemoveAll()
			}
		}()
	}
	if payload, err = q.config.Payload(r); err == nil && len(payload) > q.config.MaxPayload {
		err = ErrTooLarge
	}
	return payload, err
}

func (q *Queue) refuse(w http.ResponseWriter, r *http.Request, err error) {
	rej, ok := errors.AsType[*scupper.Rejection](err)
	if !ok {
		rej = &scupper.Rejection{Guard: q.base.Name, Reason: scupper.ReasonStoreUnavailable, Status: http.StatusServiceUnavailable, RetryAfter: time.Second}
	}
	q.base.Refuse(w, r, rej)
}

// StatusHandler describes the job whose ID ends the path, to the key that submitted it.
// Anyone else gets 404. It never shows a job's payload or error.
func (q *Queue) StatusHandler() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		key := q.config.Key(r)
		job, err := q.Status(r.Context(), key, strings.ToUpper(path.Base(r.URL.Path)))
		switch {
		case errors.Is(err, ErrNotFound) || !known(key) || q.foreign(w, r, job):
			w.Header().Set("Cache-Control", "no-store")
			http.NotFound(w, r)
		case err != nil:
			q.refuse(w, r, err)
		default:
			writeStatus(w, http.StatusOK, status{job.ID, job.State, job.Attempts, job.Created.UTC()})
		}
	})
}

type status struct {
	ID       string    `json:"id"`
	State    State     `json:"state,omitzero"`
	Attempts int       `json:"attempts,omitzero"`
	Created  time.Time `json:"created,omitzero"`
}

func writeStatus(w http.ResponseWriter, code int, s status) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(s) // fails only if the client has gone
}
