package admin

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"
)

// ServeHTTP serves the page at a path that ends in a slash, and the API beside it.
func (c *Console) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	operator, allowed := "", true
	if c.authorize != nil {
		operator, allowed = c.authorize(r)
	}
	name := strings.ToLower(r.URL.Path[strings.LastIndexByte(r.URL.Path, '/')+1:])
	a, isAction := actions[name]
	reading := r.Method == http.MethodGet || r.Method == http.MethodHead
	switch {
	case !allowed:
		w.Header().Set("WWW-Authenticate", `Basic realm="scupper"`)
		fail(w, http.StatusUnauthorized, "not authorised")
	case reading && name == "":
		servePage(w)
	case reading && name == "state":
		writeJSON(w, http.StatusOK, c.state(r.Context()))
	case reading && name == "dead-letters":
		c.listDead(w, r)
	case !isAction:
		fail(w, http.StatusNotFound, "there is no such page or action")
	case r.Method != http.MethodPost && r.Method != http.MethodPut && r.Method != http.MethodDelete:
		w.Header().Set("Allow", "POST, PUT, DELETE")
		fail(w, http.StatusMethodNotAllowed, "use POST to make a change and DELETE to end it")
	case c.authorize == nil:
		fail(w, http.StatusForbidden, "the console is read-only, since it has no Config.Authorize")
	case c.origins.Check(r) != nil:
		fail(w, http.StatusForbidden, "a change cannot come from another site")
	default:
		c.act(w, r, operator, name, a)
	}
}

func (c *Console) act(w http.ResponseWriter, r *http.Request, operator, name string, a action) {
	o, err := c.readOrder(w, r, name, a)
	// An action that does not last has nothing to undo.
	if err == nil && (!o.undo || slices.Contains(a.fields, "for")) {
		err = a.do(c, context.WithoutCancel(r.Context()), o)
	}
	if _, wrong := errors.AsType[mistake](err); wrong {
		fail(w, http.StatusBadRequest, err.Error())
		return
	}
	c.logger.Warn("scupper: an operator made a change", "operator", operator, "action", name, "guard", o.Guard,
		"subject", o.Subject, "value", o.Value, "for", o.lasts, "undo", o.undo, "jobs", o.jobs, "error", err)
	if err != nil {
		fail(w, http.StatusBadGateway, err.Error())
		return
	}
	writeJSON(w, http.StatusOK, struct {
		OK   bool `json:"ok"`
		Jobs int  `json:"jobs"`
	}{true, o.jobs})
}

type state struct {
	Writable bool         `json:"writable"`
	Fleet    bool         `json:"fleet"`
	Guards   []guardState `json:"guards"`
	Clients  []client     `json:"clients"`
	Settings []setting    `json:"settings"`
}

type guardState struct {
	reading
	Kind    string   `json:"kind"`
	Served  []uint64 `json:"served"`
	Refused []uint64 `json:"refused"`
}

func (c *Console) state(ctx context.Context) state {
	ctx, cancel := context.WithTimeout(ctx, time.Second) // the page must work while Redis hangs
	defer cancel()
	members := c.all()
	guards := make([]guardState, len(members))
	var queues sync.WaitGroup
	for i, m := range members {
		guards[i] = guardState{reading: m.read(), Kind: m.kind}
		m.mu.Lock()
		guards[i].Served, guards[i].Refused = append([]uint64{}, m.served...), append([]uint64{}, m.refused...)
		m.mu.Unlock()
		if m.queue != nil {
			queues.Go(func() { readQueue(ctx, m.queue, &guards[i].reading) })
		}
	}
	queues.Wait()
	return state{c.authorize != nil, c.settings.shared, guards, c.refused.top(), c.settings.inForce()}
}

// listDead lists the oldest dead letters, without their payloads.
func (c *Console) listDead(w http.ResponseWriter, r *http.Request) {
	m, err := c.pickMember(strings.TrimSpace(r.URL.Query().Get("guard")), "queue")
	if err != nil {
		fail(w, http.StatusBadRequest, err.Error())
		return
	}
	jobs, err := m.queue.DeadLetters(r.Context(), 0, 100)
	if err != nil {
		fail(w, http.StatusBadGateway, err.Error())
		return
	}
	type letter struct {
		ID       string    `json:"id"`
		Attempts int       `json:"attempts"`
		Created  time.Time `json:"created"`
		Error    string    `json:"error"`
	}
	letters := make([]letter, len(jobs))
	for i, job := range jobs {
		letters[i] = letter{job.ID, job.Attempts, job.Created, job.LastError}
	}
	writeJSON(w, http.StatusOK, letters)
}

func fail(w http.ResponseWriter, status int, message string) {
	writeJSON(w, status, map[string]string{"error": message})
}

func writeJSON[T any](w http.ResponseWriter, status int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // fails only if the client has gone
}
