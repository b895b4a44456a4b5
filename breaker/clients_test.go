package breaker_test

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/breaker"
	. "github.com/scupper-go/scupper/internal/testkit"
)

// work is how a dependency treats one call.
type work struct {
	takes time.Duration
	fails bool
}

var (
	healthy      = work{takes: 20 * ms}
	misbehaviour = map[string]work{"failing": {ms, true}, "slow": {3 * sec, false}, "hanging": {time.Hour, true}}
)

func (w work) ServeHTTP(rw http.ResponseWriter, _ *http.Request) {
	time.Sleep(w.takes)
	if w.fails {
		rw.WriteHeader(http.StatusInternalServerError)
	}
}

// way makes a call for a client through one interface, and reports whether it was let through.
type way func(b *breaker.Breaker, client int, w work) bool

func from(client int) *http.Request {
	r := Request("GET http://a.test/")
	r.RemoteAddr = fmt.Sprintf("203.0.113.%d:%d", client, 1024+rand.IntN(1000))
	return r
}

func do(b *breaker.Breaker, client int, w work) bool {
	return ReasonOf(b.Do(scupper.WithClient(context.Background(), strconv.Itoa(client)), "", func(context.Context) error {
		time.Sleep(w.takes)
		return map[bool]error{true: errDown}[w.fails]
	})) == 0
}

var ways = map[string]way{
	"Do": do,
	"Handler": func(b *breaker.Breaker, client int, w work) bool {
		return Serve(b.Handler(w), from(client)).Code != http.StatusServiceUnavailable
	},
	"gateway": func(b *breaker.Breaker, client int, w work) bool {
		_, err := b.Transport(Direct(w)).RoundTrip(from(client))
		return err == nil
	},
	"Transport behind a Handler": func(b *breaker.Breaker, client int, w work) (admitted bool) {
		Serve(b.Handler(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
			scupper.RecordOf(rw).MarkStream() // so that only the Transport judges
			_, err := b.Transport(Direct(w)).RoundTrip(Must(http.NewRequestWithContext(r.Context(), "GET", "http://a.test/", nil)))
			admitted = err == nil
		})), from(client))
		return admitted
	},
}

// offer starts a call at even intervals for a time, and returns how many were refused.
func offer(every, lasts time.Duration, call func(i int) bool) int64 {
	var refused atomic.Int64
	var calls sync.WaitGroup
	for i := range int(lasts / every) {
		calls.Go(func() {
			if !call(i) {
				refused.Add(1)
			}
		})
		time.Sleep(every)
	}
	calls.Wait()
	return refused.Load()
}

func TestOneClientOpensItForNobodyElse(t *testing.T) {
	for via, call := range ways {
		for kind, bad := range misbehaviour {
			for _, every := range []time.Duration{100 * ms, 4 * sec} {
				for _, headStart := range []time.Duration{-5 * sec, 5 * sec} {
					with(t, fmt.Sprint(via, " ", kind, " ", every, " ", headStart), breaker.Config{}, func(r rig) {
						Parallel(2, func(side int) {
							if side == 0 {
								time.Sleep(-headStart)
								offer(50*ms, 20*sec, func(int) bool { return call(r.Breaker, 200, bad) })
								return
							}
							time.Sleep(headStart)
							Equal(r.t, "refused", offer(every, 20*sec, func(i int) bool { return call(r.Breaker, i%100, healthy) }), 0)
						})
					})
				}
			}
		}
	}
}

func TestTheClientToBlameIsHeldWhileTheCircuitShowsClosed(t *testing.T) {
	with(t, "", breaker.Config{}, func(r rig) {
		refused := offer(10*ms, 10*sec, func(i int) bool {
			if i%4 == 0 {
				return do(r.Breaker, i, healthy)
			}
			return do(r.Breaker, -1, misbehaviour["failing"])
		})
		Equal(r.t, "most of its calls are refused", refused > 650 && refused < 750, true)
		Equal(r.t, "states", r.States(), "")
		Equal(r.t, "held", r.Stats().HeldClients, 1)
	})
}

func TestAnOutageOpensItForAnyNumberOfClients(t *testing.T) {
	for _, clients := range []int{1, 2, 3, 100} {
		for kind, within := range map[string]time.Duration{"failing": 1100 * ms, "hanging": 1100 * ms} {
			with(t, fmt.Sprint(clients, " ", kind), breaker.Config{}, func(r rig) {
				offer(10*ms, 10*sec, func(i int) bool { return do(r.Breaker, i%clients, healthy) })
				time.AfterFunc(within, func() {
					r.is(breaker.StateOpen)
					for client := range clients {
						Equal(r.t, "admitted", do(r.Breaker, client, work{}), false)
					}
				})
				offer(10*ms, 2*sec, func(i int) bool { return do(r.Breaker, i%clients, misbehaviour[kind]) })
				offer(10*ms, 40*sec, func(i int) bool { return do(r.Breaker, i%clients, healthy) })
				r.is(breaker.StateClosed)
				Equal(r.t, "held", r.Stats().HeldClients, 0)
			})
		}
	}
}

