package ratelimit

import (
	"context"
	"net/http"
	"slices"
	"sync/atomic"

	"github.com/scupper-go/scupper/internal/guard"
	"github.com/scupper-go/scupper/internal/record"
)

// firstResponses is how many of a handler's responses are watched before it is known not to be a proxy.
const firstResponses = 16

// headerKeeper serves admitted requests, and sees that their limit headers reach the client. A
// ReverseProxy clears the header map after a 1xx, and adds its upstream's limit headers to ours.
//
// Mending that takes a wrapper around the response, which costs as much as the limiter does. So
// it wraps a handler's first responses, and all of them once it has seen one that was relayed.
type headerKeeper struct {
	style  Headers
	next   http.Handler
	relays atomic.Bool
	served atomic.Uint32
}

// serve runs the handler in ctx, or in r's context if that is nil.
func (k *headerKeeper) serve(ctx context.Context, w http.ResponseWriter, r *http.Request) {
	if k.style == HeadersNone {
		guard.ServeWith(ctx, k.next, w, r)
		return
	}
	h := w.Header()
	before := len(h)
	switch {
	case k.watches():
		k.serveWatched(ctx, w, r)
	case ctx == nil:
		k.next.ServeHTTP(w, r)
	default:
		guard.ServeWith(ctx, k.next, w, r)
	}
	// net/http keeps its own Date out of the map, so one that is there has come from another server.
	if len(h) != before && !k.relays.Load() && h["Date"] != nil {
		k.relays.Store(true)
	}
}

func (k *headerKeeper) watches() bool {
	if k.served.Load() < firstResponses {
		k.served.Add(1)
		return true
	}
	return k.style == HeadersLegacy || k.relays.Load()
}

func (k *headerKeeper) serveWatched(ctx context.Context, w http.ResponseWriter, r *http.Request) {
	kept := &keptHeaders{keeper: k}
	for i, name := range k.style.names() {
		kept.values[i] = w.Header()[name]
	}
	w, rec := record.Track(w)
	kept.outer = rec.BeforeHeaders(kept)
	defer rec.EndHook(w, kept.outer)
	guard.ServeWith(ctx, k.next, w, r)
}

// keptHeaders is the limit headers of one response, as they were before its handler ran.
type keptHeaders struct {
	keeper *headerKeeper
	values [3][]string // in the order of Headers.names
	outer  record.HeaderHook
}

// SetHeaders implements [record.HeaderHook].
func (k *keptHeaders) SetHeaders(status int, h http.Header) {
	style, changed := k.keeper.style, false
	for i, name := range style.names() {
		changed = changed || !slices.Equal(h[name], k.values[i])
	}
	if changed {
		for i, name := range style.names() {
			if len(k.values[i]) > 0 {
				h[name] = slices.Concat(k.values[i], h[name])
			}
		}
		style.keepLowest(h)
	}
	if k.outer != nil {
		k.outer.SetHeaders(status, h)
	}
}
