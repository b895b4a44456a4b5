package guard

import (
	"context"
	"net/http"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/internal/record"
)

// Priority returns r's priority: from the guard's own function if it has one,
// else from the context.
func Priority(rank func(*http.Request) scupper.Priority, r *http.Request) scupper.Priority {
	if rank != nil {
		return rank(r)
	}
	return scupper.PriorityFrom(r.Context())
}

// Facts returns the parts of a record that only guards may set.
func Facts(rec *scupper.Record) *record.Facts { return (*record.Record)(rec).Facts() }

// Route returns the pattern of r's route for the event of a guard with no route function: from a guard
// further out, or else from the router.
func Route(w http.ResponseWriter, r *http.Request) string {
	if pattern := scupper.RecordOf(w).Route(); pattern != "" { // cmp.Or would allocate
		return pattern
	}
	return r.Pattern
}

// ServeWith serves r under another context, or under its own if that is nil.
func ServeWith(ctx context.Context, next http.Handler, w http.ResponseWriter, r *http.Request) {
	if ctx == nil {
		next.ServeHTTP(w, r)
		return
	}
	inner := r.WithContext(ctx)
	defer HandBack(r, inner)
	next.ServeHTTP(w, inner)
}

// HandBack gives r what a handler has set on inner, its shallow copy. net/http removes
// an upload's temporary files only if it finds them on the request that it made, and
// middleware further out reads the route's pattern there.
func HandBack(r, inner *http.Request) {
	if inner.MultipartForm != nil {
		r.MultipartForm = inner.MultipartForm
	}
	if inner.Pattern != r.Pattern {
		r.Pattern = inner.Pattern
	}
}
