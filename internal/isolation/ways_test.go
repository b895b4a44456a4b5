package isolation

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/scupper-go/scupper"
	. "github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/shed"
)

type (
	middleware = func(http.Handler) http.Handler
	wrapper    = func(http.RoundTripper) http.RoundTripper
)

func (c *call) request(ctx context.Context, method string) *http.Request {
	id := strconv.Itoa(c.id)
	r := Must(http.NewRequestWithContext(ctx, method, "http://orders/items", http.NoBody))
	if method != http.MethodGet {
		r.Body, r.ContentLength = io.NopCloser(strings.NewReader(id)), int64(len(id))
	}
	r.Header["Call"], r.RemoteAddr = []string{id}, c.address+":4000"
	return r
}

func (w *world) find(id string) *call {
	c, _ := w.calls.Load(Must(strconv.Atoi(id)))
	return c.(*call)
}

// ServeHTTP is the dependency.
func (w *world) ServeHTTP(rw http.ResponseWriter, r *http.Request) {
	if w.find(r.Header.Get("Call")).run(r.Context()) != nil {
		rw.WriteHeader(http.StatusServiceUnavailable)
	}
}

func serving(h http.Handler, method string) way {
	return func(ctx context.Context, c *call) bool {
		return Serve(h, c.request(ctx, method)).Code < http.StatusMultipleChoices && ctx.Err() == nil
	}
}

func (w *world) handler(guard middleware, method string) way { return serving(guard(w), method) }

func fetch(transport http.RoundTripper, r *http.Request) error {
	response, err := transport.RoundTrip(r)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if _, err = io.Copy(io.Discard, response.Body); err == nil && response.StatusCode != http.StatusOK {
		return fmt.Errorf("status %d", response.StatusCode)
	}
	return err
}

// gateway passes on each request as a proxy does, with no guard before it.
func (w *world) gateway(guard wrapper) way {
	transport := guard(Direct(w))
	return func(ctx context.Context, c *call) bool {
		return fetch(transport, c.request(ctx, http.MethodGet)) == nil
	}
}

// behind does some work in a handler, with a guard further out that refuses nothing, but knows the client.
func (w *world) behind(work func(context.Context, *call) error) way {
	outer := Must(shed.NewDeadlines(shed.DeadlinesConfig{Default: time.Minute}))
	return serving(outer.Handler(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		if work(r.Context(), w.find(r.Header.Get("Call"))) != nil {
			rw.WriteHeader(http.StatusBadGateway)
		}
	})), http.MethodGet)
}

// transport makes a new outgoing request for each incoming one.
func (w *world) transport(guard wrapper) way {
	transport := guard(Direct(w))
	return w.behind(func(ctx context.Context, c *call) error {
		r := c.request(ctx, http.MethodGet)
		r.RemoteAddr = ""
		return fetch(transport, r)
	})
}

// plain does some work for a client that the program names.
func plain(work func(context.Context, *call) error) way {
	return func(ctx context.Context, c *call) bool { return work(scupper.WithClient(ctx, c.address), c) == nil }
}
