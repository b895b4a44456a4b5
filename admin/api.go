package admin

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strings"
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

func fail(w http.ResponseWriter, status int, message string) {
	writeJSON(w, status, map[string]string{"error": message})
}

func writeJSON[T any](w http.ResponseWriter, status int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // fails only if the client has gone
}
