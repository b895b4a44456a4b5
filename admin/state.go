package admin

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"time"
)

type state struct {
	Writable bool         `json:"writable"`
	Fleet    bool         `json:"fleet"`
	Guards   []guardState `json:"guards"`
	Clients  []client     `json:"clients"`
	Settings []setting    `json:"settings"`
	Blocks   int          `json:"blocks"` // Settings lists only the latest

	Problems map[string]string `json:"problems"`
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
	problems := map[string]string{}
	for name, text := range c.problems.Range {
		problems[name.(string)] = text.(string)
	}
	settings, blockCount := c.inForce()
	return state{c.authorize != nil, c.settings.shared, guards, c.refused.top(), settings, blockCount, problems}
}

// SetProblem shows an error at the top of the page, such as that of a policy file, until
// it is called again with the same name. A nil error clears it.
func (c *Console) SetProblem(name string, err error) {
	if err == nil {
		c.problems.Delete(name)
		return
	}
	c.problems.Store(name, err.Error())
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
