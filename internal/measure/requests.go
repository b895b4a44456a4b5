package measure

import (
	"cmp"
	"net/http"
	"strconv"

	"github.com/scupper-go/scupper/internal/memo"
	"github.com/scupper-go/scupper/internal/record"
	"github.com/scupper-go/scupper/internal/series"
	"github.com/scupper-go/scupper/internal/stripe"
)

// unknownRoute labels a request whose pattern could not be learnt.
const unknownRoute = "unknown"

type requestMetrics struct {
	bounds   []float64
	methods  rpcMethods
	inFlight series.Table[string, *stripe.Counter]
	finished series.Table[requestKey, *finished]
}

type requestKey struct {
	route   string
	status  int16
	method  uint8 // an index of methods
	refused bool
}

func (k requestKey) mayBeGood() bool { return !k.refused && k.status < http.StatusInternalServerError }

var methods = [...]string{
	http.MethodGet, http.MethodPost, http.MethodPut, http.MethodDelete, http.MethodPatch,
	http.MethodHead, http.MethodOptions, http.MethodConnect, http.MethodTrace, Other,
}

func methodIndex(method string) (index uint8) {
	for int(index) < len(methods)-1 && methods[index] != method {
		index++
	}
	return index
}

func (m *requestMetrics) define(bounds []float64) {
	m.bounds = bounds
	m.inFlight.Make = func(string) *stripe.Counter { return new(stripe.Counter) }
	m.inFlight.Overflow = func(string) string { return Other }
	m.finished.Make = func(requestKey) *finished { return new(finished) }
	m.finished.Overflow = func(k requestKey) requestKey {
		k.route = Other
		return k
	}
}

func (m *requestMetrics) readInFlight(add func(Labels, float64)) {
	for route, counter := range m.inFlight.All() {
		add(Labels{Label(route)}, float64(counter.Sum()))
	}
}

func (m *requestMetrics) readFinished(add func(Labels, float64)) {
	for k, f := range m.finished.All() {
		t := newTotals(m.bounds).add(f)
		add(Labels{Label(k.route), methods[k.method], strconv.Itoa(int(k.status)), strconv.FormatBool(k.refused)}, float64(t.Timed+t.untimed))
	}
}

func (m *requestMetrics) readGood(add func(Labels, float64)) {
	for k, f := range m.finished.All() {
		if k.mayBeGood() {
			add(Labels{Label(k.route)}, float64(newTotals(m.bounds).add(f).good))
		}
	}
}

// Handler counts and times the requests that reach next.
func (m *Meter) Handler(next http.Handler) http.Handler {
	stage := memo.Before(next)
	return stage.Handler(func(w http.ResponseWriter, r *http.Request) {
		w, rec, loan := record.Borrow(w)
		m.serve(stage.Open(rec.Memo()), next, w, rec, r)
		loan.Return()
	})
}

func (m *Meter) serve(known memo.View, next http.Handler, w http.ResponseWriter, rec *record.Record, r *http.Request) {
	began, facts := known.Arrived(), rec.Facts()
	facts.Expect(w, r)
	if m.route != nil {
		facts.Route = known.Get(m.route, r)
	}
	inFlight := m.inFlight.Get(routeOf(facts, r)).At(facts.Stripe)
	inFlight.Add(1)
	status := http.StatusInternalServerError
	defer func() {
		inFlight.Add(-1)
		key := requestKey{m.methods.routeOf(routeOf(facts, r), status, rec, r), int16(status), methodIndex(r.Method), facts.Rejection != nil}
		cell := m.finished.Get(key).at(facts.Stripe, m.bounds)
		if key.refused || facts.Stream() {
			cell.untimed.Add(1)
		} else {
			seconds := (known.Ended() - began).Seconds()
			cell.observe(seconds, m.bounds)
			if m.timeRequest != nil {
				m.timeRequest(r.Context(), key.route, seconds)
			}
		}
		if key.mayBeGood() && (facts.Stream() || !facts.Late && r.Context().Err() == nil) {
			cell.good.Add(1)
		}
	}()
	next.ServeHTTP(w, r)
	status = cmp.Or(rec.Status(), http.StatusOK)
}

func routeOf(facts *record.Facts, r *http.Request) string {
	if facts.Route != "" {
		return facts.Route
	}
	if r.Pattern == "" || r.Method == http.MethodConnect { // whose Pattern can be the client's own path
		return unknownRoute
	}
	return r.Pattern
}

// Durations returns the times of the requests, by the label of their route.
func (m *requestMetrics) Durations() map[string]*Totals {
	byRoute := map[string]*Totals{}
	for k, f := range m.finished.All() {
		if k.refused {
			continue
		}
		route := Label(k.route)
		if byRoute[route] == nil {
			byRoute[route] = newTotals(m.bounds)
		}
		byRoute[route].add(f)
	}
	return byRoute
}