func TestALongOutageLetsFewProbesThrough(t *testing.T) {
	with(t, "", breaker.Config{}, func(r rig) {
		refused := offer(20*ms, time.Minute, func(i int) bool { return do(r.Breaker, i%100, misbehaviour["failing"]) })
		Equal(r.t, "under 50 calls were made", 3000-refused < 50, true)
		Equal(r.t, "closed meanwhile", strings.Contains(r.States(), "normal"), false)
	})
}

func TestOneClientCannotKeepItOpen(t *testing.T) {
	for kind, bad := range misbehaviour {
		for probes, within := range map[int]time.Duration{1: 2300 * ms, 3: 1300 * ms} {
			with(t, fmt.Sprint(kind, " ", probes), breaker.Config{Probes: probes}, func(r rig) {
				do(r.Breaker, 0, healthy)
				for client := range 19 {
					do(r.Breaker, client, work{fails: true})
				}
				r.is(breaker.StateOpen)
				Parallel(2, func(side int) {
					if side == 0 {
						offer(5*ms, 10*sec, func(int) bool { return do(r.Breaker, 200, bad) })
						return
					}
					time.Sleep(7 * ms)
					refused := offer(100*ms, 10*sec, func(i int) bool { return do(r.Breaker, i, healthy) })
					Equal(r.t, "refused only at first", time.Duration(refused)*100*ms <= within, true)
				})
			})
		}
	}
}

func TestQuickCallsOfOneClientDoNotMakeTheOthersSlow(t *testing.T) {
	with(t, "", breaker.Config{}, func(r rig) {
		ordinary := func(i int) bool { return do(r.Breaker, i, work{takes: 3 * sec}) }
		offer(100*ms, 5*sec, ordinary)
		offer(ms, sec, func(int) bool { return do(r.Breaker, 200, work{}) })
		Equal(r.t, "refused", offer(100*ms, 10*sec, ordinary), 0)
	})
}

func TestParkedCallsOfOneClientHideNoOutage(t *testing.T) {
	with(t, "", breaker.Config{}, func(r rig) {
		Parallel(1001, func(side int) {
			if side > 0 {
				time.Sleep(sec)
				do(r.Breaker, 200, work{takes: time.Hour})
				return
			}
			offer(100*ms, 5*sec, func(i int) bool { return do(r.Breaker, i, healthy) })
			refused := offer(100*ms, 2*sec, func(i int) bool { return do(r.Breaker, i, misbehaviour["failing"]) })
			Equal(r.t, "some were refused", refused > 0, true)
		})
	})
}

func TestAnOutageOpensItForClientsThatComeOneAfterAnother(t *testing.T) {
	with(t, "", breaker.Config{}, func(r rig) {
		refused := offer(10*ms, 20*sec, func(i int) bool { return do(r.Breaker, i/20, misbehaviour["failing"]) })
		Equal(r.t, "under 100 calls were made", 2000-refused < 100, true)
		offer(10*ms, 40*sec, func(i int) bool { return do(r.Breaker, i/20, healthy) })
		r.is(breaker.StateClosed)
	})
}

func TestClientsThatFailBetweenSuccessesAreHeldOneByOne(t *testing.T) {
	with(t, "", breaker.Config{}, func(r rig) {
		for client := range 5 {
			offer(10*ms, 300*ms, func(int) bool { return do(r.Breaker, client, misbehaviour["failing"]) })
			Equal(r.t, "admitted", do(r.Breaker, 100, healthy), true)
		}
	})
}

func TestAResponseThatAGuardBreaksOffIsNoFailure(t *testing.T) {
	with(t, "", breaker.Config{Failures: 1}, func(r rig) {
		defer func() {
			Equal(r.t, "panicked", recover() != nil, true)
			r.is(breaker.StateClosed)
		}()
		r.Handler(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(http.StatusOK)
			scupper.RecordOf(w).SetRejection(&scupper.Rejection{Reason: scupper.ReasonRecalled})
			panic(http.ErrAbortHandler)
		})).ServeHTTP(httptest.NewRecorder(), from(1))
	})
}

// trickle is an upload that brings a byte at even intervals until it is told to end.
type trickle struct {
	every time.Duration
	until time.Time
}

func (t trickle) Read(p []byte) (int, error) {
	time.Sleep(t.every)
	if time.Now().After(t.until) {
		return 0, io.EOF
	}
	return copy(p, "x"), nil
}

