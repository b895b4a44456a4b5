package shed_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/scupper-go/scupper/internal/overload"
	. "github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/keyfunc"
	"github.com/scupper-go/scupper/shed"
	"github.com/scupper-go/scupper/store"
)

// from returns requests from so many clients in turn.
func from(name string, clients int, line string) func(int) *http.Request {
	return func(n int) *http.Request { return Request(line, "Client", name+strconv.Itoa(n%clients)) }
}

func TestStatsShowEachKindOfRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db, s := make(database, 10), Must(shed.New(shed.Config{Key: keyfunc.Header("Client")}))
		h := s.Handler(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			takes := 2 * ms
			if r.URL.Query().Has("filter") {
				takes = 50 * ms
			}
			_ = db.query(r.Context(), takes)
		}))
		users := stream(h, 10*ms, 6*time.Second, from("user", 100, "GET /v1/posts/7?page=2"))
		time.Sleep(3 * time.Second)
		stream(h, ms, 3*time.Second, from("bot", 5000, "GET /v1/posts/8?page=1&filter=a&page=3"))()
		Equal(t, "users served", users(), 100)

		stats := s.Stats()
		dear, cheap := stats.Kinds[0], stats.Kinds[1]
		Equal(t, "kinds", len(stats.Kinds), 2)
		Equal(t, "the cheap kind", cheap, shed.KindStats{Name: "GET /v1/posts/*?page", Cost: cheap.Cost, Admitted: 600})
		Equal(t, "the dear kind", dear.Name, "GET /v1/posts/*?filter&page")
		Equal(t, "its refusals", dear.Refused, stats.Refused)
		if cheap.Cost < ms || cheap.Cost > 5*ms || dear.Cost < 45*ms || dear.Cost > 100*ms {
			t.Errorf("costs = %v and %v, want about 2ms and 50ms", cheap.Cost, dear.Cost)
		}
	})
}

func TestKindsAreBoundedAndShowNoSecrets(t *testing.T) {
	s := Must(shed.New(shed.Config{}))
	h := s.Handler(OK)
	Serve(h, Request("GET /reset/token123/%00%0A%FF?key456&q=secret"))
	Equal(t, "name", s.Stats().Kinds[0].Name, "GET /reset/*/\uFFFD\uFFFD\uFFFD?*&q")
	for i := range 20_000 {
		word := strings.Map(func(digit rune) rune { return digit - '0' + 'a' }, strconv.Itoa(i))
		Serve(h, Request("GET /"+word+"?"+strings.Repeat(word+"&", 50)))
	}
	Equal(t, "bounded", len(s.Stats().Kinds) <= 1025, true)
}

// slowly takes a second over each read and write.
type slowly struct {
	*httptest.ResponseRecorder
	io.Reader
}

func (s slowly) Read(p []byte) (int, error) {
	time.Sleep(time.Second)
	return s.Reader.Read(p)
}

func (s slowly) Write(p []byte) (int, error) {
	time.Sleep(time.Second)
	return len(p), nil
}

func TestASlowClientsTimeIsNotACost(t *testing.T) {
	page := strings.Repeat("x", 1<<16)
	for name, test := range map[string]struct {
		handle func(http.ResponseWriter, *http.Request)
		cost   time.Duration
	}{
		"upload":   {func(_ http.ResponseWriter, r *http.Request) { _, _ = io.ReadAll(r.Body) }, 5 * ms},
		"download": {func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte(page)) }, 5 * ms},
		"a copy from a slow source": {func(w http.ResponseWriter, _ *http.Request) {
			_, _ = w.Write([]byte(page))
			_, _ = io.Copy(w, slowly{Reader: strings.NewReader("")})
		}, time.Second + 5*ms},
	} {
		synctest.Test(t, func(t *testing.T) {
			s, client := Must(shed.New(shed.Config{})), slowly{httptest.NewRecorder(), strings.NewReader("form")}
			r := httptest.NewRequest("POST", "/", client)
			s.Handler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				time.Sleep(5 * ms)
				test.handle(w, r)
			})).ServeHTTP(client, r)
			Equal(t, name, s.Stats().Kinds[0].Cost.Round(ms), test.cost)
		})
	}
}

