package record

import (
	"net/http"
	"sync"

	"github.com/scupper-go/scupper/internal/stripe"
)

// Loan is the memory of a request's first wrapper, which [Borrow] has lent. A nil *Loan is valid.
type Loan struct {
	writer writer
	facts  Facts
}

func newLoan() *Loan { return &Loan{facts: Facts{Stripe: stripe.Local()}} }

var loans = sync.Pool{New: func() any { return newLoan() }}

func (l *Loan) wrap(w http.ResponseWriter) *writer {
	l.writer.ResponseWriter, l.writer.record.facts = w, &l.facts
	return &l.writer
}

// Borrow is [Track] for a guard that knows when the request ends, and then calls [Loan.Return]. It
// allocates nothing.
func Borrow(w http.ResponseWriter) (http.ResponseWriter, *Record, *Loan) {
	if tracked := join(w); tracked != nil {
		return tracked, &tracked.record, nil
	}
	loan := loans.Get().(*Loan)
	return loan.wrap(w), &loan.writer.record, loan
}

// Return ends the loan, once the handler has returned. It must not be deferred: a handler that panics
// may leave goroutines behind that hold the writer.
func (l *Loan) Return() {
	if l != nil {
		l.recycle()
	}
}

// recycle leaves alone the wrappers of streams and failures. Those are the requests whose handlers, against
// net/http's rules, are sometimes still writing, and what they write must not reach another client.
func (l *Loan) recycle() {
	if l.facts.Stream() || l.facts.Late || l.writer.record.Status() >= http.StatusInternalServerError && l.facts.Rejection == nil {
		return
	}
	kept := l.facts.Stripe
	*l = Loan{}
	l.facts.Stripe = kept
	loans.Put(l)
}