// slowReader is a client that takes its time over a response.
type slowReader struct {
	http.ResponseWriter
	takes time.Duration
}

func (s slowReader) Write(p []byte) (int, error) {
	time.Sleep(s.takes)
	return len(p), nil
}

var echo = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
	body := Must(io.ReadAll(r.Body))
	w.WriteHeader(http.StatusOK)
	_, _ = w.Write(body)
})

func upload(client int, every, lasts time.Duration) *http.Request {
	r := from(client)
	r.Method, r.ContentLength, r.Body = http.MethodPost, -1, io.NopCloser(trickle{every, time.Now().Add(lasts)})
	return r
}

// slowClients make one call that lasts for a time, at the client's own pace.
var slowClients = map[string]func(b *breaker.Breaker, client int, lasts time.Duration){
	"trickled upload": func(b *breaker.Breaker, client int, lasts time.Duration) {
		Serve(b.Handler(echo), upload(client, 300*ms, lasts))
	},
	"trickled upload through a gateway": func(b *breaker.Breaker, client int, lasts time.Duration) {
		if response, err := b.Transport(Direct(echo)).RoundTrip(upload(client, 300*ms, lasts)); err == nil {
			_ = response.Body.Close()
		}
	},
	"stalled upload": func(b *breaker.Breaker, client int, lasts time.Duration) {
		Serve(b.Handler(echo), upload(client, lasts+1, lasts))
	},
	"slow download": func(b *breaker.Breaker, client int, lasts time.Duration) {
		b.Handler(echo).ServeHTTP(slowReader{httptest.NewRecorder(), lasts}, from(client))
	},
}

// halfOpen has so many clients get responses that break off, so that probes last until their bodies end.
func (r rig) halfOpen(clients int) {
	for i := 0; r.State("") == breaker.StateClosed; i++ {
		Panics(func() {
			Serve(r.Handler(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				w.WriteHeader(http.StatusOK)
				panic(http.ErrAbortHandler)
			})), from(i%clients))
		})
	}
	time.Sleep(sec)
	r.is(breaker.StateHalfOpen)
}

func oneCircuit(*http.Request) string { return "" }

func TestASlowClientCannotKeepItHalfOpen(t *testing.T) {
	for kind, slowCall := range slowClients {
		for _, probes := range []int{1, 2, 3} {
			for _, clients := range []int{1, 100} { // with one, all share the slow client's key
				with(t, fmt.Sprint(kind, " ", probes, " ", clients), breaker.Config{Probes: probes, Key: oneCircuit}, func(r rig) {
					r.halfOpen(clients)
					Parallel(1+probes, func(side int) {
						if side > 0 {
							slowCall(r.Breaker, 0, time.Minute)
							return
						}
						time.Sleep(7 * ms)
						refused := offer(100*ms, 20*sec, func(i int) bool { return ways["Handler"](r.Breaker, (1+i%99)%clients, healthy) })
						Equal(r.t, "refused only in the first second", refused <= 10, true)
						r.is(breaker.StateClosed)
					})
				})
			}
		}
	}
}

func TestItClosesWhenEveryClientIsSlow(t *testing.T) {
	for kind, slowCall := range slowClients {
		for _, clients := range []int{1, 100} {
			with(t, fmt.Sprint(kind, " ", clients), breaker.Config{Key: oneCircuit}, func(r rig) {
				r.halfOpen(clients)
				time.AfterFunc(17*sec, func() { r.is(breaker.StateClosed) })
				offer(100*ms, 20*sec, func(i int) bool {
					slowCall(r.Breaker, i%clients, 15*sec)
					return true
				})
			})
		}
	}
}

func TestTrickledUploadsHideNoOutage(t *testing.T) {
	with(t, "", breaker.Config{}, func(r rig) {
		Parallel(201, func(side int) {
			if side > 0 {
				slowClients["trickled upload"](r.Breaker, 200, 10*sec)
				return
			}
			offer(100*ms, 5*sec, func(i int) bool { return do(r.Breaker, i, healthy) })
			refused := offer(100*ms, 2*sec, func(i int) bool { return do(r.Breaker, i, misbehaviour["failing"]) })
			Equal(r.t, "some were refused", refused > 0, true)
		})
	})
}

func TestAPeersAddressIsReadWithoutAllocating(t *testing.T) {
	b, r := Must(breaker.New(breaker.Config{Failures: 1, OpenFor: time.Hour, Key: oneCircuit})), from(1)
	do(b, 200, work{fails: true})
	response := &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}
	transport := b.Transport(RoundTripper(func(*http.Request) (*http.Response, error) { return response, nil }))
	Equal(t, "allocations while another client is held", testing.AllocsPerRun(1000, func() { Must(transport.RoundTrip(r)) }), 0)
}