func TestAFlushDoesNotMakeAStream(t *testing.T) {
	for _, first := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			db := make(database, 10)
			h := Must(shed.New(shed.Config{Key: keyfunc.Header("Client")})).Handler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if first {
					w.(http.Flusher).Flush()
				}
				_ = db.query(r.Context(), 20*ms)
				w.(http.Flusher).Flush()
			}))
			users := stream(h, 10*ms, 5*time.Second, from("user", 50, "GET /"))
			time.Sleep(2 * time.Second)
			stream(h, ms/2, 3*time.Second, from("bot", 5000, "GET /"))()
			Equal(t, fmt.Sprint("users served, flushing first: ", first), users(), 100)
		})
	}
}

func TestAResponseThatStaysOpenIsAStream(t *testing.T) {
	for contentType, held := range map[string]time.Duration{"application/x-ndjson": time.Second, "Text/Event-Stream; charset=utf-8": 0} {
		synctest.Test(t, func(t *testing.T) {
			s := Must(shed.New(shed.Config{}))
			go Serve(s.Handler(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Content-Type", contentType)
				w.(http.Flusher).Flush()
				time.Sleep(time.Minute)
			})), Request("GET /"))
			time.Sleep(ms)
			Equal(t, "in flight at first", s.Stats().InFlight, int(held/time.Second))
			time.Sleep(held)
			Equal(t, "in flight later", s.Stats().InFlight, 0)
			time.Sleep(time.Minute)
			Equal(t, "cost", s.Stats().Kinds[0].Cost, 0)
		})
	}
}

// servedInAFlood returns the share of 100 users that a new replica serves, when it starts in a flood on their route.
func servedInAFlood(shared store.Rosters) float64 {
	h := Must(shed.New(shed.Config{Name: "api", Key: keyfunc.Header("Client"), Store: shared})).Handler(pooled())
	flood, users := stream(h, ms/4, 2500*ms, from("bot", 100_000, "GET /")), stream(h, 10*ms, 2500*ms, from("user", 100, "GET /"))
	flood()
	return users()
}

// unreliable is a store that fails until some time.
type unreliable struct {
	store.Rosters
	until time.Time
}

func (u unreliable) Enrol(ctx context.Context, roster string, members []uint64, ttl time.Duration) error {
	if time.Now().Before(u.until) {
		return errors.New("down")
	}
	return u.Rosters.Enrol(ctx, roster, members, ttl)
}

func TestANewReplicaKnowsTheRegularsUntilTheyAgeOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		shared := Must(store.NewMemory(store.MemoryConfig{}))
		first := Must(shed.New(shed.Config{Name: "api", Key: keyfunc.Header("Client"), Store: unreliable{shared, time.Now().Add(5 * time.Second)}}))
		stream(first.Handler(OK), 10*ms, 6*time.Second, from("user", 100, "GET /"))()
		time.Sleep(10 * time.Second)
		Equal(t, "served", servedInAFlood(shared), 100)

		time.Sleep(time.Minute)
		members, _, _ := shared.Enrolled(t.Context(), "api:regulars", 0)
		Equal(t, "regulars, of whom none is from the flood", len(members), 100)
		time.Sleep(overload.RegularLife)
		Equal(t, "told from the flood a day later", servedInAFlood(shared) > 50, false)
		time.Sleep(time.Minute)
	})
}

// hung is a store that never answers.
type hung struct{ store.Rosters }

func (hung) Enrolled(ctx context.Context, _ string, _ int64) ([]uint64, int64, error) {
	<-ctx.Done()
	return nil, 0, ctx.Err()
}

func TestNoRequestWaitsForTheStore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h, began := Must(shed.New(shed.Config{Name: "api", Store: hung{}})).Handler(OK), time.Now()
		synctest.Wait()
		Equal(t, "status", Serve(h, Request("GET /")).Code, 200)
		Equal(t, "time taken", time.Since(began), 0)
		time.Sleep(time.Minute)
	})
	_, err := shed.New(shed.Config{Store: hung{}})
	ErrorNames(t, err, "Config.Name")
}
